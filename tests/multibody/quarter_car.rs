//! The quarter car, a spatial linkage, against statics and the balance of momentum and energy.

use hardloop::signal::{Fault, Snapshot};
use hardloop_core::dynamics::Dynamics;
use hardloop_models::multibody::Formulation::Penalty;

use crate::support::{Run, assert_near, formulations};

const MASSES: [(&str, f64); 5] = [
    ("body", 500.0),
    ("lower_arm", 23.965),
    ("upper_arm", 5.813),
    ("upright", 19.45),
    ("wheel", 70.0),
];
const UNSPRUNG: f64 = 119.228;

fn bump(run: &mut Run, step: u32) {
    run.set(
        "road",
        0.1 * (f64::from(step.min(200)) / 200.0 * std::f64::consts::PI)
            .sin()
            .powi(2),
    );
    run.advance(1e-3);
}

#[test]
fn it_starts_at_rest_on_its_tyre() {
    for formulation in formulations() {
        let mut run = Run::new("quarter-car", "sprung_mass = 550", formulation, 1e-3);
        run.set("road", 0.3);
        run.set("body_force", 400.0);
        run.model.start(&run.inputs).unwrap();
        for _ in 0..2 {
            assert_near(
                run.get("tyre.force"),
                (550.0 + UNSPRUNG) * 9.81 - 400.0,
                1e-4,
            );
            assert_near(run.get("body.acceleration.z"), 0.0, 1e-6);
            assert_near(run.get("hub.velocity.z"), 0.0, 1e-7);
            run.advance(1.0);
        }
    }
}

#[test]
fn over_a_bump_the_tyre_lifts_off_and_accounts_for_all_momentum() {
    for formulation in formulations() {
        let mut run = Run::new("quarter-car", "", formulation, 1e-3);
        let mut least = f64::MAX;
        for step in 0..800 {
            bump(&mut run, step);
            let needed =
                MASSES.map(|(body, mass)| mass * run.get(&format!("{body}.specific_force.z")));
            let world = MASSES
                .map(|(body, mass)| mass * (run.get(&format!("{body}.acceleration.z")) + 9.81));
            assert_near(world.iter().sum(), run.get("tyre.force"), 5.0);
            assert_near(needed[0], world[0], 1e-6);
            assert!(run.get("constraint_error") < 1e-8);
            least = least.min(run.get("tyre.force"));
        }
        assert_eq!(least, 0.0);
    }
}

#[test]
fn the_dampers_take_the_energy_that_is_lost() {
    let mut run = Run::new("quarter-car", "", Penalty, 1e-4);
    run.set("road", 0.01);
    run.advance(1e-4);
    let power = |run: &mut Run| {
        9000.0 * run.get("damper.rate").powi(2) + 500.0 * run.get("hub.velocity.z").powi(2)
    };
    let (start, mut lost) = (run.get("energy"), 0.0);
    for _ in 0..5000 {
        lost += 5e-5 * power(&mut run);
        run.advance(1e-4);
        lost += 5e-5 * power(&mut run);
    }
    assert!(lost > 10.0);
    assert_near(start - run.get("energy"), lost, 1e-4 * lost);
}

#[test]
fn a_restored_state_repeats_every_bit() {
    for formulation in formulations() {
        let mut run = Run::new("quarter-car", "", formulation, 1e-3);
        (0..50).for_each(|step| bump(&mut run, step));
        let saved = Snapshot::of(|state| run.model.visit_state(state));
        let mut finish = |measured: bool| {
            saved.restore(|state| run.model.visit_state(state));
            for step in 50..300 {
                bump(&mut run, step);
                assert!(!measured || run.get("constraint_error") + run.get("tyre.force") >= 0.0);
            }
            Snapshot::of(|state| run.model.visit_state(state))
        };
        assert_eq!(finish(false), finish(true));
    }
}

#[test]
fn an_input_that_is_not_a_number_is_a_fault() {
    let mut run = Run::new("quarter-car", "", Penalty, 1e-3);
    run.set("road", f64::NAN);
    assert_eq!(run.model.step(&run.inputs), Err(Fault::NonFinite));
}

#[test]
fn every_listed_output_can_be_measured() {
    let mut run = Run::new("quarter-car", "", Penalty, 1e-3);
    for name in run.model.output_names() {
        assert!(run.get(&name).is_finite(), "{name}");
    }
    assert_eq!(
        run.model.request_output("hub.acceleration.z").unwrap().unit,
        "m/s^2"
    );
    assert!(run.model.request_output("hub.acceleration").is_none());
}
