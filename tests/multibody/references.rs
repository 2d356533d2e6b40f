//! The built-in models against trajectories that were computed in other ways.

use hardloop::{rig::Recipe, signal::Fault};
use hardloop_core::dynamics::Dynamics;
use hardloop_models::multibody::Formulation::{Auto, Index1, Penalty, SemiRecursive};

use crate::support::{self, Run, assert_near};

const PENDULUM: &str = include_str!("reference/pendulum.csv");
const LATTICE: &str = include_str!("reference/lattice_3x5.csv");
const BOB: [&str; 2] = ["bob.position.x", "bob.position.y"];
const CORNER: [&str; 2] = ["corner.position.x", "corner.position.y"];

/// Runs a built-in rig at its own step, and compares each column but the energy.
fn assert_follows(name: &str, formulations: &[&str], reference: &str, tolerance: f64) {
    for formulation in formulations {
        let mut machine = Recipe::new(name)
            .set("formulation", formulation)
            .load()
            .unwrap()
            .machine;
        let mut lines = reference.lines();
        let columns: Vec<&str> = lines.next().unwrap().split(',').collect();
        for line in lines {
            let row: Vec<f64> = line.split(',').map(|cell| cell.parse().unwrap()).collect();
            while machine.time() < row[0] - 1e-9 {
                machine.step().unwrap();
            }
            for (column, expected) in columns
                .iter()
                .zip(&row)
                .skip(1)
                .filter(|cell| *cell.0 != "energy")
            {
                let error = (support::column(&machine, column) - expected).abs();
                assert!(
                    error < tolerance,
                    "{formulation}: {column} is {error:e} out at {}",
                    row[0]
                );
            }
        }
        assert!(machine.time() > 0.0);
    }
}

const ALL: [&str; 3] = ["penalty", "semi-recursive", "index-1"];

#[test]
fn the_pendulum_follows_the_closed_form() {
    assert_follows("pendulum", &ALL, PENDULUM, 1e-4);
}

#[test]
fn the_lattice_follows_its_exact_equations() {
    assert_follows("lattice", &ALL, LATTICE, 1e-4);
}

#[test]
fn the_double_four_bar_keeps_its_branch_through_singular_poses() {
    assert_follows(
        "double-four-bar",
        &ALL[..2],
        include_str!("reference/nfourbar_2.csv"),
        1e-4,
    );
}

#[test]
fn index_1_stops_at_the_first_singular_pose_and_names_another_formulation() {
    for step in [1e-4, 2e-4, 1e-3, 3e-3, 1e-2] {
        let mut run = Run::new("double-four-bar", "", Index1, step);
        let mut height = 1.0;
        while run.model.step(&[]).is_ok() {
            height = run.get("corner.position.y");
            assert!(height > 0.0, "it went on at a step of {step}");
        }
        assert!(height < 6.0 * step);
        let words = run.model.explain(Fault::Singular).unwrap();
        assert!(
            words.contains("singular pose") && words.contains("`penalty`"),
            "{words}"
        );
    }
}

#[test]
fn bricards_linkage_moves_despite_its_redundant_constraint() {
    assert_follows("bricard", &ALL, include_str!("reference/bricard.csv"), 1e-4);
    let facts = Run::new("bricard", "", Auto, 1e-3)
        .model
        .describe()
        .join("\n");
    assert!(
        facts.contains("1 degree of freedom, 1 redundant constraint"),
        "{facts}"
    );
}

#[test]
fn the_stiff_flyball_governor_follows_its_reduced_equations() {
    let reference = include_str!("reference/flyball.csv");
    assert_follows("flyball", &ALL[..2], reference, 1e-5);
    // The first second holds the stiff transient, and RK4 is slow at this step.
    assert_follows(
        "flyball",
        &ALL[2..],
        &reference.lines().take(12).collect::<Vec<_>>().join("\n"),
        1e-5,
    );
}

#[test]
fn andrews_squeezer_follows_hairer_and_wanners_equations() {
    assert_follows("andrews", &ALL, include_str!("reference/andrews.csv"), 1e-3);
}

#[test]
fn the_car_rig_settles_as_in_mujoco_with_its_joints_closed() {
    assert_follows("car-rig", &ALL, include_str!("reference/car_rig.csv"), 1e-5);
    let mut run = Run::new("car-rig", "", Auto, 1e-3);
    let facts = run.model.describe().join("\n");
    assert!(
        facts.contains("semi-recursive: 26 coordinates") && facts.contains("10 degrees"),
        "{facts}"
    );
    for _ in 0..2000 {
        run.advance(1e-3);
        assert!(run.get("constraint_error") < 1e-8);
    }
}

#[test]
fn the_error_is_of_second_order() {
    for (model, reference, outputs) in [("pendulum", PENDULUM, BOB), ("lattice", LATTICE, CORNER)] {
        for formulation in [Penalty, SemiRecursive] {
            let error =
                |step| Run::new(model, "", formulation, step).error_against(reference, &outputs);
            assert_near((error(2e-3) / error(1e-3)).log2(), 2.0, 0.15);
        }
    }
}

#[test]
fn the_lattice_keeps_its_energy_and_its_joints() {
    let mut run = Run::new("lattice", "nx = 2\nny = 2", Penalty, 1e-3);
    for _ in 0..100 {
        assert_near(run.get("energy"), -101.948_510_533_5, 1e-4);
        assert!(run.get("constraint_error") < 1e-9);
        run.advance(0.2);
    }
    assert_eq!(run.model.counters(), [("most_iterations", 1)]);
}

#[test]
fn bars_share_their_ends() {
    let facts = Run::new("lattice", "nx = 4\nny = 6", Penalty, 1e-3)
        .model
        .describe()
        .join("\n");
    assert!(facts.contains("60 coordinates, 54 constraints"), "{facts}");
    assert!(
        facts.contains("6 degrees of freedom, 0 redundant"),
        "{facts}"
    );
}
