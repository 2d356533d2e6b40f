//! Doublets, against an independent program's (DOP853 at 1e-11) and the university's own run.

use hardloop::rig::Recipe;

use crate::files::public_data;
use crate::support::{Flown, Table, assert_near, f16, hardloop};

fn reference(name: &str) -> Table {
    Table::read(format!(
        "{}/tests/flight/reference/f16_{name}.csv",
        env!("CARGO_MANIFEST_DIR")
    ))
}

fn assert_matches(model: &str, recipe: &Recipe) {
    for surface in ["elevator", "rudder"] {
        let columns = [
            "alpha_deg",
            "beta_deg",
            "h_ft",
            "V_fps",
            "phi_deg",
            "psi_deg",
        ];
        let recipe = recipe.clone().set("surface", surface);
        let errors = reference(&format!("{model}_{surface}"))
            .errors(recipe, columns.map(|name| (name, name)));
        for ((name, error), tolerance) in columns
            .iter()
            .zip(errors)
            .zip([0.01, 0.01, 1.0, 0.1, 0.01, 0.01])
        {
            assert!(
                error < tolerance,
                "{model}, {surface}: {name} is off by {error}"
            );
        }
    }
}

#[test]
fn the_polynomial_matches_its_references() {
    assert_matches("morelli_odd", &Recipe::new("f16-doublet"));
}

#[test]
#[ignore = "needs HARDLOOP_TEST_DATA"]
fn the_tables_match_their_references_corrected_and_not() {
    let tables = public_data("tp1538");
    let recipe = Recipe::new("f16-doublet").set("tables", tables);
    assert_matches("hifi_fixed", &recipe);
    assert_matches("hifi_umn", &recipe.set("university", true));
}

#[test]
#[ignore = "needs HARDLOOP_TEST_DATA"]
fn the_universitys_recorded_run_is_matched() {
    let name = "umn_runs/ele_0.100ail_0.100rud_0.100_hifimodel_alt10000_vel300.txt";
    let tables = public_data("tp1538");
    let run = public_data(name);
    let run = Table::read(run);
    let [pitch, alpha, thrust, elevator, aileron, rudder] =
        [5, 8, 19, 20, 21, 22].map(|at| run.rows[0][at]);
    let doublet = "0.1 * ((t >= 1) - 2 * (t >= 3) + (t >= 5))";
    let inputs = ["elevator", "aileron", "rudder"]
        .map(|name| format!("inputs.{name} = 'jet.trim.{name} + {doublet}'\n"));
    let recipe = f16(&format!(
        "params = {{ tables = '{tables}', university = true, command = 'thrust' }}\n{}\
         [plant.jet.initial]\naltitude = 10000\nspeed = 300\npitch = {pitch}\nalpha = {alpha}\n\
         thrust = {thrust}\nelevator = {elevator}\naileron = {aileron}\nrudder = {rudder}",
        inputs.concat()
    ));
    let [error] = run.errors(recipe.signal("jet.alpha"), [("jet.alpha", "alpha")]);
    assert!(error < 0.01, "{error}");
}

/// The doublet is too small for any limit, so the motion is smooth between its jumps.
#[test]
fn each_integrator_shows_its_order_in_flight() {
    let alpha = |integrator: &str, step: &str| {
        let recipe = Recipe::new("f16-doublet")
            .set("amplitude", 1)
            .set("integrator", integrator);
        Flown::new(recipe.set("step", step))
            .until(3.5)
            .get("alpha_deg")
    };
    let exact = alpha("rk4", "0.25ms");
    for (name, order) in [
        ("euler", 1.0),
        ("heun", 2.0),
        ("rk4", 4.0),
        ("ab2", 2.0),
        ("ab3", 3.0),
    ] {
        let [coarse, fine] = ["4ms", "2ms"].map(|step| (alpha(name, step) - exact).abs());
        assert_near(name, (coarse / fine).log2(), order, 0.2);
    }
}

#[test]
fn a_step_that_is_unstable_is_refused_and_one_that_is_barely_stable_gets_a_warning() {
    let check = |step: &str, integrator| {
        hardloop(
            &format!("check f16-doublet --set step={step} --set"),
            &[integrator],
        )
    };
    let words = [
        "too long for ab3",
        "20.200 rad/s, is unstable",
        "under 21.60ms",
    ];
    check("30Hz", "integrator=ab3").assert(2, &words);
    check("40Hz", "integrator=ab3").assert(0, &["is barely stable"]);
    assert_eq!(check("30Hz", "integrator=rk4").err, "");

    let wobble = |step, integrator| {
        let recipe = Recipe::new("f16-doublet")
            .set("step", step)
            .set("integrator", integrator);
        let mut flown = Flown::new(recipe);
        (flown.until(20.0).get("de_deg") - flown.until(20.03).get("de_deg")).abs()
    };
    assert!(wobble("50Hz", "ab3") < 1e-9 && wobble("30Hz", "rk4") < 1e-9);
}

#[test]
fn leaving_the_data_raises_a_signal_and_is_reported() {
    let mut flown = Flown::new(Recipe::new("f16-doublet").set("amplitude", 8));
    let mut raised = 0;
    for step in 0..600 {
        flown.until(f64::from(step) / 100.0);
        let is_outside = !(-10.0..=45.0).contains(&flown.get("alpha_deg"));
        assert_eq!(flown.get("out_of_range"), f64::from(is_outside));
        raised += u32::from(is_outside);
    }
    assert!(raised > 10);
    let summary = hardloop(
        "run f16-doublet --clock free --for 6s --set amplitude=8",
        &[],
    )
    .out;
    assert!(
        summary.contains("`jet` was outside the range of its data"),
        "{summary}"
    );
}
