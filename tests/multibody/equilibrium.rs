//! States and bodies that start at equilibrium together.

use hardloop_core::dynamics::Dynamics;

use crate::{
    laws::pushed,
    support::{Run, assert_near, formulations, try_load},
};

fn settling(force: &str, rest: &str) -> String {
    pushed(
        "initial = 0",
        force,
        &format!("start = 'equilibrium'\n{rest}"),
    )
}

#[test]
fn a_state_whose_loop_closes_through_a_body_settles_with_it() {
    type Case = (&'static str, &'static str, fn(f64) -> [f64; 2]);
    let cases: [Case; 6] = [
        // An air spring that levels itself.
        (
            "0.01 * (x * 287 * 293 / (0.002 + 0.01 * slide.position) - 1e5) - 4000 - 300 * slide.rate",
            "state.x = { initial = 0.012, rate = '0.01 * (goal - slide.position)' }",
            |goal| [goal, 5e5 * (0.002 + 0.01 * goal) / (287.0 * 293.0)],
        ),
        // A PI servo under a load, with a lag in its sensor.
        (
            "20 * (goal - sensed) + 5 * x - 8 * slide.rate - 1",
            "state.sensed = { rate = '100 * (slide.position - sensed)' }
            state.x = { rate = 'goal - sensed' }",
            |goal| [goal, 0.2],
        ),
        // The same with feedback against windup.
        (
            "20 * (goal - slide.position) + 5 * x - 8 * slide.rate - 1",
            "state.x = { rate = 'goal - slide.position + 10 * (clamp(x, -5, 5) - x)' }",
            |goal| [goal, 0.2],
        ),
        // A valve, and a cylinder on a spring.
        (
            "1e-3 * x - 1e4 * slide.position - 100 * slide.rate",
            "state.x = { rate = '1e9 * (1e-5 * (goal - slide.position) - 1e-3 * slide.rate)' }",
            |goal| [goal, 1e7 * goal],
        ),
        // An integral that meets its limit.
        (
            "x - 1000 * slide.position",
            "state.x = { max = 30, rate = 'goal - slide.position' }",
            |goal| [goal.min(0.03), 1000.0 * goal.min(0.03)],
        ),
        (
            "x - 1000 * slide.position",
            "state.x = { initial = 7, start = 'initial', rate = '1e-9 * (goal - slide.position)' }",
            |_| [0.007, 7.0],
        ),
    ];
    for (force, states, expected) in cases {
        let meter = "state.meter = { initial = 3, rate = 'slide.position' }";
        let model = settling(
            force,
            &format!("input.goal.default = 0.01\n{meter}\n{states}"),
        );
        for formulation in formulations() {
            let mut run = Run::new(&model, "", formulation, 1e-3);
            for goal in [0.01, 0.05, 0.01] {
                run.set("goal", goal);
                run.model.start(&run.inputs).unwrap();
                assert_eq!(run.get("meter"), 3.0);
                let [position, state] = expected(goal);
                for _ in 0..2 {
                    assert_near(run.get("slide.position"), position, 2e-8);
                    assert_near(run.get("x") / state, 1.0, 2e-6);
                    run.advance(0.01);
                }
            }
        }
    }
}

#[test]
fn what_cannot_settle_is_refused_by_name() {
    let formulation = formulations().next().unwrap();
    let refusal = |force, rest| {
        let loaded = try_load(&settling(force, rest), "", formulation, 1e-3);
        loaded.err().unwrap().to_string()
    };
    let wear = "state.wear = { rate = '1 + slide.position^2' }";
    let error = refusal("tanh(wear) - 100 * slide.position", wear);
    assert!(error.contains("the state `wear`"), "{error}");
    let error = refusal("1 - slide.rate * 2", "");
    assert!(error.contains("`block` on the joint `slide`"), "{error}");

    let motor = |start: &str| {
        let current = format!("rate = '1e4 * (volts - 2 * current - slide.rate)', {start}");
        let rest = format!("input.volts = {{}}\nstate.current = {{ {current} }}");
        let mut run = Run::new(&settling("0.1 * current", &rest), "", formulation, 1e-3);
        run.set("volts", 12.0);
        (run.model.start(&run.inputs), run)
    };
    let (started, run) = motor("initial = 0");
    let error = run.model.explain(started.unwrap_err()).unwrap();
    assert!(
        error.contains("`slide`") && error.contains("`current`"),
        "{error}"
    );
    let (started, mut run) = motor("start = 'initial'");
    assert!(started.is_ok());
    assert_eq!(run.get("current"), 0.0);
}
