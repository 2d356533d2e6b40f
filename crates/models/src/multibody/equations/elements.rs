//! The force elements' part of the equations.

use super::{ElementData, Equations, PayloadInertia};
use crate::multibody::{
    description::GROUND,
    forces::{Force, ForceContext, MAX_SWING},
    rigid::Wrench,
};
use hardloop_core::{signal::Snapshot, sys::profile::Phase};
use hardloop_numerics::geometry::Vec3;

impl Equations {
    /// Evaluates the force elements at the located state, `elapsed` into a step.
    pub fn apply_forces(&mut self, elapsed: f64) {
        let _phase = Phase::Forces.enter();
        self.loads.clear();
        let tilt = self.tilt();
        if tilt.0 != [0.0; 3] {
            let weight = |(link, &mass)| (link, Wrench::at(Vec3::ZERO, tilt * mass));
            self.loads
                .extend(self.masses.iter().enumerate().skip(1).map(weight));
        }
        let states = self.coordinates.links();
        for element in &mut self.elements {
            let links = element.jacobian.links;
            let bodies = [&states[links[0]], &states[links[1]]];
            element.load.clear();
            element.force.apply(
                &ForceContext {
                    bodies,
                    other_bodies: element.other_bodies(states),
                    signals: &self.signals,
                    elapsed,
                    before: element.before.filter(|_| elapsed > 0.0),
                },
                &mut element.load,
            );
            for side in (0..2).filter(|&side| links[side] != GROUND) {
                self.loads.push((links[side], element.load.wrenches[side]));
            }
            if let Some(links) = element.other_links() {
                let loads = links.into_iter().zip(element.load.other_wrenches);
                self.loads.extend(loads.filter(|load| load.0 != GROUND));
            }
        }
        for payload in &mut self.payloads {
            let ElementData {
                force, jacobian, ..
            } = &mut self.elements[payload.element];
            let (Some((point, mass)), body) = (force.mass(), &states[jacobian.links[1]]) else {
                continue;
            };
            (payload.mass, payload.arm) = (mass.get(&self.signals), body.arm(point));
            let gradients =
                Vec3::AXES.map(|axis| [Wrench::default(), Wrench::at(payload.arm, axis)]);
            let inward = body
                .angular_velocity
                .cross(body.angular_velocity.cross(payload.arm));
            payload.bias = inward - tilt
                + Vec3(gradients.map(|gradient| self.coordinates.bias(jacobian.links, &gradient)));
            self.coordinates.fill(&gradients, jacobian);
        }
    }

    /// The change that inclines make to the acceleration of gravity, at the located state.
    pub fn tilt(&self) -> Vec3 {
        self.inclines
            .iter()
            .fold(Vec3::ZERO, |sum, (element, incline)| {
                sum + incline.tilt(&self.force_context(*element))
            })
    }

    /// A payload's inertial force at `acceleration`.
    fn inertial_force(&self, payload: &PayloadInertia, acceleration: &[f64]) -> Vec3 {
        (self.elements[payload.element]
            .jacobian
            .multiply(acceleration)
            + payload.bias)
            * -payload.mass
    }

    /// An element's wrench on each of its links, with the inertial force of its mass.
    pub fn wrenches(&self, element: usize, acceleration: &[f64]) -> [Wrench; 2] {
        let mut wrenches = self.elements[element].load.wrenches;
        for payload in self
            .payloads
            .iter()
            .filter(|payload| payload.element == element)
        {
            wrenches[1] += Wrench::at(payload.arm, self.inertial_force(payload, acceleration));
        }
        wrenches
    }

    /// Adds the payloads to the mass matrix in `values`.
    pub fn add_payloads(&self, values: &mut [f64]) {
        for payload in &self.payloads {
            self.elements[payload.element]
                .jacobian
                .add_normal([payload.mass; 3], values);
        }
    }

    /// The kinetic and the potential energy at the located state.
    pub fn energy(&self, velocity: &[f64]) -> [f64; 2] {
        let [mut kinetic, mut potential] = self.coordinates.energy(velocity);
        for (index, element) in self.elements.iter().enumerate() {
            let context = self.force_context(index);
            potential += element.force.energy(&context);
            if let Some((point, mass)) = element.force.mass() {
                let speed = context.bodies[1].velocity_at(context.bodies[1].arm(point));
                kinetic += 0.5 * mass.get(context.signals) * speed.dot(speed);
            }
        }
        [kinetic, potential]
    }

    /// An element's view of the located state, between steps.
    pub fn force_context(&self, element: usize) -> ForceContext<'_> {
        let (links, states) = (
            self.elements[element].jacobian.links,
            self.coordinates.links(),
        );
        ForceContext {
            bodies: links.map(|link| &states[link]),
            other_bodies: self.elements[element].other_bodies(states),
            signals: &self.signals,
            elapsed: 0.0,
            before: None,
        }
    }

    /// Swaps the states of its elements and gears with those of `earlier`, which has fewer elements.
    pub fn swap_element_states(&mut self, earlier: &mut Self) {
        for (own, other) in self.elements.iter_mut().zip(&mut earlier.elements) {
            std::mem::swap(&mut own.force, &mut other.force);
        }
        for (own, other) in self.gears.iter_mut().zip(&earlier.gears) {
            own.equation = other.equation;
        }
        if let (Some(own), Some(other)) = (&mut self.laws, &mut earlier.laws) {
            Snapshot::of(|state| other.visit_state(state)).restore(|state| own.visit_state(state));
        }
    }

    /// An element whose axis has tilted too far. Each belongs to a bushing, whose twist is a state,
    /// so every step leaves its links located.
    pub fn overturned_element(&self) -> Option<usize> {
        let is_overturned = |&&(element, axis): &&(usize, Vec3)| {
            let [a, b] = self.force_context(element).bodies;
            (a.rotation * axis).dot(b.rotation * axis) < MAX_SWING.cos()
        };
        self.swing_axes.iter().find(is_overturned).map(|it| it.0)
    }

    pub fn has_inclines(&self) -> bool {
        !self.inclines.is_empty()
    }

    pub fn has_stateful_elements(&self) -> bool {
        !self.stateful.is_empty() || !self.gears.is_empty() || self.laws.is_some()
    }

    /// An upper bound on the overall ratio of the gears.
    pub fn max_ratio(&self) -> f64 {
        let gears = self.gears.iter();
        gears
            .map(|gear| gear.equation.max_ratio(self.size))
            .product()
    }

    /// Calls `update` on each element that has a state, and unwraps the other angles.
    pub fn update_elements(
        &mut self,
        elapsed: f64,
        update: impl Fn(&mut dyn Force, &ForceContext),
    ) {
        self.unwrap_motions();
        let states = self.coordinates.links();
        for gear in &mut self.gears {
            gear.advance(states, elapsed);
        }
        for &index in &self.stateful {
            let element = &mut self.elements[index];
            let bodies = element.jacobian.links.map(|link| &states[link]);
            let other_bodies = element.other_bodies(states);
            update(
                &mut *element.force,
                &ForceContext {
                    bodies,
                    other_bodies,
                    signals: &self.signals,
                    elapsed,
                    before: None,
                },
            );
        }
    }

    /// Sets `force` to `Q - M a`.
    pub fn force_residual(&mut self, acceleration: &[f64], force: &mut [f64]) {
        self.coordinates
            .force_residual(acceleration, &self.loads, force);
        for payload in &self.payloads {
            self.elements[payload.element]
                .jacobian
                .add_transposed(self.inertial_force(payload, acceleration), force);
        }
    }

    /// Adds the elements' damping and stiffness, each times its gain, to `values`.
    pub fn add_tangent(&mut self, damping_gain: f64, stiffness_gain: f64, values: &mut [f64]) {
        for element in self.elements.iter_mut().filter(|e| e.load.directions > 0) {
            element.fill_tangent(&*self.coordinates);
            let weights = element.load.tangent([damping_gain, stiffness_gain]);
            element.jacobian.add_normal(weights, values);
        }
    }

    /// Fills each element's Jacobian with its stiff directions, and says whether there are any.
    pub fn fill_tangents(&mut self) -> bool {
        let mut is_stiff = false;
        for element in self.elements.iter_mut().filter(|e| e.load.directions > 0) {
            element.fill_tangent(&*self.coordinates);
            is_stiff = true;
        }
        is_stiff
    }
}
