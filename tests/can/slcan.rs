use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    time::Duration,
};

use hardloop_can::{
    ClockMode, Interface,
    interface::slcan::{parse_line, write_line},
};

use crate::support::Bench;

pub struct Client(BufReader<TcpStream>);

impl Client {
    pub fn open(bench: &Bench) -> Self {
        let Interface::Slcan(address) = bench.network.interface(bench.rig) else {
            panic!()
        };
        let stream = TcpStream::connect(address).unwrap();
        stream
            .set_read_timeout(Some(Duration::from_secs(60)))
            .unwrap();
        let mut client = Self(BufReader::new(stream));
        client.send("O");
        assert_eq!(client.line().unwrap(), "");
        client
    }

    pub fn send(&mut self, line: &str) {
        write!(self.0.get_mut(), "{line}\r").unwrap();
    }

    /// The next whole line, or `None` once the server has closed.
    pub fn line(&mut self) -> Option<String> {
        let mut line = Vec::new();
        self.0.read_until(b'\r', &mut line).unwrap();
        line.pop_if(|end| *end == b'\r')?;
        Some(String::from_utf8(line).unwrap())
    }

    pub fn rest(mut self) -> Vec<String> {
        std::iter::from_fn(|| self.line()).collect()
    }
}

/// Steps until a client that does not read has cost frames, and returns how many steps that took.
pub fn step_until_stalled(bench: &mut Bench) -> u64 {
    let mut steps = 0;
    loop {
        let bus = bench.network.statistics().buses.remove(0);
        if bus.events.contains_key("transmit_queue_full") && bus.totals.dropped > 0 {
            return steps;
        }
        bench.steps(1000);
        steps += 1000;
        assert!(steps < 100_000_000, "{bus:?}");
    }
}

pub fn served(pace: ClockMode, section: &str) -> Bench {
    let mut bench = Bench::new(&format!("interface = 'slcan://127.0.0.1:0'\n{section}"));
    bench.network.open(pace, || ()).unwrap();
    bench
}

#[test]
fn what_a_web_mux_group_posts_is_no_frame() {
    let bench = served(ClockMode::RealTime, "");
    let (witness, mut browser) = (Client::open(&bench), Client::open(&bench));
    let request = "POST / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\nO\rt1232AABB\r";
    browser.0.get_mut().write_all(request.as_bytes()).unwrap();
    assert_eq!(browser.line(), None);
    drop(bench);
    assert_eq!(witness.rest(), [""; 0]);
}

#[test]
fn every_format_keeps_its_spelling() {
    for (line, frame) in [
        ("t1232AABB", "123#AABB"),
        ("T000000120", "00000012#"),
        ("r7FF8", "7FF#R8"),
        (
            "d1009000102030405060708090A0B",
            "100##0000102030405060708090A0B",
        ),
        ("B18FF00012AABB", "18FF0001##1AABB"),
    ] {
        let (parsed, mut written) = (parse_line(line.as_bytes()).unwrap(), Vec::new());
        write_line(&parsed, &mut written);
        assert_eq!(
            (parsed.to_string(), written),
            (frame.to_owned(), format!("{line}\r").into_bytes())
        );
    }
    for line in [
        "",
        "t",
        "t8001AA",
        "t1232AA",
        "t1231AABB",
        "t12+1AA",
        "T200000000",
        "r1231AA",
    ] {
        assert_eq!(parse_line(line.as_bytes()), None, "{line}");
    }
}

#[test]
fn a_client_a_second_client_and_a_virtual_ecu_share_the_bus() {
    let mut bench = Bench::new("interface = 'slcan://127.0.0.1:0'\nreceive.Command = {}");
    let ecu = bench
        .join("send.State = { every = '1h', values.Gear = 3 }\nreceive.Command = {}")
        .unwrap();
    bench.network.open(ClockMode::RealTime, || ()).unwrap();
    let (mut first, mut second) = (Client::open(&bench), Client::open(&bench));
    bench.step();
    assert_eq!(
        [first.line(), second.line()].map(Option::unwrap),
        ["t10080000033C00000000"; 2]
    );

    first.send("t20027017");
    bench.wait_until(|bench| bench.output(bench.rig, "Command.count") == 1.0);
    assert_eq!(
        [bench.rig, ecu].map(|node| bench.output(node, "Command.Current")),
        [1.0; 2]
    );
    bench.network.close();
    assert_eq!(
        (first.rest(), second.rest()),
        (vec![], vec!["t20027017".to_owned()])
    );
}

#[test]
fn garbage_and_bad_frames_are_counted_and_change_nothing() {
    let mut bench = served(
        ClockMode::RealTime,
        "receive.Command = {}\nreceive.Gain = {}",
    );
    let mut client = Client::open(&bench);
    for line in [
        "hello",
        &"t".repeat(10_000),
        "t200170",
        "t20140000C07F",
        "r2002",
        "t20140000C03F",
    ] {
        client.send(line);
    }
    bench.wait_until(|bench| bench.output(bench.rig, "Gain.Value") == 1.5);
    let bus = bench.network.close().buses.remove(0);
    assert_eq!(
        (
            bus.events["unreadable"],
            bus.receive[0].too_short,
            bus.receive[1].not_finite,
            bus.totals.received
        ),
        (2, 1, 1, 1)
    );
}

#[test]
fn the_free_clock_loses_nothing_and_the_last_frame_is_the_safe_one() {
    let mut bench = served(
        ClockMode::Free,
        "send.Command = { every = '1ms', signals.Current = 'i', safe.Current = -5 }",
    );
    let client = Client::open(&bench);
    let reader = std::thread::spawn(|| client.rest());
    for step in 1..=30_000 {
        bench
            .network
            .sample(bench.rig, &[f64::from(step) * 0.001 - 5.0])
            .unwrap();
        bench.step();
    }
    bench.network.go_safe(0);
    let totals = bench.network.close().totals;
    let expected: Vec<_> = (1..=30_000_u16)
        .chain([0])
        .map(|raw| format!("t2002{:04X}", raw.swap_bytes()))
        .collect();
    assert!(reader.join().unwrap() == expected);
    assert_eq!((totals.sent, totals.dropped), (30_001, 0));
}

#[test]
fn a_client_that_stops_reading_costs_frames_but_never_the_loop() {
    let mut bench = served(ClockMode::RealTime, "send.Large.every = '1ms'");
    let _stalled = Client::open(&bench);
    let due = step_until_stalled(&mut bench);
    bench.steps(1000);
    let totals = bench.network.close().totals;
    assert!(totals.dropped > 0);
    assert_eq!(totals.sent + totals.dropped, due + 1000);
}

#[test]
fn a_port_in_use_is_an_error() {
    let first = served(ClockMode::RealTime, "");
    let mut second = Bench::new(&format!(
        "interface = '{}'",
        first.network.interface(first.rig)
    ));
    assert!(
        second
            .network
            .open(ClockMode::RealTime, || ())
            .unwrap_err()
            .message()
            .contains("in use")
    );
}

#[test]
fn a_setting_that_would_be_ignored_is_refused() {
    let bench = served(ClockMode::RealTime, "");
    let mut client = Client::open(&bench);
    for (command, reply) in [
        ("S6", b'\r'),
        ("M00000000", b'\r'),
        ("mFFFFFFFF", b'\r'),
        ("Z0", b'\r'),
        ("m001FFFFF", 7),
        ("Z1", 7),
        ("S", 7),
    ] {
        client.send(command);
        assert_eq!(client.0.fill_buf().unwrap(), [reply], "{command}");
        client.0.consume(1);
    }
}

#[test]
fn a_client_that_missed_frames_finds_it_in_its_status_flags_once() {
    let mut bench = served(ClockMode::Free, "send.Large.every = '1ms'");
    let (mut slow, mut quick) = (Client::open(&bench), Client::open(&bench));
    while !bench.network.statistics().buses[0]
        .events
        .contains_key("missed_by_client")
    {
        // The quick one is never far behind, so what is missed is the slow one's.
        bench.steps(500);
        assert!((0..500).all(|_| quick.line().is_some()));
    }
    // A reply needs room too, so the frames stop first, and `V` is repeated until one comes back.
    slow.send("C");
    for count in 0.. {
        if count % 100 == 0 {
            slow.send("V");
        }
        if slow.line().unwrap().starts_with('V') {
            break;
        }
    }
    for expected in ["F08", "F00"] {
        slow.send("F");
        let flags = std::iter::from_fn(|| slow.line()).find(|line| line.starts_with('F'));
        assert_eq!(flags.unwrap(), expected);
    }
    quick.send("F");
    assert_eq!(quick.line().unwrap(), "F00");
}
