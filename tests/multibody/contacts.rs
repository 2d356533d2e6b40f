//! Stops, tyres and stiff curves add no energy, and bounce alike at any step.

use hardloop_core::dynamics::Dynamics;
use hardloop_models::multibody::Formulation::{self, Auto, Penalty, SemiRecursive};

use crate::support::{Run, assert_near, formulations};

const STOP: &str = "stop.floor = { joint = 'fall', min = 0, stiffness = 'k', damping = 'c' }";
const TYRE: &str = "tyre.floor = { body = 'ball', radius = 0.25, stiffness = 'k', damping = 'c' }";
const CURVE: &str =
    "spring.floor = { joint = 'fall', rest = 0, curve = [[-1, '-k'], [0, 0], [1, 0]] }";

/// A mass of 1 kg, 1 m above `floor`.
fn drop_onto(floor: &str, [k, c]: [f64; 2], formulation: Formulation, step: f64) -> Run {
    let model = format!(
        "format = 1
        planar = true
        params = {{ k = {k:e}, c = {c:e} }}
        body.ball = {{ type = 'point', mass = 1, at = [0, 1.25] }}
        joint.fall = {{ type = 'prismatic', bodies = ['ground', 'ball'], axis = [0, 1], as_drawn = 1 }}
        {floor}"
    );
    Run::new(&model, "", formulation, step)
}

/// The height that the energy after the first impact is good for.
fn first_rebound(mut run: Run) -> f64 {
    let mut best = 0.0_f64;
    run.advance(0.46);
    for _ in 0..40 {
        run.advance(0.01);
        best = best.max(run.get("fall.position"));
    }
    best.max(run.get("energy") / 9.81 - 0.25)
}

#[test]
fn no_contact_adds_energy_at_any_stiffness_and_step() {
    for floor in [STOP, TYRE, CURVE] {
        for (k, step) in [1e3, 1e5, 1e7, 1e9, 1e12]
            .into_iter()
            .flat_map(|k| [(k, 1e-3), (k, 1e-2)])
        {
            for formulation in formulations() {
                let mut run = drop_onto(floor, [k, 0.0], formulation, step);
                let start = run.get("energy");
                for _ in 0..(3.0 / step) as u32 {
                    run.advance(step);
                    let gain = run.get("energy") - start;
                    assert!(
                        (-0.02..1e-5).contains(&gain),
                        "{formulation:?}, k = {k:e}, step = {step}: {gain} J on {floor}"
                    );
                }
            }
        }
    }
}

#[test]
fn the_first_rebound_is_that_of_a_far_smaller_step() {
    for (k, ratio) in [
        (1e7, 0.0158),
        (1e7, 0.3),
        (1e5, 0.1),
        (1e10, 0.1),
        (1e8, 1.0),
        (1e7, 5.0),
    ] {
        let contact = [k, 2.0 * ratio * f64::sqrt(k)];
        let expected = first_rebound(drop_onto(STOP, contact, Auto, 1e-5));
        for (formulation, floor) in formulations().zip([STOP, TYRE, STOP]) {
            let height = first_rebound(drop_onto(floor, contact, formulation, 1e-3));
            println!("{formulation:?}, k = {k:e}, ratio {ratio}: {height} m against {expected} m");
            assert_near(height, expected, 0.05 * expected + 1e-3);
        }
        // A lightly damped contact is nearly a linear one.
        if ratio < 0.02 {
            assert_near(expected, (-std::f64::consts::TAU * ratio).exp(), 3e-3);
        }
    }
}

#[test]
fn a_bouncing_mass_comes_to_rest_and_the_stop_carries_its_weight() {
    for (k, c, step, seconds) in [
        (1e7, 100.0, 1e-3, 20.0),
        (1e12, 3e5, 1e-3, 3.0),
        (1e9, 1e4, 2e-2, 3.0),
        (1e7, 1e5, 1e-3, 1.0),
    ] {
        for formulation in [Penalty, SemiRecursive] {
            let mut run = drop_onto(STOP, [k, c], formulation, step);
            let mut least = run.get("energy");
            for _ in 0..(seconds / step) as u32 {
                run.advance(step);
                let energy = run.get("energy");
                assert!(
                    energy < least + 1e-6,
                    "k = {k:e}: {energy} J after {least} J"
                );
                least = least.min(energy);
            }
            for _ in 0..4 {
                run.advance(step);
                assert_near(run.get("floor.force"), 9.81, 0.3);
            }
        }
    }
}

#[test]
fn two_masses_that_meet_exchange_their_speeds_however_slowly() {
    for speed in [1e-3, 30.0] {
        let model = format!(
            "format = 1
            planar = true
            body.a = {{ type = 'point', mass = 2, at = [0, 0], velocity = [{speed}, 0] }}
            body.b = {{ type = 'point', mass = 2, at = [{}, 0], velocity = [0, 0] }}
            joint.first = {{ type = 'prismatic', bodies = ['ground', 'a'], axis = [1, 0] }}
            joint.second = {{ type = 'prismatic', bodies = ['ground', 'b'], axis = [1, 0] }}
            stop.faces = {{ bodies = ['a', 'b'], points = [[0, 0], [{0}, 0]], min = 1, stiffness = 1e10 }}",
            1.0 + 0.0104 * speed
        );
        for formulation in formulations() {
            let mut run = Run::new(&model, "", formulation, 1e-3);
            run.advance(0.02);
            assert_near(run.get("first.rate") / speed, 0.0, 1e-3);
            assert_near(run.get("second.rate") / speed, 1.0, 1e-3);
        }
    }
}

#[test]
fn a_rattle_that_no_sub_steps_can_follow_names_the_stop_and_a_step_that_does() {
    let model = "format = 1
        planar = true
        body.shuttle = { type = 'point', mass = 1, at = [0, 0] }
        joint.rail = { type = 'prismatic', bodies = ['ground', 'shuttle'], axis = [1, 0], initial_rate = 20 }
        stop.ends = { joint = 'rail', min = -1e-4, max = 1e-4, stiffness = 1e12 }";
    let mut run = Run::new(model, "", Auto, 1e-3);
    let fault = run.model.step(&[]).unwrap_err();
    let words = run.model.explain(fault).unwrap();
    assert!(
        words.contains("`ends`") && words.contains("step of 100us would do"),
        "{words}"
    );
    let mut run = Run::new(model, "", Auto, 1e-4);
    run.advance(0.01);
    assert_near(run.get("energy"), 200.0, 1e-3);
}
