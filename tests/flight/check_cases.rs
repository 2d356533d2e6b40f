//! The check cases of NASA/TM-2015-218675 that a flat earth can be held to, from NASA's own models.

use hardloop::rig::Recipe;

use crate::files::public_data;
use crate::support::{Folder, Table, assert_near, hardloop};

const DROPPED: &str = "initial = { altitude = 30000, p = 10, q = 20, r = 30 }";

#[test]
#[ignore = "needs HARDLOOP_TEST_DATA"]
fn case_2_a_tumbling_brick() {
    let body = public_data("daveml/bodies");
    let run = public_data("nesc/Atmos_02_sim_04.csv");
    let folder = Folder::new();
    let rig = folder.rig(
        &format!("units = 'us'\nbody.daveml = '{body}/brick_inertia.dml'"),
        DROPPED,
    );
    let columns = ["Roll", "Pitch", "Yaw"].map(|axis| format!("bodyAngularRateWrtEi_deg_s_{axis}"));
    let pairs = [
        ("jet.p", &*columns[0]),
        ("jet.q", &columns[1]),
        ("jet.r", &columns[2]),
    ];
    let errors = Table::read(run).errors(Recipe::new(rig).set("step", "10ms"), pairs);
    assert!(errors.iter().all(|&error| error < 1e-6), "{errors:?}");
}

/// The model is in SI units and its files are not, so this holds the conversions too.
#[test]
#[ignore = "needs HARDLOOP_TEST_DATA"]
fn case_4_a_sphere_with_drag() {
    let body = public_data("daveml/bodies");
    let run = public_data("nesc/Atmos_04_sim_04.csv");
    let folder = Folder::new();
    let model = format!(
        "params.radius = '20902255.199 * 0.3048'
         body.daveml = '{body}/cannonball_inertia.dml'
         aerodynamics.daveml = '{body}/cannonball_aero.dml'
         geometry = {{ span = 0.1524, chord = 0.1524 }}
         environment = {{ gravity = '1.407644311e16 * 0.3048^3 / radius^2', earth_radius = 'radius' }}"
    );
    let keys = DROPPED.replace("30000", "9144")
        + "\n[output]\nfeet = { value = 'jet.altitude', unit = 'ft' }";
    let recipe = Recipe::new(folder.rig(&model, &keys)).set("step", "10ms");
    let [error] = Table::read(run).errors(recipe, [("feet", "altitudeMsl_ft")]);
    assert!(error < 0.01, "{error}");
}

#[test]
#[ignore = "needs HARDLOOP_TEST_DATA"]
fn case_11_the_trim_of_an_f16() {
    let files = public_data("daveml/f16");
    let folder = Folder::new();
    let model = format!(
        "units = 'us'
         body = {{ daveml = '{files}/F16_inertia.dml', set.vrsPositionOfCM = 25 }}
         aerodynamics.daveml = '{files}/F16_aero.dml'
         engine.throttle.daveml = '{files}/F16_prop.dml'
         control = {{ elevator.range = [-24, 24], aileron.range = [-20, 20], rudder.range = [-30, 30] }}
         environment.gravity = 32.174"
    );
    let rig = folder.rig(&model, "trim = { altitude = 10013, speed = 565.6854 }");
    let trim = hardloop("trim --json", &[&rig]).json();
    for (name, published, tolerance) in [
        ("pitch", 2.6538, 0.002),
        ("elevator", -3.2410, 0.002),
        ("power", 13.9019, 0.01),
    ] {
        eprintln!("{name}: {}", trim["values"][name]);
        assert_near(
            name,
            trim["values"][name].as_f64().unwrap(),
            published,
            tolerance,
        );
    }
}

#[test]
#[ignore = "needs HARDLOOP_TEST_DATA"]
fn the_hl20_glides_in_a_trim_of_its_own() {
    let file = public_data("daveml/hl20/HL20_aero.dml");
    let folder = Folder::new();
    let model = format!(
        "units = 'us'
         body = {{ mass = 594, ixx = 7512, iyy = 33594, izz = 35644, centre = [-0.42, 0, 0] }}
         [aerodynamics]
         daveml = '{file}'
         drag_axis = 'stability'
         set = {{ landingGearExtension = 0, DBFLL = 0, DBFLR = 0, DBFUL = 0, DBFUR = 0 }}
         [control]
         elevon = {{ range = [-30, 30], variable = ['DWFL', 'DWFR'], bandwidth = 20 }}
         rudder.range = [-30, 30]"
    );
    let rig = folder.rig(&model, "trim = { altitude = 10000, speed = 500 }");
    let trim = &hardloop("trim --json", &[&rig]).json()["values"];
    let [path, alpha] = ["flight_path", "alpha"].map(|name| trim[name].as_f64().unwrap());
    // A lifting body's lift is only a few times its drag.
    assert!((-30.0..-12.0).contains(&path), "{path}");
    let mut flown = crate::support::Flown::new(Recipe::new(rig));
    assert_near("alpha", flown.until(0.5).get("jet.alpha"), alpha, 0.05);
    assert_near(
        "altitude",
        flown.get("jet.altitude"),
        10_000.0 + 250.0 * path.to_radians().sin(),
        0.1,
    );
}
