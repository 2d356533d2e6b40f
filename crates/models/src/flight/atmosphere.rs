//! The air at an altitude.

use super::units::{Quantity, STANDARD_GRAVITY, Units};

const HEAT_RATIO: f64 = 1.4;
/// Of dry air, in J/(kg K), from the 1976 standard's gas constant and molar mass.
const GAS_CONSTANT: f64 = 8314.32 / 28.9644;
const SEA_LEVEL_PRESSURE: f64 = 101_325.0;
const SEA_LEVEL_TEMPERATURE: f64 = 288.15;
/// The radius that turns an altitude into a geopotential one, in metres.
const EARTH_RADIUS: f64 = 6_356_766.0;
/// The geopotential altitude at which each layer begins, in metres, and its gradient in K/m.
const LAYERS: [(f64, f64); 8] = [
    (0.0, -0.0065),
    (11_000.0, 0.0),
    (20_000.0, 0.001),
    (32_000.0, 0.0028),
    (47_000.0, 0.0),
    (51_000.0, -0.0028),
    (71_000.0, -0.002),
    (84_852.0, 0.0),
];

#[derive(Clone, Copy, Debug, Default)]
pub struct Air {
    pub density: f64,
    pub pressure: f64,
    pub temperature: f64,
    pub sound_speed: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The U.S. Standard Atmosphere, 1976.
    Standard,
    /// The fit that the published F-16 trims use.
    F16,
}

impl Kind {
    pub const ALL: [(&str, Self); 2] = [("us1976", Self::Standard), ("f16", Self::F16)];
}

#[derive(Clone, Copy, Debug)]
struct Layer {
    base: f64,
    gradient: f64,
    temperature: f64,
    pressure: f64,
}

impl Layer {
    /// The temperature and the pressure at a geopotential altitude.
    fn at(&self, altitude: f64) -> (f64, f64) {
        const LAPSE: f64 = STANDARD_GRAVITY / GAS_CONSTANT;
        let rise = altitude - self.base;
        let temperature = self.temperature + self.gradient * rise;
        let ratio = if self.gradient == 0.0 {
            (-LAPSE * rise / temperature).exp()
        } else {
            (self.temperature / temperature).powf(LAPSE / self.gradient)
        };
        (temperature, self.pressure * ratio)
    }
}

/// An atmosphere in an aircraft's units.
#[derive(Clone, Debug)]
pub struct Atmosphere {
    pub kind: Kind,
    units: Units,
    layers: [Layer; LAYERS.len()],
    /// From the units of this kind's formulas to the aircraft's.
    scale: Air,
}

impl Atmosphere {
    pub fn new(kind: Kind, units: Units) -> Self {
        let mut below = Layer {
            base: 0.0,
            gradient: 0.0,
            temperature: SEA_LEVEL_TEMPERATURE,
            pressure: SEA_LEVEL_PRESSURE,
        };
        let layers = LAYERS.map(|(base, gradient)| {
            let (temperature, pressure) = below.at(base);
            below = Layer {
                base,
                gradient,
                temperature,
                pressure,
            };
            below
        });
        let own = if kind == Kind::F16 {
            Units::Us
        } else {
            Units::Si
        };
        let factor = |quantity| own.size(quantity) / units.size(quantity);
        let scale = Air {
            density: factor(Quantity::Density),
            pressure: factor(Quantity::Pressure),
            temperature: factor(Quantity::Temperature),
            sound_speed: factor(Quantity::Speed),
        };
        Self {
            kind,
            units,
            layers,
            scale,
        }
    }

    #[inline]
    pub fn at(&self, altitude: f64) -> Air {
        // Lengths scale as speeds do.
        let altitude = altitude / self.scale.sound_speed;
        let air = match self.kind {
            Kind::Standard => self.standard(altitude),
            Kind::F16 => f16(altitude),
        };
        Air {
            density: air.density * self.scale.density,
            pressure: air.pressure * self.scale.pressure,
            temperature: air.temperature * self.scale.temperature,
            sound_speed: air.sound_speed * self.scale.sound_speed,
        }
    }

    /// The least and the greatest altitude that it describes, in whole units.
    pub fn altitudes(&self) -> [f64; 2] {
        let own = match self.kind {
            Kind::Standard => [-5_000.0, 86_000.0],
            // The fit's density ends a little higher.
            Kind::F16 => [-16_000.0, 140_000.0],
        };
        own.map(|altitude| (altitude * self.scale.sound_speed).round())
    }

    /// The speed that gives this impact pressure at standard sea level.
    pub fn calibrated_speed(&self, impact_pressure: f64) -> f64 {
        let impact = impact_pressure * self.units.size(Quantity::Pressure);
        let ratio = 1.0 + impact / SEA_LEVEL_PRESSURE;
        let mut mach = (5.0 * (ratio.powf(1.0 / 3.5) - 1.0)).sqrt();
        if mach > 1.0 {
            // The shock's formula has no inverse, but this halves the error at least.
            for _ in 0..40 {
                mach *= (ratio / pitot_ratio(mach)).sqrt();
            }
        }
        mach * sound_speed(SEA_LEVEL_TEMPERATURE) / self.units.size(Quantity::Speed)
    }

    fn standard(&self, altitude: f64) -> Air {
        let altitude = altitude * EARTH_RADIUS / (EARTH_RADIUS + altitude);
        let layer = self.layers[1..].partition_point(|layer| layer.base <= altitude);
        let (temperature, pressure) = self.layers[layer].at(altitude);
        Air {
            density: pressure / (GAS_CONSTANT * temperature),
            pressure,
            temperature,
            sound_speed: sound_speed(temperature),
        }
    }
}

fn sound_speed(kelvins: f64) -> f64 {
    (HEAT_RATIO * GAS_CONSTANT * kelvins).sqrt()
}

#[inline]
fn f16(feet: f64) -> Air {
    let factor = 1.0 - 0.703e-5 * feet;
    let temperature = if feet >= 35_000.0 {
        390.0
    } else {
        519.0 * factor
    };
    let density = 0.002_377 * factor.powf(4.14);
    Air {
        density,
        pressure: 1715.0 * density * temperature,
        temperature,
        sound_speed: (HEAT_RATIO * 1716.3 * temperature).sqrt(),
    }
}

/// What a pitot tube reads, over the static pressure. Above Mach 1 it is behind a normal shock.
pub fn pitot_ratio(mach: f64) -> f64 {
    let square = mach * mach;
    if mach <= 1.0 {
        (1.0 + 0.2 * square).powf(3.5)
    } else {
        (1.2 * square).powf(3.5) * (6.0 / (7.0 * square - 1.0)).powf(2.5)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_close(found: f64, published: f64) {
        assert!(
            (found / published - 1.0).abs() < 5e-5,
            "{found} for {published}"
        );
    }

    #[test]
    fn the_standard_atmosphere_matches_its_tables() {
        let atmosphere = Atmosphere::new(Kind::Standard, Units::Si);
        for (altitude, temperature, pressure, density) in [
            (0.0, 288.15, 101_325.0, 1.225),
            (10_000.0, 223.252, 26_500.0, 0.413_51),
            (20_000.0, 216.65, 5529.3, 0.088_910),
            (30_000.0, 226.509, 1197.0, 0.018_410),
            (50_000.0, 270.65, 79.779, 1.0269e-3),
            (70_000.0, 219.585, 5.2209, 8.2829e-5),
        ] {
            let air = atmosphere.at(altitude);
            assert_close(air.temperature, temperature);
            assert_close(air.pressure, pressure);
            assert_close(air.density, density);
        }
    }

    #[test]
    fn the_f16_atmosphere_gives_the_published_air_data() {
        let air = Atmosphere::new(Kind::F16, Units::Us).at(15_000.0);
        assert_close(500.0 / air.sound_speed, 0.473_39);
        assert_close(0.5 * air.density * 500.0 * 500.0, 187.319_21);
        assert_close(air.pressure, 1_193.186_72);
    }

    #[test]
    fn calibrated_speed_is_true_speed_at_sea_level() {
        assert_close(pitot_ratio(2.0), 5.6404);
        let atmosphere = Atmosphere::new(Kind::Standard, Units::Us);
        let air = atmosphere.at(0.0);
        for mach in [0.3, 0.99, 1.05, 2.5] {
            let impact = air.pressure * (pitot_ratio(mach) - 1.0);
            assert_close(atmosphere.calibrated_speed(impact), mach * air.sound_speed);
        }
    }
}
