//! Morelli's polynomial fit (1998) of the F-16's wind-tunnel data.
//!
//! His rolling and yawing moments have even powers of side-slip, and fit the data only where that
//! is positive. Here they are mirrored, which changes no trim.

use super::{AeroInputs, Coefficients};
use hardloop_numerics::table::{Range, RangeLimiter};

/// The ranges of the fit, in degrees.
pub const ALPHA: Range = Range::new(-10.0, 45.0);
pub const BETA: Range = Range::new(-30.0, 30.0);
/// How far past its range the fit is followed before it is held. Unlike a table, it has no edge.
const MARGIN: f64 = 5.0;

/// The lowest power comes first.
#[inline]
fn polynomial<const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    let highest_first = coefficients.into_iter().rev();
    highest_first
        .reduce(|sum, coefficient| sum * x + coefficient)
        .unwrap_or(0.0)
}

#[inline]
fn limit_angle(limiter: &mut RangeLimiter, range: Range, degrees: f64) -> f64 {
    limiter.is_exceeded |= range.excludes(degrees);
    let wider = Range::new(range.low - MARGIN, range.high + MARGIN);
    limiter.limit(wider, degrees).to_radians()
}

#[rustfmt::skip]
pub fn coefficients(flow: &AeroInputs, limiter: &mut RangeLimiter) -> Coefficients {
    let (a, b) = (limit_angle(limiter, ALPHA, flow.alpha), limit_angle(limiter, BETA, flow.beta));
    let [elevator, aileron, rudder] = flow.surfaces.map(f64::to_radians);
    let [p, q, r] = flow.rates;

    let x = polynomial(elevator, [
        polynomial(a, [-0.01943367, 0.2136104, 0.6988016, -0.9035381]),
        polynomial(a, [-0.003348641, -0.2060504]),
        -0.2903457,
    ]) + q * polynomial(a, [0.4833383, 8.644627, 11.31098, -74.22961, 60.75776]);

    let y = -1.145916 * b + 0.06016057 * aileron + 0.1642479 * rudder
        + p * polynomial(a, [-0.1006733, 0.8679799, 4.260586, -6.923267])
        + r * polynomial(a, [0.8071648, 0.1189633, 4.177702, -9.162236]);

    let z = (1.0 - b * b) * polynomial(a, [-0.1378278, -4.211369, 4.775187, -10.26225, 8.399763])
        - 0.4354 * elevator
        + q * polynomial(a, [-30.54956, -41.32305, 329.2788, -684.8038, 408.0244]);

    let roll = b * polynomial(b.abs(), [
        polynomial(a, [-0.1058583, -0.5776677, -0.01672435, 3.464156, -2.835451]),
        polynomial(a, [0.1357256, 0.2172952, -1.098104]),
    ]) + aileron * polynomial(b, [
        polynomial(a, [-0.1463144, -0.04073901, 0.4851209, -0.3213068]),
        polynomial(a, [0.03253159, 0.297885, -0.3746393]),
    ]) + rudder * polynomial(b, [
        polynomial(a, [0.02635729, -0.0219291]),
        polynomial(a, [-0.003152901, -0.05817803, 0.4516159, -0.4928702]),
        -0.01579864,
    ]) + p * polynomial(a, [-0.4126806, -0.1189974, 1.247721, -0.7391132])
        + r * polynomial(a, [0.06250437, 0.6067723, -1.101964, 9.100087, -11.92672]);

    let pitch = polynomial(elevator, [
        polynomial(a, [-0.0202937, 0.04660702]),
        polynomial(a, [-0.6012308, -0.08062977, 0.5018538]),
        polynomial(a, [0.08320429, 0.4226356]),
        0.6378864,
    ]) + q * polynomial(a, [-5.159153, -3.554716, -35.98636, 224.7355, -412.0991, 241.175]);

    let yaw = b * polynomial(b.abs(), [
        polynomial(a, [0.2993363, 0.06594004, -2.107885, 0.8476901]),
        polynomial(a, [-0.2003125, -0.06233977, 2.14142]),
    ]) + aileron * polynomial(b, [
        polynomial(a, [-0.03348717, 0.04276655, 0.2302543, -0.2512876]),
        polynomial(a, [0.006573646, 0.3535831, -1.373308, 1.237582]),
        0.0,
        polynomial(a, [0.1588105, -0.5199526]),
    ]) + rudder * polynomial(b, [
        polynomial(a, [-0.08115894, -0.0115658, 0.1004297]),
        polynomial(a, [0.02514167, 0.2038748, -0.3337476]),
    ]) + p * polynomial(a, [0.02677652, -0.3298246, 0.1926178, 4.013325, -4.404302])
        + r * polynomial(a, [-0.3698756, -0.1167551, -0.7641297]);

    Coefficients { force: [x, y, z], moment: [roll, pitch, yaw] }
}
