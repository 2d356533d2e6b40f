use hardloop::{
    input::{Node, Result, Scope, Source},
    signal::Snapshot,
};
use hardloop_can::{ClockMode, Frame, Injection, NodeId};

use crate::{
    allocations,
    slcan::{Client, served},
    support::{Bench, DBC},
};

const GUARD: &str = "counter = 'Gear', checksum = { signal = 'Temperature', method = 'sum' }";

fn read(bench: &Bench, keys: &str) -> Result<Injection> {
    let spec = Node::parse(&Source::inline(
        "test.toml",
        &format!("spec = {{ {keys} }}"),
    ))?;
    bench
        .network
        .injection_targets()
        .read(spec.get("spec").unwrap(), &Scope::new())
}

fn inject(bench: &mut Bench, keys: &str) {
    let injection = read(bench, keys).unwrap();
    assert!(bench.network.inject(7, injection));
}

/// The rig receives `State` every 10 ms from a virtual ECU.
fn from_ecu() -> (Bench, NodeId) {
    let mut bench = Bench::new(&format!("receive.State = {{ {GUARD} }}"));
    let ecu = bench
        .join(&format!(
            "send.State = {{ signals.Speed = 'v', safe.Speed = 1, {GUARD} }}"
        ))
        .unwrap();
    (bench, ecu)
}

/// The same frames at the same times, from outside.
fn from_outside() -> Bench {
    let line = |n: u32| {
        format!(
            "({:.6}) can0 100#0000{:02X}{:02X}00000000\n",
            f64::from(n) * 0.01 + 0.00027,
            n % 16,
            n % 16
        )
    };
    Bench::playing(
        DBC,
        &(0..50).map(line).collect::<String>(),
        &format!("receive.State = {{ {GUARD} }}"),
    )
}

#[test]
fn each_fault_has_the_same_effect_on_a_frame_from_inside_or_outside() {
    // Of nine frames the middle three are affected: valid, checksum errors, counter errors, too short.
    for (keys, expected) in [
        ("kind = 'drop'", [6, 0, 1, 0]),
        ("kind = 'delay', by = '4ms'", [9, 0, 0, 0]),
        ("kind = 'repeat', count = 2", [9, 0, 6, 0]),
        ("kind = 'corrupt', bits = [0, 63]", [6, 3, 1, 0]),
        ("kind = 'corrupt', byte = 1, mask = 4", [6, 3, 1, 0]),
        ("kind = 'wrong-checksum'", [6, 3, 1, 0]),
        ("kind = 'wrong-length', length = 7", [6, 0, 1, 3]),
    ] {
        for mut bench in [from_ecu().0, from_outside()] {
            bench.steps(29);
            inject(&mut bench, &format!("message = 'chassis.State', {keys}"));
            bench.steps(30);
            bench.network.withdraw(7);
            bench.steps(30);
            let bus = bench.network.close().buses.remove(0);
            let counts = &bus.receive[0];
            assert_eq!(
                [
                    counts.received,
                    counts.checksum_errors,
                    counts.counter_errors,
                    counts.too_short
                ],
                expected,
                "{keys}"
            );
            assert_eq!(
                (bus.events["injected"], bus.totals.dropped),
                (3, 0),
                "{keys}"
            );
        }
    }
}

#[test]
fn a_frozen_counter_comes_with_a_right_checksum() {
    for mut bench in [from_ecu().0, from_outside()] {
        bench.steps(29);
        inject(
            &mut bench,
            "kind = 'frozen-counter', message = 'chassis.State'",
        );
        bench.steps(30);
        let found = ["Gear", "count", "counter_errors", "checksum_errors"]
            .map(|name| bench.output(bench.rig, &format!("State.{name}")));
        assert_eq!(found, [2.0, 3.0, 3.0, 0.0]);
    }
}

#[test]
fn a_delay_shows_in_the_interval_between_frames() {
    for mut bench in [from_ecu().0, from_outside()] {
        let interval_after = |bench: &mut Bench, steps| {
            bench.steps(steps);
            bench.output(bench.rig, "State.interval")
        };
        assert_eq!(
            [
                interval_after(&mut bench, 5),
                interval_after(&mut bench, 10)
            ],
            [0.0, 0.01]
        );
        inject(
            &mut bench,
            "kind = 'delay', message = 'chassis.State', by = '25ms'",
        );
        assert_eq!(
            [30, 1, 10].map(|steps| interval_after(&mut bench, steps)),
            [0.01, 0.035, 0.01]
        );
    }
}

#[test]
fn a_silent_node_is_one_of_the_dbc_or_a_virtual_ecu() {
    for (node, expected) in [
        ("Plant", [0, 0, 10]),
        ("ecu", [10, 10, 0]),
        ("Ecu", [10, 10, 0]),
    ] {
        let mut bench =
            Bench::new("send = { State = {}, Pages.every = '10ms' }\nreceive.Command = {}");
        bench.join("send.Command.every = '10ms'").unwrap();
        inject(
            &mut bench,
            &format!("kind = 'silent-node', node = '{node}'"),
        );
        bench.steps(100);
        let bus = bench.network.close().buses.remove(0);
        assert_eq!(
            [bus.send[0].sent, bus.send[1].sent, bus.receive[0].received],
            expected,
            "{node}"
        );
    }
}

#[test]
fn a_probability_is_the_share_of_frames_affected_and_a_saved_state_repeats_the_draws() {
    let size = |bench: &mut Bench| {
        Snapshot::of(|it| bench.network.visit_state(it))
            .words()
            .len()
    };
    let received = |bench: &Bench| bench.network.statistics().buses[0].receive[0].received;
    for (probability, least, most) in [(0.0, 400, 400), (0.25, 265, 335), (1.0, 0, 0)] {
        let (mut bench, _) = from_ecu();
        let plain = size(&mut bench);
        let keys = format!("kind = 'drop', message = 'chassis.State', probability = {probability}");
        inject(&mut bench, &keys);
        bench.steps(4000);
        assert!((least..=most).contains(&received(&bench)), "{probability}");
        assert_eq!(size(&mut bench), plain);

        let saved = Snapshot::of(|state| bench.network.visit_state(state));
        let mut go_on = || {
            saved.restore(|state| bench.network.visit_state(state));
            Vec::from_iter((0..300).map(|_| bench.steps(1).len()))
        };
        assert_eq!(go_on(), go_on());
    }
    let (bench, _) = from_ecu();
    assert!(read(&bench, "kind = 'flood', probability = 0.5").is_err());
    assert!(
        read(
            &bench,
            "kind = 'drop', message = 'chassis.State', probability = 2"
        )
        .is_err()
    );
}

#[test]
fn a_flood_takes_its_share_and_starves_only_what_it_outranks() {
    for (keys, received, load) in [
        ("id = 0", 0, 1.0),
        ("id = 0x7FF", 100, 1.0),
        ("load = 0.5", 100, 0.527),
    ] {
        let (mut bench, _) = from_ecu();
        inject(
            &mut bench,
            &format!("kind = 'flood', bus = 'chassis', {keys}"),
        );
        assert!(
            !bench
                .network
                .inject(8, read(&bench, "kind = 'flood'").unwrap())
        );
        bench.steps(1000);
        let bus = bench.network.statistics().buses.remove(0);
        assert!(
            bus.totals.received == received && (bus.load.unwrap() - load).abs() < 0.001,
            "{keys}: {bus:?}"
        );
        bench.network.withdraw(7);
        assert!(!bench.steps(10).is_empty());
    }
}

#[test]
fn faults_reach_an_outside_bus_and_never_touch_the_safe_frames() {
    let mut bench = served(
        ClockMode::Free,
        &format!("send.State = {{ every = '1ms', safe.Speed = 0.01, {GUARD} }}"),
    );
    let client = Client::open(&bench);
    for keys in [
        "'repeat'",
        "'drop'",
        "'wrong-length', length = 4",
        "'frozen-counter'",
        "'wrong-checksum'",
        "'delay', by = '9ms'",
    ] {
        inject(
            &mut bench,
            &format!("message = 'chassis.State', kind = {keys}"),
        );
        bench.step();
    }
    bench.network.go_safe(0);
    bench.network.close();
    let expected = [
        "t10080000000000000000",
        "t10080000000000000000",
        "t100400000202",
        "t10080000020200000000",
        "t1008000003FC00000000",
        "t10080100040500000000",
    ];
    assert_eq!(client.rest(), expected);
}

#[test]
fn injections_allocate_nothing_and_are_part_of_the_state() {
    let (mut bench, ecu) = from_ecu();
    let faults = [
        "kind = 'delay', message = 'chassis.State', by = '33ms'",
        "kind = 'repeat', message = 'chassis.State'",
        "kind = 'flood', load = 0.6",
    ];
    let faults = faults.map(|keys| read(&bench, keys).unwrap());
    let mut saved = Snapshot::of(|state| bench.network.visit_state(state));
    let run = |bench: &mut Bench| {
        let mut last: [Option<Frame>; 100] = [None; 100];
        for (step, slot) in (0..).zip(&mut last) {
            bench.network.sample(ecu, &[f64::from(step)]).unwrap();
            bench.network.end_step(0);
            bench
                .network
                .begin_step(|arrival| *slot = Some(arrival.frame));
        }
        last
    };
    let before = allocations::calls();
    assert!(
        (0..)
            .zip(faults)
            .all(|(owner, fault)| bench.network.inject(owner, fault))
    );
    run(&mut bench);
    saved.save(|state| bench.network.visit_state(state));
    let first = run(&mut bench);
    (0..3).for_each(|owner| bench.network.withdraw(owner));
    assert_ne!(run(&mut bench), first);
    saved.restore(|state| bench.network.visit_state(state));
    assert_eq!((run(&mut bench), allocations::calls()), (first, before));
}

#[test]
fn a_fault_that_could_do_nothing_is_refused() {
    let bench = Bench::new("send.State = {}");
    for (keys, cause) in [
        ("kind = 'dorp'", "did you mean `drop`?"),
        (
            "kind = 'drop', message = 'chassis.Stat'",
            "did you mean `chassis.State`?",
        ),
        (
            "kind = 'drop', message = 'chassis.Command'",
            "no node sends or receives",
        ),
        (
            "kind = 'drop', message = 'chassis.State', by = '1s'",
            "unknown key `by`",
        ),
        (
            "kind = 'delay', message = 'chassis.State', by = '1min'",
            "at most 2550ms",
        ),
        (
            "kind = 'corrupt', message = 'chassis.State'",
            "nothing is corrupted",
        ),
        (
            "kind = 'corrupt', message = 'chassis.State', bits = 64",
            "from 0 to 63",
        ),
        (
            "kind = 'wrong-length', message = 'chassis.State', length = 8",
            "the right length",
        ),
        (
            "kind = 'wrong-length', message = 'chassis.State', length = 12",
            "cannot have",
        ),
        (
            "kind = 'frozen-counter', message = 'chassis.State'",
            "has no counter",
        ),
        (
            "kind = 'wrong-checksum', message = 'chassis.State'",
            "has no checksum",
        ),
        (
            "kind = 'silent-node', node = 'Ecu'",
            "neither sends nor receives",
        ),
        ("kind = 'flood', id = 0x100", "stop for good"),
        ("kind = 'flood', load = 80", "up to 1"),
    ] {
        let error = read(&bench, keys).unwrap_err().to_string();
        assert!(
            error.starts_with("test.toml:1:") && error.contains(cause),
            "{error}"
        );
    }
    assert!(
        read(&Bench::new("listen_only = true"), "kind = 'flood'")
            .unwrap_err()
            .message()
            .contains("listen-only")
    );
}
