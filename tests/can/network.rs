use hardloop::signal::Snapshot;
use hardloop_can::{ClockMode, NonFinite};

use crate::support::{Bench, DBC, frame, refusal};

const ECU: &str = "send.Command = { every = '5ms', signals.Current = 'i' }\nreceive.State = {}";

#[test]
fn a_frame_carries_inputs_constants_and_start_values_to_the_next_step() {
    let mut bench =
        Bench::new("send.State = { signals.Speed = 'car.speed', values.Gear = 'Drive' }");
    let ecu = bench.join(ECU).unwrap();
    let input = &bench.network.inputs(bench.rig)[0];
    assert_eq!(
        (
            &*input.name,
            &*input.source,
            &*input.unit,
            input.place.line()
        ),
        ("State.Speed", "car.speed", "m/s", 2)
    );

    bench.network.sample(bench.rig, &[-1.234]).unwrap();
    assert_eq!(bench.output(ecu, "State.count"), 0.0);
    bench.step();
    assert_eq!(
        ["State.Speed", "State.Gear", "State.Temperature"].map(|name| bench.output(ecu, name)),
        [-1.23, 3.0, 20.0]
    );
}

#[test]
fn cyclic_frames_go_on_with_held_values_while_nothing_is_sampled() {
    let mut bench = Bench::new("receive.Command = {}");
    let ecu = bench.join(ECU).unwrap();
    bench.network.sample(ecu, &[1.0]).unwrap();
    assert_eq!(bench.steps(100), [frame(512, &6000_u16.to_le_bytes()); 20]);
}

#[test]
fn a_period_that_is_no_whole_number_of_steps_keeps_its_exact_rate() {
    let mut bench = Bench::with(DBC, "600Hz", "send.State.every = '12ms'").unwrap();
    bench.steps(600 * 120);
    assert_eq!(bench.network.totals().sent, 10_000);
}

#[test]
fn safe_values_hold_before_the_first_frame_and_after_a_time_out() {
    let mut bench = Bench::new("receive.Command = { timeout = '20ms', safe.Current = 0.5 }");
    let ecu = bench
        .join("send.Command = { every = '50ms', phase = '3ms', signals.Current = 'i' }")
        .unwrap();
    bench.network.sample(ecu, &[2.0]).unwrap();
    let look = |bench: &Bench| {
        ["Command.Current", "Command.timed_out", "Command.age"]
            .map(|name| bench.output(bench.rig, name))
    };
    assert_eq!(look(&bench), [0.5, 1.0, 0.0]);
    for (steps, expected) in [
        (4, [2.0, 0.0, 0.0]),
        (20, [2.0, 0.0, 0.02]),
        (1, [0.5, 1.0, 0.021]),
        (29, [2.0, 0.0, 0.0]),
    ] {
        bench.steps(steps);
        assert_eq!(look(&bench), expected);
    }
    assert_eq!(
        bench.network.close().notes(),
        ["bus chassis: time-outs: Command 1"]
    );
}

#[test]
fn an_offset_signal_with_no_stated_safe_value_defaults_to_zero() {
    let bench = Bench::new("receive.Command = {}");
    assert_eq!(bench.output(bench.rig, "Command.Current"), 0.0);
}

#[test]
fn a_value_that_is_not_finite_never_reaches_a_frame() {
    let mut bench = Bench::new(
        "send.State = { every = '1ms', signals = { Speed = 'a', Gear = 'b' }, safe.Speed = 0.5 }",
    );
    let ecu = bench.join(ECU).unwrap();
    bench.network.sample(bench.rig, &[1.0, 2.0]).unwrap();
    assert_eq!(
        bench.network.sample(bench.rig, &[7.0, f64::NAN]),
        Err(NonFinite { input: 1 })
    );
    let look = |bench: &Bench| ["State.Speed", "State.Gear"].map(|name| bench.output(ecu, name));
    bench.step();
    assert_eq!(look(&bench), [1.0, 2.0]);
    bench.network.go_safe(0);
    bench.steps(3);
    assert_eq!(look(&bench), [0.5, 2.0]);
    bench.network.sample(bench.rig, &[3.0, 1.0]).unwrap();
    bench.step();
    assert_eq!(look(&bench), [3.0, 1.0]);
}

#[test]
fn saturation_is_counted() {
    let mut bench = Bench::new("send.State.signals.Speed = 'v'");
    let ecu = bench.join(ECU).unwrap();
    bench.network.sample(bench.rig, &[400.0]).unwrap();
    bench.steps(30);
    assert_eq!(bench.output(ecu, "State.Speed"), 327.67);
    assert_eq!(bench.network.close().buses[0].send[0].saturated, 3);
}

#[test]
fn the_mux_groups_of_a_multiplexed_message_take_turns() {
    let mut bench = Bench::new("receive.Pages = {}");
    bench
        .join("send.Pages = { every = '1ms', values = { First = 7, Second = 9 } }")
        .unwrap();
    let heads: Vec<_> = bench
        .steps(3)
        .iter()
        .map(|frame| [frame.data()[0], frame.data()[1]])
        .collect();
    assert_eq!(heads, [[1, 7], [4, 9], [1, 7]]);
    assert_eq!(
        ["Pages.First", "Pages.Second"].map(|name| bench.output(bench.rig, name)),
        [7.0, 9.0]
    );
}

#[test]
fn a_64_bit_constant_goes_out_exactly_in_an_fd_frame() {
    let mut bench = Bench::new("receive.Large = {}");
    bench
        .join("send.Large = { every = '5ms', values.Serial = '18446744073709551613' }")
        .unwrap();
    assert_eq!(
        bench.steps(5)[0].to_string(),
        format!("18FF0001##1{}FDFFFFFFFFFFFFFF", "00".repeat(16))
    );
}

#[test]
fn thirty_messages_of_one_period_are_spread_over_its_steps() {
    let dbc: String = (0..30)
        .map(|id| format!("BO_ {id} M{id}: 0 Plant\n"))
        .collect();
    let section: String = (0..30)
        .map(|id| format!("send.M{id}.every = '10ms'\n"))
        .collect();
    let mut bench = Bench::with(&dbc, "1ms", &section).unwrap();
    for step in 1..=25 {
        bench.step();
        assert_eq!(bench.network.totals().sent, 3 * step);
    }
}

#[test]
fn a_restored_network_repeats_itself() {
    let mut bench = Bench::new("receive.Pages = { timeout = '2ms' }");
    let ecu = bench
        .join("send.Pages = { every = '7ms', signals.First = 'x' }")
        .unwrap();
    bench.network.sample(ecu, &[5.0]).unwrap();
    bench.steps(7);
    bench.network.end_step(0);
    let saved = Snapshot::of(|state| bench.network.visit_state(state));
    let run = |bench: &mut Bench| -> Vec<_> {
        (0..40)
            .map(|_| (bench.step(), bench.output(bench.rig, "Pages.First")))
            .collect()
    };
    let first = run(&mut bench);
    bench.network.sample(ecu, &[6.0]).unwrap();
    saved.restore(|state| bench.network.visit_state(state));
    assert_eq!(run(&mut bench), first);
}

#[test]
fn a_mistake_in_a_section_gets_its_line_and_its_cause() {
    for (section, cause) in [
        ("send.Stat = {}", "did you mean `State`?"),
        ("send.State.signals.Sped = 'v'", "did you mean `Speed`?"),
        ("send.State.evry = '1ms'", "did you mean `every`?"),
        ("send.State.Speed = 'v'", "`signals.Speed = ...`"),
        ("send.State.every = '100us'", "shorter than the step"),
        ("send.Command = {}", "no cycle time"),
        ("send.State.values.Gear = 'Driv'", "did you mean `Drive`?"),
        ("send.State.safe.Gear = 16", "holds 0 to 15"),
        (
            "send.State.signals = { Gear = 'a', Wide = 'b' }",
            "shares bits with `Gear`",
        ),
        (
            "send.Pages = { every = '1ms', values.Page = 1, signals.Second = 'a' }",
            "never be sent",
        ),
        (
            "send.State = { signals.Gear = 'a', safe.Wide = 0 }",
            "shares bits with `Wide`",
        ),
        (
            "send.State.safe = { Gear = 1, Wide = 0 }",
            "shares bits with `Gear`",
        ),
        ("receive.State = {}\nsend.State = {}", "already sent"),
        ("receive.Command.timeout = 50", "is not a time"),
        ("interface = 'virtaul'", "did you mean `virtual`?"),
        (
            "interface = 'slcan://192.0.2.1:5000'",
            "not a loopback address",
        ),
        (
            "interface = 'slcan://127.0.0.1'",
            "not an address and a port",
        ),
    ] {
        let error = refusal(DBC, section);
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn two_nodes_cannot_send_one_identifier() {
    let error = Bench::new("send.State = {}")
        .join("send.State = {}")
        .unwrap_err();
    assert!(
        error.message().contains("both send the identifier 0x100"),
        "{error}"
    );
}

#[test]
fn a_missing_interface_says_how_to_create_it() {
    let error = Bench::new("interface = 'vcan_absent9'")
        .network
        .open(ClockMode::RealTime, || ())
        .unwrap_err();
    assert!(
        error
            .help()
            .unwrap()
            .contains("ip link add vcan_absent9 type vcan"),
        "{error}"
    );
    assert_eq!(error.place().unwrap().line(), 2);
}
