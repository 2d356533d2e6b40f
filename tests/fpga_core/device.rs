//! The simulated device, through its file.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;
use std::process::{ChildStdout, Command, Stdio};
use std::{env, thread, time::Duration};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;

use crate::model::Model;
use crate::systems::System;
use crate::testbench::{ChildGuard, script};
use crate::window::*;

struct Device {
    program: ChildGuard,
    output: BufReader<ChildStdout>,
    file: File,
    offset: u64,
}

impl Device {
    fn serve(path: &Path, offset: u64) -> Self {
        let mut program = Command::new(script("simulate"))
            .arg(path)
            .args(["--offset", &format!("{offset:#x}")])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut output = BufReader::new(program.stdout.take().unwrap());
        let mut line = String::new();
        output.read_line(&mut line).unwrap();
        assert!(line.starts_with("serving "), "{line}");
        Self {
            program: ChildGuard(program),
            output,
            file: File::options().read(true).write(true).open(path).unwrap(),
            offset,
        }
    }

    /// The processor time that it has used, in hundredths of a second.
    fn ticks(&self) -> u64 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.program.0.id())).unwrap();
        let times = stat.split(' ').skip(13).take(2);
        times.map(|ticks| ticks.parse::<u64>().unwrap()).sum()
    }
}

impl Window for Device {
    fn write_all(&mut self, words: &[(u32, u32)]) {
        for &(address, word) in words {
            let position = self.offset + u64::from(address);
            self.file
                .write_all_at(&word.to_le_bytes(), position)
                .unwrap();
        }
    }

    fn read_all(&mut self, addresses: &[u32]) -> Vec<u32> {
        let read = |&address| {
            let (mut bytes, position) = ([0; 4], self.offset + u64::from(address));
            self.file.read_exact_at(&mut bytes, position).unwrap();
            u32::from_le_bytes(bytes)
        };
        addresses.iter().map(read).collect()
    }

    fn pause(&mut self) {
        thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn it_serves_every_command_in_the_middle_of_a_used_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("guest mémoire");
    fs::write(&path, vec![0xA5; 0x30000]).unwrap();
    let (mut device, mut model) = (Device::serve(&path, 0x1400), Model::new());
    assert_eq!(
        device.read_all(&[IDENTITY, REQUEST, DONE]),
        [0x484C_4F50, 0, 0]
    );

    let mut random = Pcg64Mcg::seed_from_u64(1);
    for n in [26, 1, 64, 7] {
        for command in COMMANDS {
            let system = System::definite(&mut random, n, n);
            assert_eq!(device.agree(&mut model, command, &system).status, 0);
        }
    }
    device.write(SIZE, u32::MAX);
    let number = device.start();
    assert_eq!(device.finish(number), BAD_REQUEST);

    kill(Pid::from_raw(device.program.0.id() as i32), Signal::SIGTERM).unwrap();
    assert!(device.program.0.wait().unwrap().success());
    let mut farewell = String::new();
    device.output.read_to_string(&mut farewell).unwrap();
    assert!(farewell.starts_with("served 37 requests"), "{farewell}");
    assert_eq!(device.read(IDENTITY), 0);
    let bytes = fs::read(&path).unwrap();
    assert_eq!(bytes.len(), 0x30000);
    assert!((bytes[..0x1400].iter().chain(&bytes[0x21400..])).all(|&byte| byte == 0xA5));
}

#[test]
fn it_sleeps_when_it_has_no_work() {
    let folder = tempfile::tempdir().unwrap();
    let device = Device::serve(&folder.path().join("core"), 0);
    let before = device.ticks();
    thread::sleep(Duration::from_secs(2));
    assert!(device.ticks() - before < 20);
}

#[test]
fn it_says_why_it_cannot_serve() {
    let folder = tempfile::tempdir().unwrap();
    let _first = Device::serve(&folder.path().join("taken"), 0);
    let rig = folder.path().join("rig.toml");
    fs::write(&rig, "format = 1\n").unwrap();
    for (arguments, cause) in [
        (
            &["taken"][..],
            "taken: another simulated device is serving it",
        ),
        (&["rig.toml"], "rig.toml: it holds something else"),
        (&["no/core"], "no/core: cannot open it: No such file"),
        (&["core", "--offset", "6"], "a multiple of 4"),
        (&["core", "--offset", "-4"], "a multiple of 4"),
        (&["core", "--offset"], "usage: "),
        (&[], "usage: "),
    ] {
        let mut command = Command::new(script("simulate"));
        let output = command
            .args(arguments)
            .current_dir(&folder)
            .output()
            .unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && message.contains(cause),
            "{message}"
        );
    }
    assert_eq!(fs::read_to_string(rig).unwrap(), "format = 1\n");
}

#[test]
fn a_verilator_that_is_too_old_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let old = folder.path().join("verilator");
    fs::write(&old, "#!/bin/sh\necho Verilator 4.038 2020-07-11\n").unwrap();
    fs::set_permissions(old, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", folder.path().display(), env::var("PATH").unwrap());
    let mut command = Command::new(script("simulate"));
    let output = command.arg("--build").env("PATH", path).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(
        !output.status.success() && message.contains("needs Verilator 5"),
        "{message}"
    );
}
