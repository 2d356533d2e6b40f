//! Equations that are hard for a fixed step come out right, or end with a fault.

use proptest::prelude::*;

use super::Plant;
use crate::support::assert_near;

/// A mode of this eigenvalue about the point (1, 0), whose second state is in a far smaller unit.
fn spiral(re: f64, im: f64) -> String {
    format!(
        "state.x = {{ rate = '{re:e} * (x - 1) + {im:e} * y / 1e4' }}
         state.y = {{ rate = '{re:e} * y - {im:e} * (x - 1) * 1e4' }}"
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damped_mode_of_any_speed_follows_its_closed_form(decade in 1.0..9.0, angle in 0.0..1.45_f64) {
        let (im, re) = angle.sin_cos();
        let [re, im] = [-re, im].map(|part| part * 10_f64.powf(decade));
        let mut plant = Plant::new(&spiral(re, im));
        for step in 1..=10 {
            let t = f64::from(step) / 1000.0;
            assert_near(plant.run(1).get("x"), 1.0 - (re * t).exp() * (im * t).cos(), 5e-4);
        }
    }

    #[test]
    fn an_explicit_rule_faults_or_stays_bounded(
        decade in 2.0..4.0,
        angle in 0.0..1.55_f64,
        rule in prop::sample::select(&["euler", "heun", "rk4", "ab2", "ab3"][..]),
    ) {
        let (im, re) = angle.sin_cos();
        let [re, im] = [-re, im].map(|part| part * 10_f64.powf(decade));
        // The fast state hides the mode from a power iteration.
        let text = spiral(re, im) + "\nstate.fast = { initial = 1, rate = '-500 * fast' }";
        let end = Plant::load(&text, &format!("integrator = '{rule}'"))
            .and_then(|mut plant| Ok(plant.try_run(300)?.get("x")));
        match end {
            Ok(x) => prop_assert!((x - 1.0).abs() < 1.2, "{x}"),
            Err(words) => {
                prop_assert!(words.contains("is unstable on the state"), "{words}");
                prop_assert!(decade > 2.7 || rule == "euler", "{words}");
            }
        }
    }
}

#[test]
fn an_ideal_diode_of_any_stiffness_conducts() {
    for decade in 3..13 {
        let text =
            format!("state.v = {{ initial = -0.37, rate = '100 - if(v > 0, 1e{decade} * v, 0)' }}");
        assert_near(
            Plant::new(&text).run(30).get("v"),
            100.0 / 10_f64.powi(decade),
            1e-5,
        );
    }
}

#[test]
fn a_slow_mode_takes_whole_steps() {
    let mut plant = Plant::new(&spiral(-3.0, 10.0));
    let first = plant.run(20).counter("most_substeps");
    assert!(first < 10, "{first}");
    assert_near(
        plant.run(980).get("x"),
        1.0 - (-3.0_f64).exp() * 10_f64.cos(),
        1e-7,
    );
}

#[test]
fn growth_that_the_equations_have_is_no_instability() {
    for integrator in ["rosenbrock", "heun", "rk4", "ab3"] {
        let text = "state.x = { initial = 1e-9, rate = '20 * x' }";
        let mut plant = Plant::load(text, &format!("integrator = '{integrator}'")).unwrap();
        assert_near(plant.run(1000).get("x").ln(), 1e-9_f64.ln() + 20.0, 2e-3);
    }
}

#[test]
fn an_explicit_rule_faults_when_the_equations_become_stiff() {
    let text = "state.t = { rate = 1 }\nstate.x = { rate = '2e4 * t * (sin(9 * t) - x)' }";
    let mut plant = Plant::load(text, "integrator = 'rk4'").unwrap();
    let words = plant.run(135).try_run(15).err().unwrap();
    assert!(
        words.contains("`rk4` is unstable on the state `x`") && words.contains("500us"),
        "{words}"
    );
}

#[test]
fn a_state_that_runs_away_is_a_fault_and_is_never_damped() {
    for (initial, rate) in [
        (1.0, "x^2 * 80"),
        (1e-12, "1e6 * x"),
        (1.0, "1e9 * x"),
        (1.0, "-30 / x"),
        (400.0, "-2e7 / x"),
        (0.0, "80 * (1 + x^2)"),
    ] {
        let mut plant = Plant::new(&format!(
            "state.x = {{ initial = {initial:e}, rate = '{rate}' }}"
        ));
        let words = plant.try_run(30).err().unwrap_or_else(|| panic!("{rate}"));
        assert!(words.contains("`x`"), "{words}");
    }
}

#[test]
fn dry_friction_by_sign_holds_and_slides() {
    let mut plant = Plant::new(
        "input.push = { default = 3 }
         state.v = { initial = 0.1, rate = 'push - 10 * sign(v)' }
         state.x = { rate = 'v' }",
    );
    assert_near(plant.run(100).get("x"), 0.01 / 14.0, 1e-6);
    assert!(plant.get("v").abs() < 1e-5 && plant.counter("sliding_steps") > 50);
    plant.1[0] = 12.0;
    assert_near(plant.run(100).get("v"), 0.2, 5e-5);
}

#[test]
fn a_diode_and_an_orifice_reach_their_closed_forms() {
    let mut plant = Plant::new(
        "state.v = { initial = -1, rate = '100 - if(v > 0, 1e9 * v, 0)' }
         state.junction = { rate = '(1e-3 - 1e-12 * (exp(junction / 0.025) - 1)) / 1e-9' }
         state.p = { rate = '1e6 * sign(1e7 - p) * sqrt(abs(1e7 - p))' }",
    );
    assert_near(
        plant.run(2).get("p"),
        1e7 - (1e7_f64.sqrt() - 1e3).powi(2),
        1e3,
    );
    assert_near(plant.run(30).get("p"), 1e7, 3e3);
    assert_near(plant.get("v"), 1e-7, 1e-5);
    assert_near(plant.get("junction"), 0.025 * 1e9_f64.ln(), 1e-9);
}

#[test]
fn an_oscillation_keeps_its_amplitude_at_any_size() {
    for size in [1e-9, 1e-6, 1.0, 1e9] {
        let text = format!(
            "state.x = {{ initial = {size:e}, rate = '314 * y' }}\nstate.y = {{ rate = '-314 * x' }}"
        );
        let mut plant = Plant::new(&text);
        assert_near(
            plant.run(1000).get("x").hypot(plant.get("y")) / size,
            1.0,
            2e-4,
        );
    }
}

#[test]
fn an_oscillation_too_fast_to_follow_dies_away_within_the_step_or_is_a_fault() {
    assert_near(Plant::new(&spiral(-1e4, 1e6)).run(1).get("x"), 1.0, 1e-3);
    for re in [0.0, -1e3] {
        let words = Plant::new(&spiral(re, 1e6)).try_run(1).err().unwrap();
        assert!(
            words.contains("too fast to follow") && words.contains("us"),
            "{words}"
        );
    }
}

#[test]
fn a_thermostat_holds_its_set_point_and_uses_the_right_energy() {
    let mut plant = Plant::new(
        "expression.heat = 'if(x < 20, 1e4, 0)'
         state.x = { initial = 15, rate = 'heat - 100 * x' }
         state.used = { rate = 'heat' }",
    );
    let before = plant.run(10).get("used");
    assert_near((plant.run(100).get("used") - before) / 200.0, 1.0, 1e-3);
    assert_near(plant.get("x"), 20.0, 2e-3);
}

#[test]
fn sliding_blends_the_rates_and_not_the_switched_value() {
    let mut plant = Plant::new(
        "expression.i = 'if(heat < 20, 4, 0)'
         state.heat = { initial = 20, rate = 'i^2 - 2' }
         state.charge = { rate = 'i' }
         state.v = { rate = '0.5 - sign(v)' }
         state.odd = { rate = 'exp(sign(v)) + 1 / (1 + i)' }",
    );
    assert_near(plant.run(100).get("charge"), 0.05, 5e-4);
    let mean = 0.75 * 1_f64.exp() + 0.25 * (-1_f64).exp() + 0.125 / 5.0 + 0.875;
    assert_near(plant.get("odd"), 0.1 * mean, 5e-4);
}

#[test]
fn friction_holds_from_rest_at_any_strength_and_breaks_away_on_time() {
    let mut plant = Plant::new(
        "state.t = { rate = 1 }
         state.light = { initial = 1, rate = '(500 - 1000 * sign(light)) / 0.01' }
         state.x = { rate = 'light' }
         state.late = { rate = '20 * t - if(late >= 0, 1, -1)' }
         state.level = { rate = '1 - if(level > 0 and t < 1, 3, 0)', min = 0 }",
    );
    assert_near(plant.run(100).get("x"), 1e-5, 3e-6);
    assert_near(plant.get("late"), 10.0 * 0.05_f64.powi(2), 1e-6);
    assert_near(plant.get("level"), 0.0, 1e-8);
}

#[test]
fn a_rectified_sine_keeps_every_half_wave() {
    let text = "state.a = { rate = 314.159 }\nstate.e = { rate = 'max(sin(40 * a + 1), 0)' }";
    assert_near(
        Plant::new(text).run(100).get("e") / 0.1,
        std::f64::consts::FRAC_1_PI,
        6e-4,
    );
}

#[test]
fn a_band_or_a_pulse_within_one_step_is_not_skipped() {
    let mut plant = Plant::new(
        "state.ice = { initial = -5, rate = '1e4 / if(ice > 0 and ice < 0.1, 3000, 4)' }
         state.t = { rate = 1 }
         state.on = { rate = '(t * 1e4) % 1 < 0.3' }",
    );
    assert_near(plant.run(50).get("ice"), 0.1 + 2500.0 * 0.018, 0.1);
    assert_near(plant.get("on") / 0.05, 0.3, 3e-3);
}
