//! Two ends and a network between them, on a clock that the test turns.

use std::thread;

use proptest::{prelude::*, test_runner::RngSeed};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::*;
use crate::io::{
    Readiness,
    link::{handshake::SignalSpec, loop_end::LoopEnd, section::LinkTiming},
};

const MS: u64 = 1_000_000;
const SAFE: f64 = -1.0;

/// A rig whose step is 1 ms, and that sends one signal and receives one.
struct End {
    loop_end: LoopEnd,
    protocol: LinkProtocol,
    /// What its clock shows when the test's shows 0.
    epoch: u64,
    steps: u64,
    value: [f64; 1],
    status: [f64; 4],
}

impl End {
    fn new(id: u64, lockstep: bool, every: u64, delay: u64) -> Self {
        let timing = LinkTiming {
            step: Span::from_millis(1),
            every,
            delay,
            timeout: Span::from_millis(50),
            peer_timeout: Span::from_millis(10_000),
        };
        let signals = vec![SignalSpec {
            name: "x".to_owned(),
            unit: String::new(),
        }];
        let handshake = Handshake {
            lockstep,
            period_ns: timing.period().nanos(),
            timeout_ns: timing.timeout.nanos(),
            send: signals.clone(),
            receive: signals,
        };
        let ((own, theirs), shared) = (Queues::pair(1, 1), Arc::new(LinkShared::default()));
        let (ends, epoch) = ((theirs, Arc::clone(&shared)), id * 777_000 * MS);
        Self {
            protocol: LinkProtocol::new(id, handshake, timing.peer_timeout, ends, epoch),
            loop_end: LoopEnd::new(own, shared, thread::current(), timing, lockstep),
            epoch,
            steps: 0,
            value: [SAFE],
            status: [0.0; 4],
        }
    }

    fn in_real_time(id: u64) -> Self {
        Self::new(id, false, 1, 0)
    }

    fn in_lockstep(id: u64) -> Self {
        Self::new(id, true, 1, 0)
    }

    /// One period, if it can begin. In real time it sends the test's clock, and else its steps.
    fn step(&mut self, ms: u64) -> Readiness {
        let readiness = self.loop_end.poll(&[self.steps as f64], 1);
        if readiness == Readiness::Ready {
            let now = self.epoch + ms * MS;
            self.status = self.loop_end.take(now, &mut self.value, &[SAFE]);
            self.loop_end.end_cycle(now, &[ms as f64]);
            self.steps += 1;
        }
        readiness
    }

    fn talk(&mut self, ms: u64, messages: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        self.protocol.advance(self.epoch + ms * MS, messages);
        std::mem::take(&mut self.protocol.outbox)
    }

    fn error(&self) -> &str {
        self.protocol.error.as_deref().unwrap_or_default()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Cable {
    Connected,
    /// What is sent waits, as in a TCP connection that outlives a cut.
    Blocked,
    Cut,
}

/// Each end hears all the others, a millisecond later.
#[derive(Default)]
struct Network {
    ms: u64,
    under_way: [Vec<Vec<u8>>; 3],
}

impl Network {
    fn run(&mut self, ends: &mut [&mut End], cable: Cable, ms: u64) {
        for _ in 0..ms {
            self.ms += 1;
            let mut messages = match cable {
                Cable::Blocked => Default::default(),
                _ => std::mem::take(&mut self.under_way),
            };
            for (index, end) in ends.iter_mut().enumerate() {
                end.step(self.ms);
                let said = end.talk(self.ms, std::mem::take(&mut messages[index]));
                for other in (0..3).filter(|&other| other != index && cable != Cable::Cut) {
                    self.under_way[other].extend(said.iter().cloned());
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 24, ..Default::default() })]

    #[test]
    fn lockstep_takes_each_sample_in_its_step_whatever_the_network_does(
        seed: u64,
        loss in 0.0..0.3,
        every in 1..4_u64,
        delays in proptest::array::uniform2(prop_oneof![3 => 0..4_u64, 1 => Just(250)]),
    ) {
        const STEPS: u64 = 600;
        let mut random = Pcg64::seed_from_u64(seed);
        let mut ends = [0, 1].map(|side| End::new(side as u64 + 1, true, every, delays[side]));
        let mut under_way: [Vec<(u64, Vec<u8>)>; 2] = Default::default();
        let mut is_over = [false; 2];
        for ms in (0..2_000_000).step_by(20) {
            for (side, end) in ends.iter_mut().enumerate().filter(|&(side, _)| !is_over[side]) {
                while end.steps < STEPS && end.step(ms) == Readiness::Ready {
                    let sample = ((end.steps - 1) / every).checked_sub(delays[side]);
                    prop_assert_eq!(end.value[0], sample.map_or(SAFE, |it| (it * every) as f64));
                }
                prop_assert!(end.loop_end.readiness <= Readiness::Waiting, "{}", end.error());
                if end.steps == STEPS {
                    end.protocol.end(false);
                }
                let messages = under_way[side].extract_if(.., |(due, _)| *due <= ms);
                for message in end.talk(ms, messages.map(|(_, message)| message).collect()) {
                    // Each is lost, or comes once or twice, and out of order.
                    for chance in [1.0 - loss, 0.1] {
                        if random.random_bool(chance) {
                            under_way[1 - side].push((ms + random.random_range(0..30), message.clone()));
                        }
                    }
                }
            }
            is_over = [0, 1].map(|side| ends[side].protocol.is_over());
            if is_over == [true; 2] {
                break;
            }
        }
        prop_assert_eq!(is_over, [true; 2]);
    }
}

#[test]
fn an_age_is_never_understated_and_a_backlog_never_passes_for_news() {
    let (mut a, mut b, mut network) = (
        End::in_real_time(1),
        End::in_real_time(2),
        Network::default(),
    );
    let mut run = |a: &mut End, cable, ms| {
        for _ in 0..ms {
            network.run(&mut [a, &mut b], cable, 1);
            let ([age, timed_out, ..], true_age) = (a.status, network.ms as f64 - a.value[0]);
            assert_eq!(timed_out == 1.0, a.value[0] == SAFE);
            if timed_out == 0.0 {
                assert!(
                    true_age <= 50.0 && (true_age..true_age + 2.1).contains(&(age * 1e3 + 1e-9))
                );
            }
        }
    };
    run(&mut a, Cable::Connected, 100);
    assert_eq!(a.value, [98.0]);
    run(&mut a, Cable::Blocked, 1000);
    assert_eq!(a.value, [SAFE]);
    run(&mut a, Cable::Connected, 100);
    assert_eq!(a.value, [1198.0]);

    let (counts, heard) = (a.loop_end.counts, a.protocol.counts);
    assert_eq!((counts.gaps, heard.lost), (1, 0));
    assert!((1.0..1.01).contains(&counts.longest_gap_s));
    // Of the 1,000 that waited, those of the last 50 ms were still good.
    assert!((950..955).contains(&heard.stale), "{}", heard.stale);
    assert_eq!(
        counts.received + counts.superseded + heard.stale + 2,
        b.protocol.counts.sent
    );
}

#[test]
fn each_sample_that_a_cut_takes_is_counted() {
    let (mut a, mut b, mut network) = (
        End::in_real_time(1),
        End::in_real_time(2),
        Network::default(),
    );
    for (cable, ms) in [
        (Cable::Connected, 100),
        (Cable::Cut, 30),
        (Cable::Connected, 100),
        (Cable::Cut, 700),
        (Cable::Connected, 100),
    ] {
        network.run(&mut [&mut a, &mut b], cable, ms);
    }
    // The first cut was shorter than the time-out.
    assert_eq!((a.protocol.counts.lost, a.loop_end.counts.gaps), (730, 1));
    assert_eq!(a.value, [1028.0]);
}

#[test]
fn a_fault_or_an_end_brings_the_safe_values_before_the_time_out() {
    let (mut a, mut b, mut network) = (
        End::in_real_time(1),
        End::in_real_time(2),
        Network::default(),
    );
    network.run(&mut [&mut a, &mut b], Cable::Connected, 100);
    b.loop_end.go_safe(&[0.0]);
    network.run(&mut [&mut a, &mut b], Cable::Connected, 3);
    assert_eq!(
        (a.value, a.protocol.peer_state()),
        ([SAFE], PeerState::Failed)
    );
    b.loop_end.resume();
    network.run(&mut [&mut a, &mut b], Cable::Connected, 3);
    assert_eq!(
        (a.value, a.protocol.peer_state()),
        ([104.0], PeerState::Running)
    );

    b.protocol.end(false);
    assert!(!b.protocol.is_over());
    network.run(&mut [&mut a, &mut b], Cable::Connected, 3);
    assert_eq!(
        (a.value, a.protocol.peer_state()),
        ([SAFE], PeerState::Ended)
    );
    assert!(b.protocol.is_over());
    assert_eq!(a.loop_end.counts.gaps, 0);
}

#[test]
fn in_real_time_a_restarted_peer_is_taken_up_and_a_third_rig_is_not() {
    let [mut a, mut b, mut third, mut restarted] = [1, 2, 3, 4].map(End::in_real_time);
    let mut network = Network::default();
    network.run(&mut [&mut a, &mut b], Cable::Connected, 100);
    network.run(&mut [&mut a, &mut b, &mut third], Cable::Connected, 2000);
    assert_eq!(
        (a.value, b.value, third.value),
        ([2098.0], [2098.0], [SAFE])
    );
    network.run(&mut [&mut a, &mut restarted], Cable::Connected, 1000);
    assert_eq!((a.value, restarted.value), ([3098.0], [3098.0]));
    let counts = a.protocol.counts;
    assert_eq!(
        (counts.third_peers, counts.restarts, counts.lost),
        (1, 1, 0)
    );
}

#[test]
fn lockstep_says_why_it_cannot_go_on() {
    let error = |meets: bool, mut successor: Option<End>| {
        let (mut a, mut network) = (End::in_lockstep(1), Network::default());
        if meets {
            network.run(
                &mut [&mut a, &mut End::in_lockstep(2)],
                Cable::Connected,
                100,
            );
            assert!(a.steps > 10);
        }
        let mut ends: Vec<&mut End> = std::iter::once(&mut a).chain(&mut successor).collect();
        network.run(&mut ends, Cable::Connected, 10_100);
        assert_eq!(a.loop_end.readiness, Readiness::Failed);
        a.error().to_owned()
    };
    assert!(error(false, None).starts_with("no peer came within 10s"));
    assert_eq!(error(true, None), "its peer has been silent for 10s");
    assert!(error(true, Some(End::in_lockstep(3))).contains("has restarted"));
    assert!(error(false, Some(End::in_real_time(3))).contains("its peer in real time"));
    assert!(error(false, Some(End::new(3, true, 2, 0))).contains("1ms, and its peer every 2ms"));

    let mut a = End::in_lockstep(1);
    assert!(!a.talk(1, vec![b"HLNK\x07\x00".to_vec()]).is_empty());
    assert!(a.error().contains("version 7") && a.step(2) == Readiness::Failed);
}

#[test]
fn a_paused_peer_is_waited_for_and_so_is_one_while_this_process_stood_still() {
    let (mut a, mut b, mut network) =
        (End::in_lockstep(1), End::in_lockstep(2), Network::default());
    network.run(&mut [&mut a, &mut b], Cable::Connected, 100);
    let mut messages = Vec::new();
    for ms in (100..60_000).step_by(25) {
        messages = b.talk(ms, a.talk(ms, messages));
        assert!(a.step(ms) <= Readiness::Waiting);
    }
    a.talk(1_000_000, Vec::new());
    assert_eq!(a.step(1_000_000), Readiness::Waiting);
}

#[test]
fn a_sample_of_another_width_is_counted_and_changes_nothing() {
    let (mut a, mut b, mut network) = (
        End::in_real_time(1),
        End::in_real_time(2),
        Network::default(),
    );
    network.run(&mut [&mut a, &mut b], Cable::Connected, 10);
    a.step(11);
    let mut wide = network.under_way[0].pop().unwrap();
    wide.extend(5.0_f64.to_le_bytes());
    a.talk(11, vec![wide, b"noise".to_vec()]);
    a.step(12);
    assert_eq!((a.value, a.protocol.counts.invalid), ([9.0], 2));
}
