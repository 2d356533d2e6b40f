//! What an observer needs: independent coordinates that can be read and corrected.

use hardloop::signal::Snapshot;
use hardloop_core::dynamics::{Correctable, Dynamics};
use hardloop_models::multibody::Formulation::Penalty;

use crate::support::{Run, assert_near, formulations, try_load};

const FLYING: &str = "
format = 1
body.hull = { mass = 3, centre = [0, 0, 0], inertia = [1, 2, 2.5], velocity = [9, 1, 0], angular_velocity = [0.3, 0.2, 2] }
body.flap = { mass = 1, centre = [1, 0.2, 0], inertia = [0.1, 0.2, 0.2] }
joint.hinge = { type = 'revolute', bodies = ['hull', 'flap'], at = [0.5, 0, 0], axis = [0, 1, 0], initial_rate = 1 }
joint.flight = { type = 'free', bodies = ['ground', 'hull'] }";

fn names(run: &mut Run) -> Vec<String> {
    run.model
        .error_states()
        .states
        .into_iter()
        .map(|port| port.name)
        .collect()
}

fn states(run: &mut Run) -> [Vec<f64>; 2] {
    let mut values = vec![0.0; names(run).len()];
    let mut rates = values.clone();
    run.model.read_states(&mut values, &mut rates);
    [values, rates]
}

#[test]
fn the_coordinates_are_those_written_first() {
    let mut car = Run::new("quarter-car", "", Penalty, 1e-3);
    assert_eq!(
        names(&mut car),
        [
            "slider.position",
            "lower_pivot.angle",
            "slider.rate",
            "lower_pivot.rate"
        ]
    );
    let flying = names(&mut Run::new(FLYING, "", Penalty, 1e-3));
    assert_eq!(
        flying[2..8],
        [
            "hull.position.z",
            "hull.yaw",
            "hull.pitch",
            "hull.roll",
            "hinge.angle",
            "hull.local_velocity.x"
        ]
    );
}

#[test]
fn a_correction_moves_each_state_by_its_error_and_no_other() {
    for formulation in formulations() {
        for model in ["quarter-car", "pendulum", "lattice", FLYING] {
            let mut run = Run::new(model, "", formulation, 1e-3);
            let names = names(&mut run);
            run.advance(0.3);
            for size in [0.0, 1e-6, 1e-3, 0.2] {
                let error: Vec<f64> = (0..names.len())
                    .map(|k| size * (k as f64 + 1.0).sin())
                    .collect();
                let [before, _] = states(&mut run);
                run.model.correct(&error, &run.inputs).unwrap();
                let [after, _] = states(&mut run);
                for (k, name) in names.iter().enumerate() {
                    assert_near(
                        after[k] - before[k],
                        error[k],
                        1e-6 * size + if size == 0.0 { 1e-6 } else { 1e-11 },
                    );
                    assert_near(run.get(name), after[k], 1e-9);
                }
                assert!(run.get("constraint_error") < 1e-10);
            }
        }
    }
}

#[test]
fn the_rates_are_the_derivatives_of_the_states() {
    for formulation in formulations() {
        for model in ["lattice", FLYING] {
            let mut run = Run::new(model, "", formulation, 1e-4);
            run.advance(0.3);
            let [before, _] = states(&mut run);
            run.advance(1e-4);
            let [_, rates] = states(&mut run);
            run.advance(1e-4);
            let [after, _] = states(&mut run);
            for (k, rate) in rates.iter().enumerate() {
                assert_near((after[k] - before[k]) / 2e-4, *rate, 1e-4);
            }
        }
    }
}

#[test]
fn differences_of_corrections_give_the_pendulums_jacobian() {
    for formulation in formulations() {
        let mut run = Run::new("pendulum", "", formulation, 1e-3);
        names(&mut run);
        run.advance(0.4);
        run.model.correct(&[0.0; 2], &[]).unwrap();
        let ([values, rates], saved) =
            (states(&mut run), Snapshot::of(|s| run.model.visit_state(s)));
        for (error, expected) in [([1e-6, 0.0], -9.81 * values[0].cos()), ([0.0, 1e-6], 0.0)] {
            saved.restore(|state| run.model.visit_state(state));
            run.model.correct(&error, &[]).unwrap();
            assert_near((states(&mut run)[1][1] - rates[1]) / 1e-6, expected, 1e-4);
        }
    }
}

#[test]
fn each_force_input_works_through_its_own_velocity() {
    for formulation in formulations() {
        for model in ["lattice", FLYING] {
            let mut mechanism = try_load(model, "", formulation, 1e-4).unwrap();
            assert!(mechanism.add_force_inputs());
            let mut run = Run::of(mechanism, 1e-4);
            let count = run.inputs.len();
            assert_eq!(2 * count, names(&mut run).len());
            run.inputs = (0..count).map(|k| 3.0 * (k as f64).cos()).collect();
            let power = |run: &mut Run| -> f64 {
                states(run)[0][count..]
                    .iter()
                    .zip(&run.inputs)
                    .map(|(speed, force)| speed * force)
                    .sum()
            };
            let (start, mut work) = (run.get("energy"), 0.0);
            for _ in 0..1000 {
                work += 5e-5 * power(&mut run);
                run.advance(1e-4);
                work += 5e-5 * power(&mut run);
            }
            assert!(work.abs() > 1e-3);
            assert_near(run.get("energy") - start, work, 1e-5);
        }
    }
}
