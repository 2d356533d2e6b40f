//! The two ways to write an aircraft's state.
//!
//! The *integrated* state is north, east, altitude; the quaternion from the body's axes to north,
//! east, down; the velocity over the ground and the angular velocity, in the body's axes; and then
//! the positions. The *classical* state has Euler angles and speed, α and β instead, in radians.

use nalgebra::{Matrix3, Quaternion, UnitQuaternion, Vector3};

use super::units::Quantity;

pub const ALTITUDE: usize = 2;
pub const ATTITUDE: usize = 3;
pub const VELOCITY: usize = 7;
pub const RATES: usize = 10;
pub const POSITIONS: usize = 13;

/// The classical state, before the positions.
pub const CLASSICAL: [(&str, Quantity); 12] = [
    ("north", Quantity::Length),
    ("east", Quantity::Length),
    ("altitude", Quantity::Length),
    ("roll", Quantity::Angle),
    ("pitch", Quantity::Angle),
    ("yaw", Quantity::Angle),
    ("speed", Quantity::Speed),
    ("alpha", Quantity::Angle),
    ("beta", Quantity::Angle),
    ("p", Quantity::AngularRate),
    ("q", Quantity::AngularRate),
    ("r", Quantity::AngularRate),
];
/// Where speed, α and β are in the classical state. The body's rates follow them.
pub const AIRFLOW: usize = 6;

#[inline]
pub fn triple(values: &[f64], at: usize) -> Vector3<f64> {
    Vector3::new(values[at], values[at + 1], values[at + 2])
}

#[inline]
pub fn put(values: &mut [f64], at: usize, triple: Vector3<f64>) {
    values[at..at + 3].copy_from_slice(triple.as_slice());
}

#[inline]
pub fn attitude(state: &[f64]) -> Quaternion<f64> {
    Quaternion::from_parts(state[ATTITUDE], triple(state, ATTITUDE + 1))
}

#[inline]
pub fn put_attitude(state: &mut [f64], attitude: Quaternion<f64>) {
    state[ATTITUDE] = attitude.w;
    put(state, ATTITUDE + 1, attitude.imag());
}

pub fn put_euler(state: &mut [f64], angles: Vector3<f64>) {
    put_attitude(
        state,
        *UnitQuaternion::from_euler_angles(angles.x, angles.y, angles.z),
    );
}

/// From the body's axes to north, east, down.
#[inline(always)]
pub fn rotation(state: &[f64]) -> Matrix3<f64> {
    let attitude = attitude(state);
    // Within a step the quaternion is not quite of unit length.
    let scaled = UnitQuaternion::new_unchecked(attitude).to_rotation_matrix();
    scaled.into_inner() * attitude.norm_squared().recip()
}

/// `y.atan2(x)`, at about half its cost in the quadrants where an aircraft mostly is.
#[inline]
pub fn angle(y: f64, x: f64) -> f64 {
    if x > 0.0 { (y / x).atan() } else { y.atan2(x) }
}

/// Roll, pitch and yaw. At the vertical, where only their difference has a meaning, roll is zero.
#[inline]
pub fn euler(rotation: &Matrix3<f64>) -> Vector3<f64> {
    let level = (rotation.m32 * rotation.m32 + rotation.m33 * rotation.m33).sqrt();
    let pitch = angle(-rotation.m31, level);
    if level < 1e-9 {
        return Vector3::new(0.0, pitch, angle(-rotation.m12, rotation.m22));
    }
    Vector3::new(
        angle(rotation.m32, rotation.m33),
        pitch,
        angle(rotation.m21, rotation.m11),
    )
}

/// The rates of roll, pitch and yaw.
pub fn euler_rates(angles: Vector3<f64>, rates: Vector3<f64>) -> Vector3<f64> {
    let (sin, cos) = angles.x.sin_cos();
    let yaw = (rates.y * sin + rates.z * cos) / angles.y.cos();
    Vector3::new(
        rates.x + yaw * angles.y.sin(),
        rates.y * cos - rates.z * sin,
        yaw,
    )
}

/// Speed, α and β of a velocity through the air.
#[inline]
pub fn airflow(velocity: Vector3<f64>) -> [f64; 3] {
    let in_plane = velocity.x * velocity.x + velocity.z * velocity.z;
    [
        (in_plane + velocity.y * velocity.y).sqrt(),
        angle(velocity.z, velocity.x),
        angle(velocity.y, in_plane.sqrt()),
    ]
}

/// The integrated state, in still air.
pub fn from_classical(classical: &[f64]) -> Vec<f64> {
    let mut state = vec![0.0; RATES];
    put(&mut state, 0, triple(classical, 0));
    put_euler(&mut state, triple(classical, ATTITUDE));
    let [speed, alpha, beta] = triple(classical, AIRFLOW).into();
    let direction = Vector3::new(
        alpha.cos() * beta.cos(),
        beta.sin(),
        alpha.sin() * beta.cos(),
    );
    put(&mut state, VELOCITY, speed * direction);
    state.extend(&classical[AIRFLOW + 3..]);
    state
}

/// The derivative of the classical state, given the integrated state and its derivative.
pub fn classical_rates(classical: &[f64], state: &[f64], rates: &[f64]) -> Vec<f64> {
    let (velocity, change) = (triple(state, VELOCITY), triple(rates, VELOCITY));
    let (speed, in_plane) = (velocity.norm(), velocity.x.hypot(velocity.z));
    let along = velocity.dot(&change) / speed;
    let mut result = rates[..ATTITUDE].to_vec();
    result.extend(&euler_rates(
        triple(classical, ATTITUDE),
        triple(state, RATES),
    ));
    result.extend([
        along,
        (velocity.x * change.z - velocity.z * change.x) / (in_plane * in_plane),
        (change.y * speed - velocity.y * along) / (speed * in_plane),
    ]);
    result.extend(&rates[RATES..]);
    result
}
