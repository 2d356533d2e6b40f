//! The motions that the joints allow.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::cartesian::{Cartesian, Row, idle_rows, visit_rows};
use crate::multibody::{
    description::Description,
    joint::Condition,
    rigid::{BodyState, Wrench},
    skeleton::{Shape, Skeleton},
};
use hardloop_core::input::{Error, Result};
use hardloop_numerics::{geometry::Vec3, linalg::SolveError};

/// A motion whose squared constraint error is below this is allowed.
const SLACK: f64 = 1e-11;

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Removes from `x` its parts along the orthonormal `basis`, and returns the length of the rest.
fn orthogonalise(x: &mut [f64], basis: &[Vec<f64>]) -> f64 {
    for unit in basis {
        let along = dot(x, unit);
        x.iter_mut()
            .zip(unit)
            .for_each(|(x, unit)| *x -= along * unit);
    }
    dot(x, x).sqrt()
}

type Solved<T> = std::result::Result<T, SolveError>;

/// Adds to the orthonormal `known` one more vector that `filter` lets through, if there is one.
/// The filter must leave such vectors alone and all but remove every other.
fn find_another(
    known: &mut Vec<Vec<f64>>,
    length: usize,
    seed: u64,
    mut filter: impl FnMut(&mut [f64]) -> Solved<()>,
) -> Solved<bool> {
    let mut random = Pcg64Mcg::seed_from_u64(seed);
    let mut vector: Vec<f64> = (0..length)
        .map(|_| random.random_range(-1.0..1.0))
        .collect();
    let mut kept = 0.0;
    for _ in 0..3 {
        filter(&mut vector)?;
        kept = orthogonalise(&mut vector, known);
        if kept < 1e-9 {
            return Ok(false);
        }
        vector.iter_mut().for_each(|x| *x /= kept);
    }
    known.extend((kept > 0.5).then_some(vector));
    Ok(kept > 0.5)
}

/// The equations of the joints and the drives, those that stop idle rotations, and any others.
pub(super) struct Held {
    problem: Cartesian,
    rows: Vec<Row>,
    slack: f64,
}

impl Held {
    fn new(skeleton: &Skeleton, links: &[BodyState], rows: Vec<Row>) -> Solved<Self> {
        Self::by(skeleton, &skeleton.driven_conditions(), links, rows, SLACK)
    }

    /// With `conditions` for the joints and the drives, and this `slack` for [`SLACK`].
    pub fn by(
        skeleton: &Skeleton,
        conditions: &[Condition],
        links: &[BodyState],
        mut rows: Vec<Row>,
        slack: f64,
    ) -> Solved<Self> {
        visit_rows(skeleton, conditions, links, |_, row, _| rows.push(row));
        rows.extend(idle_rows(skeleton, links));
        let mut problem = Cartesian::new(skeleton);
        problem.reset(slack);
        rows.iter().for_each(|row| problem.add(row, 1.0));
        problem.factor()?;
        Ok(Self {
            problem,
            rows,
            slack,
        })
    }

    pub fn problem(&self) -> &Cartesian {
        &self.problem
    }

    /// A motion that no equation resists, if there is one. Each `seed` gives another.
    pub fn any_motion(&mut self, seed: u64) -> Solved<Option<Vec<f64>>> {
        let mut found = Vec::new();
        self.find_seeded_motion(&mut found, seed)?;
        Ok(found.pop())
    }

    /// Finds one more motion that no equation resists.
    fn find_motion(&mut self, known: &mut Vec<Vec<f64>>) -> Solved<bool> {
        self.find_seeded_motion(known, known.len() as u64)
    }

    fn find_seeded_motion(&mut self, known: &mut Vec<Vec<f64>>, seed: u64) -> Solved<bool> {
        find_another(known, self.problem.unknowns(), seed, |motion| {
            motion.iter_mut().for_each(|x| *x *= self.slack);
            self.problem.solve(motion)
        })
    }

    /// Finds one more combination of the equations that resists no motion.
    pub fn find_redundancy(&mut self, known: &mut Vec<Vec<f64>>) -> Solved<bool> {
        find_another(known, self.rows.len(), known.len() as u64, |weights| {
            self.balance(weights)
        })
    }

    /// All but removes from a combination of the equations the part that resists some motion.
    pub fn balance(&mut self, weights: &mut [f64]) -> Solved<()> {
        let mut motion = self.problem.zeros();
        for (row, &weight) in self.rows.iter().zip(&*weights) {
            self.problem.spread(row, weight, &mut motion);
        }
        self.problem.solve(&mut motion)?;
        for (row, weight) in self.rows.iter().zip(weights) {
            *weight -= self.problem.dot(row, &motion);
        }
        Ok(())
    }
}

/// The degrees of freedom and the redundant equations in one pose. Either gives the other, and
/// finding them costs their square, so both are sought until one runs out.
pub(in crate::multibody) fn count_freedoms(
    skeleton: &Skeleton,
    links: &[BodyState],
) -> Solved<[usize; 2]> {
    let mut held = Held::new(skeleton, links, Vec::new())?;
    let (unknowns, equations) = (held.problem.unknowns(), held.rows.len());
    let (mut motions, mut redundancies) = (Vec::new(), Vec::new());
    loop {
        if !held.find_redundancy(&mut redundancies)? {
            return Ok([
                (unknowns + redundancies.len()).saturating_sub(equations),
                redundancies.len(),
            ]);
        }
        if !held.find_motion(&mut motions)? {
            return Ok([
                motions.len(),
                (equations + motions.len()).saturating_sub(unknowns),
            ]);
        }
    }
}

/// The degrees of freedom in one pose.
pub(in crate::multibody) struct Mobility {
    problem: Cartesian,
    /// An orthonormal basis of the allowed motions.
    motions: Vec<Vec<f64>>,
}

impl Mobility {
    pub fn of(skeleton: &Skeleton, links: &[BodyState]) -> Solved<Self> {
        let (mut held, mut motions) = (Held::new(skeleton, links, Vec::new())?, Vec::new());
        while held.find_motion(&mut motions)? {}
        Ok(Self {
            problem: held.problem,
            motions,
        })
    }

    /// Picks from `candidates`, each a gradient between two links, some that fix the pose: the
    /// earliest whose hold is not much weaker than the best. Only those within `first` are tried
    /// while any of them still holds something.
    pub fn pick(&self, candidates: &[([usize; 2], [Wrench; 2])], first: &[usize]) -> Vec<usize> {
        let response = |&(links, gradient): &([usize; 2], [Wrench; 2])| -> Vec<f64> {
            self.motions
                .iter()
                .map(|motion| self.problem.dot(&Row::between(links, gradient), motion))
                .collect()
        };
        let mut responses: Vec<Vec<f64>> = candidates.iter().map(response).collect();
        let mut holds: Vec<f64> = responses.iter().map(|r| dot(r, r).sqrt()).collect();
        let mut picked = Vec::new();
        for _ in &self.motions {
            let best_of = |end: usize| holds[..end].iter().copied().fold(0.0, f64::max);
            let mut ends = first.iter().copied().chain([holds.len()]);
            let Some(best) = ends.find_map(|end| Some(best_of(end)).filter(|&best| best > 1e-6))
            else {
                break;
            };
            let Some(index) = holds.iter().position(|&hold| hold >= 0.3 * best) else {
                break;
            };
            let unit = [responses[index].iter().map(|x| x / holds[index]).collect()];
            holds = responses
                .iter_mut()
                .map(|response| orthogonalise(response, &unit))
                .collect();
            picked.push(index);
        }
        picked.sort_unstable();
        picked
    }
}

/// Fails if the joints allow a motion that has no inertia.
pub(in crate::multibody) fn check_inertia(
    description: &Description,
    skeleton: &Skeleton,
    links: &[BodyState],
) -> Result<()> {
    let mut rows = Vec::new();
    let mut all_massive = true;
    for (index, link) in skeleton.links.iter().enumerate().skip(1) {
        let mut moments = if skeleton.planar {
            vec![(link.inertia.0[2].0[2], Vec3::Z)]
        } else {
            link.inertia.principal().to_vec()
        };
        let axes = moments.len();
        moments.retain(|moment| moment.0 > 1e-12 * link.mass * link.size * link.size);
        all_massive &= link.mass > 0.0 && (link.shape != Shape::Rigid || moments.len() == axes);
        let turn =
            |(_, axis): (f64, Vec3)| Wrench::couple(links[index].rotation * axis * skeleton.size);
        rows.extend(
            moments
                .into_iter()
                .map(|moment| Row::on(index, turn(moment))),
        );
        if link.mass > 0.0 {
            rows.extend(Vec3::AXES.map(|axis| Row::on(index, Wrench::at(Vec3::ZERO, axis))));
        }
    }
    if all_massive {
        return Ok(());
    }
    // A matrix that cannot be factored here fails again, with its own words, at the first solve.
    let (Ok(mut held), mut found) = (Held::new(skeleton, links, rows), Vec::new()) else {
        return Ok(());
    };
    let (Ok(true), [motion]) = (held.find_motion(&mut found), &found[..]) else {
        return Ok(());
    };
    let most = (0..motion.len()).max_by(|&a, &b| motion[a].abs().total_cmp(&motion[b].abs()));
    let link = &skeleton.links[held.problem.link_of(most.unwrap_or(0))];
    let body = &description.bodies[link.body];
    Err(if link.mass > 0.0 {
        Error::at(
            &body.place,
            format!(
                "the body `{}` can turn about an axis about which it has no inertia",
                body.name
            ),
        )
        .with_help("give it an `inertia`, or a joint that stops this turn")
    } else {
        Error::at(
            &body.place,
            format!("the body `{}` moves but has no mass", body.name),
        )
    })
}
