//! FMUs with a step or a start time of their own.

use crate::support::*;

/// A probe that advances by its own step whatever it is asked for, as generated code does.
fn rigid(version: u8, step: &str) -> Fmu {
    let experiment = format!("<DefaultExperiment stepSize='{step}'/><ModelVariables>");
    let fmu = Fmu::probe(version).described("<ModelVariables>", &experiment);
    let start = "    if (fabs(t - s->t) > 1e-9)";
    fmu.edited(
        "sources/model.h",
        start,
        &format!("    h = {step};\n{start}"),
    )
}

#[test]
fn an_fmu_takes_its_own_steps_whatever_the_rigs_is() {
    // The rig's steps of 1 ms, and the FMU's time after them.
    for (version, step, reached) in [
        (2, "0.01", [(9, 0.0), (10, 0.01), (29, 0.02), (30, 0.03)]),
        (
            3,
            "0.0004",
            [(1, 0.0008), (2, 0.002), (3, 0.0028), (30, 0.03)],
        ),
    ] {
        let bench = Bench::new(&rigid(version, step), "inputs.u = 1");
        assert!(bench.recipe().load().unwrap().warnings().is_empty());
        for (steps, t) in reached {
            let machine = after(steps, bench.recipe());
            assert_near(value(&machine, "p.x"), lag(0.0, 1.0, t / 0.1));
        }
    }
}

#[test]
fn its_inputs_are_sampled_at_the_start_of_its_own_step_and_are_part_of_the_state() {
    let bench = Bench::new(&rigid(2, "0.01"), "inputs.u = '100 * t'");
    let mut machine = after(15, bench.recipe());
    let saved = hardloop::signal::Snapshot::of(|state| machine.visit_state(state));
    for _ in 0..2 {
        machine.step().unwrap();
        assert_eq!(value(&machine, "p.x"), 0.0);
        (16..25).for_each(|_| machine.step().unwrap());
        assert_near(value(&machine, "p.x"), lag(0.0, 1.0, 0.1));
        saved.restore(|state| machine.visit_state(state));
    }
}

#[test]
fn an_fmu_starts_at_its_own_start_time_unless_the_rig_gives_another() {
    for version in VERSIONS {
        let experiment = "<DefaultExperiment startTime='3600'/><ModelVariables>";
        let fmu = Fmu::probe(version).described("<ModelVariables>", experiment);
        let fmu = fmu.edited("sources/model.h", "s->t += h;", "s->x = s->t += h;");
        let bench = Bench::new(&fmu, "");
        for (recipe, t) in [
            (bench.recipe(), 3600.005),
            (bench.recipe().set("fmu.p.start_time", 0), 0.005),
        ] {
            assert!((value(&after(5, recipe), "p.x") - t).abs() < 1e-9);
        }
    }
}
