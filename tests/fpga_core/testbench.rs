//! The core's pins, by way of rtl/tb/bus.cpp.

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use crate::window::Window;

/// A script in `rtl/`.
pub fn script(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("rtl").join(name)
}

/// A child that does not outlive its test.
pub struct ChildGuard(pub Child);

impl Drop for ChildGuard {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub struct Testbench {
    _program: ChildGuard,
    input: BufWriter<ChildStdin>,
    output: BufReader<ChildStdout>,
}

impl Testbench {
    /// The seed decides the stalls, and what the flip-flops and memories hold at power-up.
    pub fn new(seed: u32) -> Self {
        let mut build = Command::new(script("build"));
        let built = build
            .arg("tb/bus")
            .stderr(Stdio::inherit())
            .output()
            .unwrap();
        assert!(built.status.success(), "rtl/build failed");
        let mut program = Command::new(String::from_utf8(built.stdout).unwrap().trim_end())
            .arg((seed + 1).to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self {
            input: BufWriter::new(program.stdin.take().unwrap()),
            output: BufReader::new(program.stdout.take().unwrap()),
            _program: ChildGuard(program),
        }
    }

    pub fn stall(&mut self, percent: u32) {
        writeln!(self.input, "stall {percent:x}").unwrap();
    }

    pub fn tick(&mut self, cycles: u32) {
        writeln!(self.input, "tick {cycles:x}").unwrap();
    }

    pub fn reset(&mut self) {
        writeln!(self.input, "reset").unwrap();
    }

    /// Queues a write, which runs beside the next reads or writes.
    pub fn queue_write(&mut self, address: u32, word: u32, strobes: u8) {
        writeln!(self.input, "write {address:x} {word:x} {strobes:x}").unwrap();
    }

    pub fn interrupt(&mut self) -> bool {
        self.tick(2);
        self.query("pins")[0] == 1
    }

    /// The transfers that have been answered with an error.
    pub fn error_responses(&mut self) -> u32 {
        self.query("pins")[1]
    }

    /// The bench's own count of clock cycles.
    pub fn clock(&mut self) -> u32 {
        self.query("pins")[2]
    }

    fn query(&mut self, command: &str) -> Vec<u32> {
        writeln!(self.input, "{command}").unwrap();
        self.input.flush().unwrap();
        let mut line = String::new();
        let length = self.output.read_line(&mut line).unwrap();
        assert!(length > 0, "the test bench stopped");
        let number = |text| u32::from_str_radix(text, 16).unwrap();
        line.split_whitespace().map(number).collect()
    }
}

impl Window for Testbench {
    fn write_all(&mut self, words: &[(u32, u32)]) {
        for &(address, word) in words {
            self.queue_write(address, word, 0xF);
        }
        self.query("run");
    }

    fn read_all(&mut self, addresses: &[u32]) -> Vec<u32> {
        for address in addresses {
            writeln!(self.input, "read {address:x}").unwrap();
        }
        self.query("run")
    }

    fn pause(&mut self) {
        self.tick(500);
    }
}
