//! Chains of `<mimic>` joints: their common range, their start and their reflected inertia.

use std::collections::{BTreeMap, HashMap};

use super::{UrdfOptions, limits::JointAxis, xml::first};
use crate::multibody::{
    description::{Description, Gear, Joint},
    file::reader::Reader,
    joint::JointKind,
};
use hardloop_core::input::{Error, Result};
use hardloop_numerics::geometry::{Mat3, Vec3};

/// Limits are often typed to three or four decimals.
const LIMIT_TOLERANCE: f64 = 1e-3;

/// Some bodies' mass, and its first and second moments about one point.
#[derive(Clone, Copy)]
struct Moments(f64, Vec3, Mat3);

/// For each axis, the mass or moment of inertia of its subtree as drawn, with that reflected from
/// the joints that mimic it or that it mimics.
pub(super) fn subtree_inertias(model: &Description, axes: &[JointAxis]) -> Vec<f64> {
    let Some(first) = axes.first() else {
        return Vec::new();
    };
    let joints = &model.joints[first.joint..];
    let origin = joints[0].geometry.points[0];
    let own = |body: usize| {
        let (body, arm) = (&model.bodies[body], model.bodies[body].centre - origin);
        Moments(
            body.mass,
            arm * body.mass,
            body.inertia + Mat3::point_inertia(arm) * body.mass,
        )
    };
    // A joint comes before the joints of its subtree.
    let mut subtrees = HashMap::new();
    for &Joint {
        bodies: [parent, child],
        ..
    } in joints.iter().rev()
    {
        let child: Moments = *subtrees.entry(child).or_insert_with(|| own(child));
        let sum = subtrees.entry(parent).or_insert_with(|| own(parent));
        *sum = Moments(sum.0 + child.0, sum.1 + child.1, sum.2 + child.2);
    }
    let inertia = |axis: &JointAxis| {
        let Joint {
            bodies, geometry, ..
        } = &model.joints[axis.joint];
        let (Moments(mass, moment, inertia), along) = (subtrees[&bodies[1]], geometry.axes[1]);
        let pivot = (geometry.points[1] - origin).across(along);
        match geometry.kind {
            JointKind::Prismatic => mass,
            _ => (along.dot(inertia * along) + pivot.dot(pivot * mass - moment * 2.0)).max(0.0),
        }
    };
    let mut inertias: Vec<f64> = axes.iter().map(inertia).collect();
    let earlier = model
        .gears
        .partition_point(|gear| gear.joints[1] < first.joint);
    for chain in mimic_chains(axes, &model.gears[earlier..]).unwrap_or_default() {
        let reflected = |it: &Follower| inertias[it.axis] * it.ratio * it.ratio;
        let at_leader: f64 = chain.iter().map(reflected).sum();
        for follower in chain.iter().filter(|it| it.ratio != 0.0) {
            inertias[follower.axis] = at_leader / follower.ratio.powi(2);
        }
    }
    inertias
}

/// A joint as `ratio` times the joint that leads its chain of mimics, plus `offset`.
#[derive(Clone, Copy)]
struct Follower {
    axis: usize,
    ratio: f64,
    offset: f64,
}

/// Each joint that mimics no other, with all that follow it, and itself first.
fn mimic_chains(axes: &[JointAxis], gears: &[Gear]) -> Result<Vec<Vec<Follower>>> {
    let axis_of: HashMap<usize, usize> = axes.iter().map(|axis| axis.joint).zip(0..).collect();
    let mut followers = vec![Vec::new(); axes.len()];
    let mut is_leader = vec![true; axes.len()];
    let mut leaders: BTreeMap<usize, (f64, f64)> = BTreeMap::new();
    for gear in gears {
        let [leader, follower] = gear.joints.map(|joint| axis_of[&joint]);
        if leader == follower {
            leaders.insert(leader, (0.0, gear.offset));
        } else {
            followers[leader].push((follower, gear));
            is_leader[follower] = false;
        }
    }
    let mut is_reached = vec![false; axes.len()];
    let mut mimic_chains = Vec::new();
    for axis in (0..axes.len()).filter(|&axis| is_leader[axis]) {
        let (ratio, offset) = leaders.get(&axis).copied().unwrap_or((1.0, 0.0));
        let (mut chain, mut next) = (
            vec![Follower {
                axis,
                ratio,
                offset,
            }],
            0,
        );
        while let Some(&leader) = chain.get(next) {
            chain.extend(followers[leader.axis].iter().map(|&(axis, gear)| Follower {
                axis,
                ratio: gear.ratio * leader.ratio,
                offset: gear.ratio * leader.offset + gear.offset,
            }));
            (is_reached[leader.axis], next) = (true, next + 1);
        }
        mimic_chains.push(chain);
    }
    match is_reached
        .iter()
        .position(|reached| !reached)
        .map(|axis| &axes[axis])
    {
        Some(JointAxis { tag, name, .. }) => Err(tag.error(format!(
            "the joints that `{name}` follows mimic each other in a circle"
        ))),
        None => Ok(mimic_chains),
    }
}

impl Reader<'_> {
    /// Starts each chain of mimics at the value nearest zero that all its limits allow, unless one
    /// of its joints has an `initial` value.
    pub(super) fn start_within_limits(
        &mut self,
        axes: &mut [JointAxis],
        first_gear: usize,
        mount: &UrdfOptions,
    ) -> Result<()> {
        for chain in mimic_chains(axes, &self.model.gears[first_gear..])? {
            let [lower, upper] = self.common_range(&chain, axes);
            let given = chain.iter().filter(|it| it.ratio != 0.0).find_map(|it| {
                let joint = &self.model.joints[axes[it.axis].joint];
                Some((it, (joint.initial? - it.offset) / it.ratio))
            });
            match given {
                None if !(lower..=upper).contains(&0.0) => {
                    let leader = &mut self.model.joints[axes[chain[0].axis].joint];
                    leader.initial = Some(0_f64.max(lower).min(upper));
                }
                // A stop of the user's own may be soft enough to start in.
                Some((it, value))
                    if mount.stop.is_none()
                        && !(lower - LIMIT_TOLERANCE..=upper + LIMIT_TOLERANCE)
                            .contains(&value) =>
                {
                    // A recording cannot be edited, and was made with no limits.
                    if self.loader.is_replay() {
                        chain
                            .iter()
                            .for_each(|it| axes[it.axis].limits.range = None);
                        continue;
                    }
                    let ends = [lower, upper].map(|end| it.ratio * end + it.offset);
                    return Err(starts_outside(&axes[it.axis], ends, mount));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The values of a chain's leader at which all its joints are within their ranges. Real
    /// grippers give a follower a range of the wrong sign, which would lock them, so it is dropped.
    fn common_range(&mut self, chain: &[Follower], axes: &mut [JointAxis]) -> [f64; 2] {
        let [mut lower, mut upper] = [f64::NEG_INFINITY, f64::INFINITY];
        for (index, follower) in chain.iter().enumerate() {
            let axis = &mut axes[follower.axis];
            let Some(range) = axis.limits.range else {
                continue;
            };
            if follower.ratio == 0.0 {
                axis.limits.range = None;
                continue;
            }
            let [a, b] = range.map(|end| (end - follower.offset) / follower.ratio);
            let narrowed = [lower.max(a.min(b)), upper.min(a.max(b))];
            if index > 0
                && narrowed[1] - narrowed[0]
                    <= LIMIT_TOLERANCE * (upper - lower).min((a - b).abs()).min(1.0)
            {
                let message = format!(
                    "the limits of `{}` leave no travel to the joint that it mimics, so they are ignored",
                    axis.name
                );
                self.loader
                    .warn(first(axis.tag, "limit").unwrap_or(axis.tag).error(message));
                axis.limits.range = None;
            } else {
                [lower, upper] = narrowed;
            }
        }
        [lower, upper]
    }
}

fn starts_outside(axis: &JointAxis, [a, b]: [f64; 2], mount: &UrdfOptions) -> Error {
    let given = mount.initial[0].iter().find(|given| given.0 == axis.name);
    let place = given.map_or_else(|| axis.tag.place(), |given| given.1.clone());
    let (name, lower, upper) = (&axis.name, a.min(b), a.max(b));
    Error::at(
        &place,
        format!("`{name}` starts outside its limits, which are {lower} to {upper}"),
    )
    .with_help("start it within them, or add `limits = false` to the include")
}
