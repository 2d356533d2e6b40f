//! How each kind of check is evaluated.

use super::{
    Evaluation, Phase, RuleInput, Validity,
    wait::{IS_WAITING, Response, Settles},
};
use crate::blocks::profile::{Profile, TIME_TOLERANCE_S};

/// How many numbers every rule remembers. A sliding window's squares come after them.
const REGISTERS: usize = 8;
/// The register in which `eventually` keeps whether it has come true.
const HAS_HAPPENED: usize = 0;

pub(super) type Registers = [f64; REGISTERS];

/// Each kind's inputs are listed beside it.
pub(super) enum RuleKind {
    /// The condition, and a gate. The condition must be `wanted` while the gate is open.
    Always {
        wanted: bool,
    },
    /// The condition.
    Eventually,
    Response(Response),
    Settles(Settles),
    /// The value. Without a `window` the whole span is judged.
    Rms {
        min: f64,
        max: f64,
        window: Option<usize>,
    },
    /// The value.
    Follows {
        reference: Profile,
        tolerance: f64,
    },
    /// A message's count, interval and age.
    Cycle {
        period: f64,
        tolerance: f64,
        step: f64,
    },
}

pub(super) struct Rule {
    kind: RuleKind,
    pub(super) memory: Vec<f64>,
}

impl Rule {
    pub(super) fn new(kind: RuleKind) -> Self {
        let squares = match kind {
            RuleKind::Rms { window, .. } => window.unwrap_or(0),
            _ => 0,
        };
        Self {
            kind,
            memory: vec![0.0; REGISTERS + squares],
        }
    }

    /// Whether a wait is open, which outlasts the check's span.
    pub(super) fn is_waiting(&self) -> bool {
        matches!(self.kind, RuleKind::Response(_) | RuleKind::Settles(_))
            && self.memory[IS_WAITING] != 0.0
    }

    /// Whether the rest of its span can add nothing.
    pub(super) fn is_proven(&self) -> bool {
        matches!(self.kind, RuleKind::Eventually) && self.memory[HAS_HAPPENED] != 0.0
    }

    pub(super) fn has_rows_after(&self, t: f64) -> bool {
        matches!(&self.kind, RuleKind::Follows { reference, .. } if reference.end() > t + TIME_TOLERANCE_S)
    }

    /// `None` if this step changes nothing.
    pub(super) fn judge(&mut self, sample: RuleInput<'_>) -> Option<Evaluation> {
        let (registers, squares) = self.memory.split_first_chunk_mut::<REGISTERS>()?;
        match self.kind {
            RuleKind::Response(response) => Some(response.judge(registers, sample)),
            RuleKind::Settles(settles) => Some(settles.judge(registers, sample)),
            _ if sample.phase != Phase::Within => None,
            RuleKind::Eventually => eventually(registers, sample),
            RuleKind::Follows {
                ref reference,
                tolerance,
            } => follows(registers, sample, reference, tolerance),
            RuleKind::Cycle {
                period,
                tolerance,
                step,
            } => cycle(registers, sample, period, tolerance, step),
            _ if !sample.is_valid() => None,
            RuleKind::Always { wanted } => {
                (sample.is_true(1)).then(|| Evaluation::new(sample.is_true(0) != wanted, true, 0.0))
            }
            RuleKind::Rms {
                min,
                max,
                window: None,
            } => {
                let [count, sum, ..] = registers;
                (*count, *sum) = (*count + 1.0, *sum + sample.inputs[0].powi(2));
                let rms = (*sum / *count).sqrt();
                Some(Evaluation {
                    is_final: false,
                    ..Evaluation::new(!(min..=max).contains(&rms), true, rms)
                })
            }
            RuleKind::Rms { min, max, .. } => {
                Some(sliding_rms(registers, squares, sample.inputs[0], min..=max))
            }
        }
    }
}

/// Measures when it came true. A filter or a plant remembers the start values for a while, so what
/// was true before the first frame counts only for as long as it stays true.
fn eventually(registers: &mut Registers, sample: RuleInput<'_>) -> Option<Evaluation> {
    let [has_happened, was_true_initially, since, ..] = registers;
    let is_true = sample.is_true(0);
    if sample.input_status.validity != Validity::Absent && sample.input_status.cause.0.is_awaited()
    {
        *was_true_initially = f64::from(is_true);
    }
    if !sample.is_valid() || *has_happened != 0.0 {
        return None;
    }
    match (is_true, *was_true_initially != 0.0) {
        (false, _) => (*was_true_initially, *since) = (0.0, 0.0),
        (true, false) => (*has_happened, *since) = (1.0, sample.t),
        (true, true) if *since == 0.0 => *since = sample.t,
        (true, true) => {}
    }
    Some(Evaluation {
        is_final: false,
        ..Evaluation::new(!is_true, true, *since)
    })
}

/// Measures the largest RMS of any whole window, or the one that broke a limit.
fn sliding_rms(
    registers: &mut Registers,
    squares: &mut [f64],
    value: f64,
    limits: std::ops::RangeInclusive<f64>,
) -> Evaluation {
    let [count, sum, exact_sum, largest, ..] = registers;
    let (index, square) = ((*count % squares.len() as f64) as usize, value * value);
    *sum += square - std::mem::replace(&mut squares[index], square);
    (*count, *exact_sum) = (*count + 1.0, *exact_sum + square);
    if index + 1 == squares.len() {
        // Starting over from a sum without subtractions keeps rounding from piling up.
        *sum = std::mem::take(exact_sum);
    }
    if *count < squares.len() as f64 {
        return Evaluation::new(false, false, 0.0);
    }
    let rms = (sum.max(0.0) / squares.len() as f64).sqrt();
    *largest = largest.max(rms);
    let is_violated = !limits.contains(&rms);
    Evaluation::new(is_violated, true, if is_violated { rms } else { *largest })
}

/// Measures the largest error at the reference's own times, so a coarse reference adds none.
fn follows(
    registers: &mut Registers,
    sample: RuleInput<'_>,
    reference: &Profile,
    tolerance: f64,
) -> Option<Evaluation> {
    let [has_begun, last_time, last_value, judged, largest, ..] = registers;
    if !sample.is_valid() {
        // Nothing is interpolated across steps that are not judged.
        *has_begun = 0.0;
        return None;
    }
    let (t, value) = (sample.t, sample.inputs[0]);
    let rows_until = |time: f64| reference.times.partition_point(|&row| row <= time);
    let first = rows_until(if *has_begun != 0.0 {
        *last_time + TIME_TOLERANCE_S
    } else {
        t - TIME_TOLERANCE_S
    });
    let rows = first..rows_until(t + TIME_TOLERANCE_S);
    for row in rows.clone() {
        let behind = if *has_begun != 0.0 {
            (t - reference.times[row]) / (t - *last_time)
        } else {
            0.0
        };
        let own = value + behind * (*last_value - value);
        (*judged, *largest) = (1.0, largest.max((own - reference.values[row]).abs()));
    }
    (*has_begun, *last_time, *last_value) = (1.0, t, value);
    (!rows.is_empty()).then(|| Evaluation::new(*largest > tolerance, *judged != 0.0, *largest))
}

/// Measures the interval that is furthest from the period, or the silence that broke the rule.
fn cycle(
    registers: &mut Registers,
    sample: RuleInput<'_>,
    period: f64,
    tolerance: f64,
    step: f64,
) -> Option<Evaluation> {
    let [
        has_begun,
        last_count,
        seen,
        furthest,
        since,
        is_exercised,
        ..,
    ] = registers;
    let (count, age) = (sample.inputs[0], sample.inputs[2]);
    let before = std::mem::replace(last_count, count);
    if !sample.is_valid() {
        // The interval across an allowed silence is not judged.
        (*has_begun, *seen, *since) = (1.0, 0.0, sample.t);
        return None;
    }
    let arrived = if std::mem::replace(has_begun, 1.0) != 0.0 {
        count - before
    } else {
        *since = sample.t;
        0.0
    };
    // The first frame in the span ends an interval that began before it, unless none came before.
    if arrived > 0.0 && (*seen > 0.0 || before == 0.0 && arrived > 1.0) {
        for interval in sample.input_status.intervals {
            if *is_exercised == 0.0 || (interval - period).abs() > (*furthest - period).abs() {
                (*is_exercised, *furthest) = (1.0, interval);
            }
        }
    }
    *seen += arrived.max(0.0);
    let silence = age.min(sample.t - *since);
    // The age is counted in steps, so it can be up to two of them longer than the stamps say.
    if silence > period + tolerance + 2.0 * step {
        return Some(Evaluation::new(true, true, silence));
    }
    let is_exercised = *is_exercised != 0.0;
    let is_off = is_exercised && (*furthest - period).abs() > tolerance + TIME_TOLERANCE_S;
    Some(Evaluation::new(is_off, is_exercised, *furthest))
}
