//! `[alignment.NAME]`.

use super::{instance::Instance, joints::direction, reader::Reader};
use crate::multibody::{description::Alignment, keys};
use hardloop_core::input::Result;

/// The least cosine of the angle between an axle and the vehicle's lateral axis.
const MIN_LATERAL_COSINE: f64 = 0.6;

impl Reader<'_> {
    pub fn read_alignment(&mut self, instance: &Instance) -> Result<()> {
        let (fields, scope) = (keys::ALIGNMENT.fields(instance.node)?, instance.scope);
        self.reject_if_planar(fields, &["forward"])?;
        let body = |key| self.names.bodies.find(fields.require(key)?, scope);
        let bodies = [body("chassis")?, body("wheel")?];
        if bodies[0] == bodies[1] {
            return Err(fields
                .require("wheel")?
                .error("the wheel and the chassis must be different bodies"));
        }
        let given = |key| fields.optional(key, |node| direction(node, self.vector(node, scope)?));
        let node = fields.require("outward").map_err(|error| {
            error.with_help("it is [0, 1, 0] for a left wheel, and [0, -1, 0] for a right one")
        })?;
        let outward = direction(node, self.vector(node, scope)?)?;

        // A corner may be mirrored or turned to fit, so the vehicle's axes are those of the chassis.
        let ([x, y, z], planar) = (self.model.bodies[bodies[0]].file_axes.0, self.model.planar);
        let up = given("up")?.unwrap_or(if planar { y } else { z });
        let forward = if planar {
            z
        } else {
            given("forward")?.unwrap_or(x)
        };
        if forward.cross(up).norm() < MIN_LATERAL_COSINE {
            return Err(instance.error("`forward` must be at right angles to `up`"));
        }
        let forward = forward.across(up).unit();
        if outward.dot(up.cross(forward)).abs() < MIN_LATERAL_COSINE {
            return Err(node
                .error("expected a wheel's axle, which points to the vehicle's left or right")
                .with_help(if planar {
                    "if the vehicle's vertical is not y, give `up`"
                } else {
                    "if the chassis is not drawn with x forward and z up, give `forward` and `up`"
                }));
        }
        let name = self.register_name(instance)?;
        self.model.alignments.push(Alignment {
            name,
            bodies,
            outward,
            forward: (!planar).then_some(forward),
            up,
        });
        Ok(())
    }
}
