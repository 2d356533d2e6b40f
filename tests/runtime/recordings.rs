//! Recording, replay and export.

use std::fs;

use hardloop::recording::{Recording, Replay};
use serde_json::json;

use crate::support::{SENDER, Workdir, eventually};

const EXACT: &str = "agree in every bit";

/// Copies `r.mcap` to `altered.mcap`, with each text replaced in every attachment and message.
fn alter(dir: &Workdir, changes: &[(&str, &str)]) {
    let change = |data: &[u8]| match String::from_utf8(data.to_vec()) {
        Ok(text) => (changes.iter())
            .fold(text, |text, (old, new)| text.replace(old, new))
            .into_bytes(),
        Err(binary) => binary.into_bytes(),
    };
    let bytes = fs::read(dir.path("r.mcap")).unwrap();
    let file = fs::File::create(dir.path("altered.mcap")).unwrap();
    let mut writer = mcap::Writer::new(file).unwrap();
    let summary = mcap::Summary::read(&bytes).unwrap().unwrap();
    for index in &summary.attachment_indexes {
        let mut attachment = mcap::read::attachment(&bytes, index).unwrap();
        attachment.data = change(&attachment.data).into();
        writer.attach(&attachment).unwrap();
    }
    for mut message in mcap::MessageStream::new(&bytes)
        .unwrap()
        .map(Result::unwrap)
    {
        message.data = change(&message.data).into();
        writer.write(&message).unwrap();
    }
    writer.finish().unwrap();
}

#[test]
fn a_run_with_live_commands_replays_from_its_recording_alone_and_so_does_each_segment() {
    let dir = Workdir::new();
    dir.hardloop("show quarter-car --to rig").expect(0, "");
    let mut daemon = dir.start("rig/quarter-car.toml --paused --csv live.csv --record all --segment 200ms --set filter.valve.thread=other");
    for request in [
        json!({ "command": "inject", "fault": { "signal": "travel", "kind": "noise", "sigma": 0.001 } }),
        json!({ "command": "force", "signal": "road", "value": 0.01 }),
        json!({ "command": "param", "values": { "ecu.skyhook.params.softest": 3000 } }),
        json!({ "command": "inject", "fault": { "message": "chassis.CornerEstimates", "kind": "delay", "by": "7ms", "for": "150ms" } }),
        json!({ "command": "reset" }),
        json!({ "command": "release", "signal": "road" }),
    ] {
        daemon.ask(request);
        daemon.ask(json!({ "command": "step", "count": 120 }));
    }
    eventually(|| (fs::read_dir(dir.path("all")).unwrap().count() >= 4).then_some(()));
    daemon.stop().expect(0, "");
    fs::remove_dir_all(dir.path("rig")).unwrap();

    let mut segments: Vec<_> = fs::read_dir(dir.path("all"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    segments.sort();
    let (mut replayed, mut exported) = (String::new(), String::new());
    for segment in segments.iter().map(|path| path.display()) {
        let out = dir
            .hardloop(&format!("replay {segment} --csv part.csv"))
            .expect(0, "")
            .out;
        assert!(out.contains(EXACT), "{out}");
        replayed += dir.read("part.csv").split_once('\n').unwrap().1;
        dir.hardloop(&format!("export {segment} --csv part.csv"))
            .expect(0, "");
        exported += dir.read("part.csv").split_once('\n').unwrap().1;
        dir.hardloop(&format!(
            "replay {segment} --csv more.csv --signal car.energy --signal 2*t"
        ))
        .expect(0, "");
    }
    let live = dir.read("live.csv");
    assert!(replayed == live.split_once('\n').unwrap().1 && exported == replayed);
}

#[test]
fn a_replay_shows_a_signal_that_was_not_recorded() {
    let dir = Workdir::new();
    dir.hardloop("run pendulum --clock free --for 0.2s --record r.mcap")
        .expect(0, "");
    dir.hardloop(
        "run pendulum --clock free --for 0.2s --csv wanted.csv --signal pendulum.hinge.rate",
    )
    .expect(0, "");
    dir.hardloop("replay r.mcap --csv shown.csv --signal pendulum.hinge.rate")
        .expect(0, "");
    assert_eq!(dir.read("shown.csv"), dir.read("wanted.csv"));
}

#[test]
fn a_changed_input_is_reported_with_its_step_and_signal() {
    let dir = Workdir::with_rig(
        "format = 1\nduration = '1s'\ntest.setup = 'touch ran'\nexpression.doubled = '2 * chassis.DamperCommand.Damping'\n\
         bus.chassis = { dbc = 'builtin:suspension.dbc', interface = 'log:in.log', receive.DamperCommand = {} }",
    );
    dir.write(
        "in.log",
        "(0.0995) can0 200#010000\n(0.8995) can0 200#020000\n",
    );
    dir.hardloop("run rig.toml --clock free --record r.mcap")
        .expect(0, "");
    fs::remove_file(dir.path("in.log")).unwrap();
    assert!(
        dir.hardloop("replay r.mcap")
            .expect(0, "")
            .out
            .contains(EXACT)
    );
    assert!(!dir.path("ran").exists());

    alter(&dir, &[("200#02", "200#03")]);
    let out = dir.hardloop("replay altered.mcap").expect(1, "").out;
    assert!(
        out.contains("step 901: `chassis.DamperCommand.Damping` is 3.0"),
        "{out}"
    );
}

#[test]
fn another_build_compares_within_a_tolerance_and_says_so() {
    let dir = Workdir::with_rig(
        "format = 1\nduration = '2s'\nstep = '1s'\nexpression.x = 't * 1.00000000'",
    );
    dir.hardloop("run rig.toml --clock free --record r.mcap")
        .expect(0, "");
    let with = |changes: &[(&str, &str)]| {
        alter(&dir, changes);
        dir.hardloop("replay altered.mcap")
    };
    let (slightly, foreign) = (
        ("1.00000000", "1.00000001"),
        ("\"kernels\": \"", "\"kernels\": \"?"),
    );
    with(&[slightly]).expect(1, "");
    let out = with(&[slightly, foreign]).expect(0, "").out;
    assert!(
        out.contains("within a tolerance of 1e-6") && !out.contains(EXACT),
        "{out}"
    );
    with(&[("1.00000000", "1.00100000"), foreign]).expect(1, "");
    with(&[("\"format\": 1", "\"format\": 2")]).expect(2, "upgrade hardloop");
}

#[test]
fn a_fault_replays_too() {
    let dir = Workdir::with_rig(&SENDER.replace("gain * smooth", "sqrt(0.0105 - t)"));
    dir.hardloop("run rig.toml --record r.mcap")
        .expect(3, "step 11");
    let out = dir.hardloop("replay r.mcap").expect(0, "").out;
    assert!(
        out.contains("as recorded, `level` failed in step 11"),
        "{out}"
    );
}

#[test]
fn a_recording_is_never_overwritten_unasked() {
    let dir = Workdir::with_rig("format = 1\nduration = '1ms'");
    dir.hardloop("run rig.toml --record r.mcap").expect(0, "");
    dir.hardloop("run rig.toml --record r.mcap")
        .expect(2, "--overwrite");
    dir.hardloop("run rig.toml --record rig.toml --overwrite")
        .expect(2, "only a recording");
    for command in ["replay r.mcap", "export r.mcap", "run rig.toml"] {
        dir.hardloop(&format!("{command} --csv r.mcap"))
            .expect(2, "r.mcap");
    }
    dir.hardloop("run rig.toml --record r.mcap --overwrite --control no/socket")
        .expect(2, "socket");
    dir.hardloop("replay r.mcap").expect(0, "");
    dir.hardloop("run rig.toml --record r.mcap --overwrite --for 3ms")
        .expect(0, "");
    assert!(
        dir.hardloop("replay r.mcap")
            .expect(0, "")
            .out
            .contains("3 steps")
    );
}

#[test]
fn a_kill_a_full_disk_and_a_cut_off_copy_each_leave_what_replays() {
    let dir = Workdir::with_rig(SENDER);
    let daemon = dir.start("rig.toml --record killed.mcap");
    eventually(|| {
        dir.hardloop("replay killed.mcap")
            .out
            .split(' ')
            .next()?
            .parse()
            .ok()
            .filter(|&steps: &u64| steps > 100)
    });
    drop(daemon);
    assert!(
        dir.hardloop("replay killed.mcap")
            .expect(0, "")
            .out
            .contains(EXACT)
    );

    let script =
        "ulimit -f 4000 && exec \"$0\" run pendulum --clock free --for 600s --record full.mcap";
    let mut command = std::process::Command::new("bash");
    command
        .args(["-c", script, env!("CARGO_BIN_EXE_hardloop")])
        .current_dir(dir.path("."));
    crate::support::Finished::from(command.output().unwrap()).expect(3, "the recording ends early");
    let out = dir.hardloop("replay full.mcap").expect(0, "").out;
    assert!(out.contains(EXACT) && !out.contains("cut off"), "{out}");

    let bytes = fs::read(dir.path("full.mcap")).unwrap();
    for (length, status) in [(5, 2), (300, 2), (1_000_001, 0)] {
        fs::write(dir.path("cut.mcap"), &bytes[..length]).unwrap();
        let ended = dir.hardloop("replay cut.mcap").expect(status, "");
        assert!(ended.out.contains("cut off") || ended.err.contains("cut.mcap"));
    }
}

#[test]
fn a_damaged_byte_anywhere_is_reported_or_changes_nothing() {
    let dir = Workdir::with_rig("format = 1\nduration = '3ms'\nexpression.x = 'sin(t)'");
    dir.hardloop("run rig.toml --clock free --record r.mcap")
        .expect(0, "");
    let bytes = fs::read(dir.path("r.mcap")).unwrap();
    let replay = |bytes: &[u8]| {
        fs::write(dir.path("copy.mcap"), bytes).unwrap();
        let recording = Recording::open(&dir.path("copy.mcap"))?;
        let mut rows = Vec::new();
        let outcome = Replay::new(recording, None, |recipe| recipe)?.run(|row| {
            rows.push(row.to_vec());
            Ok(())
        })?;
        Ok::<_, hardloop::input::Error>((rows, outcome.to_string()))
    };
    let whole = replay(&bytes).unwrap();
    assert_eq!(whole.0.len(), 4);
    for offset in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[offset] ^= 0x10;
        match replay(&damaged) {
            Ok(result) => assert_eq!(result, whole, "byte {offset}"),
            Err(error) => assert!(error.to_string().contains("copy.mcap"), "{error}"),
        }
    }
}

#[test]
fn a_quota_deletes_the_oldest_segments_of_the_rig_and_nothing_else() {
    let formulas: String = (0..200)
        .map(|index| format!("expression.x{index} = 'sin(t + {index})'\n"))
        .collect();
    let dir = Workdir::with_rig(&format!(
        "format = 1\nduration = '100s'\noutput = {{}}\n{formulas}"
    ));
    fs::create_dir(dir.path("all")).unwrap();
    dir.write("all/rig-notes.mcap", "mine");
    dir.hardloop("run rig.toml --clock free --record all --quota 100MB --report r.json")
        .expect(0, "");
    let files: Vec<_> = fs::read_dir(dir.path("all"))
        .unwrap()
        .map(Result::unwrap)
        .collect();
    let total: u64 = files
        .iter()
        .map(|file| file.metadata().unwrap().len())
        .sum();
    assert!((50_000_000..=100_000_000).contains(&total), "{total}");
    assert_eq!(dir.read("all/rig-notes.mcap"), "mine");
    let recording = &dir.json("r.json")["recording"];
    assert!(
        recording["segments"].as_u64() > Some(files.len() as u64)
            && recording["entries_dropped"] == 0
    );
    dir.hardloop(&format!("replay {}", recording["path"].as_str().unwrap()))
        .expect(0, "");
}

#[test]
fn a_replay_gives_a_fault_the_time_that_the_run_gave_it() {
    // `root` reads only a constant, so it runs before the step has moved the time.
    let dir = Workdir::with_rig(
        "format = 1\nexpression = { knob = 1, root = 'sqrt(knob)' }\n\
         action.turn = { at = '2ms', set.knob = -1 }",
    );
    let words = "`root` failed in step 3 (t = 0.003 s)";
    dir.hardloop("run rig.toml --for 1s --clock free --record a.mcap")
        .expect(3, words);
    let ended = dir.hardloop("replay a.mcap");
    let said = ended.out + &ended.err;
    assert!(said.contains(words), "{said}");
}
