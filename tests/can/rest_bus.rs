use hardloop_can::ClockMode;

use crate::{
    allocations,
    slcan::{Client, served},
    support::{Bench, refusal},
};

const DBC: &str = r#"BU_: Engine Brakes Steering
BO_ 16 Engine_1: 1 Engine
 SG_ Oil : 0|8@1+ (1,-40) [0|0] "degC" Steering
BO_ 17 Engine_2: 1 Engine
BO_ 32 Brakes_1: 1 Brakes
BO_ 33 Brakes_Event: 1 Brakes
 SG_ Pressed : 0|8@1+ (1,0) [0|0] "" Steering
BO_ 48 Steering_1: 1 Steering
 SG_ Angle : 0|8@1- (1,0) [0|0] "deg" Brakes
BO_ 2566844926 Truck: 8 Engine
BO_ 2566834942 Transport: 100 Engine
BA_DEF_ BO_ "GenMsgSendType" ENUM "None","Event";
BA_ "ProtocolType" "J1939";
BA_ "GenMsgCycleTime" BO_ 16 10;
BA_ "GenMsgCycleTime" BO_ 48 10;
BA_ "GenMsgSendType" BO_ 33 1;
BA_ "GenMsgDelayTime" BO_ 33 20;
BA_ "GenSigStartValue" SG_ 16 Oil 130;
"#;

/// How many frames of each message a section sends in a second.
fn sent_in_a_second(section: &str) -> (String, String) {
    let mut bench = Bench::with(DBC, "1ms", section).unwrap();
    bench.steps(1000);
    let sent = bench.network.close().buses.remove(0).send;
    let counts: Vec<_> = sent
        .iter()
        .map(|message| format!("{} {}", message.message, message.sent))
        .collect();
    (counts.join(", "), bench.warnings())
}

#[test]
fn every_other_node_is_played_and_what_cannot_be_is_warned_of() {
    let (sent, warnings) = sent_in_a_second("rest_bus.ecu = 'Steering'");
    assert_eq!(sent, "Engine_1 100, Brakes_Event 1");
    assert!(
        warnings.contains("have no cycle time, and are not sent: Engine_2, Brakes_1, Truck"),
        "{warnings}"
    );
    assert!(
        warnings.contains("longer than one frame, and are not sent: Transport"),
        "{warnings}"
    );
}

#[test]
fn cycle_times_come_from_the_message_then_patterns_then_the_dbc_then_the_fallback() {
    let (sent, warnings) = sent_in_a_second(
        "rest_bus = { ecu = 'Steering', every = '500ms', except = ['Trans*', 'Brakes_Event'] }
        send.Engine_2.every = '4ms'
        send.'*_2'.every = '5ms'
        send.'B*'.every = '50ms'
        send.'T*'.source = 0
        send.'Brakes_?'.every = '20ms'",
    );
    assert_eq!(
        (&*sent, &*warnings),
        ("Engine_2 250, Engine_1 100, Brakes_1 50, Truck 2", "")
    );
}

#[test]
fn without_a_rest_bus_only_what_is_named_is_sent() {
    assert_eq!(
        sent_in_a_second("send.'Engine_*'.every = '100ms'").0,
        "Engine_1 10, Engine_2 10"
    );
    assert_eq!(sent_in_a_second("receive.Steering_1 = {}").0, "");
}

#[test]
fn the_ecu_receives_start_values_and_its_own_messages_become_signals() {
    let mut bench = Bench::with(DBC, "1ms", "rest_bus.ecu = 'Steering'").unwrap();
    let ecu = bench
        .join("send.Steering_1.values.Angle = -5\nreceive.Engine_1 = {}")
        .unwrap();
    bench.steps(10);
    assert_eq!(
        [
            bench.output(ecu, "Engine_1.count"),
            bench.output(bench.rig, "Steering_1.Angle")
        ],
        [1.0, -5.0]
    );
    assert_eq!(bench.output(ecu, "Engine_1.Oil"), 90.0);
}

#[test]
fn a_change_is_sent_at_once_but_never_within_the_least_gap() {
    let mut bench = Bench::with(DBC, "1ms", "receive.Brakes_Event = {}").unwrap();
    let ecu = bench
        .join("send.Brakes_Event.signals.Pressed = 'x'")
        .unwrap();
    let mut heard = Vec::new();
    for step in 0..200 {
        // The change at step 100 is less than one raw count.
        let value = match step {
            ..50 => 0.0,
            50..55 => 1.0,
            55..100 => 2.0,
            _ => 2.2,
        };
        bench.network.sample(ecu, &[value]).unwrap();
        heard.extend(bench.step().iter().map(|frame| (step, frame.data()[0])));
    }
    assert_eq!(heard, [(0, 0), (50, 1), (70, 2)]);
}

#[test]
fn a_j1939_message_goes_out_with_the_address_that_the_rig_gives_it() {
    let mut bench = Bench::with(DBC, "1ms", "receive.Truck = {}").unwrap();
    bench
        .join("send.Truck = { every = '1ms', id = 0x18FEF100 }")
        .unwrap();
    assert_eq!(bench.step()[0].id().number(), 0x18FE_F100);
}

#[test]
fn a_mistake_in_a_rest_bus_gets_its_line_and_its_cause() {
    for (section, cause) in [
        ("rest_bus.ecu = 'Stering'", "did you mean `Steering`?"),
        (
            "rest_bus = { ecu = 'Steering', except = 'Diag*' }",
            "no message fits",
        ),
        (
            "rest_bus = { ecu = 'Steering', except = 'Engin_1' }",
            "did you mean `Engine_1`?",
        ),
        ("send.'Gear*'.every = '1s'", "no message to send fits"),
        (
            "send.'Steer*'.every = '1s'\nrest_bus.ecu = 'Steering'",
            "no message to send fits",
        ),
        ("send.'Engine*'.signals.Oil = 'x'", "unknown key `signals`"),
        ("send.Engine_1.min_gap = '1s'", "without `on_change"),
        ("send.Transport.every = '1s'", "more than one frame"),
        ("bitrate = 500", "in bit/s"),
    ] {
        let error = refusal(DBC, section);
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_listen_only_bus_sends_nothing_not_even_safe_values() {
    let mut bench = Bench::new(
        "interface = 'slcan://127.0.0.1:0'\nlisten_only = true\nsend.State.safe.Speed = 0\nreceive.Command = {}",
    );
    bench
        .join("send.Gain = { every = '1ms', safe.Value = 1 }")
        .unwrap();
    bench.network.open(ClockMode::RealTime, || ()).unwrap();
    let mut client = Client::open(&bench);
    client.send("t10080000000000000000");
    client.send("t20027017");
    bench.wait_until(|bench| bench.output(bench.rig, "Command.Current") == 1.0);
    bench.steps(50);
    bench.network.go_safe(0);
    let statistics = bench.network.close();
    assert_eq!(
        (
            statistics.totals.sent,
            statistics.buses[0].send[0].conflicts,
            client.rest()
        ),
        (0, 0, vec![])
    );
}

#[test]
fn receiving_our_own_identifier_stops_that_message_and_no_other() {
    let mut bench = served(
        ClockMode::RealTime,
        "send.State.safe.Speed = 0\nsend.Gain.every = '10ms'",
    );
    let mut client = Client::open(&bench);
    client.send("t10080000000000000000");
    bench.wait_until(|bench| bench.output(bench.rig, "conflicts") == 1.0);
    let before = bench.network.statistics().buses.remove(0).send;
    bench.steps(100);
    bench.network.go_safe(0);
    let statistics = bench.network.close();
    let after = &statistics.buses[0].send;
    assert_eq!(
        [0, 1].map(|index| after[index].sent - before[index].sent),
        [0, 10]
    );
    assert!(statistics.notes()[0].contains(
        "STOPPED, because another node sends the same identifier (frames heard): State 1"
    ));
}

#[test]
fn steps_allocate_nothing_whatever_the_bus_does() {
    for interface in ["virtual", "slcan://127.0.0.1:0"] {
        let mut bench = Bench::new(&format!(
            "interface = '{interface}'\nlog = 'out.asc'\nbitrate = 125000
            send.State = {{ on_change = true, signals.Speed = 'v', safe.Speed = 0, counter = 'Gear' }}
            send.Pages.every = '1ms'
            send.Large = {{ every = '2ms', e2e = {{ profile = 4, data_id = 1 }} }}
            receive.Command.timeout = '2ms'"
        ));
        bench.join("send.Command.every = '5ms'\nreceive.Large.e2e = { profile = 4, data_id = 1 }\nreceive.State.counter = 'Gear'").unwrap();
        bench.network.open(ClockMode::RealTime, || ()).unwrap();
        let mut saved = hardloop::signal::Snapshot::of(|state| bench.network.visit_state(state));
        let before = allocations::calls();
        for step in 0..2000 {
            bench.network.begin_step(|_| ());
            bench.network.publish(bench.rig, &mut [0.0; 16]);
            bench.network.sample(bench.rig, &[f64::from(step)]).unwrap();
            bench.network.end_step(0);
            saved.save(|state| bench.network.visit_state(state));
        }
        saved.restore(|state| bench.network.visit_state(state));
        bench.network.go_safe(0);
        assert!(bench.network.totals().sent > 0);
        assert_eq!(allocations::calls(), before);
        bench.network.close();
        assert!(allocations::calls() > before);
    }
}
