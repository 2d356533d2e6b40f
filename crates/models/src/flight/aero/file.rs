//! The aerodynamics of a DAVE-ML file.

use super::Coefficients;
use crate::flight::{
    binding::{BoundModel, FlightCondition, ScaledVariable},
    units::Quantity,
};
use hardloop_core::input::Result;
use hardloop_numerics::table::{Range, RangeLimiter};

/// What a file's drag coefficient is measured along.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DragAxis {
    /// The airflow.
    Wind,
    /// The part of the airflow that is in the plane of symmetry.
    Stability,
}

impl DragAxis {
    pub const ALL: [(&str, Self); 2] = [("wind", Self::Wind), ("stability", Self::Stability)];
}

#[derive(Clone, Debug)]
pub struct AeroFile {
    file: BoundModel,
    /// X, Y and Z; or drag, Y and lift.
    force: [ScaledVariable; 3],
    moment: [ScaledVariable; 3],
    /// `None` if the forces are along the body's axes.
    drag_axis: Option<DragAxis>,
}

impl AeroFile {
    pub fn new(file: BoundModel, drag_axis: DragAxis) -> Result<Self> {
        let require = |name: &str| file.require(name, Quantity::Ratio);
        let body = |axis| require(&format!("aeroBodyForceCoefficient_{axis}"));
        let moment = |axis| require(&format!("aeroBodyMomentCoefficient_{axis}"));
        let (force, drag_axis) = match (body("X"), require("totalCoefficientOfDrag")) {
            (Err(_), Ok(drag)) => (
                [drag, body("Y")?, require("totalCoefficientOfLift")?],
                Some(drag_axis),
            ),
            (x, _) => ([x?, body("Y")?, body("Z")?], None),
        };
        Ok(Self {
            moment: [moment("Roll")?, moment("Pitch")?, moment("Yaw")?],
            force,
            drag_axis,
            file,
        })
    }

    pub fn name(&self) -> &str {
        self.file.name()
    }

    /// Whether its forces are drag and lift.
    pub fn has_drag(&self) -> bool {
        self.drag_axis.is_some()
    }

    pub fn ranges(&self) -> [Range; 2] {
        ["angleOfAttack", "angleOfSideslip"].map(|name| self.file.range_of(name, Quantity::Angle))
    }

    pub(super) fn coefficients(
        &mut self,
        condition: &FlightCondition<'_>,
        limiter: &mut RangeLimiter,
    ) -> Coefficients {
        self.file.evaluate(condition, limiter);
        let mut force = self.force.map(|reading| self.file.get(reading));
        if let Some(axis) = self.drag_axis {
            let [drag, side, lift] = force;
            let beta = if axis == DragAxis::Wind {
                condition.beta
            } else {
                0.0
            };
            let ((sin, cos), (across, along)) = (condition.alpha.sin_cos(), beta.sin_cos());
            force = [
                lift * sin - drag * along * cos,
                side - drag * across,
                -lift * cos - drag * along * sin,
            ];
        }
        let moment = self.moment.map(|reading| self.file.get(reading));
        Coefficients { force, moment }
    }
}
