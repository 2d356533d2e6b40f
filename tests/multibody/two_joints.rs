//! Springs and dampers between two joints.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::{
    errors::assert_lines_are_refused,
    support::{Run, assert_near, formulations, load_files, try_load},
};
use hardloop_core::dynamics::{Correctable, Dynamics};
use hardloop_models::multibody::Formulation::{Index1, Penalty, SemiRecursive};

/// Two swing arms with an anti-roll bar, on a pad and a bushing.
pub const AXLE: &str = "format = 1
input.lift = { unit = 'm' }
body.left = { mass = 10, centre = [0, 0.6, 0], inertia = 0.3 }
body.right = { mass = 10, centre = [0, -0.6, 0], inertia = 0.3 }
body.hub = { mass = 5, centre = [0, -0.8, 0], inertia = 0.1 }
joint.left_pivot = { type = 'revolute', bodies = ['ground', 'left'], at = [0, 0.3, 0], axis = [1, 0, 0] }
joint.right_pivot = { type = 'revolute', bodies = ['ground', 'right'], at = [0, -0.3, 0], axis = [-1, 0, 0] }
joint.pad = { type = 'point-on-plane', bodies = ['ground', 'left'], at = [0, 0.8, 0], normal = [0, 0, 1], drive = 'lift' }
spring.bar = { joints = ['left_pivot', 'right_pivot'], stiffness = 4000 }
bushing.mount = { bodies = ['right', 'hub'], at = [0, -0.8, 0], stiffness = 1e5, angular_stiffness = 1e3 }
alignment.wheel = { wheel = 'hub', chassis = 'ground', outward = [0, -1, 0] }";

const ROTORS: &str = "format = 1
planar = true
body.a = { mass = 1, centre = [0, 0], inertia = 0.2 }
body.b = { mass = 1, centre = [1, 0], inertia = 0.6 }
body.rack = { mass = 4, centre = [0, 1], inertia = 1 }
joint.input = { type = 'revolute', bodies = ['ground', 'a'], at = [0, 0], initial_rate = 40, as_drawn = 1 }
joint.output = { type = 'revolute', bodies = ['ground', 'b'], at = [1, 0] }
joint.slide = { type = 'prismatic', bodies = ['ground', 'rack'], axis = [1, 0] }
joint.tie = { type = 'point-on-plane', bodies = ['ground', 'a'], at = [0, 0], normal = [0, 1] }";

#[test]
fn a_geared_shaft_winds_up_through_whole_turns() {
    let model = format!(
        "{ROTORS}
        spring.shaft = {{ joints = ['input', 'output'], ratio = 0.5, stiffness = 300 }}
        damper.oil = {{ joints = ['input', 'output'], ratio = 0.5, damping = 0.4 }}"
    );
    let inverse_inertia: f64 = 0.25 / 0.2 + 1.0 / 0.6;
    let decay = 0.4 * inverse_inertia / 2.0;
    let frequency = (300.0 * inverse_inertia - decay * decay).sqrt();
    let twist = -20.0 / frequency * (-decay * 0.6).exp() * (frequency * 0.6).sin();
    for formulation in formulations() {
        let mut run = Run::new(&model, "", formulation, 1e-3);
        run.advance(0.6);
        assert_near(run.get("shaft.angle"), twist - 0.5, 2e-3);
        assert_near(run.get("shaft.torque"), -300.0 * twist, 0.6);
        let momentum = 0.2 * run.get("input.rate") + 0.5 * 0.6 * run.get("output.rate");
        assert_near(momentum, 8.0, 5e-3);
    }
}

#[test]
fn an_anti_roll_bar_between_mirrored_parts_resists_roll_and_not_heave() {
    let corner = "format = 1
        input.load = {}
        body.arm = { mass = 10, centre = [0, 0.6, 0], inertia = 0.3 }
        joint.pivot = { type = 'revolute', bodies = ['ground', 'arm'], at = [0, 0.3, 0], axis = [1, 0, 0] }
        spring.coil = { joint = 'pivot', stiffness = 1000 }
        actuator.road = { joint = 'pivot', torque = 'load' }";
    for (right, [heave, roll]) in [(60, [0.06, 0.0]), (-60, [0.0, 60.0 / 9000.0])] {
        let axle = format!(
            "format = 1
            gravity = [0, 0, 0]
            start = 'equilibrium'
            include.l = {{ model = 'corner.toml', inputs.load = 60 }}
            include.r = {{ model = 'corner.toml', inputs.load = {right}, mirror = 'y' }}
            spring.bar = {{ joints = ['l.pivot', 'r.pivot'], stiffness = 4000 }}"
        );
        let files = [("axle.toml", &*axle), ("corner.toml", corner)];
        for formulation in formulations() {
            let mut run = load_files(&files, formulation, 1e-3).unwrap();
            run.advance(0.01);
            assert_near(
                run.get("l.arm.position.z"),
                0.3 * f64::sin(heave + roll),
                1e-9,
            );
            assert_near(
                run.get("r.arm.position.z"),
                0.3 * f64::sin(heave - roll),
                1e-9,
            );
            assert_near(run.get("bar.torque"), 8000.0 * roll, 1e-5);
            // The bar's torques are applied loads, which leave nothing for the hinges to carry.
            for pivot in ["l.pivot", "r.pivot"] {
                assert_near(run.vector(&format!("{pivot}.torque")).norm(), 0.0, 1e-4);
                assert_near(run.vector(&format!("{pivot}.force")).norm(), 0.0, 1e-4);
            }
        }
    }
}

#[test]
fn a_very_stiff_spring_acts_as_a_rack_and_pinion_and_is_refused_by_rk4() {
    let model = format!(
        "{}
        spring.mesh = {{ joints = ['input', 'slide'], ratio = 0.1, stiffness = 1e12 }}
        actuator.motor = {{ joint = 'input', torque = 24 }}",
        ROTORS.replace("initial_rate = 40", "initial_rate = 0")
    );
    // The rotor reaches 0.04 rad in a step, which only relative coordinates follow exactly.
    for (formulation, tolerance) in [(Penalty, 2.0), (SemiRecursive, 1e-3)] {
        let mut run = Run::new(&model, "", formulation, 1e-3);
        run.advance(0.4);
        assert_near(run.get("slide.position"), 0.8, 1e-3);
        assert_near(run.get("mesh.force"), 40.0, tolerance);
    }
    let error = try_load(&model, "", Index1, 1e-3)
        .err()
        .unwrap()
        .to_string();
    assert!(error.contains("`mesh` is too stiff for RK4"), "{error}");
}

#[test]
fn random_springs_across_four_moving_bodies_conserve_energy() {
    for seed in 0..4 {
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        let mut vector = |scale: f64| [(); 3].map(|()| scale * random.random_range(-1.0..1.0));
        let mut model = "format = 1\ngravity = [0, 0, 0]\n".to_owned();
        for (k, kind) in ["revolute", ["revolute", "prismatic"][seed as usize % 2]]
            .into_iter()
            .enumerate()
        {
            model += &format!(
                "body.base{k} = {{ mass = 3, centre = {:?}, inertia = [0.2, 0.3, 0.4], angular_velocity = {:?} }}
                body.arm{k} = {{ mass = 1, centre = {:?}, inertia = 0.1 }}
                joint.fly{k} = {{ type = 'free', bodies = ['ground', 'base{k}'] }}
                joint.j{k} = {{ type = '{kind}', bodies = ['base{k}', 'arm{k}'], at = {:?}, axis = {:?}, initial_rate = 2 }}\n",
                vector(0.3), vector(3.0), vector(0.3), vector(0.3), vector(1.0)
            );
        }
        model += "spring.bar = { joints = ['j0', 'j1'], ratio = -0.7, curve = [[-1, -900], [0.02, 18], [1, 4000]] }";
        for formulation in formulations() {
            let mut run = Run::new(&model, "", formulation, 1e-3);
            let (energy, mut most_stored) = (run.get("energy"), 0.0_f64);
            for _ in 0..20 {
                run.advance(0.005);
                assert_near(run.get("energy"), energy, 2e-4 * energy);
                most_stored = most_stored.max(run.get("potential_energy"));
            }
            assert!(most_stored > 0.02 * energy, "{seed}");
        }
    }
}

#[test]
fn an_observer_corrects_an_axle_and_adds_forces_to_it() {
    for formulation in formulations() {
        let mut run = Run::new(AXLE, "", formulation, 1e-3);
        assert!(run.model.add_force_inputs());
        let states = run.model.error_states();
        assert_eq!(states.coordinates, 7);
        let is_pivot = |name: &str| f64::from(name == "right_pivot.angle");
        let error: Vec<_> = states
            .states
            .iter()
            .map(|it| 0.01 * is_pivot(&it.name))
            .collect();
        let inputs = vec![0.0; run.model.inputs().len()];
        run.model.correct(&error, &inputs).unwrap();
        assert_near(run.get("bar.torque"), -40.0, 1e-6);
    }
}

#[test]
fn mistakes_with_two_joints_name_the_line_and_the_cause() {
    let cases = [
        ("joints = ['input']", "expected two joints"),
        ("joints = ['input', 'input']", "two different joints"),
        ("joints = ['input', 'outptu']", "did you mean `output`?"),
        ("joints = ['input', 'tie']", "no single angle or position"),
        ("joints = ['input', 'slide']", "need a `ratio`"),
        ("joints = ['input', 'output'], joint = 'slide'", "not both"),
        ("joint = 'input', ratio = 2", "needs two `joints`"),
    ];
    let line = |keys| format!("spring.bar = {{ stiffness = 1, {keys} }}");
    assert_lines_are_refused(ROTORS, &cases.map(|(keys, words)| (line(keys), words)));
}
