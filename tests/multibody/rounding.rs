//! Loops whose axes and points were typed to a few digits move as the exact ones do.

use crate::{
    errors::load_error,
    files::BUILT_IN_FILES,
    support::{Run, assert_near, formulations, load_files},
};
use hardloop_core::dynamics::Dynamics;
use hardloop_models::multibody::Formulation::Auto;
use hardloop_numerics::geometry::{Mat3, Vec3};

/// A parallelogram arm, with its two pivots rolled upright by these angles.
fn arm(rolls: [&str; 2]) -> String {
    let link = |name: &str, centre: &str, mass: f64, [x, y, z]: [f64; 3]| {
        format!(
            "<link name='{name}'><inertial><origin xyz='{centre}'/><mass value='{mass}'/>
            <inertia ixx='{x}' iyy='{y}' izz='{z}' ixy='0' ixz='0' iyz='0'/></inertial></link>"
        )
    };
    let joint = |name: &str, [parent, child]: [&str; 2], at: &str, roll: &str| {
        format!(
            "<joint name='{name}' type='continuous'><parent link='{parent}'/><child link='{child}'/>
            <origin xyz='{at}' rpy='{roll} 0 0'/><axis xyz='0 0 1'/></joint>"
        )
    };
    let parts = [
        link("boom", "1 0 0", 50.0, [0.15, 5.0, 5.0]),
        link("rod", "1 0 0", 6.0, [0.005, 2.0, 2.0]),
        link("head", "0.1 0.15 0", 30.0, [0.5, 0.5, 0.8]),
        joint("lift", ["base", "boom"], "0 0 0", rolls[0]),
        joint("rod_pin", ["base", "rod"], "0 0 0.3", rolls[1]),
        joint("knee", ["boom", "head"], "2 0 0", "0"),
    ];
    format!(
        "<robot name='arm'><link name='base'/>{}</robot>",
        parts.concat()
    )
}

/// MuJoCo swings it between these angles too.
#[test]
fn a_parallelogram_arm_swings_with_rounded_axes_and_with_a_gap() {
    for (rolls, place) in [
        (["1.5708", "1.570796"], "at = 'tip'"),
        (["1.5708", "1.5708"], "points = ['tip', 'eye']"),
        (["1.57", "1.571"], "points = ['tip', 'eye']"),
    ] {
        let model = format!(
            "format = 1
            include.r = {{ model = 'arm.urdf' }}
            points.tip = {{ frame = 'r.rod', at = [2, 0, 0] }}
            points.eye = {{ frame = 'r.head', at = [0, 0.3, 0] }}
            joint.loop = {{ type = 'spherical', bodies = ['r.rod', 'r.head'], {place} }}
            spring.balance = {{ joint = 'r.lift', stiffness = 6000 }}"
        );
        for formulation in formulations() {
            let files = [("arm.model.toml", &*model), ("arm.urdf", &arm(rolls))];
            let mut run = load_files(&files, formulation, 5e-4).unwrap();
            let facts = run.model.describe().join("\n");
            assert!(
                facts.contains("1 degree of freedom, 1 redundant")
                    && facts.contains("rounded geometry"),
                "{facts}"
            );
            let (start, mut range) = (run.get("energy"), [0.0_f64; 2]);
            assert_near(start, 61.8, 0.1);
            for _ in 0..1000 {
                run.advance(5e-3);
                let lift = run.get("r.lift.angle");
                range = [range[0].min(lift), range[1].max(lift)];
                assert_near(run.get("energy"), start, 2e-3);
            }
            assert_near(range[0], -0.3707, 2e-4);
            assert_near(range[1], 0.0, 2e-4);
        }
    }
}

/// Bricard's linkage, turned out of the world's axes, with every vector typed to `digits` places.
fn bricard(digits: usize) -> String {
    let turn = Mat3::from_roll_pitch_yaw(Vec3([0.3, -0.7, 1.1]));
    let file = BUILT_IN_FILES
        .iter()
        .find(|file| file.0 == "bricard.model.toml");
    let mut text = String::new();
    for piece in file.unwrap().1.split_inclusive(']') {
        let (before, list) = piece.rsplit_once('[').unwrap_or((piece, ""));
        let numbers: Vec<f64> = list
            .trim_end_matches(']')
            .split(',')
            .filter_map(|x| x.trim().parse().ok())
            .collect();
        text += &match <[f64; 3]>::try_from(numbers) {
            Ok(_) if before.ends_with("size = ") => format!("{piece}, rotation = [0.3, -0.7, 1.1]"),
            Ok(vector) => format!("{before}{:.digits$?}", (turn * Vec3(vector)).0),
            Err(_) => piece.to_owned(),
        };
    }
    text
}

#[test]
fn bricards_linkage_moves_when_typed_to_four_or_six_digits() {
    let mut exact = Run::new(&bricard(16), "", Auto, 1e-3);
    assert!(!exact.model.describe().join("\n").contains("rounded"));
    exact.advance(5.0);
    for (digits, tolerance) in [(4, 5e-3), (6, 1e-4)] {
        for formulation in formulations() {
            let mut run = Run::new(&bricard(digits), "", formulation, 1e-3);
            let start = run.get("energy");
            run.advance(5.0);
            assert_near(run.get("energy"), start, 1e-3);
            assert_near(
                (run.vector("p2.position") - exact.vector("p2.position")).norm(),
                0.0,
                tolerance,
            );
        }
    }
}

/// Three cranks under one coupler, of which the middle one has this length.
fn three_cranks(length: f64) -> String {
    format!(
        "format = 1
        planar = true
        points.'top{{i}}' = {{ for.i = '0 to 2', at = ['i', 'if(i == 1, {length}, 1)'] }}
        points.'end{{i}}' = {{ for.i = '0 to 2', at = ['i', 0] }}
        body.'crank{{i}}' = {{ for.i = '0 to 2', type = 'bar', mass = 1, from = 'top{{i}}', to = 'end{{i}}' }}
        body.coupler = {{ type = 'bar', mass = 2, from = 'end0', to = 'end2', velocity = [1, 0] }}
        joint.'pivot{{i}}' = {{ for.i = '0 to 2', type = 'revolute', bodies = ['ground', 'crank{{i}}'], at = 'top{{i}}' }}
        joint.'pin{{i}}' = {{ for.i = '0 to 2', type = 'revolute', bodies = ['crank{{i}}', 'coupler'], at = 'end{{i}}' }}"
    )
}

#[test]
fn a_loop_that_is_redundant_only_as_drawn_is_repaired_too() {
    let mut exact = Run::new(&three_cranks(1.0), "", Auto, 1e-3);
    exact.advance(3.0);
    for formulation in formulations() {
        let mut run = Run::new(&three_cranks(1.0002), "", formulation, 1e-3);
        run.advance(3.0);
        assert_near(run.get("pivot0.angle"), exact.get("pivot0.angle"), 5e-4);
    }
}

/// Three equal cranks that turn fully under one rod, askew, with every vector typed to `digits` places.
fn coupled_cranks(digits: usize, is_planar: bool) -> String {
    let lean = if is_planar { 0.0 } else { 0.5 };
    let turn = Mat3::from_roll_pitch_yaw(Vec3([lean, -lean, 0.4]));
    let typed = |vector: [f64; 3]| {
        format!(
            "{:.digits$?}",
            &(turn * Vec3(vector)).0[..3 - usize::from(is_planar)]
        )
    };
    let axis = if is_planar {
        String::new()
    } else {
        format!(", axis = {}", typed([0.0, 0.0, 1.0]))
    };
    let mut text = format!(
        "format = 1\nplanar = {is_planar}\ngravity = {}
        body.rod = {{ mass = 1, centre = {}, inertia = 0.1 }}",
        typed([0.0; 3]),
        typed([0.7, 0.23, 0.0])
    );
    for (i, x) in [0.0, 0.5, 1.0].into_iter().enumerate() {
        let [pivot, centre, pin] =
            [0.0, 0.5, 1.0].map(|share| typed([x + 0.2 * share, 0.23 * share, 0.0]));
        let rate = if i == 0 { ", initial_rate = 10" } else { "" };
        text += &format!(
            "\nbody.crank{i} = {{ mass = 1, centre = {centre}, inertia = 0.01 }}
            joint.pivot{i} = {{ type = 'revolute', bodies = ['ground', 'crank{i}'], at = {pivot}{axis}{rate} }}
            joint.pin{i} = {{ type = 'revolute', bodies = ['crank{i}', 'rod'], at = {pin}{axis} }}"
        );
    }
    text
}

#[test]
fn rounded_parallel_cranks_pass_their_flat_poses() {
    for (digits, is_planar) in [(4, true), (10, true), (6, false)] {
        let mut run = Run::new(&coupled_cranks(digits, is_planar), "", Auto, 1e-3);
        let start = run.get("energy");
        for step in 1..=700 {
            run.advance(1e-3);
            assert_near(run.get("energy"), start, 1e-3);
            assert_near(run.get("pivot0.force.x"), 0.0, 30.0);
            assert_near(run.get("pivot0.angle"), 0.01 * f64::from(step), 5e-3);
        }
    }
}

#[test]
fn rounded_starting_angles_need_only_nearly_agree() {
    let model = |second: &str| {
        three_cranks(1.0)
            .replace(", velocity = [1, 0]", "")
            .replace(
                "at = 'top{i}' }",
                &format!("at = 'top{{i}}', initial = 'if(i == 0, pi / 6, {second})' }}"),
            )
    };
    assert_near(
        Run::new(&model("0.5236"), "", Auto, 1e-3).get("pivot1.angle"),
        std::f64::consts::FRAC_PI_6,
        1e-5,
    );
    assert!(load_error(&model("0.6")).contains("cannot close"));
}

#[test]
fn a_gap_that_is_no_rounding_is_refused() {
    let model = "format = 1
        body.door = { mass = 20, centre = [0.4, 0, 1], inertia = [7, 8, 1] }
        joint.lower = { type = 'revolute', bodies = ['ground', 'door'], at = [0, 0, 0.2], axis = [0, 0, 1] }
        joint.upper = { type = 'spherical', bodies = ['ground', 'door'], points = [[0, 0, 1.8], [0, 0, HEIGHT]] }";
    assert!(load_error(&model.replace("HEIGHT", "1.85")).contains("cannot close"));
    let mut run = Run::new(&model.replace("HEIGHT", "1.8001"), "", Auto, 1e-3);
    assert!(run.get("constraint_error") < 1e-9);
}

#[test]
fn an_exact_model_is_left_alone_however_long_its_chains() {
    for (model, params) in [
        ("lattice", "nx = 1\nny = 95"),
        ("double-four-bar", "loops = 100"),
        ("bricard", ""),
    ] {
        let facts = Run::new(model, params, Auto, 1e-3)
            .model
            .describe()
            .join("\n");
        assert!(!facts.contains("rounded"), "{facts}");
    }
}

/// A row of parallelograms in space, one of whose hinges leans by this angle.
fn parallelogram_row(loops: u32, lean: f64) -> String {
    format!(
        "format = 1
        body.'post{{i}}' = {{ for.i = '0 to {loops}', mass = 1, centre = ['i + 0.3', 0, -0.4], inertia = 0.1 }}
        body.'rail{{i}}' = {{ for.i = '1 to {loops}', mass = 1, centre = ['i + 0.1', 0, -0.8], inertia = 0.1 }}
        joint.'top{{i}}' = {{ for.i = '0 to {loops}', type = 'revolute', bodies = ['ground', 'post{{i}}'], at = ['i', 0, 0], axis = ['if(i == 1, {lean}, 0)', 1, 0] }}
        [joint.'pin{{i}}_{{k}}']
        for = {{ i = '1 to {loops}', k = '0 to 1' }}
        type = 'revolute'
        bodies = ['post{{i - k}}', 'rail{{i}}']
        at = ['i - k + 0.6', 0, -0.8]
        axis = [0, 1, 0]"
    )
}

#[test]
fn a_hinge_that_leans_by_more_than_rounding_binds() {
    for (lean, swing) in [
        (1e-7, 1.287),
        (1e-5, 1.287),
        (3e-3, 1.287),
        (5e-3, 0.0),
        (0.1, 0.0),
    ] {
        for formulation in formulations() {
            let mut run = Run::new(&parallelogram_row(2, lean), "", formulation, 1e-3);
            let (start, mut widest) = (run.get("energy"), 0.0_f64);
            for _ in 0..100 {
                run.advance(0.01);
                assert_near(run.get("energy"), start, 1e-4);
                widest = widest.max(run.get("top0.angle").abs());
            }
            assert_near(widest, swing, 1e-3);
        }
    }
}

#[test]
fn too_many_nearly_redundant_constraints_are_refused_with_the_edit() {
    Run::new(&parallelogram_row(25, 0.0), "", Auto, 1e-3).advance(0.01);
    assert!(load_error(&parallelogram_row(25, 1e-4)).contains("too many to mend"));
}
