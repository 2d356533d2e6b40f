//! Conversion between units, in the spellings that DBC files use.

use std::f64::consts::{PI, TAU};

/// Turns a value in one unit into another: `value * scale + offset`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conversion {
    /// The factor.
    pub scale: f64,
    /// What is added after it.
    pub offset: f64,
}

impl Conversion {
    /// Changes nothing.
    pub const IDENTITY: Self = Self {
        scale: 1.0,
        offset: 0.0,
    };

    /// The converted value.
    #[inline]
    pub fn apply(self, value: f64) -> f64 {
        value * self.scale + self.offset
    }
}

const DEGREE: f64 = PI / 180.0;
const GRAVITY: f64 = 9.806_65;
const POUND: f64 = 0.453_592_37;
const FOOT: f64 = 0.3048;

/// The SI unit, the size in it, and the spellings after [`normalise`], split by spaces.
/// Case is ignored unless a spelling matches exactly, which tells `mPa` from `MPa`.
const UNITS: &[(&str, f64, &str)] = &[
    ("m", 1.0, "m meter meters metre metres"),
    ("m", 1e-6, "um"),
    ("m", 1e-3, "mm millimeter"),
    ("m", 1e-2, "cm centimeter"),
    ("m", 1e3, "km kilometer"),
    ("m", FOOT, "ft feet"),
    ("m", FOOT / 12.0, "in inch"),
    ("m", 5280.0 * FOOT, "mi mile miles"),
    ("m/s", 1.0, "m/s m/sec mps MeterPerSecon"),
    ("m/s", 1e-3, "mm/s"),
    ("m/s", 1e-2, "cm/s"),
    ("m/s", 1.0 / 3.6, "km/h kph kmh km/hr kmph KiloMeterPerHour"),
    ("m/s", 5280.0 * FOOT / 3600.0, "mph mi/h"),
    ("m/s", FOOT, "ft/s"),
    ("m/s", 1852.0 / 3600.0, "kt knot knots"),
    (
        "m/s2",
        1.0,
        "m/s2 m/s/s m/ss m/sec2 mps2 MeterPerSeconSquar",
    ),
    ("m/s2", GRAVITY, "g G"),
    ("m/s2", FOOT, "ft/s2"),
    ("rad", 1.0, "rad radian radians"),
    ("rad", 1e-3, "mrad"),
    ("rad", DEGREE, "deg degree degrees grad DegreOfArc"),
    ("rad/s", 1.0, "rad/s rad/sec"),
    (
        "rad/s",
        DEGREE,
        "deg/s deg/sec degrees/s grad/s DegreOfArcPerSecon",
    ),
    (
        "rad/s",
        TAU / 60.0,
        "rpm 1/min /min u/min r/min rev/min MinutInver",
    ),
    ("rad/s2", 1.0, "rad/s2 rad/s/s"),
    ("rad/s2", DEGREE, "deg/s2 deg/s/s"),
    ("s", 1.0, "s sec second seconds Secon"),
    ("s", 1e-3, "ms msec millis millisecond milliseconds"),
    ("s", 1e-6, "us usec microsecond microseconds"),
    ("s", 1e-9, "ns nsec nanosecond nanoseconds"),
    ("s", 60.0, "min minutes minute Minut"),
    ("s", 3600.0, "h hr hours hour"),
    ("kg", 1.0, "kg"),
    ("kg", POUND, "lb"),
    ("kg", POUND * GRAVITY / FOOT, "slug"),
    ("kg/m3", 1.0, "kg/m3"),
    (
        "kg/m3",
        POUND * GRAVITY / (FOOT * FOOT * FOOT * FOOT),
        "slug/ft3",
    ),
    ("N", 1.0, "N newton"),
    ("N", 1e3, "kN"),
    ("N", POUND * GRAVITY, "lbf"),
    ("Ns", 1.0, "Ns"),
    ("Nm", 1.0, "Nm NewtoMeter"),
    ("Nm", 1e3, "kNm"),
    ("Nm", 1e-2, "cNm centiNewtoMeter"),
    ("N/m", 1.0, "N/m"),
    ("N/m", 1e3, "N/mm kN/m"),
    ("Ns/m", 1.0, "Ns/m"),
    ("Ns/m", 1e3, "kNs/m Ns/mm"),
    ("Pa", 1.0, "Pa"),
    ("Pa", 1e-3, "mPa"),
    ("Pa", 1e2, "hPa mbar millibar"),
    ("Pa", 1e3, "kPa kilopascal"),
    ("Pa", 1e5, "bar"),
    ("Pa", 1e6, "MPa"),
    ("Pa", POUND * GRAVITY * 144.0 / (FOOT * FOOT), "psi"),
    ("Pa", POUND * GRAVITY / (FOOT * FOOT), "lbf/ft2 psf"),
    ("J", 1.0, "J"),
    ("J", 1e3, "kJ"),
    ("J", 3.6e3, "Wh"),
    ("J", 3.6e6, "kWh"),
    ("W", 1.0, "W watt watts"),
    ("W", 1e3, "kW"),
    ("A", 1.0, "A amp amps ampere Amper"),
    ("A", 1e-3, "mA"),
    ("V", 1.0, "V volt volts"),
    ("V", 1e-3, "mV millivolt"),
    ("K", 1.0, "K degK kelvin"),
    ("K", 1.0, "degC C celsius degreesC DegreCelsi"),
    ("K", 5.0 / 9.0, "degF"),
    ("K", 5.0 / 9.0, "degR"),
    ("1", 1.0, "1"),
    ("1", 1e-2, "% percent"),
];

/// The conversion from one unit to another, or `None` if they measure different things or one
/// of them is not known. An empty unit, and a unit and itself, need no conversion.
pub fn conversion(from: &str, to: &str) -> Option<Conversion> {
    let (from, to) = (normalise(from), normalise(to));
    if from == to || from.is_empty() || to.is_empty() {
        return Some(Conversion::IDENTITY);
    }
    let ((from_si, from), (to_si, to)) = (to_si(&from)?, to_si(&to)?);
    (from_si == to_si).then(|| Conversion {
        scale: from.scale / to.scale,
        offset: (from.offset - to.offset) / to.scale,
    })
}

fn normalise(unit: &str) -> String {
    let unit = unit.trim().trim_start_matches("Unit_");
    let unit = unit.replace(['°', 'º'], "deg").replace('²', "2");
    let unit = unit.replace(['µ', 'μ'], "u");
    match unit.replace([' ', '^', '*', '·', '.', '[', ']'], "") {
        none if none != "nA"
            && matches!(
                &*none.to_lowercase(),
                "-" | "none" | "unitless" | "na" | "n/a"
            ) =>
        {
            String::new()
        }
        unit => unit,
    }
}

fn to_si(unit: &str) -> Option<(&'static str, Conversion)> {
    let matching = |same: fn(&str, &str) -> bool| {
        let is_spelling = move |spelling| same(spelling, unit);
        UNITS
            .iter()
            .filter(move |row| row.2.split(' ').any(is_spelling))
    };
    let &(si, scale, spellings) = matching(|a, b| a == b).next().or_else(|| {
        // `mpa` could be either of two units, and a capital M alone could be mega.
        let mut loose = matching(str::eq_ignore_ascii_case);
        let is_mega = unit.starts_with('M') && unit.len() == 2;
        loose.next().filter(|_| loose.next().is_none() && !is_mega)
    })?;
    let offset = match spellings.split(' ').next() {
        Some("degC") => 273.15,
        Some("degF") => 459.67 * scale,
        _ => 0.0,
    };
    Some((si, Conversion { scale, offset }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn converts_as_published() {
        for (value, from, to, expected) in [
            (10.0, "m/s", "KM/H", 36.0),
            (60.0, "mph", "kph", 96.560_64),
            (60.0, "1/min", "°/s", 360.0),
            (1.0, "g", "m/s^2", 9.806_65),
            (212.0, "°F", "deg C", 100.0),
            (1.0, "psi", "kPa", 6.894_757_293),
            (2.0, "furlong", "furlong", 2.0),
            (2.0, "", "N", 2.0),
        ] {
            let converted = conversion(from, to).unwrap().apply(value);
            assert!((converted - expected).abs() < 1e-8, "{from} to {to}");
        }
    }

    #[test]
    fn refuses_what_it_cannot_be_sure_of() {
        for (from, to) in [("m", "m/s"), ("furlong", "m"), ("mpa", "Pa"), ("MV", "V")] {
            assert_eq!(conversion(from, to), None, "{from} to {to}");
        }
    }
}
