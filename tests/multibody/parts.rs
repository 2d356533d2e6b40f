//! Model files that include others.

use crate::support::{assert_near, column, load_files};
use hardloop::{input::Source, rig::Recipe};
use hardloop_core::dynamics::Dynamics;
use hardloop_models::multibody::Formulation::Auto;
use hardloop_numerics::geometry::{Mat3, Vec3};

/// Nothing about it is symmetric.
const LIMB: &str = "format = 1
needs = ['base']
params.mass = 1
input = { twist = { unit = 'N*m' }, push = { default = 1 } }
points.hip = [0.1, 0.5, 0]
body.thigh = { mass = 'mass', centre = [0.3, 0.9, 0.1], inertia = [0.2, 0.3, 0.4, 0.02, 0.03, 0.04], rotation = [0.1, 0.2, 0.3] }
joint.hip = { type = 'universal', bodies = ['base', 'thigh'], at = 'hip', axis = [1, 1, 0], second_axis = [1, -1, 1], initial_rate = 1 }
actuator.muscle = { joint = 'hip', torque = 'twist' }
force.wind = { body = 'thigh', at = [0.5, 1, 0], force = ['push', 2, 3], torque = [0.3, 0.2, 0.1], axes = 'body' }
marker.imu = { body = 'thigh' }";

fn pair(right: &str) -> String {
    format!(
        "format = 1
        input.effort = {{}}
        include.left = {{ model = 'limb.toml', bodies.base = 'ground', params.mass = 2, inputs.twist = '2 * effort' }}
        include.right = {{ model = 'limb.toml', bodies.base = 'ground', params.mass = 2, inputs.twist = '2 * effort', {right} }}"
    )
}

#[test]
fn a_mirrored_or_turned_part_moves_as_the_image_of_the_original() {
    for (placing, image) in [
        ("mirror = 'y'", Mat3::diagonal(Vec3([1.0, -1.0, 1.0]))),
        ("rotation = [0, 0, 2]", Mat3::exp(Vec3::Z * 2.0)),
    ] {
        let model = pair(&format!("at = [3, 0, 0], {placing}"));
        let mut run =
            load_files(&[("pair.toml", &model), ("limb.toml", LIMB)], Auto, 1e-3).unwrap();
        run.set("effort", 0.7);
        run.advance(0.5);
        let expected = image * run.vector("left.thigh.position") + Vec3::X * 3.0;
        assert_near(
            (run.vector("right.thigh.position") - expected).norm(),
            0.0,
            1e-9,
        );
        for output in [
            "hip.angle",
            "hip.second_angle",
            "imu.specific_force.x",
            "muscle.torque",
        ] {
            assert_near(
                run.get(&format!("right.{output}")),
                run.get(&format!("left.{output}")),
                1e-7,
            );
        }
        assert_eq!(run.get("left.muscle.torque"), 1.4);
        let inputs: Vec<_> = run
            .model
            .inputs()
            .iter()
            .map(|input| &input.port.name)
            .collect();
        assert_eq!(inputs, ["effort", "left.push", "right.push"]);
    }
}

#[test]
fn an_include_supplies_the_inputs_of_its_own_parts() {
    let load = |input: &str| {
        let outer =
            format!("format = 1\ninclude.both = {{ model = 'pair.toml', inputs.{input} = 7 }}");
        let inner = pair("mirror = 'y'");
        let files = [
            ("outer.toml", &*outer),
            ("pair.toml", &inner),
            ("limb.toml", LIMB),
        ];
        load_files(&files, Auto, 1e-3)
    };
    let mut run = load("left.push").unwrap();
    assert_near(run.get("both.left.wind.force.x"), 7.0, 1e-9);
    assert_near(run.get("both.right.wind.force.x"), 1.0, 1e-9);
    assert_eq!(run.inputs.len(), 2);

    let error = load("left.twist").err().unwrap().to_string();
    assert!(
        error.contains("`both.left.twist` is given here, and by"),
        "{error}"
    );
}

#[test]
fn a_rig_supplies_the_inputs_of_a_part() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("limb.toml"), LIMB).unwrap();
    std::fs::write(folder.path().join("pair.toml"), pair("mirror = 'y'")).unwrap();
    let rig = format!(
        "format = 1\nstep = '1ms'\nplant.p = {{ model = '{}', inputs.left.push = 0 }}\noutput.gap = 'p.right.hip.angle - p.left.hip.angle'",
        folder.path().join("pair.toml").display()
    );
    let mut machine = Recipe::from_source(Source::inline("rig.toml", &rig))
        .load()
        .unwrap()
        .machine;
    (0..100).for_each(|_| machine.step().unwrap());
    assert!(column(&machine, "gap").abs() > 1e-4);
}

#[test]
fn mistakes_in_an_include_are_explained() {
    for (right, wrong, words) in [
        (
            "bodies.base = 'ground'",
            "bodies.bsae = 'ground'",
            "did you mean `base`?",
        ),
        ("bodies.base = 'ground', ", "", "needs a body `base`"),
        ("inputs.twist", "inputs.twsit", "did you mean `twist`?"),
        ("params.mass", "params.mas", "did you mean `mass`?"),
        ("limb.toml", "limp.toml", "did you mean `limb.toml`?"),
        ("mirror = 'y'", "mirror = 'w'", "mirror axis"),
        (
            "input.effort",
            "planar = true\ninput.effort",
            "cannot include each other",
        ),
        (
            "input.effort",
            "include.again.model = 'pair.toml'\ninput.effort",
            "include itself",
        ),
    ] {
        let model = pair("mirror = 'y'").replace(right, wrong);
        let error = load_files(&[("pair.toml", &model), ("limb.toml", LIMB)], Auto, 1e-3)
            .err()
            .unwrap()
            .to_string();
        assert!(
            error.contains("pair.toml:") && error.contains(words),
            "{error}"
        );
    }
}
