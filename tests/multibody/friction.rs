//! Friction holds a load below its force, and slides as Coulomb says above it.

use hardloop_core::dynamics::Correctable;
use hardloop_models::multibody::Formulation::Auto;

use crate::{
    forces::block,
    support::{Run, assert_near, formulations},
};

const PUSHED: &str = "format = 1
    planar = true
    body.block = { type = 'point', mass = 1, at = [0, 0] }
    joint.rail = { type = 'prismatic', bodies = ['ground', 'block'], axis = [1, 0], initial_rate = 1 }
    friction.pad = { joint = 'rail', force = 100 }
    actuator.ram = { joint = 'rail', force = 50 }";

#[test]
fn a_pushed_block_stops_and_stays() {
    for (formulation, step) in formulations().flat_map(|it| [(it, 1e-3), (it, 0.03)]) {
        let mut run = Run::new(PUSHED, "", formulation, step);
        run.advance(60.0);
        assert_near(run.get("rail.position"), 0.01, 1e-6);
        assert_near(run.get("rail.rate"), 0.0, 1e-9);
        assert_near(run.get("pad.force"), -50.0, 1e-6);
    }
}

#[test]
fn a_speed_asks_for_the_smooth_law() {
    let mut run = Run::new(&PUSHED.replace("100", "100, speed = 0.01"), "", Auto, 1e-3);
    run.advance(1.0);
    assert_near(run.get("rail.rate"), 0.01 * 0.5_f64.atanh(), 1e-8);
}

#[test]
fn it_holds_any_load_up_to_its_force_and_lets_go_at_once_beyond() {
    let model =
        block("input.grip = { default = 10 }\nfriction.pad = { joint = 'rail', force = 'grip' }");
    for formulation in formulations() {
        let mut run = Run::new(&model, "", formulation, 1e-3);
        for step in 0..200 {
            run.set("push", if step % 3 == 0 { 9.99 } else { -9.99 });
            run.advance(1e-3);
        }
        assert_near(run.get("rail.position"), 0.0, 1e-10);
        run.set("push", -12.0);
        run.advance(1.0);
        assert_near(run.get("rail.position"), -0.5, 1e-7);
        run.set("push", 0.0);
        run.advance(1.0);
        assert_near(run.get("rail.position"), -0.6, 1e-7);
        run.set("push", 2.0);
        run.set("grip", 0.0);
        run.advance(1.0);
        assert_near(run.get("rail.position"), -0.1, 1e-7);
    }
}

/// Each half swing is shorter by twice the friction over the stiffness.
#[test]
fn an_oscillator_stops_where_its_spring_can_no_longer_move_it() {
    let model = block(
        "spring.coil = { joint = 'rail', stiffness = 200, rest = 0.105 }
        friction.pad = { joint = 'rail', force = 2 }",
    );
    for formulation in formulations() {
        let mut run = Run::new(&model, "", formulation, 1e-3);
        run.advance(3.0);
        assert_near(run.get("rail.position"), 0.11, 1e-6);
        assert_near(run.get("pad.force"), 1.0, 1e-3);
    }
}

#[test]
fn frictions_on_one_motion_add_up() {
    // A parallelogram's hinges all turn alike, and gravity turns it with 19.62 N*m.
    let model = "format = 1
        planar = true
        params.small = 1
        body.upper = { type = 'bar', mass = 1, from = [0, 1], to = [1, 1] }
        body.lower = { type = 'bar', mass = 1, from = [0, 0], to = [1, 0] }
        body.side = { type = 'bar', mass = 1, from = [1, 0], to = [1, 1] }
        joint.a = { type = 'revolute', bodies = ['ground', 'upper'], at = [0, 1] }
        joint.b = { type = 'revolute', bodies = ['ground', 'lower'], at = [0, 0] }
        joint.c = { type = 'revolute', bodies = ['upper', 'side'], at = [1, 1] }
        joint.d = { type = 'revolute', bodies = ['lower', 'side'], at = [1, 0] }
        friction.on_a = { joint = 'a', torque = 15 }
        friction.on_b = { joint = 'b', torque = 4 }
        friction.on_c = { joint = 'c', torque = 'small' }";
    for formulation in formulations() {
        let mut run = Run::new(model, "small = 0.63", formulation, 1e-3);
        run.advance(1.0);
        assert_near(run.get("a.angle"), 0.0, 1e-9);
        let mut run = Run::new(model, "small = 0.52", formulation, 1e-3);
        run.advance(0.1);
        assert_near(run.get("a.acceleration"), -0.1 / (5.0 / 3.0), 1e-5);
    }
}

#[test]
fn a_drive_overcomes_the_friction_on_its_joint() {
    let model = "format = 1
        planar = true
        input.speed = {}
        body.disc = { mass = 1, centre = [0, 0], inertia = 1 }
        joint.shaft = { type = 'revolute', bodies = ['ground', 'disc'], at = [0, 0], drive_rate = 'speed' }
        friction.seal = { joint = 'shaft', torque = 3 }";
    for formulation in formulations() {
        let mut run = Run::new(model, "", formulation, 1e-3);
        for speed in [0.0, 2.0, -0.01, 0.0, 1.0] {
            run.set("speed", speed);
            run.advance(0.1);
            assert_near(run.get("shaft.rate"), speed, 1e-5);
            if speed != 0.0 {
                assert_near(run.get("shaft.effort"), 3.0 * speed.signum(), 1e-3);
            }
        }
    }
}

#[test]
fn an_observer_can_move_a_stuck_joint_and_set_it_sliding() {
    let model = block("friction.pad = { joint = 'rail', force = 4 }");
    for formulation in formulations() {
        let mut run = Run::new(&model, "", formulation, 1e-3);
        run.model.error_states();
        run.model.correct(&[0.5, 1e-6], &run.inputs).unwrap();
        assert_near(run.get("rail.acceleration"), 0.0, 1e-6);
        run.advance(0.1);
        assert_near(run.get("rail.position"), 0.5, 1e-8);
        run.model.correct(&[0.0, -1.0], &run.inputs).unwrap();
        run.advance(1.0);
        assert_near(run.get("rail.position"), 0.25, 1e-6);
    }
}
