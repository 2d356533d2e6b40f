//! What the runtime promises an `Io` of a user's own. `tests/own_port.rs` records and replays one.

use std::{
    cell::RefCell,
    io,
    sync::{Arc, Mutex},
};

use hardloop::{
    input::{self, Error, Node},
    io::{Cycle, FreezeHandler, Input, Inputs, Io, IoReport, OpenContext, SafeReason},
    part::{Context, Need},
    rig::Recipe,
    runtime::{Clock, Report, Run, State},
    signal::{Port, Span},
};

use crate::support::{eventually, recipe};

type CallLog = Arc<Mutex<Vec<String>>>;

thread_local! {
    static CALLS: RefCell<CallLog> = RefCell::default();
}

/// Logs its calls, and misbehaves in the one that its key `fails` names.
struct Probe {
    calls: CallLog,
    output: Need,
    fails: String,
    /// Its input is 5 in this many cycles, and is then no longer set.
    answers: u64,
}

impl Probe {
    /// A run of equal calls is logged once.
    fn call(&self, name: &str) -> io::Result<()> {
        let mut calls = self.calls.lock().unwrap();
        if calls.last().is_none_or(|last| last != name) && name != "read" {
            calls.push(name.to_owned());
        }
        drop(calls);
        match self.fails.strip_prefix(name) {
            Some(" error") => Err(io::Error::other("the cable is out")),
            Some(" panic") => panic!("this panic is part of the test"),
            _ => Ok(()),
        }
    }
}

impl Io for Probe {
    fn inputs(&self) -> Vec<Input> {
        let timeout = Some(Span::from_millis(3));
        vec![Input::new(Port::new("level", ""), 4.0, timeout)]
    }

    fn outputs(&self) -> Vec<Need> {
        vec![self.output.clone()]
    }

    fn describe(&self) -> String {
        "a probe".to_owned()
    }

    fn open(&mut self, _: &OpenContext) -> input::Result<()> {
        self.call("open").map_err(|it| Error::new(it.to_string()))
    }

    fn read(&mut self, cycle: &mut Cycle<'_>, inputs: &mut Inputs) -> io::Result<()> {
        if cycle.steps < self.answers {
            inputs.set(0, 5.0);
        }
        self.call("read")
    }

    fn write(&mut self, _: &Cycle<'_>, _: &[f64]) -> io::Result<()> {
        self.call("write")
    }

    fn go_safe(&mut self, reason: SafeReason, _: u64) -> io::Result<()> {
        self.call(&format!("{reason:?}"))
    }

    fn freeze_handler(&self) -> Option<FreezeHandler> {
        let calls = Arc::clone(&self.calls);
        Some(Box::new(move || {
            calls.lock().unwrap().push("frozen".into())
        }))
    }

    fn close(&mut self, _: &mut IoReport) -> io::Result<()> {
        self.call("close")
    }
}

fn load(section: &Node, context: &mut Context<'_>) -> input::Result<Box<dyn Io>> {
    let (fields, scope) = (
        section.fields(&["value", "fails", "answers"])?,
        context.scope,
    );
    Ok(Box::new(Probe {
        calls: CALLS.with_borrow(Arc::clone),
        output: Need::direct("out", fields.require("value")?.formula(scope)?),
        fails: fields
            .optional("fails", |it| it.text(scope))?
            .unwrap_or_default(),
        answers: fields.number_or("answers", 1e9, scope)? as u64,
    }))
}

/// `rest` follows the keys of the probe `p`. The log of calls starts empty.
fn probed(rest: &str) -> Recipe {
    CALLS.take();
    let rig = "duration = '20ms'\npolicy.frozen_after = 'forever'\n\
        filter.smooth = { input = 't', frequency = 50 }\n[probe.p]\nvalue = 'smooth'";
    recipe(&format!("{rig}\n{rest}")).io_kind("probe", load)
}

fn prepare(recipe: Recipe, clock: Clock) -> input::Result<Run> {
    let mut rig = recipe.load()?;
    rig.settings.clock = clock;
    Run::prepare(rig.machine, rig.settings, None)
}

fn run(recipe: Recipe) -> Report {
    prepare(recipe, Clock::Free).unwrap().finish().unwrap()
}

fn calls() -> String {
    CALLS.with_borrow(|calls| calls.lock().unwrap().join(" "))
}

#[test]
fn every_ending_makes_it_safe_before_it_is_closed() {
    assert_eq!(run(probed("")).failures(), [""; 0]);
    assert_eq!(calls(), "open write End close");

    run(probed(
        "[drill]\nblock = 'smooth'\nat = '5ms'\nfault = 'panic'",
    ));
    assert_eq!(calls(), "open write Fault close");

    drop(prepare(probed(""), Clock::Free));
    assert_eq!(calls(), "open End close");

    let second = "[probe.q]\nvalue = '1'\nfails = 'open error'";
    let error = prepare(probed(second), Clock::Free).err().unwrap();
    assert_eq!(error.message(), "cannot open `q`: the cable is out");
    assert!(error.place().is_some());
    assert_eq!(calls(), "open End close");
}

#[test]
fn each_error_and_panic_is_a_failure_with_its_name() {
    let in_step = "`p` failed in step 1 (t = 0.001 s):";
    for (fails, expected) in [
        (
            "read error",
            format!("{in_step} reading it failed: the cable is out"),
        ),
        (
            "write error",
            format!("{in_step} writing to it failed: the cable is out"),
        ),
        ("read panic", format!("{in_step} its I/O code panicked")),
        ("write panic", format!("{in_step} its I/O code panicked")),
        (
            "End error",
            "`p` could not be made safe: the cable is out".into(),
        ),
        (
            "End panic",
            "`p` could not be made safe: it panicked".into(),
        ),
        (
            "close error",
            "`p` could not be closed: the cable is out".into(),
        ),
    ] {
        let report = run(probed(&format!("fails = '{fails}'")));
        assert_eq!(report.failures(), [&*expected]);
        let reason = if expected.starts_with(in_step) {
            "Fault"
        } else {
            "End"
        };
        assert!(calls().ends_with(&format!("{reason} close")), "{}", calls());
    }
    let error = prepare(probed("fails = 'open panic'"), Clock::Free).err();
    assert_eq!(error.unwrap().message(), "cannot open `p`: it panicked");
}

#[test]
fn a_safe_rig_holds_it_safe_until_a_reset() {
    let drill = "[drill]\nblock = 'smooth'\nat = '5ms'\nfault = 'non-finite'";
    let recipe = probed(drill).set("policy.on_fault", "safe");
    let mut run = prepare(recipe.set("duration", "forever"), Clock::Free).unwrap();
    run.start();
    eventually(|| calls().ends_with("Holding").then_some(()));
    run.controller().reset().unwrap();
    run.controller().step(2).unwrap();
    drop(run);
    assert_eq!(calls(), "open write Fault Holding write End close");
}

#[test]
fn an_error_in_a_pause_is_one_fault() {
    let recipe = probed("fails = 'read error'").set("policy.on_fault", "safe");
    let mut run = prepare(recipe.set("duration", "forever"), Clock::Realtime).unwrap();
    run.start_paused();
    eventually(|| (run.controller().status().cycles > 5).then_some(()));
    assert_eq!(run.controller().status().state, State::Safe);
    run.controller().stop().unwrap();
    assert_eq!(run.finish().unwrap().fault_count, 1);
}

#[test]
fn a_frozen_loop_has_the_freeze_handler_called_and_writes_no_more() {
    let drill = "[drill]\nblock = 'smooth'\nat = '5ms'\nstall = '3s'";
    let recipe = probed(drill).set("policy.frozen_after", "100ms");
    let report = prepare(recipe, Clock::Realtime).unwrap().finish().unwrap();
    assert!(report.failures()[0].contains("frozen"));
    assert!(calls().ends_with("frozen End close"), "{}", calls());
}

#[test]
fn an_input_that_is_stale_or_was_never_set_is_safe_and_no_answer_to_a_check() {
    for (answers, level, passes) in [(20, 5.0, true), (10, 4.0, false), (0, 4.0, false)] {
        let rest = format!("answers = {answers}\n[check.high]\nalways = 'p.level > 3'");
        let recipe = probed(&rest).with_checks();
        let catalogue = Arc::clone(recipe.clone().load().unwrap().machine.catalogue());
        let values = run(recipe).last_values;
        let value = |name| values[catalogue.slot(name).unwrap()];
        assert_eq!((value("p.level"), value("high") > 0.0), (level, passes));
    }
}

#[test]
fn a_machine_that_is_stepped_by_hand_opens_nothing() {
    let mut machine = probed("").load().unwrap().machine;
    let slot = machine.catalogue().slot("p.level").unwrap();
    machine.force("p.level", 9.0).unwrap();
    machine.step().unwrap();
    assert_eq!(machine.values()[slot], 9.0);
    machine.release("p.level").unwrap();
    assert_eq!((machine.values()[slot], calls()), (4.0, String::new()));
}

#[test]
fn it_cannot_take_the_name_of_another_kind() {
    let error = recipe("").io_kind("bus", load).load().err().unwrap();
    assert!(error.message().contains("`bus` exists already"));
}
