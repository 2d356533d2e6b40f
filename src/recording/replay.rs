//! Replaying a recorded run, and comparing every value.

use std::{collections::VecDeque, fmt};

use super::{Recording, format::Build, reader::Event};
use crate::{
    rig::{Recipe, Tuning},
    runtime::{CycleKind, RecordedRequest, ReplayEngine, Writer},
};
use hardloop_can::{Frame, FrameSource};
use hardloop_core::input::{Error, Result};

/// The tolerance where this is not the build, or these are not the kernels, that recorded.
const CROSS_BUILD_TOLERANCE: f64 = 1e-6;

/// The first difference between a replay and its recording.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Difference {
    /// The step, counted from 1.
    pub step: u64,
    /// The signal, if it is one.
    pub signal: Option<String>,
    /// What differs, in words.
    pub description: String,
}

/// The outcome of a replay. It displays as the lines that `hardloop replay` prints.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReplayOutcome {
    /// The steps that were computed and compared.
    pub steps: u64,
    /// The signals compared in each.
    pub signals: usize,
    /// The largest difference, relative to 1 plus the recorded value's size.
    pub largest_error: f64,
    /// How large that was allowed to be, or `None` if every bit had to agree.
    pub tolerance: Option<f64>,
    /// Whether, within that tolerance, some frames differed.
    pub has_frame_mismatch: bool,
    /// Warnings, such as a gap in the recording.
    pub notes: Vec<String>,
    /// The first difference.
    pub difference: Option<Difference>,
}

impl fmt::Display for ReplayOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.notes
            .iter()
            .try_for_each(|note| writeln!(f, "note: {note}"))?;
        let Self {
            steps,
            signals,
            largest_error,
            ..
        } = self;
        match (&self.difference, self.tolerance) {
            (Some(first), _) => writeln!(
                f,
                "the replay differs, first in step {}: {}",
                first.step, first.description
            ),
            (None, Some(limit)) if *largest_error > 0.0 || self.has_frame_mismatch => writeln!(
                f,
                "{steps} steps of {signals} signals agree within {limit:e}; the largest difference is {largest_error:.1e}"
            ),
            (None, _) => writeln!(f, "{steps} steps of {signals} signals agree in every bit"),
        }
    }
}

/// A recording and its rig, ready to be computed again. It opens no bus and runs no command.
pub struct Replay {
    pub(super) recording: Recording,
    pub(super) engine: ReplayEngine,
    pub(super) tuning: Tuning,
    /// The slot of each recorded signal, and the slots that the recording lacks.
    pub(super) slots: Vec<usize>,
    unrecorded_slots: Vec<usize>,
    /// Whether its checks were judged by other rules than this release's.
    skips_check_signals: bool,
    /// The frames that the rig and its virtual ECUs must send in the next cycle.
    expected_frames: VecDeque<(usize, Frame)>,
    /// The cycles and the steps so far. `None` before the first state.
    position: Option<(u64, u64)>,
    /// Cycles in which the frames sent were not the recorded ones.
    frame_mismatches: u64,
    /// Whether a step has been computed and not yet compared.
    is_row_pending: bool,
    /// Whether computing has stopped, because no saved state fits.
    pub(super) lacks_state: bool,
    pub(super) outcome: ReplayOutcome,
}

impl Replay {
    /// Loads the recording's rig, to which `adapt` can add signals and your own kinds of block.
    /// Without a `tolerance`, every bit must agree, unless another build or other kernels recorded it.
    pub fn new(
        recording: Recording,
        tolerance: Option<f64>,
        adapt: impl FnOnce(Recipe) -> Recipe,
    ) -> Result<Self> {
        let manifest = &recording.manifest;
        let rig = adapt(
            manifest
                .rig
                .recipe()
                .ok_or_else(|| recording.error("it holds no rig"))?,
        )
        .load()?;
        let catalogue = rig.machine.catalogue();
        let by_name: std::collections::HashMap<&str, usize> = catalogue
            .signals
            .iter()
            .map(|it| &*it.name)
            .zip(0..)
            .collect();
        let slots = manifest.signals.iter().map(|signal| {
            let missing =
                || recording.error(format!("its rig has no signal `{}` here", signal.name));
            by_name.get(&*signal.name).copied().ok_or_else(missing)
        });
        let slots = slots.collect::<Result<Vec<usize>>>()?;
        let recorded: std::collections::HashSet<&usize> = slots.iter().collect();
        let unrecorded_slots = (0..catalogue.signals.len())
            .filter(|slot| !recorded.contains(slot))
            .collect();

        let mut outcome = ReplayOutcome {
            signals: slots.len(),
            tolerance,
            ..ReplayOutcome::default()
        };
        let (theirs, ours) = (&manifest.build, Build::current());
        if *theirs != ours {
            let limit = *outcome.tolerance.get_or_insert(CROSS_BUILD_TOLERANCE);
            let name = |build: &Build| {
                format!(
                    "{} (build {}, {} kernels)",
                    build.version, build.id, build.kernels
                )
            };
            outcome.notes.push(format!(
                "hardloop {} recorded this, and this is {}, so values are compared within a tolerance of {limit:e}",
                name(theirs),
                name(&ours)
            ));
        }
        let has_checks = catalogue.blocks.iter().any(|block| block.kind == "check");
        let skips_check_signals = has_checks && rig.tuning.emulates_v0_1();
        if skips_check_signals {
            let note =
                "the checks are judged by stricter rules here, so their signals are not compared";
            outcome.notes.push(note.to_owned());
        }
        let (engine, tuning) = (ReplayEngine::new(rig.machine, rig.settings), rig.tuning);
        Ok(Self {
            recording,
            engine,
            tuning,
            slots,
            unrecorded_slots,
            skips_check_signals,
            expected_frames: VecDeque::new(),
            position: None,
            frame_mismatches: 0,
            is_row_pending: false,
            lacks_state: false,
            outcome,
        })
    }

    /// The name of each output column, `t` first.
    pub fn columns(&self) -> Vec<String> {
        let named = self
            .engine
            .catalogue()
            .columns
            .iter()
            .map(|(name, _)| name.clone());
        std::iter::once("t".to_owned()).chain(named).collect()
    }

    /// Replays everything, and calls `take_row` with each row's columns. It continues after a
    /// difference, so that the rows show where that leads.
    pub fn run(mut self, mut take_row: impl FnMut(&[f64]) -> Result<()>) -> Result<ReplayOutcome> {
        let mut row = Vec::new();
        while let Some((_, event)) = self.recording.next_event()? {
            if let Event::Row { step, values } = event {
                self.compare(step, &values);
                let (columns, values) = (&self.engine.catalogue().columns, self.engine.values());
                row.clear();
                row.extend(
                    std::iter::once(0)
                        .chain(columns.iter().map(|(_, slot)| *slot))
                        .map(|slot| values[slot]),
                );
                take_row(&row)?;
            } else {
                self.apply(event).map_err(|error| match error.help() {
                    Some(help) => self.recording.error(error.message()).with_help(help),
                    None => self.recording.error(error.message()),
                })?;
            }
        }
        // A kill can fall between a step's entry and its row, which leaves nothing to compare.
        self.outcome.steps -= u64::from(self.is_row_pending);
        if self.position.is_none() && self.recording.manifest.segment > 1 {
            let note =
                "the run was cut off as this segment began, so the one before has its last step";
            self.outcome.notes.push(note.to_owned());
        } else if self.position.is_none() {
            return Err(self
                .recording
                .error("the run had not begun, so there is nothing to replay"));
        }
        if self.frame_mismatches > 0 && self.outcome.difference.is_none() {
            self.outcome.has_frame_mismatch = true;
            self.outcome.notes.push(format!(
                "in {} period(s) the frames sent differ from the recorded ones",
                self.frame_mismatches
            ));
        }
        if let count @ 1.. = self.engine.fallbacks() {
            let note = format!("the run fell back from the fpga to software {count} time(s)");
            self.outcome.notes.push(note);
        }
        if self.recording.is_cut_off() {
            self.outcome
                .notes
                .push("the file is cut off; what comes before that was replayed".to_owned());
        }
        Ok(self.outcome)
    }

    /// As [`apply`](Self::apply), for the console. After a saved state that does not fit, only
    /// the rows are played until one fits.
    #[cfg(feature = "console")]
    pub(super) fn apply_for_playback(&mut self, event: Event) -> Result<()> {
        let Event::State { step, .. } = event else {
            return if self.lacks_state {
                Ok(())
            } else {
                self.apply(event)
            };
        };
        self.lacks_state = self.apply(event).is_err();
        self.outcome.notes.extend(self.lacks_state.then(|| {
            format!(
                "from step {step} on, only the signals are played: the 3D view, the map and the \
                 frames cannot be computed again from the state that was saved there"
            )
        }));
        Ok(())
    }

    fn apply(&mut self, event: Event) -> Result<()> {
        match event {
            Event::State {
                cycle,
                step,
                is_safe,
                follows_gap,
                state,
            } => {
                if follows_gap {
                    let last = self.position.map_or(0, |(_, step)| step);
                    self.outcome.notes.push(format!(
                        "the recording lacks what happened from step {last} to step {step}"
                    ));
                }
                // The start needs no saved state, so any release can replay a whole run.
                if cycle > 0 {
                    self.engine
                        .restore(&state, &self.unrecorded_slots, is_safe)?;
                }
                self.expected_frames.clear();
                self.is_row_pending = false;
                self.position = Some((cycle, step));
            }
            Event::Frame {
                bus,
                frame,
                sender: FrameSource::Outside,
                stamp,
                ..
            } => self.engine.feed(bus, frame, stamp),
            Event::Frame {
                bus,
                frame,
                sender: FrameSource::Program,
                ..
            } => self.engine.resubmit(bus, frame),
            Event::Frame { bus, frame, .. } => self.expected_frames.push_back((bus, frame)),
            Event::Inputs(inputs) => self.engine.take_inputs(&inputs),
            Event::Cycle {
                cycle,
                step,
                kind,
                now,
            } => {
                let lacks_row =
                    std::mem::replace(&mut self.is_row_pending, kind == CycleKind::Step);
                if lacks_row || self.position.map(|(last, _)| last.wrapping_add(1)) != Some(cycle) {
                    return Err(Error::new(format!(
                        "what comes before period {cycle} is missing, or out of order"
                    )));
                }
                self.position = Some((cycle, step));
                self.run_cycle(kind, step.saturating_add(1), now);
            }
            Event::Command(command) => self.apply_command(command)?,
            _ => {}
        }
        Ok(())
    }

    fn run_cycle(&mut self, kind: CycleKind, step: u64, now: u64) {
        let (expected_frames, mut mismatch) = (&mut self.expected_frames, None);
        let fault = self.engine.cycle(kind, step, now, |arrival| {
            if matches!(arrival.sender, FrameSource::Rig | FrameSource::Ecu) {
                let recorded = expected_frames.pop_front();
                if recorded != Some((arrival.bus, arrival.frame)) {
                    mismatch.get_or_insert((recorded.map(|(_, frame)| frame), Some(arrival.frame)));
                }
            }
        });
        let unsent = self
            .expected_frames
            .drain(..)
            .next()
            .map(|(_, frame)| (Some(frame), None));
        // Within a tolerance, a value can round to the next count.
        let is_lenient = self.outcome.tolerance.is_some_and(|limit| limit > 0.0);
        self.frame_mismatches += u64::from(mismatch.or(unsent).is_some());
        if let (Some((recorded, computed)), false) = (mismatch.or(unsent), is_lenient) {
            let [recorded, computed] = [recorded, computed]
                .map(|frame| frame.map_or("none".to_owned(), |it| it.to_string()));
            self.note_difference(
                step,
                None,
                format!("the frame sent is {computed}, and the recorded one is {recorded}"),
            );
        }
        self.outcome.steps += u64::from(kind == CycleKind::Step);
        match (fault, kind) {
            (Some(fault), CycleKind::Fault | CycleKind::Idle) => {
                self.outcome.notes.push(format!("as recorded, {fault}"))
            }
            (Some(fault), _) => self.note_difference(
                step,
                None,
                format!("{fault}, which it did not when recorded"),
            ),
            (None, CycleKind::Fault) => self.note_difference(
                step,
                None,
                "it failed when recorded, and does not here".to_owned(),
            ),
            (None, _) => {}
        }
    }

    fn apply_command(&mut self, command: RecordedRequest) -> Result<()> {
        let Some(command) = self.tuning.resolve(&command)? else {
            return Ok(());
        };
        if let Err(refusal) = self.engine.execute(command) {
            let step = self.position.map_or(0, |(_, step)| step);
            self.note_difference(
                step,
                None,
                format!("a recorded command is refused here: {refusal}"),
            );
        }
        Ok(())
    }

    pub(super) fn compare(&mut self, step: u64, recorded: &[f64]) {
        self.is_row_pending = false;
        if self.outcome.difference.is_some() || self.lacks_state {
            return;
        }
        // Inputs come first, because a difference in one is the cause of the others.
        let (catalogue, values) = (self.engine.catalogue(), self.engine.values());
        let mut first: Option<(bool, usize, f64)> = None;
        for (&slot, &recorded) in self.slots.iter().zip(recorded) {
            let is_verdict = || {
                let writer = catalogue.signals[slot].writer;
                matches!(writer, Writer::Block(id) if catalogue.blocks[id].kind == "check")
            };
            if values[slot].to_bits() == recorded.to_bits()
                || self.skips_check_signals && is_verdict()
            {
                continue;
            }
            let error = (values[slot] - recorded).abs() / (1.0 + recorded.abs());
            self.outcome.largest_error = self.outcome.largest_error.max(error);
            let is_computed = matches!(catalogue.signals[slot].writer, Writer::Block(_));
            if !self.outcome.tolerance.is_some_and(|limit| error <= limit)
                && first.is_none_or(|(was, ..)| was && !is_computed)
            {
                first = Some((is_computed, slot, recorded));
            }
        }
        if let Some((_, slot, recorded)) = first {
            let (name, t) = (catalogue.signals[slot].name.clone(), values[0]);
            let description = format!(
                "`{name}` is {:?} at t = {t} s, and was recorded as {recorded:?}",
                values[slot]
            );
            self.note_difference(step, Some(name), description);
        }
    }

    fn note_difference(&mut self, step: u64, signal: Option<String>, description: String) {
        self.outcome.difference.get_or_insert(Difference {
            step,
            signal,
            description,
        });
    }
}
