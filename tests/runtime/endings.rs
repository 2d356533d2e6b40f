//! A run is ended in every way, and the safe values are the last on its bus.

use std::{
    fs,
    os::unix::process::ExitStatusExt,
    process::{Child, Command},
};

use nix::sys::signal::Signal::{self, *};

use crate::support::{Workdir, eventually};

const DBC: &str = r#"BU_: Engine Fan
BO_ 256 Coolant: 2 Engine
 SG_ Temperature : 0|8@1+ (1,-40) [-40|150] "degC" Fan
 SG_ Alive : 8|4@1+ (1,0) [0|15] "" Fan
BO_ 512 FanState: 3 Fan
 SG_ Duty : 0|8@1+ (1,0) [0|100] "%" Engine
 SG_ Speed : 8|8@1+ (1,0) [0|255] "" Engine
 SG_ Alive : 16|8@1+ (1,0) [0|255] "" Engine
"#;

/// `Speed` has no safe value, and so keeps its last.
const RIG: &str = r#"format = 1
realtime = { spin = "0us", priority = 0 }
filter.f = { input = "t", frequency = "1Hz" }
check.rises = { always = "f >= 0" }
[bus.car]
dbc = "car.dbc"
log = "bus.log"
[bus.car.send.FanState]
every = "5ms"
signals = { Duty = "90 + 0 * t", Speed = "if(t > 0.002, 7, 1)" }
safe.Duty = 0
counter = "Alive"
"#;

/// The safe frames come from the loop, the writer of the log, or the CAN thread.
const INTERFACES: [&str; 2] = ["virtual", "slcan://127.0.0.1:0"];
const FREEZE: &str = "--set drill.block=f --set drill.at=30ms --set drill.stall";

struct Running {
    dir: Workdir,
    child: Child,
}

impl Running {
    fn start(interface: &str, arguments: &str) -> Self {
        let dir = Workdir::with_rig(RIG);
        dir.write("car.dbc", DBC);
        let arguments = format!("{arguments} --set bus.car.interface={interface}");
        // No core file is left, and no signal stays ignored, as SIGHUP is under `nohup`.
        let mut command = Command::new("sh");
        command.args([
            "-c",
            "ulimit -c 0; exec env --default-signal \"$0\" \"$@\" >stdout 2>stderr",
        ]);
        command.arg(env!("CARGO_BIN_EXE_hardloop"));
        command.args(arguments.split_whitespace());
        command
            .current_dir(dir.path("."))
            .env_remove("NOTIFY_SOCKET");
        let child = command.spawn().unwrap();
        let running = Self { dir, child };
        eventually(|| (running.frames().len() >= 3).then_some(()));
        running
    }

    /// The bytes of each frame in the log so far.
    fn frames(&self) -> Vec<[u8; 3]> {
        let log = fs::read_to_string(self.dir.path("bus.log")).unwrap_or_default();
        let data = log.lines().filter_map(|line| line.split_once(" 200#"));
        let numbers = data.filter_map(|(_, data)| u32::from_str_radix(data, 16).ok());
        numbers
            .map(|number| number.to_be_bytes()[1..].try_into().unwrap())
            .collect()
    }

    fn signal(&self, number: i32) {
        let line = format!("kill -{number} {}", self.child.id());
        assert!(
            Command::new("sh")
                .args(["-c", &line])
                .status()
                .unwrap()
                .success()
        );
    }

    /// Waits for the end, and gives the status, or the signal's number negated. The last frame is
    /// the only safe one, and its counter follows the live frames'.
    #[track_caller]
    fn ends_safe(&mut self) -> i32 {
        let status = eventually(|| self.child.try_wait().unwrap());
        let (frames, said) = (self.frames(), self.dir.read("stderr"));
        let [ref live @ .., [.., count], last] = frames[..] else {
            panic!("{said}");
        };
        assert_eq!(last, [0, 7, count.wrapping_add(1)], "{said}");
        assert!(live.iter().all(|frame| frame[0] == 90), "{frames:?}");
        status.code().or(status.signal().map(|it| -it)).unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[test]
fn every_signal_that_would_end_or_suspend_the_process_leaves_the_safe_values() {
    let harmless = [SIGCHLD, SIGCONT, SIGURG, SIGWINCH, SIGPIPE, SIGXFSZ];
    let crashes = [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS];
    let named = Signal::iterator().filter(|it| !harmless.contains(it));
    let named = named.filter(|it| ![SIGKILL, SIGSTOP].contains(it));
    let numbers = named
        .map(|it| it as i32)
        .chain([libc::SIGRTMIN(), libc::SIGRTMAX()]);
    for (number, interface) in numbers.zip(INTERFACES.into_iter().cycle()) {
        let mut run = Running::start(interface, "run rig.toml --report report.json");
        harmless.iter().for_each(|&it| run.signal(it as i32));
        run.signal(number);
        let status = run.ends_safe();
        let (expected, ending) = match Signal::try_from(number) {
            Ok(crash) if crashes.contains(&crash) => (-number, None),
            Ok(SIGXCPU) => (3, Some("cpu-limit")),
            _ => (0, Some("stopped")),
        };
        assert_eq!(status, expected, "signal {number}");
        if let Some(ending) = ending {
            assert_eq!(run.dir.json("report.json")["ending"], ending);
        }
    }
}

#[test]
fn a_signal_or_ctrl_z_leaves_the_safe_values_of_a_test_too() {
    let test = "test rig.toml --set duration=1h --set test.realtime=true";
    for signal in [SIGUSR1, SIGTSTP] {
        let mut run = Running::start("virtual", test);
        run.signal(signal as i32);
        assert_eq!(run.ends_safe(), 3);
    }
}

#[test]
fn a_loop_that_stays_frozen_has_its_safe_values_sent_and_is_given_up() {
    let runs = INTERFACES.map(|it| Running::start(it, &format!("run rig.toml {FREEZE}=1h")));
    for mut run in runs {
        assert_eq!(run.ends_safe(), 3);
        let said = run.dir.read("stderr");
        assert!(said.contains("the loop is frozen at t = 0.029 s"), "{said}");
        assert!(said.contains("there is no report"), "{said}");
    }
}

#[test]
fn a_loop_that_thaws_sends_no_live_value_after_the_safe_ones() {
    for interface in INTERFACES {
        let arguments = "run rig.toml --report report.json --set policy.frozen_after=300ms";
        let mut run = Running::start(interface, &format!("{arguments} {FREEZE}=2s"));
        assert_eq!(run.ends_safe(), 3);
        assert_eq!(run.dir.json("report.json")["ending"], "frozen");
    }
}

#[test]
fn a_rig_can_allow_any_stall() {
    let arguments =
        format!("run rig.toml --for 40ms --set policy.frozen_after=forever {FREEZE}=900ms");
    assert_eq!(Running::start("virtual", &arguments).ends_safe(), 0);
}

#[test]
fn a_rig_that_needs_more_memory_than_it_can_get_is_bad_input() {
    let delay = |index| format!("delay.d{index} = {{ input = 't', by = '1000s' }}\n");
    let dir = Workdir::with_rig(&format!(
        "format = 1\n{}",
        String::from_iter((0..100).map(delay))
    ));
    let script = "ulimit -v 500000; exec \"$0\" run rig.toml --clock free --for 1ms";
    let mut command = Command::new("sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_hardloop")]);
    let output = command.current_dir(dir.path(".")).output().unwrap();
    crate::support::Finished::from(output).expect(2, "more memory than the process can get");
}

#[test]
fn the_newest_segment_replays_whenever_the_run_is_killed() {
    let dir = Workdir::with_rig("format = 1\nrealtime = { spin = '0us', priority = 0 }");
    let run = dir
        .command("run rig.toml --record parts --segment 100ms")
        .spawn();
    let mut run = Running {
        child: run.unwrap(),
        dir,
    };
    let segments = |dir: &Workdir| {
        let entries = fs::read_dir(dir.path("parts")).into_iter().flatten();
        let mut names = Vec::from_iter(entries.map(|it| it.unwrap().file_name()));
        names.sort();
        names
    };
    // The worst moment is the one at which a segment appears.
    eventually(|| (segments(&run.dir).len() > 2).then_some(()));
    run.child.kill().unwrap();
    run.child.wait().unwrap();
    let last = segments(&run.dir).pop().unwrap();
    let replayed = run
        .dir
        .hardloop(&format!("replay parts/{}", last.display()));
    let out = replayed.expect(0, "").out;
    assert!(
        out.ends_with("agree in every bit\n") && !out.contains("note"),
        "{out}"
    );
}
