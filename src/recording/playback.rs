//! Playing a recording in the console, as if it were a run.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    thread,
    time::{Duration, Instant},
};

use super::{
    Recording, Replay,
    overview::{self, Overview, Poses},
    reader::Event,
};
use crate::{
    rig::{Recipe, Tuning},
    runtime::{Controller, CycleKind, Moment, RecordedRequest, Request, Settings},
};
use hardloop_core::input::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(2);
/// Subscribers get this much of what a seek passes over.
const SEEK_HISTORY_S: f64 = 30.0;

/// Where a playback is, and what it has been asked to do.
#[derive(Clone, Debug)]
pub(crate) struct PlaybackState {
    pub(crate) is_playing: bool,
    /// Recorded seconds in each second.
    pub(crate) speed: f64,
    /// The step to go to, as fast as it can be computed.
    pub(crate) goal: Option<u64>,
    pub(crate) step: u64,
    /// The first step and the last.
    pub(crate) steps: (u64, u64),
    /// How many steps before its goal a seek shows.
    history_steps: u64,
    /// Warnings, such as a gap in the recording.
    pub(crate) notes: Vec<String>,
}

/// A recording on a thread of its own. It opens no bus. Dropping it ends the thread.
pub(crate) struct Playback {
    state: Arc<Mutex<PlaybackState>>,
    overview: Arc<Mutex<Overview>>,
}

/// A recording that is ready to play and has not started.
pub(crate) struct PreparedPlayback {
    path: PathBuf,
    fmus: Vec<PathBuf>,
    replay: Replay,
    steps: (u64, u64),
    /// Why the file cannot be read beyond its last step, if it cannot.
    damage: Option<String>,
    /// The step after which a block first failed, if one did.
    fault: Option<u64>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn spawn(name: &str, job: impl FnOnce() + Send + 'static) -> Result<()> {
    let spawned = thread::Builder::new().name(name.into()).spawn(job);
    (spawned.map(drop)).map_err(|cause| Error::new(format!("cannot start a thread: {cause}")))
}

fn replay_of(path: &Path, fmus: &[PathBuf]) -> Result<Replay> {
    let trust_fmus = |recipe| fmus.iter().fold(recipe, Recipe::trust_fmu);
    Replay::new(Recording::open(path)?, None, trust_fmus)
}

impl PlaybackState {
    /// Seeks as far as subscribers still get every row from the start.
    pub(crate) fn show_opening(&mut self) {
        let (first, last) = self.steps;
        self.goal = Some(first.saturating_add(self.history_steps).min(last));
    }
}

impl Playback {
    pub(crate) fn state(&self) -> MutexGuard<'_, PlaybackState> {
        lock(&self.state)
    }

    pub(crate) fn overview(&self) -> MutexGuard<'_, Overview> {
        lock(&self.overview)
    }

    /// While a seek is being computed, the poses near where it is to end.
    pub(crate) fn poses_at_goal(&self) -> Option<(Moment, Poses)> {
        let (goal, step) = {
            let state = self.state();
            (state.goal?, state.step)
        };
        // A step forward must not show the sample before it.
        let poses = self.overview().poses_near(goal);
        poses.filter(|(moment, _)| step > goal || step < moment.step)
    }
}

impl PreparedPlayback {
    /// Reads the file through once, to learn its length. It runs no FMU but `fmus`.
    pub(crate) fn open(path: &Path, fmus: &[PathBuf]) -> Result<Self> {
        let (mut recording, mut steps, mut fault) = (Recording::open(path)?, None, None);
        let damage = loop {
            match recording.next_event() {
                Ok(Some((_, Event::Row { step, .. }))) => {
                    steps.get_or_insert((step, step)).1 = step;
                }
                Ok(Some((
                    _,
                    Event::Cycle {
                        kind: CycleKind::Fault,
                        step,
                        ..
                    },
                ))) => fault = fault.or(Some(step)),
                Ok(Some(_)) => {}
                Ok(None) => break recording.is_cut_off().then(|| "the file is cut off".into()),
                Err(error) => break Some(error.to_string()),
            }
        };
        let steps = steps.filter(|(first, last)| first <= last);
        Ok(Self {
            path: path.to_owned(),
            steps: steps.ok_or_else(|| recording.error("it holds no step"))?,
            fmus: fmus.to_vec(),
            replay: replay_of(path, fmus)?,
            damage,
            fault,
        })
    }

    /// The controller answers read-only requests. Play, pause and seek go through [`PlaybackState`].
    pub(crate) fn rig(&self) -> (Controller, Settings, Tuning) {
        let (controller, mut settings) = self.replay.engine.handle();
        if !self.replay.recording.manifest.is_real_time {
            settings.clock = crate::runtime::Clock::Free;
        }
        (controller, settings, self.replay.tuning.clone())
    }

    /// Starts, paused. `on_retune` is called at each change of the parameters.
    pub(crate) fn start(self, on_retune: impl Fn(Tuning) + Send + 'static) -> Result<Playback> {
        let state = Arc::new(Mutex::new(PlaybackState {
            is_playing: false,
            speed: 1.0,
            goal: None,
            step: self.steps.0,
            steps: self.steps,
            history_steps: (SEEK_HISTORY_S / self.replay.recording.manifest.step_s) as u64,
            notes: Vec::new(),
        }));
        let overview = Arc::default();
        self.start_overview(Arc::downgrade(&overview))?;
        let shared = Arc::downgrade(&state);
        spawn("playback", move || self.play(&shared, &on_retune))?;
        Ok(Playback { state, overview })
    }

    fn start_overview(&self, shared: Weak<Mutex<Overview>>) -> Result<()> {
        let (path, fmus, steps) = (self.path.clone(), self.fmus.clone(), self.steps);
        spawn("overview", move || {
            let change = |change: &mut dyn FnMut(&mut Overview)| {
                shared.upgrade().map(|it| change(&mut lock(&it))).is_some()
            };
            // The playback meets the same damage, and reports it.
            _ = replay_of(&path, &fmus).and_then(|it| overview::compute(it, steps, change));
            change(&mut |overview| overview.is_complete = true);
        })
    }

    fn play(mut self, shared: &Weak<Mutex<PlaybackState>>, on_retune: &dyn Fn(Tuning)) {
        let period = self.replay.recording.manifest.step_s;
        // `None` until the first row has been shown.
        let mut current_step: Option<u64> = None;
        let (mut due, mut has_ended) = (Instant::now(), false);
        while let Some(state) = shared.upgrade() {
            self.replay.engine.serve_command();
            let (goal, speed) = {
                let mut state = lock(&state);
                state.step = current_step.unwrap_or(self.steps.0);
                state.goal.take_if(|goal| {
                    Some(*goal) == current_step || has_ended && Some(*goal) >= current_step
                });
                state.is_playing &= !has_ended || state.goal.is_some();
                (state.goal, state.is_playing.then_some(state.speed))
            };
            if speed.is_none() || goal.is_some() {
                due = Instant::now();
            }
            // A fault that ended the run comes after its last row.
            let is_fault_pending =
                !has_ended && current_step == Some(self.steps.1) && current_step == self.fault;
            let is_due =
                is_fault_pending || goal.is_some() || speed.is_some() && Instant::now() >= due;
            if !is_due || self.replay.engine.is_backed_up() {
                lock(&state).notes = self.notes();
                thread::sleep(POLL_INTERVAL);
                continue;
            }
            let outcome = if goal.is_some_and(|goal| Some(goal) < current_step) {
                (current_step, has_ended) = (None, false);
                self.rewind()
                    .map(|()| on_retune(self.replay.tuning.clone()))
            } else {
                let history_steps = lock(&state).history_steps;
                let first_shown = goal.map_or(0, |goal| goal.saturating_sub(history_steps));
                self.advance(first_shown, on_retune).map(|step| {
                    has_ended = step.is_none();
                    current_step = step.or(current_step);
                    // A goal within a gap of the recording is met by the first step after it.
                    lock(&state)
                        .goal
                        .take_if(|now| Some(*now) == goal && Some(*now) <= current_step);
                })
            };
            if let Err(error) = outcome {
                (self.damage, has_ended) = (Some(error.to_string()), true);
            }
            due +=
                Duration::try_from_secs_f64(period / speed.unwrap_or(1.0)).unwrap_or(POLL_INTERVAL);
        }
    }

    fn notes(&self) -> Vec<String> {
        let outcome = &self.replay.outcome;
        let difference = outcome.difference.as_ref().map(|first| {
            format!(
                "from step {} on, the 3D view and the frames may be wrong: they are computed again, and {}",
                first.step, first.description
            )
        });
        // Its cause is known once it has been computed again.
        let is_noted = outcome
            .notes
            .iter()
            .any(|note| note.starts_with("as recorded"));
        let fault = (self.fault.filter(|_| !is_noted))
            .map(|step| format!("as recorded, a block fails in step {}", step + 1));
        let notes = outcome.notes.iter().cloned().chain(fault);
        notes.chain(difference).chain(self.damage.clone()).collect()
    }

    fn rewind(&mut self) -> Result<()> {
        let mut restarted = replay_of(&self.path, &self.fmus)?;
        self.replay.engine.restart_from(&mut restarted.engine);
        std::mem::swap(&mut self.replay.engine, &mut restarted.engine);
        self.replay = restarted;
        Ok(())
    }

    /// Computes up to the next row, and returns its step. `None` is the end.
    fn advance(&mut self, first_shown: u64, on_retune: &dyn Fn(Tuning)) -> Result<Option<u64>> {
        let replay = &mut self.replay;
        let is_real_time = replay.recording.manifest.is_real_time;
        while let Some((_, event)) = replay.recording.next_event()? {
            match event {
                Event::Row { step, values } => {
                    replay.compare(step, &values);
                    let recorded = replay.slots.iter().copied().zip(values);
                    replay.engine.show(step, recorded, step >= first_shown);
                    return Ok(Some(step));
                }
                Event::Timing {
                    wake,
                    work,
                    is_overrun,
                } => {
                    // A step that catches up is recorded with no latency.
                    let wake = (is_real_time && wake > 0).then_some(wake);
                    replay.engine.note_timing(wake, work, is_overrun);
                }
                Event::Command(RecordedRequest {
                    request: Request::Param { .. },
                    ..
                }) => {
                    replay.apply_for_playback(event)?;
                    on_retune(replay.tuning.clone());
                }
                _ => replay.apply_for_playback(event)?,
            }
        }
        Ok(None)
    }
}
