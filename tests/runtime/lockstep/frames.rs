//! What ticks carry, and what becomes of the answers.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    process::Child,
    thread,
};

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::{Peer, RIG, Record, answer, build_echo, damping, ended, spawn};
use crate::support::Workdir;

const TWO: &str = "[lockstep.two]\nsocket = 'two'\nbus = 'chassis'\ntimeout = '2min'\n";

fn with_id(ticks: &[(u64, Vec<Record>)], id: u32) -> Vec<&Record> {
    let records = ticks.iter().flat_map(|(_, records)| records);
    records.filter(|record| record.id == id).collect()
}

#[test]
fn programs_run_at_their_own_periods_and_hear_all_but_themselves() {
    let dir = Workdir::with_rig(&format!("{RIG}{TWO}every = '5ms'"));
    let run = spawn(&dir, "");
    let (one, buses, period_ns) = Peer::join(&dir.path("one"));
    assert_eq!((buses, period_ns), (1, 1_000_000));
    let (two, _, period_ns) = Peer::join(&dir.path("two"));
    assert_eq!(period_ns, 5_000_000);
    let two = thread::spawn(|| two.serve(|ms| vec![Record::new(0x300, &[ms as u8])]));
    let one = one.serve(|ms| vec![Record::damping(100 + ms as u16)]);
    let two = two.join().unwrap();
    ended(run).expect(0, "");

    let times = |ticks: &[(u64, _)]| Vec::from_iter(ticks.iter().map(|tick| tick.0 / 1_000_000));
    assert_eq!(times(&one), Vec::from_iter(0..20));
    assert_eq!(times(&two), [0, 5, 10, 15]);
    let counts = |ticks| [0x120, 0x200, 0x300].map(|id| with_id(ticks, id).len());
    assert_eq!((counts(&one), counts(&two)), ([19, 0, 4], [15, 15, 0]));
    // The answer to the tick of 0 is in the step from 1 ms, whose row is that of 2 ms.
    let expected = [7, 7].into_iter().chain(100..119).map(f64::from);
    assert_eq!(damping(&dir), Vec::from_iter(expected));
    let report = dir.json("out.json");
    assert_eq!(report["lockstep"][1]["ticks"], 4);
    assert_eq!(report["lockstep"][1]["frames_received"], 30);
    assert!(!dir.path("one").exists());
}

#[test]
fn a_programs_frames_arbitrate_take_their_time_and_keep_their_order() {
    let rig = RIG.replace(r#"every = "1ms""#, r#"every = "1s", phase = "0s""#);
    let dir = Workdir::with_rig(&format!("{rig}{TWO}"));
    let run = spawn(&dir, "");
    let [one, two] = ["one", "two"].map(|name| Peer::join(&dir.path(name)).0);
    let sent = [(0x700, 1), (0x700, 2), (0x010, 3), (0x700, 4), (0x121, 5)];
    let one = thread::spawn(move || {
        let frames = sent.map(|(id, mark)| Record::new(id, &[mark; 8]));
        one.serve(|ms| if ms == 0 { frames.to_vec() } else { Vec::new() })
    });
    let ticks = two.serve(|_| Vec::new());
    one.join().unwrap();
    ended(run).expect(0, "");

    let heard = Vec::from_iter(ticks.iter().flat_map(|(_, records)| records));
    let ids = Vec::from_iter(heard.iter().map(|record| record.id));
    assert_eq!(ids, [0x010, 0x120, 0x121, 0x700, 0x700, 0x700]);
    assert_eq!([3, 4, 5].map(|index| heard[index].data[0]), [1, 2, 4]);
    // A frame is 55 bits and 10 for each byte, and a bit takes 2 µs.
    let mut end_ns = 0;
    for record in heard {
        end_ns += 2000 * (55 + 10 * record.data.len() as u64);
        assert_eq!(record.time_ns, end_ns);
        let tick = &ticks[end_ns.div_ceil(1_000_000) as usize];
        assert!(tick.1.contains(record));
    }
}

#[test]
fn random_frames_of_every_format_come_back_through_the_c_header_on_their_bus() {
    let more = "[bus.body]\ndbc = 'builtin:suspension.dbc'\n\
                [lockstep.echo]\ncommand = './echo'\nbus = ['body', 'chassis']\ntimeout = '2min'";
    let dir = Workdir::with_rig(&format!("{RIG}{more}"));
    build_echo(&dir);
    let run = spawn(&dir, "--for 3s --set lockstep.one.bus=['chassis','body']");
    let mut random = Pcg64::seed_from_u64(1);
    let mut frame = || {
        let flags = [0, 1, 2, 3, 4, 5, 12, 13][random.random_range(0..8)];
        let lengths = [0, 1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 20, 24, 32, 48, 64];
        let length = lengths[random.random_range(0..if flags < 4 { 9 } else { 16 })];
        let id = 2 * random.random_range(0x180..if flags & 1 == 0 { 0x400 } else { 1 << 28 });
        let data = (0..length).map(|_| if flags & 2 == 0 { random.random() } else { 0 });
        let data = data.collect();
        Record {
            time_ns: 0,
            id,
            bus: random.random_range(0..2),
            flags,
            data,
        }
    };
    let sent = Vec::from_iter((0..1024).map(|_| frame()));
    let (one, ..) = Peer::join(&dir.path("one"));
    let ticks = one.serve(|ms| if ms == 0 { sent.clone() } else { Vec::new() });
    ended(run).expect(0, "joined with 2 bus(es)");

    let key = |it: &Record, shift| (it.bus, it.id + shift, it.flags, it.data.clone());
    let heard = ticks.iter().flat_map(|(_, records)| records);
    let mut heard = Vec::from_iter(heard.filter(|it| it.id >= 0x300).map(|it| key(it, 0)));
    let mut expected = Vec::from_iter(sent.iter().map(|it| key(it, 1)));
    heard.sort();
    expected.sort();
    assert_eq!(heard, expected);
}

#[test]
fn injected_faults_act_on_what_a_program_sends_and_on_what_it_hears() {
    let faults = r#"
        [inject]
        deaf = { message = "chassis.CornerEstimates", kind = "drop", at = "4ms", for = "6ms" }
        late = { message = "chassis.DamperCommand", kind = "delay", by = "3ms", at = "0s" }
    "#;
    let dir = Workdir::with_rig(&format!("{RIG}{faults}"));
    let run = spawn(&dir, "");
    let (one, ..) = Peer::join(&dir.path("one"));
    let ticks = one.serve(|ms| vec![Record::damping(100 + ms as u16)]);
    ended(run).expect(0, "");
    assert_eq!(with_id(&ticks, 0x120).len(), 19 - 6);
    assert!(with_id(&ticks, 0x200).is_empty());
    assert_eq!(damping(&dir)[4..7], [7.0, 100.0, 101.0]);
}

#[test]
fn what_a_full_bus_cannot_take_is_counted() {
    let dir = Workdir::with_rig(RIG);
    let run = spawn(&dir, "--for 3ms --set bus.chassis.bitrate=5000");
    let (one, ..) = Peer::join(&dir.path("one"));
    one.serve(|ms| vec![Record::new(0x700, &[]); if ms < 2 { 1000 } else { 0 }]);
    let out = ended(run).expect(0, "").out;
    assert!(out.contains("that the bus did not take: 976"), "{out}");
}

#[test]
fn a_recording_replays_without_the_program_and_starts_none() {
    let rig = RIG.replace(
        "[lockstep.one]",
        "[lockstep.one]\ncommand = 'touch started; while [ ! -e done ]; do sleep 0.05; done'",
    );
    for record in ["--record run.mcap", "--record parts --segment 500ms"] {
        let dir = Workdir::with_rig(&rig);
        dir.hardloop("check rig.toml").expect(0, "");
        assert!(!dir.path("started").exists());
        let run = spawn(&dir, &format!("--for 4s {record}"));
        let (one, ..) = Peer::join(&dir.path("one"));
        // Bursts that outlast their period keep frames waiting wherever a segment begins.
        one.serve(|ms| match ms % 20 {
            0 => Vec::from_iter((0..85).map(|index| Record::damping(ms as u16 + index))),
            _ => Vec::new(),
        });
        dir.write("done", "");
        ended(run).expect(0, "");
        std::fs::remove_file(dir.path("started")).unwrap();

        if let Ok(parts) = std::fs::read_dir(dir.path("parts")) {
            let parts = Vec::from_iter(parts.map(|part| part.unwrap().file_name()));
            assert!(parts.len() > 1);
            for part in parts {
                let out = dir.hardloop(&format!("replay parts/{}", part.display()));
                assert!(out.expect(0, "").out.contains("agree in every bit"));
            }
        } else {
            dir.hardloop("replay run.mcap --csv again.csv")
                .expect(0, "");
            assert_eq!(dir.read("again.csv"), dir.read("out.csv"));
            dir.hardloop("export run.mcap --candump out.log")
                .expect(0, "");
            let received = &dir.json("out.json")["frames"]["received"];
            assert_eq!(dir.read("out.log").matches(" 200#").count(), *received);
        }
        assert!(!dir.path("started").exists());
    }
}

/// Starts the rig in real time, with a client on its bus that has sent the frame 0x555.
fn on_slcan(dir: &Workdir) -> (Child, BufReader<TcpStream>) {
    let options = "--for forever --set bus.chassis.interface=slcan://127.0.0.1:0";
    let mut run = dir.command(&format!("run rig.toml {options}"));
    let mut run = run.spawn().unwrap();
    let mut lines = BufReader::new(run.stderr.take().unwrap()).lines();
    let line = lines.find(|line| line.as_ref().unwrap().contains("slcan://"));
    let line = line.unwrap().unwrap();
    let address = line.split_once("slcan://").unwrap().1.split(": ").next();
    let mut client = BufReader::new(TcpStream::connect(address.unwrap()).unwrap());
    client.get_mut().write_all(b"O\rt5551AB\r").unwrap();
    client.read_until(b'\r', &mut Vec::new()).unwrap();
    thread::spawn(move || lines.count());
    (run, client)
}

#[test]
fn ticks_carry_the_frames_of_an_outside_interface_in_real_time() {
    let dir = Workdir::with_rig(RIG);
    let (mut run, client) = on_slcan(&dir);
    let (mut one, ..) = Peer::join(&dir.path("one"));
    loop {
        let (time_ns, records) = one.tick().unwrap();
        let Some(heard) = records.iter().find(|record| record.id == 0x555) else {
            one.write(&answer(time_ns, &[]));
            continue;
        };
        assert_eq!((heard.time_ns, &heard.data[..]), (time_ns, &[0xAB][..]));
        one.write(&answer(
            time_ns,
            &[1, 2, 3].map(|n| Record::new(0x556, &[n])),
        ));
        break;
    }
    let frames = client.split(b'\r').map(Result::unwrap);
    let ours = frames.filter(|line| line.starts_with(b"t556")).take(3);
    assert_eq!(Vec::from_iter(ours), [b"t556101", b"t556102", b"t556103"]);
    drop(one);
    assert_eq!(run.wait().unwrap().code(), Some(3));
}

#[test]
fn frames_that_wait_for_an_outside_interface_keep_their_order() {
    let dir = Workdir::with_rig(RIG);
    let (mut run, client) = on_slcan(&dir);
    let (mut one, ..) = Peer::join(&dir.path("one"));
    let mut reply = |records: &[Record]| {
        let (time_ns, _) = one.tick().unwrap();
        one.write(&answer(time_ns, records));
    };
    // The client reads nothing yet, and this is more than its socket holds.
    for tick in 0..80_u32 {
        let numbered = (1001 * tick..1001 * (tick + 1)).map(|number| Record {
            flags: 4,
            ..Record::new(0x556, &number.to_be_bytes().repeat(16))
        });
        reply(&Vec::from_iter(numbered));
    }
    let reader = thread::spawn(move || {
        let lines = client.split(b'\r').map(Result::unwrap);
        let lines = lines.map(|line| String::from_utf8(line).unwrap());
        let ours = (lines.take_while(|line| !line.starts_with("t557")))
            .filter(|line| line.starts_with("d556"));
        Vec::from_iter(ours.map(|line| u32::from_str_radix(&line[5..13], 16).unwrap()))
    });
    while !reader.is_finished() {
        reply(&[Record::new(0x557, &[])]);
    }
    let numbers = reader.join().unwrap();
    assert_eq!(numbers[..1001], Vec::from_iter(0..1001));
    assert_eq!(numbers.windows(2).find(|pair| pair[0] >= pair[1]), None);
    drop(one);
    assert_eq!(run.wait().unwrap().code(), Some(3));
}
