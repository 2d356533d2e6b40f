//! A thread that answers in a file as the core does, or as a broken one would.
#![allow(unsafe_code)] // Shared memory.

use std::{
    fs::File,
    io::{Read, Write},
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::Path,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use nix::sys::mman::{MapFlags, ProtFlags, mmap};

use super::model::{CAPACITY, Failure, Model, Row};

pub const IDENTITY: usize = 0x00;
pub const VERSION: usize = 0x04;
pub const MAX_UNKNOWNS: usize = 0x08;
pub const REQUEST: usize = 0x20;
pub const DONE: usize = 0x24;
pub const IRQ_ENABLE: usize = 0x30;
pub const IRQ_ACK: usize = 0x34;
const RESULT: usize = 0x18000;
const BYTES: usize = 0x20000;

/// What goes wrong with the next solves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CoreFault {
    /// It is not answered while this lasts.
    Hang,
    /// The last answer stays, with a new number that is not this request's.
    WrongNumber,
    /// The last answer stays, with this request's number.
    OldResult,
    /// The core is reset instead.
    Reset,
    FlippedBit,
    LastBit,
    NotANumber,
    FalsePivot,
}

/// The kernel's side of a UIO interrupt.
struct InterruptLine {
    socket: UnixStream,
    is_masked: bool,
}

pub struct FakeCore {
    words: &'static [AtomicU32],
    /// The fault, the solves to pass before it, and how many it lasts.
    fault: Mutex<(Option<CoreFault>, usize, usize)>,
    line: Mutex<Option<InterruptLine>>,
    /// Held from each look at the request until its answer.
    model: Mutex<Model>,
    pub solves: AtomicUsize,
    pub interrupts: AtomicUsize,
}

impl FakeCore {
    /// Serves a window at `offset` of a new file, until it is dropped.
    pub fn serve(path: &Path, offset: usize) -> Arc<Self> {
        let mut options = File::options();
        let file = options.read(true).write(true).create_new(true).open(path);
        let (file, length) = (file.unwrap(), offset + BYTES);
        file.set_len(length as u64).unwrap();
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: the mapping is new, never unmapped, and used only through atomics.
        let words = unsafe {
            let length = length.try_into().unwrap();
            let start = mmap(None, length, access, MapFlags::MAP_SHARED, &file, 0).unwrap();
            std::slice::from_raw_parts(start.byte_add(offset).cast().as_ptr(), BYTES / 4)
        };
        let fake = Arc::new(Self {
            words,
            fault: Mutex::default(),
            line: Mutex::default(),
            model: Mutex::new(Model::new()),
            solves: 0.into(),
            interrupts: 0.into(),
        });
        // The windows hold anything at power-up.
        (0x1000..BYTES).step_by(4).for_each(|at| fake.set(at, !0));
        fake.set(IDENTITY, 0x484c_4f50);
        fake.set(VERSION, 0x1_0000);
        fake.set(MAX_UNKNOWNS, CAPACITY as u32);
        let weak = Arc::downgrade(&fake);
        thread::spawn(move || {
            while let Some(fake) = weak.upgrade() {
                fake.answer(&mut fake.model.lock().unwrap());
                fake.interrupt();
                thread::sleep(Duration::from_micros(10));
            }
        });
        fake
    }

    pub fn get(&self, offset: usize) -> u32 {
        self.words[offset / 4].load(SeqCst)
    }

    pub fn set(&self, offset: usize, value: u32) {
        self.words[offset / 4].store(value, SeqCst);
    }

    /// Gives the last request and its answer this number, and starts nothing.
    pub fn renumber(&self, number: u32) {
        let _idle = self.model.lock().unwrap();
        self.set(REQUEST, number);
        self.set(DONE, number);
    }

    pub fn inject_fault(&self, fault: CoreFault, after: usize, times: usize) {
        *self.fault.lock().unwrap() = (Some(fault), after, times);
    }

    pub fn clear_fault(&self) {
        self.fault.lock().unwrap().0 = None;
    }

    /// A file that behaves as UIO's does: each event masks the interrupt until 1 is written.
    pub fn interrupt_line(&self) -> OwnedFd {
        let (socket, theirs) = UnixStream::pair().unwrap();
        socket.set_nonblocking(true).unwrap();
        let is_masked = true;
        *self.line.lock().unwrap() = Some(InterruptLine { socket, is_masked });
        theirs.into()
    }

    fn interrupt(&self) {
        let Some(line) = &mut *self.line.lock().unwrap() else {
            return;
        };
        let mut word = [0; 4];
        while line.socket.read_exact(&mut word).is_ok() {
            line.is_masked = u32::from_ne_bytes(word) == 0;
        }
        if !line.is_masked && self.get(IRQ_ENABLE) == 1 && self.get(DONE) != self.get(IRQ_ACK) {
            line.is_masked = true;
            let count = self.interrupts.fetch_add(1, SeqCst) as u32 + 1;
            _ = line.socket.write_all(&count.to_ne_bytes());
        }
    }

    fn rows(&self, base: usize, rows: usize) -> Vec<Row> {
        let number = |at| u64::from(self.get(at)) | u64::from(self.get(at + 4)) << 32;
        let row = |i| std::array::from_fn(|j| f64::from_bits(number(base + 512 * i + 8 * j)));
        (0..rows).map(row).collect()
    }

    fn compute(&self, model: &mut Model) -> Result<(), Failure> {
        let [command, n, multipliers, rows] =
            [0x10, 0x14, 0x18, 0x1c].map(|at| self.get(at) as usize);
        if command & 3 != 0 {
            let weights = &self.rows(0x1200, 1)[0][..rows * (command & 1)];
            model.load(&self.rows(0x8000, n), &self.rows(0x10000, rows), weights)?;
        }
        if command & 2 != 0 {
            model.factor(multipliers)?;
        }
        if command & 4 != 0 {
            model.solve(&self.rows(0x1000, 1)[0][..n])?;
        }
        if command & 8 != 0 {
            model.invert()?;
        }
        let filled = match command {
            2 => 0,
            4 => 1,
            _ => n,
        };
        for (i, row) in model.result().iter().enumerate().take(filled) {
            for (j, value) in row.iter().enumerate().take(n).skip(i) {
                self.set(RESULT + 512 * i + 8 * j, value.to_bits() as u32);
                self.set(RESULT + 512 * i + 8 * j + 4, (value.to_bits() >> 32) as u32);
            }
        }
        Ok(())
    }

    fn next_fault(&self) -> Option<CoreFault> {
        match &mut *self.fault.lock().unwrap() {
            (_, after @ 1.., _) => {
                *after -= 1;
                None
            }
            (fault @ Some(CoreFault::Hang), ..) => *fault,
            (fault, _, times @ 1..) => {
                *times -= 1;
                *fault
            }
            _ => None,
        }
    }

    fn answer(&self, model: &mut Model) {
        let (request, is_solve) = (self.get(REQUEST), self.get(0x10) == 4);
        if request == self.get(DONE) {
            return;
        }
        let fault = is_solve.then(|| self.next_fault()).flatten();
        let outcome = match fault {
            Some(CoreFault::Hang) => return,
            Some(CoreFault::WrongNumber | CoreFault::Reset) => {
                let number = if fault == Some(CoreFault::Reset) {
                    0
                } else {
                    !request
                };
                return [REQUEST, DONE]
                    .into_iter()
                    .for_each(|at| self.set(at, number));
            }
            Some(CoreFault::OldResult) => Ok(()),
            Some(CoreFault::FalsePivot) => Err(Failure::Singular(1)),
            _ => self.compute(model),
        };
        match fault {
            Some(CoreFault::FlippedBit) => self.set(RESULT + 4, self.get(RESULT + 4) ^ 1 << 30),
            Some(CoreFault::LastBit) => self.set(RESULT, self.get(RESULT) ^ 1),
            Some(CoreFault::NotANumber) => self.set(RESULT + 4, 0x7ff8_0000),
            _ => {}
        }
        let status = match outcome {
            Ok(()) => 0,
            Err(Failure::Singular(pivot)) => 1 | (pivot as u32) << 8,
            Err(Failure::Indefinite(pivot)) => 2 | (pivot as u32) << 8,
            Err(Failure::NotFinite) => 3,
        };
        self.solves.fetch_add(is_solve.into(), SeqCst);
        self.set(0x28, status);
        self.set(0x2c, 100);
        self.set(DONE, request);
    }
}
