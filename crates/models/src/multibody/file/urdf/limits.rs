//! A URDF joint's `<limit>`: its range and its greatest effort.

use std::collections::{BTreeMap, HashMap};

use super::{
    Mount,
    joints::Axis,
    xml::{first, number},
};
use crate::multibody::{
    description::{Description, Joint},
    file::reader::Reader,
    forces::Law,
    gear::Gear,
    joint::JointKind,
};
use hardloop_core::input::{Error, Loader, Result, xml::Element as Tag};
use hardloop_numerics::geometry::{Mat3, Vec3};

/// A stop gives way by this many metres or radians under its joint's whole effort.
const GIVE: f64 = 1e-3;
/// But all that the joint moves swings on it at from the first to the second of these, in rad/s.
/// A softer stop lets an impact through, and a stiffer one needs too many sub-steps.
const STOP_FREQUENCIES: [f64; 2] = [1000.0, 5000.0];
/// A very light link's stop still gives by no more than this, unless it would swing faster than
/// this many rad/s. Only a placeholder of an effort asks for that.
const MAX_GIVE: f64 = 1e-2;
const HIGHEST_FREQUENCY: f64 = 2e5;
const STOP_DAMPING_RATIO: f64 = 0.3;
/// In kg or kg·m², for a joint whose only mass is what an including file adds.
const ASSUMED_INERTIA: f64 = 0.1;
/// Limits are often typed to three or four decimals.
const ROUNDING: f64 = 1e-3;

#[derive(Clone, Copy, Default)]
pub(super) struct Limits {
    range: Option<[f64; 2]>,
    pub effort: Option<f64>,
}

impl Limits {
    /// Exporters write zeros, or an empty effort, for what they do not know, so those are no limit.
    pub fn read(joint: Tag, loader: &mut Loader) -> Result<Self> {
        let Some(limit) = first(joint, "limit") else {
            return Ok(Self::default());
        };
        let effort = match limit.attribute("effort") {
            Some(text) if text.trim().is_empty() => None,
            _ => Some(bound(limit, "effort")?).filter(|&effort| effort > 0.0 && effort.is_finite()),
        };
        if !matches!(joint.require("type")?, "revolute" | "prismatic") {
            return Ok(Self {
                range: None,
                effort,
            });
        }
        let [lower, upper] = [bound(limit, "lower")?, bound(limit, "upper")?];
        if lower > upper {
            loader
                .warn(limit.error("`lower` is above `upper`, so this joint's travel has no limit"));
        }
        let is_real = lower < upper || (lower == upper && lower != 0.0 && lower.is_finite());
        Ok(Self {
            range: is_real.then_some([lower, upper]),
            effort,
        })
    }

    /// The stop at the ends of the range, for a joint that moves this inertia. `given` is a
    /// stiffness and a damping of the user's own.
    pub fn stop(&self, inertia: f64, given: Option<[f64; 2]>) -> Option<Law> {
        let inertia = if inertia > 0.0 {
            inertia
        } else {
            ASSUMED_INERTIA
        };
        let [least, most] = STOP_FREQUENCIES.map(|frequency| inertia * frequency * frequency);
        let effort = self.effort.unwrap_or(0.0);
        let holding = (effort / MAX_GIVE).min(inertia * HIGHEST_FREQUENCY.powi(2));
        let stiffness = (effort / GIVE).max(least).min(most).max(holding);
        let damping = 2.0 * STOP_DAMPING_RATIO * (stiffness * inertia).sqrt();
        let [stiffness, damping] = given.unwrap_or([stiffness, damping]);
        Some(Law::Stop {
            range: self.range?,
            stiffness,
            damping,
        })
    }
}

/// An attribute of `<limit>`, which may be infinite.
fn bound(limit: Tag, name: &str) -> Result<f64> {
    let written = limit.attribute(name).and_then(|text| text.parse().ok());
    let infinite = written.filter(|value: &f64| value.is_infinite());
    infinite.map_or_else(|| number(limit, name, Some(0.0)), Ok)
}

/// Some bodies' mass, and its first and second moments about one point.
#[derive(Clone, Copy)]
struct Moments(f64, Vec3, Mat3);

/// For each axis, the mass or the moment of inertia of all that hangs from it and from the joints
/// of its train of mimics, as drawn.
pub(super) fn carried_inertias(model: &Description, axes: &[Axis]) -> Vec<f64> {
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
    // A joint comes before all that hang from it.
    let mut carried = HashMap::new();
    for &Joint {
        bodies: [parent, child],
        ..
    } in joints.iter().rev()
    {
        let child: Moments = *carried.entry(child).or_insert_with(|| own(child));
        let sum = carried.entry(parent).or_insert_with(|| own(parent));
        *sum = Moments(sum.0 + child.0, sum.1 + child.1, sum.2 + child.2);
    }
    let inertia = |axis: &Axis| {
        let Joint {
            bodies, geometry, ..
        } = &model.joints[axis.joint];
        let (Moments(mass, moment, inertia), along) = (carried[&bodies[1]], geometry.axes[1]);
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
    for train in trains(axes, &model.gears[earlier..]).unwrap_or_default() {
        let reflected = |it: &Follower| inertias[it.axis] * it.ratio * it.ratio;
        let at_leader: f64 = train.iter().map(reflected).sum();
        for follower in train.iter().filter(|it| it.ratio != 0.0) {
            inertias[follower.axis] = at_leader / follower.ratio.powi(2);
        }
    }
    inertias
}

/// A joint as `ratio` times the joint that leads its train of mimics, plus `offset`.
#[derive(Clone, Copy)]
struct Follower {
    axis: usize,
    ratio: f64,
    offset: f64,
}

/// Each joint that mimics no other, with all that follow it, and itself first.
fn trains(axes: &[Axis], gears: &[Gear]) -> Result<Vec<Vec<Follower>>> {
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
    let mut trains = Vec::new();
    for axis in (0..axes.len()).filter(|&axis| is_leader[axis]) {
        let (ratio, offset) = leaders.get(&axis).copied().unwrap_or((1.0, 0.0));
        let (mut train, mut next) = (
            vec![Follower {
                axis,
                ratio,
                offset,
            }],
            0,
        );
        while let Some(&leader) = train.get(next) {
            train.extend(followers[leader.axis].iter().map(|&(axis, gear)| Follower {
                axis,
                ratio: gear.ratio * leader.ratio,
                offset: gear.ratio * leader.offset + gear.offset,
            }));
            (is_reached[leader.axis], next) = (true, next + 1);
        }
        trains.push(train);
    }
    match is_reached
        .iter()
        .position(|reached| !reached)
        .map(|axis| &axes[axis])
    {
        Some(Axis { tag, name, .. }) => Err(tag.error(format!(
            "the joints that `{name}` follows mimic each other in a circle"
        ))),
        None => Ok(trains),
    }
}

impl Reader<'_> {
    /// Starts each train of mimics at the value nearest zero that all its limits allow, unless one
    /// of its joints has an `initial` value.
    pub(super) fn start_within_limits(
        &mut self,
        axes: &mut [Axis],
        first_gear: usize,
        mount: &Mount,
    ) -> Result<()> {
        for train in trains(axes, &self.model.gears[first_gear..])? {
            let [lower, upper] = self.common_range(&train, axes);
            let given = train.iter().filter(|it| it.ratio != 0.0).find_map(|it| {
                let joint = &self.model.joints[axes[it.axis].joint];
                Some((it, (joint.initial? - it.offset) / it.ratio))
            });
            match given {
                None if !(lower..=upper).contains(&0.0) => {
                    let leader = &mut self.model.joints[axes[train[0].axis].joint];
                    leader.initial = Some(0_f64.max(lower).min(upper));
                }
                // A stop of the user's own may be soft enough to start in.
                Some((it, value))
                    if mount.stop.is_none()
                        && !(lower - ROUNDING..=upper + ROUNDING).contains(&value) =>
                {
                    // A recording cannot be edited, and was made with no limits.
                    if self.loader.is_replay() {
                        train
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

    /// The values of a train's leader at which all its joints are within their ranges. Real
    /// grippers give a follower a range of the wrong sign, which would lock them, so it is dropped.
    fn common_range(&mut self, train: &[Follower], axes: &mut [Axis]) -> [f64; 2] {
        let [mut lower, mut upper] = [f64::NEG_INFINITY, f64::INFINITY];
        for (index, follower) in train.iter().enumerate() {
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
                    <= ROUNDING * (upper - lower).min((a - b).abs()).min(1.0)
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

fn starts_outside(axis: &Axis, [a, b]: [f64; 2], mount: &Mount) -> Error {
    let given = mount.initial[0].iter().find(|given| given.0 == axis.name);
    let place = given.map_or_else(|| axis.tag.place(), |given| given.1.clone());
    let (name, lower, upper) = (&axis.name, a.min(b), a.max(b));
    Error::at(
        &place,
        format!("`{name}` starts outside its limits, which are {lower} to {upper}"),
    )
    .with_help("start it within them, or add `limits = false` to the include")
}
