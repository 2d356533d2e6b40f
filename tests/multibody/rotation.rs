//! Bodies that turn far in one step, and forces that are too stiff for the explicit rule.

use hardloop_core::dynamics::Dynamics;
use hardloop_models::multibody::Formulation::{Auto, Index1, Penalty};

use crate::{
    joints::SLIDER_CRANK,
    support::{Run, assert_near, formulations, try_load},
};

fn rotor(offset: f64, shaft: &str, extra: &str) -> String {
    format!(
        "format = 1
        planar = true
        gravity = [0, 0]
        body.rotor = {{ mass = 5, centre = [{offset}, 0], inertia = 0.02 }}
        joint.shaft = {{ type = 'revolute', bodies = ['ground', 'rotor'], at = [0, 0]{shaft} }}
        {extra}"
    )
}

#[test]
fn a_rotor_under_a_constant_torque_reaches_its_speed() {
    let model = rotor(0.0, "", "actuator.motor = { joint = 'shaft', torque = 2 }");
    for formulation in formulations().chain([Auto]) {
        let mut run = Run::new(&model, "", formulation, 1e-3);
        run.get("shaft.angle");
        run.advance(10.0);
        let share = if formulation == Auto { 1e-9 } else { 1e-3 };
        assert_near(run.get("shaft.rate"), 1000.0, 1000.0 * share);
        assert_near(run.get("shaft.angle"), 5000.0, 5000.0 * share);
    }
}

#[test]
fn an_unbalanced_rotor_loads_its_bearing_as_it_should() {
    let model = rotor(0.01, ", drive_rate = 600", "");
    for formulation in formulations().chain([Auto]) {
        let mut run = Run::new(&model, "", formulation, 1e-3);
        for _ in 0..10 {
            run.advance(0.1);
            let tolerance = if formulation == Auto { 0.02 } else { 36.0 };
            assert_near(run.vector("shaft.force").norm(), 18_000.0, tolerance);
        }
    }
}

/// A crank-rocker with a flywheel, whose speed swings by half in each turn.
const FOUR_BAR: &str = "format = 1
    planar = true
    points = { a = [0, 0], b = [2, 0], c = [8, 5], d = [10, 0] }
    body.crank = { mass = 2, centre = [1, 0], inertia = 30 }
    body.coupler = { type = 'bar', mass = 8, from = 'b', to = 'c' }
    body.rocker = { type = 'bar', mass = 5, from = 'd', to = 'c' }
    joint.shaft = { type = 'revolute', bodies = ['ground', 'crank'], at = 'a', initial_rate = 500 }
    joint.b = { type = 'revolute', bodies = ['crank', 'coupler'], at = 'b' }
    joint.c = { type = 'revolute', bodies = ['coupler', 'rocker'], at = 'c' }
    joint.d = { type = 'revolute', bodies = ['ground', 'rocker'], at = 'd' }";

#[test]
fn a_fast_crank_coasts_with_its_energy_and_leaves_its_neighbour_alone() {
    let neighbour = "body.bob = { type = 'point', mass = 1, at = [0, 21] }
        joint.swivel = { type = 'revolute', bodies = ['ground', 'bob'], at = [0, 20], initial_rate = 300 }";
    let engine = SLIDER_CRANK.replace("drive = 'angle'", "initial_rate = 600");
    for model in [
        format!("{engine}\n{neighbour}"),
        FOUR_BAR.to_owned(),
        FOUR_BAR.replace("[8, 5]", "[8, 4]"),
    ] {
        let mut fine = Run::new(&model, "", Index1, 4e-5);
        fine.get("shaft.angle");
        fine.advance(1.0);
        for (formulation, step) in formulations().zip([1e-3, 4e-5, 1e-3]).chain([(Auto, 1e-3)]) {
            let mut run = Run::new(&model, "", formulation, step);
            let start = run.get("energy");
            run.get("shaft.angle");
            run.advance(1.0);
            assert_near(run.get("energy") / start, 1.0, 5e-3);
            // Of some 500 rad that it has travelled.
            assert_near(run.get("shaft.angle"), fine.get("shaft.angle"), 1.5);
            if model.contains("swivel") {
                assert_near(run.get("swivel.rate"), 300.0, 0.05);
            }
        }
    }
}

#[test]
fn a_fast_gyroscope_precesses_under_its_weight() {
    let model = "format = 1
        body.gimbal = { mass = 0.01, centre = [0, 0, 0], inertia = 1e-5 }
        body.wheel = { mass = 1, centre = [0.05, 0, 0], inertia = [0.004, 0.002, 0.002] }
        joint.stand = { type = 'universal', bodies = ['ground', 'gimbal'], at = [0, 0, 0], axis = [0, 0, 1], second_axis = [0, 1, 0] }
        joint.axle = { type = 'revolute', bodies = ['gimbal', 'wheel'], at = [0, 0, 0], axis = [1, 0, 0], initial_rate = 1500 }";
    for formulation in formulations() {
        let mut run = Run::new(model, "", formulation, 1e-3);
        run.advance(1.0);
        assert_near(run.get("stand.angle"), 9.81 * 0.05 / 6.0, 3e-4);
    }
}

#[test]
fn a_point_on_a_rod_whirls_at_its_speed() {
    let model = "format = 1
        gravity = [0, 0, 0]
        body.stone = { type = 'point', mass = 1, at = [0.5, 0, 0], velocity = [0, 250, 0] }
        joint.sling = { type = 'distance', bodies = ['ground', 'stone'], points = [[0, 0, 0], [0.5, 0, 0]] }";
    for formulation in formulations() {
        let mut run = Run::new(model, "", formulation, 1e-3);
        run.advance(0.1);
        assert_near(run.get("stone.position.y"), 0.5 * 50_f64.sin(), 0.01);
        assert_near(run.get("sling.effort") / -125_000.0, 1.0, 2e-3);
    }
}

#[test]
fn a_spin_that_no_sub_steps_can_follow_names_the_body_and_a_step_that_does() {
    let model = rotor(0.0, ", initial_rate = 30000", "");
    let mut run = Run::new(&model, "", Penalty, 1e-3);
    let fault = run.model.step(&[]).unwrap_err();
    let words = run.model.explain(fault).unwrap();
    assert!(
        words.contains("`rotor`") && words.contains("step of 200us would do"),
        "{words}"
    );
    Run::new(&model, "", Penalty, 2e-4).advance(0.01);
}

/// Left alone, RK4 would take 0.04% of its energy in each second.
#[test]
fn rk4_does_not_run_a_fast_linkage_down() {
    let mut run = Run::new(&FOUR_BAR.replace("[8, 5]", "[8, 4]"), "", Index1, 1e-3);
    let start = run.get("energy");
    run.advance(10.0);
    assert_near(run.get("energy") / start, 1.0, 1e-3);
}

const STIFF: &str = "format = 1
    planar = true
    input.k = { default = 1e7 }
    body.block = { type = 'point', mass = 1, at = [0, 0] }
    joint.rail = { type = 'prismatic', bodies = ['ground', 'block'], axis = [1, 0], initial = 0.001 }
    spring.coil = { joint = 'rail', stiffness = 'k', damping = 100 }";

#[test]
fn a_spring_that_is_stiff_for_the_step_rings_down_as_it_should() {
    let mut run = Run::new(STIFF, "", Auto, 1e-3);
    run.advance(0.1);
    assert_near(run.get("energy") / (5.0 * (-10_f64).exp()), 1.0, 0.1);
}

#[test]
fn rk4_is_refused_where_it_cannot_be_stable() {
    let damped = STIFF.replace("1e7", "1").replace("= 100", "= 3000");
    for model in [STIFF, &damped] {
        let error = try_load(model, "", Index1, 1e-3).err().unwrap().to_string();
        assert!(
            error.contains("`coil`") && error.contains("step of 200us would do"),
            "{error}"
        );
        let mut run = Run::new(model, "", Index1, 2e-4);
        run.advance(0.2);
        assert!(run.get("rail.position").abs() <= 1e-3);
    }
}

#[test]
fn rk4_faults_as_soon_as_a_spring_grows_too_stiff() {
    let mut run = Run::new(&STIFF.replace("1e7", "1e3"), "", Index1, 1e-3);
    run.advance(0.01);
    run.set("k", 1e9);
    let fault = run.model.step(&run.inputs).unwrap_err();
    assert!(
        run.model
            .explain(fault)
            .unwrap()
            .contains("`coil` is too stiff")
    );
}

#[test]
fn an_uneven_rotor_on_a_fixed_axle_may_turn_far_in_a_step() {
    let model = "format = 1
        body.rotor = { mass = 1, centre = [0, 0, 0], inertia = [0.01, 0.015, 0.02] }
        joint.axle = { type = 'revolute', bodies = ['ground', 'rotor'], at = [0, 0, 0], axis = [0, 0.6, 0.8], initial_rate = 3000 }
        force.motor = { body = 'rotor', torque = [0, 0.6, 0.8] }";
    let mut run = Run::new(model, "", Auto, 1e-2);
    run.advance(0.5);
    let rate = 3000.0 + 0.5 / (0.36 * 0.015 + 0.64 * 0.02);
    assert_near(run.get("axle.rate"), rate, 1e-6);
    // The bearing takes the product of inertia times the square of the rate.
    let couple = 0.48 * (0.02 - 0.015) * rate * rate;
    assert_near(run.vector("axle.torque").norm(), couple, 1e-4 * couple);
}
