//! `hardloop bench`, as a user runs it. No test here judges a time.

use std::{fs, path::Path, process::Command};

use hardloop_numerics::linalg::SolverKind;
use nalgebra::DMatrix;
use serde_json::Value;

/// Runs the command in `folder`, and returns its status, its output and its errors.
fn bench(folder: &Path, arguments: &str) -> (Option<i32>, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hardloop"));
    command
        .current_dir(folder)
        .args(["bench", "--time=5ms"])
        .args(arguments.split(' '));
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (
        output.status.code(),
        text(output.stdout),
        text(output.stderr),
    )
}

fn report(folder: &Path, arguments: &str) -> (Value, String) {
    let (status, table, errors) = bench(folder, &format!("{arguments} --report r.json"));
    assert_eq!(status, Some(0), "{errors}");
    (
        serde_json::from_slice(&fs::read(folder.join("r.json")).unwrap()).unwrap(),
        table,
    )
}

#[test]
fn each_row_ran_with_the_solver_and_the_ordering_that_it_names() {
    let folder = tempfile::tempdir().unwrap();
    let (report, table) = report(folder.path(), "lattice");
    let case = &report["cases"][0];
    let trials = case["trials"].as_array().unwrap();
    let built = SolverKind::ALL
        .iter()
        .filter(|solver| solver.check_built().is_ok())
        .count();
    // `auto` has no rows, and `dense-lu` has one.
    assert_eq!(trials.len(), 4 * (built - 2) + 1);
    for trial in trials {
        let system = &trial["measured"]["system"];
        assert_eq!(
            (&system["solver"], &system["ordering"]),
            (&trial["solver"], &trial["ordering"])
        );
        assert!(system["solution_error"].as_f64().unwrap() < 1e-7, "{trial}");
        assert!(table.contains(trial["solver"].as_str().unwrap()));
    }
    let nanos = |value: &Value| value.as_u64().unwrap();
    let parts =
        nanos(&case["as_written"]["step_time_ns"]["p999"]) + nanos(&report["wake_latency_p999_ns"]);
    assert_eq!(nanos(&case["smallest_step_ns"]), parts);
}

#[test]
fn a_sweep_sets_every_key_and_plots_every_solver() {
    let folder = tempfile::tempdir().unwrap();
    let options = "--sweep nx,ny=1,2,4 --solver ldlt,sparse-lu --ordering amd --plot p.svg";
    let (report, _) = report(
        folder.path(),
        &format!("lattice --set formulation=penalty {options}"),
    );
    for (index, size) in [1, 2, 4].into_iter().enumerate() {
        assert_eq!(
            report["cases"][index]["as_written"]["system"]["unknowns"],
            2 * size * (size + 1)
        );
    }
    let plot = fs::read_to_string(folder.path().join("p.svg")).unwrap();
    assert!(plot.starts_with("<svg") && plot.contains(">ldlt<") && plot.contains(">sparse-lu<"));
}

#[test]
fn the_matrix_file_holds_the_tangent() {
    let folder = tempfile::tempdir().unwrap();
    report(
        folder.path(),
        "lattice --set nx=1 --set ny=1 --set formulation=penalty --solver ldlt --ordering amd --matrix m.mtx",
    );
    let text = fs::read_to_string(folder.path().join("m.mtx")).unwrap();
    let numbers = |line: &str| {
        line.split(' ')
            .map(|word| word.parse().unwrap())
            .collect::<Vec<f64>>()
    };
    let mut lines = text.lines().skip(1).map(numbers);
    let size = lines.next().unwrap()[0] as usize;
    let mut matrix = DMatrix::zeros(size, size);
    lines.for_each(|entry| matrix[(entry[0] as usize - 1, entry[1] as usize - 1)] = entry[2]);
    // The one motion without penalty carries the cross bar and a third of each side bar, on two points.
    let eigenvalues = matrix.symmetric_eigenvalues();
    assert!(
        (eigenvalues.min() - 5.0 / 6.0).abs() < 1e-6 && eigenvalues.max() > 1e4,
        "{eigenvalues}"
    );
}

#[test]
fn a_rig_with_no_mechanism_is_measured_as_written() {
    let folder = tempfile::tempdir().unwrap();
    // The interface does not exist, so opening it would fail.
    let (report, _) = report(
        folder.path(),
        "skyhook-ecu --set bus.chassis.interface=absent0",
    );
    assert_eq!(report["cases"][0]["trials"], Value::Array(Vec::new()));
    assert!(report["cases"][0]["as_written"]["steps"].as_u64().unwrap() >= 3);
}

#[test]
fn a_rig_that_faults_has_status_3() {
    let folder = tempfile::tempdir().unwrap();
    let rig = "format = 1\nstep = '1ms'\n[expression]\nroot = 'sqrt(0.0015 - t)'\n[output]\nroot = 'root'";
    fs::write(folder.path().join("rig.toml"), rig).unwrap();
    let (status, _, errors) = bench(folder.path(), "rig.toml");
    assert!(status == Some(3) && errors.contains("root"), "{errors}");
}

#[test]
fn bad_usage_is_explained_and_leaves_no_file() {
    let folder = tempfile::tempdir().unwrap();
    for (arguments, words) in [
        ("lattice --solver ldl", "ldlt"),
        ("lattice --sweep nx", "nx,ny=1,2,4"),
        ("lattice --sweep nxx=1,2", "`nx`"),
        ("lattice --plot p.svg", "--sweep"),
        ("lattice --sweep solver=ldlt,schur --plot p.svg", "numbers"),
        ("skyhook-ecu --matrix m.mtx", "mechanism"),
        ("lattice --report missing/r.json", "missing/r.json"),
    ] {
        let (status, _, errors) = bench(folder.path(), arguments);
        assert!(
            status == Some(2) && errors.contains(words),
            "{arguments}: {errors}"
        );
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}
