//! Far from the origin, and many turns from the drawing.

use crate::{
    files::BUILT_IN_FILES,
    support::{Run, assert_near, formulations, load_files},
};
use hardloop_core::dynamics::{Correctable, Dynamics};
use hardloop_numerics::geometry::Vec3;

const FAR: Vec3 = Vec3([1e6, -7e5, 0.0]);

#[test]
fn a_model_works_a_thousand_kilometres_away_as_it_does_at_the_origin() {
    for (name, header, point, step, seconds) in [
        ("full-car", "start = 'equilibrium'", "fl.hub", 4e-3, 1.0),
        ("quarter-car", "start = 'equilibrium'", "hub", 1e-3, 0.2),
        ("car-rig", "", "chassis", 1e-3, 0.2),
        ("bricard", "gravity = [0, -9.81, 0]", "p2", 1e-3, 1.0),
        ("lattice", "planar = true", "corner", 1e-3, 1.0),
        ("four-bar", "planar = true", "rocker", 1e-3, 1.0),
        (
            "andrews",
            "planar = true\ngravity = [0, 0]",
            "BED",
            1e-5,
            0.01,
        ),
    ] {
        for formulation in formulations() {
            let [near, far] = [Vec3::ZERO, FAR].map(|place| {
                let at = &place.0[..if header.contains("planar") { 2 } else { 3 }];
                let params = if name == "full-car" { ", params.speed = 10" } else { "" };
                let model = format!("format = 1\n{header}\ninclude.it = {{ model = '{name}.model.toml', at = {at:?}{params} }}");
                let files = [&[("far.model.toml", &*model)], BUILT_IN_FILES].concat();
                let mut run = load_files(&files, formulation, step).unwrap_or_else(|error| panic!("{name}, {formulation:?}: {error}"));
                run.advance(seconds);
                [run.vector(&format!("it.{point}.position")) - place, run.vector(&format!("it.{point}.velocity")) * seconds]
            });
            for (near, far) in near.into_iter().zip(far) {
                assert!(
                    (far - near).norm() < 1e-5,
                    "{name}, {formulation:?}: {far:?} against {near:?}"
                );
            }
        }
    }
}

#[test]
fn two_mechanisms_can_be_that_far_apart() {
    let model = "format = 1
        params.x = 1e6
        body.'bob{i}' = { for.i = '0 to 1', mass = 1, centre = ['x * i + 0.1', 0, 0], inertia = 0.001 }
        joint.'pivot{i}' = { for.i = '0 to 1', type = 'revolute', bodies = ['ground', 'bob{i}'], at = ['x * i', 0, 0], axis = [0, 1, 0] }
        stop.'end{i}' = { for.i = '0 to 1', joint = 'pivot{i}', max = 1, stiffness = 1e7, damping = 30 }";
    for formulation in formulations() {
        let mut run = Run::new(model, "", formulation, 1e-3);
        run.advance(0.3);
        assert_near(run.get("pivot1.angle"), run.get("pivot0.angle"), 1e-4);
    }
}

#[test]
fn an_equilibrium_keeps_its_turns() {
    let model = "format = 1
        start = 'equilibrium'
        input.torque = { default = 40 }
        body.drum = { mass = 1, centre = [0, 0, 0], inertia = [1e-4, 1e-4, 2e-4] }
        joint.shaft = { type = 'revolute', bodies = ['ground', 'drum'], at = [0, 0, 0], axis = [0, 0, 1] }
        spring.clock = { joint = 'shaft', stiffness = 2 }
        actuator.key = { joint = 'shaft', torque = 'torque' }";
    for formulation in formulations() {
        let mut run = Run::new(model, "", formulation, 1e-3);
        assert!(run.model.add_force_inputs());
        run = Run::of(run.model, 1e-3);
        for torque in [40.0, -25.0] {
            let outputs = ["shaft.angle", "drum.yaw", "clock.angle"];
            outputs.iter().for_each(|output| _ = run.get(output));
            run.set("torque", torque);
            run.model.start(&run.inputs).unwrap();
            run.advance(0.01);
            for output in outputs {
                assert_near(run.get(output), torque / 2.0, 1e-6);
            }
            let (mut values, mut rates) = ([0.0; 2], [0.0; 2]);
            run.model.read_states(&mut values, &mut rates);
            assert_near(values[0], torque / 2.0, 1e-6);
        }
    }
}
