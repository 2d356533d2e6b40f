//! Several rates and threads, and results that depend on neither the clock nor the cores.

use hardloop::{
    rig::Recipe,
    runtime::{Clock, Run},
};

use crate::support::{Workdir, recipe, trace};

#[test]
fn four_rates_share_a_600_hz_base_exactly() {
    let counters = [1, 10, 30, 50].map(|hertz| {
        format!(
            "delay.last{hertz} = {{ input = 'count{hertz}', initial = -1, every = '{hertz}Hz' }}\n\
             expression.count{hertz} = {{ value = 'last{hertz} + 1', every = '{hertz}Hz' }}\n"
        )
    });
    let rig = recipe(&format!("step = '600Hz'\n{}", counters.concat()))
        .load()
        .unwrap();
    let traces = trace(
        rig,
        600 * 60,
        ["t", "count1", "count10", "count30", "count50"],
    );
    assert_eq!(
        traces.each_ref().map(|trace| trace[600 * 60]),
        [60.0, 60.0, 600.0, 1800.0, 3000.0]
    );
    assert_eq!((traces[4][11], traces[4][12]), (0.0, 1.0));
}

#[test]
fn a_slow_plant_equals_the_same_plant_at_that_step() {
    let slow = Recipe::new("pendulum").set("plant.pendulum.every", "2ms");
    let [slow] = trace(slow.load().unwrap(), 400, ["x"]);
    let [alone] = trace(
        Recipe::new("pendulum").set("step", "2ms").load().unwrap(),
        100,
        ["x"],
    );
    assert_eq!(slow.into_iter().step_by(4).collect::<Vec<_>>(), alone);
}

const CHAIN: &str = "
duration = '0.3s'
plant.swing.model = 'builtin:pendulum.model.toml'
filter.smooth = { input = 'swing.bob.position.x + late', frequency = 20, every = '3ms' }
delay.late = { input = 'swing.bob.position.y * t', by = '6ms', every = '3ms' }
expression.y = '2 * smooth'
";

fn threaded(recipe: Recipe) -> Recipe {
    recipe
        .set("filter.smooth.thread", "slow")
        .set("delay.late.thread", "slow")
}

#[test]
fn a_thread_delays_its_outputs_by_exactly_one_of_its_periods() {
    let [plain] = trace(recipe(CHAIN).load().unwrap(), 300, ["y"]);
    let [delayed] = trace(threaded(recipe(CHAIN)).load().unwrap(), 303, ["y"]);
    assert_ne!(plain[0], plain[300]);
    assert_eq!(delayed[3..], plain);
}

#[test]
fn real_threads_on_either_clock_give_the_bits_of_one_thread() {
    let chain = || {
        threaded(recipe(CHAIN))
            .set("plant.swing.thread", "heavy")
            .load()
            .unwrap()
    };
    let [alone] = trace(chain(), 300, ["y"]);
    for clock in [Clock::Free, Clock::Realtime] {
        let mut rig = chain();
        rig.settings.clock = clock;
        let (producer, mut rows) =
            hardloop_core::row_queue::channel(vec![rig.machine.catalogue().slot("y").unwrap()], 1);
        let report = Run::prepare(rig.machine, rig.settings, Some(producer))
            .unwrap()
            .finish()
            .unwrap();
        assert_eq!(report.realtime.threads.len(), 2);
        let recorded: Vec<f64> = std::iter::from_fn(|| Some(rows.pop()?.1[0])).collect();
        assert_eq!(recorded, alone);
    }
}

#[test]
fn a_late_worker_is_waited_for_counted_and_blamed() {
    // A stall spins, so with a priority it would keep the other tests off its core.
    let recipe = threaded(recipe(CHAIN))
        .set("realtime.threads.slow.priority", 0)
        .set(
            "drill",
            "{ block = 'smooth', at = '30ms', stall = '400ms' }",
        );
    // A long hold-up of the loop itself, just then, takes the blame away.
    let blamed = (0..20).find_map(|_| {
        let rig = recipe.clone().load().unwrap();
        let report = Run::prepare(rig.machine, rig.settings, None)
            .unwrap()
            .finish()
            .unwrap();
        assert_eq!(report.steps, 300);
        let mut worst = report.worst_steps.iter();
        Some(worst.find(|worst| worst.cause == "smooth")?.overrun)
    });
    assert_eq!(blamed, Some(true));
}

#[test]
fn the_quarter_car_gives_the_same_bits_twice_and_on_both_clocks() {
    let dir = Workdir::new();
    let run = |options: &str| {
        dir.hardloop(&format!(
            "run quarter-car --for 1.5s --csv out.csv {options}"
        ))
        .expect(0, "");
        dir.read("out.csv")
    };
    let first = run("--clock free");
    assert_eq!(first.lines().count(), 1502);
    assert!(first == run("--clock free"), "two free runs differ");
    assert!(
        first == run("--clock realtime"),
        "the clock changed the result"
    );
    assert!(
        first != run("--clock free --set seed=2"),
        "the seed changes nothing"
    );
}
