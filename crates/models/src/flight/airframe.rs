//! The equations of motion of a rigid aircraft over a flat earth that does not turn.

use nalgebra::{Matrix3, Quaternion, Vector3};

use super::{
    aero::{Aerodynamics, Geometry},
    atmosphere::{Air, Atmosphere},
    binding::FlightCondition,
    control::{Control, Flap},
    engine::Engine,
    state::{self, AIRFLOW, ALTITUDE, CLASSICAL, POSITIONS, RATES, VELOCITY, put, triple},
    units::{Quantity, Units},
};
use hardloop_numerics::table::RangeLimiter;

#[derive(Clone, Debug)]
pub struct MassProperties {
    pub mass: f64,
    pub inertia: Matrix3<f64>,
    pub inverse_inertia: Matrix3<f64>,
    /// The centre of mass, from the moment reference, in the body's axes.
    pub centre: Vector3<f64>,
}

#[derive(Clone, Debug)]
pub struct Environment {
    pub atmosphere: Atmosphere,
    /// At sea level.
    pub gravity: f64,
    /// If it is given, gravity falls with the square of the distance from the earth's centre.
    pub earth_radius: Option<f64>,
}

/// What a model file describes.
#[derive(Clone, Debug)]
pub struct Airframe {
    pub units: Units,
    pub body: MassProperties,
    pub geometry: Geometry,
    pub aerodynamics: Aerodynamics,
    pub engine: Option<Engine>,
    /// Each has a position in the state. The flap's two states follow them.
    pub controls: Vec<Control>,
    pub flap: Option<Flap>,
    pub environment: Environment,
    /// Whether tables go on beyond their ends, instead of holding.
    pub extrapolates: bool,
    /// Where sensors are, from the moment reference.
    pub points: Vec<(String, Vector3<f64>)>,
}

/// The motion of the air, which is held through a step.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wind {
    /// North, east and down.
    pub steady: Vector3<f64>,
    /// In the body's axes.
    pub gust: Vector3<f64>,
    pub gust_rates: Vector3<f64>,
}

/// The air data and other intermediate results of evaluating a state.
#[derive(Clone, Copy, Debug, Default)]
pub struct AirData {
    pub rotation: Matrix3<f64>,
    pub air: Air,
    /// Through the air, in the body's axes.
    pub air_velocity: Vector3<f64>,
    pub speed: f64,
    pub alpha: f64,
    pub beta: f64,
    pub mach: f64,
    pub dynamic_pressure: f64,
    pub thrust: f64,
    /// What an accelerometer at the centre of mass reads.
    pub specific_force: Vector3<f64>,
    pub is_out_of_range: bool,
}

impl Airframe {
    /// The name and the quantity of each classical state.
    pub fn states(&self) -> Vec<(&str, Quantity)> {
        let positions =
            (self.controls.iter()).map(|control| (&*control.position.0, control.position.1));
        let flap = self.flap.iter().flat_map(|_| ["flap", "flap_filter"]);
        let flap = flap.map(|name| (name, Quantity::Angle));
        CLASSICAL.into_iter().chain(positions).chain(flap).collect()
    }

    /// Writes the derivative of an integrated state.
    pub fn evaluate(
        &mut self,
        state: &[f64],
        commands: &[f64],
        wind: &Wind,
        rates: &mut [f64],
    ) -> AirData {
        let (velocity, spin) = (triple(state, VELOCITY), triple(state, RATES));
        let rotation = state::rotation(state);
        let air = self.environment.atmosphere.at(state[ALTITUDE]);
        let air_velocity = velocity - rotation.tr_mul(&wind.steady) - wind.gust;
        let [speed, alpha, beta] = state::airflow(air_velocity);
        let condition = FlightCondition {
            altitude: state[ALTITUDE],
            speed,
            alpha,
            beta,
            mach: speed / air.sound_speed,
            dynamic_pressure: 0.5 * air.density * speed * speed,
            rates: (spin - wind.gust_rates).into(),
            positions: &state[POSITIONS..],
        };

        let mut limiter = RangeLimiter::new(self.extrapolates);
        let [mut force, mut moment] = self.aerodynamic_loads(&condition, &mut limiter);
        let (mut momentum, mut thrust) = (self.body.inertia * spin, 0.0);
        if let Some(engine) = &mut self.engine {
            let [push, twist] = engine.loads(&condition, &self.body.centre, &mut limiter);
            (force, moment, thrust) = (force + push, moment + twist, push.x);
            momentum.x += engine.momentum;
        }

        let specific_force = force * self.body.mass.recip();
        let gravity = self.gravity(state[ALTITUDE]) * rotation.row(2).transpose();
        let travel = rotation * velocity;
        put(rates, 0, Vector3::new(travel.x, travel.y, -travel.z));
        state::put_attitude(
            rates,
            state::attitude(state) * Quaternion::from_imag(0.5 * spin),
        );
        put(
            rates,
            VELOCITY,
            specific_force + gravity - spin.cross(&velocity),
        );
        put(
            rates,
            RATES,
            self.body.inverse_inertia * (moment - spin.cross(&momentum)),
        );
        self.move_controls(&condition, &air, commands, &mut rates[POSITIONS..]);
        AirData {
            rotation,
            air,
            air_velocity,
            speed,
            alpha,
            beta,
            mach: condition.mach,
            dynamic_pressure: condition.dynamic_pressure,
            thrust,
            specific_force,
            is_out_of_range: limiter.is_exceeded,
        }
    }

    /// The derivative of a classical state in still air. It allocates.
    pub fn classical_rates(&mut self, classical: &[f64], commands: &[f64]) -> (Vec<f64>, AirData) {
        let state = state::from_classical(classical);
        let mut rates = vec![0.0; state.len()];
        let situation = self.evaluate(&state, commands, &Wind::default(), &mut rates);
        (state::classical_rates(classical, &state, &rates), situation)
    }

    /// The classical state in which the controls and the flap have come to rest.
    pub fn settled(&self, motion: &[f64], commands: &[f64]) -> Vec<f64> {
        let mut classical = motion[..CLASSICAL.len()].to_vec();
        let controls = self.controls.iter().zip(commands);
        classical.extend(controls.map(|(control, &command)| control.settled(command)));
        if let Some(flap) = &self.flap {
            let air = self.environment.atmosphere.at(motion[ALTITUDE]);
            let (speed, alpha) = (motion[AIRFLOW], motion[AIRFLOW + 1].to_degrees());
            let ratio = 0.5 * air.density * speed * speed / air.pressure;
            classical.extend([flap.settled(alpha, ratio), alpha]);
        }
        classical
    }

    /// The force, and its moment about the centre of mass.
    #[inline]
    fn aerodynamic_loads(
        &mut self,
        condition: &FlightCondition<'_>,
        limiter: &mut RangeLimiter,
    ) -> [Vector3<f64>; 2] {
        let coefficients = (self.aerodynamics).coefficients(condition, &self.geometry, limiter);
        let Geometry { area, span, chord } = self.geometry;
        let scale = condition.dynamic_pressure * area;
        let force = scale * Vector3::from(coefficients.force);
        let arms = scale * Vector3::new(span, chord, span);
        let moment = arms.component_mul(&Vector3::from(coefficients.moment));
        [force, moment - self.body.centre.cross(&force)]
    }

    #[inline]
    fn gravity(&self, altitude: f64) -> f64 {
        let Environment {
            gravity,
            earth_radius,
            ..
        } = self.environment;
        earth_radius.map_or(gravity, |radius| {
            gravity * (radius / (radius + altitude)).powi(2)
        })
    }

    #[inline]
    fn move_controls(
        &self,
        condition: &FlightCondition<'_>,
        air: &Air,
        commands: &[f64],
        rates: &mut [f64],
    ) {
        let given = commands.iter().zip(condition.positions);
        for ((rate, control), (&command, &position)) in
            rates.iter_mut().zip(&self.controls).zip(given)
        {
            *rate = control.rate(command, position);
        }
        if let (Some(flap), Some(&own), Some(rates)) = (
            &self.flap,
            condition.positions.last_chunk(),
            rates.last_chunk_mut(),
        ) {
            let ratio = condition.dynamic_pressure / air.pressure;
            *rates = flap.rates(condition.alpha.to_degrees(), ratio, own);
        }
    }
}
