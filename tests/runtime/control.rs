//! The control socket, and the service manager's.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::{
        fs::PermissionsExt,
        net::{UnixDatagram, UnixStream},
    },
    time::Duration,
};

use hardloop::rig::Recipe;
use serde_json::{Value, json};

use crate::support::{SENDER, Workdir, eventually, trace};

#[test]
fn the_subcommands_operate_a_rig() {
    let dir = Workdir::with_rig(SENDER);
    let daemon = dir.start("rig.toml --paused");
    assert_eq!(
        fs::metadata(dir.path("socket"))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o660
    );
    for (command, words) in [
        ("status", "rig.toml: paused, after step 0"),
        ("step 5", "after step 5 (t = 0.005 s)"),
        ("force smooth -2", "after step 5"),
        ("list", "knob (settable)\nlevel\nsmooth (forced)"),
        ("param gain=3", "after step 5"),
        ("step", "after step 6"),
        ("get level knob", "level = -6.0\nknob = 100.0"),
        ("release smooth", "after step 6"),
        ("set knob 1", "after step 6"),
        ("list", "parameter gain = 3"),
        ("reset", "after step 6 (t = 0.0 s)"),
        ("get level --json", r#""level":300.0"#),
    ] {
        let out = dir
            .hardloop(&format!("control socket {command}"))
            .expect(0, "")
            .out;
        assert!(out.contains(words), "{command}: {out}");
    }
    for (command, words) in [
        ("set level 1", "force it"),
        ("force levl 1", "did you mean `level`?"),
        ("force level NaN", "finite"),
        ("force t 1", "cannot be changed"),
        ("release level", "not forced"),
        ("param gian=1", "did you mean `gain`?"),
        ("param step=2ms", "`step`, which is fixed"),
        (
            "param bus.chassis.send.DamperCommand.safe.Damping=8",
            "which is fixed",
        ),
        ("param filter.smooth.every=2ms", "restart the rig"),
        ("param expression.level=sqrt(0.002-t)*smooth", "would fail"),
    ] {
        dir.hardloop(&format!("control socket {command}"))
            .expect(2, words);
    }
    dir.hardloop("run rig.toml --control socket")
        .expect(2, "in use");
    dir.hardloop("control socket stop").expect(0, "");
    daemon.wait().expect(0, "");
}

#[test]
fn a_command_first_acts_in_the_step_after_the_one_that_its_reply_names() {
    let dir = Workdir::with_rig(SENDER);
    let mut daemon = dir.start("rig.toml");
    let since = daemon.ask(json!({ "command": "subscribe", "signals": ["level"] }))["step"]
        .as_u64()
        .unwrap();
    let forced = daemon.ask(json!({ "command": "force", "signal": "smooth", "value": 5 }));
    let changed = daemon.ask(json!({ "command": "param", "values": { "gain": 2 } }));
    daemon.ask(json!({ "command": "step", "count": 3 }));
    let last = daemon.tell("stop")["step"].as_u64().unwrap();

    let events: Vec<Value> = std::iter::from_fn(|| daemon.client.next_event().unwrap()).collect();
    assert_eq!(events.last().unwrap()["event"], "ended");
    let rows: Vec<&Value> = events
        .iter()
        .filter_map(|event| event["rows"].as_array())
        .flatten()
        .collect();
    assert!(
        rows.iter()
            .map(|row| row[0].as_u64().unwrap())
            .eq(since + 1..=last)
    );
    for row in rows {
        let is_after = |reply: &Value| row[0].as_u64() > reply["step"].as_u64();
        let expected = if is_after(&changed) {
            10.0
        } else if is_after(&forced) {
            5.0
        } else {
            100.0
        };
        assert!((row[2].as_f64().unwrap() - expected).abs() < 1e-9, "{row}");
    }
}

#[test]
fn frames_go_on_while_the_rig_is_paused_and_reset() {
    let dir = Workdir::with_rig(SENDER);
    let mut daemon = dir.start("rig.toml");
    let mut listener = daemon.listen();
    let paused = daemon.tell("pause");
    daemon
        .ask(json!({ "command": "force", "signal": "chassis.DamperCommand.Damping", "value": 42 }));
    assert!(
        listener
            .by_ref()
            .skip_while(|&level| level == 100)
            .take(20)
            .eq([42; 20])
    );
    daemon.tell("release");
    daemon.tell("reset");
    assert!(
        listener
            .skip_while(|&level| level == 42)
            .take(20)
            .eq([100; 20])
    );
    assert_eq!(daemon.tell("status")["step"], paused["step"]);
}

#[test]
fn a_parameter_change_keeps_every_bit_of_state_and_a_reset_restores_it() {
    // The bump comes at 1 s, so a change before it equals a run that always had the new height.
    let recipe = Recipe::new("quarter-car").set("observer.estimate.thread", "filter");
    let [expected] = trace(
        recipe.set("bump_height", 0.05).load().unwrap(),
        1300,
        ["tyre_force_est"],
    );
    let dir = Workdir::new();
    let mut daemon =
        dir.start("quarter-car --clock free --paused --set observer.estimate.thread=filter");
    daemon.ask(json!({ "command": "step", "count": 503 }));
    daemon.ask(json!({ "command": "param", "values": { "bump_height": 0.05 } }));
    daemon.ask(json!({ "command": "step", "count": 797 }));
    assert_eq!(daemon.get("tyre_force_est"), expected[1300]);
    daemon.tell("reset");
    assert_eq!(daemon.get("tyre_force_est"), expected[0]);
}

#[test]
fn rubbish_is_answered_and_counted_and_the_rig_goes_on() {
    let dir = Workdir::with_rig(SENDER);
    let daemon = dir.start("rig.toml");
    let stream = UnixStream::connect(dir.path("socket")).unwrap();
    let mut replies = BufReader::new(&stream)
        .lines()
        .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let nested = "[".repeat(10_000);
    for rubbish in [
        &b"\xff\x00\xfe"[..],
        b"[1]",
        br#"{"command":"explode"}"#,
        br#"{"command":"stop","now":1}"#,
        nested.as_bytes(),
    ] {
        (&stream).write_all(&[rubbish, b"\n"].concat()).unwrap();
        assert_eq!(replies.next().unwrap()["ok"], false);
    }
    (&stream)
        .write_all(b"{\"command\":\"status\",\"id\":\"mine\"}\r\n")
        .unwrap();
    let status = replies.next().unwrap();
    assert_eq!(
        (&status["id"], &status["state"]),
        (&json!("mine"), &json!("running"))
    );
    assert!((&stream).write_all(&vec![b'x'; 4 << 20]).is_err());

    daemon.stop().expect(0, "");
    let counts = &dir.json("report.json")["control"];
    assert_eq!(
        (&counts["bad_requests"], &counts["clients_dropped"]),
        (&json!(6), &json!(1))
    );
}

#[test]
fn a_client_that_stops_reading_is_dropped_and_its_samples_are_counted() {
    let dir = Workdir::with_rig(SENDER);
    let mut daemon = dir.start("rig.toml");
    let mut stuck = UnixStream::connect(dir.path("socket")).unwrap();
    writeln!(
        stuck,
        "{}",
        json!({ "command": "subscribe", "signals": vec!["smooth"; 500] })
    )
    .unwrap();
    eventually(|| stuck.write(&[]).err());
    let step = daemon.tell("status")["step"].as_u64();
    eventually(|| (daemon.tell("status")["step"].as_u64() > step).then_some(()));
    daemon.stop().expect(0, "");
    let counts = &dir.json("report.json")["control"];
    assert!(counts["clients_dropped"] == 1 && counts["samples_dropped"].as_u64() > Some(0));
}

#[test]
fn the_watchdog_is_fed_only_while_the_loop_advances() {
    let dir = Workdir::with_rig(&format!(
        "{SENDER}[drill]\nblock = 'smooth'\nat = '1ms'\nstall = '1h'"
    ));
    let manager = UnixDatagram::bind(dir.path("notify")).unwrap();
    let script = "WATCHDOG_PID=$$ exec \"$0\" run rig.toml --paused --set realtime.priority=0";
    let mut command = std::process::Command::new("sh");
    command
        .args(["-c", script, env!("CARGO_BIN_EXE_hardloop")])
        .current_dir(dir.path("."));
    command
        .env("NOTIFY_SOCKET", dir.path("notify"))
        .env("RUNTIME_DIRECTORY", dir.path("."));
    let mut child = command
        .env("WATCHDOG_USEC", "80000")
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    let hear = |timeout| {
        manager
            .set_read_timeout(Some(Duration::from_secs(timeout)))
            .unwrap();
        let mut buffer = [0; 512];
        let length = manager.recv(&mut buffer).ok()?;
        Some(
            str::from_utf8(&buffer[..length])
                .unwrap()
                .lines()
                .next()?
                .to_owned(),
        )
    };
    let heard = [hear(120), hear(120), hear(120)];
    let resumed = dir.hardloop("control control.sock resume");
    let fell_silent = (0..1000).any(|_| hear(1).is_none());
    child.kill().unwrap();
    child.wait().unwrap();
    resumed.expect(0, "");
    assert_eq!(
        heard.map(Option::unwrap),
        ["READY=1", "WATCHDOG=1", "WATCHDOG=1"]
    );
    assert!(fell_silent);
}

#[test]
fn another_node_with_our_identifier_is_reported_while_the_rig_runs() {
    let dir = Workdir::with_rig(SENDER);
    let mut daemon = dir.start("rig.toml");
    let mut rival = daemon.listen();
    rival.send("t2003000000");
    eventually(|| (daemon.tell("status")["id_conflicts"] == 1).then_some(()));
    eventually(|| {
        dir.read("stderr")
            .contains("one of our identifiers")
            .then_some(())
    });
}

#[test]
fn a_manager_on_an_abstract_socket_is_asked_to_allow_for_a_long_step() {
    use std::os::{linux::net::SocketAddrExt, unix::net::SocketAddr};

    let dir = Workdir::with_rig("format = 1\nstep = '10s'");
    let name = dir.path("notify").display().to_string();
    let manager = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    manager
        .set_read_timeout(Some(Duration::from_secs(120)))
        .unwrap();
    let mut child = dir
        .command("run rig.toml --clock free --paused --control socket")
        .env("NOTIFY_SOCKET", format!("@{name}"))
        .env("WATCHDOG_USEC", "2000000")
        .env_remove("WATCHDOG_PID")
        .spawn()
        .unwrap();
    let mut buffer = [0; 512];
    let heard = manager.recv(&mut buffer);
    child.kill().unwrap();
    child.wait().unwrap();
    let news = str::from_utf8(&buffer[..heard.unwrap()]).unwrap();
    assert!(
        news.starts_with("READY=1\n") && news.contains("\nWATCHDOG_USEC=40000000\n"),
        "{news}"
    );
}

#[test]
fn watching_writes_csv_and_says_when_it_cannot() {
    let dir = Workdir::with_rig("format = 1\noutput.'a,b' = 't'");
    let mut daemon = dir.start("rig.toml --clock free --paused");
    // With this limit the header fits the file, and the rows do not.
    let script = "trap '' XFSZ; ulimit -f 1; exec $0 control socket watch a,b >out.csv";
    let watcher = std::process::Command::new("sh")
        .args(["-c", script, env!("CARGO_BIN_EXE_hardloop")])
        .current_dir(dir.path("."))
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    eventually(|| {
        let written = fs::read(dir.path("out.csv")).ok()?;
        written.ends_with(b"\n").then_some(())
    });
    daemon.ask(json!({ "command": "step", "count": 1000 }));
    daemon.stop().expect(0, "");
    crate::support::Finished::from(watcher.wait_with_output().unwrap()).expect(2, "cannot write");
    let csv = dir.read("out.csv");
    assert!(csv.starts_with("step,t,\"a,b\"\n1,0.001,0.001\n"), "{csv}");
}

#[test]
fn a_rig_that_waits_for_a_program_says_why_it_does_not_answer() {
    let dir = Workdir::with_rig(crate::lockstep::RIG);
    let mut daemon = dir.start("rig.toml --clock free");
    dir.hardloop("control socket get damping")
        .expect(2, "waits for a program");
    assert_eq!(daemon.tell("status")["step"], 0);
}

#[test]
fn a_change_that_the_running_rig_would_not_follow_is_refused() {
    let dir = Workdir::with_rig(
        "format = 1\nexpression = { a = 't', b = '2 * t' }\noutput.y = 'a'\n\
         bus = { one.dbc = 'builtin:suspension.dbc', two.dbc = 'builtin:suspension.dbc' }\n\
         ecu.e = { rig = 'skyhook-ecu', bus = 'one' }",
    );
    let _daemon = dir.start("rig.toml --clock free --paused");
    for (change, words) in [
        ("output.y=b", "columns"),
        ("ecu.e.bus=two", "`ecu.e.bus`, which is fixed"),
    ] {
        dir.hardloop(&format!("control socket param {change}"))
            .expect(2, words);
    }
}
