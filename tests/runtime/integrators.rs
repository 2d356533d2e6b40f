//! The integrator and the state-space block against closed forms, and the loops that they close.

use crate::{
    allocations,
    support::{Workdir, recipe, trace},
};

fn output(body: &str, steps: usize) -> Vec<f64> {
    let [y] = trace(recipe(body).load().unwrap(), steps, ["y"]);
    y
}

fn refusal(body: &str) -> String {
    recipe(body).load().err().expect(body).to_string()
}

#[test]
fn each_method_shows_its_order_in_a_loop() {
    for (method, order) in [("ab2", 2.0), ("euler", 1.0)] {
        let error = |rate: usize| {
            let rig = format!(
                "step = '{rate}Hz'\n\
                 integrator.y = {{ input = 'y * (1 - y)', initial = 0.1, method = '{method}' }}"
            );
            output(&rig, 2 * rate)[2 * rate] - 1.0 / (1.0 + 9.0 * f64::exp(-2.0))
        };
        let measured = (error(100) / error(200)).log2();
        assert!((measured - order).abs() < 0.05, "{method}: {measured}");
    }
}

#[test]
fn a_pulse_has_its_area_and_a_slow_integrator_keeps_time() {
    for keys in ["method = 'ab2'", "method = 'euler'", "every = '2s'"] {
        let rig = format!("step = '1s'\n[integrator.y]\ninput = '3 * (t >= 2 and t < 6)'\n{keys}");
        assert_eq!(output(&rig, 10)[10], 12.0, "{keys}");
    }
}

#[test]
fn an_integrator_rests_at_a_limit_and_leaves_it_at_once() {
    let rig = "step = '1s'\nintegrator.y = { input = 'if(t < 4, 2, -(t >= 6))', max = 3 }";
    assert_eq!(output(rig, 8), [0., 2., 3., 3., 3., 3., 3., 1.5, 0.5]);
}

#[test]
fn a_reset_can_read_the_output_and_loads_the_initial_formula() {
    let rig = "step = '1s'\nintegrator.y = { input = 1, initial = '-t', reset = 'y >= 2' }";
    assert_eq!(output(rig, 5), [0.0, 1.0, 2.0, -3.0, -2.0, -1.0]);
}

#[test]
fn the_rest_of_a_loop_starts_from_the_initial_state_in_any_order() {
    let delay = "delay.y = { input = 'x' }";
    for block in [
        "integrator.x = { input = '-y', initial = 80 }",
        "state_space.x = { input = 'y', a = 0, b = -1, c = 1, initial = 80 }",
    ] {
        for rig in [format!("{delay}\n{block}"), format!("{block}\n{delay}")] {
            assert_eq!(output(&rig, 0), [80.0], "{rig}");
        }
    }
}

#[test]
fn an_input_is_converted_to_the_outputs_unit_per_second() {
    let rig = |from: &str, input: &str, to: &str| {
        format!(
            "step = '1s'\nexpression.u = {{ value = '36 + 0 * t', unit = '{from}' }}\n\
             integrator.y = {{ input = '{input}', unit = '{to}' }}"
        )
    };
    for (from, input, to, expected) in [
        ("km/h", "u", "m", 10.0),
        ("km/h", "u / 3.6", "m", 10.0),
        ("A", "-u", "Ah", -0.01),
        ("kW", "max(u, 0)", "Wh", 10.0),
        ("rpm", "u", "deg", 216.0),
        ("", "u", "km", 36.0),
    ] {
        let y = output(&rig(from, input, to), 1)[1];
        assert!((y - expected).abs() < 1e-12, "{input} in {from}: {y}");
    }
    assert!(refusal(&rig("km/h", "u / 2", "m")).contains("in doubt"));
    for (from, to) in [("km/h", "kg"), ("Hz", "rad")] {
        assert!(refusal(&rig(from, "u", to)).contains("no rate of"));
    }
}

#[test]
fn a_loop_that_its_period_makes_unstable_is_refused_with_one_that_would_do() {
    let motor = "integrator.y = { input = '-100 * y + 3000 * q + 1' }\n\
                 integrator.q = { input = '-100 * q - 3000 * y' }";
    let lag = "table.leak = { input = 'y', at = [-1, 9], values = [-3e4, 27e4] }\n\
               expression.net = '3e4 - leak'\nintegrator.y = { input = 'net', min = 0 }";
    for (rig, step, steps, settled) in [
        (motor, "100us", 3000, 100.0 / 9.01e6),
        (lag, "20us", 99, 1.0),
    ] {
        let error = refusal(rig);
        assert!(error.contains("or nearly, at a period of 1ms"), "{error}");
        assert!(error.contains(&format!("of {step} would do")), "{error}");
        let y = output(&format!("step = '{step}'\n{rig}"), steps)[steps];
        assert!((y / settled - 1.0).abs() < 1e-3, "{y}");
    }
}

#[test]
fn a_loop_at_the_edge_of_stability_is_refused() {
    for keys in [
        "input = '(1 - y) / 1e-3'",
        "input = '(1 - y) / 5e-4', method = 'euler'",
    ] {
        assert!(refusal(&format!("integrator.y = {{ {keys} }}")).contains("would do"));
    }
}

#[test]
fn friction_an_undamped_spring_and_an_unstable_plant_are_not_refused() {
    for rig in [
        "integrator.y = { input = '0.5 - sign(y)' }",
        "integrator.y = { input = '0.01 - sqrt(y)', min = 0 }",
        "integrator.y = { input = '0.5 - 2 * (y > 0)', min = 0, initial = 0.1 }",
        "integrator.y = { input = '20 * y', initial = 1 }",
        "integrator.y = { input = 'v', initial = 1 }\nintegrator.v.input = '-2500 * y'",
        "integrator.y = { input = 'v', initial = 1 }\nintegrator.v.input = 'u - 4e4 * y'\n\
         pid.u = { setpoint = 0, measurement = 'v', kp = 100 }",
    ] {
        assert!(output(rig, 2000)[2000].is_finite());
    }
}

#[test]
fn a_loop_that_becomes_unstable_later_is_a_fault() {
    let valve = "integrator.y.input = '(t > 0.1) * (1 - y) / 1e-5'\nintegrator.y.min = 0";
    for rig in [
        "integrator.d = { input = '-100 * d + 3000 * t * q + 1' }\n\
         integrator.q = { input = '-100 * q - 3000 * t * d' }",
        "expression.f = { value = '-300 * y', every = '10ms' }\n\
         integrator.y = { input = 'f', initial = 1 }",
        "integrator.y = { input = '1e4 * (1 - y^2)', min = 0 }",
        valve,
        &format!("{valve}\nintegrator.y.max = 2"),
    ] {
        let dir = Workdir::with_rig(&format!("format = 1\nduration = '1s'\n{rig}"));
        let run = dir.hardloop("run rig.toml --clock free");
        run.expect(3, "its loop is unstable at a period of 0.001 s");
    }
}

#[test]
fn a_state_space_model_is_exact_for_held_inputs_at_any_step() {
    // A motor's currents at 3,000 rad/s: z' = (-100 - 3000i) z + 1 from z = 2i.
    for (step, seconds) in [("10us", 1e-5), ("1ms", 1e-3), ("1s", 1.0)] {
        let rig = format!(
            "step = '{step}'\n[state_space.i]\ninput = 1\noutputs = ['d', 'q']\n\
             a = [[-100, 3000], [-3000, -100]]\nb = [1, 0]\nc = [[1, 0], [0, 1]]\ninitial = [0, 2]"
        );
        let [d, q] = trace(recipe(&rig).load().unwrap(), 40, ["i.d", "i.q"]);
        let pole = nalgebra::Complex::new(-100.0, -3000.0);
        for k in 0..=40 {
            let decay = nalgebra::ComplexField::exp(pole * (k as f64 * seconds));
            let z = decay * nalgebra::Complex::new(0.0, 2.0) + (decay - 1.0) / pole;
            assert!((d[k] - z.re).hypot(q[k] - z.im) < 1e-13, "{step} {k}");
        }
    }
}

#[test]
fn only_an_input_that_d_passes_on_cannot_close_a_loop() {
    let rig = |d: &str| {
        format!(
            "step = '1s'\nexpression.time = {{ value = 't', unit = 'ms' }}\n[state_space.y]\n\
             input = ['8 - y', {{ value = 'time', unit = 's' }}]\n\
             a = 0\nb = [0.5, 0]\nc = 1\nd = {d}"
        )
    };
    assert_eq!(output(&rig("[0, 2]"), 2), [0.0, 6.0, 9.0]);
    assert!(refusal(&rig("[1, 0]")).contains("`[integrator.NAME]`"));
}

#[test]
fn a_wrong_shape_or_start_is_named() {
    let model = "[state_space.y]\ninput = 1\na = [[0, 1], [-1, -1]]\n";
    for (keys, words) in [
        (
            "b = [0, 1, 2]\nc = [1, 0]",
            "`b` needs 2 row(s), one for each state",
        ),
        (
            "b = [[0, 1], [1, 0]]\nc = [1, 0]",
            "one for each input, and has 2",
        ),
        (
            "b = [0, 1]\nc = [[1, 0], [0, 1]]",
            "several outputs need names",
        ),
        ("b = [0, 1]\nc = [1]", "a row of `c` needs 2 number(s)"),
        ("b = [0, 1]\nc = [1, 0]\ninitial = 1", "`initial` needs 2"),
        ("b = [0, 1]\nc = 1\noutputs = ['x', 'x']", "named twice"),
    ] {
        let error = refusal(&format!("{model}{keys}"));
        assert!(error.contains(words), "{error}");
    }
    assert!(refusal("state_space.y = { input = 1, a = 1e9, b = 1, c = 1 }").contains("grows"));
    assert!(refusal("integrator.y = { input = 1, min = 1 }").contains("not between"));
}

#[test]
fn their_steps_allocate_nothing_and_replay_bit_for_bit() {
    let rig = "duration = '50ms'\nintegrator.y = { input = 'sin(99 * t) - z' }\n\
               table.u = { input = 'y', at = [-1, 1], values = [0, 1] }\n\
               state_space.z = { input = 'u', a = -1, b = 1, c = 1, d = 1, every = '3ms' }";
    let mut machine = recipe(rig).load().unwrap().machine;
    let loaded = allocations::calls();
    (0..50).for_each(|_| machine.step().unwrap());
    assert_eq!(allocations::calls(), loaded);
    let dir = Workdir::with_rig(&format!("format = 1\n{rig}"));
    (dir.hardloop("run rig.toml --clock free --record a.mcap --csv a.csv")).expect(0, "");
    dir.hardloop("replay a.mcap --csv b.csv").expect(0, "");
    assert_eq!(dir.read("a.csv"), dir.read("b.csv"));
}
