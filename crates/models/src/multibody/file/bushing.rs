//! `[bushing.NAME]`.

use super::{
    elements::read_curve,
    instance::Instance,
    joints::{direction, not_both},
    reader::Reader,
};
use crate::multibody::{
    forces::{BushingSpring, Element, ForceLaw, Quantity, ScalarForce},
    keys,
    measure::{Measure, UnwrappedCoordinate},
};
use hardloop_core::input::{Fields, Node, Result, Scope};
use hardloop_numerics::geometry::{Mat3, Vec3};

const ZERO: Quantity = Quantity::Constant(0.0);
const DIRECTIONS: [&str; 6] = ["x", "y", "z", "rx", "ry", "rz"];

impl Reader<'_> {
    pub fn read_bushing(&mut self, instance: &Instance) -> Result<()> {
        let (fields, scope) = (keys::BUSHING.fields(instance.node)?, instance.scope);
        self.reject_if_planar(fields, &["axis", "towards", "x_axis"])?;
        for (first, second) in [
            ("at", "points"),
            ("axis", "towards"),
            ("axis", "rotation"),
            ("towards", "rotation"),
        ] {
            not_both(fields, first, second)?;
        }
        let bodies = self.pair(fields, scope)?;
        let points = if fields.get("points").is_some() {
            self.ends(fields, bodies, scope)?
        } else {
            let at = self.point(fields.require("at")?, scope)?;
            bodies.map(|body| self.on_body(body, at))
        };
        // In a mirror image the axes are left-handed, so equal deflections give mirrored poses.
        let [x, y, z] = self.bushing_axes(fields, points[0], scope)?.0;
        let measures = [
            Measure::Along(points, x),
            Measure::Along(points, y),
            Measure::Along(points, z),
            Measure::Swing([z, -y]),
            Measure::Swing([z, x]),
            Measure::Twist([x, y]),
        ];
        let stiffness = self.per_direction(fields, "stiffness", scope)?;
        let damping = self.per_direction(fields, "damping", scope)?;
        let preload = self.per_direction(fields, "preload", scope)?;
        let curves = fields.optional("curve", |node| keys::BUSHING_CURVES.fields(node))?;
        if let Some(curves) = curves {
            self.reject_if_planar(curves, &DIRECTIONS[2..5])?;
        }
        if [
            "stiffness",
            "damping",
            "angular_stiffness",
            "angular_damping",
            "curve",
        ]
        .iter()
        .all(|key| fields.get(key).is_none())
        {
            return Err(instance.error("a bushing needs a `stiffness` or a `curve`"));
        }
        let name = self.register_name(instance)?;
        let directions: &[usize] = if self.model.planar {
            &[0, 1, 5]
        } else {
            &[0, 1, 2, 3, 4, 5]
        };
        for (index, &k) in directions.iter().enumerate() {
            let curve = curves.and_then(|curves| curves.get(DIRECTIONS[k]));
            let curve = curve.map(|node| read_curve(node, scope)).transpose()?;
            let is_free = curve.is_none() && [stiffness[k], damping[k], preload[k]] == [ZERO; 3];
            let spring = ScalarForce {
                coordinate: UnwrappedCoordinate::new(measures[k]),
                law: ForceLaw::Spring {
                    rest: ZERO,
                    stiffness: stiffness[k],
                    curve,
                    preload: preload[k],
                    damping: damping[k],
                },
            };
            self.model.elements.push(Element {
                name: format!("{name}.{}", DIRECTIONS[k]),
                bodies,
                force: Box::new(BushingSpring {
                    spring,
                    points,
                    axis: z,
                    is_free,
                    index,
                }),
            });
        }
        Ok(())
    }

    /// The axes of a bushing at `centre`, in the whole model.
    fn bushing_axes(&self, fields: Fields, centre: Vec3, scope: &Scope) -> Result<Mat3> {
        if fields.get("axis").or(fields.get("towards")).is_none() {
            return match fields.get("x_axis") {
                Some(node) => Err(node.error("`x_axis` needs the z axis, as `axis` or `towards`")),
                None => Ok(self.axes * self.rotation(fields, scope)?),
            };
        }
        let to_file = self.axes.transposed();
        let z = to_file * self.axis(fields, centre, scope)?;
        let x = match fields.get("x_axis") {
            Some(node) => {
                let x = (to_file * direction(node, self.vector(node, scope)?)?).across(z);
                if x.norm() < 0.1 {
                    return Err(node.error("expected a direction across the bushing's z axis"));
                }
                x.unit()
            }
            None => z.normals()[0],
        };
        Ok(self.axes * Mat3([x, z.cross(x), z]))
    }

    /// The values of `key` along the three axes, and then those of `angular_KEY` about them.
    fn per_direction(&mut self, fields: Fields, key: &str, scope: &Scope) -> Result<[Quantity; 6]> {
        let (mut values, planar, is_signed) = ([ZERO; 6], self.model.planar, key == "preload");
        let angular = format!("angular_{key}");
        for (key, slots) in [
            (key, if planar { 0..2 } else { 0..3 }),
            (&angular, if planar { 5..6 } else { 3..6 }),
        ] {
            let Some(node) = fields.get(key) else {
                continue;
            };
            let mut read = |node: &Node| match self.quantity(node, scope)? {
                Quantity::Constant(value) if value < 0.0 && !is_signed => {
                    Err(node.error(format!("expected 0 or more, found {value}")))
                }
                quantity => Ok(quantity),
            };
            let count = slots.len();
            match node.list() {
                Ok(list) if list.len() == count && count > 1 => {
                    for (value, node) in values[slots].iter_mut().zip(list) {
                        *value = read(node)?;
                    }
                }
                Err(_) if count == 1 || !is_signed => values[slots].fill(read(node)?),
                _ => {
                    return Err(node.error(match count {
                        1 => "expected one number, as the model is planar",
                        2 => "expected [x, y], as the model is planar",
                        _ => "expected [x, y, z]",
                    }));
                }
            }
        }
        Ok(values)
    }
}
