//! Moves a mechanism to given values and rates of its independent coordinates.

use super::{MAX_ITERATIONS, System, Trouble, add, largest};
use crate::multibody::{
    coordinates::Coupling,
    measure::{Gauge, Reading},
};
use hardloop_numerics::{geometry::Vec3, linalg::Solver};

/// With every coordinate held, mass only settles idle rotations, so it can weigh even less.
const FIRMNESS: f64 = 100.0;
/// An error of this many link sizes is not worth a solve.
const NEGLIGIBLE: f64 = 1e-12;
/// Factors serve until the mechanism has moved this many link sizes from them.
const STALE: f64 = 1e-3;
/// The longest turn at a time, in radians. A longer one could reach another branch of a linkage.
const LONGEST_TURN: f64 = 0.3;

/// How closely the targets are reached.
#[derive(Clone, Copy)]
pub(in crate::multibody) enum Precision {
    /// Enough to take finite differences.
    Fine,
    /// Enough for a step, which closes the joints again.
    Coarse,
}

impl Precision {
    /// The error that a solve may leave in the positions, and in the velocities, in link sizes.
    fn left_over(self) -> [f64; 2] {
        match self {
            Self::Fine => [1e-11; 2],
            Self::Coarse => [1e-6, 1e-5],
        }
    }
}

/// An independent coordinate, held as if by one more constraint.
pub(in crate::multibody) struct Pin {
    pub gauge: Gauge,
    /// The value, or the rate, to reach.
    pub target: f64,
    /// The metres in one unit of the coordinate.
    scale: f64,
    value: f64,
    coupling: Coupling,
}

impl Pin {
    /// The system's matrix must have room for `links`.
    pub fn new(gauge: Gauge, links: [usize; 2], system: &System) -> Self {
        let coupling = Coupling::new(
            links,
            &system.equations.coordinates.blocks(links),
            &system.matrix,
        );
        let scale = gauge.measure.scale(system.equations.size);
        Self {
            gauge,
            target: 0.0,
            scale,
            value: 0.0,
            coupling,
        }
    }

    /// The error in value to cancel in one move.
    fn shortfall(&self) -> f64 {
        let error = self.value - self.target;
        if self.gauge.measure.is_angle() {
            error.clamp(-LONGEST_TURN, LONGEST_TURN)
        } else {
            error
        }
    }

    pub fn links(&self) -> [usize; 2] {
        self.coupling.links
    }

    /// The coordinate's rate, after [`Pinning::hold`].
    pub fn rate(&self, system: &System) -> f64 {
        self.coupling.multiply(&system.velocity).0[0]
    }

    /// The coordinate at the located state.
    pub fn read(&self, system: &System) -> Reading {
        let links = system.equations.coordinates.links();
        self.gauge.read(self.links().map(|link| &links[link]))
    }
}

/// The pins, and the factors of the matrix that holds them.
pub(in crate::multibody) struct Pinning {
    pub pins: Vec<Pin>,
    solver: Box<dyn Solver>,
    /// How far the mechanism has moved since the factorisation.
    moved: f64,
}

impl Pinning {
    pub fn new(pins: Vec<Pin>, solver: Box<dyn Solver>) -> Self {
        Self {
            pins,
            solver,
            moved: f64::INFINITY,
        }
    }

    /// Reads every pin at the system's state, and makes that its target.
    pub fn hold(&mut self, system: &mut System) {
        self.moved = f64::INFINITY;
        self.evaluate(system);
        self.pins.iter_mut().for_each(|pin| pin.target = pin.value);
    }

    fn evaluate(&mut self, system: &mut System) {
        system.constrain();
        for pin in &mut self.pins {
            let reading = pin.read(system);
            (pin.value, pin.gauge.last) = (reading.value, reading.value);
            system
                .equations
                .coordinates
                .fill(&[reading.gradient], &mut pin.coupling);
        }
    }

    /// Sets the system's `change` to what cancels its `rows` and each pin's `error`. Returns
    /// false, and does nothing, if they are all negligible.
    fn solve(
        &mut self,
        system: &mut System,
        error: impl Fn(&Pin, &System) -> f64,
    ) -> Result<bool, Trouble> {
        let (size, weight) = (system.equations.size, FIRMNESS * system.weight);
        let mut worst = largest(&system.rows);
        system.change.fill(0.0);
        for pin in &self.pins {
            let error = error(pin, system) * pin.scale;
            worst = worst.max(error.abs());
            pin.coupling
                .add_transposed(Vec3::X * (-weight * pin.scale * error), &mut system.change);
        }
        if worst <= NEGLIGIBLE * size {
            return Ok(false);
        }
        if self.moved > STALE * size {
            system
                .equations
                .assemble(weight, system.matrix.values_mut());
            for pin in &self.pins {
                let weights = [weight * pin.scale * pin.scale, 0.0, 0.0];
                pin.coupling.add_normal(weights, system.matrix.values_mut());
            }
            self.solver.factor(&system.matrix)?;
            self.moved = 0.0;
        }
        system.rows.iter_mut().for_each(|row| *row *= -weight);
        system
            .equations
            .add_transposed(&system.rows, &mut system.change);
        self.solver.solve(&mut system.change)?;
        Ok(true)
    }

    /// A solve leaves a share of its `change` that is about how far the factors are out of date.
    fn is_last(&self, change: f64, size: f64, left_over: f64) -> bool {
        change * (self.moved / size).max(1e-7) <= left_over * size
    }

    /// After [`Self::hold`], moves the positions until each pin has its target value.
    pub fn reach_values(
        &mut self,
        system: &mut System,
        precision: Precision,
    ) -> Result<(), Trouble> {
        let size = system.equations.size;
        for _ in 0..4 * MAX_ITERATIONS {
            system.rows.copy_from_slice(&system.equations.error);
            if !self.solve(system, |pin, _| pin.shortfall())? {
                return Ok(());
            }
            let travel = largest(&system.change);
            system.equations.coordinates.displace(&system.change, 1.0);
            system.moved();
            self.moved += travel;
            self.evaluate(system);
            if self.is_last(travel, size, precision.left_over()[0]) {
                return system.check_closed(super::BROKEN);
            }
        }
        Err(Trouble::NotConverged)
    }

    /// After [`Self::reach_values`], changes the velocities until each pin has its target rate.
    pub fn reach_rates(
        &mut self,
        system: &mut System,
        precision: Precision,
    ) -> Result<(), Trouble> {
        for _ in 0..MAX_ITERATIONS {
            system
                .equations
                .error_rate(&system.velocity, 0.0, &mut system.rows);
            let error = |pin: &Pin, system: &System| pin.rate(system) - pin.target;
            if !self.solve(system, error)? {
                break;
            }
            add(&mut system.velocity, &system.change);
            system.moved();
            if self.is_last(
                largest(&system.change),
                system.equations.size,
                precision.left_over()[1],
            ) {
                break;
            }
        }
        Ok(())
    }
}
