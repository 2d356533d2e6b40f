//! The full car against statics, the single-track model, and itself in other formulations.

use hardloop::{
    input::{Node, Scope, Source},
    signal::{Snapshot, Span},
};
use hardloop_core::dynamics::Model;
use hardloop_models::multibody;

use crate::{
    allocations,
    support::{CORNERS, TestRig, assert_near, assert_refused, built_in},
};

const WHEELBASE: f64 = 3.3;
const MASS: f64 = 2005.0 + 4.0 * (23.965 + 5.813 + 19.45 + 70.0);

fn loads(car: &TestRig) -> [f64; 4] {
    CORNERS.map(|corner| car.get(&format!("tyre_force_{corner}")))
}

#[test]
fn over_the_bump_the_wheels_lift_off_and_the_joints_stay_closed() {
    for formulation in ["semi-recursive", "penalty"] {
        let mut car = TestRig::car(&format!("formulation={formulation}"), "");
        let (mut gap, mut least_load) = (0.0_f64, f64::MAX);
        car.watch_until(10.0, |car| {
            gap = gap.max(car.get("constraint_error"));
            least_load = least_load.min(car.get("tyre_force_rr"));
        });
        println!("{formulation}: the joints open by {gap:e} m");
        assert!(gap < 1e-6, "{formulation}: {gap}");
        assert_eq!(least_load, 0.0);
        assert_near(car.get("x"), 100.0, 0.5);
        assert_near(loads(&car).iter().sum(), MASS * 9.81, 0.1);
    }
}

#[test]
fn the_formulations_agree_as_the_step_shrinks() {
    let heights = |formulation: &str, step: &str| -> Vec<f64> {
        let settings = format!("formulation={formulation} step={step} plant.car.params.bump_at=3");
        let mut car = TestRig::car(&settings, "car.fl.hub.position.z");
        let sample = |k| {
            car.run_until(f64::from(k) * 0.004);
            [car.get("z"), car.get("car.fl.hub.position.z")]
        };
        (1..=200).flat_map(sample).collect()
    };
    let [coarse, fine] = ["4ms", "1ms"].map(|step| {
        let relative = heights("semi-recursive", step);
        ["penalty", "index-1"].map(|other| {
            let pairs = relative.iter().zip(heights(other, step));
            pairs.fold(0.0_f64, |most, (a, b)| most.max((a - b).abs()))
        })
    });
    println!("largest differences in height: {coarse:?} at 4 ms, {fine:?} at 1 ms");
    for (coarse, fine) in coarse.into_iter().zip(fine) {
        assert!(fine < coarse / 6.0 && fine < 1e-4, "{coarse} and {fine}");
    }
}

#[test]
fn it_stands_still_on_the_flat_with_no_brakes_and_on_a_hill_with_them() {
    for settings in [
        "full_pressure=0",
        "grade=0.3",
        "grade=0.1 road_class=C formulation=penalty",
    ] {
        let mut car = TestRig::car(&format!("speed=0 bump_height=0 {settings}"), "");
        car.run_until(10.0);
        let parked = ["x", "y", "yaw"].map(|name| (name, car.get(name)));
        assert_near(parked[0].1, 0.0, 0.1);
        car.run_until(30.0);
        for (name, value) in parked {
            assert_near(car.get(name), value, 1e-6);
        }
    }
}

#[test]
fn brakes_that_are_too_weak_let_it_roll_back() {
    let mut car = TestRig::car(
        "speed=0 bump_height=0 grade=0.3 full_pressure=5 virtual_ecu=false",
        "",
    );
    car.run_until(3.0);
    let before = car.get("speed");
    car.run_until(4.0);
    let (sin, cos) = 0.3_f64.atan().sin_cos();
    let held = 5.0 * 2.0 * (40.0 + 22.0) / 0.45 + 0.015 * MASS * 9.81 * cos;
    let expected = (MASS * 9.81 * sin - held) / (MASS + 4.0 * 7.0 / (0.45 * 0.463));
    assert_near(before - car.get("speed"), expected, 0.02 * expected);
}

#[test]
fn the_steady_yaw_rate_is_the_single_track_model_s() {
    for (speed, angle) in [(2.0, 120.0), (5.0, 60.0), (20.0, 10.0)] {
        let hubs = CORNERS.map(|corner| format!("car.{corner}.hub.yaw"));
        let settings = format!("scenario=step_steer speed={speed} steer_angle={angle}");
        let mut car = TestRig::car(&settings, &hubs.join(" "));
        let [front, _, rear, _] = loads(&car);
        car.run_until(8.0);
        let [fl, fr, rl, rr] = hubs.map(|hub| car.get(&hub) - car.get("yaw"));
        // At low speed only the front wheels steer. At speed, the body's roll steers the rear too.
        let steer = (fl + fr) / 2.0 - if speed > 10.0 { (rl + rr) / 2.0 } else { 0.0 };
        let slip_per_g =
            |load: f64, b: f64| (1.0 + 0.15 * (load / 6000.0 - 1.0)) / (b * 1.35 * 0.9);
        // The forces act a trail behind the axles, which moves a share of them to the front.
        let shift = 0.04 / WHEELBASE * (front + rear);
        let understeer = (slip_per_g(front, 7.5) * (1.0 + shift / front)
            - slip_per_g(rear, 9.0) * (1.0 - shift / rear))
            / 9.81;
        let expected = speed * steer / (WHEELBASE + understeer * speed * speed);
        println!("at {speed} m/s: {} against {expected}", car.get("yaw_rate"));
        assert!(steer > 0.0);
        assert_near(car.get("yaw_rate"), expected, 0.05 * expected);
    }
}

#[test]
fn a_right_turn_mirrors_a_left_one() {
    let [left, right] = [60, -60].map(|angle| {
        let mut car = TestRig::car(&format!("scenario=step_steer steer_angle={angle}"), "");
        car.run_until(3.0);
        car
    });
    assert!(left.get("y") > 3.0 && left.get("roll") > 0.0);
    assert_near(left.get("y"), -right.get("y"), 1e-4);
    assert_near(left.get("tyre_force_fl"), right.get("tyre_force_fr"), 0.1);
}

#[test]
fn a_misspelt_scenario_is_refused_with_the_nearest_one() {
    let rig = built_in("full-car.toml");
    let loaded = TestRig::of(&[("rig.toml", &rig)], "scenario=braking", "");
    assert_refused(loaded, "did you mean `split_braking`");
}

#[test]
fn no_step_allocates() {
    let mut car = TestRig::car("scenario=split_braking road_class=B bump_height=0.05", "");
    let before = allocations::calls();
    car.run_until(3.0);
    assert_eq!(allocations::calls(), before);
    assert_eq!(car.get("abs_state"), 1.0);
}

#[test]
fn an_observer_can_correct_a_tyre_and_a_saved_state_runs_the_same_again() {
    let section = "model = 'builtin:full-car.model.toml'\nparams.speed = 10";
    let section = Node::parse(&Source::inline("rig.toml", section)).unwrap();
    let mut car: Box<dyn Model> = multibody::load(
        &section,
        &Scope::new(),
        &mut crate::files::loader(),
        Span::from_millis(4),
    )
    .unwrap();
    let inputs: Vec<f64> = car.inputs().iter().map(|input| input.default).collect();
    let states = car.error_states().states;
    let tyre = states
        .iter()
        .position(|state| state.name == "rl.tyre.lateral_deflection")
        .unwrap();
    let [mut error, mut values, mut rates] = [0; 3].map(|_| vec![0.0; states.len()]);
    error[tyre] = 1e-3;
    car.correct(&error, &inputs).unwrap();
    car.read_states(&mut values, &mut rates);
    assert_near(values[tyre], 1e-3, 1e-9);
    // The carcass's damper slows the relaxation a little.
    assert_near(rates[tyre], -1e-3 / (0.6 / 10.0 + 0.005), 1e-3);

    let saved = Snapshot::of(|state| car.visit_state(state));
    let [first, second] = [0; 2].map(|_| {
        saved.restore(|state| car.visit_state(state));
        (0..20).for_each(|_| car.step(&inputs).unwrap());
        car.read_states(&mut values, &mut rates);
        values.clone()
    });
    assert_eq!(first, second);
}
