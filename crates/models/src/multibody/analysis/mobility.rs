//! Mobility analysis: degrees of freedom, redundant constraints, and motions with no inertia.

use super::{
    cartesian::{CartesianLeastSquares, JacobianRow},
    null_space::{NullSpace, SolveResult, dot, orthogonalise},
};
use crate::multibody::{
    description::Description,
    rigid::{BodyState, Wrench},
    topology::{LinkShape, Topology},
};
use hardloop_core::input::{Error, Result};
use hardloop_numerics::geometry::Vec3;

/// The numbers of degrees of freedom and of redundant equations in one pose. Either gives the
/// other, and the cost grows with the square of the count, so both are sought until one is
/// exhausted.
pub(in crate::multibody) fn count_dofs(
    topology: &Topology,
    links: &[BodyState],
) -> SolveResult<[usize; 2]> {
    let mut null_space = NullSpace::new(topology, links, Vec::new())?;
    let (unknowns, equations) = (null_space.least_squares.unknowns(), null_space.rows.len());
    let (mut motions, mut redundancies) = (Vec::new(), Vec::new());
    loop {
        if !null_space.find_redundancy(&mut redundancies)? {
            return Ok([
                (unknowns + redundancies.len()).saturating_sub(equations),
                redundancies.len(),
            ]);
        }
        if !null_space.find_motion(&mut motions)? {
            return Ok([
                motions.len(),
                (equations + motions.len()).saturating_sub(unknowns),
            ]);
        }
    }
}

/// The degrees of freedom in one pose.
pub(in crate::multibody) struct Mobility {
    least_squares: CartesianLeastSquares,
    /// An orthonormal basis of the allowed motions.
    motions: Vec<Vec<f64>>,
}

impl Mobility {
    pub fn of(topology: &Topology, links: &[BodyState]) -> SolveResult<Self> {
        let (mut null_space, mut motions) =
            (NullSpace::new(topology, links, Vec::new())?, Vec::new());
        while null_space.find_motion(&mut motions)? {}
        Ok(Self {
            least_squares: null_space.least_squares,
            motions,
        })
    }

    /// Selects from `candidates`, each a gradient between two links, a set that determines the
    /// pose. This is Gram-Schmidt with threshold pivoting, which prefers earlier candidates. Those
    /// before each index in `first` are exhausted before any later one is tried.
    pub fn select_independent(
        &self,
        candidates: &[([usize; 2], [Wrench; 2])],
        first: &[usize],
    ) -> Vec<usize> {
        let response = |&(links, gradient): &([usize; 2], [Wrench; 2])| -> Vec<f64> {
            self.motions
                .iter()
                .map(|motion| {
                    self.least_squares
                        .dot(&JacobianRow::between(links, gradient), motion)
                })
                .collect()
        };
        let mut responses: Vec<Vec<f64>> = candidates.iter().map(response).collect();
        let mut norms: Vec<f64> = responses.iter().map(|r| dot(r, r).sqrt()).collect();
        let mut selected = Vec::new();
        for _ in &self.motions {
            let best_of = |end: usize| norms[..end].iter().copied().fold(0.0, f64::max);
            let mut ends = first.iter().copied().chain([norms.len()]);
            let Some(best) = ends.find_map(|end| Some(best_of(end)).filter(|&best| best > 1e-6))
            else {
                break;
            };
            let Some(index) = norms.iter().position(|&norm| norm >= 0.3 * best) else {
                break;
            };
            let unit = [responses[index].iter().map(|x| x / norms[index]).collect()];
            norms = responses
                .iter_mut()
                .map(|response| orthogonalise(response, &unit))
                .collect();
            selected.push(index);
        }
        selected.sort_unstable();
        selected
    }
}

/// Fails if the joints allow a motion that has no inertia.
pub(in crate::multibody) fn check_inertia(
    description: &Description,
    topology: &Topology,
    links: &[BodyState],
) -> Result<()> {
    let mut rows = Vec::new();
    let mut all_massive = true;
    for (index, link) in topology.links.iter().enumerate().skip(1) {
        let mut moments = if topology.planar {
            vec![(link.inertia.0[2].0[2], Vec3::Z)]
        } else {
            link.inertia.principal().to_vec()
        };
        let axes = moments.len();
        moments.retain(|moment| moment.0 > 1e-12 * link.mass * link.size * link.size);
        all_massive &= link.mass > 0.0 && (link.shape != LinkShape::Rigid || moments.len() == axes);
        let turn =
            |(_, axis): (f64, Vec3)| Wrench::couple(links[index].rotation * axis * topology.size);
        rows.extend(
            moments
                .into_iter()
                .map(|moment| JacobianRow::on(index, turn(moment))),
        );
        if link.mass > 0.0 {
            rows.extend(
                Vec3::AXES.map(|axis| JacobianRow::on(index, Wrench::at(Vec3::ZERO, axis))),
            );
        }
    }
    if all_massive {
        return Ok(());
    }
    // A matrix that cannot be factored here fails again at the first solve, which reports why.
    let (Ok(mut null_space), mut found) = (NullSpace::new(topology, links, rows), Vec::new())
    else {
        return Ok(());
    };
    let (Ok(true), [motion]) = (null_space.find_motion(&mut found), &found[..]) else {
        return Ok(());
    };
    let dominant = (0..motion.len()).max_by(|&a, &b| motion[a].abs().total_cmp(&motion[b].abs()));
    let link = &topology.links[null_space.least_squares.link_of(dominant.unwrap_or(0))];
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
