//! Samples poses along the motion of a mechanism whose loops are only nearly exact.

use super::{
    assembly::{MAX_ROUNDING, close_loops, constraint_errors, move_links},
    null_space::NullSpace,
};
use crate::multibody::{rigid::BodyState, topology::Topology};
use hardloop_numerics::geometry::Vec3;

/// The distance between sampled poses, in link sizes.
const SAMPLE_SPACING: f64 = 0.3;

pub(super) type Configuration = Vec<BodyState>;

pub(super) fn max_abs(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |largest, x| x.abs().max(largest))
}

/// The pose closed as far as it can be without moving the mechanism, if rounding explains the rest.
pub(super) fn nearly_closed(
    topology: &Topology,
    mut pose: Configuration,
    regularisation: f64,
) -> Option<Configuration> {
    let constraints = topology.constraints();
    close_loops(topology, &constraints, &mut pose, Some(regularisation)).ok()?;
    (constraint_errors(topology, &constraints, &pose).0 <= MAX_ROUNDING * topology.size)
        .then_some(pose)
}

/// Up to `count` successive poses along the mechanism's motion, one way or the other by `sign`.
pub(super) fn sample_poses(
    topology: &Topology,
    start: &[BodyState],
    sign: f64,
    count: usize,
    regularisation: f64,
) -> Vec<Configuration> {
    let (mut poses, mut heading) = (Vec::new(), None);
    for sample in 0..count {
        let pose = poses.last().map_or(start, Vec::as_slice);
        let Some((next, motion)) = next_pose(
            topology,
            pose,
            heading.as_deref(),
            sign,
            sample,
            regularisation,
        ) else {
            break;
        };
        poses.push(next);
        heading = Some(motion);
    }
    poses
}

/// The next pose and the motion to it, in a random allowed direction that does not oppose
/// `heading`.
fn next_pose(
    topology: &Topology,
    pose: &[BodyState],
    heading: Option<&[f64]>,
    sign: f64,
    seed: usize,
    regularisation: f64,
) -> Option<(Configuration, Vec<f64>)> {
    let mut null_space = NullSpace::with_constraints(
        topology,
        &topology.constraints(),
        pose,
        Vec::new(),
        regularisation,
    )
    .ok()?;
    let mut motion = null_space.any_motion(seed as u64).ok()??;
    let onward = heading.map_or(sign, |heading| {
        heading.iter().zip(&motion).map(|(a, b)| a * b).sum()
    });

    let mut factor = (SAMPLE_SPACING * topology.size / max_abs(&motion)).copysign(onward);
    // A mechanism with short links may need a shorter move.
    for _ in 0..4 {
        let moved = move_links(&null_space.least_squares, pose, &motion, factor);
        let distance = |other: &[BodyState]| {
            let apart = |(a, b): (&BodyState, &BodyState)| {
                let turned = [0, 1, 2].map(|k| (a.rotation.0[k] - b.rotation.0[k]).norm());
                (a.centre - b.centre).norm() + topology.size * Vec3(turned).norm()
            };
            pose.iter().zip(other).map(apart).sum::<f64>()
        };
        let wanted = distance(&moved);
        // A structure with only infinitesimal mobility returns to where it was.
        if let Some(next) = nearly_closed(topology, moved, regularisation)
            .filter(|next| distance(next) > wanted / 2.0)
        {
            motion.iter_mut().for_each(|x| *x *= factor);
            return Some((next, motion));
        }
        factor /= 2.0;
    }
    None
}
