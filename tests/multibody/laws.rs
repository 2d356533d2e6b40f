//! Forces that read the state, and states beside bodies, against closed forms.

use std::f64::consts::{PI, TAU};

use hardloop_core::{
    dynamics::{Correctable, Dynamics},
    signal::Snapshot,
};
use hardloop_models::multibody::Formulation;

use crate::{
    allocations,
    support::{Run, assert_near, formulations, try_load},
};

const IMPLICIT: [Formulation; 2] = [Formulation::Penalty, Formulation::SemiRecursive];

/// 2 kg on a rail, with `joint` among its joint's keys.
pub fn slider(joint: &str, rest: &str) -> String {
    format!(
        "format = 1
        planar = true
        gravity = [0, 0]
        body.block = {{ mass = 2, centre = [0, 0], inertia = 0.5 }}
        joint.slide = {{ type = 'prismatic', bodies = ['ground', 'block'], axis = [1, 0], {joint} }}
        {rest}"
    )
}

pub fn pushed(joint: &str, force: &str, rest: &str) -> String {
    let actuator = format!("actuator.law = {{ joint = 'slide', force = '{force}' }}\n{rest}");
    slider(joint, &actuator)
}

fn motor(inductance: f64, inertia: f64) -> String {
    format!(
        "format = 1
        planar = true
        input.volts = {{ unit = 'V' }}
        body.rotor = {{ mass = 0.1, centre = [0, 0], inertia = {inertia:e} }}
        joint.shaft = {{ type = 'revolute', bodies = ['ground', 'rotor'], at = [0, 0] }}
        state.current = {{ initial = 0, rate = '(volts - 2 * current - 0.1 * shaft.rate) / {inductance:e}' }}
        expression.turns = 'shaft.angle / (2 * pi)'
        actuator.motor = {{ joint = 'shaft', torque = '0.1 * current' }}"
    )
}

/// The rate of that motor, `t` after a step of one volt, if it is overdamped.
fn motor_rate(inductance: f64, inertia: f64, t: f64) -> f64 {
    let (half, product) = (1.0 / inductance, 0.01 / (inductance * inertia));
    let fast = -half - (half * half - product).sqrt();
    let slow = product / fast;
    10.0 * (1.0 - (fast * (slow * t).exp() - slow * (fast * t).exp()) / (fast - slow))
}

fn counter(run: &Run, name: &str) -> u64 {
    let counters = run.model.counters();
    counters.iter().find(|it| it.0 == name).map_or(0, |it| it.1)
}

#[test]
fn drag_gives_a_hyperbolic_tangent_to_second_order() {
    let model = pushed("initial = 0", "18 - 0.5 * slide.rate * abs(slide.rate)", "");
    for formulation in formulations() {
        let error = |step| {
            let mut run = Run::new(&model, "", formulation, step);
            run.advance(1.0);
            assert_eq!(counter(&run, "most_substeps"), 0);
            (run.get("slide.rate") - 6.0 * 1.5_f64.tanh()).abs()
        };
        let (coarse, fine) = (error(0.02), error(0.01));
        assert!(fine < 1e-4 && coarse > 3.9 * fine, "{coarse} {fine}");
    }
}

#[test]
fn a_state_and_a_body_converge_together_to_second_order() {
    for formulation in formulations() {
        let error = |step| {
            let mut run = Run::new(&motor(0.2, 4e-3), "", formulation, step);
            run.set("volts", 1.0);
            run.advance(0.4);
            (run.get("shaft.rate") - motor_rate(0.2, 4e-3, 0.4)).abs()
        };
        let (coarse, fine) = (error(2e-3), error(1e-3));
        assert!(fine < 1e-4, "{formulation:?} {fine}");
        assert_near(coarse / fine, 4.0, 0.5);
    }
}

#[test]
fn a_motor_with_a_tiny_inductance_and_a_light_rotor_does_not_ring() {
    for (inductance, inertia) in [(1e-6, 1e-4), (1e-6, 2e-6), (1e-7, 1e-7)] {
        for formulation in formulations() {
            let mut run = Run::new(&motor(inductance, inertia), "", formulation, 1e-3);
            run.set("volts", 1.0);
            for step in 1..=20 {
                run.advance(1e-3);
                let rate = motor_rate(inductance, inertia, f64::from(step) * 1e-3);
                assert_near(run.get("shaft.rate"), rate, 0.01);
                assert_near(run.get("current"), (1.0 - 0.1 * rate) / 2.0, 1e-3);
            }
        }
    }
}

#[test]
fn an_angle_that_a_model_reads_is_not_wrapped() {
    for formulation in formulations() {
        let mut run = Run::new(&motor(1e-3, 1e-4), "", formulation, 1e-3);
        run.set("volts", 20.0);
        run.advance(0.2);
        // The lag is the mechanical time constant.
        assert_near(run.get("turns"), 200.0 * (0.2 - 0.02) / TAU, 0.01);
    }
}

#[test]
fn a_stiff_hydraulic_cylinder_rings_at_its_own_frequency() {
    // The oil is a spring of 8e6 N/m, so the piston turns through 2 rad of vibration in a step.
    let rest = "input.flow = {}
        state.pressure = { initial = 0, rate = '8e12 * (flow - 1e-3 * slide.rate)' }";
    let model = pushed("initial = 0", "1e-3 * pressure", rest);
    for formulation in formulations() {
        let mut run = Run::new(&model, "", formulation, 1e-3);
        run.set("flow", 1e-4);
        for step in 1..=5 {
            run.advance(1e-3);
            let phase = 2.0 * f64::from(step);
            assert_near(run.get("slide.rate"), 0.1 * (1.0 - phase.cos()), 3e-3);
            assert_near(run.get("pressure"), 4e5 * phase.sin(), 1.2e4);
        }
        run.advance(0.1);
        let amplitude = (run.get("slide.rate") / 0.1 - 1.0).hypot(run.get("pressure") / 4e5);
        assert_near(amplitude, 1.0, 0.01);
    }
}

#[test]
fn a_law_is_as_good_as_the_built_in_stiff_spring() {
    let built_in = slider(
        "initial = 0.01",
        "spring.s = { joint = 'slide', stiffness = 2e6 }",
    );
    let law = pushed("initial = 0.01", "-2e6 * slide.position", "");
    for formulation in formulations() {
        let errors = [&built_in, &law].map(|model| {
            let mut run = Run::new(model, "", formulation, 1e-3);
            run.advance(0.02);
            let position = run.get("slide.position") / 0.01 - 20_f64.cos();
            position.hypot(run.get("slide.rate") / 10.0 + 20_f64.sin())
        });
        assert!(errors[1] < 0.05, "{formulation:?} {errors:?}");
        assert!(errors[1] < 1.5 * errors[0].max(1e-3), "{errors:?}");
    }
}

#[test]
fn a_stiff_damper_comes_to_rest() {
    for damping in [2e4, 2e7] {
        let model = pushed("initial_rate = 1", &format!("-{damping} * slide.rate"), "");
        for formulation in formulations() {
            let mut run = Run::new(&model, "", formulation, 1e-3);
            run.advance(2e-3);
            for _ in 0..10 {
                run.advance(1e-3);
                assert_near(run.get("slide.rate"), 0.0, 1e-5);
            }
            assert_near(run.get("slide.position") * damping, 2.0, 1e-3);
        }
    }
}

#[test]
fn a_contact_of_the_users_own_gives_back_what_it_took() {
    for stiffness in [1e4, 1e7, 1e10] {
        for power in [1.0, 1.5] {
            let force = format!("{stiffness} * max(-slide.position, 0)^{power}");
            let model = pushed("initial = 0.0103, initial_rate = -3", &force, "");
            for formulation in formulations() {
                let mut run = Run::new(&model, "", formulation, 1e-3);
                run.advance(0.2);
                assert_near(run.get("slide.rate"), 3.0, 1e-3);
            }
        }
    }
}

#[test]
fn no_bounce_changes_the_energy_whenever_in_a_step_it_comes() {
    let model = pushed(
        "initial = 0.003, initial_rate = -0.63",
        "1e7 * max(gap - slide.position, 0)",
        "input.gap = {}",
    );
    let mut run = Run::new(&model, "", Formulation::Penalty, 1e-3);
    for case in 0..150 {
        run.set("gap", 0.002 + 0.63e-3 * f64::from(case) / 150.0);
        run.model.start(&run.inputs).unwrap();
        run.advance(4e-3);
        assert_near(run.get("slide.rate"), 0.63, 3e-4);
    }
}

#[test]
fn bounces_that_come_ever_faster_end_at_rest() {
    let force = "-20 * sign(slide.position) - 800 * slide.rate";
    for formulation in formulations() {
        let mut run = Run::new(&pushed("initial = 1e-5", force, ""), "", formulation, 1e-3);
        run.advance(0.06);
        assert_near(run.get("slide.position"), 0.0, 1e-9);
        assert_near(run.get("slide.rate"), 0.0, 1e-5);
        assert!(counter(&run, "damped_steps") > 0);
    }
}

#[test]
fn a_damped_contact_that_starts_with_a_jump_has_its_restitution() {
    let force = "(slide.position < 0) * (-2e6 * slide.position - 400 * slide.rate)";
    let model = pushed("initial = 0.0103, initial_rate = -3", force, "");
    for formulation in formulations() {
        let mut run = Run::new(&model, "", formulation, 1e-3);
        run.advance(0.02);
        let restitution = (-PI * 0.1 / 0.99_f64.sqrt()).exp();
        assert_near(run.get("slide.rate"), 3.0 * restitution, 5e-3);
    }
}

#[test]
fn friction_written_with_sign_stops_holds_and_breaks_loose() {
    for law in ["sign(slide.rate)", "tanh(slide.rate / 1e-6)"] {
        let force = format!("push - 10 * {law}");
        let model = pushed("initial_rate = 0.5013", &force, "input.push = {}");
        for formulation in formulations() {
            let mut run = Run::new(&model, "", formulation, 1e-3);
            run.advance(0.15);
            let stop = 0.5013_f64.powi(2) / 10.0;
            for push in [0.0, 4.0, -9.0, 9.5] {
                run.set("push", push);
                run.advance(0.05);
                assert_near(run.get("slide.position"), stop, 2e-6);
                assert_near(run.get("slide.acceleration"), 0.0, 0.01);
            }
            run.set("push", -14.0);
            run.advance(0.05);
            assert_near(run.get("slide.rate"), -0.1, 1e-4);
        }
    }
}

#[test]
fn friction_written_with_sign_takes_the_same_from_each_swing() {
    let force = "-800 * slide.position - 10 * sign(slide.rate)";
    for formulation in formulations() {
        let mut run = Run::new(&pushed("initial = 0.105", force, ""), "", formulation, 1e-3);
        run.advance(0.8);
        // Each half period takes 25 mm, and the block stays once it stops within 12.5 mm.
        assert_near(run.get("slide.position"), 0.005, 2e-5);
    }
}

const SINGLE_TRACK: &str = "format = 1
    planar = true
    gravity = [0, 0]
    input.steer = { unit = 'rad' }
    body.car = { mass = 982, centre = [0, 0], inertia = 1605, velocity = [20, 0] }
    joint.m = { type = 'free', bodies = ['ground', 'car'] }
    marker.front = { body = 'car', at = [1.33, 0] }
    marker.rear = { body = 'car', at = [-1.07, 0] }
    force.front = { body = 'car', at = [1.33, 0], axes = 'body', force = [0, '70000 * (steer - front.side_slip)'] }
    force.rear = { body = 'car', at = [-1.07, 0], axes = 'body', force = [0, '-120000 * rear.side_slip'] }";

#[test]
fn a_single_track_car_has_its_steady_yaw_rate() {
    for formulation in formulations() {
        let mut run = Run::new(SINGLE_TRACK, "", formulation, 2e-3);
        run.set("steer", 0.01);
        run.advance(1.5);
        let speed = run.get("car.local_velocity.x");
        let understeer = 982.0 / 2.4 * (1.07 / 70000.0 - 1.33 / 120000.0);
        let expected = 0.01 * speed / (2.4 + understeer * speed * speed);
        assert_near(run.get("car.yaw_rate") / expected, 1.0, 2e-4);
        assert_eq!(counter(&run, "most_substeps"), 0);
    }
}

/// A row of masses, each tied to the one before by `tie`.
fn chain(tie: &str) -> String {
    format!(
        "format = 1
        planar = true
        gravity = [-10, 0]
        [body.'b{{i}}']
        for = {{ i = '0 to 40' }}
        mass = '1 + i / 10'
        centre = ['i', 0]
        inertia = 1
        [joint.'j{{i}}']
        for = {{ i = '0 to 40' }}
        type = 'prismatic'
        bodies = ['ground', 'b{{i}}']
        axis = [1, 0]
        [spring.root]
        joint = 'j0'
        stiffness = 1e4
        {tie}
        for = {{ i = '1 to 40' }}
        bodies = ['b{{i - 1}}', 'b{{i}}']
        points = [['i - 1', 0], ['i', 0]]"
    )
}

#[test]
fn many_stiff_laws_move_as_the_same_dampers_do() {
    let built_in = chain("[damper.'t{i}']\ndamping = '1e4 * i^2'");
    let laws = chain("[actuator.'t{i}']\nforce = '-1e4 * i^2 * t{i}.rate'");
    for formulation in IMPLICIT {
        let [expected, actual] = [&built_in, &laws].map(|model| {
            let mut run = Run::new(model, "", formulation, 1e-3);
            run.advance(0.03);
            assert!(counter(&run, "most_iterations") <= 3);
            run.get("j40.rate")
        });
        assert_near(actual, expected, 1e-5);
    }
}

#[test]
fn laws_act_as_built_in_elements_do_in_a_fast_linkage_and_in_space() {
    let text = |name: &str| {
        let source = crate::files::loader().built_in(&format!("{name}.model.toml"));
        source.unwrap().text().to_owned()
    };
    // The crank turns fast enough for its energy to be corrected.
    let linkage = text("four-bar").replace("as_drawn =", "initial_rate = 100, as_drawn =");
    let corner = text("quarter-car");
    let bar = "[spring.bar]\njoints = ['lower_pivot', 'upper_pivot']";
    for (model, built_in, law, output) in [
        (
            &linkage,
            "[spring.s]\njoint = 'anchor'\nstiffness = 1e5\ndamping = 20".to_owned(),
            "[actuator.s]\njoint = 'anchor'\ntorque = '-1e5 * anchor.angle - 20 * anchor.rate'".to_owned(),
            "pivot.angle",
        ),
        (
            &corner,
            format!("{bar}\nstiffness = 1e5"),
            format!("{bar}\nstiffness = 0\npreload = '1e5 * (lower_pivot.angle - upper_pivot.angle)'"),
            "hub.position.z",
        ),
        (
            &corner,
            "[tyre.second]\nbody = 'wheel'\nat = 'hub'\nradius = 0.47\nstiffness = 1e5\ndamping = 0\nroad = 'road'".to_owned(),
            "[force.second]\nbody = 'wheel'\nat = 'hub'\nforce = [0, 0, '1e5 * max(tyre.deflection, 0)']".to_owned(),
            "hub.position.z",
        ),
    ] {
        for formulation in formulations() {
            let [expected, actual] = [&built_in, &law].map(|element| {
                let mut run = Run::new(&format!("{model}\n{element}"), "", formulation, 1e-3);
                run.get(output);
                run.inputs.iter_mut().take(1).for_each(|road| *road = 0.01);
                run.advance(0.04);
                run.get(output)
            });
            assert_near(actual, expected, 1e-6);
        }
    }
}

#[test]
fn a_stiff_law_may_read_another_body() {
    // A servo makes the block follow a mass that it does not touch.
    let rest = "body.leader = { mass = 1, centre = [0, 1], inertia = 0.5 }
        joint.lead = { type = 'prismatic', bodies = ['ground', 'leader'], axis = [1, 0] }
        actuator.pull = { joint = 'lead', force = '3 + 1e6 * (slide.rate - lead.rate)' }";
    let model = pushed("initial = 0", "3e6 * (lead.rate - slide.rate)", rest);
    for formulation in IMPLICIT {
        let mut run = Run::new(&model, "", formulation, 1e-3);
        run.advance(0.1);
        assert_near(run.get("slide.rate"), 0.1 * 3.0 / (1.0 + 2.0 / 3.0), 1e-5);
        assert!(counter(&run, "most_iterations") <= 3);
    }
}

#[test]
fn a_cogging_torque_of_two_cycles_a_step_does_not_alias() {
    let model = "format = 1
        body.rotor = { mass = 1, centre = [0, 0, 0], inertia = 1e-3 }
        joint.shaft = { type = 'revolute', bodies = ['ground', 'rotor'], at = [0, 0, 0], axis = [0, 0, 1], initial_rate = '100 * pi' }
        actuator.cogging = { joint = 'shaft', torque = '0.01 * sin(40 * shaft.angle + 1)' }";
    for formulation in formulations() {
        let mut run = Run::new(model, "", formulation, 1e-3);
        run.advance(0.05);
        // The torque conserves energy. The ripple in the rate is 0.0016 rad/s.
        let work = 0.01 / 40.0 * (1f64.cos() - (40.0 * run.get("shaft.angle") + 1.0).cos());
        let rate = ((100.0 * PI).powi(2) + 2.0 * work / 1e-3).sqrt();
        assert_near(run.get("shaft.rate"), rate, 1e-3);
    }
}

#[test]
fn laws_and_states_start_at_equilibrium_together() {
    // A regulator lets the pressure fall as the piston moves out.
    let rest = "start = 'equilibrium'
        input.supply = { default = 2e5 }
        state.pressure = { initial = 0, rate = '50 * (supply - 3e7 * slide.position - pressure)' }";
    let force = "1e-3 * pressure - 1e4 * slide.position - 400 * slide.rate";
    for formulation in formulations() {
        let mut run = Run::new(&pushed("initial = 0", force, rest), "", formulation, 1e-3);
        for supply in [2e5, 6e5] {
            run.set("supply", supply);
            run.model.start(&run.inputs).unwrap();
            for _ in 0..2 {
                assert_near(run.get("slide.position"), supply / 4e7, 1e-9);
                assert_near(run.get("pressure"), supply / 4.0, 0.1);
                run.advance(0.02);
            }
        }
    }
}

#[test]
fn a_restored_state_gives_the_same_bits_and_nothing_allocates() {
    let sticking = pushed(
        "initial_rate = 0.02",
        "push - 10 * sign(slide.rate)",
        "input.push = {}",
    );
    for (model, output) in [(&motor(1e-5, 1e-5), "current"), (&sticking, "law.force")] {
        for formulation in formulations() {
            let mut run = Run::new(model, "", formulation, 1e-3);
            run.model.request_output(output).unwrap();
            let ten_steps = |run: &mut Run| {
                let (before, mut values) = (allocations::calls(), [[0.0]; 10]);
                for (step, value) in values.iter_mut().enumerate() {
                    run.model.step(&[(step / 2) as f64]).unwrap();
                    run.model.measure(value);
                }
                assert_eq!(allocations::calls(), before);
                values
            };
            let first = ten_steps(&mut run);
            let saved = Snapshot::of(|state| run.model.visit_state(state));
            let second = ten_steps(&mut run);
            saved.restore(|state| run.model.visit_state(state));
            assert_eq!(ten_steps(&mut run), second);
            run.model.start(&[0.0]).unwrap();
            assert_eq!(ten_steps(&mut run), first);
        }
    }
}

#[test]
fn an_observer_reads_and_corrects_the_states() {
    for formulation in formulations() {
        let mut run = Run::new(&motor(0.2, 4e-3), "", formulation, 1e-3);
        let states = run.model.error_states().states;
        let names: Vec<_> = states.iter().map(|port| &port.name[..]).collect();
        assert_eq!(names, ["shaft.angle", "shaft.rate", "current"]);
        assert!(run.model.add_force_inputs());
        let (mut values, mut rates) = ([0.0; 3], [0.0; 3]);
        let before = allocations::calls();
        run.model.correct(&[9.0, 5.0, 0.4], &[3.0, 0.06]).unwrap();
        run.model.read_states(&mut values, &mut rates);
        assert_eq!(allocations::calls(), before);
        assert_near(values[2], 0.4, 1e-12);
        assert_near(rates[1], (0.04 + 0.06) / 4e-3, 1e-5);
        assert_near(rates[2], (3.0 - 0.8 - 0.5) / 0.2, 1e-6);
        assert_near(run.get("turns"), 9.0 / TAU, 1e-6);
    }
}

#[test]
fn an_observers_inputs_ramp_through_the_step() {
    let rest = "input.u = {}\nstate.sum = { initial = 0, rate = 'u' }";
    let model = pushed("initial = 0", "u - 0 * slide.rate", rest);
    for formulation in IMPLICIT {
        let mut run = Run::new(&model, "", formulation, 0.01);
        run.model.error_states();
        for step in 0..10 {
            let [start, end] = [step, step + 1].map(|step| [f64::from(step)]);
            run.model.correct_and_step(&[], &start, &end).unwrap();
        }
        assert_near(run.get("sum"), 0.5, 1e-9);
        assert_near(run.get("slide.rate"), 0.25, 1e-6);
        assert_near(run.get("slide.acceleration"), 5.0, 1e-6);
    }
}

fn fault_of(model: &str, formulation: Formulation) -> String {
    let mut model = try_load(model, "", formulation, 1e-3).unwrap();
    let fault = (0..200).find_map(|_| model.step(&[]).err()).unwrap();
    model.explain(fault).unwrap()
}

#[test]
fn what_cannot_be_followed_is_a_fault_that_names_it() {
    for formulation in formulations() {
        let stiff = pushed("initial = 0.01", "-2e10 * slide.position", "");
        let message = fault_of(&stiff, formulation);
        assert!(message.contains("`law`"), "{message}");
        assert!(message.contains("us would do"), "{message}");
        let rest = "expression.root = 'sqrt(slide.position)'";
        let negative = pushed("initial = 0.01, initial_rate = -1", "2 * root", rest);
        let message = fault_of(&negative, formulation);
        assert!(message.contains("`root`"), "{message}");
        assert!(message.contains("`law`"), "{message}");
    }
}

#[test]
fn a_mistake_has_its_place_and_cause() {
    let driven = "drive = '0.1 * x'";
    let state = |name| format!("state.{name} = {{ initial = 0, rate = '1' }}");
    let spring = "spring.s = { joint = 'slide', stiffness = 1 }";
    let tyre = "tyre.t = { body = 'block', radius = 1, stiffness = 1, road = 't.deflection' }";
    let free = "initial = 0";
    for (model, line, words) in [
        (pushed(free, "slide.acceleration", ""), 6, "an acceleration"),
        (
            pushed(free, "block.specific_force.x", ""),
            6,
            "an acceleration",
        ),
        (pushed(free, "slide.force.y", ""), 6, "a reaction"),
        (pushed(free, "s.force", spring), 6, "neither a position"),
        (pushed(free, "energy", ""), 6, "neither a position"),
        (pushed(free, "slide.rat", ""), 6, "slide.rate"),
        (
            slider(free, tyre).replace("[0, 0]\n", "[0, -1]\n"),
            6,
            "road that itself reads",
        ),
        (slider(driven, &state("x")), 5, "drive"),
        (slider(free, &state("energy")), 6, "already an output"),
    ] {
        let error = try_load(&model, "", Formulation::Auto, 1e-3).err().unwrap();
        let text = error.to_string();
        assert!(text.contains(&format!("test.model.toml:{line}:")), "{text}");
        assert!(text.contains(words), "{text}");
    }
}
