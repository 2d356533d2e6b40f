//! Preallocated vectors for the solves, one for each quantity.

/// Nothing here is state: each vector is written before it is read.
pub(super) struct Workspace {
    // By coordinate. Solves are in place, so each holds its right-hand side first.
    pub displacement: Vec<f64>,
    pub velocity_change: Vec<f64>,
    pub acceleration_change: Vec<f64>,
    /// The previous iteration's, in the search for equilibrium.
    pub last_acceleration_change: Vec<f64>,
    /// The acceleration that a unit force gives.
    pub unit_response: Vec<f64>,

    // By constraint row.
    /// Φ after a Newton iteration, to first order.
    pub predicted_error: Vec<f64>,
    /// The first derivative of Φ.
    pub error_rate: Vec<f64>,
    /// The second derivative of Φ.
    pub error_acceleration: Vec<f64>,
    /// What `Jᵀ` maps to a generalised force.
    pub constraint_force: Vec<f64>,
}

impl Workspace {
    pub fn new(coordinates: usize, rows: usize) -> Self {
        Self {
            displacement: vec![0.0; coordinates],
            velocity_change: vec![0.0; coordinates],
            acceleration_change: vec![0.0; coordinates],
            last_acceleration_change: vec![0.0; coordinates],
            unit_response: vec![0.0; coordinates],
            predicted_error: vec![0.0; rows],
            error_rate: vec![0.0; rows],
            error_acceleration: vec![0.0; rows],
            constraint_force: vec![0.0; rows],
        }
    }
}

/// The level at which a constraint error is corrected.
#[derive(Clone, Copy)]
pub(super) enum KinematicLevel {
    Position,
    Velocity,
    Acceleration,
}

impl Workspace {
    /// The constraint error at `level`, `constraint_force`, and the correction at `level`.
    #[inline(always)]
    pub fn at_level<'a>(
        &'a mut self,
        level: KinematicLevel,
        position_error: &'a [f64],
    ) -> (&'a [f64], &'a mut [f64], &'a mut [f64]) {
        let (error, correction) = match level {
            KinematicLevel::Position => (position_error, &mut self.displacement),
            KinematicLevel::Velocity => (&self.error_rate[..], &mut self.velocity_change),
            KinematicLevel::Acceleration => {
                (&self.error_acceleration[..], &mut self.acceleration_change)
            }
        };
        (error, &mut self.constraint_force, correction)
    }
}
