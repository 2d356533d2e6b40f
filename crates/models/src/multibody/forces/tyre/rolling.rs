//! A tyre on a spinning wheel, which grips the road.
//!
//! Along the wheel and across it, the carcass is a spring and a damper, in series with a contact
//! patch that slips as the Magic Formula says. Rolling, the pair gives the formula's force after a
//! relaxation length. Standing, the patch sticks and the carcass holds the wheel, so nothing creeps.

use super::{
    VerticalTyre,
    magic::{Combined, MagicFormula},
};
use crate::multibody::{
    forces::{Contact, Force, Hold, Instant, Load, Outline, Quantity, Response},
    rigid::Wrench,
};
use hardloop_core::signal::StateVisitor;
use hardloop_numerics::geometry::Vec3;

/// The carcass's damping over its stiffness, in seconds.
const CARCASS_LAG: f64 = 0.005;
/// The speed, in m/s, below which rolling resistance and trail fade out, and reported slips too.
const CRAWL: f64 = 0.1;
const LEAST_FRICTION: f64 = 1e-3;

/// How a tyre grips. Pairs are along the wheel and then across it.
#[derive(Clone, Debug)]
pub struct Grip {
    /// The wheel's axle, as a unit vector to its left.
    pub axle: Vec3,
    /// The steady force over the load, against the slip ratio and the tangent of the slip angle.
    pub curves: [MagicFormula; 2],
    /// The distance rolled while a small force builds, at the rated load.
    pub relaxation: [f64; 2],
    /// The load at which the curves hold.
    pub rated_load: f64,
    /// The share of the force over the load that is lost for each rated load more, at first.
    pub load_sensitivity: f64,
    /// How far behind the wheel's centre a small lateral force acts.
    pub trail: f64,
    /// The drag of free rolling over the load.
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
    grip: Grip,
    /// The carcass's stiffness.
    stiffness: [f64; 2],
    deflection: [f64; 2],
    deflection_rate: [f64; 2],
    /// Until the run starts the wheel stands on a chocked, level turntable, so that a vehicle has
    /// a static equilibrium on any road and under any torque.
    is_released: bool,
}

/// How the wheel stands on the road.
struct Stance {
    road_height: f64,
    /// How far the tyre is pressed in, and the rate of that.
    pressed: [f64; 2],
    /// From the wheel's centre of mass to its hub.
    arm: Vec3,
    axle: Vec3,
    forward: Vec3,
    /// The direction from the hub to the lowest point of the rim.
    spoke: Vec3,
    /// A unit force from the road at that point.
    support: Wrench,
}

/// How the wheel meets the road.
struct Footprint {
    road_height: f64,
    depth: f64,
    normal: Response,
    load: f64,
    friction: f64,
    /// The hub's speed along the wheel.
    speed: f64,
    /// The velocity of the road under the tread.
    sliding: [f64; 2],
    /// Of the motions along the wheel, across it, and away from the road.
    gradients: [Wrench; 3],
    /// The rolling resistance.
    drag: Vec3,
}

/// The carcass and the contact patch at one instant.
struct Shear {
    deflection: [f64; 2],
    deflection_rate: [f64; 2],
    responses: [Response; 2],
    aligning_torque: f64,
}

/// The sign of a speed, made smooth.
fn direction(speed: f64) -> f64 {
    speed / (speed * speed + CRAWL * CRAWL).sqrt()
}

impl RollingTyre {
    /// A tyre with no shear in it.
    pub fn new(vertical: VerticalTyre, grip: Grip) -> Self {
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
    fn stance(&self, at: &Instant) -> Stance {
        let (tyre, wheel, signals) = (&self.vertical, at.bodies[1], at.signals);
        let (arm, axle) = (wheel.arm(tyre.hub), wheel.rotation * self.grip.axle);
        let (road_height, mut slope) = tyre.ground(wheel.centre + arm, signals);
        slope += axle.cross(tyre.up).unit() * self.grip.road_slope.get(signals);
        let normal = if self.is_released {
            (tyre.up - slope).unit()
        } else {
            tyre.up
        };
        let forward = axle.cross(normal).unit();
        let spoke = axle.cross(forward);

        // Camber shortens the wheel's reach towards the road.
        let sunk = road_height + tyre.radius - (wheel.centre + arm).dot(tyre.up);
        let depth = sunk * normal.dot(tyre.up) - tyre.radius * (1.0 + spoke.dot(normal));
        let support = Wrench::at(arm + spoke * tyre.radius, normal);
        let rate = tyre.road_rate.get(signals) - wheel.power(support);
        Stance {
            road_height,
            pressed: [depth, rate],
            arm,
            axle,
            forward,
            spoke,
            support,
        }
    }

    fn footprint(&self, at: &Instant) -> Footprint {
        let (tyre, wheel, signals) = (&self.vertical, at.bodies[1], at.signals);
        let Stance {
            road_height,
            pressed,
            arm,
            axle,
            forward,
            spoke,
            support,
        } = self.stance(at);
        let (depth, left) = (pressed[0], support.force.cross(forward));
        let response = tyre.respond(pressed, at);
        // What a step needs of the force as the tyre touches or lets go is not a load to grip by.
        let load = Response::contact(pressed, None, tyre.stiffness, tyre.damping).force;
        let rim = |pressed: f64| arm + spoke * (tyre.radius - pressed.clamp(0.0, tyre.radius));

        // The belt hardly stretches, so the wheel rolls as if pressed in by a third as much.
        let (patch, belt) = (rim(depth), rim(depth / 3.0));
        let (x, y) = tyre.below(wheel.centre + patch, signals);
        let tread_speed = wheel.angular_velocity.dot(axle) * tyre.radius;
        let drag = self.grip.rolling_resistance * load * tyre.radius;
        Footprint {
            road_height,
            depth,
            normal: response,
            load,
            friction: (tyre.surface.friction(x, y) * self.grip.grip.get(signals))
                .max(LEAST_FRICTION),
            speed: wheel.velocity_at(arm).dot(forward),
            sliding: [
                -wheel.velocity_at(belt).dot(forward),
                -wheel.velocity_at(patch).dot(left),
            ],
            gradients: [Wrench::at(patch, forward), Wrench::at(patch, left), support],
            drag: axle * (-drag * direction(tread_speed)),
        }
    }

    /// Integrates the carcass's deflection over `elapsed`, by the trapezoidal rule.
    fn shear(&self, contact: &Footprint, elapsed: f64) -> Shear {
        let (grip, half) = (&self.grip, elapsed / 2.0);
        let overload = contact.load / grip.rated_load - 1.0;
        let load = contact.load / (1.0 + grip.load_sensitivity * overload);
        let steady = Combined::of(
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
            let hold = slip_stiffness
                / (slip_stiffness + damping * steady.secant_speeds[k]).max(f64::MIN_POSITIVE);
            let decay = (1.0 - hold) / CARCASS_LAG;
            let kept = 1.0 / (1.0 + half * decay);
            let deflection =
                kept * (self.deflection[k] + half * (self.deflection_rate[k] + hold * sliding));
            let response = Response {
                force: hold * (stiffness * deflection + damping * sliding),
                stiffness: 0.0,
                damping: hold * (damping + stiffness * hold * half * kept),
            };
            (deflection, hold * sliding - decay * deflection, response)
        });
        Shear {
            deflection: [along.0, across.0],
            deflection_rate: [along.1, across.1],
            responses: [along.2, across.2],
            aligning_torque: -grip.trail
                * steady.adhesion
                * direction(contact.speed)
                * across.2.force,
        }
    }

    /// Keeps the wheel from spinning while the model sinks to rest.
    fn chock(&self, at: &Instant, load: &mut Load) {
        let (tyre, rotation) = (&self.vertical, at.bodies[1].rotation);
        let axle = rotation * self.grip.axle;
        let turned = (rotation * tyre.up).dot(axle.cross(tyre.up));
        let stiffness = tyre.stiffness * tyre.radius * tyre.radius;
        let gradient = [Wrench::default(), Wrench::couple(axle)];
        load.push(&gradient, -stiffness * turned);
        load.stiffen(&gradient, stiffness, 0.0);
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
    fn apply(&self, at: &Instant, load: &mut Load) {
        let contact = self.footprint(at);
        let mut act = |direction: usize, response: Response| {
            let gradient = [Wrench::default(), contact.gradients[direction]];
            load.push(&gradient, response.force);
            load.stiffen(&gradient, response.stiffness, response.damping);
        };
        act(2, contact.normal);
        if !self.is_released {
            return self.chock(at, load);
        }
        let shear = self.shear(&contact, at.elapsed);
        act(0, shear.responses[0]);
        act(1, shear.responses[1]);
        load.wrenches[1].torque +=
            contact.drag + contact.gradients[2].force * shear.aligning_torque;
    }

    fn holds(&self) -> [Hold; 2] {
        [Hold::Whole; 2]
    }

    fn contact(&self, at: &Instant) -> Option<Contact> {
        let stance = self.stance(at);
        Some(self.vertical.contact_at(stance.pressed, stance.support))
    }

    fn energy(&self, at: &Instant) -> f64 {
        let sheared = [0, 1].map(|k| self.stiffness[k] * self.deflection[k].powi(2));
        let pressed = self.vertical.stiffness * self.stance(at).pressed[0].max(0.0).powi(2);
        (pressed + sheared[0] + sheared[1]) / 2.0
    }

    fn outputs(&self) -> &'static [(&'static str, &'static str)] {
        &OUTPUTS
    }

    fn output(&self, index: usize, at: &Instant) -> f64 {
        let contact = self.footprint(at);
        let slip = |k: usize| contact.sliding[k] / contact.speed.abs().max(CRAWL);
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

    fn outline(&self) -> Option<Outline<'_>> {
        Some(Outline::Tyre(&self.vertical, Some(self.grip.axle)))
    }

    fn has_state(&self) -> bool {
        true
    }

    fn start(&mut self, at: &Instant) {
        self.is_released = true;
        self.advance(at);
    }

    fn advance(&mut self, at: &Instant) {
        let shear = self.shear(&self.footprint(at), at.elapsed);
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

    fn read_state(&self, index: usize, _: &Instant) -> [f64; 2] {
        [self.deflection[index % 2], self.deflection_rate[index % 2]]
    }

    fn correct(&mut self, index: usize, error: f64) {
        self.deflection[index % 2] += error;
    }
}
