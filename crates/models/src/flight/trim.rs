//! Steady flight: level, climbing or turning.

use nalgebra::{DMatrix, DVector};

use super::{
    airframe::Airframe,
    state::{AIRFLOW, CLASSICAL},
    units::{FOOT, Quantity},
};
use hardloop_core::input::{Error, Result};
use hardloop_numerics::table::Range;

/// The angles of attack that searches begin from, in degrees. The first to succeed is kept.
const FIRST_GUESSES: [f64; 6] = [2.0, 10.0, 20.0, 30.0, 40.0, -5.0];
const MAX_ITERATIONS: usize = 200;
/// What may be left of the accelerations, in radians and in parts of the speed.
const TOLERANCE: f64 = 1e-9;
/// For differences, as a part of an unknown's range.
const PERTURBATION: f64 = 1e-7;
const FLIGHT_PATH_RANGE: Range = Range::new(-89.0, 89.0);

/// The flight that is asked for. Angles are in degrees.
#[derive(Clone, Debug)]
pub struct TrimCondition {
    pub altitude: f64,
    pub speed: f64,
    /// The flight-path angle. Without one, the aircraft glides as steeply as it must.
    pub climb: Option<f64>,
    pub turn_rate: f64,
    pub heading: f64,
    /// Without one, straight flight has its wings level, and a turn has no side force.
    pub beta: Option<f64>,
    /// If not, roll and side-slip are held and the accelerations only made small.
    pub is_exact: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Unknown {
    Alpha,
    Beta,
    Roll,
    Climb,
    Control(usize),
}

struct TrimProblem<'a> {
    airframe: &'a mut Airframe,
    goal: &'a TrimCondition,
    /// The solver sees each as a part of its range.
    unknowns: Vec<(Unknown, Range)>,
}

/// The classical state and the commands of a trim.
pub fn solve(airframe: &mut Airframe, goal: &TrimCondition) -> Result<(Vec<f64>, Vec<f64>)> {
    let mut problem = TrimProblem::new(airframe, goal);
    let mut attempts = Vec::new();
    for alpha in FIRST_GUESSES {
        let found = problem.minimise(problem.guess(alpha));
        let residuals = problem.residuals(&found);
        // Held roll and side-slip may leave a side force, but nothing in the plane of symmetry.
        let is_met = if goal.is_exact {
            residuals.norm() < TOLERANCE
        } else {
            [0, 1, 4].iter().all(|&at| residuals[at].abs() < 1e-4)
        };
        if is_met {
            return Ok(problem.point(&found));
        }
        attempts.push((residuals.norm(), found));
    }
    attempts.sort_by(|a, b| a.0.abs().total_cmp(&b.0.abs()));
    Err(problem.failure(&attempts[0].1))
}

impl<'a> TrimProblem<'a> {
    fn new(airframe: &'a mut Airframe, goal: &'a TrimCondition) -> Self {
        let [alpha, beta] = airframe.aerodynamics.ranges().map(|range| {
            if airframe.extrapolates {
                FLIGHT_PATH_RANGE
            } else {
                range.intersect(FLIGHT_PATH_RANGE)
            }
        });
        let mut unknowns = vec![(Unknown::Alpha, alpha)];
        if goal.is_exact && goal.beta.is_none() {
            unknowns.push((Unknown::Beta, beta));
        }
        if goal.turn_rate != 0.0 || (goal.is_exact && goal.beta.is_some()) {
            unknowns.push((Unknown::Roll, FLIGHT_PATH_RANGE));
        }
        if goal.climb.is_none() {
            unknowns.push((Unknown::Climb, FLIGHT_PATH_RANGE));
        }
        let free =
            (airframe.controls.iter().enumerate()).filter(|(_, control)| control.fixed.is_none());
        unknowns.extend(free.map(|(index, control)| (Unknown::Control(index), control.range)));
        Self {
            airframe,
            goal,
            unknowns,
        }
    }

    fn guess(&self, alpha: f64) -> DVector<f64> {
        let turning = self.goal.turn_rate.to_radians() * self.goal.speed;
        let parts = self.unknowns.iter().map(|&(unknown, range)| {
            let value = match unknown {
                Unknown::Alpha => alpha,
                Unknown::Roll => turning
                    .atan2(self.airframe.environment.gravity)
                    .to_degrees(),
                _ => 0.0,
            };
            // Not at a limit, where a control has no slope on one side.
            ((value - range.low) / (range.high - range.low)).clamp(0.05, 0.95)
        });
        DVector::from_iterator(self.unknowns.len(), parts)
    }

    /// The classical state and the commands that `parts` stand for.
    fn point(&self, parts: &DVector<f64>) -> (Vec<f64>, Vec<f64>) {
        let goal = self.goal;
        let mut commands: Vec<f64> = (self.airframe.controls.iter())
            .map(|control| control.fixed.unwrap_or(0.0))
            .collect();
        let (mut alpha, mut beta, mut roll) = (0.0, goal.beta.unwrap_or(0.0), 0.0);
        let mut climb = goal.climb.unwrap_or(0.0);
        for (&(unknown, range), part) in self.unknowns.iter().zip(parts) {
            *match unknown {
                Unknown::Alpha => &mut alpha,
                Unknown::Beta => &mut beta,
                Unknown::Roll => &mut roll,
                Unknown::Climb => &mut climb,
                Unknown::Control(index) => &mut commands[index],
            } = range.low + part * (range.high - range.low);
        }
        let [alpha, beta, roll, climb, turn, yaw] =
            [alpha, beta, roll, climb, goal.turn_rate, goal.heading].map(f64::to_radians);
        // The direction of flight, along the nose and at right angles below it.
        let along = alpha.cos() * beta.cos();
        let below = roll.sin() * beta.sin() + roll.cos() * alpha.sin() * beta.cos();
        let pitch = below.atan2(along) + (climb.sin() / along.hypot(below)).asin();
        let level = turn * pitch.cos();
        let [p, q, r] = [-turn * pitch.sin(), level * roll.sin(), level * roll.cos()];
        let motion = [
            0.0,
            0.0,
            goal.altitude,
            roll,
            pitch,
            yaw,
            goal.speed,
            alpha,
            beta,
            p,
            q,
            r,
        ];
        (self.airframe.settled(&motion, &commands), commands)
    }

    fn residuals(&mut self, parts: &DVector<f64>) -> DVector<f64> {
        let (state, commands) = self.point(parts);
        let (rates, now) = self.airframe.classical_rates(&state, &commands);
        let mut residuals = rates[AIRFLOW..CLASSICAL.len()].to_vec();
        residuals[0] *= if self.goal.is_exact {
            self.goal.speed.recip()
        } else {
            // The university's weights: 2 on the speed's rate in ft/s², and 10 on the others.
            0.2_f64.sqrt() * self.airframe.units.size(Quantity::Speed) / FOOT
        };
        if self.goal.is_exact && self.goal.turn_rate != 0.0 && self.goal.beta.is_none() {
            residuals.push(now.specific_force.y / self.goal.speed);
        }
        residuals.into()
    }

    fn jacobian(&mut self, parts: &DVector<f64>) -> DMatrix<f64> {
        let column = |at: usize| {
            let (mut low, mut high) = (parts.clone(), parts.clone());
            (low[at], high[at]) = (
                (parts[at] - PERTURBATION).max(0.0),
                (parts[at] + PERTURBATION).min(1.0),
            );
            (self.residuals(&high) - self.residuals(&low)) / (high[at] - low[at])
        };
        DMatrix::from_columns(&(0..parts.len()).map(column).collect::<Vec<_>>())
    }

    /// The Levenberg-Marquardt method, with active bounds held fixed.
    fn minimise(&mut self, mut parts: DVector<f64>) -> DVector<f64> {
        let mut residuals = self.residuals(&parts);
        let mut damping = 1e-3;
        for _ in 0..MAX_ITERATIONS {
            let mut jacobian = self.jacobian(&parts);
            for (mut column, &part) in jacobian.column_iter_mut().zip(&parts) {
                let slope = column.dot(&residuals);
                if (part <= 0.0 && slope > 0.0) || (part >= 1.0 && slope < 0.0) {
                    column.fill(0.0);
                }
            }
            let (normal, gradient) = (jacobian.tr_mul(&jacobian), jacobian.tr_mul(&residuals));
            loop {
                let damped =
                    &normal + DMatrix::from_diagonal_element(parts.len(), parts.len(), damping);
                if let Some(factor) = damped.cholesky() {
                    let trial = (&parts - factor.solve(&gradient)).map(|part| part.clamp(0.0, 1.0));
                    let left = self.residuals(&trial);
                    if left.norm() < residuals.norm() {
                        (parts, residuals, damping) = (trial, left, (0.2 * damping).max(1e-12));
                        break;
                    }
                }
                damping *= 10.0;
                if damping > 1e8 {
                    return parts;
                }
            }
        }
        parts
    }

    /// Says what stopped the search that came nearest.
    fn failure(&mut self, parts: &DVector<f64>) -> Error {
        let units = self.airframe.units;
        let pressed = self
            .unknowns
            .iter()
            .zip(parts)
            .filter(|(_, part)| !(1e-6..=1.0 - 1e-6).contains(*part));
        let limits = pressed.map(|(&(unknown, range), &part)| {
            let (side, value) = if part < 0.5 {
                ("lower", range.low)
            } else {
                ("upper", range.high)
            };
            let (name, quantity) = match unknown {
                Unknown::Alpha => ("alpha", Quantity::Angle),
                Unknown::Beta => ("beta", Quantity::Angle),
                Unknown::Roll => ("roll", Quantity::Angle),
                Unknown::Climb => ("climb", Quantity::Angle),
                Unknown::Control(index) => {
                    let (name, quantity) = &self.airframe.controls[index].command;
                    (name.as_str(), *quantity)
                }
            };
            let amount = format!("{value} {}", units.name(quantity));
            let is_data = matches!(unknown, Unknown::Alpha | Unknown::Beta)
                && value.abs() < FLIGHT_PATH_RANGE.high;
            let reason = if is_data {
                ", where the aerodynamic data end"
            } else {
                ""
            };
            format!(
                "`{name}` is at its {side} limit of {}{reason}",
                amount.trim_end()
            )
        });
        let mut cause = limits.collect::<Vec<_>>().join(", and ");
        let (state, commands) = self.point(parts);
        let (rates, _) = self.airframe.classical_rates(&state, &commands);
        let [speed, alpha, beta, p, q, r] = std::array::from_fn(|at| rates[AIRFLOW + at]);
        if !speed.is_finite() {
            return Error::new(
                "there is no trim: the model has no value at this altitude and speed",
            );
        }
        if cause.is_empty() {
            let alpha = state[AIRFLOW + 1].to_degrees();
            cause = format!(
                "near `alpha` = {alpha:.1} deg, the wing and the controls have no more to give"
            );
        }
        let (speed_unit, length_unit) = (units.name(Quantity::Speed), units.name(Quantity::Length));
        let [alpha, beta, p, q, r] = [alpha, beta, p, q, r].map(f64::to_degrees);
        Error::new(format!(
            "there is no trim at {} {speed_unit} and {} {length_unit}: {cause}",
            self.goal.speed, self.goal.altitude
        ))
        .with_help(format!(
            "at best, each second changes speed by {speed:.2} {speed_unit}, alpha and beta by \
             {alpha:.2} and {beta:.2} deg, and p, q and r by {p:.2}, {q:.2} and {r:.2} deg/s"
        ))
    }
}
