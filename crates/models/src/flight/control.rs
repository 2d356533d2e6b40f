//! Controls: how a position follows its command.

use super::units::Quantity;
use hardloop_numerics::table::Range;

/// A first-order lag with a limit on its rate.
#[derive(Clone, Copy, Debug)]
pub struct Servo {
    /// In 1/s.
    pub bandwidth: f64,
    pub rate_limit: f64,
}

impl Servo {
    #[inline]
    fn rate(self, target: f64, position: f64) -> f64 {
        Range::new(-self.rate_limit, self.rate_limit).clamp(self.bandwidth * (target - position))
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Response {
    /// The position is set at the start of each step.
    Instant,
    Servo(Servo),
    /// The gearing and the power lag of the F-16's engine, as Stevens and Lewis give them.
    F16Engine,
}

/// A surface, or an engine's throttle or thrust.
#[derive(Clone, Debug)]
pub struct Control {
    /// The name and the quantity of its command.
    pub command: (String, Quantity),
    /// Those of its position, which differ only for a throttle.
    pub position: (String, Quantity),
    /// Of the command.
    pub range: Range,
    pub response: Response,
    /// The command that a trim must keep, if it is not free to choose.
    pub fixed: Option<f64>,
}

/// The power, in percent, at which the afterburner lights.
pub const MILITARY_POWER: f64 = 50.0;

impl Control {
    /// The position that a command leads to.
    #[inline]
    pub fn settled(&self, command: f64) -> f64 {
        let command = self.range.clamp(command);
        match (self.response, self.position.1) {
            (Response::F16Engine, _) if command <= 0.77 => 64.94 * command,
            (Response::F16Engine, _) => 217.38 * command - 117.38,
            (_, Quantity::Percent) => 100.0 * command,
            _ => command,
        }
    }

    #[inline]
    pub fn rate(&self, command: f64, position: f64) -> f64 {
        match self.response {
            Response::Instant => 0.0,
            Response::Servo(servo) => servo.rate(self.settled(command), position),
            Response::F16Engine => f16_power_rate(self.settled(command), position),
        }
    }
}

/// To cross military power, the engine first aims 10 points beyond it.
fn f16_power_rate(commanded: f64, power: f64) -> f64 {
    let target = match (power >= MILITARY_POWER, commanded >= MILITARY_POWER) {
        (true, false) => 40.0,
        (false, true) => 60.0,
        _ => commanded,
    };
    let error = target - power;
    if power >= MILITARY_POWER {
        5.0 * error
    } else {
        (1.9 - 0.036 * error).clamp(0.1, 1.0) * error
    }
}

/// A leading-edge flap that follows a schedule. Its states are its position and a lagged angle of
/// attack, both in degrees.
#[derive(Clone, Debug)]
pub struct Flap {
    pub range: Range,
    pub servo: Servo,
    pub per_alpha: f64,
    /// By the dynamic over the static pressure.
    pub per_pressure_ratio: f64,
    pub offset: f64,
    /// The pole of the lead filter `(2s + lead) / (s + lead)` on the angle of attack, in 1/s.
    pub lead: f64,
}

impl Flap {
    #[inline]
    pub fn settled(&self, alpha: f64, pressure_ratio: f64) -> f64 {
        let command =
            self.per_alpha * alpha + self.per_pressure_ratio * pressure_ratio + self.offset;
        self.range.clamp(command)
    }

    #[inline]
    pub fn rates(&self, alpha: f64, pressure_ratio: f64, [position, lagged]: [f64; 2]) -> [f64; 2] {
        let command = self.settled(2.0 * alpha - lagged, pressure_ratio);
        [
            self.servo.rate(command, position),
            self.lead * (alpha - lagged),
        ]
    }
}
