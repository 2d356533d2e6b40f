//! Past a limit of `docs/limits.md` the refusal is clear, and needs little memory and CPU time.

use std::{fs::File, process::Command};

use crate::support::{Finished, Workdir};

const CHECK: &str = "check rig.toml";
const LIST: &str = "dbc list a";
const DAVEML: &str = "daveml check a";
const PLANT: &str = "plant.p.model = 'a'";
const TABLE: &str = "measurements.m.file = 'a'";
const SIGNAL: &str = ": 0|8@1+ (1,0) [0|0] \"\" B";

/// Runs a command with 1 GiB of address space and 30 s of CPU time, on endless standard input.
fn capped(arguments: &str, rig: &str, file: &str) -> Finished {
    let dir = Workdir::with_rig(&format!("format = 1\n{rig}"));
    dir.write("a", file);
    let mut command = Command::new("sh");
    command
        .args([
            "-c",
            "ulimit -v 1048576 && ulimit -t 30 && exec \"$@\"",
            "sh",
        ])
        .arg(env!("CARGO_BIN_EXE_hardloop"))
        .args(arguments.split(' '))
        .current_dir(dir.path(""))
        .stdin(File::open("/dev/zero").unwrap());
    command.output().unwrap().into()
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|k| line(k) + "\n").collect()
}

fn dbc(messages: usize, signals: usize) -> String {
    let signals = lines(signals, |k| format!("SG_ S{k} {SIGNAL}"));
    lines(messages, |k| {
        format!("BO_ {} M{k}: 1 A\n{signals}", k + (1 << 31))
    })
}

#[test]
fn an_endless_input_is_refused() {
    let long_line = "\u{feff}".repeat(6000);
    for (arguments, cause) in [
        ("check /dev/zero", "over 64 MiB"),
        ("dbc encode builtin:suspension.dbc -", "over 64 MiB"),
        ("dbc decode builtin:suspension.dbc -", "not text"),
        ("dbc decode builtin:suspension.dbc a", "over 16 KiB"),
        ("replay /dev/zero", "not an MCAP file"),
    ] {
        capped(arguments, "", &long_line).expect(2, cause);
    }
}

#[test]
fn a_rig_past_a_limit_is_refused() {
    let doubling = lines(60, |k| format!("params.p{} = '{{p{k}}} {{p{k}}}'", k + 1));
    let bus = |k| format!("bus.b{k} = {{ dbc = 'a', receive.'*' = {{}} }}");
    for (rig, cause) in [
        (format!("a = [{}]", "1,".repeat(5 << 20)), "over 8 MiB"),
        (format!("a = {}", "[".repeat(81)), "over 80 levels"),
        ("extends = 'rig.toml'".to_owned(), "over 16 deep"),
        (
            lines(10_001, |k| format!("params.p{k} = 1")),
            "at most 10000 parameters",
        ),
        (format!("params.p0 = 'a b'\n{doubling}"), "add over 64 KiB"),
        (
            format!("expression.a = '{}'", "(".repeat(65)),
            "over 64 levels",
        ),
        (
            lines(50_001, |k| format!("expression.e{k} = 1")),
            "at most 50000 blocks",
        ),
        (lines(21, bus), "at most 200000 signals"),
        (
            lines(65, |k| {
                format!("delay.d{k} = {{ input = 't', thread = 't{k}' }}")
            }),
            "at most 64 worker threads",
        ),
        ("step = '0.5ns'".to_owned(), "from 1ns to 60s"),
        ("step = '61s'".to_owned(), "from 1ns to 60s"),
        (
            "delay.d = { input = 't', by = '1001s' }".to_owned(),
            "at most 1000000",
        ),
        (
            "test.sweep.seed = { first = 0, last = 100000 }".to_owned(),
            "1 to 100000 cases",
        ),
    ] {
        capped(CHECK, &rig, &dbc(100, 100)).expect(2, cause);
    }
    let deep = format!("{CHECK} --set {}a=1", "realtime.".repeat(80));
    capped(&deep, "", "").expect(2, "at most 80 parts");
}

#[test]
fn a_model_past_a_limit_is_refused() {
    let idle = |k| format!("points.p{k} = {{ for.i = '1 to 1e5', when = false }}");
    let indices = lines(9, |k| format!("points.p.for.i{k} = '1 to 1'"));
    for (model, cause) in [
        ("include.again.model = 'a'", "over 8 deep"),
        (
            "params.d = 0\n[include.'p{i}']\nfor.i = '1 to 9'\nwhen = 'd < 7'\nmodel = 'a'\nparams.d = 'd + 1'",
            "at most 5000 included parts",
        ),
        (
            "points.p.for = { i = '1 to 1000', j = '1 to 101' }",
            "the most is 100000",
        ),
        (&*indices, "at most 8 indices"),
        (&*lines(6, idle), "at most 500000 copies"),
        (
            "body.'b{i}' = { for.i = '0 to 50000', type = 'point', mass = 1, at = [0, 0, 0] }",
            "at most 50000 bodies",
        ),
        (
            "road.'r{i}' = { for.i = '1 to 1000', type = 'iso-8608', class = 'C', length = 1e4 }",
            "at most 10000000 points of road",
        ),
    ] {
        capped(CHECK, PLANT, &format!("format = 1\n{model}")).expect(2, cause);
    }
}

#[test]
fn a_table_past_a_limit_is_refused() {
    let header = "a,".repeat(10_000);
    for (csv, cause) in [
        (",".repeat(1 << 20), "at most 20000 columns"),
        ("1\n".repeat(4_000_001), "at most 4000000 rows"),
        (
            format!("1{}\n", ",".repeat(199)).repeat(100_001),
            "at most 20000000 cells",
        ),
        (
            format!("{header}\n{}", "1,2\n".repeat(2001)),
            "at most 20000000 cells",
        ),
    ] {
        capped(CHECK, TABLE, &csv).expect(2, cause);
    }
}

#[test]
fn a_dbc_past_a_limit_is_refused() {
    for (text, cause) in [
        (dbc(50_001, 0), "at most 50000 messages"),
        (dbc(1, 10_001), "at most 10000 signals in a message"),
        (dbc(21, 10_000), "at most 200000 signals"),
        (
            "CM_ 1;\n".repeat(100_001),
            "at most 100000 flawed statements",
        ),
    ] {
        capped(LIST, "", &text).expect(2, cause);
    }
}

#[test]
fn xml_past_a_limit_is_refused() {
    let nested = "<a b='/>'>".repeat(200) + &"</a>".repeat(200);
    // Nothing inside an element that URDF ignores is parsed.
    for (root, arguments, when_nested) in [
        ("robot", CHECK, "has no `link`"),
        ("DAVEfunc", DAVEML, "more than 200 deep"),
    ] {
        for (before, inside, cause) in [
            ("", &*nested, when_nested),
            ("", &*"<link/>".repeat(4_000_000), "at most 4000000 tags"),
            (
                "<!DOCTYPE a [<!ENTITY a 'b'>]>",
                "&a;",
                "entities cannot be declared",
            ),
        ] {
            capped(
                arguments,
                PLANT,
                &format!("{before}<{root}>{inside}</{root}>"),
            )
            .expect(2, cause);
        }
    }
    let function = |k| {
        format!(
            "<variableDef varID='v{k}'/><function>{}<dependentVarRef varID='v{k}'/>\
             <functionDefn><griddedTableRef gtID='g'/></functionDefn></function>",
            "<independentVarRef varID='x'/>".repeat(5)
        )
    };
    let shared = format!(
        "<DAVEfunc><variableDef varID='x'/><breakpointDef bpID='b'><bpVals>{}</bpVals></breakpointDef>\
         <griddedTableDef gtID='g'><breakpointRefs>{}</breakpointRefs><dataTable>{}</dataTable></griddedTableDef>{}</DAVEfunc>",
        lines(10, |k| k.to_string()),
        "<bpRef bpID='b'/>".repeat(5),
        "1 ".repeat(100_000),
        lines(51, function)
    );
    capped(DAVEML, "", &shared).expect(2, "at most 5000000 values");
}

/// Work that grew with the square of any of these would pass the caps many times over.
#[test]
fn a_lopsided_file_within_the_limits_is_read() {
    let labelled = |k| format!("BO_ {k} M{k}: 1 A\nSG_ S {SIGNAL}\nVAL_ {k} S T;");
    let same_names = format!("SG_ S {SIGNAL}\n").repeat(10_000);
    for text in [
        format!(
            "VAL_TABLE_ T {};\n{}",
            "1 \"a\" ".repeat(50_000),
            lines(2000, labelled)
        ),
        lines(5, |k| format!("BO_ {k} M{k}: 1 A\n{same_names}")),
        format!("BU_: A\nBA_ \"{}\" 1;\n", "\n".repeat(1 << 20)),
    ] {
        capped(LIST, "", &text).expect(0, "");
    }
    let sum = lines(200_000, |k| format!("a{k} +"));
    let [a, b] = ["a", "b"].map(|letter| letter.repeat(500_000));
    for rig in [
        format!("expression.x = \"\"\"{sum} 1\"\"\""),
        format!("expression = {{ {a} = '{b}' }}"),
    ] {
        capped(CHECK, &rig, "").expect(2, "unknown signal");
    }
    capped(DAVEML, "", &"<a/".repeat(1 << 20)).expect(2, "invalid XML");
}
