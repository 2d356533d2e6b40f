//! Files as people, Windows and spreadsheets save them: each gives the clean file's result, or a
//! message that names the cause.

use std::fs;

use crate::support::{Finished, Workdir};

const RIG: &str =
    "format = 1\nstep = '1ms'\n[expression]\na = { value = '2.0 * t', unit = 'm/s²' }\n";
const MODEL: &str = "format = 1\nplanar = true\n[body.rod]\ntype = 'bar'\nmass = 1.0\nfrom = [0, 0]\nto = [1, 0]\n\
    [joint.pivot]\ntype = 'revolute'\nbodies = ['ground', 'rod']\nat = [0, 0]\n";
const CSV: &str = "t,speed,on\n0,1.5,0\n0.001,1250.25,1\n";
const DBC: &str = "BU_: A B\nBO_ 1 M: 1 A\n SG_ S : 0|8@1+ (0.5,0) [0|0] \"°C\" B\n";
const CANDUMP: &str = "(0.100000) can0 200#010203\n(0.200000) can0 200#040506\n";
const ASC: &str = "base hex timestamps absolute\n0.100000 1 200 Rx d 3 01 02 03\n0.200000 1 200 Rx d 3 04 05 06\n";
const URDF: &str = r#"<?xml version="1.0"?>
<robot name="r"><link name="a"/>
<link name="b"><inertial><origin xyz="1.0 0 0"/><mass value="1"/><inertia ixx="1" iyy="1" izz="1"/></inertial></link>
<joint name="j" type="continuous"><parent link="a"/><child link="b"/><axis xyz="0 1 0"/></joint>
</robot>
"#;
const DAVEML: &str = r#"<?xml version="1.0"?>
<DAVEfunc><variableDef varID="x" initialValue="0.5"/><variableDef varID="y"/>
<function><independentVarPts varID="x">0, 1.0</independentVarPts><dependentVarPts varID="y">2, 4</dependentVarPts></function>
<checkData><staticShot name="s"><checkOutputs><signal><varID>y</varID><signalValue>3</signalValue></signal></checkOutputs></staticShot></checkData>
</DAVEfunc>
"#;

/// What reads the file `FILE`: a rig's text, or else a command.
#[derive(Clone, Copy)]
enum Use {
    Rig(&'static str),
    Command(&'static str),
}

/// A clean file, and what reads it.
type Kind = (&'static str, Use);

const PLANT: Use = Use::Rig("plant.p.model = 'FILE'");
const DECODE: Use = Use::Command("dbc decode builtin:suspension.dbc FILE");
const A_RIG: Kind = (RIG, Use::Rig("extends = 'FILE'"));
const A_MODEL: Kind = (MODEL, PLANT);
const A_CSV: Kind = (
    CSV,
    Use::Rig("measurements.m.file = 'FILE'\noutput = { v = 'm.speed', on = 'm.on' }"),
);
const A_DBC: Kind = (DBC, Use::Command("dbc list FILE"));
const A_CANDUMP: Kind = (CANDUMP, DECODE);
const AN_ASC: Kind = (ASC, DECODE);
const A_URDF: Kind = (URDF, PLANT);
const A_DAVEML: Kind = (DAVEML, Use::Command("daveml check FILE"));
const RUN: &str = "run rig.toml --clock free --for 2ms --csv /dev/stdout";

/// The file has spaces and accents in its path, and a rig names it as on Windows.
fn read(reader: Use, bytes: &[u8]) -> Finished {
    const PATH: &str = "Prüf stand/é 1";
    let dir = Workdir::new();
    fs::create_dir(dir.path("Prüf stand")).unwrap();
    fs::write(dir.path(PATH), bytes).unwrap();
    let mut command = match reader {
        Use::Rig(body) => {
            let body = body.replace("FILE", &PATH.replace('/', "\\"));
            dir.write("rig.toml", &format!("format = 1\n{body}"));
            dir.command(RUN)
        }
        Use::Command(words) => {
            let mut command = dir.command(words.trim_end_matches("FILE"));
            command.arg(PATH);
            command
        }
    };
    command.output().unwrap().into()
}

fn changed(clean: &str, from: &str, to: &str) -> String {
    assert!(clean.contains(from), "{from}");
    clean.replace(from, to)
}

#[test]
fn every_kind_of_file_reads_the_same_however_it_is_saved() {
    fn utf16(text: &str) -> impl Iterator<Item = u16> {
        "\u{feff}".encode_utf16().chain(text.encode_utf16())
    }
    type Save = fn(&str) -> Vec<u8>;
    let ways: [(&str, Save); 9] = [
        ("marked", |it| format!("\u{feff}{it}").into()),
        ("marked twice", |it| format!("\u{feff}\u{feff}{it}").into()),
        ("CRLF", |it| it.replace('\n', "\r\n").into()),
        ("CR", |it| it.replace('\n', "\r").into()),
        ("empty rows", |it| {
            format!("\n{}", it.replace('\n', " \n\n")).into()
        }),
        ("Ctrl-Z", |it| format!("{it}\x1a").into()),
        ("Latin-1", |it| it.chars().map(|c| c as u8).collect()),
        ("UTF-16LE", |it| {
            utf16(it).flat_map(u16::to_le_bytes).collect()
        }),
        ("UTF-16BE", |it| {
            utf16(it).flat_map(u16::to_be_bytes).collect()
        }),
    ];
    for (clean, reader) in [
        A_RIG, A_MODEL, A_CSV, A_DBC, A_CANDUMP, AN_ASC, A_URDF, A_DAVEML,
    ] {
        let expected = read(reader, clean.as_bytes()).expect(0, "").out;
        assert!(expected.lines().count() > 1, "{expected}");
        for (way, save) in ways {
            let ended = read(reader, &save(clean));
            assert_eq!(ended.out, expected, "{way}: {clean}{}", ended.err);
        }
    }
}

#[test]
fn other_spellings_give_the_clean_result() {
    for ((clean, reader), from, to) in [
        (A_RIG, "1ms", "1 ms"),
        (A_RIG, "2.0", "2"),
        (A_MODEL, "1.0", "1"),
        (
            A_CSV,
            CSV,
            "Drive;;\n;;\nt;speed;on\n0;1,5;0\n;;\n0,001;1.250,25;1\n",
        ),
        (A_CSV, "t,speed,on", "2024,run 3\nt,speed,on"),
        (A_CSV, "t,speed,on", "Time,SPEED,On,"),
        (A_CSV, "on\n", "on\ns,furlong/d,bool\n"),
        (
            A_CSV,
            ",0\n0.001,1250.25,1",
            ",FALSE\n\u{feff}0.001,1250.25,TRUE",
        ),
        (AN_ASC, "0.", "0,"),
        (A_URDF, "1.0", " 1"),
        (A_URDF, "?>", "?><!DOCTYPE robot>"),
        (A_DAVEML, "0, 1.0", "0\t1"),
    ] {
        let ended = read(reader, changed(clean, from, to).as_bytes());
        let expected = read(reader, clean.as_bytes()).expect(0, "").out;
        assert_eq!(ended.out, expected, "{to}: {}", ended.err);
    }
    let csv = read(A_CSV.1, CSV.as_bytes()).out;
    assert!(csv.starts_with("t,v,on\n0.0,1.5,0.0\n0.001,1250.25,1.0\n"));
}

#[test]
fn what_cannot_be_read_is_refused_with_its_cause() {
    for ((clean, reader), from, to, cause) in [
        (A_RIG, RIG, " \n", "1:1: this file is empty"),
        (A_RIG, "'1ms'", "“1ms”", "straight quotes"),
        (A_RIG, "step =", "step\u{a0}=", "no plain one"),
        (A_RIG, "1ms", "0,5ms", "decimal point"),
        (A_RIG, "2.0", "2,0", "decimal point"),
        (A_RIG, "2.0 *", "2 −", "use `-` for a minus"),
        (A_MODEL, "1.0", "1,0", "decimal point"),
        (
            A_MODEL,
            "planar",
            "description = \"C:\\models\"\nplanar",
            "path with `/`",
        ),
        (
            A_CSV,
            CSV,
            "t,speed,on\n0,,1\n1,,1\n",
            "1:3: the column `speed` is empty",
        ),
        (
            A_CSV,
            CSV,
            "t;speed;on\n0;950;1\n1;1.250;1\n",
            "3:3: `1.250` could be 1.25 or 1250",
        ),
        (
            A_CSV,
            CSV,
            "t\tspeed\ton\n0\t1,250\t1\n",
            "could be 1250 or 1.25",
        ),
        (
            A_CSV,
            CSV,
            "t,speed,on\n0,\"1,250\",1\n",
            "could be 1250 or 1.25",
        ),
        (
            A_CSV,
            CSV,
            "t;speed;on\n0.5;1,250;0,5\n",
            "could be 1250 or 1.25",
        ),
        (A_CSV, CSV, "PK\x03\x04\0", "save a workbook's sheet as CSV"),
        (
            AN_ASC,
            "0.100000",
            "0.1O0000",
            ":2: the time is not a number",
        ),
        (A_URDF, URDF, "", "this file is empty"),
        (A_URDF, URDF, "<robot/>", "the robot has no `link`"),
        (A_URDF, "1.0", "1,0", "expected 3 numbers"),
        (A_DAVEML, DAVEML, "", "this file is empty"),
    ] {
        read(reader, changed(clean, from, to).as_bytes()).expect(2, cause);
    }
    let dir = Workdir::with_rig("format = 1\nplant.p.model = \"data\\robot.urdf\"");
    for (arguments, cause) in [
        ("rig.toml", "`\\` starts an escape"),
        ("lattice --set angle=1,5", "decimal point"),
        ("lattice --set ny=0", "its range \"1 to ny\" is 1 to 0"),
        (
            "f16-doublet --set altitude=-1e6",
            "from -16000 to 140000 ft",
        ),
    ] {
        dir.hardloop(&format!("check {arguments}")).expect(2, cause);
    }
}

#[test]
fn a_misspelling_that_urdf_ignores_is_warned_of() {
    for (from, to, help) in [
        ("<origin", "<orgin", "did you mean `origin`?"),
        ("<axis", "<Axis", "did you mean `axis`?"),
        ("xyz=\"1.0", "xzy=\"1.0", "did you mean `xyz`?"),
    ] {
        read(PLANT, changed(URDF, from, to).as_bytes()).expect(0, help);
    }
    let extended = changed(URDF, "</robot>", "<gazebo><orgin/></gazebo></robot>");
    assert!(
        !read(PLANT, extended.as_bytes())
            .expect(0, "")
            .err
            .contains("ignored")
    );
}

#[test]
fn a_table_may_have_columns_of_text_and_empty_ones() {
    let reader = Use::Rig("measurements.m.file = 'FILE'");
    let ended = read(reader, b"t,note,v,spare,\n0,start,1,,\n").expect(0, "");
    assert!(ended.out.starts_with("t,m.t,m.t.count,m.v,m.v.count\n"));
}

#[test]
fn a_dbc_gets_one_warning_of_each_kind() {
    let flaws: String = (2..302).map(|id| format!("CM_ BO_ {id} \"\";\n")).collect();
    let dbc = format!("{DBC}{flaws}BO_ 4096 Long: 1 A\n");
    let brief = read(A_DBC.1, dbc.as_bytes())
        .expect(0, "(299 more like it")
        .expect(0, "lacks the flag");
    let full = read(Use::Command("dbc list --warnings FILE"), dbc.as_bytes());
    assert_eq!(
        [brief, full].map(|it| it.err.matches("warning: ").count()),
        [2, 301]
    );
}

#[test]
fn a_file_s_text_is_no_escape_code_and_no_formula() {
    let dir = Workdir::with_rig(
        "format = 1\ndescription = \"a\\u001b[2J\\u202eb\"\noutput = { '=1+1' = 't', \"\\u001b;@\" = 't' }",
    );
    let described = dir.hardloop("check rig.toml").out;
    assert!(described.starts_with("a\u{fffd}[2J\u{fffd}b\n"));
    let ended = dir.hardloop(RUN).expect(0, "");
    assert!(
        ended.out.starts_with("t,'=1+1,\"\u{fffd};@\"\n"),
        "{}",
        ended.out
    );
    assert!(!ended.err.contains('\x1b'));

    dir.write("rig.toml", "format = 1\noutput.\"a\\u009b\" = 't'");
    let report = dir.hardloop("run rig.toml --for 1ms --report -").out;
    assert!(report.contains(r#""a\u009b""#), "{report}");
}

#[test]
fn a_table_that_may_be_misread_is_refused() {
    let dir = Workdir::with_rig(
        "format = 1\nstimulus.s = { shape = 'profile', file = 'a.csv', column = 'v' }",
    );
    dir.write("a.csv", "t,v,Force, front\n0,1,2\n1,2,3\n");
    dir.hardloop("check rig.toml")
        .expect(2, "4 names, and no row over 3 cells");
    dir.write("a.csv", "n,v\n0,1\n1,2\n");
    dir.hardloop("check rig.toml")
        .expect(2, "as with `time = \"n\"`");
    let ended = dir.hardloop("run rig.toml --clock free --for 1s --csv - --set stimulus.s.time=n");
    assert!(ended.out.ends_with("1.0,2.0\n"), "{}", ended.err);
}

#[test]
fn a_test_in_a_folder_is_not_passed_over_for_its_spelling() {
    let dir = Workdir::with_rig("format = 1\nduration = '1ms'\ncheck.it.always = 't < 1'");
    dir.write(
        "LATE.TOML",
        "format = 1\nduration = '1ms'\ncheck.it.always = 't > 1'",
    );
    dir.hardloop("test .").expect(1, "");
    dir.write(
        "LATE.TOML",
        "format = 1\nduration = '1ms'\nchecks.it.always = 't > 1'",
    );
    dir.hardloop("test .").expect(2, "did you mean `check`?");
}
