//! An engine's thrust.

use nalgebra::Vector3;

use super::{
    binding::{BoundModel, FlightCondition, ScaledVariable},
    control::MILITARY_POWER,
    units::Quantity,
};
use hardloop_core::input::Result;
use hardloop_numerics::table::{Axis, RangeLimiter, Table};

#[derive(Clone, Debug)]
pub struct Engine {
    /// Its control, whose position is the power in percent, or else the thrust itself.
    pub control: usize,
    /// Of its rotor, along the body's x axis.
    pub momentum: f64,
    pub thrust: Thrust,
}

#[derive(Clone, Debug)]
pub enum Thrust {
    Commanded,
    Tables {
        altitude: Axis,
        mach: Axis,
        /// At idle, military and maximum power.
        thrust: Table<3>,
    },
    File {
        file: Box<BoundModel>,
        /// Three forces, then three moments.
        loads: [Option<ScaledVariable>; 6],
    },
}

impl Thrust {
    pub fn of_file(file: BoundModel) -> Result<Self> {
        let force = |axis| file.optional(&format!("thrustBodyForce_{axis}"), Quantity::Force);
        let moment = |axis| file.optional(&format!("thrustBodyMoment_{axis}"), Quantity::Moment);
        let forward = Some(file.require("thrustBodyForce_X", Quantity::Force)?);
        let loads = [
            forward,
            force("Y")?,
            force("Z")?,
            moment("Roll")?,
            moment("Pitch")?,
            moment("Yaw")?,
        ];
        let file = Box::new(file);
        Ok(Self::File { file, loads })
    }
}

impl Engine {
    /// The force, and its moment about the centre of mass, which is at `centre` from the moment
    /// reference.
    #[inline]
    pub fn loads(
        &mut self,
        condition: &FlightCondition<'_>,
        centre: &Vector3<f64>,
        limiter: &mut RangeLimiter,
    ) -> [Vector3<f64>; 2] {
        let position = condition.positions[self.control];
        let forward = match &mut self.thrust {
            Thrust::Commanded => position,
            Thrust::Tables {
                altitude,
                mach,
                thrust,
            } => {
                let cells = [
                    limiter.locate(altitude, condition.altitude),
                    limiter.locate(mach, condition.mach),
                ];
                let [idle, military, maximum] = thrust.at(&cells);
                let beyond = position / MILITARY_POWER - 1.0;
                military
                    + beyond
                        * if beyond < 0.0 {
                            military - idle
                        } else {
                            maximum - military
                        }
            }
            Thrust::File { file, loads } => {
                file.evaluate(condition, limiter);
                let [x, y, z, roll, pitch, yaw] =
                    loads.map(|load| load.map_or(0.0, |load| file.get(load)));
                let force = Vector3::new(x, y, z);
                return [force, Vector3::new(roll, pitch, yaw) - centre.cross(&force)];
            }
        };
        [Vector3::new(forward, 0.0, 0.0), Vector3::zeros()]
    }

    pub fn describe(&self) -> String {
        match &self.thrust {
            Thrust::Commanded => "thrust is commanded directly".to_owned(),
            Thrust::Tables { .. } => "thrust from tables of altitude and Mach number".to_owned(),
            Thrust::File { file, .. } => format!("thrust from {}", file.name()),
        }
    }
}
