//! Targets that load a whole rig. As in a replay, the rig has no access to files, devices or the
//! network.

use std::{fs::File, io::Write, os::fd::AsRawFd, path::Path};

use nix::sys::memfd::{MFdFlags, memfd_create};

use super::{accepted, files::file};
use crate::{
    control::{Request, RequestHandler},
    recording::{ExportFiles, Recording, Replay, export},
    rig::{Recipe, Rig},
    runtime::{Clock, CycleKind, ReplayEngine, Run},
};
use hardloop_can::{Format, Frame, Id};

/// Separates the files within one input.
const FORM_FEED: u8 = 0x0c;

/// The first file is the rig, and it can name the others `a`, `b` and `c`.
fn load<'a>(files: impl IntoIterator<Item = &'a [u8]>) -> Option<Rig> {
    let named = ["rig.toml", "a", "b", "c"].into_iter().zip(files);
    let files = named.map(|(name, bytes)| file(name, bytes));
    let recipe = Recipe::for_replay(files.collect::<Option<_>>()?)?;
    accepted(recipe.with_checks().load())
}

/// Computes a step after each of `frames`, which may be none.
fn run(rig: Rig, frames: impl IntoIterator<Item = Option<Frame>>) -> bool {
    let period = rig.settings.step;
    let mut rerun = ReplayEngine::new(rig.machine, rig.settings);
    for (frame, step) in frames.into_iter().zip(1..) {
        let now = period.nanos_after(step);
        frame.inspect(|&frame| rerun.feed(0, frame, now));
        if let Some(fault) = rerun.cycle(CycleKind::Step, step, now, |_| ()) {
            assert!(!fault.to_string().is_empty());
            return false;
        }
    }
    true
}

fn files(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|&byte| byte == FORM_FEED)
}

fn run_with(rig: &str, bytes: &[u8]) -> bool {
    let files = std::iter::once(rig.as_bytes()).chain(files(bytes));
    load(files).is_some_and(|rig| run(rig, [None; 2]))
}

pub fn rig(bytes: &[u8]) -> bool {
    load(files(bytes)).is_some_and(|rig| run(rig, [None; 4]))
}

/// A mechanism's model file, or a URDF file.
pub fn model(bytes: &[u8]) -> bool {
    run_with("format = 1\nplant.p.model = 'a'", bytes)
}

pub fn aircraft(bytes: &[u8]) -> bool {
    let rig = "format = 1\nplant.p = { model = 'a', initial = { altitude = 1000, speed = 300 } }";
    run_with(rig, bytes)
}

/// A request, as an item of `requests`; then on each line a frame that the ECU answers with.
pub fn uds(bytes: &[u8]) -> bool {
    const RIG: &str = "format = 1
        bus.b = {}
        uds.tester = { request_id = 1, response_id = 2, timeout = '5ms', max_length = 5000 }
        diagnose.d.requests = [";
    let mut lines = bytes.split(|&byte| byte == b'\n');
    let rig = [RIG.as_bytes(), lines.next().unwrap_or_default(), b"]"].concat();
    let frames = lines.map(|data| Frame::new(Id::truncating(2, false), Format::Fd, data));
    load([&rig[..]]).is_some_and(|rig| run(rig, [None; 2].into_iter().chain(frames)))
}

/// A request on each line, to a rig that is paused.
pub fn control(bytes: &[u8]) -> bool {
    const RIG: &str = "format = 1
        params.gain = 1
        expression = { knob = 1, level = 'gain * smooth' }
        filter.smooth = { input = 'knob', frequency = 50 }
        bus.b = { dbc = 'builtin:suspension.dbc', send.DamperCommand.signals.Damping = 'level' }";
    let lines = bytes.trim_ascii_end().split(|&byte| byte == b'\n');
    let requests: Result<Vec<Request>, _> = lines.map(serde_json::from_slice).collect();
    let Ok(requests) = requests else {
        return false;
    };
    let mut rig = load([RIG.as_bytes()]).unwrap();
    rig.settings.clock = Clock::Free;
    // So that no request steps for long.
    rig.settings.duration = Some(rig.settings.step.times(50));
    let mut run = Run::prepare(rig.machine, rig.settings.clone(), None).unwrap();
    run.start_paused();
    let operator = RequestHandler::new(run.controller().clone(), rig.settings, rig.tuning);
    requests
        .iter()
        .all(|request| accepted(operator.answer(request)).is_some())
}

/// It is exported to each format, and replayed.
pub fn recording(bytes: &[u8]) -> bool {
    let scratch = || File::from(memfd_create("fuzz", MFdFlags::MFD_CLOEXEC).unwrap());
    let mut input = scratch();
    input.write_all(bytes).unwrap();
    let path = format!("/proc/self/fd/{}", input.as_raw_fd());
    let open = || accepted(Recording::open(Path::new(&path)));
    let exports = ExportFiles {
        csv: Some(scratch()),
        csv_has_all: false,
        mdf: Some(scratch()),
        candump: Some(scratch()),
    };
    let exported = open().and_then(|recording| accepted(export(recording, exports)));
    let replay =
        open().and_then(|recording| accepted(Replay::new(recording, None, |recipe| recipe)));
    let replayed = replay.and_then(|replay| accepted(replay.run(|_| Ok(()))));
    exported.and(replayed).is_some()
}
