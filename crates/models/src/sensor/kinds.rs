//! The kinds of sensor, each as formulas of a model's outputs.
//!
//! A simulated sensor evaluates them on the plant, and an observer on its own model.

use nalgebra::{Matrix3, Rotation3, Vector3};

use hardloop_core::input::{Fields, Node, Result, Scope};

/// WGS 84: the equatorial radius in metres, and the square of the eccentricity.
const EARTH: (f64, f64) = (6_378_137.0, 6.694_379_990_14e-3);

/// One number that a sensor gives.
pub(super) struct MeasuredQuantity {
    pub name: String,
    pub formula: String,
    pub unit: String,
    /// How much of it there is in one unit of its errors: degrees in a metre, for a latitude.
    pub error_scale: f64,
    pub rests_at_zero: bool,
}

pub(super) type Read = fn(Fields<'_>, &Scope) -> Result<Vec<MeasuredQuantity>>;

pub(super) const KINDS: &[(&str, Read)] = &[
    ("encoder", encoder),
    ("wheel-speed", wheel_speed),
    ("displacement", displacement),
    ("gyroscope", gyroscope),
    ("accelerometer", accelerometer),
    ("imu", imu),
    ("position-fix", position_fix),
];

fn quantity(name: &str, formula: String, unit: &str) -> MeasuredQuantity {
    let (name, unit) = (name.to_owned(), unit.to_owned());
    MeasuredQuantity {
        name,
        formula,
        unit,
        error_scale: 1.0,
        rests_at_zero: false,
    }
}

pub(super) fn any_signal(fields: Fields<'_>, scope: &Scope) -> Result<Vec<MeasuredQuantity>> {
    let unit = fields.optional("unit", |node| node.text(scope))?;
    let formula = fields.require("measures")?.formula(scope)?.text;
    Ok(vec![quantity("", formula, &unit.unwrap_or_default())])
}

fn encoder(fields: Fields<'_>, scope: &Scope) -> Result<Vec<MeasuredQuantity>> {
    let joint = fields.require("on")?.text(scope)?;
    Ok(vec![quantity("", format!("{joint}.angle"), "rad")])
}

fn wheel_speed(fields: Fields<'_>, scope: &Scope) -> Result<Vec<MeasuredQuantity>> {
    let mut rate = format!("{}.rate", fields.require("on")?.text(scope)?);
    if !fields.boolean_or("signed", true, scope)? {
        rate = format!("abs({rate})");
    }
    let mut speed = match fields.optional("radius", |node| node.positive(scope))? {
        Some(radius) => quantity("", format!("{radius:?} * {rate}"), "m/s"),
        None => quantity("", rate, "rad/s"),
    };
    speed.rests_at_zero = true;
    Ok(vec![speed])
}

fn displacement(fields: Fields<'_>, scope: &Scope) -> Result<Vec<MeasuredQuantity>> {
    let on = fields.require("on")?;
    let formula = match on.one_or_more() {
        [element] => format!("{}.length", element.text(scope)?),
        [from, to] => {
            let (from, to) = (from.text(scope)?, to.text(scope)?);
            let [x, y, z] =
                AXES.map(|axis| format!("{to}.position.{axis} - {from}.position.{axis}"));
            format!("hypot(hypot({x}, {y}), {z})")
        }
        _ => return Err(on.error("expected a spring, a damper or a rod, or else two frames")),
    };
    Ok(vec![quantity("", formula, "m")])
}

fn gyroscope(fields: Fields<'_>, scope: &Scope) -> Result<Vec<MeasuredQuantity>> {
    let mount = Mount::read(fields, scope)?;
    let rates = mount.in_sensor_axes(&mount.vector("local_angular_velocity"));
    choose_axes(fields, "xyz", named(AXES, rates, "rad/s"), scope)
}

fn accelerometer(fields: Fields<'_>, scope: &Scope) -> Result<Vec<MeasuredQuantity>> {
    let mount = Mount::read(fields, scope)?;
    let forces = mount.in_sensor_axes(&mount.specific_force());
    choose_axes(fields, "xyz", named(AXES, forces, "m/s^2"), scope)
}

fn imu(fields: Fields<'_>, scope: &Scope) -> Result<Vec<MeasuredQuantity>> {
    let parts = [
        ("accel", accelerometer(fields, scope)?),
        ("gyro", gyroscope(fields, scope)?),
    ];
    let quantities = parts.into_iter().flat_map(|(part, axes)| {
        axes.into_iter().map(move |axis| MeasuredQuantity {
            name: format!("{part}.{}", axis.name),
            ..axis
        })
    });
    Ok(quantities.collect())
}

fn position_fix(fields: Fields<'_>, scope: &Scope) -> Result<Vec<MeasuredQuantity>> {
    let position = Mount::read(fields, scope)?.position();
    let quantities = match fields.get("origin") {
        Some(origin) => geographic(origin, position, scope)?,
        None => named(AXES, position, "m"),
    };
    choose_axes(fields, "xy", quantities, scope)
}

/// x is east and y north in a stereographic projection about the origin, which keeps angles.
fn geographic(
    origin: &Node,
    [x, y, z]: [String; 3],
    scope: &Scope,
) -> Result<[MeasuredQuantity; 3]> {
    let (latitude, longitude) = match origin.numbers(scope)?[..] {
        [north, east] if north.abs() < 89.0 && east.abs() <= 180.0 => (north, east),
        _ => {
            return Err(
                origin.error("expected `[latitude, longitude]` in degrees, away from the poles")
            );
        }
    };
    let (sin, cos) = latitude.to_radians().sin_cos();
    let flattened = 1.0 - EARTH.1 * sin * sin;
    let east_radius = EARTH.0 / flattened.sqrt();
    let north_radius = east_radius * (1.0 - EARTH.1) / flattened;
    // On a sphere of the east radius, which fits the ellipsoid along the whole parallel.
    let (u, v) = (
        format!("(({x}) / {east_radius:?})"),
        format!("(({y}) / {east_radius:?})"),
    );
    let quarter = format!("({u} * {u} + {v} * {v}) / 4");
    let rise = format!("({v} * {cos:?} + (1 - {quarter}) * ({sin:?})) / (1 + {quarter})");
    let stretch = east_radius / north_radius;
    let north = format!("{latitude:?} + {stretch:?} * (degrees(asin({rise})) - ({latitude:?}))");
    let east = format!("degrees(atan2({u}, (1 - {quarter}) * {cos:?} - {v} * ({sin:?})))");
    let angle = |name, formula, radius: f64| MeasuredQuantity {
        error_scale: radius.recip().to_degrees(),
        ..quantity(name, formula, "deg")
    };
    Ok([
        angle(
            "longitude",
            format!("{longitude:?} + {east}"),
            east_radius * cos,
        ),
        angle("latitude", north, north_radius),
        quantity("altitude", z, "m"),
    ])
}

const AXES: [&str; 3] = ["x", "y", "z"];

fn named(names: [&str; 3], mut formulas: [String; 3], unit: &str) -> [MeasuredQuantity; 3] {
    std::array::from_fn(|axis| quantity(names[axis], std::mem::take(&mut formulas[axis]), unit))
}

fn choose_axes(
    fields: Fields<'_>,
    default: &str,
    all: [MeasuredQuantity; 3],
    scope: &Scope,
) -> Result<Vec<MeasuredQuantity>> {
    let axes = fields.optional("axes", |node| match node.text(scope)? {
        axes if !axes.is_empty() && axes.chars().all(|axis| "xyz".contains(axis)) => Ok(axes),
        _ => Err(node.error("expected some of the letters x, y and z, such as \"xy\"")),
    })?;
    let axes = axes.as_deref().unwrap_or(default);
    let chosen = all
        .into_iter()
        .zip(AXES)
        .filter(|(_, axis)| axes.contains(axis));
    Ok(chosen.map(|(quantity, _)| quantity).collect())
}

/// Where a sensor sits on a frame of the model, in that frame's axes.
struct Mount {
    frame: String,
    at: Vector3<f64>,
    rotation: Matrix3<f64>,
}

impl Mount {
    fn read(fields: Fields<'_>, scope: &Scope) -> Result<Self> {
        let triple = |key| {
            let given = fields.optional(key, |node| match node.numbers(scope)?[..] {
                [x, y, z] => Ok(Vector3::new(x, y, z)),
                _ => Err(node.error("expected three numbers")),
            });
            given.map(Option::unwrap_or_default)
        };
        let angles = triple("rotation")?;
        Ok(Self {
            frame: fields.require("on")?.text(scope)?,
            at: triple("at")?,
            rotation: Rotation3::from_euler_angles(angles.x, angles.y, angles.z).into_inner(),
        })
    }

    fn vector(&self, output: &str) -> [String; 3] {
        AXES.map(|axis| format!("{}.{output}.{axis}", self.frame))
    }

    /// A vector in the frame's axes, in the sensor's.
    fn in_sensor_axes(&self, vector: &[String; 3]) -> [String; 3] {
        [0, 1, 2].map(|axis| sum((0..3).map(|k| (self.rotation[(k, axis)], vector[k].clone()))))
    }

    /// `f + α × r + ω × (ω × r)`.
    fn specific_force(&self) -> [String; 3] {
        let (force, w) = (
            self.vector("specific_force"),
            self.vector("local_angular_velocity"),
        );
        self.at_offset(&force, 1.0, &self.vector("local_angular_acceleration"), &w)
    }

    /// `p + 2 (q₀ q × r + q × (q × r)) + r`, for the quaternion `(q₀, q)`.
    fn position(&self) -> [String; 3] {
        let q = self.vector("quaternion");
        let scaled = q
            .clone()
            .map(|part| format!("{}.quaternion.w * {part}", self.frame));
        let at_offset = self.at_offset(&self.vector("position"), 2.0, &scaled, &q);
        [0, 1, 2].map(|axis| {
            sum([
                (1.0, at_offset[axis].clone()),
                (self.at[axis], "1".to_owned()),
            ])
        })
    }

    /// `base + factor (a × r + b × (b × r))`, where `r` is the sensor's place.
    fn at_offset(
        &self,
        base: &[String; 3],
        factor: f64,
        a: &[String; 3],
        b: &[String; 3],
    ) -> [String; 3] {
        let r = self.at * factor;
        [(0, 1, 2), (1, 2, 0), (2, 0, 1)].map(|(i, j, k)| {
            let product = |m: usize, n: usize| format!("{} * {}", b[m], b[n]);
            sum([
                (1.0, base[i].clone()),
                (r[k], a[j].clone()),
                (-r[j], a[k].clone()),
                (r[j], product(i, j)),
                (r[k], product(i, k)),
                (-r[i], product(j, j)),
                (-r[i], product(k, k)),
            ])
        })
    }
}

/// A weighted sum without its zero terms, so that a model computes no output in vain.
fn sum(terms: impl IntoIterator<Item = (f64, String)>) -> String {
    let terms = terms.into_iter().filter(|(weight, _)| weight.abs() > 1e-15);
    let terms = terms.map(|(weight, term)| match weight {
        1.0 => term,
        _ => format!("({weight:?}) * ({term})"),
    });
    terms.collect::<Vec<_>>().join(" + ")
}
