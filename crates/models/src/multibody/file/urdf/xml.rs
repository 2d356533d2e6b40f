//! How URDF writes its elements, numbers and poses.

use hardloop_core::input::{Error, Loader, Place, Result, nearest, xml::Element as Tag};
use hardloop_numerics::geometry::{Mat3, Vec3};

/// A rigid transform.
#[derive(Clone, Copy)]
pub(in crate::multibody::file) struct Pose {
    pub origin: Vec3,
    pub axes: Mat3,
}

impl Pose {
    /// The pose that `inner`, given in this one, has outside it.
    pub fn then(self, inner: Self) -> Self {
        Self {
            origin: self.origin + self.axes * inner.origin,
            axes: self.axes * inner.axes,
        }
    }
}

/// The elements in each that decide how a robot moves.
const SIGNIFICANT: [(&str, &[&str]); 4] = [
    ("robot", &["link", "joint"]),
    ("link", &["inertial"]),
    ("inertial", &["origin", "mass", "inertia"]),
    (
        "joint",
        &[
            "origin", "axis", "limit", "dynamics", "mimic", "parent", "child",
        ],
    ),
];

/// The elements in one of this name that are not ignored.
pub(super) fn significant_children(parent: &str) -> &'static [&'static str] {
    let known = SIGNIFICANT.iter().find(|(name, _)| *name == parent);
    known.map_or(&[], |(_, known)| known)
}

/// The attributes of the elements in which one that is left out has a default.
const ATTRIBUTES: [(&str, &[&str]); 4] = [
    ("inertia", &["ixy", "ixz", "iyz", "ixx", "iyy", "izz"]),
    ("limit", &["lower", "upper", "effort"]),
    ("mimic", &["multiplier", "offset"]),
    ("dynamics", &["damping", "friction"]),
];

/// URDF ignores unknown elements, since tools add their own. This warns of those that look
/// misspelt.
pub(super) fn warn_of_misspellings(element: Tag, loader: &mut Loader) {
    let mut ignored = |name: &str, place: Place, known: &[&str]| {
        let warning = Error::at(&place, format!("`{name}` is ignored"));
        loader.warn(warning.suggesting(name, known));
    };
    let (mut pending, mut repeats) = (vec![element], Vec::new());
    while let Some(parent) = pending.pop() {
        let known = significant_children(parent.name());
        let mut seen = Vec::new();
        for child in parent.children() {
            if seen.contains(&child.name()) {
                repeats.push(child);
            } else if known.contains(&child.name()) {
                seen.extend((parent.name() != "robot").then_some(child.name()));
                pending.push(child);
            } else if nearest(child.name(), known.iter().copied()).is_some() {
                ignored(child.name(), child.place(), known);
            }
        }
        if parent.name() == "origin" {
            let known = ["xyz", "rpy", "quat_xyzw"];
            for name in parent.attribute_names().filter(|it| !known.contains(it)) {
                ignored(name, parent.place_of(name), &known);
            }
        }
        for (_, known) in ATTRIBUTES.iter().filter(|(name, _)| *name == parent.name()) {
            let is_misspelt = |name: &&str| {
                !known.contains(name) && nearest(name, known.iter().copied()).is_some()
            };
            for name in parent.attribute_names().filter(is_misspelt) {
                ignored(name, parent.place_of(name), known);
            }
        }
    }
    for repeat in repeats {
        loader.warn(repeat.error(format!("only the first `{}` counts", repeat.name())));
    }
}

/// The first child of this name. As in ROS, any others are ignored.
pub(super) fn first<'a>(tag: Tag<'a>, name: &'a str) -> Option<Tag<'a>> {
    tag.all(name).next()
}

pub(super) fn required<'a>(tag: Tag<'a>, name: &'a str) -> Result<Tag<'a>> {
    first(tag, name).map_or_else(|| tag.child(&[name]), Ok)
}

/// The `N` numbers of an attribute, which has a `default` or else must be there.
pub(super) fn numbers<const N: usize>(
    tag: Tag,
    attribute: &str,
    default: Option<[f64; N]>,
) -> Result<[f64; N]> {
    if let (None, Some(default)) = (tag.attribute(attribute), default) {
        return Ok(default);
    }
    let text = tag.require(attribute)?;
    let number = |word: &str| word.parse().ok().filter(|number: &f64| number.is_finite());
    let numbers: Option<Vec<f64>> = text.split_whitespace().map(number).collect();
    numbers
        .and_then(|numbers| numbers.try_into().ok())
        .ok_or_else(|| {
            let wanted = if N == 1 {
                "a number".to_owned()
            } else {
                format!("{N} numbers")
            };
            Error::at(
                &tag.place_of(text),
                format!("expected {wanted} for `{attribute}`, found `{text}`"),
            )
        })
}

pub(super) fn number(tag: Tag, attribute: &str, default: Option<f64>) -> Result<f64> {
    Ok(numbers(tag, attribute, default.map(|default| [default]))?[0])
}

/// The pose that an element's `<origin>` gives.
pub(super) fn origin(tag: Tag) -> Result<Pose> {
    let origin = first(tag, "origin");
    let triple = |name| origin.map_or(Ok([0.0; 3]), |tag| numbers(tag, name, Some([0.0; 3])));
    let axes = match origin.filter(|tag| tag.attribute("quat_xyzw").is_some()) {
        Some(origin) => quaternion_axes(origin)?,
        None => Mat3::from_roll_pitch_yaw(Vec3(triple("rpy")?)),
    };
    Ok(Pose {
        origin: Vec3(triple("xyz")?),
        axes,
    })
}

fn quaternion_axes(origin: Tag) -> Result<Mat3> {
    if origin.attribute("rpy").is_some() {
        return Err(origin.error("give `rpy` or `quat_xyzw`, not both"));
    }
    let [x, y, z, w] = numbers(origin, "quat_xyzw", None)?;
    let length = Vec3([x, y, z]).norm().hypot(w);
    if !length.is_normal() {
        return Err(Error::at(
            &origin.place_of("quat_xyzw"),
            "this quaternion has no length, so it is no rotation",
        ));
    }
    Ok(Mat3::from_quaternion(
        [w, x, y, z].map(|part| part / length),
    ))
}
