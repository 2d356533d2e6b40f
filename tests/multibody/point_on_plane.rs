//! The point-on-plane joint against closed forms.

use crate::{
    errors::assert_lines_are_refused,
    support::{Run, assert_near, formulations, load_files},
};
use hardloop_numerics::geometry::Vec3;

#[test]
fn a_particle_slides_on_a_mirrored_slope() {
    let slope = "format = 1
        body.puck = { type = 'point', mass = 2, at = [0, 1, 0], velocity = [1, 0, 0] }
        joint.ice = { type = 'point-on-plane', bodies = ['ground', 'puck'], at = [0, 1, 0], normal = [0, 3, 4] }";
    let whole = "format = 1\ninclude.s = { model = 'slope.toml', mirror = 'y' }";
    let (normal, gravity) = (Vec3([0.0, -0.6, 0.8]), Vec3::Z * -9.81);
    for formulation in formulations() {
        let files = [("whole.toml", whole), ("slope.toml", slope)];
        let mut run = load_files(&files, formulation, 1e-2).unwrap();
        run.advance(1.0);
        let expected = Vec3::X - Vec3::Y + gravity.across(normal) * 0.5;
        assert_near((run.vector("s.puck.position") - expected).norm(), 0.0, 1e-6);
        assert_near(run.get("s.ice.effort"), 2.0 * 9.81 * 0.8, 1e-5);
        assert_near(run.get("s.ice.force.y"), -2.0 * 9.81 * 0.8 * 0.6, 1e-5);
    }
}

#[test]
fn a_block_slides_down_a_wedge_that_is_free_to_move() {
    let model = "format = 1
        planar = true
        body.wedge = { mass = 5, centre = [0, 0], inertia = 1 }
        body.block = { type = 'point', mass = 2, at = [0, 1] }
        joint.floor = { type = 'prismatic', bodies = ['ground', 'wedge'], axis = [1, 0] }
        joint.face = { type = 'point-on-plane', bodies = ['wedge', 'block'], at = [0, 1], normal = [3, 4] }";
    let acceleration = -2.0 * 9.81 * 0.6 * 0.8 / (5.0 + 2.0 * 0.36);
    for formulation in formulations() {
        let mut run = Run::new(model, "", formulation, 1e-2);
        run.advance(0.5);
        assert_near(run.get("floor.position"), acceleration / 8.0, 1e-6);
        assert_near(run.get("face.effort"), -5.0 * acceleration / 0.6, 1e-4);
    }
}

#[test]
fn a_ladder_slides_between_a_wall_and_a_floor() {
    let model = "format = 1
        body.ladder = { type = 'bar', mass = 4, from = [0.6, 0, 0], to = [0, 0, 0.8] }
        joint.foot = { type = 'point-on-plane', bodies = ['ground', 'ladder'], at = [0.6, 0, 0], normal = [0, 0, 1] }
        joint.top = { type = 'point-on-plane', bodies = ['ground', 'ladder'], at = [0, 0, 0.8], normal = [1, 0, 0] }";
    for formulation in formulations() {
        let mut run = Run::new(model, "", formulation, 1e-3);
        run.advance(0.25);
        let centre = run.vector("ladder.position");
        let (cos, sin) = (2.0 * centre.0[0], 2.0 * centre.0[2]);
        assert!(sin < 0.65);
        assert_near(centre.norm(), 0.5, 1e-7);
        let spin = run.get("ladder.angular_velocity.y");
        assert_near(spin * spin, 3.0 * 9.81 * (0.8 - sin), 1e-4);
        let wall = 0.75 * 4.0 * 9.81 * cos * (3.0 * sin - 1.6);
        assert_near(run.get("top.effort"), wall, 1e-3);
    }
}

#[test]
fn a_driven_pad_lifts_an_arm_against_its_spring() {
    let model = "format = 1
        gravity = [0, 0, 0]
        input.lift = {}
        body.arm = { mass = 10, centre = [0, 0.3, 0], inertia = 0.3 }
        joint.pivot = { type = 'revolute', bodies = ['ground', 'arm'], at = [0, 0, 0], axis = [1, 0, 0] }
        joint.pad = { type = 'point-on-plane', bodies = ['ground', 'arm'], at = [0, 0.5, 0], normal = [0, 0, 1], drive = 'lift' }
        spring.coil = { joint = 'pivot', stiffness = 1000 }";
    for formulation in formulations() {
        let mut run = Run::new(model, "", formulation, 1e-2);
        for step in 1..=30 {
            run.set("lift", 0.01 * f64::from(step));
            run.advance(0.01);
        }
        run.advance(0.5);
        assert_near(run.get("pad.position"), 0.3, 1e-7);
        assert_near(run.get("pivot.angle"), 0.6_f64.asin(), 1e-6);
        assert_near(run.get("pad.effort"), 1000.0 * 0.6_f64.asin() / 0.4, 0.05);
    }
}

#[test]
fn a_table_on_four_rounded_feet_slides_and_shares_its_weight() {
    let mut model = "format = 1
        body.table = { mass = 8, centre = [0, 0, 0.5], inertia = 1, velocity = [1, 0, 0] }"
        .to_owned();
    for (k, at) in ["1, 1, 0", "1, -1, 0", "-1, 1, 0", "-1, -1, 0"]
        .iter()
        .enumerate()
    {
        model += &format!(
            "\njoint.foot{k} = {{ type = 'point-on-plane', bodies = ['ground', 'table'], points = [[0, 0, {}], [{at}]], normal = [0, 0, 1] }}",
            if k == 0 { 1e-5 } else { 0.0 }
        );
    }
    for formulation in formulations() {
        let mut run = Run::new(&model, "", formulation, 1e-2);
        run.advance(0.5);
        assert_near(run.get("table.position.x"), 0.5, 1e-4);
        assert_near(run.get("foot2.effort"), 2.0 * 9.81, 1e-2);
    }
}

#[test]
fn mistakes_in_a_plane_name_the_line_and_the_cause() {
    let model = "format = 1\nbody.puck = { type = 'point', mass = 2, at = [0, 0, 0] }";
    let cases = [
        ("at = [0, 0, 0]", "`normal`"),
        ("normal = [0, 0, 1]", "`at`"),
        ("at = [0, 0, 0], normal = [0, 0, 0]", "no direction"),
        ("at = [0, 0, 0], axis = [0, 0, 1]", "`axis`"),
    ];
    let line = |keys| {
        format!("joint.j = {{ type = 'point-on-plane', bodies = ['ground', 'puck'], {keys} }}")
    };
    assert_lines_are_refused(model, &cases.map(|(keys, words)| (line(keys), words)));
}
