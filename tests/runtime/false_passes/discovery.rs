//! Test files that could be left out unnoticed.

use super::bench;

#[test]
fn in_a_folder_a_file_that_looks_like_a_test_must_load() {
    for text in [
        "format = 1\nextend = 'rig.toml'\nduration = '1s'",
        "format = 1\nduration = '1s'\n[chek.c]\nalways = 't'",
        "fromat = 1\n[checks.c]\nalways = 't'",
        "extends = 'rig.toml'",
        "format = 1\n[bus.car]\ndbc = 'car.dbc'\ncheck.c.always = 't'",
    ] {
        let dir = bench("check.c.always = 't >= 0'");
        dir.write(
            "ruff.toml",
            "extend = '../ruff.toml'\n[format]\nquote-style = 'single'",
        );
        dir.hardloop("test .").expect(0, "");
        dir.write("misspelt.toml", text);
        dir.hardloop("test .").expect(2, "misspelt.toml");
    }
}

#[test]
fn every_report_carries_the_warnings_and_the_files_that_were_left_out() {
    let dir = bench(
        "bus.car.receive.FanState.safe.Duty = 0\ncheck.c.always = 'car.FanState.Duty == 40'\n\
         inject.cut = { message = 'car.FanState', kind = 'wrong-length', length = 0, at = '0.5s', frames = 1 }",
    );
    dir.write(
        "bare.toml",
        "format = 1\naction.a = { at = '1s', stop = true }",
    );
    let ended = dir
        .hardloop("test . --junit junit.xml --html page.html")
        .expect(0, "");
    for report in [
        ended.out + &ended.err,
        dir.read("junit.xml"),
        dir.read("page.html"),
    ] {
        for words in [
            "has no `timeout`",
            "refused as too short",
            "bare.toml` has no check",
        ] {
            assert!(report.contains(words), "{words}: {report}");
        }
    }
    for report in ["junit.xml", "page.html"] {
        assert!(dir.read(report).contains("judged from 0.0"));
    }
}
