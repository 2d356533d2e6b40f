//! Every derivative that the coordinates supply, against finite differences.

use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::{Formulation, Settings, compiled::CompiledModel, system::System};
use hardloop_core::input::{Loader, Source};
use hardloop_numerics::linalg::Method;

/// Has each kind of joint in the tree and in a loop, a rod, a drive, a payload and a damper.
const SPATIAL: &str = "
format = 1
[body]
a = { mass = 3, centre = [0.1, 0.2, 0.3], inertia = [1, 2, 2.5, 0.1, 0.2, -0.1] }
b = { mass = 2, centre = [1.2, 0.1, 0.4], inertia = [0.3, 0.2, 0.4] }
c = { mass = 1, centre = [1.1, 1.3, 0.2], inertia = 0.2 }
d = { mass = 4, centre = [0.2, 1.1, -0.5], inertia = [0.5, 0.6, 0.7] }
e = { mass = 1, centre = [-0.9, 0.8, 0.6], inertia = 0.3 }
f = { mass = 2, centre = [-1, -0.7, 0.1], inertia = 0.4 }
rod = { type = 'bar', mass = 1, from = [0, -1, 0], to = [0.5, -2, 0.3] }
[joint]
fly = { type = 'free', bodies = ['ground', 'a'] }
ab = { type = 'universal', bodies = ['b', 'a'], at = [0.6, 0, 0.2], axis = [0, 1, 1], second_axis = [1, 0, 0] }
bc = { type = 'cylindrical', bodies = ['b', 'c'], at = [1, 0.6, 0.3], axis = [0.2, 1, 0.1] }
cd = { type = 'spherical', bodies = ['c', 'd'], at = [0.7, 1.2, 0] }
da = { type = 'spherical', bodies = ['d', 'a'], at = [0, 0.6, -0.2] }
ae = { type = 'prismatic', bodies = ['a', 'e'], axis = [1, -0.5, 0.2] }
af = { type = 'revolute', bodies = ['a', 'f'], at = [-0.5, -0.3, 0], axis = [0.1, 0.3, 1], drive_rate = 0 }
tie = { type = 'distance', bodies = ['e', 'c'], points = [[-1, 1, 1], [1, 1.5, 0.5]] }
hang = { type = 'spherical', bodies = ['f', 'rod'], at = [0, -1, 0] }
[payload.bag]
body = 'c'
at = [1.4, 1, 0]
mass = 0.7
[damper.strut]
bodies = ['b', 'f']
points = [[1, 0, 1], [-1, -1, 0]]
damping = 5";

const EPSILON: f64 = 1e-5;

struct Case {
    system: System,
    random: Pcg64Mcg,
}

/// Each model in each set of coordinates, moving at random within its joints.
fn cases() -> Vec<Case> {
    let mut loader = Loader::new();
    let built_in = ["andrews", "bricard", "lattice"].map(|name| {
        loader
            .read(format!("../../rigs/{name}.model.toml").as_ref())
            .unwrap()
    });
    let mut cases = Vec::new();
    for source in built_in
        .into_iter()
        .chain([Source::inline("spatial", SPATIAL)])
    {
        for formulation in [Formulation::Penalty, Formulation::SemiRecursive] {
            let settings = Settings {
                step: 1e-3,
                formulation,
                solver: Arc::new(Method::default()),
            };
            let (_, system) =
                CompiledModel::new(super::read(&source, None, &mut loader).unwrap(), settings)
                    .unwrap();
            let mut case = Case {
                system,
                random: Pcg64Mcg::seed_from_u64(7),
            };
            case.system.velocity = case.any();
            case.system.project_velocity().unwrap();
            cases.push(case);
        }
    }
    cases
}

impl Case {
    fn any(&mut self) -> Vec<f64> {
        self.system
            .velocity
            .iter()
            .map(|_| self.random.random_range(-1.0..1.0) * self.system.equations.size)
            .collect()
    }

    /// What `read` gives after moving by `factor` times `direction`.
    fn at<T>(&mut self, direction: &[f64], factor: f64, read: impl FnOnce(&mut System) -> T) -> T {
        let saved = self.system.equations.coordinates.positions().to_vec();
        self.system
            .equations
            .coordinates
            .displace(direction, factor);
        self.system.invalidate_state();
        self.system.constraint_error();
        self.system.equations.apply_forces(0.0);
        let value = read(&mut self.system);
        self.system
            .equations
            .coordinates
            .positions()
            .copy_from_slice(&saved);
        value
    }

    fn errors(&mut self, direction: &[f64], factor: f64) -> Vec<f64> {
        self.at(direction, factor, |system| system.equations.error.clone())
    }

    /// `Q - M a` with these velocities and accelerations.
    fn force_residual(&mut self, velocity: &[f64], acceleration: &[f64]) -> Vec<f64> {
        self.system.velocity = velocity.to_vec();
        let mut force = velocity.to_vec();
        self.at(velocity, 0.0, |system| {
            system.equations.force_residual(acceleration, &mut force)
        });
        force
    }

    /// The product with `x` of the matrix that `assemble` writes.
    fn product(&mut self, x: &[f64], assemble: impl FnOnce(&mut System, &mut [f64])) -> Vec<f64> {
        let (mut matrix, mut product) = (self.system.matrix().clone(), x.to_vec());
        matrix.values_mut().fill(0.0);
        self.at(x, 0.0, |system| assemble(system, matrix.values_mut()));
        matrix.multiply(x, &mut product);
        product
    }
}

fn combine(terms: &[(f64, &[f64])]) -> Vec<f64> {
    (0..terms[0].1.len())
        .map(|k| {
            terms
                .iter()
                .map(|(factor, vector)| factor * vector[k])
                .sum()
        })
        .collect()
}

#[track_caller]
fn assert_close(analytic: &[f64], numeric: &[f64], tolerance: f64) {
    let scale = numeric
        .iter()
        .fold(1e-5_f64, |largest, x| largest.max(x.abs()));
    for (a, b) in analytic.iter().zip(numeric) {
        assert!((a - b).abs() <= tolerance * scale, "{a} against {b}");
    }
}

#[test]
fn the_constraints_jacobian_and_its_transpose() {
    for mut case in cases() {
        let x = case.any();
        let (ahead, behind) = (case.errors(&x, EPSILON), case.errors(&x, -EPSILON));
        let (mut rows, mut pulled) = (ahead.clone(), vec![0.0; x.len()]);
        case.at(&x, 0.0, |system| {
            system.equations.multiply(&x, &mut rows);
            system.equations.add_transposed(&rows, &mut pulled);
        });
        assert_close(
            &rows,
            &combine(&[(0.5 / EPSILON, &ahead), (-0.5 / EPSILON, &behind)]),
            1e-7,
        );
        let mut visited = vec![0.0; x.len()];
        case.system
            .equations
            .visit_jacobian(&mut |row, column, value| visited[column] += value * rows[row]);
        assert_close(&pulled, &visited, 1e-12);
        let [with, without] =
            [1.0, 0.0].map(|w| case.product(&x, |s, values| s.equations.assemble(w, values)));
        assert_close(&combine(&[(1.0, &with), (-1.0, &without)]), &pulled, 1e-10);
    }
}

#[test]
fn the_constraints_second_derivative() {
    for mut case in cases() {
        let (v, h) = (case.system.velocity.clone(), 1e-3);
        let [ahead, now, behind] = [h, 0.0, -h].map(|t| case.errors(&v, t));
        let bias = case.at(&v, 0.0, |system| system.equations.bias.clone());
        let weight = 1.0 / (h * h);
        assert_close(
            &bias,
            &combine(&[(weight, &ahead), (-2.0 * weight, &now), (weight, &behind)]),
            1e-3,
        );
    }
}

#[test]
fn the_mass_matrix_is_that_of_the_residual_and_of_the_kinetic_energy() {
    for mut case in cases() {
        let (v, zeros) = (
            case.system.velocity.clone(),
            vec![0.0; case.system.velocity.len()],
        );
        let momentum = case.product(&v, |system, values| {
            system.equations.assemble(0.0, values);
            system.equations.add_payloads(values);
        });
        let (at_rest, pushed) = (case.force_residual(&v, &zeros), case.force_residual(&v, &v));
        assert_close(
            &momentum,
            &combine(&[(1.0, &at_rest), (-1.0, &pushed)]),
            1e-9,
        );
        let twice: f64 = momentum.iter().zip(&v).map(|(p, v)| p * v).sum();
        assert_close(&[twice / 2.0], &[case.system.equations.energy(&v)[0]], 1e-9);
    }
}

#[test]
fn the_forces_at_rest_are_the_slope_of_the_potential() {
    // Andrews' motor has no potential.
    for mut case in cases().into_iter().skip(2) {
        let (v, zeros) = (
            case.system.velocity.clone(),
            vec![0.0; case.system.velocity.len()],
        );
        let [ahead, behind] =
            [EPSILON, -EPSILON].map(|t| case.at(&v, t, |system| system.equations.energy(&v)[1]));
        let work: f64 = case
            .force_residual(&zeros, &zeros)
            .iter()
            .zip(&v)
            .map(|(f, v)| f * v)
            .sum();
        assert_close(&[work], &[(behind - ahead) / (2.0 * EPSILON)], 1e-6);
    }
}

#[test]
fn the_damping_matrix() {
    for mut case in cases().into_iter().skip(6) {
        let x = case.any();
        let zeros = vec![0.0; x.len()];
        let product = case.product(&x, |system, values| {
            system.equations.add_tangent(1.0, 0.0, values)
        });
        let [ahead, behind] =
            [1.0, -1.0].map(|sign| case.force_residual(&combine(&[(sign, &x)]), &zeros));
        assert_close(&product, &combine(&[(-0.5, &ahead), (0.5, &behind)]), 1e-9);
    }
}
