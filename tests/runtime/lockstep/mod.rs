//! Outside programs in lockstep. The peer here is written from the manual's tables alone.

mod frames;
mod verdicts;

use std::{
    io::{Read, Write},
    os::unix::net::UnixStream,
    path::Path,
    process::{Child, Command},
    time::Duration,
};

use crate::support::{Finished, Workdir, eventually};

/// The rig sends 0x120 in every step and receives 0x200, and the program `one` comes by itself.
pub const RIG: &str = r#"
format = 1
duration = "20ms"
output.damping = "chassis.DamperCommand.Damping"

[bus.chassis]
dbc = "builtin:suspension.dbc"
send.CornerEstimates = { id = 0x120, every = "1ms" }
receive.DamperCommand = { safe.Damping = 7 }

[lockstep.one]
socket = "one"
bus = "chassis"
timeout = "2min"
join_timeout = "2min"
"#;

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    time_ns: u64,
    id: u32,
    bus: u8,
    flags: u8,
    data: Vec<u8>,
}

impl Record {
    pub fn new(id: u32, data: &[u8]) -> Self {
        Self {
            time_ns: 0,
            id,
            bus: 0,
            flags: 0,
            data: data.to_vec(),
        }
    }

    /// The message that the rig receives.
    pub fn damping(value: u16) -> Self {
        let [low, high] = value.to_le_bytes();
        Self::new(0x200, &[low, high, 0])
    }
}

fn answer(time_ns: u64, records: &[Record]) -> Vec<u8> {
    let mut bytes = vec![2, 0, 0, 0];
    bytes.extend((records.len() as u32).to_le_bytes());
    bytes.extend(time_ns.to_le_bytes());
    for record in records {
        let end = bytes.len() + 80;
        bytes.extend([0; 8]);
        bytes.extend(record.id.to_le_bytes());
        bytes.extend([record.bus, record.flags, record.data.len() as u8, 0]);
        bytes.extend(&record.data);
        bytes.resize(end, 0);
    }
    bytes
}

fn number(bytes: &[u8]) -> u64 {
    (bytes.iter().rev()).fold(0, |sum, &byte| sum << 8 | u64::from(byte))
}

pub struct Peer(UnixStream);

impl Peer {
    fn connect(path: &Path) -> Self {
        let stream = eventually(|| UnixStream::connect(path).ok());
        let timeout = Some(Duration::from_secs(120));
        stream.set_read_timeout(timeout).unwrap();
        Self(stream)
    }

    /// Also gives the number of buses, and the period.
    pub fn join(path: &Path) -> (Self, u64, u64) {
        let mut peer = Self::connect(path);
        peer.write(b"HARDLOOP\x01\0\0\0");
        let welcome = peer.read::<24>();
        assert_eq!(&welcome[..12], b"HARDLOOP\x01\0\0\0");
        (peer, number(&welcome[12..16]), number(&welcome[16..]))
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0.write_all(bytes).unwrap();
    }

    fn read<const N: usize>(&mut self) -> [u8; N] {
        let mut bytes = [0; N];
        self.0.read_exact(&mut bytes).unwrap();
        bytes
    }

    /// `None` at the end.
    fn tick(&mut self) -> Option<(u64, Vec<Record>)> {
        let head = self.read::<16>();
        let records = (0..number(&head[4..8])).map(|_| {
            let bytes = self.read::<80>();
            Record {
                time_ns: number(&bytes[..8]),
                id: number(&bytes[8..12]) as u32,
                bus: bytes[12],
                flags: bytes[13],
                data: bytes[16..][..bytes[14].into()].to_vec(),
            }
        });
        let tick = (number(&head[8..]), records.collect());
        assert!(matches!(number(&head[..4]), 1 | 3));
        (head[0] == 1).then_some(tick)
    }

    /// Answers to the end with what `reply` gives for each time in ms, and returns the ticks.
    pub fn serve(mut self, mut reply: impl FnMut(u64) -> Vec<Record>) -> Vec<(u64, Vec<Record>)> {
        let mut ticks = Vec::new();
        while let Some((time_ns, records)) = self.tick() {
            self.write(&answer(time_ns, &reply(time_ns / 1_000_000)));
            ticks.push((time_ns, records));
        }
        ticks
    }
}

fn spawn(dir: &Workdir, options: &str) -> Child {
    let arguments = format!("run rig.toml --clock free --csv out.csv --report out.json {options}");
    dir.command(&arguments).spawn().unwrap()
}

fn ended(child: Child) -> Finished {
    child.wait_with_output().unwrap().into()
}

fn damping(dir: &Workdir) -> Vec<f64> {
    let csv = dir.read("out.csv");
    let cells = csv
        .lines()
        .skip(1)
        .map(|row| row.split_once(',').unwrap().1);
    cells.map(|cell| cell.parse().unwrap()).collect()
}

/// Builds `echo` in the folder, against the header that the binary prints.
fn build_echo(dir: &Workdir) {
    dir.hardloop("show hardloop.h --to .").expect(0, "");
    dir.write("echo.c", include_str!("echo.c"));
    let mut compiler = Command::new("cc");
    compiler.args("-std=c99 -Wall -Wextra -Werror -o echo echo.c".split(' '));
    assert!(
        compiler
            .current_dir(dir.path(""))
            .status()
            .unwrap()
            .success()
    );
}
