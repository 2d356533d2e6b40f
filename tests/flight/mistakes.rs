//! What a user is told.

use std::fs;

use crate::files::public_data;
use crate::support::{Folder, hardloop};

#[test]
#[ignore = "needs HARDLOOP_TEST_DATA"]
fn a_bad_table_file_is_named_with_the_count_that_was_expected() {
    let tables = public_data("tp1538");
    let folder = Folder::new();
    for entry in fs::read_dir(tables).unwrap() {
        let path = entry.unwrap().path();
        fs::write(
            folder.path().join(path.file_name().unwrap()),
            fs::read(&path).unwrap(),
        )
        .unwrap();
    }
    let check = || {
        hardloop(
            "check f16-doublet --set",
            &[&format!("tables={}", folder.path().display())],
        )
    };
    check().assert(0, &[]);
    // A recording holds the tables, so it replays where their folder is not.
    let (elsewhere, given) = (Folder::new(), format!("tables={}", folder.path().display()));
    let [recording, moved] = ["run.mcap", "moved"].map(|name| elsewhere.path().join(name));
    let recording = recording.to_str().unwrap();
    let run = "run f16-doublet --clock free --for 5ms --record";
    hardloop(run, &[recording, "--set", &given]).assert(0, &[]);
    fs::rename(folder.path(), &moved).unwrap();
    hardloop("replay", &[recording]).assert(0, &[]);
    fs::rename(moved, folder.path()).unwrap();

    let (name, expected) = ("CM0120_ALPHA1_BETA1_DH1_101.dat", "expected 1900 numbers");
    for (text, cause) in [
        ("0.1 ".repeat(1899), "but found 1899"),
        ("0.1 ".repeat(1901), "but found 1901"),
        (String::new(), "but found 0"),
        ("0.1\n0.2 O.3".to_owned(), ":2:5: `O.3` is not a number"),
        ("NaN ".repeat(1900), "`NaN` is not a number"),
    ] {
        folder.write(name, &text);
        check().assert(2, &[name, expected, cause]);
    }
    fs::remove_file(folder.path().join(name)).unwrap();
    check().assert(2, &[name, expected, "cannot read"]);
}

#[test]
fn a_trim_that_does_not_exist_names_the_limit() {
    for (arguments, limit) in [
        (
            "f16 --climb 70 --altitude 30000",
            "`throttle` is at its upper limit of 1",
        ),
        (
            "f16-doublet --climb -30",
            "`thrust` is at its lower limit of 1000 lbf",
        ),
        (
            "f16 --speed 100 --altitude 0",
            "`alpha` is at its upper limit of 45 deg, where the aerodynamic data end",
        ),
        (
            "f16 --set plant.jet.params.cg=-0.3 --speed 300 --altitude 0",
            "`elevator` is at its lower limit of -25 deg",
        ),
        (
            "f16 --altitude 200000",
            "200000 ft is outside the atmosphere",
        ),
    ] {
        hardloop(&format!("trim {arguments}"), &[]).assert(2, &["there is no trim", limit]);
    }
}

#[test]
fn mistakes_in_a_rig_or_an_argument() {
    for (arguments, cause) in [
        (
            "check f16-doublet --set surface=ruder",
            "did you mean `rudder`?",
        ),
        (
            "check f16-doublet --set integrator=ab4",
            "unknown integrator `ab4`",
        ),
        (
            "check f16-doublet --set university=true",
            "it needs `tables`",
        ),
        (
            "check f16-doublet --set tables=nowhere",
            "`nowhere` is not a folder",
        ),
        (
            "check f16-doublet --set speed=0",
            "expected a number above 0",
        ),
        (
            "check f16-doublet --set plant.jet.initial.alhpa=1",
            "did you mean `alpha`?",
        ),
        (
            "check f16-doublet --set plant.jet.initial.rudder=40",
            "outside the control's `range`",
        ),
        (
            "check f16 --set joystick.pilot.axes.roll.code=ABS_XX",
            "unknown axis `ABS_XX`",
        ),
        (
            "check f16 --set view=true --set flightgear.window.address=5500x",
            "expected HOST:PORT",
        ),
        (
            "check f16-doublet --set plant.jet.initial.altitude=200000",
            "200000 ft is outside the atmosphere",
        ),
        (
            "check f16-doublet --set plant.jet.initial.altitude=-20000",
            "-20000 ft is outside the atmosphere",
        ),
        ("trim pendulum", "no plant that is an aircraft"),
        ("trim f16 --plant jat", "did you mean `jet`?"),
        ("trim f16 --climb 90", "--climb 90: expected an angle"),
        ("linearize f16 --states alpha,qq", "unknown state `qq`"),
        ("linearize f16 --states lateral,p", "`p` is named twice"),
    ] {
        hardloop(arguments, &[]).assert(2, &[cause]);
    }
}

#[test]
fn mistakes_in_a_model() {
    let folder = Folder::new();
    let constant = |name: &str| {
        format!("<variableDef name='{name}' varID='{name}' units='nd' initialValue='0'/>")
    };
    let coefficients = [
        "Force*X",
        "Force*Y",
        "Force*Z",
        "Moment*Roll",
        "Moment*Pitch",
        "Moment*Yaw",
    ];
    let coefficients = coefficients
        .map(|name| constant(&format!("aeroBody{}", name.replace('*', "Coefficient_"))));
    let input = "<variableDef name='canard' varID='c' units='ft'/>";
    folder.write(
        "a.dml",
        &format!("<DAVEfunc>{input}{}</DAVEfunc>", coefficients.concat()),
    );
    let body = "body = { mass = 1, ixx = 1, iyy = 1, izz = 1 }\n";
    let with_file = |rest: &str| format!("{body}aerodynamics.daveml = 'a.dml'\n{rest}");
    let whole = "aerodynamics.set.canard = 1\ngeometry = { area = 1, span = 1, chord = 1 }\n";
    let flap = "flap = { range = [0, 1], bandwidth = 1, per_alpha = 1, lead = 1 }";
    for (model, cause) in [
        (body.replace(" }", ", ixz = 2 }"), "not positive definite"),
        (
            format!("{body}control.alpha.range = [0, 1]"),
            "every aircraft has a `alpha` already",
        ),
        (
            format!("{body}control.tab = {{ range = [0, 1], rate_limit = 3 }}"),
            "missing key `bandwidth`",
        ),
        (
            format!("{body}aerodynamics.polynomial = 'f16'"),
            "need a `[control.elevator]`",
        ),
        (with_file(""), "nothing gives the input `canard` a value"),
        (
            with_file("control.canard.range = [0, 1]"),
            "is in `ft`, which does not convert to `deg`",
        ),
        (
            with_file("aerodynamics.set.canrd = 1"),
            "did you mean `canard`?",
        ),
        (
            with_file("aerodynamics.set.canard = 1"),
            "missing key `geometry.area`",
        ),
        (
            with_file(&format!("{whole}aerodynamics.drag_axis = 'wind'")),
            "and no drag",
        ),
        (
            with_file(&format!("{whole}{flap}")),
            "do not read this flap",
        ),
        (
            body.replace(" }", ", set.x = 1 }"),
            "`set` has no effect without",
        ),
        (
            format!("{body}aerodynamics = {{ polynomial = 'f16', drag_axis = 'wind' }}"),
            "`drag_axis` has no effect without",
        ),
        (
            format!("{body}control.tab = {{ range = [0, 1], variable = 'x' }}"),
            "`variable` has no effect without",
        ),
        (
            format!(
                "{body}aerodynamics.polynomial = 'f16'\ncontrol.elevator = {{ range = [-1, 1], unit = '' }}"
            ),
            "`[control.elevator]` in degrees",
        ),
        (
            format!(
                "{body}engine = {{ command = 'thrust', thrust.range = [0, 1], throttle.idel = 1 }}"
            ),
            "did you mean `idle`?",
        ),
    ] {
        hardloop("check", &[&folder.rig(&model, "initial.speed = 1")]).assert(2, &[cause]);
    }
    hardloop("check", &[&folder.rig(body, "")]).assert(2, &["needs somewhere to start"]);
    let engine = "engine.throttle = { altitude = [0], mach = [0], idle = [[0]], military = [[1]], maximum = [[2]] }";
    hardloop(
        "check",
        &[&folder.rig(&format!("{body}{engine}"), "initial.power = 50")],
    )
    .assert(2, &["follows `throttle` at once"]);

    let area = "<variableDef name='referenceWingArea' varID='S' units='m2' initialValue='2'/>";
    folder.write(
        "a.dml",
        &format!(
            "<DAVEfunc>{input}{area}{}</DAVEfunc>",
            coefficients.concat()
        ),
    );
    hardloop(
        "check",
        &[&folder.rig(&with_file(whole), "initial.speed = 1")],
    )
    .assert(0, &["`referenceWingArea`, 2, is used instead"]);
}

#[test]
fn a_joystick_that_is_absent_stops_the_start_unless_it_is_optional() {
    let folder = Folder::new();
    let device = format!(
        "joystick.pilot.device={}",
        folder.write("event0", "no device")
    );
    let run = "run f16 --clock free --for 100ms --set stick=true --set";
    hardloop(run, &[&device]).assert(2, &["event0` does not open as an input device"]);
    hardloop(run, &[&device, "--set", "joystick.pilot.optional=true"])
        .assert(0, &["device pilot: waiting"]);
}
