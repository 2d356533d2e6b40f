//! The `f16` rig: its computer, its observer and its stick.

use hardloop::rig::Recipe;

use crate::files::public_data;
use crate::support::{Flown, assert_near};

/// The rig without its observer, which is most of its cost.
fn unobserved() -> Recipe {
    let recipe = Recipe::new("f16").set("observer.estimate.enabled", false);
    recipe
        .set("output.alpha_deg_est", 0)
        .set("output.beta_deg_est", 0)
}

fn assert_holds(recipe: Recipe) {
    let mut flown = Flown::new(recipe);
    for second in 1..=45 {
        flown.until(f64::from(second));
        assert!(flown.get("phi_deg").abs() < 3.0 && (flown.get("load_factor") - 1.0).abs() < 0.7);
        assert!((14_980.0..15_530.0).contains(&flown.get("h_ft")));
    }
    assert_near("altitude", flown.get("h_ft"), 15_500.0, 15.0);
    assert_near("speed", flown.get("V_fps"), 500.0, 5.0);
}

#[test]
fn the_computer_climbs_to_the_selected_altitude_and_holds_it() {
    assert_holds(unobserved());
    assert_holds(unobserved().set("plant.jet.params.cg", 0.35));
    let mut alone = Flown::new(unobserved().set("virtual_ecu", false).set("turbulence", 0));
    assert_near("without it", alone.until(10.0).get("h_ft"), 15_000.0, 0.01);
}

#[test]
#[ignore = "needs HARDLOOP_TEST_DATA"]
fn the_computer_flies_the_tables_too() {
    let tables = public_data("tp1538");
    assert_holds(unobserved().set("tables", tables));
}

#[test]
fn the_stick_commands_rates_through_the_bus() {
    let mut flown = Flown::new(
        unobserved()
            .set("turbulence", 0)
            .signal("jet.p")
            .signal("jet.q"),
    );
    let mut hold = |stick: [f64; 2], until: f64, rate: &str| {
        flown.0.force("pilot.pitch", stick[0]).unwrap();
        flown.0.force("pilot.roll", stick[1]).unwrap();
        flown.until(until).get(rate)
    };
    assert!((4.0..10.0).contains(&hold([0.5, 0.0], 1.0, "jet.q")));
    assert!((30.0..75.0).contains(&hold([0.0, 0.5], 2.0, "jet.p")));
    assert_near(
        "wings level again",
        hold([0.0, 0.0], 8.0, "phi_deg"),
        0.0,
        1.0,
    );
}

/// The observer is 1% too heavy, starts 2° off in both angles, and does not know the gusts.
#[test]
fn the_filters_find_the_airflow_angles_without_vanes() {
    for filter in ["error-ekf-exact", "discrete-ekf", "unscented"] {
        let recipe = Recipe::new("f16")
            .set("filter", filter)
            .set("turbulence", 8)
            .set("observer.estimate.params.mass", 643.3)
            .set("observer.estimate.initial", "{ alpha = 5.7, beta = 2 }")
            .set("observer.estimate.velocities.sigma", 15);
        let mut flown = Flown::new(recipe);
        let mut samples = [Vec::new(), Vec::new()];
        for tenth in 10..200 {
            flown.until(f64::from(tenth) / 10.0);
            for (samples, name) in samples.iter_mut().zip(["alpha_deg", "beta_deg"]) {
                samples.push((flown.get(name), flown.get(&format!("{name}_est"))));
            }
        }
        for (samples, limit) in samples.iter().zip([0.25, 0.25]) {
            let mean = |of: &dyn Fn(&(f64, f64)) -> f64| {
                samples.iter().map(of).sum::<f64>() / samples.len() as f64
            };
            let error = mean(&|(truth, estimate)| (truth - estimate).powi(2)).sqrt();
            let spread =
                (mean(&|(truth, _)| truth * truth) - mean(&|(truth, _)| *truth).powi(2)).sqrt();
            eprintln!("{filter}: {error:.3} of {spread:.3} deg");
            assert!(
                error < limit && error < 0.5 * spread,
                "{filter}: {error} of {spread}"
            );
        }
    }
}
