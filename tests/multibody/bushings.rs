//! Bushings against closed forms, and against the joints that stiff ones stand for.

use std::f64::consts::TAU;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::{
    errors::assert_lines_are_refused,
    support::{Run, assert_near, formulations, load_files},
};
use hardloop_core::dynamics::Dynamics;
use hardloop_models::multibody::Formulation::{Auto, Penalty, SemiRecursive};
use hardloop_numerics::geometry::{Mat3, Vec3};

const BALL: &str = "format = 1
gravity = [0, 0, 0]
body.ball = { mass = 2, centre = [1, 2, 3], inertia = 0.5 }";
const MOUNT: &str = "[bushing.mount]\nbodies = ['ground', 'ball']\nat = [1, 2, 3]";

#[test]
fn each_direction_is_a_damped_oscillator_in_the_bushings_own_axes() {
    let axes = Mat3::from_roll_pitch_yaw(Vec3([0.3, -0.5, 1.1]));
    let stiffness = [200.0, 450.0, 800.0, 40.0, 90.0, 160.0];
    let damping = [1.0, 2.0, 3.0, 0.2, 0.4, 0.6];
    for formulation in formulations() {
        for (k, name) in ["x", "y", "z", "rx", "ry", "rz"].into_iter().enumerate() {
            let (load, key, [value, effort], mass, speed) = match k {
                0..3 => (30.0, "preload", ["position", "force"], 2.0, "velocity"),
                _ => (
                    12.0,
                    "angular_preload",
                    ["angle", "torque"],
                    0.5,
                    "angular_velocity",
                ),
            };
            let model = format!(
                "{BALL}\n{MOUNT}
                rotation = [0.3, -0.5, 1.1]
                stiffness = [200, 450, 800]
                damping = [1, 2, 3]
                angular_stiffness = [40, 90, 160]
                angular_damping = [0.2, 0.4, 0.6]
                {key} = {:?}",
                (Vec3::AXES[k % 3] * load).0
            );
            let mut run = Run::new(&model, "", formulation, 1e-3);
            run.advance(0.1);
            let (decay, square) = (damping[k] / (2.0 * mass), stiffness[k] / mass);
            let frequency = f64::sqrt(square - decay * decay);
            let (sin, cos) = (frequency * 0.1).sin_cos();
            let (settled, envelope) = (load / stiffness[k], f64::exp(-decay * 0.1));
            let x = settled * (1.0 - envelope * (cos + decay / frequency * sin));
            let rate = settled * envelope * square / frequency * sin;
            assert_near(run.get(&format!("mount.{name}.{value}")), x, 2e-5);
            assert_near(run.get(&format!("mount.{name}.rate")), rate, 5e-4);
            let force = load - stiffness[k] * x - damping[k] * rate;
            assert_near(run.get(&format!("mount.{name}.{effort}")), force, 5e-3);
            let error = run.vector(&format!("ball.{speed}")) - axes.0[k % 3] * rate;
            assert_near(error.norm(), 0.0, 5e-4);
            let stored = (stiffness[k] * x / 2.0 - load) * x;
            assert_near(run.get("potential_energy"), stored, 5e-4);
        }
    }
}

#[test]
fn a_planar_mount_settles_on_its_curves() {
    let model = "format = 1
        planar = true
        gravity = [0, -10]
        start = 'equilibrium'
        body.engine = { mass = 30, centre = [0, 0], inertia = 1 }
        force.drive = { body = 'engine', torque = 25 }
        [bushing.mount]
        bodies = ['ground', 'engine']
        at = [0, 0]
        stiffness = [1e4, 1e3]
        curve.y = [[-0.02, -590], [-0.01, -90], [0, 0]]
        curve.rz = [[0, 0], [0.1, 5], [0.2, 45]]";
    for formulation in formulations() {
        let mut run = Run::new(model, "", formulation, 1e-3);
        run.advance(0.02);
        assert_near(run.get("engine.position.y"), -0.01 - 200.0 / 51e3, 1e-9);
        assert_near(run.get("engine.yaw"), 0.15, 1e-8);
        assert_near(run.get("mount.y.force"), 300.0, 1e-5);
        assert_near(run.get("mount.rz.torque"), -25.0, 1e-5);
    }
}

#[test]
fn a_point_mass_hangs_from_a_bushing_and_loads_the_joint_above() {
    let model = "format = 1
        start = 'equilibrium'
        body.beam = { mass = 1, centre = [0, 0, 0], inertia = 0.1 }
        body.bob = { type = 'point', mass = 2, at = [0.5, 0, 0] }
        joint.wall = { type = 'fixed', bodies = ['ground', 'beam'], at = [0, 0, 0] }
        bushing.mount = { bodies = ['beam', 'bob'], at = [0.5, 0, 0], stiffness = 1000 }";
    for formulation in formulations() {
        let mut run = Run::new(model, "", formulation, 1e-3);
        run.advance(0.01);
        assert_near(run.get("bob.position.z"), -2.0 * 9.81 / 1000.0, 1e-9);
        assert_near(run.get("wall.force.z"), 3.0 * 9.81, 1e-6);
        assert_near(run.get("wall.torque.y"), -9.81, 1e-6);
    }
}

#[test]
fn the_twist_counts_whole_turns_and_too_much_tilt_is_a_fault() {
    let model = |axis: &str| {
        format!(
            "{BALL}
            force.wind = {{ body = 'ball', torque = [0, 100, 0] }}
            {MOUNT}
            axis = {axis}
            stiffness = 1000
            angular_stiffness = 25"
        )
    };
    for formulation in formulations() {
        let mut run = Run::new(&model("[0, 1, 0]"), "", formulation, 2e-3);
        run.advance(0.44);
        let angle = 4.0 * (1.0 - f64::cos(50_f64.sqrt() * 0.44));
        assert!(angle > TAU);
        assert_near(run.get("mount.rz.angle"), angle, 5e-3);

        let mut run = Run::new(&model("[0, 0, 1]"), "", formulation, 2e-3);
        let fault = (0..200).find_map(|_| run.model.step(&[]).err()).unwrap();
        let cause = run.model.explain(fault).unwrap();
        assert!(
            cause.contains("bushing `mount` tilted by over 120°"),
            "{cause}"
        );
    }
}

#[test]
fn a_mirrored_and_turned_part_has_the_same_deflections() {
    let part = "format = 1
        body.arm = { mass = 2, centre = [0.1, 0.3, 0], inertia = [0.02, 0.03, 0.04] }
        force.load = { body = 'arm', force = [20, -10, 30] }
        [bushing.pivot]
        bodies = ['ground', 'arm']
        at = [0, 0.1, 0]
        towards = [1, 0.4, 0.2]
        stiffness = [3000, 5000, 900]
        angular_stiffness = [60, 90, 20]
        angular_preload = [1, 2, 3]
        curve.rx = [[-1, -5], [0, 0], [1, 50]]";
    let whole = "format = 1
        gravity = [0, 0, 0]
        include.a = { model = 'part.toml' }
        include.b = { model = 'part.toml', mirror = 'y', rotation = [1.2, -0.9, 2] }";
    let files = [("whole.toml", whole), ("part.toml", part)];
    for formulation in formulations() {
        let mut run = load_files(&files, formulation, 1e-3).unwrap();
        run.advance(0.05);
        for name in [
            "x.position",
            "y.position",
            "z.position",
            "rx.angle",
            "ry.angle",
            "rz.angle",
        ] {
            let [a, b] = ["a", "b"].map(|part| run.get(&format!("{part}.pivot.{name}")));
            assert!(a.abs() > 1e-4, "{name}");
            assert_near(b, a, 1e-6);
        }
    }
}

#[test]
fn a_stiff_bushing_swings_like_a_hinge_and_carries_its_load() {
    let arm = "format = 1
        body.arm = { mass = 3, centre = [0.3, 0.05, 0], inertia = [0.02, 0.03, 0.04] }";
    let pivot = "bodies = ['ground', 'arm'], at = [0, 0, 0], axis = [0, 1, 0]";
    let hinged = format!("{arm}\njoint.pin = {{ type = 'revolute', {pivot} }}");
    let mut hinge = Run::new(&hinged, "", Auto, 1e-3);
    hinge.advance(0.7);
    for formulation in [Penalty, SemiRecursive] {
        for (stiffness, damping) in [(1e7, 1e4), (1e11, 0.0), (1e11, 1e7), (1e13, 0.0)] {
            let model = format!(
                "{arm}
                bushing.pin = {{ {pivot}, x_axis = [0, 0, 1], stiffness = {stiffness:e}, \
                damping = {damping:e}, angular_stiffness = [{0:e}, {0:e}, 0], \
                angular_damping = [{1:e}, {1:e}, 0] }}",
                stiffness / 100.0,
                damping / 100.0
            );
            let mut run = Run::new(&model, "", formulation, 1e-3);
            run.advance(0.7);
            assert_near(run.get("arm.position.z"), hinge.get("arm.position.z"), 2e-4);
            assert_near(run.get("pin.x.force"), hinge.get("pin.force.z"), 0.1);
            assert_near(run.get("energy"), -1e-3, 1e-3);
            let is_raised = run.model.describe().concat().contains("damping is raised");
            assert_eq!(is_raised, damping == 0.0);
        }
    }
}

#[test]
fn random_tumbling_pairs_gain_no_energy_and_keep_their_momentum() {
    for seed in 0..12 {
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        let mut vector = |low: f64, high: f64| [(); 3].map(|()| random.random_range(low..high));
        // From soft to far too stiff for the step, with and without damping.
        let scale = 10_f64.powi(3 + 2 * (seed as i32 / 2));
        let lag = if seed % 2 == 0 { 0.0 } else { 1e-4 };
        let (linear, angular) = (
            vector(scale, 3.0 * scale),
            vector(0.02 * scale, 0.1 * scale),
        );
        let (spin, centre) = (Vec3(vector(-6.0, 6.0)), Vec3(vector(0.1, 0.3)));
        let model = format!(
            "format = 1
            gravity = [0, 0, 0]
            body.a = {{ mass = 3, centre = [0, 0, 0], inertia = {:?}, velocity = [0, 0, 0], angular_velocity = {:?} }}
            body.b = {{ mass = 1, centre = {:?}, inertia = 0.01, velocity = {:?}, angular_velocity = {:?} }}
            joint.flight = {{ type = 'free', bodies = ['ground', 'a'] }}
            [bushing.mount]
            bodies = ['a', 'b']
            at = {:?}
            rotation = {:?}
            stiffness = {linear:?}
            angular_stiffness = {angular:?}
            damping = {:?}
            angular_damping = {:?}",
            vector(0.03, 0.05),
            spin.0,
            centre.0,
            spin.cross(centre).0,
            (spin + Vec3(vector(-1.0, 1.0))).0,
            vector(0.0, 0.2),
            vector(-1.5, 1.5),
            linear.map(|k| k * lag),
            angular.map(|k| k * lag),
        );
        for formulation in [Penalty, SemiRecursive] {
            let mut run = Run::new(&model, "", formulation, 1e-3);
            let momentum =
                |run: &mut Run| run.vector("a.velocity") * 3.0 + run.vector("b.velocity");
            let (energy, start) = (run.get("energy"), momentum(&mut run));
            for _ in 0..10 {
                run.advance(0.01);
                // At most the energy of the relative spin can be lost.
                let gain = run.get("energy") - energy;
                assert!(
                    (-0.016..1e-4 * energy).contains(&gain),
                    "{seed} {formulation:?}: {gain}"
                );
            }
            assert_near((momentum(&mut run) - start).norm(), 0.0, 1e-4);
        }
    }
}

#[test]
fn mistakes_in_a_bushing_name_the_line_and_the_cause() {
    let cases = [
        ("axis = [1, 0, 0]", "needs a `stiffness` or a `curve`"),
        ("stiffness = [1, 2, 3, 4, 5, 6]", "expected [x, y, z]"),
        ("stiffness = [1, -2, 3]", "0 or more"),
        ("stiffness = 1, preload = 5", "expected [x, y, z]"),
        ("angular_stifness = 1", "did you mean `angular_stiffness`?"),
        ("curve.z = [[1, 0], [0, 1]]", "first numbers rise"),
        ("stiffness = 1, axis = [0, 0, 0]", "no direction"),
        (
            "stiffness = 1, axis = [1, 0, 0], rotation = [0, 0, 1]",
            "not both",
        ),
        ("stiffness = 1, x_axis = [1, 0, 0]", "needs the z axis"),
        (
            "stiffness = 1, axis = [1, 0, 0], x_axis = [2, 0, 0]",
            "across the bushing's z axis",
        ),
    ];
    let line =
        |keys| format!("bushing.b = {{ bodies = ['ground', 'ball'], at = [0, 0, 0], {keys} }}");
    assert_lines_are_refused(BALL, &cases.map(|(keys, words)| (line(keys), words)));
}
