//! The loop thread, and its workers, never call the allocator.

use hardloop::{
    input::{Node, Result},
    part::{Context, Part, Ready},
    rig::{Recipe, built_in_rigs},
    runtime::{Clock, Run},
    signal::{Block, Fault, Port},
};

use crate::{
    allocations,
    lockstep::{self, Peer, Record},
    support::{Workdir, eventually},
};

/// Writes how often the thread that runs it has called the allocator.
struct Probe;

impl Block for Probe {
    fn start(&mut self, _: &[f64], outputs: &mut [f64]) -> std::result::Result<(), Fault> {
        outputs[0] = -1.0;
        Ok(())
    }

    fn step(&mut self, _: &[f64], outputs: &mut [f64]) -> std::result::Result<(), Fault> {
        outputs[0] = allocations::calls() as f64;
        Ok(())
    }
}

pub fn load_probe(_: &Node, _: &mut Context<'_>) -> Result<Box<dyn Part>> {
    Ok(Ready::new(Probe, Vec::new(), vec![Port::new("", "")]))
}

#[test]
fn no_built_in_rig_allocates_in_a_step() {
    for rig in built_in_rigs() {
        let before = allocations::calls();
        let mut machine = Recipe::new(rig.name).load().unwrap().machine;
        let loaded = allocations::calls();
        assert!(loaded > before, "the counter does not count");
        (0..300).for_each(|_| machine.step().unwrap());
        assert_eq!(allocations::calls(), loaded, "{}", rig.name);
    }
}

#[test]
fn a_program_in_lockstep_costs_no_allocation() {
    let (dir, text) = (Workdir::new(), format!("{}[probe.own]", lockstep::RIG));
    let recipe = Recipe::from_source(hardloop::input::Source::inline("rig.toml", &text));
    let recipe = recipe.set("lockstep.one.socket", dir.path("one").display());
    let mut rig = recipe.kind("probe", load_probe).load().unwrap();
    rig.settings.clock = Clock::Free;
    let own = rig.machine.catalogue().slot("own").unwrap();
    let (producer, mut rows) = hardloop_core::row_queue::channel(vec![own], 1);
    let mut run = Run::prepare(rig.machine, rig.settings, Some(producer)).unwrap();
    run.start();
    let (peer, ..) = Peer::join(&dir.path("one"));
    let peer = std::thread::spawn(|| peer.serve(|ms| vec![Record::damping(1); 50 * ms as usize]));
    assert!(run.finish().unwrap().failures().is_empty());
    peer.join().unwrap();
    let counts = Vec::from_iter(std::iter::from_fn(|| rows.pop().map(|(_, row)| row[0])));
    assert_eq!(counts[1..], [counts[1]; 20]);
}

#[test]
fn a_whole_run_with_frames_rows_and_every_command_allocates_nothing() {
    let probes = "probe = { own = {}, worker = { thread = 'other' } }\n";
    let text = crate::files::loader().built_in("quarter-car.toml").unwrap();
    let whole = format!("{probes}{}", text.text());
    let source = hardloop::input::Source::new("rig.toml", text.origin().clone(), &whole);
    for clock in [Clock::Realtime, Clock::Free] {
        let recipe = Recipe::from_source(source.clone()).kind("probe", load_probe);
        let recipe = recipe
            .set("duration", "forever")
            .set("bus.chassis.interface", "slcan://127.0.0.1:0");
        let mut rig = recipe.load().unwrap();
        rig.settings.clock = clock;
        let (producer, _rows) = hardloop_core::row_queue::channel(vec![0], 1);
        let mut run = Run::prepare(rig.machine, rig.settings, Some(producer)).unwrap();
        run.start_paused();
        let operator = run.controller();
        let counts = || {
            operator
                .step(3)
                .and_then(|_| operator.get(&["own", "worker"]))
                .unwrap()
                .1
        };
        let first = counts();
        assert!(first.iter().all(|&count| count >= 0.0));

        drop(operator.subscribe(&["road"], 1).unwrap());
        let mut subscription = operator.subscribe(&["road"], 1).unwrap();
        operator.force("road", 0.01).unwrap();
        operator.forced().unwrap();
        operator.step(200).unwrap();
        operator.release("road").unwrap();
        rig.tuning
            .change(operator, &[("bump_height", "0.05")])
            .unwrap();
        operator.reset().unwrap();
        subscription.rows.discard();
        operator.resume().unwrap();
        eventually(|| subscription.rows.pop().map(drop));
        assert_eq!(counts(), first);
    }
}
