//! A log as a bus's input.

use std::ops::Range;

use super::{Capture, Timestamp};
use crate::frame::{Frame, Id};
use hardloop_core::input::Result;

/// A log that starts within this range keeps its times. Any other is shifted to start at zero.
const RELATIVE_START_NS: Range<i64> = 0..1_000_000_000;

pub struct Player {
    /// In order of time, from the start of the run.
    frames: Vec<(u64, Frame)>,
    /// The times of the error frames, likewise.
    errors: Vec<u64>,
    /// The index of the next frame to play.
    pub next: usize,
}

impl Player {
    /// Keeps the frames that are `wanted` in memory, so that a step reads no file.
    pub fn load(capture: &Capture, wanted: impl Fn(Id) -> bool) -> Result<Self> {
        let (mut timed, mut first) = (Vec::new(), Timestamp(i64::MAX));
        let (_, errors) = capture.read(|time, frame| {
            first = first.min(time);
            timed.extend(wanted(frame.id()).then_some((time, *frame)));
        })?;
        let zero = if RELATIVE_START_NS.contains(&first.0) {
            Timestamp(0)
        } else {
            first
        };
        let mut frames: Vec<_> = (timed.into_iter())
            .map(|(time, frame)| (time.since(zero), frame))
            .collect();
        frames.sort_by_key(|&(time_ns, _)| time_ns);
        frames.shrink_to_fit();
        let mut errors: Vec<_> = errors.into_iter().map(|time| time.since(zero)).collect();
        errors.sort_unstable();
        Ok(Self {
            frames,
            errors,
            next: 0,
        })
    }

    /// How many error frames the log has up to the time `now_ns`.
    pub fn error_frames(&self, now_ns: u64) -> u64 {
        self.errors.partition_point(|&time_ns| time_ns <= now_ns) as u64
    }

    /// Gives `take` each frame up to the time `now_ns`, with its own time.
    pub fn play(&mut self, now_ns: u64, mut take: impl FnMut(&Frame, u64)) {
        while let Some((time_ns, frame)) = self
            .frames
            .get(self.next)
            .filter(|(time_ns, _)| *time_ns <= now_ns)
        {
            take(frame, *time_ns);
            self.next += 1;
        }
    }
}
