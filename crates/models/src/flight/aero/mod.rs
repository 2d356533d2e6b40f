//! The aerodynamic coefficients of an aircraft, from one of three sources.

mod file;
mod polynomial;
pub(super) mod tables;

pub use file::{AeroFile, DragAxis};
pub use tables::Tables;

use super::binding::FlightCondition;
use hardloop_numerics::table::{Range, RangeLimiter};

/// The controls that the F-16's two sources read, in the order that they take them.
pub const F16_SURFACES: [&str; 3] = ["elevator", "aileron", "rudder"];

/// The lengths and the area that coefficients refer to.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub area: f64,
    pub span: f64,
    pub chord: f64,
}

/// Forces along, and moments about, the body's axes at the moment reference.
pub struct Coefficients {
    pub force: [f64; 3],
    pub moment: [f64; 3],
}

/// What the F-16's two sources read. Angles are in degrees.
struct AeroInputs {
    alpha: f64,
    beta: f64,
    surfaces: [f64; 3],
    /// Each body rate in radians, times half its reference length, over the speed.
    rates: [f64; 3],
}

impl AeroInputs {
    #[inline]
    fn new(condition: &FlightCondition<'_>, surfaces: [usize; 3], geometry: &Geometry) -> Self {
        // At rest the rates do not matter, as there is no dynamic pressure.
        let half = 0.5 / condition.speed.max(1e-6);
        let ([p, q, r], Geometry { span, chord, .. }) = (condition.rates, geometry);
        Self {
            alpha: condition.alpha.to_degrees(),
            beta: condition.beta.to_degrees(),
            surfaces: surfaces.map(|index| condition.positions[index]),
            rates: [p * span * half, q * chord * half, r * span * half],
        }
    }
}

/// Each `[usize; 3]` says where [`F16_SURFACES`] are among the positions.
#[derive(Clone, Debug)]
pub enum Aerodynamics {
    /// A body in a vacuum.
    None,
    Polynomial([usize; 3]),
    Tables {
        tables: Box<Tables>,
        surfaces: [usize; 3],
        flap: usize,
    },
    File(Box<AeroFile>),
}

impl Aerodynamics {
    #[inline]
    pub fn coefficients(
        &mut self,
        condition: &FlightCondition<'_>,
        geometry: &Geometry,
        limiter: &mut RangeLimiter,
    ) -> Coefficients {
        match self {
            Self::None => Coefficients {
                force: [0.0; 3],
                moment: [0.0; 3],
            },
            Self::Polynomial(surfaces) => {
                polynomial::coefficients(&AeroInputs::new(condition, *surfaces, geometry), limiter)
            }
            Self::Tables {
                tables,
                surfaces,
                flap,
            } => {
                let flow = AeroInputs::new(condition, *surfaces, geometry);
                tables.coefficients(&flow, condition.positions[*flap], limiter)
            }
            Self::File(file) => file.coefficients(condition, limiter),
        }
    }

    /// The angles of attack and of side-slip for which there are data, in degrees.
    pub fn ranges(&self) -> [Range; 2] {
        match self {
            Self::None => [Range::ALL; 2],
            Self::Polynomial(_) => [polynomial::ALPHA, polynomial::BETA],
            Self::Tables { tables, .. } => tables.ranges(),
            Self::File(file) => file.ranges(),
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::None => "no aerodynamics".to_owned(),
            Self::Polynomial(_) => "Morelli's F-16 polynomial, mirrored in side-slip".to_owned(),
            Self::Tables { tables, .. } => tables.describe(),
            Self::File(file) => format!("the aerodynamics of {}", file.name()),
        }
    }
}
