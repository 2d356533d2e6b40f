//! Chooses the points and vectors of natural coordinates.
//!
//! Each link gets an origin and as few vectors as span it. It shares them with its neighbours where
//! it can, and then the joint between them needs no equation.

use crate::multibody::{
    description::GROUND,
    joint::{Equation, JointConstraint},
    topology::{LinkShape, Topology},
};
use hardloop_numerics::geometry::Vec3;

/// A coefficient below this is round-off.
const ROUND_OFF: f64 = 1e-13;
/// Forms and points that differ by less than this are the same.
const EQUALITY_TOLERANCE: f64 = 1e-10;
/// Longer forms are not shared, or they would grow along a chain and fill the matrix.
const MAX_SHARED_TERMS: usize = 4;
/// The least distance of a new vector from the span of those before it, in link sizes.
const MIN_INDEPENDENCE: f64 = 0.1;

/// A point or a vector, as a linear combination of nodes.
#[derive(Clone, Debug, Default)]
pub(super) struct LinearForm {
    pub terms: Vec<(usize, f64)>,
    pub constant: Vec3,
}

impl LinearForm {
    fn constant(constant: Vec3) -> Self {
        Self {
            terms: Vec::new(),
            constant,
        }
    }

    /// This form plus `factor` times `other`.
    pub fn plus(mut self, other: &Self, factor: f64) -> Self {
        for &(node, coefficient) in &other.terms {
            match self.terms.iter_mut().find(|term| term.0 == node) {
                Some(term) => term.1 += factor * coefficient,
                None => self.terms.push((node, factor * coefficient)),
            }
        }
        self.terms.retain(|term| term.1.abs() > ROUND_OFF);
        self.constant += other.constant * factor;
        self
    }

    pub fn coefficient(&self, node: usize) -> f64 {
        self.terms
            .iter()
            .find(|term| term.0 == node)
            .map_or(0.0, |term| term.1)
    }

    fn is_same(&self, other: &Self) -> bool {
        let difference = self.clone().plus(other, -1.0);
        let scale = 1.0 + self.constant.norm();
        difference
            .terms
            .iter()
            .all(|term| term.1.abs() <= EQUALITY_TOLERANCE)
            && difference.constant.norm() <= EQUALITY_TOLERANCE * scale
    }
}

/// A point of a link, or a vector on it, whose components are coordinates.
#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    pub link: usize,
    pub drawn: Vec3,
    pub is_point: bool,
}

/// A point or a vector that a link could take into its basis.
#[derive(Clone, Debug)]
struct Candidate {
    drawn: Vec3,
    is_point: bool,
    /// The neighbour that has it already, and its form there.
    shared: Option<(usize, LinearForm)>,
}

/// One vector of a basis.
#[derive(Clone, Debug)]
pub(super) struct BasisVector {
    pub drawn: Vec3,
    pub form: LinearForm,
    /// The neighbour whose rigidity constraints already cover it.
    pub owner: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Basis {
    drawn_origin: Vec3,
    origin: LinearForm,
    pub vectors: Vec<BasisVector>,
    /// Orthonormal directions, as drawn, with the same span as the vectors.
    pub axes: Vec<(Vec3, LinearForm)>,
}

impl Basis {
    fn ground() -> Self {
        Self {
            axes: Vec3::AXES
                .map(|axis| (axis, LinearForm::constant(axis)))
                .into(),
            ..Self::default()
        }
    }

    fn orthogonal_part(&self, drawn: Vec3) -> Vec3 {
        self.axes
            .iter()
            .fold(drawn, |rest, (axis, _)| rest.across(*axis))
    }

    /// The part of a vector on the link that the basis spans.
    pub fn projected(&self, drawn: Vec3) -> LinearForm {
        self.axes
            .iter()
            .fold(LinearForm::default(), |sum, (axis, form)| {
                sum.plus(form, drawn.dot(*axis))
            })
    }

    /// The point of the span that is nearest to a point on the link.
    pub fn nearest(&self, drawn: Vec3) -> LinearForm {
        self.projected(drawn - self.drawn_origin)
            .plus(&self.origin, 1.0)
    }

    fn spans(&self, drawn: Vec3) -> bool {
        self.orthogonal_part(drawn).norm() <= EQUALITY_TOLERANCE * (1.0 + drawn.norm())
    }

    fn direction(&self, drawn: Vec3) -> Option<LinearForm> {
        self.spans(drawn).then(|| self.projected(drawn))
    }

    pub fn point(&self, drawn: Vec3) -> Option<LinearForm> {
        self.spans(drawn - self.drawn_origin)
            .then(|| self.nearest(drawn))
    }

    fn extend(&mut self, vector: BasisVector) {
        let orthogonal = self.orthogonal_part(vector.drawn);
        let form = vector
            .form
            .clone()
            .plus(&self.projected(vector.drawn), -1.0);
        self.axes.push((
            orthogonal.unit(),
            LinearForm::default().plus(&form, 1.0 / orthogonal.norm()),
        ));
        self.vectors.push(vector);
    }
}

/// The basis of every link.
pub(super) struct Bases {
    pub links: Vec<Basis>,
    pub nodes: Vec<Node>,
}

impl Bases {
    pub fn choose(topology: &Topology) -> Self {
        let mut bases = Self {
            links: vec![Basis::default(); topology.links.len()],
            nodes: Vec::new(),
        };
        let mut built = vec![false; topology.links.len()];
        (bases.links[GROUND], built[GROUND]) = (Basis::ground(), true);
        for edge in &topology.tree {
            let candidates = bases.candidates(topology, edge.link, &built);
            bases.links[edge.link] = bases.build(topology, edge.link, &candidates);
            built[edge.link] = true;
        }
        bases
    }

    /// The candidates by priority: those that neighbours already have, those that neighbours could
    /// share later, and the link's own centre and axes.
    fn candidates(&self, topology: &Topology, link: usize, built: &[bool]) -> [Vec<Candidate>; 3] {
        let own = &topology.links[link];
        let unshared = |drawn, is_point| Candidate {
            drawn,
            is_point,
            shared: None,
        };
        let mut priorities = [Vec::new(), Vec::new(), vec![unshared(own.centre, true)]];
        for connection in own
            .connections
            .iter()
            .map(|&index| &topology.connections[index])
        {
            let side = usize::from(connection.links[1] == link);
            let (other, geometry) = (connection.links[1 - side], &connection.geometry);
            let mut offer = |drawn, is_point, form: Option<LinearForm>| match form
                .filter(|form| built[other] && form.terms.len() <= MAX_SHARED_TERMS)
            {
                Some(form) => priorities[0].push(Candidate {
                    drawn,
                    is_point,
                    shared: Some((other, form)),
                }),
                None => priorities[1].push(unshared(drawn, is_point)),
            };
            if geometry.shares_point() {
                offer(
                    geometry.points[side],
                    true,
                    self.links[other].point(geometry.points[1 - side]),
                );
            }
            for direction in geometry.shared_directions(topology.planar) {
                let drawn = direction * own.size;
                offer(drawn, false, self.links[other].direction(drawn));
            }
        }
        let directions = match own.shape {
            LinkShape::Rod(axis) => vec![axis],
            _ => Vec3::AXES[..3 - usize::from(topology.planar)].to_vec(),
        };
        priorities[2].extend(
            directions
                .into_iter()
                .map(|axis| unshared(axis * own.size, false)),
        );
        priorities
    }

    fn build(
        &mut self,
        topology: &Topology,
        link: usize,
        priorities: &[Vec<Candidate>; 3],
    ) -> Basis {
        let own = &topology.links[link];
        let origin = priorities
            .iter()
            .flatten()
            .find(|candidate| candidate.is_point);
        let origin = origin.expect("the centre of mass is a candidate");
        let mut basis = Basis {
            drawn_origin: origin.drawn,
            origin: self.form(link, origin),
            ..Basis::default()
        };
        let (min_axes, max_axes) = match (own.shape, topology.planar) {
            (LinkShape::Particle, _) => (0, 0),
            (LinkShape::Rod(_), _) => (1, 1),
            (LinkShape::Rigid, true) => (1, 2),
            (LinkShape::Rigid, false) => (3, 3),
        };
        let vector = |c: &Candidate| {
            if c.is_point {
                c.drawn - origin.drawn
            } else {
                c.drawn
            }
        };
        while basis.axes.len() < min_axes
            || basis.axes.len() < max_axes && basis.point(own.centre).is_none()
        {
            let independence =
                |candidate: &Candidate| basis.orthogonal_part(vector(candidate)).norm();
            let best = priorities.iter().find_map(|candidates| {
                let best = candidates
                    .iter()
                    .rev()
                    .max_by(|a, b| independence(a).total_cmp(&independence(b)))?;
                (independence(best) > MIN_INDEPENDENCE * own.size).then_some(best)
            });
            let Some(best) = best else { break };
            let owner_of = |candidate: &Candidate| candidate.shared.as_ref().map(|shared| shared.0);
            let (mut form, mut owner) = (self.form(link, best), owner_of(best));
            if best.is_point {
                form = form.plus(&basis.origin, -1.0);
                owner = owner.filter(|_| owner == owner_of(origin));
            }
            basis.extend(BasisVector {
                drawn: vector(best),
                form,
                owner,
            });
        }
        basis
    }

    fn form(&mut self, link: usize, candidate: &Candidate) -> LinearForm {
        if let Some((_, form)) = &candidate.shared {
            return form.clone();
        }
        self.nodes.push(Node {
            link,
            drawn: candidate.drawn,
            is_point: candidate.is_point,
        });
        LinearForm {
            terms: vec![(self.nodes.len() - 1, 1.0)],
            constant: Vec3::ZERO,
        }
    }

    /// Whether shared nodes already satisfy a constraint.
    pub fn satisfies(&self, constraint: &JointConstraint) -> bool {
        let [a, b] = constraint.links.map(|link| &self.links[link]);
        let same = |a: Option<LinearForm>, b: Option<LinearForm>| {
            a.zip(b).is_some_and(|(a, b)| a.is_same(&b))
        };
        let shared = |direction| same(a.direction(direction), b.direction(direction));
        match constraint.equation {
            Equation::Coincide(points) => same(a.point(points[0]), b.point(points[1])),
            Equation::Parallel(axis, _) => shared(axis),
            Equation::Perpendicular(directions) => directions.into_iter().any(shared),
            Equation::OnLine(..) | Equation::Equals(..) => false,
        }
    }
}
