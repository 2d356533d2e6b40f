//! `solver = "fpga"` in a rig, with a core that is absent, sound or broken.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use hardloop::rig::Recipe;
use serde_json::{Value, json};

use super::fake::*;
use crate::{
    allocations,
    support::{Workdir, numbers},
};

const ON_CORE: &str = "--set solver=fpga --set fpga.device=core --set fpga.timeout=120s";
const ON_MODEL: &str = "--set solver=fpga --set fpga.device=model";

fn dir() -> (Workdir, Arc<FakeCore>) {
    let dir = Workdir::new();
    let fake = FakeCore::serve(&dir.path("core"), 0);
    (dir, fake)
}

/// The CSV file, the report's `fpga` and the warnings of a run on the free clock.
fn run(dir: &Workdir, arguments: &str) -> (String, Value, String) {
    let command = format!("run {arguments} --clock free --csv out.csv --report out.json");
    let told = dir.hardloop(&command).expect(0, "").err;
    let warnings = told.lines().filter(|line| !line.starts_with("t = "));
    let warnings = warnings.collect::<Vec<_>>().join("\n");
    (
        dir.read("out.csv"),
        dir.json("out.json")["fpga"].take(),
        warnings,
    )
}

fn largest_difference(a: &str, b: &str) -> f64 {
    let (a, b) = (numbers(a), numbers(b));
    assert_eq!(a.len(), b.len());
    a.iter()
        .zip(b)
        .fold(0.0, |most, (a, b)| (a - b).abs().max(most))
}

#[test]
fn without_a_usable_core_one_line_says_so_and_software_solves_unless_the_core_is_required() {
    let (dir, _double) = dir();
    let wrong = FakeCore::serve(&dir.path("wrong"), 0);
    wrong.set(IDENTITY, 7);
    for (rig, device, cause) in [
        ("car-rig", "missing", "cannot open `missing`"),
        ("car-rig", "wrong", "another core"),
        ("car-rig", ".", "neither a UIO device"),
        (
            "lattice --set nx=8 --set formulation=index-1",
            "core",
            "and the core takes 64",
        ),
    ] {
        let rig = format!("{rig} --for 20ms --set fpga.device={device} --set fpga.timeout=120s");
        let (csv, fpga, warnings) = run(&dir, &format!("{rig} --set solver=fpga"));
        assert_eq!(warnings.lines().count(), 1, "{warnings}");
        assert!(
            ["fpga", "software", cause]
                .iter()
                .all(|it| warnings.contains(it)),
            "{warnings}"
        );
        assert_eq!(
            (&fpga["solves"], &fpga["fallbacks"]),
            (&json!(0), &json!(0))
        );
        assert_eq!((csv, Value::Null, String::new()), run(&dir, &rig));
        dir.hardloop(&format!(
            "run {rig} --set solver=fpga --set fpga.required=true"
        ))
        .expect(2, cause);
    }
    dir.hardloop("check car-rig --set fpga.wait=spin")
        .expect(2, "interrupt");
    dir.hardloop("check car-rig --set fpga.timeout=0s")
        .expect(2, "more than zero");
    dir.hardloop(&format!(
        "check car-rig {ON_CORE} --set fpga.wait=interrupt"
    ))
    .expect(0, "has no interrupt");
}

#[test]
fn the_core_and_its_model_give_the_same_bits_in_every_formulation() {
    let (dir, fake) = dir();
    for rig in [
        "car-rig --set formulation=semi-recursive --for 30ms",
        "flyball --set formulation=penalty --for 30ms",
        "lattice --set nx=2 --set ny=2 --set formulation=index-1 --for 30ms",
    ] {
        fake.solves.store(0, SeqCst);
        let (csv, fpga, warnings) = run(&dir, &format!("{rig} {ON_CORE}"));
        assert_eq!((&*warnings, &fpga["fallbacks"]), ("", &json!(0)), "{rig}");
        // One more was the test when it was opened.
        assert_eq!(fpga["solves"], fake.solves.load(SeqCst) - 1);
        assert!(fpga["solves"].as_u64() > Some(30));
        assert_eq!(csv, run(&dir, &format!("{rig} {ON_MODEL}")).0, "{rig}");
        assert!(largest_difference(&csv, &run(&dir, rig).0) < 1e-8, "{rig}");
    }
}

#[test]
fn a_failure_in_mid_run_is_counted_and_changes_no_bit_of_the_run_or_of_its_replay() {
    const RIG: &str = "car-rig --for 40ms";
    let expected = run(&Workdir::new(), &format!("{RIG} {ON_MODEL}")).0;
    for (fault, cause) in [
        (CoreFault::WrongNumber, "stale"),
        (CoreFault::Reset, "stale"),
        (CoreFault::OldResult, "residual"),
        (CoreFault::FlippedBit, "residual"),
        (CoreFault::NotANumber, "residual"),
        (CoreFault::FalsePivot, "refused"),
    ] {
        let (dir, fake) = dir();
        fake.inject_fault(fault, 60, 1);
        let (csv, fpga, warnings) = run(&dir, &format!("{RIG} {ON_CORE} --record run.mcap"));
        assert!(csv == expected, "{fault:?}");
        assert_eq!(warnings.matches("in place of the fpga").count(), 1);
        assert_eq!(
            (&fpga["fallbacks"], &fpga["fallback_causes"][cause]),
            (&json!(1), &json!(1))
        );
        assert!(fpga["solves"].as_u64() > Some(100), "{fpga}");

        let solves = fake.solves.load(SeqCst);
        let replay = dir.hardloop("replay run.mcap").expect(0, "").out;
        assert!(
            replay.contains("agree in every bit") && replay.contains("software 1 time"),
            "{replay}"
        );
        assert_eq!(fake.solves.load(SeqCst), solves);
    }
}

#[test]
fn a_core_that_hangs_costs_one_time_out_and_one_that_keeps_failing_is_disabled() {
    const RIG: &str = "car-rig --for 40ms";
    let (dir, fake) = dir();
    let expected = run(&dir, &format!("{RIG} {ON_MODEL}")).0;
    fake.inject_fault(CoreFault::FlippedBit, 60, usize::MAX);
    let (csv, fpga, _) = run(&dir, &format!("{RIG} {ON_CORE} --set fpga.required=true"));
    assert!(csv == expected);
    assert_eq!(
        (&fpga["fallback_causes"]["residual"], &fpga["given_up"]),
        (&json!(3), &json!(true))
    );

    fake.inject_fault(CoreFault::Hang, 60, 1);
    let (csv, fpga, _) = run(&dir, &format!("{RIG} {ON_CORE} --set fpga.timeout=5s"));
    assert!(csv == expected);
    assert_eq!(
        (&fpga["solves"], &fpga["fallback_causes"]["timeout"]),
        (&json!(59), &json!(1))
    );
    assert!(fpga["fallback_causes"]["out_of_service"].as_u64() > Some(50));
}

#[test]
fn mechanisms_on_two_threads_share_the_core() {
    let (dir, _double) = dir();
    dir.hardloop("show car-rig --to .").expect(0, "");
    let second = "[plant.second]\nmodel = 'builtin:flyball.model.toml'\nsolver = '{solver}'\nthread = 'other'\n";
    let rig = dir.read("car-rig.toml").replace(
        "[output]",
        &format!("{second}[output]\nerror = 'second.constraint_error'"),
    );
    dir.write("two.toml", &rig);
    let (csv, fpga, _) = run(&dir, &format!("two.toml --for 40ms {ON_CORE}"));
    assert_eq!(fpga["fallbacks"], fpga["fallback_causes"]["busy"]);
    assert!(csv == run(&dir, &format!("two.toml --for 40ms {ON_MODEL}")).0);
}

#[test]
fn a_change_of_parameters_keeps_the_core_and_cannot_bring_one() {
    let (dir, fake) = dir();
    for (solver, uses_core) in [("auto", false), ("fpga", true)] {
        let options = format!("{ON_CORE} --set solver={solver} --record {solver}.mcap");
        let mut rig = dir.start(&format!("quarter-car --clock free --paused {options}"));
        rig.ask(json!({ "command": "param", "values": { "solver": "fpga", "speed": 6 } }));
        let before = fake.solves.load(SeqCst);
        rig.ask(json!({ "command": "step", "count": 5 }));
        rig.stop().expect(0, "");
        assert_eq!(fake.solves.load(SeqCst) > before, uses_core);
        let replay = dir.hardloop(&format!("replay {solver}.mcap")).expect(0, "");
        assert!(replay.out.contains("agree in every bit"));
    }
}

#[test]
fn a_model_that_is_refused_for_its_size_leaves_no_word_of_a_fallback() {
    let (dir, _double) = dir();
    let options = format!("{ON_CORE} --set fpga.required=true");
    let mut rig = dir.start(&format!("car-rig --clock free --paused {options}"));
    let refusal =
        rig.refusal(json!({ "command": "param", "values": { "formulation": "penalty" } }));
    assert!(refusal.contains("and the core takes 64"), "{refusal}");
    rig.stop().expect(0, "");
    assert_eq!(dir.json("report.json")["fpga"]["notice"], Value::Null);
}

#[test]
fn a_linked_rigs_solves_and_fallbacks_are_in_the_report() {
    for host_solver in ["auto", "fpga"] {
        let (dir, fake) = dir();
        dir.hardloop("show pendulum --to .").expect(0, "");
        let rig = |solver: &str, link: &str| {
            format!(
                "format = 1\nextends = 'pendulum.toml'\nparams.solver = '{solver}'\nlink.wire = {link}\n\
                 fpga = {{ device = 'core', timeout = '120s' }}\n"
            )
        };
        let host = "{ rig = 'peer.toml', receive = ['pendulum.bob.position.x'] }";
        dir.write("host.toml", &rig(host_solver, host));
        dir.write(
            "peer.toml",
            &rig("fpga", "{ send = ['pendulum.bob.position.x'] }"),
        );
        fake.inject_fault(CoreFault::FlippedBit, 20, 1);
        let (_, fpga, _) = run(&dir, "host.toml --for 40ms");
        assert_eq!(fpga["fallback_causes"]["residual"], 1, "{fpga}");
        // One more was the test when it was opened, and one was the wrong answer.
        assert_eq!(fpga["solves"], fake.solves.load(SeqCst) - 2);
    }
}

#[test]
fn a_tests_output_counts_its_fallbacks() {
    let (dir, fake) = dir();
    let rig = "format = 1\nextends = 'pendulum'\nduration = '20ms'\n\
               check.hangs.always = 'pendulum.bob.position.x < 2'\n";
    dir.write("rig.toml", rig);
    fake.inject_fault(CoreFault::FlippedBit, 60, 1);
    dir.hardloop(&format!("test rig.toml {ON_CORE} --junit out.xml"))
        .expect(0, "");
    let junit = dir.read("out.xml");
    assert!(junit.contains("1 with a bad residual"), "{junit}");
}

#[test]
fn neither_the_core_nor_a_fallback_allocates() {
    let (dir, fake) = dir();
    let recipe = Recipe::new("car-rig")
        .set("solver", "fpga")
        .set("fpga.required", true);
    let recipe = recipe.set("fpga.device", dir.path("core").display());
    let mut machine = recipe.set("fpga.timeout", "120s").load().unwrap().machine;
    fake.inject_fault(CoreFault::FlippedBit, 10, usize::MAX);
    let before = (allocations::calls(), fake.solves.load(SeqCst));
    (0..20).for_each(|_| machine.step().unwrap());
    assert_eq!(
        (allocations::calls(), fake.solves.load(SeqCst) - 13),
        before
    );
}

#[test]
fn check_bench_and_the_self_test_say_what_the_core_is() {
    let (dir, fake) = dir();
    let check = dir
        .hardloop(&format!("check car-rig {ON_CORE}"))
        .expect(0, "")
        .out;
    assert!(check.contains("solver fpga") && check.contains("fpga: core (simulated), version 1.0"));

    let bench =
        "bench car-rig --time 10ms --ordering amd --set fpga.timeout=120s --set fpga.device";
    // However slow the machine is, the bench takes seven steps.
    fake.inject_fault(CoreFault::FlippedBit, 6, 1);
    let table = dir
        .hardloop(&format!("{bench}=core --solver fpga --report b.json"))
        .expect(0, "")
        .out;
    assert!(
        table.contains("is simulated") && table.contains("1 with a bad residual"),
        "{table}"
    );
    let system = &dir.json("b.json")["cases"][0]["trials"][0]["measured"]["system"];
    assert!(system["solver"] == "fpga" && system["solution_error"].as_f64().unwrap() < 1e-6);
    let table = dir.hardloop(&format!("{bench}=missing")).expect(0, "").out;
    assert!(
        table.contains("cannot open `missing`") && table.contains("\nldlt "),
        "{table}"
    );

    let test = "fpga test --device core --timeout 120s";
    assert!(
        dir.hardloop(test)
            .expect(0, "")
            .out
            .contains("All 256 trials passed")
    );
    fake.inject_fault(CoreFault::FlippedBit, 3, 1);
    assert!(
        dir.hardloop(test)
            .expect(1, "")
            .out
            .contains("FAILED: its answer is wrong")
    );
    dir.hardloop(&format!("{test} --size 65"))
        .expect(2, "from 1 to 64");
    dir.hardloop("fpga test --device missing")
        .expect(2, "cannot open");
}
