//! `hardloop doctor` on whatever host runs the tests.

use std::process::{Command, Output};

use hardloop_core::sys::cpu::{self, Reservation};

use serde_json::Value;

fn doctor(arguments: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hardloop"));
    command.arg("doctor").args(arguments).output().unwrap()
}

fn json(output: &Output) -> Value {
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn the_text_and_the_status_follow_the_findings() {
    let (text, data) = (doctor(&["--for=0s"]), doctor(&["--for=0s", "--json"]));
    let host = &json(&data)["host"];
    let status = if host["tuned"] == true { 0 } else { 1 };
    assert_eq!([text.status.code(), data.status.code()], [Some(status); 2]);
    let text = String::from_utf8(text.stdout).unwrap();
    for finding in host["findings"].as_array().unwrap() {
        for words in ["check", "found", "remedy"]
            .iter()
            .filter_map(|key| finding[key].as_str())
        {
            assert!(text.contains(words), "{words} is not in {text}");
        }
    }
}

#[test]
fn a_core_that_a_rig_is_using_is_left_alone_and_proves_no_step() {
    let core = cpu::online()[0];
    let output = loop {
        let claim = Reservation::new(core);
        let output = doctor(&["--json", "--step=1s", &format!("--cpu={core}")]);
        // A rig that holds the core serves as well, unless it ends before the doctor looks.
        if claim.is_some() || json(&output)["not_measured"].is_string() {
            break output;
        }
    };
    assert!(
        json(&output)["not_measured"]
            .as_str()
            .unwrap()
            .contains("a rig is running")
    );
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn a_core_that_does_not_exist_is_bad_input() {
    let output = doctor(&["--cpu=99999"]);
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("no core 99999"));
}
