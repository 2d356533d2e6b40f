//! A tyre on a spinning wheel, which grips the road.
//!
//! Along the wheel and across it, the carcass is a spring and a damper, in series with a contact
//! patch that slips as the Magic Formula says. Rolling, the pair gives the formula's force after a
//! relaxation length. Standing, the patch sticks and the carcass holds the wheel, so nothing creeps.

use super::{
    VerticalTyre,
    magic_formula::{CombinedSlip, MagicFormula},
};
use crate::multibody::{
    forces::{Attachment, Contact, Force, ForceContext, ForceResponse, Load, Quantity, Visual},
    motion::MotionValue,
    rigid::Wrench,
};
use hardloop_core::signal::StateVisitor;
use hardloop_numerics::geometry::Vec3;

/// The carcass's damping over its stiffness, in seconds.
const CARCASS_LAG: f64 = 0.005;
/// The speed, in m/s, below which rolling resistance and trail fade out, and reported slips too.
const LOW_SPEED: f64 = 0.1;
const MIN_FRICTION: f64 = 1e-3;

/// How a tyre grips. Pairs are along the wheel and then across it.
#[derive(Clone, Debug)]
pub struct GripParameters {
    /// The wheel's axle, as a unit vector to its left.
    pub axle: Vec3,
    /// The steady force over the load, against the slip ratio and the tangent of the slip angle.
    pub curves: [MagicFormula; 2],
    /// The relaxation lengths at the rated load.
    pub relaxation: [f64; 2],
    /// The load at which the curves hold.
    pub rated_load: f64,
    /// The fraction of the force over the load that is lost for each rated load more, at first.
    pub load_sensitivity: f64,
    /// The pneumatic trail in small slip.
    pub trail: f64,
    /// The rolling resistance coefficient.
    pub rolling_resistance: f64,
    /// A factor on the road's friction.
    pub grip: Quantity,
    /// A rise for each metre along the wheel, which tilts the road without moving it.
    pub road_slope: Quantity,
}

/// A tyre that carries weight and grips.
#[derive(Clone, Debug)]
pub struct RollingTyre {
    vertical: VerticalTyre,
    grip: GripParameters,
    /// The carcass's stiffness.
    stiffness: [f64; 2],
    deflection: [f64; 2],
    deflection_rate: [f64; 2],
    /// Until the run starts, the road is level and frictionless and the wheel cannot spin, so that
    /// a vehicle has a static equilibrium on any road and under any torque.
    is_released: bool,
}

/// The wheel's pose relative to the road.
struct WheelPose {
    road_height: f64,
    /// The tyre's radial deflection, and its rate.
    penetration: [f64; 2],
    /// From the wheel's centre of mass to its hub.
    arm: Vec3,
    axle: Vec3,
    forward: Vec3,
    /// The direction from the hub to the lowest point of the rim.
    radial: Vec3,
    /// A unit force from the road at that point.
    normal_wrench: Wrench,
}

/// The load and the kinematics of the contact patch.
struct ContactPatch {
    road_height: f64,
    depth: f64,
    normal: ForceResponse,
    load: f64,
    friction: f64,
    /// The hub's speed along the wheel.
    speed: f64,
    /// The velocity of the road under the tread.
    sliding: [f64; 2],
    /// The gradients of the longitudinal, lateral and normal motions.
    gradients: [Wrench; 3],
    /// The rolling resistance.
    rolling_torque: Vec3,
}

/// The carcass and the contact patch at one instant.
struct Shear {
    deflection: [f64; 2],
    deflection_rate: [f64; 2],
    responses: [ForceResponse; 2],
    aligning_torque: f64,
}

/// The sign of a speed, made smooth.
fn smooth_sign(speed: f64) -> f64 {
    speed / (speed * speed + LOW_SPEED * LOW_SPEED).sqrt()
}

impl RollingTyre {
    /// A tyre with no shear in it.
    pub fn new(vertical: VerticalTyre, grip: GripParameters) -> Self {
        Self {
            stiffness: [0, 1]
                .map(|k| grip.curves[k].slope() * grip.rated_load / grip.relaxation[k]),
            deflection: [0.0; 2],
            deflection_rate: [0.0; 2],
            is_released: false,
            vertical,
            grip,
        }
    }

    #[inline(always)]
    fn wheel_pose(&self, context: &ForceContext) -> WheelPose {
        let (tyre, wheel, signals) = (&self.vertical, context.bodies[1], context.signals);
        let (arm, axle) = (wheel.arm(tyre.hub), wheel.rotation * self.grip.axle);
        let (road_height, mut slope) = tyre.ground(wheel.centre + arm, signals);
        slope += axle.cross(tyre.up).unit() * self.grip.road_slope.get(signals);
        let normal = if self.is_released {
            (tyre.up - slope).unit()
        } else {
            tyre.up
        };
        let forward = axle.cross(normal).unit();
        let radial = axle.cross(forward);

        // Camber shortens the wheel's reach towards the road.
        let vertical_depth = road_height + tyre.radius - (wheel.centre + arm).dot(tyre.up);
        let depth = vertical_depth * normal.dot(tyre.up) - tyre.radius * (1.0 + radial.dot(normal));
        let normal_wrench = Wrench::at(arm + radial * tyre.radius, normal);
        let rate = tyre.road_rate.get(signals) - wheel.power(normal_wrench);
        WheelPose {
            road_height,
            penetration: [depth, rate],
            arm,
            axle,
            forward,
            radial,
            normal_wrench,
        }
    }

    fn contact_patch(&self, context: &ForceContext) -> ContactPatch {
        let (tyre, wheel, signals) = (&self.vertical, context.bodies[1], context.signals);
        let WheelPose {
            road_height,
            penetration,
            arm,
            axle,
            forward,
            radial,
            normal_wrench,
        } = self.wheel_pose(context);
        let (depth, left) = (penetration[0], normal_wrench.force.cross(forward));
        let response = tyre.respond(penetration, context);
        // Friction uses the physical load, without the energy correction for opening or closing
        // contact.
        let load = ForceResponse::contact(penetration, None, tyre.stiffness, tyre.damping).force;
        let rim =
            |penetration: f64| arm + radial * (tyre.radius - penetration.clamp(0.0, tyre.radius));

        // The belt hardly stretches, so the effective rolling radius loses a third of the
        // deflection.
        let (patch, belt) = (rim(depth), rim(depth / 3.0));
        let (x, y) = tyre.below(wheel.centre + patch, signals);
        let tread_speed = wheel.angular_velocity.dot(axle) * tyre.radius;
        let rolling_torque = self.grip.rolling_resistance * load * tyre.radius;
        ContactPatch {
            road_height,
            depth,
            normal: response,
            load,
            friction: (tyre.surface.friction(x, y) * self.grip.grip.get(signals)).max(MIN_FRICTION),
            speed: wheel.velocity_at(arm).dot(forward),
            sliding: [
                -wheel.velocity_at(belt).dot(forward),
                -wheel.velocity_at(patch).dot(left),
            ],
            gradients: [
                Wrench::at(patch, forward),
                Wrench::at(patch, left),
                normal_wrench,
            ],
            rolling_torque: axle * (-rolling_torque * smooth_sign(tread_speed)),
        }
    }

    /// Integrates the carcass's deflection over `elapsed`, by the trapezoidal rule.
    fn shear(&self, contact: &ContactPatch, elapsed: f64) -> Shear {
        let (grip, half) = (&self.grip, elapsed / 2.0);
        let overload = contact.load / grip.rated_load - 1.0;
        let load = contact.load / (1.0 + grip.load_sensitivity * overload);
        let steady = CombinedSlip::of(
            &grip.curves,
            contact.sliding,
            contact.speed.abs(),
            contact.friction,
        );
        let [along, across] = [0, 1].map(|k| {
            let (stiffness, sliding) = (self.stiffness[k], contact.sliding[k]);
            let (slip_stiffness, damping) =
                (grip.curves[k].slope() * load, stiffness * CARCASS_LAG);
            // 1 where the patch sticks, and 0 in the air.
            let sticking = slip_stiffness
                / (slip_stiffness + damping * steady.secant_speeds[k]).max(f64::MIN_POSITIVE);
            let decay = (1.0 - sticking) / CARCASS_LAG;
            let attenuation = 1.0 / (1.0 + half * decay);
            let deflection = attenuation
                * (self.deflection[k] + half * (self.deflection_rate[k] + sticking * sliding));
            let response = ForceResponse {
                force: sticking * (stiffness * deflection + damping * sliding),
                stiffness: 0.0,
                damping: sticking * (damping + stiffness * sticking * half * attenuation),
            };
            (
                deflection,
                sticking * sliding - decay * deflection,
                response,
            )
        });
        Shear {
            deflection: [along.0, across.0],
            deflection_rate: [along.1, across.1],
            responses: [along.2, across.2],
            aligning_torque: -grip.trail
                * steady.adhesion
                * smooth_sign(contact.speed)
                * across.2.force,
        }
    }

    /// Keeps the wheel from spinning during the search for static equilibrium.
    fn restrain_spin(&self, context: &ForceContext, load: &mut Load) {
        let (tyre, rotation) = (&self.vertical, context.bodies[1].rotation);
        let axle = rotation * self.grip.axle;
        let turned = (rotation * tyre.up).dot(axle.cross(tyre.up));
        let stiffness = tyre.stiffness * tyre.radius * tyre.radius;
        let gradient = [Wrench::default(), Wrench::couple(axle)];
        load.add_force(&gradient, -stiffness * turned);
        load.add_stiffness(&gradient, stiffness, 0.0);
    }
}

const OUTPUTS: [(&str, &str); 11] = [
    ("force", "N"),
    ("deflection", "m"),
    ("road_height", "m"),
    ("friction", ""),
    ("slip_ratio", ""),
    ("slip_angle", "rad"),
    ("longitudinal_force", "N"),
    ("lateral_force", "N"),
    ("aligning_torque", "N*m"),
    ("longitudinal_deflection", "m"),
    ("lateral_deflection", "m"),
];

impl Force for RollingTyre {
    fn apply(&self, context: &ForceContext, load: &mut Load) {
        let contact = self.contact_patch(context);
        let mut act = |direction: usize, response: ForceResponse| {
            let gradient = [Wrench::default(), contact.gradients[direction]];
            load.add_force(&gradient, response.force);
            load.add_stiffness(&gradient, response.stiffness, response.damping);
        };
        act(2, contact.normal);
        if !self.is_released {
            return self.restrain_spin(context, load);
        }
        let shear = self.shear(&contact, context.elapsed);
        act(0, shear.responses[0]);
        act(1, shear.responses[1]);
        load.wrenches[1].torque +=
            contact.rolling_torque + contact.gradients[2].force * shear.aligning_torque;
    }

    fn quantities(&self) -> Vec<Quantity> {
        [
            self.vertical.quantities(),
            vec![self.grip.grip, self.grip.road_slope],
        ]
        .concat()
    }

    fn attachments(&self) -> [Attachment; 2] {
        [Attachment::Body; 2]
    }

    fn contact(&self, context: &ForceContext) -> Option<Contact> {
        let wheel_pose = self.wheel_pose(context);
        Some(
            self.vertical
                .contact_at(wheel_pose.penetration, wheel_pose.normal_wrench),
        )
    }

    fn energy(&self, context: &ForceContext) -> f64 {
        let sheared = [0, 1].map(|k| self.stiffness[k] * self.deflection[k].powi(2));
        let penetration =
            self.vertical.stiffness * self.wheel_pose(context).penetration[0].max(0.0).powi(2);
        (penetration + sheared[0] + sheared[1]) / 2.0
    }

    fn outputs(&self) -> &'static [(&'static str, &'static str)] {
        &OUTPUTS
    }

    fn output(&self, index: usize, context: &ForceContext) -> f64 {
        let contact = self.contact_patch(context);
        let slip = |k: usize| contact.sliding[k] / contact.speed.abs().max(LOW_SPEED);
        match index {
            0 => contact.normal.force,
            1 => contact.depth,
            2 => contact.road_height,
            3 => contact.friction,
            4 => slip(0),
            5 => -slip(1).atan(),
            6 | 7 => self.shear(&contact, 0.0).responses[index - 6].force,
            8 => self.shear(&contact, 0.0).aligning_torque,
            _ => self.deflection[usize::from(index > 9)],
        }
    }

    fn motion(&self, index: usize, context: &ForceContext) -> Option<MotionValue> {
        let (contact, none) = (self.contact_patch(context), Wrench::default());
        let speed = contact.speed.abs().max(LOW_SPEED);
        // The gradient of a slip, taken at the patch and with the hub's speed held.
        let slip = |k: usize| contact.gradients[k] * (-1.0 / speed);
        let (by_pose, by_velocity) = match index {
            1 => (-contact.gradients[2], none),
            2 => return self.vertical.motion(index, context),
            4 => (none, slip(0)),
            5 => (
                none,
                slip(1) * (-1.0 / (1.0 + (contact.sliding[1] / speed).powi(2))),
            ),
            _ => return None,
        };
        Some(MotionValue::of_body(
            self.output(index, context),
            by_pose,
            by_velocity,
        ))
    }

    fn visual(&self) -> Option<Visual<'_>> {
        Some(Visual::Tyre(&self.vertical, Some(self.grip.axle)))
    }

    fn has_state(&self) -> bool {
        true
    }

    fn start(&mut self, context: &ForceContext) {
        self.is_released = true;
        self.advance(context);
    }

    fn advance(&mut self, context: &ForceContext) {
        let shear = self.shear(&self.contact_patch(context), context.elapsed);
        (self.deflection, self.deflection_rate) = (shear.deflection, shear.deflection_rate);
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.numbers(&mut self.deflection);
        state.numbers(&mut self.deflection_rate);
        state.flag(&mut self.is_released);
    }

    fn error_states(&self) -> &'static [(&'static str, &'static str)] {
        &OUTPUTS[9..]
    }

    fn read_state(&self, index: usize, _: &ForceContext) -> [f64; 2] {
        [self.deflection[index % 2], self.deflection_rate[index % 2]]
    }

    fn correct(&mut self, index: usize, error: f64) {
        self.deflection[index % 2] += error;
    }
}
