//! URDF files. The system tests compare real robots with Pinocchio.

use hardloop::input::Source;
use hardloop_core::dynamics::Dynamics;
use hardloop_models::multibody::{self, Formulation::Auto};

use crate::support::{assert_near, formulations, load_files};

/// Two 1 m, 1 kg rods along x, hinged about y. The second is described in a turned frame.
const ARM: &str = r#"<?xml version="1.0"?>
<robot name="arm">
  <link name="base"/>
  <link name="upper-arm">
    <inertial><origin xyz="0.5 0 0"/><mass value="1"/>
      <inertia ixx="0" iyy="0.083333333333333" izz="0.083333333333333" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
  <link name="forearm">
    <inertial><origin xyz="0 -0.5 0" rpy="0 0 1.5707963267948966"/><mass value="1"/>
      <inertia ixx="0" iyy="0.083333333333333" izz="0.083333333333333" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
  <joint name="shoulder" type="continuous">
    <parent link="base"/><child link="upper-arm"/><axis xyz="0 1 0"/>
  </joint>
  <joint name="elbow" type="revolute">
    <parent link="upper-arm"/><child link="forearm"/><origin xyz="1 0 0" rpy="0 0 1.5707963267948966"/>
    <limit lower="-0.1" upper="0.1" effort="10" velocity="1"/>
  </joint>
</robot>"#;

#[test]
fn a_urdf_file_is_a_model_whose_joints_take_efforts() {
    for formulation in formulations() {
        let mut run = load_files(&[("arm.urdf", ARM)], formulation, 1e-3).unwrap();
        assert_near(run.get("shoulder.acceleration"), 9.81 * 9.0 / 7.0, 1e-9);
        assert_near(run.get("elbow.acceleration"), -9.81 * 12.0 / 7.0, 1e-9);
        run.set("shoulder.effort", -2.0 * 9.81);
        run.set("elbow.effort", -0.5 * 9.81);
        run.advance(0.1);
        assert_near(run.get("forearm.frame.position.z"), 0.0, 1e-6);
    }
}

#[test]
fn a_model_file_closes_a_loop_through_a_robot() {
    let model = "format = 1
        include.arm = { model = 'arm.urdf', at = [0, 0, 2], limits = false, initial = { shoulder = 0.5, elbow = -1 } }
        points.hand = { frame = 'arm.forearm', at = [0, -1, 0] }
        body.carriage = { type = 'point', mass = 1, at = 'hand' }
        joint.rail = { type = 'prismatic', bodies = ['ground', 'carriage'], axis = [1, 0, 0], as_drawn = 2 }
        joint.grip = { type = 'spherical', bodies = ['arm.forearm', 'carriage'], at = 'hand' }";
    for formulation in formulations() {
        let mut run = load_files(
            &[("cell.toml", model), ("arm.urdf", ARM)],
            formulation,
            1e-3,
        )
        .unwrap();
        assert!(
            run.model
                .describe()
                .join("\n")
                .contains("1 degree of freedom")
        );
        run.advance(0.3);
        let angle = run.get("arm.shoulder.angle");
        assert!(angle > 0.6);
        assert_near(run.get("rail.position"), 2.0 * angle.cos(), 1e-7);
    }
}

#[test]
fn limits_hold_when_they_are_given_a_stiffness() {
    let model = "format = 1
        include.arm = { model = 'arm.urdf', limit_stiffness = 1e5, limit_damping = 100 }";
    let mut run = load_files(&[("cell.toml", model), ("arm.urdf", ARM)], Auto, 1e-3).unwrap();
    for _ in 0..100 {
        run.advance(0.01);
        assert!(run.get("arm.elbow.angle").abs() < 0.11);
    }
}

#[test]
fn limits_cannot_have_only_a_damping() {
    let model = "format = 1\ninclude.arm = { model = 'arm.urdf', limit_damping = 100 }";
    let loaded = load_files(&[("cell.toml", model), ("arm.urdf", ARM)], Auto, 1e-3);
    assert_eq!(
        loaded.err().unwrap().message(),
        "missing key `limit_stiffness`"
    );
}

#[test]
fn a_misspelt_attribute_gets_a_warning() {
    let warnings = |text: &str| {
        let mut loader = crate::files::loader();
        multibody::read(&Source::inline("arm.urdf", text), None, &mut loader).unwrap();
        let all = loader.warnings().iter();
        all.map(|warning| warning.message().to_owned())
            .collect::<Vec<_>>()
    };
    let with = |attributes| ARM.replace("<limit", &format!("<dynamics {attributes}/><limit"));
    assert!(warnings(&with("damping='1' K='7000' mu_viscous='16'")).is_empty());
    assert_eq!(warnings(&with("dampng='1'")), ["`dampng` is ignored"]);
    assert_eq!(
        warnings(&with("/><dynamics")),
        ["only the first `dynamics` counts"]
    );
    assert_eq!(
        warnings(&ARM.replacen("ixz", "izx", 1)),
        ["`izx` is ignored"]
    );
}

#[test]
fn an_empty_file_is_called_so() {
    let model = "format = 1\ninclude.arm = { model = 'arm.urdf', floating = true }";
    let files = [("cell.toml", model), ("arm.urdf", "")];
    for files in [&files[..], &files[1..]] {
        let error = load_files(files, Auto, 1e-3).err().unwrap();
        assert_eq!(error.message(), "this file is empty");
    }
}

#[test]
fn mistakes_name_the_line_and_the_cause() {
    for (right, wrong, words) in [
        (
            "<child link=\"forearm\"/>",
            "<child link=\"forarm\"/>",
            ["arm.urdf:16:", "did you mean `forearm`?"],
        ),
        (
            "\"continuous\"",
            "\"continous\"",
            ["arm.urdf:12:", "did you mean `continuous`?"],
        ),
        (
            "xyz=\"0.5 0 0\"",
            "xyz=\"0,5 0 0\"",
            ["arm.urdf:5:", "expected 3 numbers"],
        ),
        ("</joint>", "</jiont>", ["arm.urdf:14:", "invalid XML"]),
        (
            "izz=\"0.083333333333333\"",
            "izz=\"1\"",
            ["arm.urdf:4:", "`upper_arm` has an impossible inertia"],
        ),
        (
            "<link name=\"base\"/>",
            "<link name=\"base\"/><link name=\"x\"/>",
            ["arm.urdf:3:", "`x` is not joined"],
        ),
        (
            "<child link=\"forearm\"/>",
            "<child link=\"upper-arm\"/>",
            ["arm.urdf:15:", "two parents"],
        ),
        (
            "</robot>",
            "<link name=\"tip\"/><joint name=\"j\" type=\"prismatic\"><parent link=\"base\"/><child link=\"tip\"/></joint></robot>",
            ["arm.urdf:19:", "`tip` moves but has no mass"],
        ),
    ] {
        let error = load_files(&[("arm.urdf", &ARM.replacen(right, wrong, 1))], Auto, 1e-3)
            .err()
            .unwrap()
            .to_string();
        assert!(words.iter().all(|words| error.contains(words)), "{error}");
    }
}
