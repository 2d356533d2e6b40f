//! Trims and modes: the University of Minnesota's manual (Russell, 2003), and Stevens and Lewis.

use hardloop::rig::Recipe;
use hardloop_models::{flight::Flight, linear::Mode};

use crate::files::public_data;
use crate::support::{assert_digits, assert_near, f16, hardloop};

fn flight(recipe: Recipe) -> Flight {
    recipe.flight(None, &[], false).unwrap().0
}

fn value(flight: &mut Flight, name: &str) -> f64 {
    let values = flight.summary();
    values
        .iter()
        .find(|value| value.name == name)
        .unwrap()
        .value
}

#[track_caller]
fn assert_trim(flight: &mut Flight, printed: &[(&str, &str)]) {
    for (name, printed) in printed {
        assert_digits(name, value(flight, name), printed);
    }
}

fn mode(flight: &mut Flight, states: &[&str], name: &str) -> Mode {
    let modes = flight.linearize(states, &[]).unwrap().modes;
    let found = modes.iter().find(|mode| mode.name == name);
    found
        .unwrap_or_else(|| panic!("no {name} in {modes:?}"))
        .clone()
}

/// The short period, phugoid, dutch roll, roll and spiral, as real and imaginary parts.
#[track_caller]
fn assert_modes(flight: &mut Flight, printed: &str) {
    let mut printed = printed.split_whitespace();
    for name in ["short period", "phugoid", "dutch roll", "roll", "spiral"] {
        let is_lateral = name.contains("roll") || name == "spiral";
        let found = mode(
            flight,
            &[if is_lateral {
                "lateral"
            } else {
                "longitudinal"
            }],
            name,
        );
        assert_digits(name, found.real, printed.next().unwrap());
        if found.imaginary != 0.0 {
            assert_digits(name, found.imaginary, printed.next().unwrap());
        }
    }
    assert_eq!(printed.next(), None);
}

fn doublet_with_tables() -> Recipe {
    Recipe::new("f16-doublet").set("tables", public_data("tp1538"))
}

#[test]
#[ignore = "needs HARDLOOP_TEST_DATA"]
fn the_universitys_high_fidelity_trim_and_modes() {
    let recipe = doublet_with_tables();
    let flight = &mut flight(recipe.set("university", true));
    assert_trim(
        flight,
        &[
            ("thrust", "2109.41287"),
            ("elevator", "-2.24415"),
            ("alpha", "4.53071"),
        ],
    );
    assert_trim(
        flight,
        &[
            ("aileron", "-0.09358"),
            ("rudder", "0.09447"),
            ("flap", "6.28161"),
        ],
    );
    assert_modes(
        flight,
        "-0.77811 0.7288  -0.00358 0.06835  -0.31526 2.5225  -2.0905  -0.01698",
    );
    let with_flap = mode(flight, &[], "short period");
    assert_digits("with the flap", with_flap.real, "-0.774");
    assert_digits("with the flap", with_flap.imaginary, "1.305");
}

#[test]
#[ignore = "needs HARDLOOP_TEST_DATA"]
fn the_exact_trim_of_the_tables_has_side_slip() {
    let recipe = doublet_with_tables();
    let flight = &mut flight(recipe);
    assert_trim(
        flight,
        &[
            ("thrust", "2110.88207"),
            ("elevator", "-2.23596"),
            ("alpha", "4.53898"),
        ],
    );
    assert_trim(
        flight,
        &[
            ("beta", "-0.38810"),
            ("aileron", "0.09344"),
            ("rudder", "-0.79974"),
        ],
    );
}

/// The built-in F-16 with NASA's files of the low-fidelity model.
fn low_fidelity(params: &str, keys: &str) -> Recipe {
    let folder = public_data("daveml/f16");
    let files =
        format!("daveml = '{folder}/F16_aero.dml', engine_daveml = '{folder}/F16_prop.dml'");
    f16(&format!("params = {{ {files}, {params} }}\n{keys}"))
}

fn stevens_and_lewis(cg: f64, speed: f64, extrapolate: bool) -> Recipe {
    let params = format!("mass = '1 / 0.00157', cg = {cg}, extrapolate = {extrapolate}");
    low_fidelity(
        &params,
        &format!("trim = {{ altitude = 0, speed = {speed} }}"),
    )
}

#[test]
#[ignore = "needs HARDLOOP_TEST_DATA"]
fn the_universitys_low_fidelity_trim_and_modes() {
    let folder = public_data("daveml/f16");
    let (own, built_in) = (
        crate::support::Folder::new(),
        hardloop("show f16.model.toml", &[]).out,
    );
    // The university has no engine momentum. Its scaling of the aileron changes neither table.
    own.write(
        "f16.model.toml",
        &built_in.replace("if(university, 0, 160)", "0"),
    );
    let rig = format!(
        "format = 1\n[plant.jet]\nmodel = 'f16.model.toml'\ntrim = {{ altitude = 15000, speed = 500 }}\n\
         params = {{ daveml = '{folder}/F16_aero.dml', command = 'thrust' }}"
    );
    let flight = &mut flight(Recipe::new(own.write("rig.toml", &rig)));
    assert_trim(
        flight,
        &[
            ("thrust", "2120.6214"),
            ("elevator", "-2.4607"),
            ("alpha", "4.4655"),
        ],
    );
    assert_trim(flight, &[("aileron", "0.00000"), ("rudder", "0.00000")]);
    assert_modes(
        flight,
        "-0.76215 1.2051  -0.00390 0.08437  -0.31981 2.7408  -2.1202  -0.01126",
    );
}

#[test]
#[ignore = "needs HARDLOOP_TEST_DATA"]
fn stevens_and_lewis_sixteen_trims() {
    let rows = "130 .816 45.6 20.1    140 .736 40.3 -1.36   150 .619 34.6 .173    170 .464 27.2 .621
                200 .287 19.7 .723    260 .148 11.6 -.090   300 .122 8.49 -.591   350 .107 5.87 -.539
                400 .108 4.16 -.591   440 .113 3.19 -.671   500 .137 2.14 -.756   540 .160 1.63 -.798
                600 .200 1.04 -.846   640 .230 .742 -.871   700 .282 .382 -.900   800 .378 -.045 -.943";
    for row in rows.split_whitespace().collect::<Vec<_>>().chunks(4) {
        let recipe = stevens_and_lewis(0.35, row[0].parse().unwrap(), row[0] == "130");
        assert_trim(
            &mut flight(recipe),
            &[
                ("throttle", row[1]),
                ("alpha", row[2]),
                ("elevator", row[3]),
            ],
        );
    }
    let clamped = stevens_and_lewis(0.35, 130.0, false).flight(None, &[], true);
    let error = clamped.unwrap_err().to_string();
    assert!(
        error.contains("`alpha` is at its upper limit of 45 deg"),
        "{error}"
    );
}

#[test]
#[ignore = "needs HARDLOOP_TEST_DATA"]
fn stevens_and_lewis_modes() {
    let recipe = stevens_and_lewis(0.30, 502.0, false);
    let forward = &mut flight(recipe);
    assert_trim(forward, &[("throttle", "0.1485"), ("elevator", "-1.931")]);
    let longitudinal = &["speed", "alpha", "pitch", "q"][..];
    let assert_mode = |found: &Mode, real: f64, imaginary: f64| {
        let part = (found.real - real).hypot(found.imaginary - imaginary) / real.hypot(imaginary);
        eprintln!("{}: {:.4}%", found.name, 100.0 * part);
        assert!(part < 1e-3, "{found:?}");
    };
    for (states, name, real, imaginary) in [
        (longitudinal, "short period", -1.2039, 1.4922),
        (longitudinal, "phugoid", -0.00873, 0.07396),
        (&["lateral"], "dutch roll", -0.4399, 3.2203),
        (&["lateral"], "roll", -3.601, 0.0),
        (&["lateral"], "spiral", -0.01283, 0.0),
    ] {
        assert_mode(&mode(forward, states, name), real, imaginary);
    }
    let unstable = flight(stevens_and_lewis(0.35, 502.0, false)).linearize(longitudinal, &[]);
    let (modes, published) = (
        unstable.unwrap().modes,
        [(-1.912, 0.0), (-0.1507, 0.1153), (0.09755, 0.0)],
    );
    assert_eq!(modes.len(), published.len());
    for (found, (real, imaginary)) in modes.iter().zip(published) {
        assert_mode(found, real, imaginary);
    }
}

#[test]
#[ignore = "needs HARDLOOP_TEST_DATA"]
fn stevens_and_lewis_derivative_case() {
    let initial = "[plant.jet.initial]
        speed = 500\nalpha = 'degrees(0.5)'\nbeta = 'degrees(-0.2)'\nnorth = 1000\neast = 900\naltitude = 10000
        roll = 'degrees(-1)'\npitch = 'degrees(1)'\nyaw = 'degrees(-1)'
        p = 'degrees(0.7)'\nq = 'degrees(-0.8)'\nr = 'degrees(0.9)'
        power = 90\nthrottle = 0.9\nelevator = 20\naileron = -15\nrudder = -20";
    let recipe = low_fidelity("mass = '1 / 0.00157', cg = 0.4", initial);
    let states = "north east altitude roll pitch yaw speed alpha beta p q r power";
    let states: Vec<&str> = states.split(' ').collect();
    let published = [
        342.4439,
        -266.7707,
        248.1241,
        2.505734,
        0.325082,
        2.145926,
        -75.23724,
        -0.8813491,
        -0.475999,
        12.62679,
        0.9649671,
        0.5809759,
        -58.68999_f64,
    ];
    let rates = flight(recipe).linearize(&states, &[]).unwrap().rates;
    for ((name, found), expected) in states.iter().zip(rates).zip(published) {
        eprintln!("{name}: {:.4}%", 100.0 * (found / expected - 1.0));
        assert_near(name, found, expected, 3e-3 * expected.abs());
    }
}

#[test]
fn the_polynomial_trims_as_an_independent_program_does() {
    let flight = &mut flight(Recipe::new("f16-doublet"));
    assert_trim(
        flight,
        &[
            ("thrust", "1487.17299"),
            ("elevator", "-3.34389"),
            ("alpha", "3.65075"),
        ],
    );
    assert_modes(
        flight,
        "-0.78799 1.20138  -0.00263 0.08374  -0.2939 3.07104  -2.13197  -0.00747",
    );
    let by_throttle = hardloop("trim f16 --json", &[]).json();
    assert_digits(
        "throttle",
        by_throttle["values"]["throttle"].as_f64().unwrap(),
        "0.14579",
    );
    assert_eq!(by_throttle["units"]["thrust"], "lbf");
}

#[test]
fn the_command_prints_tables() {
    let trim = hardloop("trim f16 --climb -3 --turn-rate 5 --speed 600", &[]).out;
    let row = |name: &str| {
        trim.lines()
            .find(|line| line.starts_with(name))
            .unwrap()
            .to_owned()
    };
    assert!(
        row("flight_path").ends_with(" -3.00000 deg") && row("speed").ends_with(" 600.00000 ft/s"),
        "{trim}"
    );
    let linear = hardloop("linearize f16-doublet --states longitudinal", &[]).out;
    assert!(
        linear.contains("short period") && linear.contains("-0.78799 ± 1.2014j"),
        "{linear}"
    );
}
