//! From a rough drawing to a starting state, and the models that have none.

use hardloop_models::multibody::Formulation::{Auto, SemiRecursive};

use crate::{
    errors::load_error,
    support::{Run, assert_near, formulations, try_load},
};

/// Drawn by eye, with its elbow up.
const FOUR_BAR: &str = "format = 1
planar = true
params = { coupler = 8 }
points = { a = [0, 0], b = [2, 0], c = [8, 4], d = [10, 0] }
body.crank = { type = 'bar', mass = 2, from = 'a', to = 'b' }
body.coupler = { type = 'bar', mass = 8, from = 'b', to = 'c', length = 'coupler' }
body.rocker = { type = 'bar', mass = 5, from = 'd', to = 'c', length = 5 }
joint.a = { type = 'revolute', bodies = ['ground', 'crank'], at = 'a', initial = 'radians(60)', initial_rate = 2 }
joint.b = { type = 'revolute', bodies = ['crank', 'coupler'], at = 'b' }
joint.c = { type = 'revolute', bodies = ['coupler', 'rocker'], at = 'c' }
joint.d = { type = 'revolute', bodies = ['ground', 'rocker'], at = 'd' }
marker.elbow = { body = 'rocker', at = 'c' }";

#[test]
fn a_rough_drawing_closes_on_the_branch_that_was_drawn() {
    for formulation in formulations() {
        let mut run = Run::new(FOUR_BAR, "", formulation, 1e-3);
        let ([x, y, _], [u, v, _]) = (
            run.vector("elbow.position").0,
            run.vector("elbow.velocity").0,
        );
        let root = 3_f64.sqrt();
        assert_near((x - 1.0).hypot(y - root), 8.0, 1e-9);
        assert_near((x - 10.0).hypot(y), 5.0, 1e-9);
        assert!(y > 0.0);
        assert_near(
            (u + 2.0 * root) * (x - 1.0) + (v - 2.0) * (y - root),
            0.0,
            1e-8,
        );
        assert_near(run.get("a.rate"), 2.0, 1e-9);
    }
}

#[test]
fn one_velocity_starts_everything_that_rides_on_the_body() {
    let model = "format = 1
        body.cart = { mass = 1, centre = [0, 0, 0], inertia = 1, velocity = [10, 0, 0] }
        body.load = { mass = 5, centre = [0, 0, -1], inertia = 1 }
        joint.flight = { type = 'free', bodies = ['ground', 'cart'] }
        joint.hook = { type = 'spherical', bodies = ['cart', 'load'], at = [0, 0, -0.2] }";
    let mut run = Run::new(model, "", Auto, 1e-3);
    assert_near(run.get("load.velocity.x"), 10.0, 1e-6);
    assert_near(run.get("cart.angular_velocity.y"), 0.0, 1e-6);
}

#[test]
fn equilibrium_is_the_stable_one() {
    let model = FOUR_BAR
        .replace("planar = true", "planar = true\nstart = 'equilibrium'")
        .replace(", initial_rate = 2", "");
    for formulation in formulations() {
        let mut run = Run::new(&model, "", formulation, 1e-3);
        assert!(run.get("crank.position.y") < 0.0);
        run.advance(1.0);
        assert_near(run.get("kinetic_energy"), 0.0, 1e-12);
    }
}

#[test]
fn a_loop_that_cannot_close_is_named() {
    let error = try_load(FOUR_BAR, "coupler = 20", Auto, 1e-3)
        .err()
        .unwrap()
        .to_string();
    assert!(
        error.contains("cannot close") && error.contains("`b`, `c`"),
        "{error}"
    );
}

#[test]
fn what_cannot_move_properly_is_named() {
    let hinge = "joint.hinge = { type = 'revolute', bodies = ['ground', 'arm'], at = [0, 0, 0], axis = [1, 0, 0] }";
    let arm = "body.arm = { mass = 1, centre = [0, 1, 0], inertia = 1 }";
    for (lines, words) in [
        (
            &[
                hinge,
                arm,
                "body.stray = { type = 'point', mass = 1, at = [0, 0, 0] }",
            ][..],
            "4:6: the body `stray` is joined to nothing",
        ),
        (
            &[
                hinge,
                "body.arm = { type = 'bar', mass = 1, from = [0, 0, 0], to = [1, 0, 0] }",
            ],
            "`arm` can turn about an axis",
        ),
        (
            &[
                hinge,
                &arm.replace("inertia = 1", "inertia = 1, velocity = [1, 0, 0]"),
            ],
            "starting velocity of `arm`",
        ),
        (
            &[
                hinge,
                arm,
                "joint.weld = { type = 'fixed', bodies = ['arm', 'ground'] }",
            ],
            "`hinge` cannot move",
        ),
        (
            &[
                arm,
                "start = 'equilibrium'",
                "joint.fall = { type = 'free', bodies = ['ground', 'arm'] }",
            ],
            "no static equilibrium",
        ),
        (&[], "no moving body"),
    ] {
        let error = load_error(&format!("format = 1\n{}", lines.join("\n")));
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_formulation_that_cannot_hold_a_model_names_one_that_can() {
    let error = try_load("lattice", "nx = 10\nny = 200", SemiRecursive, 1e-3)
        .err()
        .unwrap();
    assert_eq!(error.help(), Some("`penalty` can run it"));
}
