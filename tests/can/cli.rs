use std::fs;
use std::process::Command;

use crate::support::{DBC, parse, public_dbc_files};

const PROTECTED: &str = r#"BU_: Car Eps
BO_ 256 Speed: 4 Car
 SG_ Vehicle : 0|16@1+ (0.01,0) [0|0] "km/h" Eps
 SG_ Speed_BZ : 16|4@1+ (1,0) [0|0] "" Eps
 SG_ SpeedChecksum : 24|8@1+ (1,0) [0|0] "" Eps
BO_ 512 Angle: 2 Eps
 SG_ Wheel : 0|16@1- (0.1,0) [0|0] "deg" Car
"#;

/// A folder to run `hardloop` in.
pub struct Workdir(pub tempfile::TempDir);

impl Workdir {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let dir = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| dir.write(name, text));
        dir
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// The standard output and error of a command that must end with `status`.
    pub fn run(&self, status: i32, words: &str) -> (String, String) {
        let output = Command::new(env!("CARGO_BIN_EXE_hardloop"))
            .args(words.split(' '))
            .current_dir(&self.0)
            .output()
            .unwrap();
        let [out, error] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{words}\n{out}{error}");
        (out, error)
    }
}

#[test]
fn decode_prints_only_json_with_exact_numbers_and_encode_undoes_it() {
    let large = format!(
        "(1700000000.000001) can0 18FF0001##1{}0100000000002000\n",
        "00".repeat(16)
    );
    let known = format!("{large}(2.500000) can0 300#0409000000000000\n");
    let dir = Workdir::with(&[
        ("a.dbc", DBC),
        (
            "a.log",
            &format!("{known}(3.0) can0 7FF#00\n(4.0) can0 201#0000C07F\n"),
        ),
    ]);
    let (out, error) = dir.run(0, "dbc decode a.dbc a.log");
    let sound = r#"{"t":1700000000.000001,"message":"Large","signals":{"Serial":9007199254740993}}
{"t":2.500000,"message":"Pages","signals":{"Page":4,"Second":9}}
"#;
    assert_eq!(
        out,
        format!(
            "{sound}{}\n",
            r#"{"t":4.000000,"message":"Gain","signals":{"Value":null}}"#
        )
    );
    assert!(
        error.contains("1 frame(s) skipped") && error.contains("0x7FF"),
        "{error}"
    );

    dir.write("a.jsonl", sound);
    assert_eq!(dir.run(0, "dbc encode a.dbc a.jsonl").0, known);
}

#[test]
fn labels_go_both_ways_and_encode_refuses_what_would_be_lost() {
    let dir = Workdir::with(&[
        ("a.dbc", DBC),
        (
            "a.jsonl",
            r#"{"message":"State","signals":{"Gear":"Drive"}}"#,
        ),
    ]);
    dir.write("a.log", &dir.run(0, "dbc encode a.dbc a.jsonl").0);
    assert!(
        dir.run(0, "dbc decode a.dbc a.log --labels")
            .0
            .contains(r#""Gear":"Drive","Temperature":20"#)
    );
    dir.write(
        "a.jsonl",
        "\n{\"message\":\"Pages\",\"signals\":{\"Page\":1,\"Second\":2}}",
    );
    let (out, error) = dir.run(2, "dbc encode a.dbc a.jsonl");
    assert!(
        out.is_empty()
            && error.contains("a.jsonl:2:")
            && error.contains("`Second` is not in this frame"),
        "{error}"
    );
}

#[test]
fn list_shows_each_signal_and_for_a_named_message_its_labels() {
    let dir = Workdir::with(&[("a.dbc", DBC)]);
    let all = dir.run(0, "dbc list a.dbc").0;
    for line in [
        "nodes: Plant, Ecu",
        "0x100 State: 8 bytes, every 10 ms, from Plant",
        "0|16 Intel    signed   ×0.01 [m/s]",
        "if Page is 4",
    ] {
        assert!(all.contains(line), "{all}");
    }
    assert!(dir.run(0, "dbc list a.dbc State").0.contains("3 = Drive"));
    assert!(
        dir.run(2, "dbc list a.dbc Stat")
            .1
            .contains("did you mean `State`?")
    );
}

/// Removes the `# ` before each table of a message, and before its lines that start with `keys`.
fn uncommented(rig: &str, keys: &[&str]) -> String {
    let is_wanted =
        |rest: &&str| rest.starts_with("[bus.") || keys.iter().any(|key| rest.starts_with(key));
    rig.lines()
        .map(|line| {
            format!(
                "{}\n",
                line.strip_prefix("# ").filter(is_wanted).unwrap_or(line)
            )
        })
        .collect()
}

#[test]
fn a_new_rig_runs_names_likely_counters_and_checksums_and_overwrites_nothing() {
    let dir = Workdir::with(&[("a.dbc", PROTECTED)]);
    assert!(
        dir.run(2, "new bench --dbc a.dbc --ecu Esp")
            .1
            .contains("did you mean `Eps`?")
    );
    let summary = dir.run(0, "new bench --dbc a.dbc --ecu Eps").0;
    assert!(
        summary.contains("Speed.Speed_BZ") && summary.contains("Speed.SpeedChecksum"),
        "{summary}"
    );
    assert!(
        dir.run(0, "run bench/rig.toml --clock free")
            .0
            .contains("100 sent")
    );

    let edited = uncommented(
        &dir.read("bench/rig.toml"),
        &[
            "every", "timeout", "counter", "checksum", "signals.", "log ", "Wheel",
        ],
    );
    dir.write("bench/rig.toml", &edited);
    dir.run(0, "run bench/rig.toml --clock free");
    assert!(dir.read("bench/car.log").contains("100#00000F0F"));
    dir.run(2, "run bench/rig.toml --clock free --csv bench/car.log");
    dir.run(2, "new bench --dbc a.dbc --ecu Eps");
    assert_eq!(dir.read("bench/rig.toml"), edited);
}

#[test]
#[ignore = "needs HARDLOOP_TEST_DATA"]
fn a_new_rig_runs_for_every_real_file_and_drops_nothing() {
    for file in public_dbc_files() {
        let (dir, bytes) = (Workdir::with(&[]), fs::read(&file).unwrap());
        fs::write(dir.0.path().join("a.dbc"), &bytes).unwrap();
        let (database, _) = parse(&bytes).unwrap();
        let ecu = database.nodes().iter().min_by_key(|node| {
            database
                .messages()
                .iter()
                .filter(|message| message.senders.contains(node))
                .count()
        });
        dir.run(
            0,
            &format!(
                "new . --dbc a.dbc{}",
                ecu.map_or(String::new(), |ecu| format!(" --ecu {ecu}"))
            ),
        );
        let (out, error) = dir.run(0, "run rig.toml --clock free --for 2s");
        // Their own cycle times are more than their own bit rate carries.
        let is_overloaded = file.ends_with("foobar.dbc") || file.ends_with("issue_168.DBC");
        assert_eq!(error.contains("is overloaded"), is_overloaded, "{error}");
        assert_ne!(
            out.contains(" 0 dropped"),
            is_overloaded,
            "{}\n{out}",
            file.display()
        );
        dir.write(
            "rig.toml",
            &uncommented(
                &dir.read("rig.toml"),
                &["every", "timeout", "counter", "checksum", "source"],
            ),
        );
        dir.run(0, "check rig.toml");
    }
}

const RIG: &str = r#"format = 1
step = "1ms"
[bus.car]
dbc = "a.dbc"
[bus.car.send.Speed]
every = "20ms"
counter = { signal = "Speed_BZ", max = 14 }
checksum = { signal = "SpeedChecksum", method = "xor", init = 0x5A }
"#;

#[test]
fn check_verifies_the_protection_against_a_capture_and_reports_its_cycle_times() {
    let line = |index: u32| {
        format!(
            "(5.{:02}0000) can0 100#{index:02X}00{:02X}{:02X}\n",
            index,
            index % 15,
            0x5A ^ index ^ (index % 15)
        )
    };
    let dir = Workdir::with(&[
        ("a.dbc", PROTECTED),
        ("rig.toml", RIG),
        ("car.log", &(0..100).map(line).collect::<String>()),
        ("other.log", "(1.0) can0 7FF#\n"),
    ]);
    let out = dir.run(0, "check rig.toml --log car.log").0;
    assert!(
        out.contains("100       10.0 ms  checksum right; counter right; the rig has 20 ms")
            && out.contains("% of 500 kbit/s"),
        "{out}"
    );
    for (change, finding) in [
        ("checksum.init=0", "checksum WRONG in 100 frames"),
        ("counter.max=15", "counter WRONG in 6 frames"),
    ] {
        let out = dir
            .run(
                1,
                &format!("check rig.toml --log car=car.log --set bus.car.send.Speed.{change}"),
            )
            .0;
        assert!(out.contains(finding), "{out}");
    }
    assert!(
        dir.run(1, "check rig.toml --log other.log")
            .0
            .contains("not verified: Speed")
    );
    dir.write("rig.toml", &format!("{RIG}[bus.car.receive.Angle]\n"));
    dir.write("unprotected.log", "(1.0) can0 200#0000\n");
    dir.run(1, "check rig.toml --log unprotected.log");
    dir.run(2, "check rig.toml --log a.dbc");
}

#[test]
fn units_convert_between_two_buses_or_are_refused_by_name() {
    let rig = r#"format = 1
step = "1ms"
[bus.model]
interface = "log:model.log"
dbc = "model.dbc"
receive.State = {}
[bus.car]
dbc = "car.dbc"
log = "car.log"
send.Speed = { every = "1ms", signals.Vehicle = "model.State.Speed" }
"#;
    let dir = Workdir::with(&[
        ("model.dbc", DBC),
        ("car.dbc", PROTECTED),
        ("rig.toml", rig),
        ("model.log", "(0.0) can0 100#E803000000000000\n"),
    ]);
    for unit in ["km/h", "kph", "Unit_KiloMeterPerHour"] {
        dir.run(
            0,
            &format!(
                "run rig.toml --clock free --for 5ms --overwrite --set bus.car.send.Speed.units.Vehicle={unit}"
            ),
        );
        // 10 m/s is 36 km/h, and 3600 is 0x0E10.
        assert!(dir.read("car.log").ends_with("100#100E0000\n"), "{unit}");
    }
    let error = dir
        .run(
            2,
            "check rig.toml --set bus.car.send.Speed.signals.Vehicle=model.State.Temperature",
        )
        .1;
    assert!(
        error.contains("`degC`") && error.contains("`km/h`"),
        "{error}"
    );
}
