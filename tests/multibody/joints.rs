//! Joints, their drives and their reactions, against closed forms.

use hardloop::signal::Fault;
use hardloop_core::dynamics::Dynamics;
use hardloop_models::multibody::Formulation::{Penalty, SemiRecursive};

use crate::support::{Run, assert_near, formulations};

/// A crank of 1 m whose angle is driven, a massless rod, and a piston of 2 kg.
pub const SLIDER_CRANK: &str = "
format = 1
planar = true
gravity = [0, 0]
params.rod = 3
input.angle = { unit = 'rad' }
body.crank = { mass = 1, centre = [0, 0], inertia = 0.5 }
body.piston = { type = 'point', mass = 2, at = [4, 0] }
joint.shaft = { type = 'revolute', bodies = ['ground', 'crank'], at = [0, 0], drive = 'angle' }
joint.bore = { type = 'prismatic', bodies = ['ground', 'piston'], axis = [1, 0], as_drawn = 4 }
joint.rod = { type = 'distance', bodies = ['crank', 'piston'], points = [[1, 0], [4, 0]], length = 'rod' }";

fn piston(angle: f64) -> f64 {
    angle.cos() + (9.0 - angle.sin().powi(2)).sqrt()
}

#[test]
fn a_driven_joint_starts_at_its_command_and_takes_a_new_one_in_two_steps() {
    for formulation in formulations() {
        let mut run = Run::new(SLIDER_CRANK, "", formulation, 1e-3);
        run.set("angle", 2.5);
        run.model.start(&run.inputs).unwrap();
        assert_near(run.get("bore.position"), piston(2.5), 1e-9);
        run.set("angle", 2.501);
        run.advance(2e-3);
        assert_near(run.get("shaft.angle"), 2.501, 1e-8);
        assert_near(run.get("shaft.rate"), 0.0, 1e-3);
    }
}

#[test]
fn a_drives_effort_supplies_the_pistons_power() {
    let model = SLIDER_CRANK.replace("drive = 'angle'", "drive_rate = 5");
    for formulation in formulations() {
        let mut run = Run::new(&model, "", formulation, 1e-4);
        run.get("shaft.angle");
        run.advance(1.5);
        assert_near(run.get("shaft.angle"), 7.5, 1e-7);
        let [behind, now, ahead] = [-1e-4, 0.0, 1e-4].map(|t| piston(7.5 + 5.0 * t));
        let (speed, acceleration) = ((ahead - behind) / 2e-4, (ahead - 2.0 * now + behind) / 1e-8);
        assert_near(run.get("bore.acceleration"), acceleration, 1e-3);
        assert_near(
            run.get("shaft.effort") * 5.0,
            2.0 * acceleration * speed,
            1e-2,
        );
        assert_near(run.get("rod.force.x"), 2.0 * acceleration, 1e-2);
    }
}

#[test]
fn a_mechanism_that_is_driven_out_of_reach_faults_and_names_the_drive() {
    for formulation in formulations() {
        let mut run = Run::new(SLIDER_CRANK, "rod = 0.5", formulation, 1e-3);
        let fault = (1..1000).find_map(|step| {
            run.set("angle", f64::from(step) * 1e-3);
            run.model.step(&run.inputs).err().map(|fault| (step, fault))
        });
        // The rod stands upright at 30°.
        let (step, fault) = fault.unwrap();
        assert!((520..=528).contains(&step), "{formulation:?}: step {step}");
        assert_eq!(
            fault,
            Fault::Other("the mechanism locked"),
            "{formulation:?}"
        );
        assert!(run.model.explain(fault).unwrap().contains("`shaft`"));
    }
}

#[test]
fn a_pendulums_hinge_carries_three_times_its_weight_at_the_bottom() {
    for formulation in formulations() {
        let mut run = Run::new("pendulum", "", formulation, 1e-4);
        run.advance(0.592);
        assert_near(run.get("hinge.force.y"), 3.0 * 9.81, 1e-3);
        assert_near(run.get("hinge.torque.z"), 0.0, 1e-4);
    }
}

#[test]
fn a_fixed_joint_carries_a_cantilevers_moment() {
    let model = "format = 1
        body.beam = { type = 'bar', mass = 4, from = [0, 0, 0], to = [2, 0, 0] }
        body.bob = { type = 'point', mass = 1, at = [2, 0, -1] }
        joint.root = { type = 'fixed', bodies = ['ground', 'beam'], at = [0, 0, 0] }
        joint.cord = { type = 'distance', bodies = ['beam', 'bob'], points = [[2, 0, 0], [2, 0, -1]] }";
    for formulation in formulations() {
        let mut run = Run::new(model, "", formulation, 1e-3);
        assert_near(run.get("cord.effort"), -9.81, 1e-6);
        assert_near(run.get("root.force.z"), 5.0 * 9.81, 1e-6);
        assert_near(run.get("root.torque.y"), -6.0 * 9.81, 1e-6);
    }
}

#[test]
fn a_universal_joint_turns_its_output_as_cardan_says() {
    let model = "format = 1
        params.bend = 0.5
        body.input = { mass = 1, centre = [-1, 0, 0], inertia = 0.1 }
        body.output = { mass = 1, centre = ['cos(bend)', 'sin(bend)', 0], inertia = 0.1 }
        [joint]
        in = { type = 'revolute', bodies = ['ground', 'input'], at = [-1, 0, 0], towards = [0, 0, 0], drive_rate = 2 }
        out = { type = 'revolute', bodies = ['ground', 'output'], at = [0, 0, 0], axis = ['cos(bend)', 'sin(bend)', 0] }
        [joint.cross]
        type = 'universal'
        bodies = ['input', 'output']
        at = [0, 0, 0]
        axis = [0, 0, 1]
        second_axis = ['-sin(bend)', 'cos(bend)', 0]";
    for formulation in formulations() {
        let mut run = Run::new(model, "", formulation, 1e-3);
        run.advance(0.5);
        assert_near(
            run.get("out.angle").tan(),
            1_f64.tan() * 0.5_f64.cos(),
            1e-6,
        );
    }
    let facts = Run::new(model, "", Penalty, 1e-3)
        .model
        .describe()
        .join("\n");
    assert!(
        facts.contains("0 degrees of freedom, 3 redundant"),
        "{facts}"
    );
}

#[test]
fn a_cylindrical_joint_slides_and_turns_freely() {
    let model = "format = 1
        body.sleeve = { mass = 1, centre = [0, 0, 0], inertia = [0.2, 0.2, 0.1] }
        joint.pole = { type = 'cylindrical', bodies = ['ground', 'sleeve'], at = [0, 0, 1], axis = [0, 0, 1], initial_rate = 2 }
        actuator.lift = { joint = 'pole', coordinate = 'position', force = 10.81 }";
    for formulation in formulations() {
        let mut run = Run::new(model, "", formulation, 1e-3);
        run.advance(1.0);
        assert_near(run.get("pole.angle"), 2.0, 1e-5);
        assert_near(run.get("pole.position"), 0.5, 1e-6);
    }
}

#[test]
fn a_slender_bar_on_a_ball_joint_swings_in_a_cone() {
    let rate = (1.5 * 9.81 / 0.8_f64).sqrt();
    let model = format!(
        "format = 1
        body.rod = {{ type = 'bar', mass = 1, from = [0, 0, 0], to = [0.6, 0, -0.8], angular_velocity = [0, 0, {rate}] }}
        joint.ball = {{ type = 'spherical', bodies = ['ground', 'rod'], at = [0, 0, 0] }}"
    );
    for formulation in formulations() {
        let mut run = Run::new(&model, "", formulation, 1e-4);
        run.advance(1.0);
        assert_near(run.get("rod.position.z"), -0.4, 1e-6);
        assert_near(run.get("rod.position.x"), 0.3 * rate.cos(), 1e-6);
        assert!(
            run.model
                .describe()
                .join("\n")
                .contains("2 degrees of freedom")
        );
    }
}

#[test]
fn a_tumbling_body_far_from_the_origin_keeps_its_angular_momentum() {
    let model = "format = 1
        gravity = [0, 0, 0]
        body.brick = { mass = 1, centre = [1e4, 0, 0], inertia = [1, 2, 2.5], angular_velocity = [0.1, 5, 0] }
        joint.flight = { type = 'free', bodies = ['ground', 'brick'] }";
    for formulation in formulations() {
        let mut run = Run::new(model, "", formulation, 2e-4);
        run.advance(4.0);
        let [x, y, z] = run.vector("brick.local_angular_velocity").0;
        assert!(y < 0.0, "it turns over about its middle axis");
        assert_near(x.hypot(2.0 * y).hypot(2.5 * z), 0.1_f64.hypot(10.0), 1e-4);
    }
}

#[test]
fn a_tonne_swings_on_a_chain_of_ten_gram_links_as_on_a_rod() {
    let model = "format = 1
        planar = true
        points.'p{i}' = { for.i = '0 to 10', at = ['0.1 * i * sin(0.5)', '-0.1 * i * cos(0.5)'] }
        body.'b{i}' = { for.i = '1 to 10', type = 'bar', mass = 0.01, from = 'p{i - 1}', to = 'p{i}' }
        body.b11 = { type = 'point', mass = 1000, at = 'p10' }
        joint.hook = { type = 'revolute', bodies = ['ground', 'b1'], at = 'p0' }
        joint.'j{i}' = { for.i = '1 to 10', type = 'revolute', bodies = ['b{i}', 'b{i + 1}'], at = 'p{i}' }";
    let mut run = Run::new(model, "", Penalty, 1e-3);
    let start = run.get("energy");
    // The period of a 1 m pendulum that swings through 0.5 rad.
    run.advance(2.038);
    assert_near(run.get("b11.position.x"), 0.5_f64.sin(), 1e-4);
    assert_near(run.get("energy"), start, 0.1);
}

#[test]
fn an_angle_that_would_lose_count_of_its_turns_is_a_fault() {
    let rotor = |rate: f64| {
        let model = format!(
            "format = 1
            planar = true
            body.disc = {{ mass = 1, centre = [0, 0], inertia = 1 }}
            joint.shaft = {{ type = 'revolute', bodies = ['ground', 'disc'], at = [0, 0], initial_rate = {rate} }}"
        );
        let mut run = Run::new(&model, "", SemiRecursive, 1e-3);
        run.get("shaft.angle");
        run
    };
    let mut run = rotor(3100.0);
    run.advance(0.1);
    assert_near(run.get("shaft.angle"), 310.0, 1e-6);

    let mut run = rotor(3200.0);
    let fault = run.model.step(&[]).unwrap_err();
    let cause = run.model.explain(fault).unwrap();
    assert!(cause.contains("half a turn or more in one step"), "{cause}");
}
