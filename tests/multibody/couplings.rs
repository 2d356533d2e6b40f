//! Gears and racks, against closed forms.

use hardloop_core::dynamics::{Correctable, Dynamics};
use hardloop_models::multibody::Formulation::{self, Auto};
use rand::{RngExt, SeedableRng};

use crate::support::{Run, assert_near, formulations, load_files, try_load};

/// Two wheels on parallel shafts, of 0.5 and 0.02 kg·m². `slow` and `fast` take more keys.
fn gearbox(ratio: f64, slow: &str, fast: &str) -> String {
    format!(
        "format = 1
        input.torque = {{ default = 2 }}
        body.wheel = {{ mass = 5, centre = [0, 0, 0], inertia = [0.3, 0.3, 0.5] }}
        body.pinion = {{ mass = 1, centre = [0.6, 0, 0], inertia = [0.015, 0.015, 0.02] }}
        actuator.motor = {{ joint = 'slow', torque = 'torque' }}
        coupling.mesh = {{ joints = ['slow', 'fast'], ratio = {ratio} }}
        [joint.slow]
        type = 'revolute'
        bodies = ['ground', 'wheel']
        at = [0, 0, 0]
        axis = [0, 0, 1]
        {slow}
        [joint.fast]
        type = 'revolute'
        bodies = ['ground', 'pinion']
        at = [0.6, 0, 0]
        axis = [0, 0, 1]
        {fast}"
    )
}

/// A mechanism that counts the turns of these angles from its start.
fn with_unwrapped_angles(model: &str, formulation: Formulation, angles: &[&str]) -> Run {
    let mut run = Run::new(model, "", formulation, 1e-3);
    angles.iter().for_each(|angle| _ = run.get(angle));
    run.model.start(&run.inputs).unwrap();
    run
}

#[test]
fn gears_add_their_inertias_through_many_turns() {
    for formulation in formulations() {
        for ratio in [-3.7_f64, 0.3] {
            let model = gearbox(ratio, "initial_rate = 6", "");
            let mut run = with_unwrapped_angles(&model, formulation, &["slow.angle", "fast.angle"]);
            assert!(
                run.model
                    .describe()
                    .join("\n")
                    .contains("1 degree of freedom")
            );
            run.advance(1.5);
            let acceleration = 2.0 / (0.5 + 0.02 * ratio * ratio);
            let angle = 6.0 * 1.5 + acceleration * 1.5 * 1.5 / 2.0;
            assert_near(run.get("slow.angle"), angle, 1e-3 * angle);
            assert_near(run.get("fast.angle"), ratio * run.get("slow.angle"), 1e-4);
            let effort = 0.02 * ratio * acceleration;
            assert_near(run.get("mesh.effort"), effort, 0.01 * effort.abs());
            assert_near(run.get("fast.torque.z"), effort, 0.01 * effort.abs());
        }
    }
}

#[test]
fn a_falling_rack_spins_its_pinion() {
    let model = "format = 1
        planar = true
        body.rack = { mass = 3, centre = [0.1, 0], inertia = 1 }
        body.pinion = { mass = 1, centre = [0, 0], inertia = 0.05 }
        joint.axle = { type = 'revolute', bodies = ['ground', 'pinion'], at = [0, 0] }
        joint.rail = { type = 'prismatic', bodies = ['ground', 'rack'], axis = [0, 1] }
        coupling.teeth = { joints = ['axle', 'rail'], ratio = 0.1 }";
    for formulation in formulations() {
        let mut run = with_unwrapped_angles(model, formulation, &["axle.angle"]);
        run.advance(1.0);
        let fall = 9.81 * 3.0 / (3.0 + 0.05 / 0.01) / 2.0;
        assert_near(run.get("rail.position"), -fall, 1e-3);
        assert_near(run.get("axle.angle"), -fall / 0.1, 1e-2);
    }
}

#[test]
fn a_geared_joint_starts_with_its_turns() {
    let spring = "[spring.coil]\njoint = 'fast'\nstiffness = 0.01";
    for formulation in formulations() {
        for (slow, fast) in [
            ("initial = 0.9", ""),
            ("", "initial = 22.95"),
            ("drive = 0.9", ""),
        ] {
            let model = gearbox(25.5, slow, &format!("{fast}\n{spring}"));
            let mut run = with_unwrapped_angles(&model, formulation, &["slow.angle", "fast.angle"]);
            assert_near(run.get("slow.angle"), 0.9, 1e-8);
            assert_near(run.get("fast.angle"), 22.95, 1e-7);
            assert_near(run.get("coil.torque"), -0.2295, 1e-8);
        }
    }
}

#[test]
fn an_observer_corrects_both_joints_through_one_state() {
    for formulation in formulations() {
        let mut run = with_unwrapped_angles(
            &gearbox(-2.5, "", ""),
            formulation,
            &["slow.angle", "fast.angle"],
        );
        let states = run.model.error_states().states;
        assert_eq!(states.len(), 2);
        run.model.correct(&[8.0, 1.0], &run.inputs).unwrap();
        assert_near(run.get(&states[0].name), 8.0, 1e-8);
        assert_near(run.get("fast.angle"), -2.5 * run.get("slow.angle"), 1e-8);
        assert_near(run.get("fast.rate"), -2.5 * run.get("slow.rate"), 1e-8);
    }
}

#[test]
fn random_coupled_arms_keep_their_energy_and_agree_in_every_formulation() {
    let mut random = rand_pcg::Pcg64Mcg::seed_from_u64(19);
    for _ in 0..6 {
        let mut number = || random.random_range(-1.0..1.0);
        let mut model = "format = 1\n".to_owned();
        for (link, parent) in [(1, "ground"), (2, "b1"), (3, "b2"), (4, "b1")] {
            let [x, y, z, a, b] = std::array::from_fn(|_| number());
            let kind = if link == 3 { "prismatic" } else { "revolute" };
            model += &format!(
                "body.b{link} = {{ mass = 2, centre = [{x}, {y}, {z}], inertia = [0.2, 0.3, 0.4] }}
                joint.j{link} = {{ type = '{kind}', bodies = ['{parent}', 'b{link}'], at = [{y}, 0, {x}], axis = [{a}, 1, {b}] }}\n"
            );
        }
        let [first, second] = [3.0 * number(), 0.3 * number()];
        model += &format!(
            "coupling.one = {{ joints = ['j2', 'j4'], ratio = {first}, offset = 0.4 }}
            coupling.two = {{ joints = ['j1', 'j3'], ratio = {second} }}"
        );
        let ends: Vec<f64> = formulations()
            .map(|formulation| {
                let mut run = Run::new(&model, "", formulation, 5e-4);
                let energy = run.get("energy");
                run.advance(0.3);
                assert_near(run.get("energy"), energy, 1e-4 * run.get("kinetic_energy"));
                assert_near(run.get("j4.angle"), first * run.get("j2.angle") + 0.4, 1e-6);
                assert_near(run.get("j3.position"), second * run.get("j1.angle"), 1e-6);
                run.get("j2.angle")
            })
            .collect();
        ends.iter().for_each(|&end| assert_near(end, ends[0], 1e-4));
    }
}

#[test]
fn mistakes_in_a_coupling_are_named() {
    let right = gearbox(2.0, "", "");
    for (model, words) in [
        (
            right.replace("'slow', 'fast'", "'slow', 'fats'"),
            "did you mean `fast`?",
        ),
        (
            right.replace("'slow', 'fast'", "'slow', 'slow'"),
            "two different joints",
        ),
        (
            right.replace("'slow', 'fast'", "'slow'"),
            "expected two joints",
        ),
        (right.replace(", ratio = 2", ""), "missing key `ratio`"),
        (
            gearbox(2.0, "initial = 0.1", "initial = 0.5"),
            "cannot close",
        ),
        (
            gearbox(2.0, "initial_rate = 1", "initial_rate = 1"),
            "do not allow",
        ),
    ] {
        let error = try_load(&model, "", Auto, 1e-3).err().unwrap().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_coupling_cannot_wind_a_spring_of_a_part_unseen() {
    let part = "format = 1
        body.disc = { mass = 1, centre = [0, 0, 0], inertia = 0.1 }
        joint.axle = { type = 'revolute', bodies = ['ground', 'disc'], at = [0, 0, 0], axis = [0, 0, 1] }
        spring.coil = { joint = 'axle', stiffness = 1 }";
    let model = "format = 1
        include = { a.model = 'part.toml', b.model = 'part.toml' }
        coupling.mesh = { joints = ['a.axle', 'b.axle'], ratio = 1, offset = 7 }";
    let loaded = load_files(&[("whole.toml", model), ("part.toml", part)], Auto, 1e-3);
    let error = loaded.err().unwrap().to_string();
    assert!(error.contains("starts the joint `b.axle` at 7"), "{error}");
}
