//! Divides a step into the sub-steps that contacts, friction and fast rotation need.
//!
//! Most steps are taken whole. Each sub-step is a trial, which is checked at its end and is undone
//! if it was too long.

use super::{
    EnergyCorrection, Index1Integrator, SimulationError, System,
    step_control::{STEP_LIMIT_MARGIN, Scheme, StepLimit},
};

/// The most trials in one step, those that are undone included.
pub(in crate::multibody) const MAX_SUBSTEPS: u32 = 400;
/// The rest of a step is tried whole if it is at most this many times as long as the limit.
const MAX_STEP_RATIO: f64 = 1.25;
/// The radians that a body may turn in a sub-step. The trapezoidal rule then errs by 0.02%.
const MAX_ANGLE: f64 = 0.05;
/// The same for backward Euler, which takes the square of this from a spinning body's energy.
const MAX_DAMPED_ANGLE: f64 = 0.005;
/// During energy correction, the rate that sets the sub-step falls by only this fraction in a
/// radian. Sub-steps that varied within each turn would make the integration errors accumulate.
const PEAK_DECAY: f64 = 0.01;
/// A trial that fails at under this fraction of a step would fail at any length.
const MIN_RETRY_STEP: f64 = 1e-6;

/// The cost of a step.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::multibody) struct StepCost {
    /// The most Newton iterations in one trial.
    pub iterations: u32,
    pub substeps: u32,
}

impl System {
    /// Chooses the first sub-step of a run, whose accelerations are known, and returns its length.
    pub fn start_substeps(&mut self, h: f64, is_explicit: bool) -> Result<f64, SimulationError> {
        let scheme = if is_explicit {
            Scheme::Rk4
        } else {
            Scheme::Trapezoidal
        };
        let mut limit = self.start_contacts(scheme)?;
        self.step_control.peak_rate = self.equations.max_rotation_rate_squared().sqrt();
        self.limit_by_rotation(h, self.step_control.peak_rate, &mut limit);
        self.step_control.limit = limit;
        Ok(h.min(MAX_STEP_RATIO * limit.step))
    }

    /// Records the start of a step whose signals are about to be changed to those of its end.
    pub fn begin_ramp(&mut self) {
        self.begin_contacts();
        self.step_control.ramp[0].copy_from_slice(&self.equations.signals);
        self.step_control.is_ramping = true;
    }

    /// Advances by `h`: with `explicit` by RK4, and otherwise by the trapezoidal rule, for which
    /// the accelerations must be up to date. Unless it `needs_first_stage`, RK4's first stage is known too.
    #[inline(always)]
    pub fn step(
        &mut self,
        h: f64,
        explicit: Option<&mut Index1Integrator>,
        mut energy_correction: Option<&mut EnergyCorrection>,
        needs_first_stage: bool,
    ) -> Result<StepCost, SimulationError> {
        // A fast path: the bookkeeping of sub-steps would be a noticeable part of a small linkage's
        // step.
        let is_smooth = self.contacts.is_empty()
            && self.friction_states.is_empty()
            && self.equations.laws.is_none()
            && !self.step_control.is_ramping;
        let is_correcting = energy_correction
            .as_ref()
            .is_some_and(|correction| correction.is_active());
        if is_smooth && explicit.is_none() && !is_correcting && self.step_control.limit.step >= h {
            self.save();
            let tried = self.try_implicit_step(h, h, Scheme::Trapezoidal);
            let rate = self.equations.max_rotation_rate_squared().sqrt();
            if let Ok(iterations) = tried
                && rate * h <= MAX_ANGLE
            {
                self.step_control.peak_rate = rate;
                if let Some(correction) = &mut energy_correction {
                    correction.estimate_loss(self, rate, h);
                }
                self.advance(h);
                return Ok(StepCost {
                    iterations,
                    substeps: 1,
                });
            }
            self.undo();
        }
        self.take_substeps(h, explicit, energy_correction, needs_first_stage)
    }

    #[inline(never)]
    fn take_substeps(
        &mut self,
        h: f64,
        mut explicit: Option<&mut Index1Integrator>,
        mut energy_correction: Option<&mut EnergyCorrection>,
        mut needs_first_stage: bool,
    ) -> Result<StepCost, SimulationError> {
        let is_ramping = std::mem::take(&mut self.step_control.is_ramping);
        if is_ramping {
            self.step_control.ramp[1].copy_from_slice(&self.equations.signals);
        }
        if explicit.is_none()
            && self.step_control.peak_rate * h > MAX_STEP_RATIO * MAX_ANGLE
            && let Some(correction) = &mut energy_correction
        {
            correction.activate();
        }
        self.reset_chatter();
        self.begin_friction();
        let has_laws = self.equations.laws.is_some();
        if has_laws {
            self.begin_law_step();
        }
        let (mut remaining, mut cost) = (h, StepCost::default());
        // After a trial is undone, the sub-steps grow again by doubling.
        let (mut ceiling, mut retry, mut first_failure) = (f64::INFINITY, None, None);
        if explicit.is_none() {
            ceiling = self
                .first_step_for_dampers(h)
                .min(self.first_step_for_compliance(h));
        }
        while cost.substeps < MAX_SUBSTEPS {
            cost.substeps += 1;
            self.begin_contacts();
            let (scheme, max_step) = self.choose_scheme(h, remaining, explicit.is_some());
            let even_step = match max_step.min(ceiling) {
                max_step if remaining <= MAX_STEP_RATIO * max_step => remaining,
                max_step => remaining / (remaining / max_step).ceil(),
            };
            let step = self.approach_contacts(retry.take().unwrap_or(even_step), h, scheme);
            let angle = step * self.step_control.peak_rate;
            let mut correcting = energy_correction
                .as_deref_mut()
                .filter(|it| scheme != Scheme::BackwardEuler && it.is_due(self, angle));
            if let Some(correction) = &mut correcting {
                correction.begin_trial(self);
            }
            if is_ramping && (step < h || cost.substeps > 1) {
                self.ramp_signals((remaining - step) / h);
            }
            self.save();
            let tried = match &mut explicit {
                Some(explicit) if scheme == Scheme::Rk4 => explicit
                    .try_step(self, step, h, needs_first_stage)
                    .map(|()| 0),
                _ => self.try_implicit_step(step, h, scheme),
            };
            let tried = match (tried, correcting) {
                (Ok(iterations), Some(correction)) => correction
                    .correct_trial(self, step, angle)
                    .map(|()| iterations),
                _ => tried,
            };
            let rate = self.equations.max_rotation_rate_squared().sqrt();
            let mut law_limit = StepLimit::NONE;
            let tried = match tried {
                Ok(iterations) if has_laws => self.limit_by_laws([step, h], scheme).map(|limit| {
                    law_limit = limit;
                    iterations
                }),
                _ => tried,
            };
            let holds_peak = scheme == Scheme::Rk4
                || energy_correction.as_ref().is_some_and(|it| it.is_active());
            let peak_rate = if holds_peak {
                rate.max(self.step_control.peak_rate * (1.0 - PEAK_DECAY * angle))
            } else {
                rate
            };
            let (mut this_limit, mut next_limit) = (StepLimit::NONE, StepLimit::NONE);
            match tried {
                Ok(iterations) => {
                    cost.iterations = cost.iterations.max(iterations);
                    self.limit_by_rotation(h, peak_rate, &mut next_limit);
                    this_limit = StepLimit {
                        step: MAX_ANGLE / rate,
                        ..next_limit
                    };
                    self.limit_by_contacts([step, h], scheme, [&mut this_limit, &mut next_limit])?;
                    if let Some(part) = law_limit.part {
                        this_limit.lower(law_limit.step, part);
                        next_limit.lower(law_limit.step, part);
                        self.update_law_fallback(cost.substeps, h);
                    }
                    if step <= STEP_LIMIT_MARGIN * this_limit.step
                        && cost.substeps < MAX_SUBSTEPS / 2
                    {
                        retry = self.friction_event(step, h);
                    }
                }
                Err(failure) => {
                    let first = *first_failure.get_or_insert(failure);
                    let may_be_a_law = has_laws && failure != SimulationError::SingularPose;
                    if step < MIN_RETRY_STEP * h
                        || scheme == Scheme::Rk4 && !may_be_a_law && !self.has_crossed_a_contact()
                    {
                        return Err(first);
                    }
                    retry = Some(step / 4.0);
                }
            }
            if retry.is_some() || step > STEP_LIMIT_MARGIN * this_limit.step {
                if retry.is_none() {
                    self.step_control.limit = this_limit;
                }
                if retry.is_none() || tried.is_err() {
                    ceiling = step / 2.0;
                }
                self.undo();
                if let (Some(explicit), Scheme::Rk4) = (&mut explicit, scheme) {
                    explicit.undo();
                }
                continue;
            }
            (self.step_control.limit, self.step_control.peak_rate) = (next_limit, peak_rate);
            // RK4's loss comes from the fastest part of each turn, so it is estimated from the peak
            // rate.
            let loss_rate = if scheme == Scheme::Rk4 {
                peak_rate
            } else {
                rate
            };
            if let Some(correction) = &mut energy_correction {
                correction.estimate_loss(self, loss_rate, step);
            }
            needs_first_stage = self.accept(step, h, scheme, explicit.as_deref_mut())?;
            if has_laws {
                self.synchronise_laws()?;
            }
            if step == remaining {
                return Ok(cost);
            }
            (remaining, ceiling) = (remaining - step, ceiling.max(self.substep_growth(h) * step));
        }
        Err(match first_failure {
            Some(locked @ SimulationError::Locked(..)) => locked,
            Some(failure) if self.step_control.limit.step > h / f64::from(MAX_SUBSTEPS) => failure,
            _ => SimulationError::StepTooLong(
                self.step_control.limit.part,
                (h - remaining).max(self.step_control.limit.step.min(h)) / 2.0,
            ),
        })
    }

    /// The rule for the next sub-step, with `remaining` of the step to go, and its longest length.
    #[inline(always)]
    fn choose_scheme(&self, h: f64, remaining: f64, is_explicit: bool) -> (Scheme, f64) {
        if is_explicit && self.law_control.fallback.is_none() {
            return (Scheme::Rk4, self.step_control.limit.step);
        }
        if remaining < h
            && let Some(step) = self.law_damping_step(h).or_else(|| self.damping_step(h))
        {
            return (
                Scheme::BackwardEuler,
                step.min(MAX_DAMPED_ANGLE / self.step_control.peak_rate),
            );
        }
        (Scheme::Trapezoidal, self.step_control.limit.step)
    }

    /// Lowers `limit` to what a body that turns at `rate` needs, if that is under `h`.
    #[inline(always)]
    fn limit_by_rotation(&self, h: f64, rate: f64, limit: &mut StepLimit) {
        if rate * h > MAX_ANGLE
            && let Some(part) = self.equations.fastest_part()
        {
            limit.lower(MAX_ANGLE / rate, part);
        }
    }

    /// Sets the signals to what they are with this fraction of the step to go.
    #[cold]
    fn ramp_signals(&mut self, fraction: f64) {
        let [start, end] = &self.step_control.ramp;
        for ((signal, start), end) in self.equations.signals.iter_mut().zip(start).zip(end) {
            *signal = end + fraction * (start - end);
        }
    }

    #[inline(always)]
    fn save(&mut self) {
        let [positions, velocity, acceleration, multipliers] = &mut self.step_control.saved;
        positions.copy_from_slice(self.equations.coordinates.positions());
        velocity.copy_from_slice(&self.velocity);
        acceleration.copy_from_slice(&self.acceleration);
        multipliers.copy_from_slice(&self.multipliers);
    }

    #[cold]
    fn undo(&mut self) {
        let [positions, velocity, acceleration, multipliers] = &self.step_control.saved;
        self.equations
            .coordinates
            .positions()
            .copy_from_slice(positions);
        self.velocity.copy_from_slice(velocity);
        self.acceleration.copy_from_slice(acceleration);
        self.multipliers.copy_from_slice(multipliers);
        self.undo_laws();
        self.invalidate_state();
        self.are_contacts_read = true;
    }

    /// Accepts a sub-step. Says whether RK4 must compute its first stage again.
    #[inline(always)]
    fn accept(
        &mut self,
        step: f64,
        h: f64,
        scheme: Scheme,
        explicit: Option<&mut Index1Integrator>,
    ) -> Result<bool, SimulationError> {
        let is_held = self.equations.laws.is_some() && self.accept_laws(step, scheme)?;
        self.advance(step);
        let has_crossed = self.advance_contacts(step, step == h);
        let Some(explicit) = explicit else {
            // The force that made the step's work right is not the force at its end.
            if has_crossed && scheme == Scheme::Trapezoidal || is_held {
                self.accelerate(2)?;
            }
            return self.update_friction_modes();
        };
        explicit.finish_step(self, step, h)?;
        let has_changed = self.update_friction_modes()?;
        if has_changed {
            explicit.restart();
        }
        Ok(has_changed)
    }
}
