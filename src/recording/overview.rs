//! The poses of a whole recording, computed ahead of its playback: for the map, and for the slider.

use serde_json::{Map, Value, json};

use super::{Replay, reader::Event};
use crate::runtime::{Catalogue, Moment};
use hardloop_core::{
    input::Result,
    scene::{BODY_POSE_LENGTH, Scene},
};

const MAX_SAMPLES: usize = 8000;
const MAX_POSE_VALUES: usize = 1 << 22;
/// The outputs, or the signals, that give an aircraft's position.
const POSITION_NAMES: [&str; 3] = ["north", "east", "altitude"];

pub(super) type Poses = Vec<(usize, Vec<f64>)>;

/// Where the three coordinates of a track are.
enum Coordinates {
    /// The index of a plant's pose, and the coordinates' indices in it.
    Pose(usize, [usize; 3]),
    /// With the slot that tells whether their link is down, if they come over one.
    Slots([usize; 3], Option<usize>),
}

struct Sample {
    moment: Moment,
    poses: Poses,
    /// One for each track.
    points: Vec<[f64; 3]>,
}

/// It grows until `is_complete`.
#[derive(Default)]
pub(crate) struct Overview {
    tracks: Vec<String>,
    samples: Vec<Sample>,
    /// The steps from one sample to the next.
    stride: u64,
    pub(super) is_complete: bool,
}

fn position_indices(find: impl Fn(&str) -> Option<usize>) -> Option<[usize; 3]> {
    Some([
        find(POSITION_NAMES[0])?,
        find(POSITION_NAMES[1])?,
        find(POSITION_NAMES[2])?,
    ])
}

/// Each vehicle and aircraft, and each set of signals that is named as an aircraft's are.
fn find_tracks(catalogue: &Catalogue) -> Vec<(String, Coordinates)> {
    let blocks = catalogue.blocks.iter();
    let plants = blocks.filter_map(|block| Some((&block.name, block.scene.as_deref()?)));
    let of_plant = |(pose_index, (name, figure)): (usize, (&String, &Scene))| {
        let indices = match figure {
            Scene::Aircraft { readings } => {
                position_indices(|wanted| readings.iter().position(|(name, _)| name == wanted))?
            }
            Scene::Mechanism { bodies, wheels, .. } => {
                wheels.iter().find(|wheel| wheel.axle.is_some())?;
                let moving = bodies[1..].iter().enumerate().rev();
                let (heaviest, _) = moving.max_by(|a, b| a.1.mass.total_cmp(&b.1.mass))?;
                [0, 1, 2].map(|axis| BODY_POSE_LENGTH * heaviest + axis)
            }
        };
        Some((name.clone(), Coordinates::Pose(pose_index, indices)))
    };
    let mut tracks = Vec::from_iter(plants.enumerate().filter_map(of_plant));
    let signals = catalogue.signals.iter();
    for prefix in signals.filter_map(|signal| signal.name.strip_suffix(".north")) {
        let slots = position_indices(|name| catalogue.slot(&format!("{prefix}.{name}")).ok());
        if let Some(slots) = slots.filter(|_| tracks.iter().all(|(name, _)| name != prefix)) {
            let link = prefix.split('.').next().unwrap_or(prefix);
            let timed_out = catalogue.slot(&format!("{link}.timed_out")).ok();
            tracks.push((prefix.to_owned(), Coordinates::Slots(slots, timed_out)));
        }
    }
    tracks
}

/// Replays the recording, from the first of `steps` to the last. `change` applies its
/// argument to the overview, and returns false once the playback has been dropped.
pub(super) fn compute(
    mut replay: Replay,
    (first, last): (u64, u64),
    change: impl Fn(&mut dyn FnMut(&mut Overview)) -> bool,
) -> Result<()> {
    let tracks = find_tracks(replay.engine.catalogue());
    let numbers: usize = replay.engine.poses().iter().map(|it| it.1.len()).sum();
    if numbers == 0 && tracks.is_empty() {
        return Ok(());
    }
    let samples = (MAX_POSE_VALUES / numbers.max(1)).clamp(1, MAX_SAMPLES);
    let stride = (last - first).div_ceil(samples as u64).max(1);
    change(&mut |overview| {
        overview.tracks = tracks.iter().map(|(name, _)| name.clone()).collect();
        overview.stride = stride;
    });
    let (mut due, mut before) = (first, f64::NEG_INFINITY);
    while let Some((_, event)) = replay.recording.next_event()? {
        let Event::Row { step, values } = event else {
            replay.apply_for_playback(event)?;
            continue;
        };
        replay.compare(step, &values);
        let recorded = replay.slots.iter().copied().zip(values.iter().copied());
        replay.engine.show(step, recorded, false);
        let t = values[0];
        let was_reset = t < std::mem::replace(&mut before, t);
        if step < due && step != last && !was_reset {
            continue;
        }
        due = step + stride;
        let (poses, signals) = (replay.engine.poses(), replay.engine.values());
        let points = tracks.iter().map(|(_, coordinates)| match coordinates {
            Coordinates::Pose(pose_index, indices) => {
                indices.map(|index| poses[*pose_index].1[index])
            }
            Coordinates::Slots(_, Some(timed_out)) if signals[*timed_out] != 0.0 => [f64::NAN; 3],
            Coordinates::Slots(slots, _) => slots.map(|slot| signals[slot]),
        });
        let mut sample = Some(Sample {
            moment: Moment { step, t },
            points: points.collect(),
            poses,
        });
        if !change(&mut |overview| overview.samples.extend(sample.take())) {
            break;
        }
    }
    Ok(())
}

impl Overview {
    /// The samples from the index `from` on. Each row of a track is the step, `t` and its coordinates.
    pub(crate) fn tracks(&self, from: usize) -> Value {
        let samples = self.samples.get(from..).unwrap_or_default();
        let track = |(index, name): (usize, &String)| {
            let rows = samples.iter().map(|Sample { moment, points, .. }| {
                let [a, b, c] = points[index];
                json!([moment.step, moment.t, a, b, c])
            });
            (name.clone(), rows.collect::<Value>())
        };
        let tracks: Map<_, _> = self.tracks.iter().enumerate().map(track).collect();
        json!({ "tracks": tracks, "is_complete": self.is_complete })
    }

    /// The poses at this step, or just before it, if it has got so far.
    pub(super) fn poses_near(&self, step: u64) -> Option<(Moment, Poses)> {
        let count = self.samples.partition_point(|it| it.moment.step <= step);
        let sample = self.samples[..count].last()?;
        (step - sample.moment.step <= self.stride).then(|| (sample.moment, sample.poses.clone()))
    }
}
