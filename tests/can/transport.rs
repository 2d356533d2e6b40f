//! Two channels back to back, and one against frames that are written out from the standard.

use hardloop_can::{
    Format, Frame, Id,
    transport::{Address, Channel, ChannelSettings, Reception, TransmitStatus, TransportError},
};
use proptest::{prelude::*, test_runner::RngSeed};

const STEP_NS: u64 = 1_000_000;
const ROAD: TransmitStatus = TransmitStatus {
    is_idle: true,
    quiet_ns: u64::MAX,
    step_ns: STEP_NS,
};

fn plain() -> ChannelSettings {
    let address = |id| Address {
        id: Id::truncating(id, false),
        byte: None,
    };
    ChannelSettings {
        timeout_ns: 10 * STEP_NS,
        max_length: 6000,
        ..ChannelSettings::new(address(0x7E0), address(0x7E8))
    }
}

fn from_peer(data: &[u8]) -> Frame {
    Frame::new(plain().from.id, Format::Fd, data).unwrap()
}

fn sent(channel: &mut Channel, message: &[u8], status: TransmitStatus) -> Vec<String> {
    let mut frames = Vec::new();
    let sink = |frame: Frame| frames.push(frame.to_string());
    channel.transmit(message, None, status, sink).unwrap();
    frames
}

/// Sends a message over a bus that carries `copies(n)` of its nth frame, in either direction.
/// Returns what arrived and the count of frames, or the first failure.
fn transfer(
    settings: ChannelSettings,
    message: &[u8],
    copies: impl Fn(usize) -> usize,
) -> Result<(Option<Vec<u8>>, usize), TransportError> {
    let (to, from) = (settings.from, settings.to);
    let mut ends = [
        settings,
        ChannelSettings {
            to,
            from,
            ..settings
        },
    ]
    .map(Channel::new);
    ends[0].send();
    ends[1].listen();
    let (mut count, mut arrived) = (0, None);
    for step in 0..4000 {
        let mut frames = Vec::new();
        ends[step % 2].transmit(message, None, ROAD, |frame| frames.push(frame))?;
        let peer = &mut ends[1 - step % 2];
        for frame in frames {
            for _ in 0..copies(count) {
                if peer.accept(&frame)? == Reception::Complete {
                    arrived = Some(peer.message().to_vec());
                }
            }
            count += 1;
        }
    }
    Ok((arrived, count))
}

fn any_settings() -> impl Strategy<Value = ChannelSettings> {
    let lengths = prop::sample::select(&[8, 8, 8, 12, 16, 20, 24, 32, 48, 64][..]);
    (lengths, any::<[Option<u8>; 2]>(), 0..20_u8, any::<u8>()).prop_map(
        |(frame_length, [byte, padding], block_size, separation)| {
            let mut settings = plain();
            (settings.to.byte, settings.from.byte) = (byte, byte.map(|byte| !byte));
            ChannelSettings {
                format: [Format::Classic, Format::Fd][usize::from(frame_length > 8)],
                frame_length,
                padding,
                block_size,
                separation,
                ..settings
            }
        },
    )
}

fn message(length: usize) -> Vec<u8> {
    (0..length).map(|at| (at * 7 + at / 256) as u8).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(15_765),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_message_arrives_whole(
        settings in any_settings(),
        length in prop_oneof![1..140_usize, 4090..4110_usize, 1..=6000_usize],
    ) {
        let message = message(length);
        let (arrived, _) = transfer(settings, &message, |_| 1).unwrap();
        prop_assert_eq!(arrived, Some(message));
    }

    #[test]
    fn no_lost_or_repeated_frame_passes_in_silence(
        settings in any_settings(),
        length in 70..700_usize,
        victim in any::<prop::sample::Index>(),
    ) {
        let message = message(length);
        let (_, count) = transfer(settings, &message, |_| 1).unwrap();
        let victim = victim.index(count);
        let with = |copies| transfer(settings, &message, |n| if n == victim { copies } else { 1 });
        prop_assert!(matches!(with(0).unwrap_err().name(), "lost-frame" | "no-flow-control"));
        match with(2) {
            // The copy of the last frame comes after the message is whole.
            Ok((arrived, _)) => prop_assert_eq!((arrived, victim), (Some(message), count - 1)),
            Err(failure) => prop_assert_eq!(failure.name(), "repeated-frame"),
        }
    }

    #[test]
    fn no_frames_panic_it(
        settings in any_settings(),
        frames in prop::collection::vec((0..0x40_u8, prop::collection::vec(0..12_u8, 0..12)), 0..40),
    ) {
        let mut channel = Channel::new(settings);
        for (head, rest) in frames {
            let data = [settings.from.byte.as_slice(), &[head], &rest].concat();
            match channel.accept(&from_peer(&data)) {
                Ok(Reception::Complete) => prop_assert!(!channel.message().is_empty()),
                Ok(Reception::Unexpected) | Err(_) if head % 2 == 0 => channel.listen(),
                Ok(Reception::Unexpected) | Err(_) => channel.send(),
                Ok(_) => {}
            }
            _ = channel.transmit(&message(100), None, ROAD, |_| {});
        }
    }
}

#[test]
fn a_length_over_4095_is_escaped() {
    for (length, first) in [
        (4095, "7E0#1FFF00070E151C23"),
        (4096, "7E0#1000000010000007"),
    ] {
        let mut channel = Channel::new(plain());
        channel.send();
        assert_eq!(sent(&mut channel, &message(length), ROAD), [first]);
    }
}

#[test]
fn a_frame_waits_out_the_separation_that_each_code_stands_for() {
    for (code, micros) in [(0x01, 1000), (0x7F, 127_000), (0xF1, 100), (0xF9, 900)]
        .into_iter()
        .chain([0x80, 0xF0, 0xFA, 0xFF].map(|reserved| (reserved, 127_000)))
    {
        let (mut channel, message) = (Channel::new(plain()), message(30));
        channel.send();
        sent(&mut channel, &message, ROAD);
        channel.accept(&from_peer(&[0x30, 0, code])).unwrap();
        let mut count =
            |quiet_ns| sent(&mut channel, &message, TransmitStatus { quiet_ns, ..ROAD }).len();
        assert_eq!((count(micros * 1000 - 1), count(micros * 1000)), (0, 1));
    }
}

#[test]
fn waits_are_bounded_and_an_overflow_is_named_in_both_directions() {
    let answered = |flows: &[u8]| {
        let mut channel = Channel::new(ChannelSettings {
            max_waits: 2,
            ..plain()
        });
        channel.send();
        flows.iter().try_for_each(|&flow| {
            // Each flow control starts the time-out again.
            (0..9).for_each(|_| drop(sent(&mut channel, &message(30), ROAD)));
            channel.accept(&from_peer(&[flow, 0, 0])).map(drop)
        })
    };
    assert_eq!(answered(&[0x31, 0x31, 0x30]), Ok(()));
    assert_eq!(
        answered(&[0x31, 0x31, 0x31]),
        Err(TransportError::TooManyWaits)
    );
    assert_eq!(answered(&[0x31, 0x32]), Err(TransportError::Overflow));
    assert_eq!(answered(&[0x33]).unwrap_err().name(), "malformed-frame");

    let mut channel = Channel::new(plain());
    channel.listen();
    let reception = channel.accept(&from_peer(&[0x10, 0, 0xFF, 0xFF, 0xFF, 0xFF, 0, 0]));
    let length = u32::MAX as usize;
    assert_eq!(reception, Err(TransportError::TooLong { length }));
    assert_eq!(sent(&mut channel, &[], ROAD), ["7E0#320000CCCCCCCCCC"]);
}

#[test]
fn a_bus_that_takes_nothing_is_named() {
    let mut channel = Channel::new(plain());
    channel.send();
    let blocked = TransmitStatus {
        is_idle: false,
        ..ROAD
    };
    let mut steps = (0..20).map(|_| channel.transmit(&[1], None, blocked, |_| panic!("it sent")));
    assert_eq!(
        steps.position(|it| it == Err(TransportError::NotSent)),
        Some(9)
    );
}

#[test]
fn frames_that_break_the_protocol_are_named() {
    let first = &[0x10, 20, 1, 2, 3, 4, 5, 6][..];
    for (frames, words) in [
        (&[&[][..]][..], "is empty"),
        (&[&[0x00, 1]], "a length that it does not hold"),
        (&[&[0x03, 1, 2]], "a length that it does not hold"),
        (&[&[0x03; 12]], "lacks its escape"),
        (&[&[0x10, 20, 1]], "fewer than 8"),
        (&[&[0x10, 7, 1, 2, 3, 4, 5, 6]], "a single frame would hold"),
        (&[&[0x10, 0, 0, 0, 0x0F, 0xFF, 1, 2]], "needs no escape"),
        (&[&[0x40]], "of no kind"),
        (&[first, &[0x21, 1, 2]], "not as long as the first"),
        (&[first, &[0x01, 1]], "another message began"),
    ] {
        let mut channel = Channel::new(plain());
        channel.listen();
        let failure = frames.iter().find_map(|data| {
            sent(&mut channel, &[], ROAD);
            channel.accept(&from_peer(data)).err()
        });
        assert!(failure.unwrap().to_string().contains(words), "{words}");
    }
}
