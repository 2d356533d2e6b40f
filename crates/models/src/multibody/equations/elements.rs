//! The force elements' part of the equations.

use super::{Acting, Carried, Equations};
use crate::multibody::{
    description::GROUND,
    forces::{Force, Instant},
    rigid::Wrench,
};
use hardloop_core::sys::profile::Phase;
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
            let links = element.coupling.links;
            let bodies = [&states[links[0]], &states[links[1]]];
            element.load.clear();
            element.force.apply(
                &Instant {
                    bodies,
                    signals: &self.signals,
                    elapsed,
                    before: element.before.filter(|_| elapsed > 0.0),
                },
                &mut element.load,
            );
            for side in (0..2).filter(|&side| links[side] != GROUND) {
                self.loads.push((links[side], element.load.wrenches[side]));
            }
        }
        for payload in &mut self.payloads {
            let Acting {
                force, coupling, ..
            } = &mut self.elements[payload.element];
            let (Some((point, mass)), body) = (force.mass(), &states[coupling.links[1]]) else {
                continue;
            };
            (payload.mass, payload.arm) = (mass.get(&self.signals), body.arm(point));
            let gradients =
                Vec3::AXES.map(|axis| [Wrench::default(), Wrench::at(payload.arm, axis)]);
            let inward = body
                .angular_velocity
                .cross(body.angular_velocity.cross(payload.arm));
            payload.bias = inward - tilt
                + Vec3(gradients.map(|gradient| self.coordinates.bias(coupling.links, &gradient)));
            self.coordinates.fill(&gradients, coupling);
        }
    }

    /// What inclines add to the acceleration of gravity, at the located state.
    pub fn tilt(&self) -> Vec3 {
        self.inclines
            .iter()
            .fold(Vec3::ZERO, |sum, (element, incline)| {
                sum + incline.tilt(&self.instant(*element))
            })
    }

    /// The force with which a payload resists `acceleration`.
    fn resistance(&self, payload: &Carried, acceleration: &[f64]) -> Vec3 {
        (self.elements[payload.element]
            .coupling
            .multiply(acceleration)
            + payload.bias)
            * -payload.mass
    }

    /// What an element does to each of its links, the inertia of its mass included.
    pub fn wrenches(&self, element: usize, acceleration: &[f64]) -> [Wrench; 2] {
        let mut wrenches = self.elements[element].load.wrenches;
        for payload in self
            .payloads
            .iter()
            .filter(|payload| payload.element == element)
        {
            wrenches[1] += Wrench::at(payload.arm, self.resistance(payload, acceleration));
        }
        wrenches
    }

    /// Adds the payloads to the mass matrix in `values`.
    pub fn add_payloads(&self, values: &mut [f64]) {
        for payload in &self.payloads {
            self.elements[payload.element]
                .coupling
                .add_normal([payload.mass; 3], values);
        }
    }

    /// The kinetic and the potential energy at the located state.
    pub fn energy(&self, velocity: &[f64]) -> [f64; 2] {
        let [mut kinetic, mut potential] = self.coordinates.energy(velocity);
        for (index, element) in self.elements.iter().enumerate() {
            let at = self.instant(index);
            potential += element.force.energy(&at);
            if let Some((point, mass)) = element.force.mass() {
                let speed = at.bodies[1].velocity_at(at.bodies[1].arm(point));
                kinetic += 0.5 * mass.get(at.signals) * speed.dot(speed);
            }
        }
        [kinetic, potential]
    }

    /// What an element sees of the located state, between steps.
    pub fn instant(&self, element: usize) -> Instant<'_> {
        let (links, states) = (
            self.elements[element].coupling.links,
            self.coordinates.links(),
        );
        Instant {
            bodies: links.map(|link| &states[link]),
            signals: &self.signals,
            elapsed: 0.0,
            before: None,
        }
    }

    /// Swaps the states of its elements and gears with those of `earlier`, which has fewer elements.
    pub fn take_turns(&mut self, earlier: &mut Self) {
        for (own, other) in self.elements.iter_mut().zip(&mut earlier.elements) {
            std::mem::swap(&mut own.force, &mut other.force);
        }
        for (own, other) in self.gears.iter_mut().zip(&earlier.gears) {
            own.equation = other.equation;
        }
    }

    pub fn has_inclines(&self) -> bool {
        !self.inclines.is_empty()
    }

    pub fn has_stateful_elements(&self) -> bool {
        !self.stateful.is_empty() || !self.gears.is_empty()
    }

    /// The most by which the gears can speed up a motion.
    pub fn speed_up(&self) -> f64 {
        let gears = self.gears.iter();
        gears
            .map(|gear| gear.equation.speed_up(self.size))
            .product()
    }

    /// Shows each element that keeps a state the located state, and counts the gears' turns.
    pub fn update_elements(&mut self, elapsed: f64, update: impl Fn(&mut dyn Force, &Instant)) {
        let states = self.coordinates.links();
        for gear in &mut self.gears {
            gear.advance(states, elapsed);
        }
        for &index in &self.stateful {
            let element = &mut self.elements[index];
            let bodies = element.coupling.links.map(|link| &states[link]);
            update(
                &mut *element.force,
                &Instant {
                    bodies,
                    signals: &self.signals,
                    elapsed,
                    before: None,
                },
            );
        }
    }

    /// Sets `force` to `Q - M a`.
    pub fn unbalanced(&mut self, acceleration: &[f64], force: &mut [f64]) {
        self.coordinates
            .unbalanced(acceleration, &self.loads, force);
        for payload in &self.payloads {
            self.elements[payload.element]
                .coupling
                .add_transposed(self.resistance(payload, acceleration), force);
        }
    }

    /// Adds the elements' damping and stiffness, each times its gain, to `values`.
    pub fn add_tangent(&mut self, damping_gain: f64, stiffness_gain: f64, values: &mut [f64]) {
        for Acting { load, coupling, .. } in
            self.elements.iter_mut().filter(|e| e.load.directions > 0)
        {
            self.coordinates
                .fill(&load.gradients[..load.directions], coupling);
            coupling.add_normal(load.tangent([damping_gain, stiffness_gain]), values);
        }
    }

    /// Fills each element's coupling with its stiff directions, and says whether there are any.
    pub fn fill_tangents(&mut self) -> bool {
        let mut is_stiff = false;
        for Acting { load, coupling, .. } in
            self.elements.iter_mut().filter(|e| e.load.directions > 0)
        {
            self.coordinates
                .fill(&load.gradients[..load.directions], coupling);
            is_stiff = true;
        }
        is_stiff
    }
}
