//! What can be read from an aircraft. Angles are in degrees.

use nalgebra::Vector3;

use super::{
    airframe::{AirData, Airframe, Wind},
    atmosphere::pitot_ratio,
    state::{self, AIRFLOW, ATTITUDE, CLASSICAL, POSITIONS, RATES, VELOCITY, triple},
    units::{Quantity, STANDARD_GRAVITY},
};

/// A state and its air data, from which outputs are computed.
pub struct OutputContext<'a> {
    pub airframe: &'a Airframe,
    pub state: &'a [f64],
    pub rates: &'a [f64],
    pub now: &'a AirData,
    pub wind: &'a Wind,
    /// Roll, pitch and yaw, if an output [needs them](Reading::needs_angles).
    pub angles: Vector3<f64>,
    /// The same, with whole turns counted.
    pub unwrapped: Vector3<f64>,
}

/// A `usize` alone is an axis, unless it says otherwise.
#[derive(Clone, Copy, Debug)]
pub enum OutputKind {
    Constant(f64),
    /// By its index in the integrated state.
    State(usize),
    Angle(usize),
    Unwrapped(usize),
    AngleRate(usize),
    BodyRate(usize),
    Velocity(usize),
    Gust(usize),
    /// An accelerometer at this place from the centre of mass.
    SpecificForce(Vector3<f64>, usize),
    /// A vane at this place: 1 for α, 2 for β.
    Vane(Vector3<f64>, usize),
    Other(fn(&OutputContext<'_>) -> f64),
}

type Named = (&'static str, Quantity, fn(&OutputContext<'_>) -> f64);

/// Speed, α and β come first.
const DERIVED_OUTPUTS: &[Named] = &[
    ("speed", Quantity::Speed, |view| view.now.speed),
    ("alpha", Quantity::Angle, |view| view.now.alpha.to_degrees()),
    ("beta", Quantity::Angle, |view| view.now.beta.to_degrees()),
    ("climb_rate", Quantity::Speed, |view| view.rates[2]),
    ("flight_path", Quantity::Angle, |view| {
        view.rates[2].atan2(view.ground_speed()).to_degrees()
    }),
    ("ground_speed", Quantity::Speed, |view| view.ground_speed()),
    ("mach", Quantity::Ratio, |view| view.now.mach),
    ("calibrated_speed", Quantity::Speed, |view| {
        (view.airframe.environment.atmosphere).calibrated_speed(view.impact_pressure())
    }),
    ("dynamic_pressure", Quantity::Pressure, |view| {
        view.now.dynamic_pressure
    }),
    ("impact_pressure", Quantity::Pressure, |view| {
        view.impact_pressure()
    }),
    ("static_pressure", Quantity::Pressure, |view| {
        view.now.air.pressure
    }),
    ("temperature", Quantity::Temperature, |view| {
        view.now.air.temperature
    }),
    ("total_temperature", Quantity::Temperature, |view| {
        view.now.air.temperature * (1.0 + 0.2 * view.now.mach.powi(2))
    }),
    ("density", Quantity::Density, |view| view.now.air.density),
    ("load_factor", Quantity::Ratio, |view| {
        let size = view.airframe.units.size(Quantity::Acceleration);
        -view.now.specific_force.z * size / STANDARD_GRAVITY
    }),
    ("thrust", Quantity::Force, |view| view.now.thrust),
    ("out_of_range", Quantity::Ratio, |view| {
        f64::from(view.now.is_out_of_range)
    }),
];

impl OutputKind {
    pub fn needs_angles(self) -> bool {
        matches!(
            self,
            Self::Angle(_) | Self::Unwrapped(_) | Self::AngleRate(_)
        )
    }
}

impl OutputContext<'_> {
    #[inline]
    pub fn read(&self, reading: &OutputKind) -> f64 {
        match *reading {
            OutputKind::Constant(value) => value,
            OutputKind::State(index) => self.state[index],
            OutputKind::Angle(axis) => self.angles[axis].to_degrees(),
            OutputKind::Unwrapped(axis) => self.unwrapped[axis].to_degrees(),
            OutputKind::AngleRate(axis) => self.angle_rates()[axis].to_degrees(),
            OutputKind::BodyRate(axis) => self.state[RATES + axis].to_degrees(),
            OutputKind::Velocity(axis) => self.rates[axis] * [1.0, 1.0, -1.0][axis],
            OutputKind::Gust(axis) => self.wind.gust[axis],
            OutputKind::SpecificForce(arm, axis) => self.specific_force(&arm)[axis],
            OutputKind::Vane(arm, which) => self.airflow(&arm)[which].to_degrees(),
            OutputKind::Other(read) => read(self),
        }
    }

    /// Inlined, its sines are hoisted out of the loop over outputs and paid for by every rig.
    #[inline(never)]
    fn angle_rates(&self) -> Vector3<f64> {
        state::euler_rates(self.angles, triple(self.state, RATES))
    }

    fn specific_force(&self, arm: &Vector3<f64>) -> Vector3<f64> {
        let spin = triple(self.state, RATES);
        self.now.specific_force
            + triple(self.rates, RATES).cross(arm)
            + spin.cross(&spin.cross(arm))
    }

    fn airflow(&self, arm: &Vector3<f64>) -> [f64; 3] {
        let spin = triple(self.state, RATES) - self.wind.gust_rates;
        state::airflow(self.now.air_velocity + spin.cross(arm))
    }

    fn ground_speed(&self) -> f64 {
        self.rates[0].hypot(self.rates[1])
    }

    fn impact_pressure(&self) -> f64 {
        self.now.air.pressure * (pitot_ratio(self.now.mach) - 1.0)
    }
}

#[derive(Clone, Debug)]
pub struct OutputEntry {
    pub name: String,
    pub quantity: Quantity,
    pub reading: OutputKind,
}

#[derive(Default)]
struct OutputCatalogue(Vec<OutputEntry>);

impl OutputCatalogue {
    fn add(&mut self, name: impl Into<String>, quantity: Quantity, reading: OutputKind) {
        let name = name.into();
        if self.0.iter().all(|offer| offer.name != name) {
            self.0.push(OutputEntry {
                name,
                quantity,
                reading,
            });
        }
    }

    /// One output for each of the `axes`, which spaces separate, in place of the `*` in `name`.
    fn add_axes(
        &mut self,
        name: &str,
        axes: &str,
        quantity: Quantity,
        reading: impl Fn(usize) -> OutputKind,
    ) {
        for (index, axis) in axes.split(' ').enumerate() {
            self.add(name.replace('*', axis), quantity, reading(index));
        }
    }

    fn add_accelerometer(&mut self, prefix: &str, arm: Vector3<f64>) {
        let name = format!("{prefix}specific_force.*");
        self.add_axes(&name, "x y z", Quantity::Acceleration, |axis| {
            OutputKind::SpecificForce(arm, axis)
        });
    }
}

/// Whether a control or a point of this name would hide an output.
pub fn is_taken(name: &str) -> bool {
    let others = "u v w velocity gust specific_force trim flap flap_filter power throttle turbulence \
                  wind_north wind_east wind_down";
    let mut names = (CLASSICAL.iter().map(|named| named.0))
        .chain(DERIVED_OUTPUTS.iter().map(|named| named.0))
        .chain(others.split(' '));
    names.any(|taken| taken == name)
}

/// Every output of an aircraft that starts from this classical state and these commands.
pub fn catalogue(airframe: &Airframe, start: &[f64], commands: &[f64]) -> Vec<OutputEntry> {
    let mut catalogue = OutputCatalogue::default();
    let others = |catalogue: &mut OutputCatalogue, named: &[Named]| {
        for &(name, quantity, read) in named {
            catalogue.add(name, quantity, OutputKind::Other(read));
        }
    };
    catalogue.add_axes(
        "*",
        "north east altitude",
        Quantity::Length,
        OutputKind::State,
    );
    catalogue.add_axes("*", "roll pitch yaw", Quantity::Angle, OutputKind::Angle);
    others(&mut catalogue, &DERIVED_OUTPUTS[..3]);
    catalogue.add_axes("*", "p q r", Quantity::AngularRate, OutputKind::BodyRate);
    let states = airframe.states();
    for (index, &(name, quantity)) in states[CLASSICAL.len()..].iter().enumerate() {
        catalogue.add(name, quantity, OutputKind::State(POSITIONS + index));
    }
    catalogue.add_axes("*", "u v w", Quantity::Speed, |axis| {
        OutputKind::State(VELOCITY + axis)
    });
    catalogue.add_axes(
        "velocity.*",
        "north east down",
        Quantity::Speed,
        OutputKind::Velocity,
    );
    catalogue.add_axes(
        "*.rate",
        "roll pitch yaw",
        Quantity::AngularRate,
        OutputKind::AngleRate,
    );
    catalogue.add_axes("*.unwrapped", "roll yaw", Quantity::Angle, |at| {
        OutputKind::Unwrapped(2 * at)
    });
    others(&mut catalogue, &DERIVED_OUTPUTS[3..]);
    catalogue.add_axes("gust.*", "u v w", Quantity::Speed, OutputKind::Gust);
    catalogue.add_accelerometer("", Vector3::zeros());
    for (name, at) in &airframe.points {
        let arm = at - airframe.body.centre;
        catalogue.add_accelerometer(&format!("{name}."), arm);
        let vane = |at| OutputKind::Vane(arm, 1 + at);
        catalogue.add_axes(&format!("{name}.*"), "alpha beta", Quantity::Angle, vane);
    }
    for (control, &command) in airframe.controls.iter().zip(commands) {
        let (name, quantity) = &control.command;
        catalogue.add(
            format!("trim.{name}"),
            *quantity,
            OutputKind::Constant(command),
        );
    }
    for (index, (name, quantity)) in CLASSICAL.into_iter().enumerate().skip(ATTITUDE - 1) {
        let is_angular = index >= ATTITUDE && index != AIRFLOW;
        let value = if is_angular {
            start[index].to_degrees()
        } else {
            start[index]
        };
        catalogue.add(
            format!("trim.{name}"),
            quantity,
            OutputKind::Constant(value),
        );
    }
    catalogue.0
}
