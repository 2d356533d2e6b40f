//! Each small block against a closed form.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use crate::support::{Workdir, numbers, recipe, trace};

fn output(body: &str, steps: usize) -> Vec<f64> {
    let [y] = trace(recipe(body).load().unwrap(), steps, ["y"]);
    y
}

/// The gain of a filter at `hertz`, from whole cycles after it has settled.
fn gain(filter: &str, hertz: f64, step: &str) -> f64 {
    let rig = recipe(&format!(
        "step = '{step}'\n[filter.y]\ninput = 'sin({} * t)'\n{filter}",
        TAU * hertz
    ));
    let rig = rig.load().unwrap();
    let second = (1.0 / rig.settings.step.seconds()).round() as usize;
    let [y] = trace(rig, 3 * second, ["y"]);
    (2.0 * y[2 * second + 1..].iter().map(|y| y * y).sum::<f64>() / second as f64).sqrt()
}

#[test]
fn filters_have_their_textbook_gains_at_any_period() {
    for step in ["1ms", "5ms"] {
        for (filter, expected) in [
            ("frequency = 20", FRAC_1_SQRT_2),
            ("frequency = '20Hz'\norder = 2", FRAC_1_SQRT_2),
            ("frequency = 20\ndamping = 0.25", 2.0),
            ("kind = 'high-pass'\nfrequency = 20", FRAC_1_SQRT_2),
            ("kind = 'band-pass'\nfrequency = 20", 1.0),
            ("kind = 'notch'\nfrequency = 20", 0.0),
        ] {
            let measured = gain(filter, 20.0, step);
            assert!((measured - expected).abs() < 1e-9, "{filter}: {measured}");
        }
    }
    let second_order = gain("frequency = 5\norder = 2", 20.0, "1ms");
    assert!((second_order - 1.0 / 257_f64.sqrt()).abs() < 2e-4);
}

#[test]
fn a_filter_starts_settled_and_an_integrator_at_zero() {
    let settled = output("filter.y = { input = '3', frequency = 1, order = 2 }", 100);
    assert!(settled.iter().all(|y| (y - 3.0).abs() < 1e-9));
    let integrator =
        "[filter.y]\nkind = 'transfer-function'\nnumerator = [1]\ndenominator = [1, 0]";
    let area = output(&format!("{integrator}\ninput = '2 + 2 * t'"), 1000);
    assert!(
        area[0] == 0.0 && (area[1000] - 3.0).abs() < 1e-9,
        "{}",
        area[1000]
    );
}

#[test]
fn a_filter_moves_from_its_initial_output_as_its_equation_does() {
    let (low, tf) = ("frequency = '1 / (2 * pi)'", "kind = 'transfer-function'");
    type Solution = fn(f64) -> f64;
    let cases: [(String, Solution); 6] = [
        (low.to_owned(), |t| 2.0 + 3.0 * (-t).exp()),
        (format!("{low}\nkind = 'high-pass'"), |t| 5.0 * (-t).exp()),
        (format!("{low}\ndamping = 1"), |t| {
            2.0 + 3.0 * (1.0 + t) * (-t).exp()
        }),
        (
            format!("{tf}\nnumerator = [1]\ndenominator = [1, 0]"),
            |t| 5.0 + 2.0 * t,
        ),
        (
            format!("{tf}\nnumerator = [3, 1]\ndenominator = [1, 0]"),
            |t| 5.0 + 2.0 * t,
        ),
        (
            format!("{tf}\nnumerator = [2]\ndenominator = [1, 3, 3, 1]"),
            |t| 4.0 + (1.0 + t + t * t / 2.0) * (-t).exp(),
        ),
    ];
    for (keys, expected) in cases {
        let rig = format!("step = '10ms'\n[filter.y]\ninput = 2\ninitial = 5\n{keys}");
        for (y, step) in output(&rig, 300).into_iter().zip(0..) {
            let error = y - expected(f64::from(step) / 100.0);
            assert!(error.abs() < 5e-5, "{keys}: {error} at step {step}");
        }
    }
}

#[test]
fn step_is_the_period_of_its_block_unless_the_rig_has_that_name() {
    for (rig, expected) in [
        ("output.y = 'step'", 0.002),
        ("output.y = { value = 'step', unit = 'ms' }", 2.0),
        (
            "expression.y = { value = '1 / step', every = '10ms' }",
            100.0,
        ),
        ("params.step = 7\nexpression.y = 'step'", 7.0),
        ("expression.y = 'step + 1'\nexpression.step = 7", 8.0),
    ] {
        assert_eq!(
            output(&format!("step = '2ms'\n{rig}"), 0),
            [expected],
            "{rig}"
        );
    }
    let disabled = recipe("expression.step = { value = 1, enabled = false }\noutput.y = 'step'");
    assert!(
        disabled
            .load()
            .err()
            .unwrap()
            .to_string()
            .contains("not enabled")
    );
    let dir = Workdir::with_rig("format = 1\necu.e.rig = 'e.toml'\noutput.y = 'e.h'");
    dir.write("e.toml", "format = 1\nstep = '5ms'\nexpression.h = 'step'");
    (dir.hardloop("run rig.toml --for 1ms --clock free --csv a.csv")).expect(0, "");
    assert_eq!(numbers(&dir.read("a.csv")), [0.0, 0.005, 0.001, 0.005]);
}

#[test]
fn a_parameter_with_a_unit_converts_as_a_signal_does() {
    let rig = |column: &str| {
        format!(
            "params.gap = {{ value = 50, unit = 'mm' }}\nparams.r = {{ value = 2, unit = 'ohm' }}\n\
             expression.x = {{ value = '0.1 + t', unit = 'm' }}\nexpression.same = 'gap'\noutput.y = {column}"
        )
    };
    for (column, expected) in [
        ("{ value = 'gap', unit = 'm' }", 0.05),
        ("{ value = '-same', unit = 'm' }", -0.05),
        ("{ value = 'gap + 10', unit = 'cm' }", 6.0),
        ("{ value = 'r', unit = 'mohm' }", 2000.0),
        ("'x > gap'", 1.0),
    ] {
        assert!(
            (output(&rig(column), 0)[0] - expected).abs() < 1e-12,
            "{column}"
        );
    }
    assert!(
        recipe(&rig("{ value = 'gap', unit = 'kg' }"))
            .load()
            .is_err()
    );
    let dir = Workdir::with_rig(&format!(
        "format = 1\n{}",
        rig("{ value = 'gap', unit = 'm' }")
    ));
    dir.write(
        "wide.toml",
        "format = 1\nextends = 'rig.toml'\nparams.gap = { value = 25, unit = 'cm' }",
    );
    for (arguments, expected) in [("", 0.25), ("--set gap=500", 0.5)] {
        let run = format!("run wide.toml --for 1ms --clock free --csv a.csv {arguments}");
        dir.hardloop(&run).expect(0, "");
        assert_eq!(numbers(&dir.read("a.csv"))[1], expected);
    }
}

#[test]
fn a_range_sums_signals() {
    let rig =
        "params.n = 2\nexpression = { v1 = '1 + t', v2 = 4, y = 'sum(i * v{i} for i = 1 to n)' }";
    assert_eq!(output(rig, 0), [9.0]);
}

#[test]
fn a_table_from_a_file_converts_its_input_and_is_recorded() {
    let dir = Workdir::with_rig(
        "format = 1\nstep = '1s'\nduration = '2s'\noutput.y = 'ocv'\n\
         expression.soc = { value = 't / 4', unit = '1' }\n\
         table.ocv = { input = 'soc', file = 'ocv.csv', unit = 'V' }",
    );
    dir.write("ocv.csv", "soc [%];ocv [mV]\n100;4000\n0;3000\n");
    (dir.hardloop("run rig.toml --clock free --record a.mcap")).expect(0, "");
    std::fs::remove_file(dir.path("ocv.csv")).unwrap();
    dir.hardloop("replay a.mcap --csv a.csv").expect(0, "");
    assert_eq!(numbers(&dir.read("a.csv")), [0., 3., 1., 3.25, 2., 3.5]);
}

#[test]
fn tables_interpolate_and_hold_their_ends() {
    let curve = output(
        "step = '1s'\ntable.y = { input = 't', at = [1, 3, 4], values = [10, 20, 0] }",
        5,
    );
    assert_eq!(curve, [10.0, 10.0, 15.0, 20.0, 0.0, 0.0]);
    let map = "step = '1s'\n[table.y]\ninput = 't'\nat = [0, 4]\nsecond_input = 't + 1'\n\
               second_at = [0, 2, 8]\nvalues = [[0, 0, 0], [0, 8, 32]]";
    assert_eq!(output(map, 4), [0.0, 2.0, 6.0, 12.0, 20.0]);
}

#[test]
fn a_pi_loop_around_an_integrator_follows_its_closed_form() {
    // y'' + 2 y' + y = 1, so y = 1 - (1 - t) exp(-t).
    let rig = "pid.u = { setpoint = 1, measurement = 'sensed', kp = 2, ki = 1 }\n\
               delay.sensed = { input = 'y' }\n\
               filter.y = { input = 'u', kind = 'transfer-function', numerator = [1], denominator = [1, 0] }";
    for (step, y) in output(rig, 5000).into_iter().enumerate() {
        let t = step as f64 / 1000.0;
        assert!(
            (y - (1.0 - (1.0 - t) * (-t).exp())).abs() < 2e-3,
            "{y} at {t}"
        );
    }
}

#[test]
fn a_limited_pid_does_not_wind_up_and_its_derivative_ignores_the_setpoint() {
    let y = output(
        "pid.y = { setpoint = 'if(t <= 5, 1, -1)', measurement = 0, ki = 1, max = 0.5 }",
        5100,
    );
    assert!(y[5000] == 0.5 && (y[5100] - 0.4).abs() < 1e-9);
    let y = output(
        "pid.y = { setpoint = 't > 0.001', measurement = '3 * t', kd = 2 }",
        3,
    );
    assert!(y[1..].iter().all(|y| (y + 6.0).abs() < 1e-9));
}

#[test]
fn a_delay_is_exact_and_starts_from_its_input() {
    let y = output("step = '1s'\ndelay.y = { input = '10 + t', by = '2s' }", 4);
    assert_eq!(y, [10.0, 10.0, 10.0, 11.0, 12.0]);
    let counter = output(
        "delay.last = { input = 'y', initial = 5 }\nexpression.y = 'last + 1'",
        2,
    );
    assert_eq!(counter, [6.0, 7.0, 8.0]);
}

#[test]
fn units_pass_through_a_filter_and_convert_where_they_must() {
    let rig = "expression.speed = { value = 10, unit = 'm/s' }\n\
               filter.smooth = { input = 'speed', frequency = 1 }\n\
               output.y = { value = 'smooth', unit = 'km/h' }";
    assert!((output(rig, 1)[1] - 36.0).abs() < 1e-9);
}

#[test]
fn a_frame_reaches_a_held_input_through_a_formula_in_the_step_that_it_arrives() {
    let rig = "bus.chassis = { dbc = 'builtin:suspension.dbc', receive.DamperCommand.safe.Damping = 1 }\n\
               ecu.skyhook = { rig = 'skyhook-ecu', params.fail_safe = 50 }\n\
               expression.doubled = '2 * chassis.DamperCommand.Damping'\n\
               delay.held = { input = 'doubled' }";
    let [received, held] = trace(
        recipe(rig).load().unwrap(),
        20,
        ["chassis.DamperCommand.Damping", "held"],
    );
    assert_eq!((received[0], received[20]), (1.0, 50.0));
    assert!(
        received
            .iter()
            .zip(held)
            .all(|(received, held)| held == 2.0 * received)
    );
}

#[test]
fn an_angle_keeps_its_turns_through_a_large_start_and_a_large_correction() {
    let dir = crate::support::Workdir::with_rig(
        "format = 1\nplant.p.model = 'arm.model.toml'\noutput.y = 'p.j.angle'",
    );
    dir.write(
        "arm.model.toml",
        "format = 1\nbody.a = { type = 'box', mass = 1, centre = [1, 0, 0], size = [0.2, 0.2, 0.2] }\n\
         joint.j = { type = 'revolute', bodies = ['ground', 'a'], at = [0, 0, 0], axis = [0, 1, 0], drive = 10 }",
    );
    let [driven] = trace(
        hardloop::rig::Recipe::new(dir.path("rig.toml"))
            .load()
            .unwrap(),
        1,
        ["y"],
    );
    assert!((driven[1] - 10.0).abs() < 1e-6, "{driven:?}");

    let observed = "sensor.encoder = { kind = 'encoder', on = 'hinge', noise = 0.01, source = '-9' }\n\
                    observer.e = { model = 'builtin:pendulum.model.toml', sensors = ['encoder'], coordinates.sigma = 10 }\n\
                    output.y = 'e.hinge.angle'";
    let estimate = output(observed, 3);
    assert!((estimate[3] + 9.0).abs() < 0.05, "{estimate:?}");
}

#[test]
fn a_column_with_a_space_at_its_end_is_still_a_column() {
    let [y] = trace(recipe("").signal("t + 1 ").load().unwrap(), 0, ["t + 1"]);
    assert_eq!(y, [1.0]);
}
