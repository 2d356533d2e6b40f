//! Divides a step into the sub-steps that contacts, friction and fast rotation need.
//!
//! Most steps are taken whole. Each is a trial, which is judged by where it ends and is undone if
//! it was too long.

use super::{Balance, Explicit, System, Trouble};
use crate::multibody::coordinates::Part;
use hardloop_core::signal::StateVisitor;

/// The most trials in one step, those that are undone included.
pub(in crate::multibody) const MAX_SUBSTEPS: u32 = 400;
/// A trial stands if it is at most this many times as long as its limit.
pub(super) const SLACK: f64 = 1.5;
/// The rest of a step is tried whole if it is at most this many times as long as the limit.
const STRETCH: f64 = 1.25;
/// The radians that a body may turn in a sub-step. The trapezoidal rule then errs by 0.02%.
const TURN: f64 = 0.05;
/// The same for backward Euler, which takes the square of this from a spinning body's energy.
const DAMPED_TURN: f64 = 0.005;
/// While the energy is kept, the rate that sub-steps are chosen by falls by only this share in a
/// radian. Sub-steps that changed within each turn would make the errors of the rule add up.
const RELAXATION: f64 = 0.01;
/// A trial that fails at under this share of a step would fail at any length.
const SHORTEST_RETRY: f64 = 1e-6;

/// How a sub-step is integrated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    Trapezoidal,
    /// Only to damp out a contact's chatter.
    BackwardEuler,
    Rk4,
}

/// The longest sub-step, and the part that needs it so short.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limit {
    pub step: f64,
    part: Option<Part>,
}

impl Limit {
    pub const NONE: Self = Self {
        step: f64::INFINITY,
        part: None,
    };

    pub fn lower(&mut self, step: f64, part: Part) {
        if step < self.step {
            (self.step, self.part) = (step, Some(part));
        }
    }
}

/// What a step took.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::multibody) struct Effort {
    /// The most Newton iterations in one trial.
    pub iterations: u32,
    pub substeps: u32,
}

pub(super) struct Substeps {
    /// The limit on the next sub-step.
    limit: Limit,
    /// The recent peak of the fastest body's rate.
    peak: f64,
    /// The positions, the velocities, the accelerations and the multipliers before a trial.
    saved: [Vec<f64>; 4],
    /// The signals at the two ends of the step, if they differ.
    ramp: [Vec<f64>; 2],
    is_ramping: bool,
}

impl Substeps {
    pub fn new([positions, velocities, rows, signals]: [usize; 4]) -> Self {
        Self {
            limit: Limit::NONE,
            peak: 0.0,

            saved: [positions, velocities, velocities, rows].map(|length| vec![0.0; length]),
            ramp: [signals; 2].map(|length| vec![0.0; length]),
            is_ramping: false,
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.number(&mut self.limit.step);
        state.number(&mut self.peak);
    }
}

impl System {
    /// Chooses the first sub-step of a run, whose accelerations are known, and returns its length.
    pub fn start_substeps(&mut self, h: f64, is_explicit: bool) -> Result<f64, Trouble> {
        let rule = if is_explicit {
            Rule::Rk4
        } else {
            Rule::Trapezoidal
        };
        let mut limit = self.start_contacts(rule)?;
        self.substeps.peak = self.equations.fastest_turn_squared().sqrt();
        self.judge_rotation(h, self.substeps.peak, &mut limit);
        self.substeps.limit = limit;
        Ok(h.min(STRETCH * limit.step))
    }

    /// Notes the start of a step whose signals are about to be changed to those of its end.
    pub fn begin_ramp(&mut self) {
        self.begin_contacts();
        self.substeps.ramp[0].copy_from_slice(&self.equations.signals);
        self.substeps.is_ramping = true;
    }

    /// Advances by `h`: with `explicit` by RK4, and otherwise by the trapezoidal rule, for which
    /// the accelerations must be up to date. Unless `is_stale`, RK4's first stage is known too.
    #[inline(always)]
    pub fn step(
        &mut self,
        h: f64,
        explicit: Option<&mut Explicit>,
        mut balance: Option<&mut Balance>,
        is_stale: bool,
    ) -> Result<Effort, Trouble> {
        // A small linkage's step is short enough for the bookkeeping of sub-steps to show.
        let is_smooth =
            self.contacts.is_empty() && self.slips.is_empty() && !self.substeps.is_ramping;
        let is_engaged = balance.as_ref().is_some_and(|balance| balance.is_engaged());
        if is_smooth && explicit.is_none() && !is_engaged && self.substeps.limit.step >= h {
            self.save();
            let tried = self.try_implicit_step(h, h, Rule::Trapezoidal);
            let rate = self.equations.fastest_turn_squared().sqrt();
            if let Ok(iterations) = tried
                && rate * h <= TURN
            {
                self.substeps.peak = rate;
                balance
                    .iter_mut()
                    .for_each(|balance| balance.watch(self, rate, h));
                self.advance(h);
                return Ok(Effort {
                    iterations,
                    substeps: 1,
                });
            }
            self.undo();
        }
        self.take_substeps(h, explicit, balance, is_stale)
    }

    #[inline(never)]
    fn take_substeps(
        &mut self,
        h: f64,
        mut explicit: Option<&mut Explicit>,
        mut balance: Option<&mut Balance>,
        mut is_stale: bool,
    ) -> Result<Effort, Trouble> {
        let is_ramping = std::mem::take(&mut self.substeps.is_ramping);
        if is_ramping {
            self.substeps.ramp[1].copy_from_slice(&self.equations.signals);
        }
        if explicit.is_none() && self.substeps.peak * h > STRETCH * TURN {
            balance.iter_mut().for_each(|balance| balance.engage());
        }
        self.forget_chatter();
        self.begin_friction();
        let (mut left, mut effort) = (h, Effort::default());
        // After a trial is undone, the sub-steps grow again by doubling.
        let (mut ceiling, mut retry, mut failure) = (f64::INFINITY, None, None);
        if explicit.is_none() {
            ceiling = self.first_step_for_dampers(h);
        }
        while effort.substeps < MAX_SUBSTEPS {
            effort.substeps += 1;
            self.begin_contacts();
            let (rule, longest) = self.choose_rule(h, left, explicit.is_some());
            let even = match longest.min(ceiling) {
                longest if left <= STRETCH * longest => left,
                longest => left / (left / longest).ceil(),
            };
            let step = self.approach_contacts(retry.take().unwrap_or(even), h, rule);
            let turn = step * self.substeps.peak;
            let mut balancing = balance
                .as_deref_mut()
                .filter(|it| rule != Rule::BackwardEuler && it.is_due(self, turn));
            balancing.iter_mut().for_each(|balance| balance.open(self));
            if is_ramping && (step < h || effort.substeps > 1) {
                self.ramp_signals((left - step) / h);
            }
            self.save();
            let tried = match &mut explicit {
                Some(explicit) => explicit.try_step(self, step, h, is_stale).map(|()| 0),
                None => self.try_implicit_step(step, h, rule),
            };
            let tried = match (tried, balancing) {
                (Ok(iterations), Some(balance)) => {
                    balance.close(self, step, turn).map(|()| iterations)
                }
                _ => tried,
            };
            let rate = self.equations.fastest_turn_squared().sqrt();
            let is_held = rule == Rule::Rk4 || balance.as_ref().is_some_and(|it| it.is_engaged());
            let peak = if is_held {
                rate.max(self.substeps.peak * (1.0 - RELAXATION * turn))
            } else {
                rate
            };
            let (mut this, mut next) = (Limit::NONE, Limit::NONE);
            match tried {
                Ok(iterations) => {
                    effort.iterations = effort.iterations.max(iterations);
                    self.judge_rotation(h, peak, &mut next);
                    this = Limit {
                        step: TURN / rate,
                        ..next
                    };
                    self.judge_contacts(h, rule, [&mut this, &mut next])?;
                    if step <= SLACK * this.step && effort.substeps < MAX_SUBSTEPS / 2 {
                        retry = self.friction_event(step, h);
                    }
                }
                Err(trouble) => {
                    let first = *failure.get_or_insert(trouble);
                    if step < SHORTEST_RETRY * h
                        || rule == Rule::Rk4 && !self.has_crossed_a_contact()
                    {
                        return Err(first);
                    }
                    retry = Some(step / 4.0);
                }
            }
            if retry.is_some() || step > SLACK * this.step {
                if retry.is_none() {
                    self.substeps.limit = this;
                }
                if retry.is_none() || tried.is_err() {
                    ceiling = step / 2.0;
                }
                self.undo();
                explicit.iter_mut().for_each(|explicit| explicit.undo());
                continue;
            }
            (self.substeps.limit, self.substeps.peak) = (next, peak);
            // RK4's loss comes from the sharpest part of each turn, which the peak stands for.
            let watched = if rule == Rule::Rk4 { peak } else { rate };
            balance
                .iter_mut()
                .for_each(|balance| balance.watch(self, watched, step));
            is_stale = self.accept(step, h, rule, explicit.as_deref_mut())?;
            if step == left {
                return Ok(effort);
            }
            (left, ceiling) = (left - step, ceiling.max(2.0 * step));
        }
        Err(match failure {
            Some(locked @ Trouble::Locked(..)) => locked,
            Some(trouble) if self.substeps.limit.step > h / f64::from(MAX_SUBSTEPS) => trouble,
            _ => Trouble::StepTooLong(
                self.substeps.limit.part,
                (h - left).max(self.substeps.limit.step.min(h)) / 2.0,
            ),
        })
    }

    /// The rule for the next sub-step, with `left` of the step to go, and its longest length.
    #[inline(always)]
    fn choose_rule(&self, h: f64, left: f64, is_explicit: bool) -> (Rule, f64) {
        if is_explicit {
            return (Rule::Rk4, self.substeps.limit.step);
        }
        if left < h
            && let Some(step) = self.damping_step(h)
        {
            return (
                Rule::BackwardEuler,
                step.min(DAMPED_TURN / self.substeps.peak),
            );
        }
        (Rule::Trapezoidal, self.substeps.limit.step)
    }

    /// Lowers `limit` to what a body that turns at `rate` needs, if that is under `h`.
    #[inline(always)]
    fn judge_rotation(&self, h: f64, rate: f64, limit: &mut Limit) {
        if rate * h > TURN
            && let Some(part) = self.equations.fastest_part()
        {
            limit.lower(TURN / rate, part);
        }
    }

    /// Sets the signals to what they are with this share of the step to go.
    #[cold]
    fn ramp_signals(&mut self, share: f64) {
        let [start, end] = &self.substeps.ramp;
        for ((signal, start), end) in self.equations.signals.iter_mut().zip(start).zip(end) {
            *signal = end + share * (start - end);
        }
    }

    #[inline(always)]
    fn save(&mut self) {
        let [positions, velocity, acceleration, multipliers] = &mut self.substeps.saved;
        positions.copy_from_slice(self.equations.coordinates.positions());
        velocity.copy_from_slice(&self.velocity);
        acceleration.copy_from_slice(&self.acceleration);
        multipliers.copy_from_slice(&self.multipliers);
    }

    #[cold]
    fn undo(&mut self) {
        let [positions, velocity, acceleration, multipliers] = &self.substeps.saved;
        self.equations
            .coordinates
            .positions()
            .copy_from_slice(positions);
        self.velocity.copy_from_slice(velocity);
        self.acceleration.copy_from_slice(acceleration);
        self.multipliers.copy_from_slice(multipliers);
        self.moved();
        self.are_contacts_read = true;
    }

    /// Ends a sub-step that stands. Says whether RK4 must work out its first stage again.
    #[inline(always)]
    fn accept(
        &mut self,
        step: f64,
        h: f64,
        rule: Rule,
        explicit: Option<&mut Explicit>,
    ) -> Result<bool, Trouble> {
        self.advance(step);
        let has_crossed = self.advance_contacts(step, step == h);
        let Some(explicit) = explicit else {
            // The force that made the step's work right is not the force at its end.
            if has_crossed && rule == Rule::Trapezoidal {
                self.accelerate(2)?;
            }
            return self.settle_friction();
        };
        explicit.finish_step(self, step, h)?;
        let has_changed = self.settle_friction()?;
        if has_changed {
            explicit.restart();
        }
        Ok(has_changed)
    }
}
