use hardloop_can::{Bitrate, Format, Frame, Id};

use crate::support::{Bench, frame};

/// A DBC of eight-byte messages with these identifiers, named `M0`, `M1` and so on.
fn dbc(ids: impl IntoIterator<Item = u32>) -> String {
    let message =
        |(index, id)| format!("BO_ {id} M{index}: 8 Ecu\n SG_ X : 0|16@1+ (1,0) [0|0] \"\" Rig\n");
    ids.into_iter().enumerate().map(message).collect()
}

/// 47 + 8n bits, of which 34 + 8n can be stuffed: 55 + 10n in all, and 80 + 10n with 29 bits.
#[test]
fn a_classic_frame_takes_its_worst_case() {
    let bitrate = Bitrate {
        nominal: 500_000,
        data: 2_000_000,
    };
    let frames = [frame(1, &[]), frame(1, &[0; 8]), frame(0x1000, &[0; 8])];
    assert_eq!(
        frames.map(|frame| bitrate.duration_ns(&frame)),
        [110_000, 270_000, 320_000]
    );

    let fd =
        |format| bitrate.duration_ns(&Frame::zeroed(Id::truncating(1, false), format, 64).unwrap());
    assert_eq!(
        [fd(Format::Fd), fd(Format::FdSwitched)],
        [2000 * (34 + 678), 2000 * 34 + 500 * 678]
    );
}

#[test]
fn frames_leave_by_priority_and_arrive_when_they_end() {
    let extended = Id::EXTENDED_FLAG | 0x100 << 18;
    let mut bench = Bench::with(
        &dbc([0x300, 0x101, extended, 0x100, 0x200]),
        "1ms",
        "receive.'*' = {}",
    )
    .unwrap();
    bench
        .join("send.'*' = { every = '10ms', phase = '0ms' }")
        .unwrap();
    let mut arrivals = Vec::new();
    for step in 0..3 {
        bench.network.end_step(step * 1_000_000);
        bench.network.begin_step(|arrival| {
            arrivals.push((
                step,
                arrival.frame.id().flagged(),
                arrival.arrived_ns / 1000,
            ))
        });
    }
    assert_eq!(
        arrivals,
        [
            (0, 0x100, 270),
            (0, extended, 590),
            (0, 0x101, 860),
            (1, 0x200, 1130),
            (1, 0x300, 1400)
        ]
    );
}

#[test]
fn a_frame_that_has_begun_is_not_overtaken() {
    let mut bench = Bench::with(
        &dbc([0x700, 1]),
        "1ms",
        "bitrate = 100000\nreceive.'*' = {}",
    )
    .unwrap();
    bench
        .join(
            "send.M0 = { every = '1s', phase = '0ms' }\nsend.M1 = { every = '1s', phase = '1ms' }",
        )
        .unwrap();
    let ids = [(); 3].map(|()| bench.step().first().map(|frame| frame.id().number()));
    assert_eq!(ids, [None, Some(0x700), Some(1)]);
}

#[test]
fn an_overload_is_warned_of_and_starves_the_lowest_priority() {
    let mut bench = Bench::with(&dbc(1..=5), "1ms", "send.'*'.every = '1ms'").unwrap();
    assert!(bench.warnings().contains(
        "is overloaded, and will drop frames: its cyclic frames need 135% of 500000 bit/s"
    ));
    bench.steps(1000);
    let bus = bench.network.close().buses.remove(0);
    assert_eq!([0, 1, 4].map(|index| bus.send[index].dropped), [0, 0, 999]);
    assert_eq!(
        (bus.load, bus.totals.sent + bus.totals.dropped),
        (Some(1.0), 5000)
    );
}

#[test]
fn a_stale_frame_is_replaced_by_the_newest() {
    let mut bench = Bench::with(&dbc([1]), "1ms", "bitrate = 10000\nreceive.M0 = {}").unwrap();
    let ecu = bench
        .join("send.M0 = { every = '1ms', signals.X = 'step' }")
        .unwrap();
    let mut heard = Vec::new();
    for step in 0..55 {
        bench.network.sample(ecu, &[f64::from(step)]).unwrap();
        heard.extend(bench.step().iter().map(|frame| frame.data()[0]));
    }
    assert_eq!(heard, [0, 13, 27, 40]);
}

#[test]
fn a_bus_at_four_fifths_of_its_rate_loses_nothing_and_reports_its_load() {
    let mut bench = Bench::with(
        &dbc(1..=60),
        "1ms",
        "bitrate = 1000000\nsend.'*'.every = '10ms'",
    )
    .unwrap();
    assert!(
        bench.network.describe()[0].ends_with("load 81.0% of 1000 kbit/s")
            && bench.warnings().is_empty()
    );
    bench.steps(1000);
    let bus = bench.network.close().buses.remove(0);
    assert_eq!(
        (bus.totals.sent, bus.totals.dropped, bus.load),
        (6000, 0, Some(0.81))
    );
}
