//! The register window as docs/fpga-core.md gives it, written apart from the driver's.

use crate::{
    model::{CAPACITY, Failure, Model, Row},
    systems::System,
};

pub const IDENTITY: u32 = 0x00;
pub const VERSION: u32 = 0x04;
pub const MAX_UNKNOWNS: u32 = 0x08;
pub const COMMAND: u32 = 0x10;
pub const SIZE: u32 = 0x14;
pub const MULTIPLIERS: u32 = 0x18;
pub const ROWS: u32 = 0x1C;
pub const REQUEST: u32 = 0x20;
pub const DONE: u32 = 0x24;
pub const STATUS: u32 = 0x28;
pub const CYCLES: u32 = 0x2C;
pub const IRQ_ENABLE: u32 = 0x30;
pub const IRQ_ACK: u32 = 0x34;
const RHS: u32 = 0x1000;
const WEIGHTS: u32 = 0x1200;
const MATRIX: u32 = 0x8000;
const JACOBIAN: u32 = 0x10000;
const RESULT: u32 = 0x18000;

pub const PRODUCT: u32 = 1;
pub const FACTOR: u32 = 2;
pub const SOLVE: u32 = 4;
pub const INVERT: u32 = 8;
pub const COMMANDS: [u32; 9] = [1, 2, 3, 4, 6, 7, 8, 10, 11];

pub const NOT_FINITE: u32 = 3;
pub const BAD_REQUEST: u32 = 4;
pub const NOT_FACTORED: u32 = 5;

/// A status, and the bits of the result's entries, row by row.
#[derive(Debug, PartialEq, Eq)]
pub struct Answer {
    pub status: u32,
    pub result: Vec<u64>,
}

/// The entries of the result window that a command fills.
fn result_entries(command: u32, n: usize) -> impl Iterator<Item = (usize, usize)> {
    let rows = match command {
        _ if command & SOLVE != 0 => 1,
        _ if command & INVERT != 0 || command == PRODUCT => n,
        _ => 0,
    };
    (0..rows).flat_map(move |i| (i..n).map(move |j| (i, j)))
}

fn address(window: u32, i: usize, j: usize) -> u32 {
    window + 8 * (CAPACITY * i + j) as u32
}

/// What the model says that the core will answer.
pub fn predict(model: &mut Model, command: u32, system: &System) -> Answer {
    let has = |part| command & part != 0;
    let mut run = || {
        if has(PRODUCT | FACTOR) {
            let weights = if has(PRODUCT) {
                &system.weights[..]
            } else {
                &[]
            };
            model.load(&system.matrix, &system.jacobian, weights)?;
        }
        if has(FACTOR) {
            model.factor(system.multipliers)?;
        }
        if has(SOLVE) {
            model.solve(&system.rhs)?;
        }
        if has(INVERT) { model.invert() } else { Ok(()) }
    };
    let status = match run() {
        Ok(()) => 0,
        Err(Failure::Singular(pivot)) => 1 | (pivot as u32) << 8,
        Err(Failure::Indefinite(pivot)) => 2 | (pivot as u32) << 8,
        Err(Failure::NotFinite) => NOT_FINITE,
    };
    let entries = result_entries(command, system.size()).filter(|_| status == 0);
    let result = entries
        .map(|(i, j)| model.result()[i][j].to_bits())
        .collect();
    Answer { status, result }
}

/// A way to the core's registers.
pub trait Window {
    fn write_all(&mut self, words: &[(u32, u32)]);
    fn read_all(&mut self, addresses: &[u32]) -> Vec<u32>;
    /// Lets the core work for a moment.
    fn pause(&mut self);

    fn write(&mut self, address: u32, word: u32) {
        self.write_all(&[(address, word)]);
    }

    fn read(&mut self, address: u32) -> u32 {
        self.read_all(&[address])[0]
    }

    /// Writes the inputs that `command` reads, and the registers that describe it.
    fn prepare(&mut self, command: u32, system: &System) {
        let n = system.size();
        let mut words = vec![
            (COMMAND, command),
            (SIZE, n as u32),
            (MULTIPLIERS, system.multipliers as u32),
            (ROWS, system.weights.len() as u32),
        ];
        let mut put = |start: u32, values: &[f64]| {
            for (address, value) in (start..).step_by(8).zip(values) {
                let bits = value.to_bits();
                words.extend([(address, bits as u32), (address + 4, (bits >> 32) as u32)]);
            }
        };
        if command & (PRODUCT | FACTOR) != 0 {
            for (i, row) in system.matrix.iter().enumerate() {
                put(address(MATRIX, i, i), &row[i..n]);
            }
        }
        if command & PRODUCT != 0 {
            put(WEIGHTS, &system.weights);
            for (k, row) in system.jacobian.iter().map(Row::as_slice).enumerate() {
                put(address(JACOBIAN, k, 0), &row[..n]);
            }
        }
        if command & SOLVE != 0 {
            put(RHS, &system.rhs);
        }
        self.write_all(&words);
    }

    /// Starts the request that the registers describe, and gives its number.
    fn start(&mut self) -> u32 {
        // The stride exercises all 32 bits.
        let number = self.read(REQUEST).wrapping_add(0x9E37_79B9);
        self.write(REQUEST, number);
        number
    }

    /// Waits for a request, and gives its status.
    fn finish(&mut self, number: u32) -> u32 {
        for _ in 0..100_000 {
            if self.read(DONE) == number {
                return self.read(STATUS);
            }
            self.pause();
        }
        panic!("the core never answered");
    }

    fn collect(&mut self, number: u32, command: u32, n: usize) -> Answer {
        let status = self.finish(number);
        let addresses: Vec<_> = result_entries(command, n)
            .filter(|_| status == 0)
            .flat_map(|(i, j)| [0, 4].map(|half| address(RESULT, i, j) + half))
            .collect();
        let words = self.read_all(&addresses);
        let join = |pair: &[u32]| u64::from(pair[0]) | u64::from(pair[1]) << 32;
        let result = words.chunks(2).map(join).collect();
        Answer { status, result }
    }

    fn ask(&mut self, command: u32, system: &System) -> Answer {
        self.prepare(command, system);
        let number = self.start();
        self.collect(number, command, system.size())
    }

    /// Asks both the core and the model, and gives the answer on which they agree.
    #[track_caller]
    fn agree(&mut self, model: &mut Model, command: u32, system: &System) -> Answer {
        let (answer, expected) = (self.ask(command, system), predict(model, command, system));
        let case = format!("command {command} on {} unknowns", system.size());
        assert_eq!(answer.status, expected.status, "{case}");
        let mut pairs = answer.result.iter().zip(&expected.result);
        assert_eq!(pairs.position(|(a, b)| a != b), None, "{case}");
        answer
    }
}
