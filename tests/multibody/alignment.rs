//! Camber and toe: their signs on each side, and what must not change them.

use crate::{
    errors::assert_lines_are_refused,
    support::{Run, assert_near, formulations, load_files},
};
use hardloop_models::multibody::Formulation::Auto;

/// A left wheel that is steered to the right by `toe`, and whose top leans left by 0.05 rad.
const CORNER: &str = "format = 1
needs = ['chassis']
input.toe = {}
body.upright = { mass = 5, centre = [0, 0.7, 0], inertia = 0.1 }
body.wheel = { mass = 20, centre = [0, 0.8, 0], inertia = 1 }
joint.steer = { type = 'revolute', bodies = ['chassis', 'upright'], at = [0, 0.7, 0], axis = [0, 0, -1], drive = 'toe' }
joint.spin = { type = 'revolute', bodies = ['upright', 'wheel'], at = [0, 0.8, 0], axis = [0, '-cos(0.05)', 'sin(0.05)'], initial_rate = 30 }
alignment.angles = { wheel = 'wheel', chassis = 'chassis', outward = [0, 1, 0] }";

#[test]
fn every_corner_of_a_tumbling_car_has_the_same_signs_whatever_its_wheel_does() {
    let car = "format = 1
        body.chassis = { mass = 500, centre = [0, 0, 0], inertia = 300, angular_velocity = [2, -1, 3] }
        joint.flight = { type = 'free', bodies = ['ground', 'chassis'] }
        include.left = { model = 'corner.toml', inputs.toe = 0.2 }
        include.right = { model = 'corner.toml', inputs.toe = 0.2, mirror = 'y' }
        include.reversed = { model = 'corner.toml', inputs.toe = -0.2, mirror = 'x' }
        include.turned = { model = 'corner.toml', inputs.toe = -0.2, rotation = [0, 0, 'pi'] }
        include.shimmed = { model = 'corner.toml', inputs.toe = 0.1, rotation = [0, 0, -0.1] }";
    let world = "format = 1\ninclude.car = { model = 'car.toml', rotation = [0.4, 0.2, 2] }";
    let files = [
        ("world.toml", world),
        ("car.toml", car),
        ("corner.toml", CORNER),
    ];
    for formulation in formulations() {
        let mut run = load_files(&files, formulation, 1e-3).unwrap();
        for _ in 0..3 {
            run.advance(0.02);
            for corner in ["left", "right", "reversed", "turned", "shimmed"] {
                let mut angle = |name: &str| run.get(&format!("car.{corner}.angles.{name}"));
                assert_near(angle("camber"), 0.05, 1e-6);
                assert_near(angle("toe"), 0.2, 1e-6);
                assert_near(angle("camber_rate"), 0.0, 1e-3);
            }
        }
    }
}

#[test]
fn a_semi_trailing_arm_gains_negative_camber_and_toe_in_bump() {
    let model = "format = 1
        body.arm = { mass = 20, centre = [-0.4, 0.7, 0], inertia = 0.5 }
        joint.pivot = { type = 'revolute', bodies = ['ground', 'arm'], at = [0, 0.5, 0], axis = ['sin(0.3)', 'cos(0.3)', 0], drive = 0.25 }
        alignment.wheel = { wheel = 'arm', chassis = 'ground', outward = [0, 1, 0] }";
    let ((sin, cos), versine) = (0.3_f64.sin_cos(), 1.0 - 0.25_f64.cos());
    for formulation in formulations() {
        let mut run = Run::new(model, "", formulation, 1e-3);
        assert!(run.get("arm.position.z") > 0.1);
        assert_near(
            run.get("wheel.camber"),
            -(sin * 0.25_f64.sin()).asin(),
            1e-9,
        );
        let toe = (sin * cos * versine).atan2(1.0 - sin * sin * versine);
        assert_near(run.get("wheel.toe"), toe, 1e-9);
    }
}

#[test]
fn a_turned_urdf_chassis_keeps_its_own_forward_direction() {
    let robot = "<robot name='cart'><link name='frame'/></robot>";
    let model = "format = 1
        include.cart = { model = 'cart.urdf', rotation = [0, 0, 0.3] }
        body.wheel = { mass = 1, centre = [0, 1, 0], inertia = 0.1 }
        joint.spin = { type = 'revolute', bodies = ['cart.frame', 'wheel'], at = [0, 1, 0], axis = [0, 1, 0] }
        alignment.left = { wheel = 'wheel', chassis = 'cart.frame', outward = [0, 1, 0] }";
    let files = [("model.toml", model), ("cart.urdf", robot)];
    let mut run = load_files(&files, Auto, 1e-3).unwrap();
    assert_near(run.get("left.toe"), 0.3, 1e-12);
}

#[test]
fn a_planar_swing_axle_has_camber() {
    let model = "format = 1
        planar = true
        gravity = [0, 0]
        body.axle = { mass = 20, centre = [-0.6, 0], inertia = 0.5 }
        joint.pivot = { type = 'revolute', bodies = ['ground', 'axle'], at = [0, 0], initial_rate = -2 }
        alignment.wheel = { wheel = 'axle', chassis = 'ground', outward = [-1, 0] }";
    for formulation in formulations() {
        let mut run = Run::new(model, "", formulation, 1e-3);
        run.advance(0.05);
        assert_near(run.get("wheel.camber"), -0.1, 1e-6);
        assert_near(run.get("wheel.camber_rate"), -2.0, 1e-5);
    }
}

#[test]
fn mistakes_in_an_alignment_name_the_line_and_the_cause() {
    let cases = [
        ("chassis = 'chassis'", "[0, -1, 0] for a right one"),
        ("outward = [0, 1, 0]", "`chassis`"),
        ("chassis = 'wheel', outward = [0, 1, 0]", "different bodies"),
        (
            "chassis = 'chassis', outward = [1, 0, 0]",
            "give `forward` and `up`",
        ),
        (
            "chassis = 'chassis', outward = [0, 1, 0], forward = [0, 0, 1]",
            "right angles",
        ),
    ];
    let line = |keys| format!("alignment.other = {{ wheel = 'wheel', {keys} }}");
    assert_lines_are_refused(CORNER, &cases.map(|(keys, words)| (line(keys), words)));
}
