//! The sub-steps that contacts need.
//!
//! A mass on a contact has a natural frequency. An impact is resolved with a fraction of a radian
//! of that vibration in each sub-step, and a contact under a steady load needs no sub-steps.

use super::{
    SimulationError, System,
    contact_history::{
        ContactHistory, DAMPING_PHASE, MAX_SOFT_PHASE, STEADY_AMPLITUDE, resolving_step,
    },
    step_control::{STEP_LIMIT_MARGIN, Scheme, StepLimit},
};
use crate::multibody::coordinates::ModelPart;

/// The phase per sub-step where RK4 crosses a kink, which causes an error in energy of either sign.
const EXPLICIT_KINK_PHASE: f64 = 0.002;
/// With more linear springs than this, finding their effective masses would make loading slow.
const MAX_ANALYSED_SPRINGS: usize = 1000;
/// The trapezoidal rule rings on a damper in a step of over this many of its time constants.
const RINGING_THRESHOLD: f64 = 2.0;
/// No first sub-step for a damper is under this fraction of the step.
pub(super) const MIN_DECAY_STEP: f64 = 1e-9;

impl System {
    /// The elements whose contacts may need sub-steps in a step of `h`.
    pub fn stiff_elements(&mut self, h: f64) -> Result<Vec<usize>, SimulationError> {
        self.locate();
        let equations = &self.equations;
        let has_contact = |&index: &usize| {
            equations.elements[index]
                .force
                .contact(&equations.force_context(index))
                .is_some()
        };
        let all = (0..equations.elements.len()).filter(has_contact);
        let (springs, mut stiff): (Vec<_>, Vec<_>) =
            all.partition(|&index| equations.elements[index].force.is_linear());
        if springs.len() <= MAX_ANALYSED_SPRINGS {
            self.track_contacts(&springs);
            self.constrain();
            self.start_contacts(Scheme::Trapezoidal)?;
            // Another pose may make a spring somewhat stiffer.
            let is_stiff = |it: &&ContactHistory| {
                it.frequency(&it.start) * h > MAX_SOFT_PHASE / 1.5
                    || it.start.max_damping * it.inverse_mass * h > RINGING_THRESHOLD / 1.5
            };
            stiff.extend(self.contacts.iter().filter(is_stiff).map(|it| it.element));
        }
        Ok(stiff)
    }

    /// Makes the sub-steps resolve the contacts of these elements.
    pub fn track_contacts(&mut self, elements: &[usize]) {
        let history = |&element: &usize| ContactHistory {
            element,
            part: self.equations.elements[element]
                .force
                .compliant_direction()
                .map(|k| element - k),
            ..ContactHistory::default()
        };
        (self.contacts, self.are_contacts_read) = (elements.iter().map(history).collect(), false);
        self.has_compliance = self.contacts.iter().any(|it| it.part.is_some());
    }

    fn read_contacts(&mut self) {
        self.locate();
        for history in &mut self.contacts {
            let context = self.equations.force_context(history.element);
            let force = &self.equations.elements[history.element].force;
            history.end = force.contact(&context).unwrap_or_default();
        }
    }

    /// Reads the contacts at the start of a sub-step, unless the last one has left them read.
    pub(super) fn begin_contacts(&mut self) {
        if !self.contacts.is_empty() && !self.are_contacts_read {
            self.read_contacts();
            for history in &mut self.contacts {
                history.start = history.end;
            }
            self.are_contacts_read = true;
        }
    }

    /// Finds each contact's effective mass at the start, and the longest first sub-step.
    pub(super) fn start_contacts(&mut self, scheme: Scheme) -> Result<StepLimit, SimulationError> {
        self.are_contacts_read = false;
        self.begin_contacts();
        self.update_effective_masses(|_| true)?;
        let mut limit = StepLimit::NONE;
        for history in self.contacts.iter().filter(|_| scheme == Scheme::Rk4) {
            let step = history.max_stable_step(&history.start);
            limit.lower(step, ModelPart::Element(history.element));
        }
        Ok(limit)
    }

    fn update_effective_masses(
        &mut self,
        is_due: impl Fn(&ContactHistory) -> bool,
    ) -> Result<(), SimulationError> {
        if !self.contacts.iter().any(&is_due) {
            return Ok(());
        }
        self.factor_without_friction()?;
        for history in self.contacts.iter_mut().filter(|history| is_due(history)) {
            let element = &mut self.equations.elements[history.element];
            element.fill_contact(&*self.equations.coordinates, history.end.gradient);
            history.inverse_mass = super::inverse_effective_mass(
                &element.jacobian,
                &mut *self.solver,
                &mut self.workspace.unit_response,
            )?;
        }
        Ok(())
    }

    pub(super) fn reset_chatter(&mut self) {
        for history in &mut self.contacts {
            (
                history.phase,
                history.is_vibrating,
                history.free_acceleration,
            ) = (0.0, false, None);
        }
    }

    /// The longest first sub-step of a step of `h`. The trapezoidal rule removes a decaying mode in
    /// one sub-step of twice its time constant, so sub-steps that double from the shortest remove
    /// them all.
    pub(super) fn first_step_for_dampers(&mut self, h: f64) -> f64 {
        self.begin_contacts();
        let dampers = self.contacts.iter().filter(|it| it.start.max_damping > 0.0);
        let decay = dampers.fold(0.0, |largest, it| {
            (it.start.damping * it.inverse_mass).max(largest)
        });
        if decay * h > RINGING_THRESHOLD {
            (0.5 / decay).max(MIN_DECAY_STEP * h)
        } else {
            f64::INFINITY
        }
    }

    /// Whether Newton's method may cycle across a steep part of a damper's curve in a sub-step this
    /// long. That hardly shows in the positions, and the damper would never come to rest.
    pub(super) fn may_cycle_on_damper(&self, step: f64) -> bool {
        self.contacts.iter().any(|it| {
            (it.start.max_damping - it.start.damping) * it.inverse_mass * step > RINGING_THRESHOLD
        })
    }

    /// The sub-step in which to damp out chatter, unless that would spoil another contact's impact.
    pub(super) fn damping_step(&self, h: f64) -> Option<f64> {
        let size = self.equations.size;
        let vibrating = || self.contacts.iter().filter(|history| history.is_vibrating);
        let step = vibrating()
            .filter(|history| history.is_chattering(h, size))
            .map(|history| history.max_step(&history.start, Scheme::BackwardEuler, h))
            .reduce(f64::min)?;
        let is_unaffected = |history: &ContactHistory| {
            history.is_chattering(h, size)
                || step * history.natural_frequency(history.start.stiffness) < STEADY_AMPLITUDE
        };
        vibrating().all(is_unaffected).then_some(step)
    }

    /// Shortens `step` so that it ends before a stiff contact closes, or only just after. Gives
    /// each element its contact's starting state, if the scheme needs that.
    pub(super) fn approach_contacts(&mut self, mut step: f64, h: f64, scheme: Scheme) -> f64 {
        for history in &self.contacts {
            let start = &history.start;
            self.equations.elements[history.element].before =
                (scheme == Scheme::Trapezoidal).then_some([start.position, start.rate]);
            let frequency = history.natural_frequency(start.max_stiffness);
            let crossing = match scheme {
                Scheme::Trapezoidal => resolving_step(frequency, h),
                Scheme::BackwardEuler => DAMPING_PHASE / frequency,
                Scheme::Rk4 => EXPLICIT_KINK_PHASE / frequency,
            };
            // On a segment that is stiff for this step, the acceleration is far from constant.
            if step > STEP_LIMIT_MARGIN * crossing
                && step * history.frequency(start) <= MAX_SOFT_PHASE
            {
                let time = history.time_to_cross();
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
        self.contacts.iter().any(ContactHistory::has_crossed)
    }

    /// Lowers the limits on the trial of `step` just made, and on the next, in a step of `h`.
    pub(super) fn limit_by_contacts(
        &mut self,
        [step, h]: [f64; 2],
        scheme: Scheme,
        [this_limit, next_limit]: [&mut StepLimit; 2],
    ) -> Result<(), SimulationError> {
        if self.contacts.is_empty() {
            return Ok(());
        }
        self.read_contacts();
        self.update_effective_masses(|it| {
            it.has_crossed() && it.end.stiffness > 2.0 * it.start.stiffness
        })?;
        self.find_quasi_static(step);
        let mut noise = None;
        for index in 0..self.contacts.len() {
            let history = &self.contacts[index];
            let (start, end, part) = (
                &history.start,
                &history.end,
                ModelPart::Element(history.element),
            );
            let [mut before, after] =
                [start, end].map(|contact| history.max_step(contact, scheme, h));
            if scheme == Scheme::Rk4 {
                let stable = history.max_stable_step(end);
                this_limit.lower(stable, part);
                next_limit.lower(stable, part);
                if history.has_crossed() {
                    let jump = (end.stiffness - start.stiffness).abs();
                    before = before.min(EXPLICIT_KINK_PHASE / history.natural_frequency(jump));
                }
            }
            if before.min(after) >= h {
                continue;
            }
            let noise = *noise.get_or_insert_with(|| self.round_off());
            let history = &self.contacts[index];
            if history.is_steady(noise) {
                continue;
            }
            this_limit.lower(before.min(after), part);
            next_limit.lower(history.max_step(&history.end, Scheme::Trapezoidal, h), part);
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
        for history in &mut self.contacts {
            has_crossed |= history.has_crossed();
            if !is_whole {
                history.is_vibrating = history.end.stiffness > 0.0 && !history.is_steady(noise);
                if history.is_vibrating {
                    history.phase += step * history.frequency(&history.end);
                }
            }
            history.acceleration = (history.end.rate - history.start.rate) / step;
            if history.end.stiffness == 0.0 && !history.has_crossed() {
                history.free_acceleration = Some(history.acceleration);
            }
            history.start = history.end;
        }
        self.are_contacts_read = true;
        has_crossed
    }
}
