//! FMUs that end a run, or would keep it from starting.

use std::fs;

use crate::support::*;

#[test]
fn the_step_in_which_an_fmu_ends_the_run_has_its_row() {
    for version in VERSIONS {
        let mut fmu = Fmu::probe(version);
        if version == 2 {
            let ends = "? (advance(instance, t, h), say(instance, WARNING, \"done\"), DISCARD) :";
            fmu = fmu.edited("sources/probe.c", "? DISCARD :", ends);
        }
        let rig = "inputs = { u = 1, mishap = 'if(t > 0.0095, 5, 0)' }\n[output]\nx = 'p.x'";
        let bench = Bench::new(&fmu, rig);
        let run = "run rig.toml --clock free --csv out.csv --record r.mcap";
        let words = [
            "asks to end the simulation: done",
            "asks to end the simulation",
        ];
        bench.expect(run, 3, words[usize::from(version) - 2]);
        let csv = fs::read_to_string(bench.path("out.csv")).unwrap();
        let (t, x) = csv.lines().last().unwrap().split_once(',').unwrap();
        assert_eq!(t, "0.011");
        assert_near(x.parse().unwrap(), lag(0.0, 1.0, 0.11));
        bench.expect("replay r.mcap --fmu probe.fmu", 0, "agree in every bit");
    }
}
