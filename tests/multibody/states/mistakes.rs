//! A mistake in a model's equations gets its place and its cause.

use super::Plant;

#[test]
fn each_mistake_is_named_at_its_line() {
    let head = "params.tau = { value = 2, unit = 's' }\ninput.u = { unit = 'V' }\nstate.x = { rate = 0, unit = 'm' }\n";
    for (line, cause) in [
        (
            "expression.a = 'b + 1'\nexpression.b = '2 * a'",
            "an algebraic loop: `a` reads `b` reads `a`",
        ),
        ("expression.a = 'a'", "an algebraic loop: `a` reads `a`"),
        (
            "state.y = { rate = 'u / tau', unit = 'm' }",
            "the rate of `y` must be in `m/s`",
        ),
        (
            "state.y = { rate = 'x', unit = 'm' }",
            "must be in `m/s`, but this is in `m`",
        ),
        (
            "state.y = { rate = 'x / tau', unit = 'mm' }",
            "multiply it by 1000",
        ),
        (
            "state.y = { rate = 'x - u' }",
            "a value in `m` meets one in `V`",
        ),
        (
            "expression.a = { value = 'x', unit = 'V' }",
            "`a` must be in `V`",
        ),
        ("state.y = { rate = '-x / tua' }", "did you mean `tau`?"),
        ("state.y = { rate = 'sin(t)' }", "a model has no clock"),
        (
            "state.y = { rate = 'ocw(x)' }\ntable.ocv = { at = [0], values = [1] }",
            "did you mean `ocv`?",
        ),
        (
            "state.y = { rate = 'ocv(x, u)' }\ntable.ocv = { at = [0], values = [1] }",
            "takes 1 argument",
        ),
        (
            "state.y = { rate = '1 / (tau - 2)' }",
            "expected a finite number",
        ),
        (
            "state.y = { rate = '-i / q' }\ninput.i.unit = 'A'\nparams.q = { value = 50, unit = 'Ah' }",
            "divide it by 3600",
        ),
        ("state.y = { initial = 1 }", "missing key `rate`"),
        ("state.y = { rate = 0, min = 1 }", "outside `min` and `max`"),
        (
            "state.y = { rate = 0, min = 1, max = 0 }",
            "`max` must be above `min`",
        ),
        ("state.u = { rate = 0 }", "already a parameter or an input"),
        ("expression.x = 1", "already a state or an expression"),
        (
            "table.sin = { at = [0], values = [1] }",
            "already a function",
        ),
        (
            "state.'y{x}' = { for = { x = '1 to 2' }, rate = 'x' }",
            "both an index and a state",
        ),
    ] {
        let words = Plant::load(&format!("{head}{line}"), "")
            .err()
            .unwrap_or_else(|| panic!("{line}"));
        assert!(
            words.contains("m.toml:5:") && words.contains(cause),
            "{line}\n{words}"
        );
    }
}

#[test]
fn a_fraction_is_not_looked_up_in_percent() {
    let load = |argument: &str| {
        let model = format!(
            "state.soc = {{ initial = 0.5, rate = 0 }}\nexpression.v = 'ocv({argument})'\ntable.ocv.file = 'ocv.csv'"
        );
        Plant::from_files(
            &[
                ("m.toml", &model),
                ("ocv.csv", "SOC [%],ocv [V]\n0,3\n100,4\n"),
            ],
            "",
        )
    };
    assert!(load("soc").err().unwrap().contains("axis is in `%`"));
    assert_eq!(load("100 * soc").unwrap().get("v"), 3.5);
}

#[test]
fn keys_that_do_not_apply_are_refused() {
    for (keys, cause) in [
        ("formulation = 'penalty'", "is for a model with bodies"),
        ("integrator = 'rk4'\ntolerance = 1e-6", "only `rosenbrock`"),
    ] {
        let words = Plant::load("state.x = { rate = 1 }", keys).err().unwrap();
        assert!(
            words.contains("rig.toml:") && words.contains(cause),
            "{words}"
        );
    }
}

#[test]
fn a_fault_names_the_state_and_the_expression() {
    let text = "state.x = { initial = 0.0105, rate = -1 }\nstate.y = { rate = 'root' }\nexpression.root = 'sqrt(x)'";
    let words = Plant::new(text).run(10).try_run(1).err().unwrap();
    assert!(
        words.contains("the rate of `y` is not finite") && words.contains("`root`"),
        "{words}"
    );

    let words = Plant::load("state.x = { rate = '1 + x^2', start = 'equilibrium' }", "")
        .err()
        .unwrap();
    assert!(
        words.contains("no equilibrium was found for the state `x`"),
        "{words}"
    );
}
