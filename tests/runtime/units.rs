//! Units follow through formulas, and a unit in doubt is refused.

use std::f64::consts::PI;

use hardloop::{input::Result, rig::Recipe};
use proptest::prelude::*;

use crate::support::{Workdir, recipe, trace};

/// Each reader, which is a signal of a message, and its unit.
const READERS: [(&str, &str); 9] = [
    ("ms", "m/s"),
    ("kmh", "km/h"),
    ("rad", "rad"),
    ("deg", "deg"),
    ("rate", "rad/s"),
    ("kelvin", "K"),
    ("fahrenheit", "degF"),
    ("percent", "%"),
    ("millis", "ms"),
];

const SIGNALS: &str = "
    params.ratio = 16
    filter.smooth = { input = 'speed + 36', frequency = 10 }
    filter.smooth_half = { input = 'half', frequency = 10 }
    filter.lag = { input = 'speed', kind = 'transfer-function', numerator = [1], denominator = [1, 1] }
    delay.late = { input = 'named' }
    delay.held = { input = 'peak' }
    pid.error = { setpoint = 'speed', measurement = 'slow', kp = 1 }
    [expression]
    named = 'further - 18'
    further = 'speed + 54'
    half = 'speed / 2'
    peak = 'max(held, speed)'
    rise = 'hot - cold'
    converted = { value = 'speed / 3.6', unit = 'm/s' }
    halved = { value = 'speed / 2', unit = 'km/h' }
    asked = { value = 'speed + 36', unit = 'm/s' }
    speed = { value = '72 + 0 * t', unit = 'km/h' }
    slow = { value = 5, unit = 'm/s' }
    steer = { value = 90, unit = 'deg' }
    yaw = { value = 180, unit = 'deg/s' }
    turn = { value = 'pi', unit = 'rad' }
    hot = { value = 100, unit = 'degC' }
    cold = { value = 90, unit = 'degC' }
    ambient = { value = 300, unit = 'K' }
    zero_celsius = 273.15
    bare = '1 + 0 * t'";

/// What a bus's signal `reader` is given for `formula`, at t = 2 ms.
fn sent(formula: &str, reader: &str) -> Result<f64> {
    let dir = Workdir::with_rig(&format!(
        "format = 1\nbus.b = {{ dbc = 'u.dbc', send.M = {{ every = '1ms', signals.{reader} = '{formula}' }} }}{SIGNALS}"
    ));
    let signals = READERS.iter().zip(0..).map(|((name, unit), index)| {
        format!(
            " SG_ {name} : {}|7@1+ (10,0) [0|0] \"{unit}\" X\n",
            7 * index
        )
    });
    dir.write(
        "u.dbc",
        &format!("BU_: X\nBO_ 1 M: 8 X\n{}", String::from_iter(signals)),
    );
    let rig = Recipe::new(dir.path("rig.toml")).load()?;
    let [values] = trace(rig, 2, [&format!("b.M.{reader}")]);
    Ok(values[2])
}

#[track_caller]
fn assert_sent(cases: &[(&str, &str, f64)]) {
    for &(formula, reader, expected) in cases {
        let found = sent(formula, reader).unwrap();
        assert!(
            (found - expected).abs() < 1e-9,
            "{formula} as {reader}: {found}"
        );
    }
}

#[test]
fn a_unit_follows_through_sums_limits_choices_names_filters_and_delays() {
    assert_sent(&[
        ("speed + 36", "ms", 30.0),
        ("108 - speed", "ms", 10.0),
        ("abs(-speed)", "ms", 20.0),
        ("min(speed, 36, 54)", "ms", 10.0),
        ("max(0, speed)", "ms", 20.0),
        ("clamp(speed, 0, 36)", "ms", 10.0),
        ("if(slow > 1, speed, 0)", "ms", 20.0),
        ("round(speed + 0.3)", "ms", 20.0),
        ("hypot(speed, speed - 18)", "ms", 25.0),
        ("speed + 0.5 * speed", "ms", 30.0),
        ("speed + 18000 * t", "ms", 30.0),
        ("speed + 36 * bare", "ms", 30.0),
        ("named", "ms", 30.0),
        ("smooth", "ms", 30.0),
        ("late", "ms", 30.0),
        ("held", "ms", 20.0),
        ("asked", "kmh", 108.0),
        ("halved", "ms", 10.0),
        ("t + 1", "millis", 1002.0),
    ]);
}

#[test]
fn two_units_of_one_quantity_are_brought_to_one() {
    assert_sent(&[
        ("speed + slow", "ms", 25.0),
        ("slow - speed", "kmh", -54.0),
        ("clamp(speed, slow, slow + 5)", "ms", 10.0),
        ("max(speed - slow, 0)", "ms", 15.0),
        ("speed > slow + 20", "percent", 0.0),
        ("error", "percent", 15.0),
        ("sin(steer)", "percent", 1.0),
        ("max(hot, ambient)", "kelvin", 373.15),
    ]);
}

#[test]
fn radians_and_degrees_change_a_unit() {
    assert_sent(&[
        ("radians(steer)", "rad", PI / 2.0),
        ("radians(steer)", "deg", 90.0),
        ("degrees(turn)", "rad", PI),
        ("radians(yaw)", "rate", PI),
        ("radians(steer + steer) / ratio", "rad", PI / 16.0),
        ("radians(steer / ratio)", "rad", PI / 32.0),
        ("radians(180 * bare)", "rate", PI),
        ("atan2(slow, slow)", "deg", 45.0),
    ]);
}

#[test]
fn what_the_user_has_converted_is_not_converted_again() {
    assert_sent(&[
        ("converted", "ms", 20.0),
        ("converted + 1", "kmh", 75.6),
        ("speed + 3.6 * slow", "kmh", 90.0),
        ("speed / 3.6 + slow", "ms", 25.0),
        ("hot + 273.15", "kelvin", 373.15),
        ("zero_celsius + hot", "kelvin", 373.15),
        ("ambient - 273.15", "kelvin", 300.0),
        ("sin(steer * pi / 180)", "percent", 1.0),
        ("atan(bare) * 180 / pi", "deg", 45.0),
        ("1000 * t", "millis", 2.0),
    ]);
}

#[test]
fn a_difference_of_temperatures_has_no_offset() {
    assert_sent(&[
        ("hot - cold", "kelvin", 10.0),
        ("rise", "fahrenheit", 18.0),
        ("rise + hot", "fahrenheit", 230.0),
        ("hot + 10", "fahrenheit", 230.0),
    ]);
}

#[test]
fn a_formula_may_turn_one_quantity_into_another_or_scale_within_its_unit() {
    assert_sent(&[
        ("speed / 2", "kmh", 36.0),
        ("half", "kmh", 36.0),
        ("clamp(hot - 90, 0, 100)", "percent", 10.0),
        ("named", "percent", 108.0),
        ("min(t, 5)", "kmh", 0.002),
        ("1 * hot", "ms", 100.0),
    ]);
}

#[test]
fn a_unit_in_doubt_is_refused_with_both_ways_to_say_it() {
    for formula in [
        "speed / 3.6",
        "2 * speed",
        "1 * speed",
        "speed / ratio + 1",
        "speed * bare",
        "sqrt(speed^2)",
        "max(half, 0)",
        "half",
        "smooth_half",
        "lag",
    ] {
        let error = sent(formula, "ms").unwrap_err();
        assert!(error.place().unwrap().text().contains(formula), "{error}");
        let help = error.help().unwrap();
        assert!(
            help.contains("unit = \"m/s\" }` if it is converted already"),
            "{error}"
        );
        assert!(
            help.contains("unit = \"km/h\" }` to have it converted"),
            "{error}"
        );
    }
    for (formula, reader) in [
        ("steer / ratio", "rad"),
        ("radians(steer) / ratio", "deg"),
        ("1.8 * hot + 32", "fahrenheit"),
        ("hot + ambient", "kelvin"),
        ("speed + slow + 1", "ms"),
        ("abs(speed - slow) < 1", "percent"),
        ("speed + slow", "percent"),
        ("speed > 2 * slow", "percent"),
    ] {
        let error = sent(formula, reader).unwrap_err();
        assert!(error.message().ends_with("in doubt"), "{error}");
    }
}

#[test]
fn a_column_has_the_unit_of_its_formula() {
    let rig = recipe(SIGNALS).load().unwrap();
    let catalogue = rig.machine.catalogue();
    let unit = |name| &*catalogue.signals[catalogue.slot(name).unwrap()].unit;
    assert_eq!(
        ["named", "late", "half", "bare"].map(unit),
        ["km/h", "km/h", "", ""]
    );
}

/// A formula of speeds in several units, and its value in m/s.
fn speeds() -> impl Strategy<Value = (String, f64)> {
    let leaves = [
        ("speed", 20.0),
        ("slow", 5.0),
        ("named", 30.0),
        ("converted", 20.0),
    ];
    let leaf = prop::sample::select(leaves.to_vec()).prop_map(|(name, it)| (name.to_owned(), it));
    leaf.prop_recursive(3, 12, 3, |inner| {
        (0..6, [inner.clone(), inner.clone(), inner]).prop_map(
            |(op, [(a, x), (b, y), (c, z)]): (_, [(String, f64); 3])| match op {
                0 => (format!("({a} + {b})"), x + y),
                1 => (format!("({a} - {b})"), x - y),
                2 => (format!("min({a}, {b}, {c})"), x.min(y).min(z)),
                3 => (format!("abs(-{a})"), x.abs()),
                4 => (format!("clamp({a}, {b}, {c})"), x.max(y).min(z)),
                _ => (format!("if(t > 1, {a}, {b})"), y),
            },
        )
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_formula_of_speeds_agrees_with_the_same_in_si((formula, expected) in speeds()) {
        let found = sent(&formula, "kmh").unwrap();
        prop_assert!((found / 3.6 - expected).abs() < 1e-9, "{}", found);
    }
}

#[test]
fn an_observer_converts_a_sensors_formula_as_the_sensor_does() {
    let rig = "plant.p.model = 'builtin:pendulum.model.toml'
        sensor.encoder = { measures = 'p.hinge.angle + 0.5', unit = 'deg', noise = 0.01 }
        observer.e = { model = 'builtin:pendulum.model.toml', sensors = ['encoder'], coordinates.sigma = 1 }
        output = { truth = 'p.hinge.angle', estimate = 'e.hinge.angle' }";
    let names = ["encoder", "truth", "estimate"];
    let [read, truth, estimate] = trace(recipe(rig).load().unwrap(), 20, names).map(|it| it[20]);
    assert!((read - (truth + 0.5).to_degrees()).abs() < 0.05, "{read}");
    assert!((estimate - truth).abs() < 1e-3, "{estimate}");
}

#[test]
fn an_operators_condition_compares_in_one_unit() {
    let dir = Workdir::with_rig(
        "format = 1\nexpression.fast = { value = '3600 * t', unit = 'km/h' }\n\
         expression.slow = { value = 20.5, unit = 'm/s' }",
    );
    let mut daemon = dir.start("rig.toml --clock free --paused");
    let until =
        serde_json::json!({ "command": "step-until", "condition": "fast > slow", "within": "1s" });
    assert_eq!(daemon.ask(until)["step"], 21);
}

#[test]
fn a_scaled_value_is_not_taken_for_radians_or_added_to_another_unit() {
    for formula in [
        "tan(steer / ratio)",
        "slow + speed * bare",
        "max(slow, speed * bare)",
    ] {
        let error = sent(formula, "ms").unwrap_err().to_string();
        assert!(error.contains("its unit is in doubt"), "{formula}: {error}");
    }
    assert_sent(&[("sin(steer * pi / 180)", "ms", 1.0)]);
}
