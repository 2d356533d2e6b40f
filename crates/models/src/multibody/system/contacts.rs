//! The sub-steps that contacts need.
//!
//! A mass on a contact vibrates at a frequency. An impact is followed at a fraction of a radian of
//! that in each sub-step, and a contact that only carries its load needs no sub-steps at all.

use super::{
    System, Trouble,
    substeps::{Limit, Rule, SLACK},
};
use crate::multibody::{coordinates::Part, forces::Contact};
use hardloop_core::signal::StateVisitor;

/// The radians of a contact's vibration in one sub-step.
const PHASE: f64 = 0.15;
/// A contact that vibrates through fewer radians than this in a whole step needs no sub-steps.
const SOFT: f64 = 0.35;
/// The same where RK4 crosses a kink, which it does with an error in energy of either sign.
const EXPLICIT_KINK_PHASE: f64 = 0.002;
/// The most at which RK4 is stable, with a margin.
const EXPLICIT_STABLE_PHASE: f64 = 1.6;
/// The same while backward Euler damps the vibration out.
const DAMPING_PHASE: f64 = 4.0;
/// A contact that has vibrated through this many radians within one step is chattering.
const CHATTER_PHASE: f64 = 10.0;
/// Chatter is damped out only if it would travel under this many link sizes in a step.
const CHATTER_TRAVEL: f64 = 0.01;
/// A contact is steady if it vibrates by under this share of its deflection.
const STEADY: f64 = 0.02;
/// With more linear springs than this, finding the mass that each meets would slow the loading down.
const MAX_WEIGHED_SPRINGS: usize = 1000;
/// A damper's force is held within the spring's, so it quickens a contact by only about this much.
const MAX_DAMPING_RATIO: f64 = 4.0;
/// The trapezoidal rule rings on a damper in a step of over this many of its time constants.
const RINGING: f64 = 2.0;
/// No first sub-step for a damper is under this share of the step.
const SHORTEST_DECAY: f64 = 1e-9;

/// A contact through one sub-step.
#[derive(Clone, Copy, Default)]
pub(super) struct Tracked {
    element: usize,
    start: Contact,
    end: Contact,
    /// The inverse of the mass that it met when it last touched.
    mobility: f64,
    /// The mean over the last sub-step.
    acceleration: f64,
    /// The radians that it has vibrated through in this step, and whether it still vibrates.
    phase: f64,
    is_vibrating: bool,
    /// Its acceleration when it was last open in this step, if it has been.
    flight: Option<f64>,
}

impl Tracked {
    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.number(&mut self.mobility);
        state.number(&mut self.acceleration);
    }

    fn natural_frequency(&self, stiffness: f64) -> f64 {
        (stiffness * self.mobility).sqrt()
    }

    fn frequency(&self, contact: &Contact) -> f64 {
        let natural = self.natural_frequency(contact.stiffness);
        natural.max((contact.damping * self.mobility).min(MAX_DAMPING_RATIO * natural))
    }

    fn has_crossed(&self) -> bool {
        self.start.segment != self.end.segment
    }

    /// Whether it moved too little in the sub-step to matter. `noise` is the positions' round-off.
    fn is_steady(&self, noise: f64) -> bool {
        let (start, end) = (&self.start, &self.end);
        let frequency = self.natural_frequency(start.stiffness.max(end.stiffness));
        let amplitude = (start.rate.abs().max(end.rate.abs()) / frequency)
            .max((end.position - start.position).abs());
        amplitude <= noise || !self.has_crossed() && amplitude <= STEADY * end.deflection
    }

    /// When it will leave its segment, if its acceleration holds.
    fn time_to_cross(&self) -> f64 {
        let Contact {
            position,
            rate,
            segment: [low, high],
            ..
        } = self.start;
        let time = |gap: f64, sign: f64| {
            let speed = sign * rate + (rate * rate + 2.0 * sign * self.acceleration * gap).sqrt();
            if gap.is_finite() && speed > 0.0 {
                2.0 * gap / speed
            } else {
                f64::INFINITY
            }
        };
        time(position - low, -1.0).min(time(high - position, 1.0))
    }

    /// Whether it vibrates too fast for a step to show, and either stays closed or would fall back
    /// within the step. A rattle from side to side has real energy, and is no chatter.
    fn is_chattering(&self, h: f64, size: f64) -> bool {
        let scale = if self.start.is_angle { 1.0 } else { size };
        let swing = self.acceleration / self.natural_frequency(self.start.stiffness);
        let speed = self.start.rate.hypot(swing);
        self.phase > CHATTER_PHASE
            && self.start.segment != Contact::WHOLE_LINE
            && speed * h <= CHATTER_TRAVEL * scale
            && self.flight.is_none_or(|flight| speed <= flight.abs() * h)
    }

    /// The longest sub-step by `rule` while it vibrates as `contact`.
    fn longest_step(&self, contact: &Contact, rule: Rule, h: f64) -> f64 {
        // The rule keeps a linear spring's energy, so one that would only chatter is left to it.
        if contact.segment == Contact::WHOLE_LINE && self.frequency(contact) * h > CHATTER_PHASE {
            f64::INFINITY
        } else if rule == Rule::BackwardEuler && self.phase > CHATTER_PHASE {
            DAMPING_PHASE / self.natural_frequency(contact.stiffness)
        } else {
            resolving_step(self.frequency(contact), h)
        }
    }

    /// A linear spring is always there, so a step that is unstable on it is refused instead.
    fn max_stable_step(&self, contact: &Contact) -> f64 {
        if contact.segment == Contact::WHOLE_LINE {
            return f64::INFINITY;
        }
        let frequency = self.natural_frequency(contact.stiffness);
        EXPLICIT_STABLE_PHASE / frequency.max(contact.damping * self.mobility)
    }
}

/// The sub-step that follows a vibration of this frequency, within a step of `h`.
fn resolving_step(frequency: f64, h: f64) -> f64 {
    if frequency * h > SOFT {
        PHASE / frequency
    } else {
        f64::INFINITY
    }
}

impl System {
    /// The elements whose contacts may need sub-steps in a step of `h`.
    pub fn stiff_elements(&mut self, h: f64) -> Result<Vec<usize>, Trouble> {
        self.locate();
        let equations = &self.equations;
        let has_contact = |&index: &usize| {
            equations.elements[index]
                .force
                .contact(&equations.instant(index))
                .is_some()
        };
        let all = (0..equations.elements.len()).filter(has_contact);
        let (springs, mut stiff): (Vec<_>, Vec<_>) =
            all.partition(|&index| equations.elements[index].force.is_linear());
        if springs.len() <= MAX_WEIGHED_SPRINGS {
            self.track(&springs);
            self.constrain();
            self.start_contacts(Rule::Trapezoidal)?;
            // Another pose may make a spring somewhat stiffer.
            let is_stiff = |it: &&Tracked| {
                it.frequency(&it.start) * h > SOFT / 1.5
                    || it.start.max_damping * it.mobility * h > RINGING / 1.5
            };
            stiff.extend(self.contacts.iter().filter(is_stiff).map(|it| it.element));
        }
        Ok(stiff)
    }

    /// Has the sub-steps follow the contacts of these elements.
    pub fn track(&mut self, elements: &[usize]) {
        let tracked = |&element: &usize| Tracked {
            element,
            ..Tracked::default()
        };
        (self.contacts, self.are_contacts_read) = (elements.iter().map(tracked).collect(), false);
    }

    fn read_contacts(&mut self) {
        self.locate();
        for tracked in &mut self.contacts {
            let at = self.equations.instant(tracked.element);
            let force = &self.equations.elements[tracked.element].force;
            tracked.end = force.contact(&at).unwrap_or_default();
        }
    }

    /// Reads the contacts at the start of a sub-step, unless the last one has left them read.
    pub(super) fn begin_contacts(&mut self) {
        if !self.contacts.is_empty() && !self.are_contacts_read {
            self.read_contacts();
            for tracked in &mut self.contacts {
                tracked.start = tracked.end;
            }
            self.are_contacts_read = true;
        }
    }

    /// Finds the mass that each contact meets at the start, and the longest first sub-step.
    pub(super) fn start_contacts(&mut self, rule: Rule) -> Result<Limit, Trouble> {
        self.are_contacts_read = false;
        self.begin_contacts();
        self.weigh_contacts(|_| true)?;
        let mut limit = Limit::NONE;
        for tracked in self.contacts.iter().filter(|_| rule == Rule::Rk4) {
            let step = tracked.max_stable_step(&tracked.start);
            limit.lower(step, Part::Element(tracked.element));
        }
        Ok(limit)
    }

    fn weigh_contacts(&mut self, is_due: impl Fn(&Tracked) -> bool) -> Result<(), Trouble> {
        if !self.contacts.iter().any(&is_due) {
            return Ok(());
        }
        self.factor_without_friction()?;
        for tracked in self.contacts.iter_mut().filter(|tracked| is_due(tracked)) {
            let coupling = &mut self.equations.elements[tracked.element].coupling;
            let coordinates = &self.equations.coordinates;
            coordinates.fill(&[tracked.end.gradient], coupling);
            tracked.mobility = super::mobility(coupling, &mut *self.solver, &mut self.change)?;
        }
        Ok(())
    }

    pub(super) fn forget_chatter(&mut self) {
        for tracked in &mut self.contacts {
            (tracked.phase, tracked.is_vibrating, tracked.flight) = (0.0, false, None);
        }
    }

    /// The longest first sub-step of a step of `h`. The trapezoidal rule ends a decay in a sub-step
    /// of two of its time constants, so sub-steps that double from the shortest end them all.
    pub(super) fn first_step_for_dampers(&mut self, h: f64) -> f64 {
        self.begin_contacts();
        let dampers = self.contacts.iter().filter(|it| it.start.max_damping > 0.0);
        let decay = dampers.fold(0.0, |most, it| (it.start.damping * it.mobility).max(most));
        if decay * h > RINGING {
            (0.5 / decay).max(SHORTEST_DECAY * h)
        } else {
            f64::INFINITY
        }
    }

    /// Whether Newton's iteration may hop to and fro over a steep part of a damper's curve in a
    /// sub-step this long. That hardly shows in the positions, and the damper would never come to rest.
    pub(super) fn may_hop_a_damper(&self, step: f64) -> bool {
        self.contacts
            .iter()
            .any(|it| (it.start.max_damping - it.start.damping) * it.mobility * step > RINGING)
    }

    /// The sub-step in which to damp out chatter, unless that would spoil another contact's impact.
    pub(super) fn damping_step(&self, h: f64) -> Option<f64> {
        let size = self.equations.size;
        let vibrating = || self.contacts.iter().filter(|tracked| tracked.is_vibrating);
        let step = vibrating()
            .filter(|tracked| tracked.is_chattering(h, size))
            .map(|tracked| tracked.longest_step(&tracked.start, Rule::BackwardEuler, h))
            .reduce(f64::min)?;
        let is_spared = |tracked: &Tracked| {
            tracked.is_chattering(h, size)
                || step * tracked.natural_frequency(tracked.start.stiffness) < STEADY
        };
        vibrating().all(is_spared).then_some(step)
    }

    /// Shortens `step` so that it ends before a stiff contact is met, or only just after. Tells
    /// each contact where it starts, if the rule needs that.
    pub(super) fn approach_contacts(&mut self, mut step: f64, h: f64, rule: Rule) -> f64 {
        for tracked in &self.contacts {
            let start = &tracked.start;
            self.equations.elements[tracked.element].before =
                (rule == Rule::Trapezoidal).then_some([start.position, start.rate]);
            let frequency = tracked.natural_frequency(start.max_stiffness);
            let crossing = match rule {
                Rule::Trapezoidal => resolving_step(frequency, h),
                Rule::BackwardEuler => DAMPING_PHASE / frequency,
                Rule::Rk4 => EXPLICIT_KINK_PHASE / frequency,
            };
            // On a segment that is stiff for this step, the acceleration does not hold.
            if step > SLACK * crossing && step * tracked.frequency(start) <= SOFT {
                let time = tracked.time_to_cross();
                if time < step {
                    step = crossing.max(0.9 * time);
                }
            }
        }
        step
    }

    /// Whether a trial that failed had taken a contact onto another segment.
    pub(super) fn has_crossed_a_contact(&mut self) -> bool {
        self.read_contacts();
        self.contacts.iter().any(Tracked::has_crossed)
    }

    /// Lowers the limits on the trial that has just been made, and on the next, in a step of `h`.
    pub(super) fn judge_contacts(
        &mut self,
        h: f64,
        rule: Rule,
        [this, next]: [&mut Limit; 2],
    ) -> Result<(), Trouble> {
        if self.contacts.is_empty() {
            return Ok(());
        }
        self.read_contacts();
        self.weigh_contacts(|it| it.has_crossed() && it.end.stiffness > 2.0 * it.start.stiffness)?;
        let mut noise = None;
        for index in 0..self.contacts.len() {
            let tracked = &self.contacts[index];
            let (start, end, part) = (&tracked.start, &tracked.end, Part::Element(tracked.element));
            let [mut before, after] = [start, end].map(|at| tracked.longest_step(at, rule, h));
            if rule == Rule::Rk4 {
                let stable = tracked.max_stable_step(end);
                this.lower(stable, part);
                next.lower(stable, part);
                if tracked.has_crossed() {
                    let jump = (end.stiffness - start.stiffness).abs();
                    before = before.min(EXPLICIT_KINK_PHASE / tracked.natural_frequency(jump));
                }
            }
            if before.min(after) >= h {
                continue;
            }
            let noise = *noise.get_or_insert_with(|| self.round_off());
            let tracked = &self.contacts[index];
            if tracked.is_steady(noise) {
                continue;
            }
            this.lower(before.min(after), part);
            next.lower(
                tracked.longest_step(&tracked.end, Rule::Trapezoidal, h),
                part,
            );
        }
        Ok(())
    }

    /// Keeps the contacts as they are after `step`, and says whether any has changed its segment.
    pub(super) fn advance_contacts(&mut self, step: f64, is_whole: bool) -> bool {
        let noise = if is_whole || self.contacts.is_empty() {
            0.0
        } else {
            self.round_off()
        };
        let mut has_crossed = false;
        for tracked in &mut self.contacts {
            has_crossed |= tracked.has_crossed();
            if !is_whole {
                tracked.is_vibrating = tracked.end.stiffness > 0.0 && !tracked.is_steady(noise);
                if tracked.is_vibrating {
                    tracked.phase += step * tracked.frequency(&tracked.end);
                }
            }
            tracked.acceleration = (tracked.end.rate - tracked.start.rate) / step;
            if tracked.end.stiffness == 0.0 && !tracked.has_crossed() {
                tracked.flight = Some(tracked.acceleration);
            }
            tracked.start = tracked.end;
        }
        self.are_contacts_read = true;
        has_crossed
    }
}
