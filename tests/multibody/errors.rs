//! Mistakes in a model file get the file, the line, the cause and the nearest right name.

use crate::files::BUILT_IN_FILES;
use hardloop_models::multibody::Formulation::Auto;

use crate::support::try_load;

fn built_in(model: &str) -> &'static str {
    let name = format!("{model}.model.toml");
    BUILT_IN_FILES.iter().find(|file| file.0 == name).unwrap().1
}

/// Replaces `right` with `wrong` in a built-in model, and expects an error at that line.
#[track_caller]
fn assert_error_at_line(model: &str, right: &str, wrong: &str, words: &str) {
    let text = built_in(model);
    let line = 1 + text[..text.find(right).expect(right)].matches('\n').count();
    let error = load_error(&text.replacen(right, wrong, 1));
    assert!(
        error.starts_with(&format!("test.model.toml:{line}:")),
        "{error}"
    );
    assert!(error.contains(words), "{error}");
}

#[track_caller]
pub fn load_error(model: &str) -> String {
    try_load(model, "", Auto, 1e-3)
        .err()
        .expect("the model was accepted")
        .to_string()
}

/// Adds each line of `cases` to `model`, and expects an error at that line with those words.
#[track_caller]
pub fn assert_lines_are_refused(model: &str, cases: &[(String, &str)]) {
    let place = format!("test.model.toml:{}:", model.lines().count() + 1);
    for (line, words) in cases {
        let error = load_error(&format!("{model}\n{line}"));
        assert!(
            error.starts_with(&place) && error.contains(words),
            "{error}"
        );
    }
}

#[test]
fn a_misspelt_name_gets_the_nearest_right_one() {
    for (right, wrong, meant) in [
        ("stiffness = 167000", "stifness = 167000", "stiffness"),
        ("centre = \"hub\"", "center = \"hub\"", "centre"),
        ("at = \"lower_ball\"", "at = \"lower_bal\"", "lower_ball"),
        (
            "[\"upper_arm\", \"upright\"]",
            "[\"upper_arm\", \"uprigt\"]",
            "upright",
        ),
        ("\"prismatic\"", "\"prismatc\"", "prismatic"),
        (
            "mass = \"sprung_mass\"",
            "mass = \"sprungmass\"",
            "sprung_mass",
        ),
        ("road = \"road\"", "road = \"2 * raod\"", "road"),
        ("[tyre.tyre]", "[tire.tyre]", "tyre"),
        ("\"equilibrium\"", "\"equilibrum\"", "equilibrium"),
    ] {
        assert_error_at_line(
            "quarter-car",
            right,
            wrong,
            &format!("did you mean `{meant}`?"),
        );
    }
}

#[test]
fn a_wrong_value_is_explained() {
    for (model, right, wrong, words) in [
        (
            "quarter-car",
            "axis = [0, 0, 1]",
            "axis = [0, 0, 0]",
            "no direction",
        ),
        (
            "quarter-car",
            "[0.223, 0.307, 0]",
            "[0.223, 0.307]",
            "planar = true",
        ),
        (
            "quarter-car",
            "damping = 500",
            "damping = -500",
            "0 or more",
        ),
        (
            "quarter-car",
            "[marker.hub]",
            "[marker.wheel]",
            "already a part named `wheel`",
        ),
        (
            "quarter-car",
            "mass = 5.813",
            "mass = 0",
            "`upper_arm` needs a mass",
        ),
        (
            "quarter-car",
            "[4, 7, 4]",
            "[4, 9, 4]",
            "`wheel` has an impossible inertia",
        ),
        (
            "pendulum",
            "[\"ground\", \"bob\"]",
            "[\"bob\", \"bob\"]",
            "two different bodies",
        ),
        ("pendulum", "\"revolute\"", "\"universal\"", "planar model"),
        ("lattice", "\"0 to ny\"", "\"0..ny\"", "such as \"1 to n\""),
        ("lattice", "\"0 to ny\"", "\"0 to ny / 2\"", "whole number"),
        ("lattice", "\"0 to ny\"", "\"0 to 1e9\"", "copies"),
        (
            "lattice",
            "[joint.\"pivot{i}\"]",
            "[joint.pivot]",
            "each index in the name",
        ),
        (
            "lattice",
            "to = \"p{i}_{j}\"",
            "to = \"p{i}_{j + 1}\"",
            "unknown point `p0_6`",
        ),
    ] {
        assert_error_at_line(model, right, wrong, words);
    }
}

#[test]
fn what_would_have_no_effect_is_refused() {
    let wheel = "format = 1
        planar = true
        body.wheel = { mass = 1, centre = [0, 1], inertia = 1 }
        joint.axle = { type = 'revolute', bodies = ['ground', 'wheel'], at = [0, 1] }";
    let tyre = "tyre.t = { body = 'wheel', radius = 1, stiffness = 1, trail = 0.1 }";
    let motor =
        "input.i = {}\nactuator.'m{i}' = { for.i = '1 to 2', joint = 'axle', torque = 'i' }";
    let driven = wheel.replace(", at", ", drive_rate = 1, initial_rate = 2, at");
    for (model, words) in [
        (format!("{wheel}\n{tyre}"), "has no `trail`"),
        (
            format!("{wheel}\nroad.r = {{ type = 'slope', bank = 0.1 }}"),
            "has no `bank`",
        ),
        (
            format!("{wheel}\n{motor}"),
            "`i` is both an index and an input",
        ),
        (driven, "`drive_rate` or `initial_rate`, not both"),
    ] {
        let error = load_error(&model);
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn an_unknown_parameter_is_blamed_on_the_rig() {
    let error = try_load("lattice", "\nangel = 3", Auto, 1e-3)
        .err()
        .unwrap()
        .to_string();
    assert!(
        error.starts_with("rig.toml:2:") && error.contains("`angle`"),
        "{error}"
    );
}

#[test]
fn no_model_with_a_line_missing_panics() {
    for model in ["pendulum", "lattice", "quarter-car"] {
        let lines: Vec<&str> = built_in(model).lines().collect();
        for gone in 0..lines.len() {
            let text = [&lines[..gone], &lines[gone + 1..]].concat().join("\n");
            if let Err(error) = try_load(&text, "", Auto, 1e-3) {
                assert!(error.place().is_some(), "{error}");
            }
        }
    }
}
