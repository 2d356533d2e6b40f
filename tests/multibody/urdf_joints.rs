//! What a URDF file says of its joints: mimics, limits, planar joints and quaternions.

use hardloop::input::{Result, Source};
use hardloop_core::dynamics::Dynamics;
use hardloop_models::multibody::{
    self,
    Formulation::{self, Auto},
};

use crate::support::{Run, assert_near, formulations, load_files};

/// Of a bar about its hinge: its weight's moment over its inertia.
const FALL_ACCELERATION: f64 = 0.5 * 9.81 / 0.35;

/// A joint of this type from the base to a 1 kg bar, whose centre is 0.5 m along x.
fn limb(name: &str, kind: &str, inside: &str) -> String {
    format!(
        "<link name='{name}_bar'><inertial><origin xyz='0.5 0 0'/><mass value='1'/>
           <inertia ixx='0.01' iyy='0.1' izz='0.1'/></inertial></link>
         <joint name='{name}' type='{kind}'><parent link='base'/><child link='{name}_bar'/>{inside}</joint>\n"
    )
}

fn hinge(name: &str, inside: &str) -> String {
    limb(name, "revolute", &format!("<axis xyz='0 1 0'/>{inside}"))
}

fn robot(parts: &[String]) -> String {
    format!(
        "<robot name='r'><link name='base'/>\n{}</robot>",
        parts.concat()
    )
}

fn load(parts: &[String], formulation: Formulation) -> Result<Run> {
    load_files(&[("r.urdf", &robot(parts))], formulation, 1e-3)
}

fn include(parts: &[String], keys: &str) -> Result<Run> {
    let model = format!("format = 1\ninclude.r = {{ model = 'r.urdf', {keys} }}");
    load_files(
        &[("cell.toml", &model), ("r.urdf", &robot(parts))],
        Auto,
        1e-3,
    )
}

fn warnings(parts: &[String]) -> Vec<String> {
    let mut loader = crate::files::loader();
    multibody::read(&Source::inline("r.urdf", &robot(parts)), None, &mut loader).unwrap();
    let all = loader.warnings().iter();
    all.map(|warning| warning.message().to_owned()).collect()
}

#[test]
fn a_mimic_moves_with_its_leader_and_weighs_on_it() {
    for formulation in formulations() {
        for ratio in [-1.0, 2.0] {
            let mimic = format!("<mimic joint='pin' multiplier='{ratio}'/>");
            let parts = [hinge("twin", &mimic), hinge("pin", "")];
            let mut run = load(&parts, formulation).unwrap();
            let expected = FALL_ACCELERATION * (1.0 + ratio) / (1.0 + ratio * ratio);
            assert_near(run.get("pin.acceleration"), expected, 1e-7);
            assert_near(run.get("twin.acceleration"), ratio * expected, 1e-7);
            assert!(warnings(&parts).is_empty());
        }
    }
}

#[test]
fn mimics_take_offsets_chains_and_fixed_leaders() {
    let parts = [
        hinge("a", "<limit lower='0.2' upper='1'/>"),
        hinge("b", "<mimic joint='a' multiplier='30' offset='0.1'/>"),
        limb("c", "prismatic", "<mimic joint='b' multiplier='0.01'/>"),
        limb("d", "fixed", "<mimic joint='a'/>"),
        hinge("e", "<mimic joint='d' offset='0.3'/>"),
    ];
    for formulation in formulations() {
        let mut run = load(&parts, formulation).unwrap();
        assert_near(run.get("b.angle"), 6.1, 1e-8);
        run.advance(0.1);
        assert!(run.get("a.angle") > 0.201);
        assert_near(run.get("b.angle"), 30.0 * run.get("a.angle") + 0.1, 1e-5);
        assert_near(run.get("c.position"), 0.01 * run.get("b.angle"), 1e-6);
        assert_near(run.get("e.angle"), 0.3, 1e-6);
    }
}

#[test]
fn both_fingers_of_a_gripper_stop_at_their_limits() {
    let limit = "<limit lower='0' upper='0.04' effort='20' velocity='0.2'/>";
    let parts = [
        limb("left", "prismatic", limit),
        limb(
            "right",
            "prismatic",
            &format!("<axis xyz='-1 0 0'/>{limit}<mimic joint='left'/>"),
        ),
    ];
    for formulation in formulations() {
        let mut run = load(&parts, formulation).unwrap();
        for (effort, end) in [(10.0, 0.04), (-10.0, 0.0)] {
            run.set("left.effort", effort);
            for _ in 0..600 {
                run.advance(1e-3);
                assert_near(run.get("left.position"), 0.02, 0.0207);
            }
            assert_near(run.get("left.position"), end, 2e-5);
            assert_near(run.get("right.position"), end, 2e-5);
        }
    }
}

#[test]
fn a_leader_with_no_mass_stops_the_fingers_that_follow_it() {
    let leader = "<link name='nut'/><joint name='screw' type='prismatic'>
        <parent link='base'/><child link='nut'/><limit lower='0' upper='0.02'/></joint>";
    let finger = limb(
        "finger",
        "prismatic",
        "<mimic joint='screw' multiplier='2'/>",
    );
    let mut run = load(&[leader.to_owned(), finger], Auto).unwrap();
    run.set("screw.effort", 20.0);
    run.advance(0.6);
    assert_near(run.get("finger.position"), 0.04, 5e-5);
}

/// A robot of one link that weighs next to nothing, on a hinge with a range of ±0.5 rad.
fn flange(effort: f64) -> String {
    robot(&[format!(
        "<link name='flange'><inertial><mass value='0.02'/><inertia ixx='5e-6' iyy='5e-6' izz='5e-6'/></inertial></link>
         <joint name='wrist' type='revolute'><parent link='base'/><child link='flange'/>
           <axis xyz='0 1 0'/><limit lower='-0.5' upper='0.5' effort='{effort}'/></joint>"
    )])
}

#[test]
fn a_limit_holds_a_tool_that_the_including_file_adds() {
    let model = "format = 1
        include.r = { model = 'r.urdf' }
        body.tool = { mass = 5, centre = [0.3, 0, 0], inertia = 0.01 }
        joint.bolts = { type = 'fixed', bodies = ['r.flange', 'tool'] }";
    for effort in [0.0, 50.0] {
        for formulation in formulations() {
            let files = [("cell.toml", model), ("r.urdf", &flange(effort))];
            let mut run = load_files(&files, formulation, 1e-3).unwrap();
            for _ in 0..1000 {
                run.advance(1e-3);
                assert!(run.get("r.wrist.angle") < 0.505);
            }
            assert_near(run.get("r.wrist.angle"), 0.5, 1e-4);
        }
    }
}

#[test]
fn a_light_links_limit_holds_its_effort() {
    for (limit, effort) in [(10.0, 10.0), (1000.0, 50.0)] {
        let mut run = load_files(&[("r.urdf", &flange(limit))], Auto, 1e-3).unwrap();
        run.set("wrist.effort", effort);
        run.advance(0.1);
        assert_near(run.get("wrist.angle"), 0.5, 0.0101);
    }
}

#[test]
fn efforts_are_clipped_and_counted() {
    let parts = [limb(
        "spin",
        "continuous",
        "<axis xyz='0 0 1'/><limit effort='7' lower='-0.01' upper='0.01'/>",
    )];
    let mut run = load(&parts, Auto).unwrap();
    for (effort, rate, count) in [(3.5, 1.0, 0), (100.0, 3.0, 100), (-8.0, 1.0, 200)] {
        run.set("spin.effort", effort);
        run.advance(0.1);
        assert_near(run.get("spin.rate"), rate, 1e-6);
        assert!(run.model.counters().contains(&("clipped_efforts", count)));
    }
}

#[test]
fn placeholders_are_no_limits() {
    for (limit, keys) in [
        ("lower='0' upper='0' effort='0'", ""),
        ("effort='-1' velocity='-1'", ""),
        ("effort='' velocity=''", ""),
        ("lower='-inf' upper='inf' effort='inf'", ""),
        ("lower='-1e16' upper='1e16' effort='1e9'", ""),
        ("lower='0' upper='0.1' effort='1'", "limits = false"),
    ] {
        let parts = [limb("slide", "prismatic", &format!("<limit {limit}/>"))];
        let mut run = include(&parts, keys).unwrap();
        run.set("r.slide.effort", 100.0);
        run.advance(0.1);
        assert_near(run.get("r.slide.position"), 0.5, 1e-8);
    }
}

#[test]
fn a_joint_starts_at_the_limit_nearer_to_zero() {
    for (limit, start) in [
        ("lower='-3.07' upper='-0.07'", -0.07),
        ("lower='4' upper='5'", 4.0),
        ("lower='0.5' upper='0.5'", 0.5),
    ] {
        let mut run = load(&[hinge("pin", &format!("<limit {limit}/>"))], Auto).unwrap();
        assert_near(run.get("pin.angle"), start, 1e-9);
        // Its weight presses it on that limit.
        run.advance(0.2);
        assert_near(run.get("pin.angle"), start, 1e-4);
    }
    let follower = hinge(
        "twin",
        "<mimic joint='pin' multiplier='-2'/><limit lower='0.4' upper='1'/>",
    );
    let mut run = load(&[hinge("pin", ""), follower], Auto).unwrap();
    assert_near(run.get("pin.angle"), -0.2, 1e-9);
}

#[test]
fn a_start_outside_the_limits_is_refused_with_the_edit() {
    let parts = [hinge("pin", "<limit lower='-1' upper='1'/>")];
    let error = include(&parts, "initial.pin = 2")
        .err()
        .unwrap()
        .to_string();
    let words = ["cell.toml:2", "which are -1 to 1", "`limits = false`"];
    assert!(words.iter().all(|words| error.contains(words)), "{error}");
    let mut run = include(&parts, "initial.pin = 2, limits = false").unwrap();
    assert_near(run.get("r.pin.angle"), 2.0, 1e-9);
}

#[test]
fn a_followers_limits_of_the_wrong_sign_do_not_lock_a_gripper() {
    let limit = "<limit lower='0' upper='0.8'/>";
    let parts = [
        hinge("pin", limit),
        hinge(
            "twin",
            &format!("{limit}<mimic joint='pin' multiplier='-0.5'/>"),
        ),
    ];
    assert!(warnings(&parts)[0].contains("the limits of `twin` leave no travel"));
    let mut run = load(&parts, Auto).unwrap();
    run.advance(4.0);
    assert_near(run.get("pin.angle"), 0.8, 1e-3);
}

#[test]
fn a_planar_joint_slides_in_its_plane_and_turns_about_its_normal() {
    for formulation in formulations() {
        let mut slope = load(
            &[limb("puck", "planar", "<axis xyz='0 3 4'/>")],
            formulation,
        )
        .unwrap();
        slope.advance(0.5);
        let travel = 9.81 * 0.6 * 0.5 * 0.5 / 2.0;
        assert_near(slope.get("puck_bar.position.y"), 0.8 * travel, 1e-6);
        assert_near(slope.get("puck_bar.position.z"), -0.6 * travel, 1e-6);
        assert_near(slope.get("puck.y.position"), travel, 1e-6);

        let mut table = load(
            &[limb("puck", "planar", "<axis xyz='0 0 1'/>")],
            formulation,
        )
        .unwrap();
        table.set("puck.effort", 0.1);
        table.advance(0.5);
        assert_near(table.get("puck.angle"), 0.125, 1e-5);
        assert_near(table.get("puck_bar.position.x"), 0.5, 1e-5);
    }
    let parts = [limb("puck", "planar", "<axis xyz='0 0 1'/>")];
    let mut placed = include(&parts, "initial.puck.x = 2").unwrap();
    assert_near(placed.get("r.puck_bar.position.x"), 2.5, 1e-9);
}

#[test]
fn a_quaternion_turns_a_frame() {
    // A third of a turn about the diagonal takes x to y, at any length of the quaternion.
    for quaternion in ["0.5 0.5 0.5 0.5", "-2 -2 -2 -2", "0 0 0.7071 0.7071"] {
        let parts = [hinge(
            "pin",
            &format!("<origin xyz='0 0 1' quat_xyzw='{quaternion}'/>"),
        )];
        let centre = load(&parts, Auto).unwrap().vector("pin_bar.position");
        (0..3).for_each(|k| assert_near(centre.0[k], [0.0, 0.5, 1.0][k], 1e-12));
        assert!(warnings(&parts).is_empty());
    }
}

#[test]
fn nothing_in_an_ignored_element_refuses_the_file() {
    let deep = "<a>".repeat(300) + &"</a>".repeat(300);
    for junk in [
        "<sensor:camera name='eye'/>",
        "<plugin a='1' a='2' b=3 c='x > y' d='<'/>",
        "fish & chips &nbsp; 1 < 2 \u{1} µ",
        "<xacro:property name='${x}'/>",
        "<open></shut>",
        "<![CDATA[<!ENTITY </visual> </gazebo> ]]><!-- </gazebo> -- </visual> -->",
        "<gazebo><visual></visual></gazebo><visual/><joint name='pin'/>",
        &deep,
    ] {
        let arm = hinge(
            "pin",
            &format!("<drake:rotor>{junk}</drake:rotor><safety_controller k:x='1'/>"),
        );
        let parts = [
            format!("<gazebo reference='bar'>{junk}</gazebo>"),
            arm.replace("<inertial>", &format!("<visual>{junk}</visual><inertial>")),
        ];
        assert_near(
            load(&parts, Auto).unwrap().get("pin.acceleration"),
            FALL_ACCELERATION,
            1e-9,
        );
        assert!(warnings(&parts).is_empty(), "{junk}");
    }
}

#[test]
fn mistakes_in_joints_name_the_line_and_the_cause() {
    for (inside, other, words) in [
        ("<mimic joint='twim'/>", "", "did you mean `twin`?"),
        ("<mimic joint='pin'/>", "", "mimics itself"),
        (
            "<mimic joint='twin'/>",
            "<mimic joint='pin'/>",
            "in a circle",
        ),
        (
            "<mimic joint='twin' multiplier='x'/>",
            "",
            "expected a number",
        ),
        ("<limit lower='nan' upper='1'/>", "", "expected a number"),
        ("<origin rpy='0 0 0' quat_xyzw='0 0 0 1'/>", "", "not both"),
        ("<origin quat_xyzw='0 0 0 0'/>", "", "no rotation"),
        (
            "<xacro:insert_block name='origin'/>",
            "",
            "this is a xacro file",
        ),
        ("<calibration>", "", "invalid XML"),
    ] {
        let parts = [
            "<gazebo>é\n<a:b/></gazebo>\n".to_owned(),
            hinge("pin", inside),
            hinge("twin", other),
        ];
        let error = load(&parts, Auto).err().unwrap().to_string();
        assert!(
            error.contains(words) && error.contains("r.urdf:6:"),
            "{error}"
        );
    }
}
