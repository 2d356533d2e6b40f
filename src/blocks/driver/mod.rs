//! `[driver.NAME]`: a driver model, with PI speed control and pure pursuit steering.

mod path;

use std::f64::consts::{PI, TAU};

use self::path::Path;
use super::direct_input;
use crate::keys;
use hardloop_core::{
    input::{self, Node},
    part::{Context, Part, Ready},
    signal::{Block, Fault, Port, StateVisitor},
};

const INPUTS: [(&str, &str); 5] = [
    ("x", "m"),
    ("y", "m"),
    ("yaw", "rad"),
    ("speed", "m/s"),
    ("target_speed", "m/s"),
];
const OUTPUTS: [(&str, &str); 5] = [
    ("steer", "rad"),
    ("throttle", ""),
    ("brake", ""),
    ("path_error", "m"),
    ("distance", "m"),
];

/// The acceleration wanted for each m/s of error, and for each metre of its integral.
const SPEED_PI_GAINS: [f64; 2] = [2.0, 1.0];
/// The deceleration, in m/s², that the driver adds to stop the vehicle and to hold it.
const STOP_DECELERATION: f64 = 3.0;
/// A speed, in m/s, that counts as standing.
const STANDSTILL_SPEED: f64 = 0.3;
/// About how long, in seconds, a vehicle takes to answer its steering.
const STEERING_RESPONSE_S: f64 = 0.3;
/// The lag of the driver's arms, in seconds. Turning the wheels jolts the vehicle at once, and
/// without a lag the driver would answer that jolt and set the steering chattering.
const NEUROMUSCULAR_LAG_S: f64 = 0.05;
/// The least distance that the driver looks ahead, in wheelbases.
const MIN_LOOKAHEAD_WHEELBASES: f64 = 1.5;

/// Reads the section.
pub(crate) fn load(section: &Node, context: &mut Context<'_>) -> input::Result<Box<dyn Part>> {
    let scope = context.scope;
    let fields = keys::DRIVER.fields(section)?;
    let positive_or = |key, default| {
        fields
            .get(key)
            .map_or(Ok(default), |node| node.positive(scope))
    };
    let steering_ratio = positive_or("steering_ratio", 1.0)?;
    let preview = fields.optional("preview", |node| node.span(scope))?;
    let driver = Driver {
        path: Path::read(
            fields.get("path"),
            fields.get("encoding"),
            scope,
            context.loader,
            &section.place,
        )?,
        wheelbase: fields.require("wheelbase")?.positive(scope)?,
        steering_ratio,
        preview: preview.map_or(0.5, |preview| preview.seconds()),
        max_steer: positive_or("max_steer", 0.6 * steering_ratio)?,
        max_steer_rate: positive_or("max_steer_rate", steering_ratio)?,
        acceleration: positive_or("acceleration", 3.0)?,
        deceleration: positive_or("deceleration", 10.0)?,
        period: context.period.seconds(),
        segment: 0,
        pose: [0.0; 3],
        steer: 0.0,
        speed_integral: 0.0,
    };
    let needs = INPUTS.iter().map(|&(key, unit)| {
        let mut need = direct_input(key, fields, scope)?;
        need.port = Port::new(key, unit);
        Ok(need)
    });
    let needs = needs.collect::<input::Result<_>>()?;
    let outputs = OUTPUTS.map(|(name, unit)| Port::new(name, unit));
    Ok(Ready::new(driver, needs, outputs.into()))
}

struct Driver {
    path: Path,
    wheelbase: f64,
    steering_ratio: f64,
    preview: f64,
    max_steer: f64,
    max_steer_rate: f64,
    /// What full throttle and full braking give.
    acceleration: f64,
    deceleration: f64,
    period: f64,
    segment: usize,
    /// The last x, y and yaw.
    pose: [f64; 3],
    steer: f64,
    /// The acceleration that it takes to hold the speed, against drag and hills.
    speed_integral: f64,
}

impl Driver {
    /// Where the vehicle will be when it answers the steering, if it moves on as it just has.
    fn predict_pose(&self, [x, y, yaw]: [f64; 3]) -> [f64; 3] {
        let steps = STEERING_RESPONSE_S / self.period;
        // A yaw that comes from a bus may be wrapped.
        let turn = steps * ((yaw - self.pose[2] + PI).rem_euclid(TAU) - PI);
        let (dx, dy) = (steps * (x - self.pose[0]), steps * (y - self.pose[1]));
        let (sin, cos) = (turn / 2.0).sin_cos();
        [x + dx * cos - dy * sin, y + dx * sin + dy * cos, yaw + turn]
    }

    /// Pure pursuit: the steering angle of the arc that meets the path some way ahead.
    fn pursuit_angle(&self, pose: [f64; 3], speed: f64, distance: f64) -> f64 {
        let ([x, y, yaw], distance) = (
            self.predict_pose(pose),
            distance + speed * STEERING_RESPONSE_S,
        );
        let lookahead = (self.preview * speed.abs()).max(MIN_LOOKAHEAD_WHEELBASES * self.wheelbase);
        let target = self.path.point(
            distance
                + if speed < -STANDSTILL_SPEED {
                    -lookahead
                } else {
                    lookahead
                },
        );
        let (dx, dy, (sin, cos)) = (target[0] - x, target[1] - y, yaw.sin_cos());
        let angle = (2.0 * self.wheelbase * (dy * cos - dx * sin)).atan2(dx * dx + dy * dy);
        (self.steering_ratio * angle).clamp(-self.max_steer, self.max_steer)
    }

    /// The throttle, which is negative in reverse, and the brake.
    fn pedals(&mut self, speed: f64, target: f64, elapsed: f64) -> [f64; 2] {
        let gear = target.signum();
        if target == 0.0 || (gear * speed < -STANDSTILL_SPEED && gear * self.speed_integral <= 0.0)
        {
            self.speed_integral = 0.0;
            let wanted = SPEED_PI_GAINS[0] * speed.abs() + STOP_DECELERATION;
            return [0.0, (wanted / self.deceleration).min(1.0)];
        }
        let wanted = gear * (SPEED_PI_GAINS[0] * (target - speed) + self.speed_integral);
        if (-self.deceleration..self.acceleration).contains(&wanted) {
            self.speed_integral += SPEED_PI_GAINS[1] * (target - speed) * elapsed;
        }
        let [throttle, brake] = [wanted / self.acceleration, -wanted / self.deceleration];
        [gear * throttle.clamp(0.0, 1.0), brake.clamp(0.0, 1.0)]
    }

    fn drive(&mut self, inputs: &[f64], outputs: &mut [f64], elapsed: f64) {
        let [x, y, yaw, speed, target] = [0, 1, 2, 3, 4].map(|k| inputs[k]);
        self.segment = self.path.nearest_from(self.segment, [x, y]);
        let [distance, error] = self.path.locate(self.segment, [x, y]);
        let turn = self.max_steer_rate * elapsed;
        let wanted = self.pursuit_angle([x, y, yaw], speed, distance) - self.steer;
        self.steer += (wanted * elapsed / (NEUROMUSCULAR_LAG_S + elapsed)).clamp(-turn, turn);
        self.pose = [x, y, yaw];
        let [throttle, brake] = self.pedals(speed, target, elapsed);
        outputs.copy_from_slice(&[self.steer, throttle, brake, error, distance]);
    }
}

impl Block for Driver {
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        self.segment = self.path.nearest([inputs[0], inputs[1]]);
        (self.steer, self.speed_integral) = (0.0, 0.0);
        self.drive(inputs, outputs, 0.0);
        Ok(())
    }

    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        self.drive(inputs, outputs, self.period);
        Ok(())
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.count(&mut self.segment);
        state.numbers(&mut self.pose);
        state.number(&mut self.steer);
        state.number(&mut self.speed_integral);
    }
}
