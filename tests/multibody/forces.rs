//! Force elements against closed forms.

use hardloop_models::multibody::Formulation::Penalty;

use crate::support::{Run, assert_near, formulations};

/// A 2 kg block on a level rail, with `extra` added to its model.
pub fn block(extra: &str) -> String {
    format!(
        "format = 1
        planar = true
        input.push = {{ unit = 'N' }}
        body.block = {{ type = 'point', mass = 2, at = [1, 0] }}
        joint.rail = {{ type = 'prismatic', bodies = ['ground', 'block'], axis = [1, 0] }}
        force.hand = {{ body = 'block', force = ['push', 0] }}
        {extra}"
    )
}

#[test]
fn an_input_is_held_through_the_whole_step() {
    for formulation in formulations() {
        let mut run = Run::new(&block(""), "", formulation, 0.1);
        run.set("push", 6.0);
        run.advance(0.1);
        run.set("push", 0.0);
        run.advance(0.1);
        assert_near(run.get("block.velocity.x"), 0.3, 1e-9);
        assert_near(run.get("rail.position"), 0.015 + 0.03, 1e-9);
    }
}

#[test]
fn a_damped_spring_rings_down_as_it_should() {
    let model = block(
        "spring.coil = { bodies = ['ground', 'block'], points = [[0, 0], [1, 0]], stiffness = 200, rest = 0.9 }
        damper.dashpot = { joint = 'rail', damping = 4 }",
    );
    for formulation in formulations() {
        let mut run = Run::new(&model, "", formulation, 1e-4);
        run.advance(1.0);
        let frequency = 99_f64.sqrt();
        let stretch = 0.1 * (-1_f64).exp() * (frequency.cos() + frequency.sin() / frequency);
        assert_near(run.get("coil.length"), 0.9 + stretch, 1e-7);
        assert_near(run.get("coil.force"), -200.0 * stretch, 1e-4);
    }
}

/// With a wrong tangent matrix, Newton's method would diverge here.
#[test]
fn a_spring_far_stiffer_than_the_step_is_stable() {
    let model = block("spring.coil = { joint = 'rail', stiffness = 2e10, damping = 2e7 }");
    let mut run = Run::new(&model, "", Penalty, 1e-3);
    run.set("push", 2e4);
    run.advance(5.0);
    assert_near(run.get("rail.position"), 1e-6, 1e-8);
}

#[test]
fn friction_stops_a_block_where_coulomb_says() {
    let model = block("friction.pad = { joint = 'rail', force = 4, speed = 1e-4 }");
    let mut run = Run::new(&model, "", Penalty, 1e-3);
    run.set("push", 8.0);
    run.advance(1.0);
    run.set("push", 0.0);
    run.advance(2.0);
    assert_near(run.get("rail.position"), 2.0, 5e-3);
    assert_near(run.get("rail.rate"), 0.0, 2e-3);
}

#[test]
fn a_stop_and_a_tabulated_spring_share_a_load() {
    let model = block(
        "start = 'equilibrium'
        actuator.ram = { joint = 'rail', force = 130 }
        spring.coil = { joint = 'rail', curve = [[0, 0], [0.1, 10], [0.2, 50]] }
        stop.end = { joint = 'rail', max = 0.25, stiffness = 5600 }",
    );
    let mut run = Run::new(&model, "", Penalty, 1e-3);
    assert_near(run.get("rail.position"), 0.26, 1e-9);
    assert_near(run.get("end.force"), -56.0, 1e-6);
    assert_near(
        run.get("potential_energy"),
        0.5 + 3.0 + 0.06 * 62.0 + 0.28,
        1e-6,
    );
}

#[test]
fn a_torsion_spring_winds_through_whole_turns() {
    let model = "format = 1
        body.disc = { mass = 1, centre = [0, 0, 0], inertia = [1, 1, 2] }
        joint.shaft = { type = 'revolute', bodies = ['ground', 'disc'], at = [0, 0, 0], axis = [0, 0, 1], initial_rate = 20 }
        spring.clock = { joint = 'shaft', stiffness = 2 }";
    for formulation in formulations() {
        let mut run = Run::new(model, "", formulation, 1e-4);
        run.get("disc.yaw");
        run.advance(2.0);
        assert_near(run.get("clock.angle"), 20.0 * 2_f64.sin(), 1e-4);
        assert_near(run.get("disc.yaw"), run.get("clock.angle"), 1e-9);
    }
}

#[test]
fn a_payload_moves_like_a_mass_that_is_fixed_there() {
    let model = |load: &str| {
        format!(
            "format = 1
            input.extra = {{}}
            body.top = {{ mass = 1, centre = [0.3, 0, 0.2], inertia = [0.1, 0.2, 0.25], angular_velocity = [1, 2, 3] }}
            joint.tip = {{ type = 'spherical', bodies = ['ground', 'top'], at = [0, 0, 0] }}
            {load}"
        )
    };
    let welded = model(
        "body.bag = { type = 'point', mass = 2, at = [0.1, 0.4, 0] }
        joint.strap = { type = 'fixed', bodies = ['top', 'bag'] }",
    );
    let carried = model("payload.bag = { body = 'top', at = [0.1, 0.4, 0], mass = 'extra' }");
    for formulation in formulations() {
        let mut runs = [&welded, &carried].map(|model| Run::new(model, "", formulation, 1e-4));
        runs[1].set("extra", 2.0);
        runs.iter_mut().for_each(|run| run.advance(0.5));
        for output in [
            "top.position.x",
            "top.angular_velocity.z",
            "energy",
            "tip.force.z",
        ] {
            assert_near(runs[1].get(output), runs[0].get(output), 1e-3);
        }
    }
}

#[test]
fn an_incline_turns_gravity_about_its_body_s_heading() {
    // The sledge is turned a quarter turn, so that it heads along y and its left is -x.
    let model = "format = 1
        input = { grade = {}, bank = {} }
        body.sledge = { mass = 1, centre = [0, 0, 0], inertia = [1, 1, 1] }
        body.stone = { type = 'point', mass = 2, at = [5, 0, 0] }
        joint.swivel = { type = 'revolute', bodies = ['ground', 'sledge'], at = [0, 0, 0], axis = [0, 0, 1], initial = 'pi / 2' }
        joint.rail = { type = 'prismatic', bodies = ['ground', 'stone'], axis = [0, 1, 0] }
        payload.bag = { body = 'stone', mass = 3 }
        incline.hill = { body = 'sledge', grade = 'grade', bank = 'bank', lift = 'bank' }";
    for formulation in formulations() {
        let mut run = Run::new(model, "", formulation, 1e-3);
        run.set("grade", 0.3);
        run.set("bank", 0.1);
        run.advance(1.0);
        let g = 9.81 / 1.1_f64.sqrt();
        assert_near(run.get("rail.position"), -0.3 * g / 2.0, 1e-6);
        assert_near(run.get("rail.force.x").abs(), 5.0 * 0.1 * g, 1e-4);
        assert_near(run.get("rail.force.z").abs(), 5.0 * (g + 0.1), 1e-4);
        assert_near(run.get("stone.specific_force.y"), 0.0, 1e-6);
        assert_near(run.get("sledge.specific_force.x"), 0.3 * g, 1e-6);
    }
}

#[test]
fn a_damper_that_is_stiff_for_the_step_does_not_ring() {
    for damping in [1e4, 1e5, 2e6, 1e9] {
        let model = block(&format!(
            "damper.d = {{ joint = 'rail', damping = {damping} }}"
        ));
        let mut run = Run::new(&model, "", Penalty, 1e-3);
        for push in [100.0, -100.0] {
            run.set("push", push);
            for _ in 0..10 {
                run.advance(1e-3);
                assert_near(run.get("d.force"), -push, 2.0);
            }
            assert_near(run.get("rail.rate") * damping, push, 1e-3);
        }
    }
}

#[test]
fn a_damper_comes_to_rest_on_the_steep_part_of_its_curve() {
    let curve = "[[-1, -110], [-0.001, -100], [0.001, 100], [1, 110]]";
    let model = block(&format!("damper.d = {{ joint = 'rail', curve = {curve} }}"));
    let mut run = Run::new(&model, "", Penalty, 1e-3);
    run.set("push", 170.0);
    run.advance(0.01);
    run.set("push", 0.0);
    run.advance(0.012);
    assert_near(run.get("d.force"), 0.0, 1e-3);
}
