//! Chooses the points and vectors of natural coordinates.
//!
//! Each link gets an origin and as few vectors as span it. It takes them from its neighbours
//! where it can, and then the joint between them needs no equation.

use crate::multibody::{
    description::GROUND,
    joint::{Condition, Equation},
    skeleton::{Shape, Skeleton},
};
use hardloop_numerics::geometry::Vec3;

/// A coefficient below this is round-off.
const ROUND_OFF: f64 = 1e-13;
/// Forms and points that differ by less than this are the same.
const SAME: f64 = 1e-10;
/// Longer forms are not shared, or they would grow along a chain and fill the matrix.
const LONGEST_SHARED: usize = 4;
/// The least reach of a vector out of the span of those before it, as a share of the link's size.
const LEAST_REACH: f64 = 0.1;

/// A point or a vector, as a linear combination of nodes.
#[derive(Clone, Debug, Default)]
pub(super) struct Form {
    pub terms: Vec<(usize, f64)>,
    pub constant: Vec3,
}

impl Form {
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
        difference.terms.iter().all(|term| term.1.abs() <= SAME)
            && difference.constant.norm() <= SAME * scale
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
    shared: Option<(usize, Form)>,
}

/// One vector of a basis.
#[derive(Clone, Debug)]
pub(super) struct Vector {
    pub drawn: Vec3,
    pub form: Form,
    /// The neighbour that keeps it rigid already.
    pub owner: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Basis {
    drawn_origin: Vec3,
    origin: Form,
    pub vectors: Vec<Vector>,
    /// Orthonormal directions, as drawn, with the same span as the vectors.
    pub axes: Vec<(Vec3, Form)>,
}

impl Basis {
    fn ground() -> Self {
        Self {
            axes: Vec3::AXES.map(|axis| (axis, Form::constant(axis))).into(),
            ..Self::default()
        }
    }

    fn outside(&self, drawn: Vec3) -> Vec3 {
        self.axes
            .iter()
            .fold(drawn, |rest, (axis, _)| rest.across(*axis))
    }

    /// The part of a vector on the link that the basis spans.
    pub fn projected(&self, drawn: Vec3) -> Form {
        self.axes.iter().fold(Form::default(), |sum, (axis, form)| {
            sum.plus(form, drawn.dot(*axis))
        })
    }

    /// The point of the span that is nearest to a point on the link.
    pub fn nearest(&self, drawn: Vec3) -> Form {
        self.projected(drawn - self.drawn_origin)
            .plus(&self.origin, 1.0)
    }

    fn spans(&self, drawn: Vec3) -> bool {
        self.outside(drawn).norm() <= SAME * (1.0 + drawn.norm())
    }

    fn direction(&self, drawn: Vec3) -> Option<Form> {
        self.spans(drawn).then(|| self.projected(drawn))
    }

    pub fn point(&self, drawn: Vec3) -> Option<Form> {
        self.spans(drawn - self.drawn_origin)
            .then(|| self.nearest(drawn))
    }

    fn extend(&mut self, vector: Vector) {
        let outside = self.outside(vector.drawn);
        let form = vector
            .form
            .clone()
            .plus(&self.projected(vector.drawn), -1.0);
        self.axes.push((
            outside.unit(),
            Form::default().plus(&form, 1.0 / outside.norm()),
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
    pub fn choose(skeleton: &Skeleton) -> Self {
        let mut bases = Self {
            links: vec![Basis::default(); skeleton.links.len()],
            nodes: Vec::new(),
        };
        let mut built = vec![false; skeleton.links.len()];
        (bases.links[GROUND], built[GROUND]) = (Basis::ground(), true);
        for branch in &skeleton.tree {
            let candidates = bases.candidates(skeleton, branch.link, &built);
            bases.links[branch.link] = bases.build(skeleton, branch.link, &candidates);
            built[branch.link] = true;
        }
        bases
    }

    /// The candidates in three ranks: those that neighbours have, those that neighbours will
    /// want, and those that always do.
    fn candidates(&self, skeleton: &Skeleton, link: usize, built: &[bool]) -> [Vec<Candidate>; 3] {
        let own = &skeleton.links[link];
        let fresh = |drawn, is_point| Candidate {
            drawn,
            is_point,
            shared: None,
        };
        let mut ranks = [Vec::new(), Vec::new(), vec![fresh(own.centre, true)]];
        for connection in own
            .connections
            .iter()
            .map(|&index| &skeleton.connections[index])
        {
            let side = usize::from(connection.links[1] == link);
            let (other, geometry) = (connection.links[1 - side], &connection.geometry);
            let mut offer = |drawn, is_point, form: Option<Form>| match form
                .filter(|form| built[other] && form.terms.len() <= LONGEST_SHARED)
            {
                Some(form) => ranks[0].push(Candidate {
                    drawn,
                    is_point,
                    shared: Some((other, form)),
                }),
                None => ranks[1].push(fresh(drawn, is_point)),
            };
            if geometry.shares_point() {
                offer(
                    geometry.points[side],
                    true,
                    self.links[other].point(geometry.points[1 - side]),
                );
            }
            for direction in geometry.shared_directions(skeleton.planar) {
                let drawn = direction * own.size;
                offer(drawn, false, self.links[other].direction(drawn));
            }
        }
        let directions = match own.shape {
            Shape::Rod(axis) => vec![axis],
            _ => Vec3::AXES[..3 - usize::from(skeleton.planar)].to_vec(),
        };
        ranks[2].extend(
            directions
                .into_iter()
                .map(|axis| fresh(axis * own.size, false)),
        );
        ranks
    }

    fn build(&mut self, skeleton: &Skeleton, link: usize, ranks: &[Vec<Candidate>; 3]) -> Basis {
        let own = &skeleton.links[link];
        let origin = ranks.iter().flatten().find(|candidate| candidate.is_point);
        let origin = origin.expect("the centre of mass is a candidate");
        let mut basis = Basis {
            drawn_origin: origin.drawn,
            origin: self.form(link, origin),
            ..Basis::default()
        };
        let (least, most) = match (own.shape, skeleton.planar) {
            (Shape::Particle, _) => (0, 0),
            (Shape::Rod(_), _) => (1, 1),
            (Shape::Rigid, true) => (1, 2),
            (Shape::Rigid, false) => (3, 3),
        };
        let vector = |c: &Candidate| {
            if c.is_point {
                c.drawn - origin.drawn
            } else {
                c.drawn
            }
        };
        while basis.axes.len() < least
            || basis.axes.len() < most && basis.point(own.centre).is_none()
        {
            let reach = |candidate: &Candidate| basis.outside(vector(candidate)).norm();
            let best = ranks.iter().find_map(|rank| {
                let best = rank
                    .iter()
                    .rev()
                    .max_by(|a, b| reach(a).total_cmp(&reach(b)))?;
                (reach(best) > LEAST_REACH * own.size).then_some(best)
            });
            let Some(best) = best else { break };
            let owner_of = |candidate: &Candidate| candidate.shared.as_ref().map(|shared| shared.0);
            let (mut form, mut owner) = (self.form(link, best), owner_of(best));
            if best.is_point {
                form = form.plus(&basis.origin, -1.0);
                owner = owner.filter(|_| owner == owner_of(origin));
            }
            basis.extend(Vector {
                drawn: vector(best),
                form,
                owner,
            });
        }
        basis
    }

    fn form(&mut self, link: usize, candidate: &Candidate) -> Form {
        if let Some((_, form)) = &candidate.shared {
            return form.clone();
        }
        self.nodes.push(Node {
            link,
            drawn: candidate.drawn,
            is_point: candidate.is_point,
        });
        Form {
            terms: vec![(self.nodes.len() - 1, 1.0)],
            constant: Vec3::ZERO,
        }
    }

    /// Whether sharing has made an equation hold already.
    pub fn meets(&self, condition: &Condition) -> bool {
        let [a, b] = condition.links.map(|link| &self.links[link]);
        let same = |a: Option<Form>, b: Option<Form>| a.zip(b).is_some_and(|(a, b)| a.is_same(&b));
        let shared = |direction| same(a.direction(direction), b.direction(direction));
        match condition.equation {
            Equation::Coincide(points) => same(a.point(points[0]), b.point(points[1])),
            Equation::Parallel(axis, _) => shared(axis),
            Equation::Square(directions) => directions.into_iter().any(shared),
            Equation::OnLine(..) | Equation::Equals(..) => false,
        }
    }
}
