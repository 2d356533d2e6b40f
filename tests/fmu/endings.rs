//! FMUs that end a run, or would keep it from starting.

use std::{fs, os::unix::process::ExitStatusExt, process::Command};

use crate::support::*;

#[test]
fn an_output_that_starts_as_no_number_is_left_out_unless_asked_for() {
    for (version, start) in [(2, "1 / probe->now.u"), (3, "sqrt(probe->now.u - 1)")] {
        let line = "    fclose(file);";
        let with_start = format!("{line}\n    probe->now.x = {start};");
        let fmu = Fmu::probe(version).edited("sources/model.h", line, &with_start);
        let bench = Bench::new(&fmu, "inputs.u = 'level + t'\n[params]\nlevel = 0");
        let header = |changes: &str| {
            let run = format!("run rig.toml --clock free --csv - {changes}");
            let text = bench.expect(&run, 0, "100 steps");
            text.lines()
                .next()
                .unwrap()
                .split(',')
                .map(str::to_owned)
                .collect::<Vec<_>>()
        };
        let mut all = header("--set level=2");
        let index = all.iter().position(|name| name == "p.x").unwrap();
        all.remove(index);
        assert_eq!(header("--record r.mcap"), all);
        bench.expect("replay r.mcap --fmu probe.fmu", 0, "agree in every bit");
        bench.expect("run rig.toml --signal p.x", 2, "`p.x` is not finite");
    }
}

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

#[test]
fn an_fmu_that_crashes_or_exits_leaves_the_safe_values_last() {
    let rig = "inputs.mishap = 'if(t > 0.02, how, 0)'\n[params]\nhow = 0\n\
        [bus.car]\ndbc = 'car.dbc'\nlog = 'bus.log'\n\
        send.Fan = { every = '2ms', values.Duty = 90, safe.Duty = 0 }";
    let line = "    if (s->mishap == ERROR)";
    let crashes = format!(
        "    if (s->mishap == 10) *(volatile int *)8 = 0;
        if (s->mishap == 11) abort();
        if (s->mishap == 12) exit(0);
        if (s->mishap == 13) {{ volatile char room[1024]; room[0] = 0; return advance(instance, t, h) + room[0]; }}
        {line}"
    );
    let fmu = Fmu::probe(2).edited("sources/model.h", line, &crashes);
    for (how, interface, status) in [
        (10, "slcan://127.0.0.1:0", -libc::SIGSEGV),
        (11, "virtual", -libc::SIGABRT),
        (12, "virtual", 3),
        (13, "slcan://127.0.0.1:0", -libc::SIGABRT),
    ] {
        let bench = Bench::new(&fmu, rig);
        let dbc = "BO_ 512 Fan: 1 X\n SG_ Duty : 0|8@1+ (1,0) [0|100] \"%\" X\n";
        fs::write(bench.path("car.dbc"), dbc).unwrap();
        let script = format!(
            "ulimit -c 0; exec \"$0\" run rig.toml --set how={how} --set bus.car.interface={interface}"
        );
        let mut command = Command::new("sh");
        command.args(["-c", &script, env!("CARGO_BIN_EXE_hardloop")]);
        command
            .current_dir(bench.path("."))
            .env("HARDLOOP_CACHE", &bench.cache);
        let output = command.output().unwrap();
        let found = output
            .status
            .code()
            .or(output.status.signal().map(|it| -it));
        assert_eq!(found, Some(status), "{output:?}");
        let log = fs::read_to_string(bench.path("bus.log")).unwrap();
        assert!(
            log.contains("200#5A\n") && log.ends_with("200#00\n"),
            "{how}: {log}"
        );
    }
}
