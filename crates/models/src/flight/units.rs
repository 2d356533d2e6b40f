//! The two systems of units that an aircraft can be written in.

/// In metres.
pub const FOOT: f64 = 0.3048;
/// In m/s².
pub const STANDARD_GRAVITY: f64 = 9.806_65;
/// In newtons.
pub const POUND_FORCE: f64 = 0.453_592_37 * STANDARD_GRAVITY;
/// In kilograms.
pub const SLUG: f64 = POUND_FORCE / FOOT;
/// In kelvins.
pub const RANKINE: f64 = 5.0 / 9.0;

/// A coherent system, in which the model is also computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Units {
    /// Metres, kilograms, newtons and kelvins.
    Si,
    /// Feet, slugs, pounds of force and degrees Rankine.
    Us,
}

/// What a number measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    Ratio,
    Percent,
    /// In degrees, in both systems.
    Angle,
    AngularRate,
    Length,
    Area,
    Speed,
    Acceleration,
    Mass,
    Inertia,
    Density,
    Force,
    Moment,
    Pressure,
    Temperature,
}

impl Units {
    pub const ALL: [(&str, Self); 2] = [("si", Self::Si), ("us", Self::Us)];

    /// The name of this system's unit of `quantity`.
    pub fn name(self, quantity: Quantity) -> &'static str {
        let (si, us, _) = quantity.units();
        if self == Self::Si { si } else { us }
    }

    /// The size of this system's unit of `quantity`, in the other's if this is not SI.
    #[inline]
    pub fn size(self, quantity: Quantity) -> f64 {
        if self == Self::Si {
            1.0
        } else {
            quantity.units().2
        }
    }
}

impl Quantity {
    /// The SI unit, the US unit, and the size of the second in the first.
    #[inline]
    const fn units(self) -> (&'static str, &'static str, f64) {
        match self {
            Self::Ratio => ("", "", 1.0),
            Self::Percent => ("%", "%", 1.0),
            Self::Angle => ("deg", "deg", 1.0),
            Self::AngularRate => ("deg/s", "deg/s", 1.0),
            Self::Length => ("m", "ft", FOOT),
            Self::Area => ("m^2", "ft^2", FOOT * FOOT),
            Self::Speed => ("m/s", "ft/s", FOOT),
            Self::Acceleration => ("m/s^2", "ft/s^2", FOOT),
            Self::Mass => ("kg", "slug", SLUG),
            Self::Inertia => ("kg*m^2", "slug*ft^2", SLUG * FOOT * FOOT),
            Self::Density => ("kg/m^3", "slug/ft^3", SLUG / (FOOT * FOOT * FOOT)),
            Self::Force => ("N", "lbf", POUND_FORCE),
            Self::Moment => ("N*m", "ft*lbf", POUND_FORCE * FOOT),
            Self::Pressure => ("Pa", "lbf/ft^2", POUND_FORCE / (FOOT * FOOT)),
            Self::Temperature => ("K", "degR", RANKINE),
        }
    }
}
