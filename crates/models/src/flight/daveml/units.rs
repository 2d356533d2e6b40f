//! Units, as DAVE-ML files spell them.

use std::f64::consts::PI;

use crate::flight::units::{FOOT, POUND_FORCE, Quantity, SLUG};

/// What each measures, its size in SI units and degrees, and its spellings.
const UNITS: &[(Quantity, f64, &str)] = &[
    (Quantity::Ratio, 1.0, " nd nondimensional frac"),
    (Quantity::Percent, 1.0, "pct percent"),
    (Quantity::Angle, 1.0, "deg d"),
    (Quantity::Angle, 180.0 / PI, "rad r"),
    (Quantity::AngularRate, 1.0, "deg_s d_s deg/s"),
    (Quantity::AngularRate, 180.0 / PI, "rad_s r_s rad/s"),
    (Quantity::Length, 1.0, "m"),
    (Quantity::Length, FOOT, "ft f"),
    (Quantity::Length, FOOT / 12.0, "in"),
    (Quantity::Area, 1.0, "m2"),
    (Quantity::Area, FOOT * FOOT, "ft2 f2"),
    (Quantity::Speed, 1.0, "m_s m/s"),
    (Quantity::Speed, FOOT, "ft_s f_s ft/s"),
    (Quantity::Speed, 1852.0 / 3600.0, "nmi_h kt kts"),
    (Quantity::Mass, 1.0, "kg"),
    (Quantity::Mass, SLUG, "slug sl"),
    (Quantity::Mass, 0.453_592_37, "lbm"),
    (Quantity::Inertia, 1.0, "kgm2"),
    (Quantity::Inertia, SLUG * FOOT * FOOT, "slugft2 slf2"),
    (Quantity::Force, 1.0, "N"),
    (Quantity::Force, POUND_FORCE, "lbf"),
    (Quantity::Moment, 1.0, "Nm"),
    (Quantity::Moment, POUND_FORCE * FOOT, "ftlbf flbf"),
    (Quantity::Pressure, 1.0, "Pa N_m2"),
    (
        Quantity::Pressure,
        POUND_FORCE / (FOOT * FOOT),
        "lbf_ft2 lbf_f2 psf",
    ),
];

/// What a unit measures, and its size in SI units and degrees.
pub fn unit_size(unit: &str) -> Option<(Quantity, f64)> {
    let is_it = |spellings: &str| {
        spellings
            .split(' ')
            .any(|one| one.eq_ignore_ascii_case(unit))
    };
    let found = UNITS.iter().find(|(.., spellings)| is_it(spellings));
    found.map(|&(quantity, size, _)| (quantity, size))
}
