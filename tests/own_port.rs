//! `examples/own-port`, from its command line, against a box on loopback.
//!
//! Cargo tells a test where the binaries are, and not where the examples are. So this program has
//! no test harness, and runs itself as the example.

#[path = "../examples/own-port/main.rs"]
mod example;

use std::{
    cell::Cell,
    env, fs,
    net::UdpSocket,
    process::{Command, ExitCode, Stdio},
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;
use tempfile::TempDir;

const AS_EXAMPLE: &str = "HARDLOOP_TEST_AS_EXAMPLE";
const RIG: &str = include_str!("../examples/own-port/rig.toml");

struct Fixture {
    folder: TempDir,
    socket: UdpSocket,
    /// The id of the example's latest process.
    process: Cell<u32>,
}

struct Finished {
    status: Option<i32>,
    text: String,
    /// The supply voltage of each datagram that the box got.
    supplies: Vec<f64>,
}

impl Fixture {
    /// The example's rig, with a formula that fails if the box measures a negative voltage.
    fn new() -> Self {
        let (folder, socket) = (
            TempDir::new().unwrap(),
            UdpSocket::bind("127.0.0.1:0").unwrap(),
        );
        let poll_interval = Some(Duration::from_millis(20));
        socket.set_read_timeout(poll_interval).unwrap();
        let rig = RIG
            .replace("127.0.0.1:7501", &socket.local_addr().unwrap().to_string())
            .replace("[expression]", "[expression]\nroot = 'sqrt(box.measured)'");
        fs::write(folder.path().join("rig.toml"), rig).unwrap();
        Self {
            folder,
            socket,
            process: Cell::new(0),
        }
    }

    /// Runs the example, while the box answers its nth datagram, of this supply, with `answer`.
    fn run(&self, arguments: &str, answer: impl Fn(usize, f64) -> Option<Vec<u8>>) -> Finished {
        let log = self.folder.path().join("output");
        let output = fs::File::create(&log).unwrap();
        let mut child = Command::new(env::current_exe().unwrap())
            .env(AS_EXAMPLE, "1")
            .args(arguments.split(' '))
            .current_dir(&self.folder)
            .stdin(Stdio::null())
            .stdout(output.try_clone().unwrap())
            .stderr(output)
            .spawn()
            .unwrap();
        self.process.set(child.id());
        let (mut supplies, mut bytes) = (Vec::new(), [0; 8]);
        let status = loop {
            let status = child.try_wait().unwrap();
            match (self.socket.recv_from(&mut bytes), status) {
                (Ok((_, rig)), _) => {
                    let supply = f64::from_le_bytes(bytes);
                    if let Some(reply) = answer(supplies.len(), supply).filter(|_| status.is_none())
                    {
                        self.socket.send_to(&reply, rig).unwrap();
                    }
                    supplies.push(supply);
                }
                (Err(_), Some(status)) => break status.code(),
                (Err(_), None) => {}
            }
        };
        let text = fs::read_to_string(log).unwrap();
        Finished {
            status,
            text,
            supplies,
        }
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }
}

impl Finished {
    #[track_caller]
    fn expect(self, status: i32, text: &str) -> Vec<f64> {
        assert!(
            self.status == Some(status) && self.text.contains(text),
            "{:?}: {}",
            self.status,
            self.text
        );
        self.supplies
    }
}

fn datagram(value: f64) -> Vec<u8> {
    value.to_le_bytes().to_vec()
}

fn it_is_made_safe_on_a_fault_is_recorded_and_replays_without_the_box() {
    for (bad_answer, cause) in [
        (datagram(-1.0), "the signal `root` is not finite"),
        (
            datagram(f64::NAN),
            "the signal `box.measured` is not finite",
        ),
        (vec![0; 3], "reading it failed"),
    ] {
        let fixture = Fixture::new();
        let run = "run rig.toml --for forever --set policy.frozen_after=forever --record a.mcap --csv a.csv --report a.json";
        let answer = |index, supply| {
            Some(if index < 20 {
                datagram(supply)
            } else {
                bad_answer.clone()
            })
        };
        let supplies = fixture.run(run, answer).expect(3, cause);
        let (safe, driven) = supplies.split_last().unwrap();
        assert!(*safe == 0.0 && driven.len() > 20 && driven.iter().all(|it| *it >= 11.0));

        let report: Value = serde_json::from_str(&fixture.read("a.json")).unwrap();
        let io = &report["io"][0];
        assert!(
            io["name"] == "box" && io["counters"]["received"].as_u64() >= Some(20),
            "{io}"
        );

        let replay = fixture.run("replay a.mcap --csv b.csv", |_, _| None);
        assert!(replay.text.contains(cause), "{}", replay.text);
        assert_eq!(replay.expect(0, "agree in every bit"), [0.0; 0]);
        assert_eq!(fixture.read("a.csv"), fixture.read("b.csv"));
    }
}

fn check_lists_it_without_opening_it() {
    let finished = Fixture::new().run("check rig.toml", |_, _| None);
    assert_eq!(finished.expect(0, "udp_box box: an I/O box at"), [0.0; 0]);
}

fn a_silent_box_is_no_answer_to_a_check_that_its_safe_value_would_pass() {
    let test = "test rig.toml --set duration=400ms --set udp_box.box.inputs.measured.safe=12 --set test.max_overruns=1000 --set policy.frozen_after=forever";
    let finished = Fixture::new().run(test, |_, _| None);
    assert_eq!(finished.expect(1, "box.measured").last(), Some(&0.0));
}

fn a_crash_makes_it_safe() {
    let fixture = Fixture::new();
    let run = "run rig.toml --for forever --set policy.frozen_after=forever";
    let finished = fixture.run(run, |index, supply| {
        if index == 20 {
            kill(Pid::from_raw(fixture.process.get() as i32), Signal::SIGABRT).unwrap();
        }
        Some(datagram(supply))
    });
    assert_eq!(finished.status, None, "{}", finished.text);
    assert!(finished.supplies[20..].contains(&0.0));
}

fn it_is_read_while_the_rig_holds_its_safe_state() {
    let fixture = Fixture::new();
    let run = "run rig.toml --for forever --set policy.frozen_after=forever --set policy.on_fault=safe --report a.json";
    fixture.run(run, |index, _| {
        if index == 60 {
            kill(Pid::from_raw(fixture.process.get() as i32), Signal::SIGTERM).unwrap();
        }
        Some(datagram(f64::NAN))
    });
    let report: Value = serde_json::from_str(&fixture.read("a.json")).unwrap();
    assert!(report["io"][0]["counters"]["received"].as_u64() > Some(10));
}

fn a_test_runs_in_real_time_if_a_linked_rig_has_one() {
    let fixture = Fixture::new();
    let peer = fixture.read("rig.toml") + "\n[link.k]\nsend = { y = 't' }\nreceive = ['x']\n";
    let host = "format = 1\nstep = '10ms'\nduration = '300ms'\ncheck.c.always = 't >= 0'\n\
                link.k = { rig = 'peer.toml', send = { x = 't' }, receive = ['y'] }";
    fs::write(fixture.folder.path().join("peer.toml"), peer).unwrap();
    fs::write(fixture.folder.path().join("host.toml"), host).unwrap();
    let start = Instant::now();
    let finished = fixture.run("test host.toml", |_, supply| Some(datagram(supply)));
    assert!(!finished.supplies.is_empty(), "{}", finished.text);
    assert!(start.elapsed() >= Duration::from_millis(300));
}

fn main() -> ExitCode {
    if env::var_os(AS_EXAMPLE).is_some() {
        return example::main();
    }
    // As the harness would, it skips `--list`, `--ignored` and a filter that names only other tests.
    let arguments = Vec::from_iter(env::args().skip(1));
    let is_skipped = arguments
        .iter()
        .any(|it| it == "--list" || it == "--ignored");
    let mut filters = arguments
        .iter()
        .take_while(|it| !it.starts_with('-'))
        .peekable();
    if !is_skipped && (filters.peek().is_none() || filters.any(|it| "own_port".contains(it))) {
        check_lists_it_without_opening_it();
        it_is_made_safe_on_a_fault_is_recorded_and_replays_without_the_box();
        a_silent_box_is_no_answer_to_a_check_that_its_safe_value_would_pass();
        a_crash_makes_it_safe();
        it_is_read_while_the_rig_holds_its_safe_state();
        a_test_runs_in_real_time_if_a_linked_rig_has_one();
        println!("test own_port ... ok");
    }
    ExitCode::SUCCESS
}
