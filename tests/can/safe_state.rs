//! What a node sends in the safe state, and what it makes of a signal's range.

use hardloop::input::{Node, Scope, Source};

use crate::support::{Bench, refusal};

const DBC: &str = r#"BU_: X
BO_ 1 M: 3 X
 SG_ Page M : 0|8@1+ (1,0) [0|255] "" X
 SG_ Torque m0 : 8|8@1+ (1,0) [0|255] "" X
 SG_ Lamp m1 : 8|8@1+ (1,0) [0|255] "" X
 SG_ Horn m2 : 8|8@1+ (1,0) [0|255] "" X
 SG_ Valid : 16|8@1+ (1,0) [0|1] "" X
BO_ 2 Nested: 3 X
 SG_ Outer M : 0|8@1+ (1,0) [0|0] "" X
 SG_ Inner m1M : 8|8@1+ (1,0) [0|0] "" X
 SG_ Cell m5 : 16|8@1+ (1,0) [0|0] "" X
BO_ 256 Coolant: 2 X
 SG_ Temperature : 0|8@1+ (1,-40) [-40|150] "degC" X
 SG_ Alive : 8|4@1+ (1,0) [0|15] "" X
BO_ 512 Fan: 8 X
 SG_ Duty : 0|8@1+ (1,0) [0|100] "%" X
 SG_ Unranged : 8|8@1+ (1,0) [0|0] "" X
 SG_ Placeholder : 16|12@1+ (1,0) [0|1] "" X
 SG_ RawRange : 32|8@1+ (1,-40) [0|255] "" X
 SG_ Tenths : 40|8@1+ (0.1,0) [0.3|0.7] "" X
 SG_ Falling : 48|8@1+ (-1,0) [-100|-10] "" X
VAL_ 512 Duty 255 "NotAvailable";
SG_MUL_VAL_ 2 Inner Outer 1-1;
SG_MUL_VAL_ 2 Cell Inner 5-7;
"#;

/// A virtual ECU sends `message` every step with these keys, and the rig listens.
struct Pair(Bench, hardloop_can::NodeId);

impl Pair {
    fn new(message: &str, keys: &str) -> Self {
        let mut bench = Bench::with(DBC, "1ms", &format!("receive.{message} = {{}}")).unwrap();
        let ecu = bench.join(&format!("[send.{message}]\n{keys}")).unwrap();
        Self(bench, ecu)
    }

    fn steps(&mut self, count: usize) -> Vec<Vec<u8>> {
        let frames = self.0.steps(count);
        frames.iter().map(|frame| frame.data().to_vec()).collect()
    }

    fn sample(&mut self, inputs: &[f64]) {
        self.0.network.sample(self.1, inputs).unwrap();
    }

    /// The frames that go out at once. The message's period must be long.
    fn safe_frames(&mut self, inputs: &[f64]) -> Vec<Vec<u8>> {
        self.sample(inputs);
        self.steps(2);
        self.0.network.go_safe(0);
        self.steps(5)
    }
}

#[test]
fn every_mux_group_with_a_safe_value_goes_out_whoever_chooses_the_mux_group() {
    let (torque, lamp) = ([0, 3, 0], [1, 4, 0]);
    for (multiplexer, inputs, expected) in [
        ("", &[][..], vec![torque, lamp]),
        ("signals.Page = 'p'", &[1.0], vec![torque, lamp]),
        ("signals.Page = 'p'", &[2.0], vec![torque, lamp]),
        ("values.Page = 1", &[], vec![torque, lamp]),
        ("safe.Page = 0", &[], vec![lamp, torque]),
        (
            "signals.Page = 'p'\nsafe.Page = 0",
            &[1.0],
            vec![lamp, torque],
        ),
        (
            "values.Page = 1\nsafe.Page = 9",
            &[],
            vec![torque, lamp, [9, 0, 0]],
        ),
    ] {
        let keys = format!("every = '1s'\nsafe.Torque = 3\nsafe.Lamp = 4\n{multiplexer}");
        let mut pair = Pair::new("M", &keys);
        assert_eq!(pair.safe_frames(inputs), expected, "{multiplexer}");
        assert_eq!(pair.0.warnings(), "");
    }
}

#[test]
fn a_nested_signal_goes_safe_under_each_value_that_a_formula_can_choose() {
    let keys = "every = '1s'\nsignals = { Outer = 'a', Inner = 'b', Cell = 'c' }\nsafe.Cell = 9";
    assert_eq!(
        Pair::new("Nested", keys).safe_frames(&[0.0, 6.0, 50.0]),
        [[1, 5, 9], [1, 6, 9], [1, 7, 9]]
    );
}

#[test]
fn a_safe_value_that_all_mux_groups_share_keeps_them_all_going() {
    let keys = "every = '1s'\nvalues = { Valid = 1, Horn = 8 }\nsafe.Valid = 0";
    assert_eq!(
        Pair::new("M", keys).safe_frames(&[]),
        [[0, 0, 0], [1, 0, 0], [2, 8, 0]]
    );
}

#[test]
fn only_the_safe_mux_groups_take_turns_until_the_next_sample() {
    let keys =
        "every = '1ms'\nsignals = { Page = 'p', Horn = 'h' }\nsafe = { Torque = 3, Lamp = 4 }";
    let mut pair = Pair::new("M", keys);
    pair.safe_frames(&[2.0, 8.0]);
    let mut turns = pair.steps(4);
    turns.sort();
    assert_eq!(turns, [[0, 3, 0], [0, 3, 0], [1, 4, 0], [1, 4, 0]]);
    pair.sample(&[2.0, 8.0]);
    assert_eq!(pair.steps(2), [[2, 8, 0]; 2]);
}

#[test]
fn an_on_change_message_leaves_its_safe_values_at_the_next_sample() {
    let keys = "on_change = true\nsignals = { Page = 'p', Torque = 't' }\nsafe.Torque = 3";
    let mut pair = Pair::new("M", keys);
    assert_eq!(pair.safe_frames(&[0.0, 200.0]), [[0, 3, 0]]);
    pair.sample(&[0.0, 200.0]);
    assert_eq!(pair.steps(3), [[0, 200, 0]]);
}

#[test]
fn a_message_with_no_safe_value_is_silent_and_its_counter_goes_on_afterwards() {
    for (value, inputs) in [
        ("signals.Temperature = 'x'", &[90.0][..]),
        ("values.Temperature = 90", &[]),
    ] {
        let mut pair = Pair::new(
            "Coolant",
            &format!("every = '1ms'\ncounter = 'Alive'\n{value}"),
        );
        assert_eq!(pair.safe_frames(inputs), [[0; 2]; 0]);
        pair.sample(inputs);
        assert_eq!(pair.steps(2), [[130, 2], [130, 3]]);
    }
}

#[test]
fn no_injected_fault_touches_the_frames_of_the_safe_state() {
    for fault in [
        "message = 'chassis.Coolant', kind = 'drop'",
        "message = 'chassis.Coolant', kind = 'delay', by = '50ms'",
        "message = 'chassis.Coolant', kind = 'wrong-length', length = 1",
    ] {
        let mut pair = Pair::new("Coolant", "every = '1ms'\nsafe.Temperature = 0");
        let spec = Node::parse(&Source::inline(
            "rig.toml",
            &format!("spec = {{ {fault} }}"),
        ))
        .unwrap();
        let targets = pair.0.network.injection_targets();
        let injection = targets.read(spec.get("spec").unwrap(), &Scope::new());
        assert!(pair.0.network.inject(1, injection.unwrap()));
        assert_eq!(pair.safe_frames(&[]), [[40, 0]; 5], "{fault}");
    }
}

#[test]
fn values_outside_a_real_range_are_sent_and_counted() {
    for (keys, value, count) in [
        ("signals.Duty = 'x'", 100.4, 0),
        ("signals.Duty = 'x'", 100.6, 3),
        ("signals.Duty = 'x'", 255.0, 0),
        ("signals.Duty = 'x', ranges.Duty = [0, 200]", 153.0, 0),
        ("signals.Unranged = 'x', values.Duty = 101", 200.0, 3),
        ("signals.Unranged = 'x'", 200.0, 0),
        ("signals.Placeholder = 'x'", 200.0, 0),
        ("signals.RawRange = 'x'", -20.0, 0),
        ("signals.Tenths = 'x'", 0.3, 0),
        ("signals.Tenths = 'x'", 0.7, 0),
        ("signals.Tenths = 'x'", 0.2, 3),
        ("signals.Falling = 'x'", -100.0, 0),
        ("signals.Falling = 'x'", -9.0, 3),
    ] {
        let section = format!("send.Fan = {{ every = '1ms', {keys} }}");
        let mut bench = Bench::with(DBC, "1ms", &section).unwrap();
        bench.network.sample(bench.rig, &[value]).unwrap();
        bench.steps(3);
        let statistics = bench.network.close();
        let sent = &statistics.buses[0].send[0];
        assert_eq!((sent.sent, sent.out_of_range), (3, count), "{keys} {value}");
        let note = "bus chassis: values sent outside the DBC's range: Fan 3";
        assert_eq!(statistics.notes() == [note], count > 0);
    }
}

#[test]
fn a_safe_value_outside_a_real_range_is_refused_with_the_edit() {
    let section = |keys: &str| format!("send.Fan = {{ every = '1ms', {keys} }}");
    let error = refusal(DBC, &section("safe.Duty = 200"));
    assert!(
        error.contains("200 is outside the range of `Duty`, 0 to 100"),
        "{error}"
    );
    assert!(error.contains("`ranges.Duty = [0, 200]`"), "{error}");
    for keys in [
        "safe.Duty = 200, ranges.Duty = [0, 200]",
        "safe.Duty = 255",
        "safe.Duty = 'NotAvailable'",
        "safe = { Duty = 100, Unranged = 200, Placeholder = 200, RawRange = -40, Tenths = 0.7 }",
    ] {
        assert!(Bench::with(DBC, "1ms", &section(keys)).is_ok(), "{keys}");
    }
}

#[test]
fn a_panic_that_drops_the_network_leaves_the_safe_values() {
    let section = "interface = 'slcan://127.0.0.1:0'\nsend.Fan = { every = '1ms', values.Duty = 90, safe.Duty = 1 }";
    let mut bench = Bench::with(DBC, "1ms", section).unwrap();
    bench
        .network
        .open(hardloop_can::ClockMode::Free, || ())
        .unwrap();
    let client = crate::slcan::Client::open(&bench);
    bench.steps(3);
    let panicking = std::thread::spawn(move || {
        let _bench = bench;
        std::panic::resume_unwind(Box::new(()));
    });
    let frames = client.rest();
    assert!(panicking.join().is_err());
    assert_eq!(frames.last().unwrap(), "t20080100000000000000");
}
