//! Finding a core in a copy of the kernel's files, and talking to it.

use std::{
    fs,
    os::unix::net::UnixStream,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use hardloop_numerics::fpga::{Core, OpenError, Options, RequestError, Wait};
use nalgebra::{DMatrix, DVector};
use nix::unistd::{SysconfVar, sysconf};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::fake::*;
use crate::support::{Workdir, eventually};

const IN_USE: &str = "in use by another rig";

/// A board whose second UIO device is the core, 0x400 into its second map.
struct Board {
    dir: Workdir,
    fake: Arc<FakeCore>,
    options: Options,
}

impl Board {
    fn new() -> Self {
        let dir = Workdir::new();
        for (file, text) in [
            ("dev/uio0", ""),
            ("sys/class/uio/uio0/name", "gpio\n"),
            ("sys/class/uio/uio0/maps/map0/size", "0x00020000\n"),
            ("sys/class/uio/uio1/name", "hardloop_solver@43c00400\n"),
            ("sys/class/uio/uio1/maps/map0/size", "0x00001000\n"),
            ("sys/class/uio/uio1/maps/map1/size", "0x00021000\n"),
            ("sys/class/uio/uio1/maps/map1/offset", "0x400\n"),
            ("sys/class/fpga_manager/fpga0/state", "operating\n"),
        ] {
            fs::create_dir_all(dir.path(file).parent().unwrap()).unwrap();
            dir.write(file, text);
        }
        let page = sysconf(SysconfVar::PAGE_SIZE).unwrap().unwrap() as usize;
        let mut options = Options::default();
        (options.root, options.timeout) = (dir.path(""), Some(Duration::from_secs(120)));
        Self {
            fake: FakeCore::serve(&dir.path("dev/uio1"), page + 0x400),
            dir,
            options,
        }
    }

    /// Waits for the lock: another test's child has a copy of it until it executes its program.
    fn try_open(&self) -> Result<Core, OpenError> {
        eventually(|| match Core::open(&self.options) {
            Err(error) if error.to_string().contains(IN_USE) => None,
            outcome => Some(outcome),
        })
    }

    fn open(&self) -> Core {
        self.try_open().unwrap()
    }

    /// A core whose time-out a test can wait for.
    fn open_with_short_timeout(&mut self) -> Core {
        self.options.timeout = Some(Duration::from_millis(200));
        eventually(|| Core::open(&self.options).ok())
    }

    #[track_caller]
    fn refuses(&self, words: &str) {
        let error = self.try_open().err().unwrap().to_string();
        assert!(error.contains(words), "{error}");
    }

    #[track_caller]
    fn is_in_use(&self) {
        let error = Core::open(&self.options).err().unwrap().to_string();
        assert!(error.contains(IN_USE), "{error}");
    }
}

fn solve_small(core: &mut Core, scale: f64) -> Result<[f64; 2], RequestError> {
    let mut x = [6.0 * scale, 4.0 * scale];
    core.factor(2, &[4.0, 2.0, 2.0, 2.0])?;
    core.solve(&mut x).map(|()| x)
}

#[test]
fn the_core_is_found_by_name_and_mapped_at_its_maps_number_plus_its_offset() {
    let mut board = Board::new();
    let mut core = board.open();
    assert!(core.path().ends_with("dev/uio1") && !core.is_simulated());
    assert_eq!(solve_small(&mut core, 3.0), Ok([3.0; 2]));
    board.is_in_use();
    drop(core);

    board.options.device = Some(board.dir.path("dev/uio1"));
    assert!(!board.open().is_simulated());
    board.options.device = Some(board.dir.path("dev/uio0"));
    board.refuses("neither a UIO device named `hardloop_solver` nor");
    board.options.device = None;
    board
        .dir
        .write("sys/class/uio/uio1/maps/map1/offset", "0x402");
    board.refuses("0x402");
    board
        .dir
        .write("sys/class/uio/uio1/maps/map1/size", "0x10000");
    board.refuses("no map of 0x20000 bytes");
    board
        .dir
        .write("sys/class/uio/uio1/name", "hardloop_solver_2");
    assert_eq!(Core::open(&board.options).err(), Some(OpenError::Absent));
}

#[test]
fn the_fabrics_state_is_read_under_the_lock_and_before_any_access() {
    let board = Board::new();
    board
        .dir
        .write("sys/class/fpga_manager/fpga0/state", "unknown\n");
    let loader = fs::File::open(board.dir.path("dev/uio1")).unwrap();
    loader.lock().unwrap();
    board.is_in_use();
    loader.unlock().unwrap();

    board.fake.set(IDENTITY, 7);
    board.refuses("not programmed");
    fs::remove_dir_all(board.dir.path("sys/class/fpga_manager")).unwrap();
    board.refuses("another core");
}

#[test]
fn nothing_is_written_to_a_wrong_core() {
    for (register, value, words) in [
        (
            IDENTITY,
            0xdead_beef,
            "another core: its identity is 0xdeadbeef",
        ),
        (VERSION, 0x2_0000, "is version 2"),
        (MAX_UNKNOWNS, 65, "claims to take 65"),
    ] {
        let board = Board::new();
        board.fake.set(register, value);
        let before = fs::read(board.dir.path("dev/uio1")).unwrap();
        board.refuses(words);
        assert!(before == fs::read(board.dir.path("dev/uio1")).unwrap());
    }
}

#[test]
fn a_core_that_computes_otherwise_is_refused_when_it_is_opened() {
    let mut board = Board::new();
    board.fake.inject_fault(CoreFault::FlippedBit, 0, 1);
    board.refuses("its answer is wrong");
    board.fake.inject_fault(CoreFault::LastBit, 0, 1);
    board.refuses("rounds otherwise");
    board.fake.inject_fault(CoreFault::Hang, 0, 1);
    board.options.timeout = Some(Duration::from_millis(10));
    board.refuses("no answer came in time");
}

#[test]
fn the_three_offloads_agree_with_nalgebra_and_write_only_their_own_words() {
    let board = Board::new();
    let (mut core, mut random) = (board.open(), Pcg64Mcg::seed_from_u64(9));
    for n in [1, 3, 13, 25, 64] {
        let mut any = |rows| DMatrix::from_fn(rows, n, |_, _| random.random_range(0.1..1.0));
        let (jacobian, weights) = (any(n), DVector::from_column_slice(any(1).as_slice()));
        let expected = DMatrix::identity(n, n)
            + jacobian.transpose() * DMatrix::from_diagonal(&weights) * &jacobian;
        let mut matrix = DMatrix::identity(n, n);
        let by_rows = jacobian.transpose();
        core.add_product(
            n,
            matrix.as_mut_slice(),
            by_rows.as_slice(),
            weights.as_slice(),
        )
        .unwrap();
        assert!((&matrix - &expected).amax() < 1e-12);

        let (inverse, mut x) = (expected.try_inverse().unwrap(), weights.clone());
        core.invert(n, matrix.as_mut_slice()).unwrap();
        assert!((&matrix - &inverse).amax() < 1e-12);
        core.solve(x.as_mut_slice()).unwrap();
        assert!((x - inverse * weights).amax() < 1e-12);
        assert!(n == 64 || board.fake.get(0x1000 + 8 * n.max(6)) == !0);
    }
    assert_eq!(core.factor(2, &[1.0; 4]), Err(RequestError::Singular(1)));
    assert_eq!(core.factor(1, &[-1.0]), Err(RequestError::Indefinite(0)));
    assert_eq!(core.factor(1, &[f64::NAN]), Err(RequestError::NotFinite));
    assert_eq!(core.factor(2, &[1.0; 3]), Err(RequestError::BadRequest));
    assert_eq!(core.factor(0, &[]), Err(RequestError::BadRequest));
    assert_eq!(core.solve(&mut [1.0; 65]), Err(RequestError::BadRequest));
    assert_eq!(
        core.add_product(0, &mut [], &[], &[]),
        Err(RequestError::BadRequest)
    );
}

#[test]
fn the_interrupt_is_armed_again_for_each_wait_and_is_cleared_after_it() {
    let board = Board::new();
    let mut core = board.open();
    core.use_interrupt(board.fake.interrupt_line()).unwrap();
    for scale in [1.0, 2.0, 3.0] {
        assert_eq!(solve_small(&mut core, scale), Ok([scale; 2]));
        assert_eq!(board.fake.get(IRQ_ACK), board.fake.get(DONE));
    }
    assert!(board.fake.interrupts.load(SeqCst) >= 5);
    drop(core);
    assert_eq!(board.fake.get(IRQ_ENABLE), 0);
}

#[test]
fn an_interrupt_that_never_comes_is_named() {
    let mut board = Board::new();
    let mut core = board.open_with_short_timeout();
    let (line, _unconnected) = UnixStream::pair().unwrap();
    core.use_interrupt(line.into()).unwrap();
    eventually(|| (core.factor(1, &[1.0]) == Err(RequestError::NoInterrupt)).then_some(()));
}

#[test]
fn an_answer_that_stays_from_the_last_request_is_never_taken() {
    for wait in [Wait::Poll, Wait::Interrupt] {
        let mut board = Board::new();
        let mut core = board.open_with_short_timeout();
        if wait == Wait::Interrupt {
            // Always readable, as an interrupt is that is stuck high.
            let stuck = fs::File::create_new(board.dir.path("line")).unwrap();
            stuck.set_len(1 << 30).unwrap();
            core.use_interrupt(stuck.into()).unwrap();
        }
        eventually(|| solve_small(&mut core, 1.0).ok());
        board.fake.inject_fault(CoreFault::Hang, 0, 1);
        let mut x = [12.0, 8.0];
        assert_eq!(core.solve(&mut x), Err(RequestError::Timeout));
        assert_eq!(x, [12.0, 8.0]);

        // The core may still be reading its inputs, so they are left alone until it answers.
        let request = board.fake.get(REQUEST);
        assert_eq!(core.solve(&mut [0.0; 2]), Err(RequestError::Unfinished));
        assert_eq!(
            (board.fake.get(REQUEST), board.fake.get(0x1004)),
            (request, 0x4028_0000)
        );
        board.fake.clear_fault();
        assert_eq!(eventually(|| solve_small(&mut core, 5.0).ok()), [5.0; 2]);
    }
}

#[test]
fn an_answer_with_another_number_is_stale_and_numbers_wrap() {
    let board = Board::new();
    board.fake.renumber(u32::MAX - 2);
    let mut core = board.open();
    assert_eq!(solve_small(&mut core, 1.0), Ok([1.0; 2]));
    assert_eq!(board.fake.get(DONE), 2);
    for fault in [CoreFault::WrongNumber, CoreFault::Reset] {
        board.fake.inject_fault(fault, 0, 1);
        assert_eq!(solve_small(&mut core, 2.0), Err(RequestError::Stale));
        assert_eq!(solve_small(&mut core, 3.0), Ok([3.0; 2]));
    }
}
