//! The registers, the interrupt, the bus and the reset.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::{
    model::{CAPACITY, Model},
    systems::System,
    testbench::Testbench,
    window::*,
};

fn system(n: usize) -> System {
    System::definite(&mut Pcg64Mcg::seed_from_u64(n as u64), n, 3)
}

#[test]
fn whatever_it_holds_at_power_up_it_names_itself_and_works() {
    for seed in 0..8 {
        let mut core = Testbench::new(seed);
        let identity = core.read_all(&[IDENTITY, VERSION, MAX_UNKNOWNS]);
        assert_eq!(identity, [0x484C_4F50, 0x1_0000, 64]);
        let others: Vec<_> = (COMMAND..=IRQ_ACK).step_by(4).collect();
        assert_eq!(core.read_all(&others), [0; 10]);
        assert!(!core.interrupt());
        assert_eq!(core.ask(SOLVE, &system(5)).status, NOT_FACTORED);
        let answer = core.agree(&mut Model::new(), PRODUCT | FACTOR | SOLVE, &system(5));
        assert_eq!(answer.status, 0);
    }
}

#[test]
fn a_reset_in_any_cycle_of_a_request_leaves_a_clean_core() {
    let (mut core, mut model) = (Testbench::new(1), Model::new());
    let mut random = Pcg64Mcg::seed_from_u64(1);
    let command = PRODUCT | FACTOR | SOLVE;
    core.ask(command, &system(5));
    let every_cycle = (0..core.read(CYCLES) + 4).map(|cycle| (5, cycle));
    // No request takes under 64 cycles for each unknown.
    let every_size = (1..=CAPACITY).map(|n| (n, random.random_range(0..64 * n as u32)));
    for (n, cycle) in every_cycle.chain(every_size) {
        core.stall(0);
        core.write(IRQ_ENABLE, 1);
        core.prepare(command, &system(n));
        core.start();
        core.tick(cycle);
        core.reset();
        assert!(!core.interrupt());
        assert_eq!(core.read_all(&[REQUEST, DONE, STATUS]), [0; 3]);

        // The next request starts at once, on the inputs from before the reset.
        let first = if cycle % 2 == 0 { command } else { SOLVE };
        core.write_all(&[(COMMAND, first), (SIZE, n as u32), (ROWS, 3), (REQUEST, 1)]);
        core.stall(50);
        let answer = core.collect(1, first, n);
        if first == SOLVE {
            assert_eq!(answer.status, NOT_FACTORED);
            assert_eq!(core.agree(&mut model, command, &system(n)).status, 0);
        } else {
            assert_eq!(
                answer,
                predict(&mut model, command, &system(n)),
                "{n} {cycle}"
            );
        }
    }
}

#[test]
fn a_bad_request_is_refused_and_changes_nothing() {
    let mut core = Testbench::new(2);
    let solved = core.ask(FACTOR | SOLVE, &system(6));
    let commands = (0..16).filter(|command| !COMMANDS.contains(command));
    let faults = commands
        .chain([0x12, 0x8000_0002])
        .map(|c| (COMMAND, c))
        .chain([
            (SIZE, 0),
            (SIZE, 65),
            (SIZE, 0x106),
            (MULTIPLIERS, 7),
            (MULTIPLIERS, 0x100),
            (ROWS, 65),
            (ROWS, 0x1_0000),
        ]);
    for (register, value) in faults {
        core.prepare(PRODUCT | FACTOR, &system(6));
        core.write(register, value);
        let number = core.start();
        assert_eq!(core.finish(number), BAD_REQUEST, "{register:#x} {value:#x}");
        assert_eq!(core.ask(SOLVE, &system(6)), solved);
    }
}

#[test]
fn factors_serve_only_their_own_size_and_do_not_outlast_a_product() {
    let mut core = Testbench::new(3);
    assert_eq!(core.ask(FACTOR, &system(6)).status, 0);
    assert_eq!(core.ask(SOLVE, &system(7)).status, NOT_FACTORED);
    assert_eq!(core.ask(INVERT, &system(5)).status, NOT_FACTORED);
    assert_eq!(core.ask(SOLVE, &system(6)).status, 0);
    assert_eq!(core.ask(PRODUCT, &system(6)).status, 0);
    assert_eq!(core.ask(SOLVE, &system(6)).status, NOT_FACTORED);
}

#[test]
fn the_interrupt_is_high_from_an_answer_until_that_answer_is_acknowledged() {
    let mut core = Testbench::new(4);
    core.ask(FACTOR, &system(20));
    assert!(!core.interrupt());
    core.write(IRQ_ENABLE, 1);
    for _ in 0..2 {
        assert!(core.interrupt());
        let old = core.read(DONE);
        core.write(IRQ_ACK, old);
        let number = core.start();
        assert!(!core.interrupt());
        assert_eq!(core.read(DONE), old);
        core.finish(number);
        core.write(IRQ_ACK, old);
    }
    assert!(core.interrupt());
    core.write(IRQ_ENABLE, 0);
    assert!(!core.interrupt());
}

#[test]
fn a_request_made_while_the_core_is_busy_runs_next() {
    let (mut core, mut model) = (Testbench::new(5), Model::new());
    core.prepare(FACTOR, &system(30));
    let first = core.start();
    core.prepare(SOLVE, &system(30));
    let second = core.start();
    assert_eq!(core.read(DONE), 0);
    assert_eq!(core.finish(first), 0);
    let expected = predict(&mut model, FACTOR | SOLVE, &system(30));
    assert_eq!(core.collect(second, SOLVE, 30), expected);
}

#[test]
fn repeated_writes_and_traffic_on_the_bus_do_not_disturb_a_request() {
    let (mut core, mut model) = (Testbench::new(6), Model::new());
    let expected = predict(&mut model, FACTOR | INVERT, &system(17));
    core.stall(30);
    core.prepare(FACTOR | INVERT, &system(17));
    let number = core.start();
    // Reads from all over the map, beside writes to what the core has latched or owns.
    let everywhere: Vec<_> = (0..0x20000).step_by(0x7FC).collect();
    while core.read(DONE) != number {
        for register in [IDENTITY, COMMAND, SIZE, MULTIPLIERS, DONE, STATUS, 0x18000] {
            core.queue_write(register, 3, 0xF);
        }
        core.queue_write(REQUEST, number, 0xF);
        assert_eq!(core.read_all(&everywhere)[0], 0x484C_4F50);
    }
    core.write(REQUEST, number);
    core.tick(100);
    assert_eq!(core.collect(number, INVERT, 17), expected);
    assert_eq!(core.error_responses(), 0);
}

#[test]
fn part_of_a_word_is_refused() {
    let mut core = Testbench::new(7);
    core.write(SIZE, 26);
    for strobes in 0..0xF {
        core.queue_write(SIZE, 0xFFFF_FFFF, strobes);
    }
    core.write(SIZE + 2, 1);
    core.read(SIZE + 1);
    assert_eq!(core.read(SIZE), 26);
    assert_eq!(core.error_responses(), 17);
}
