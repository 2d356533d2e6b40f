//! Plant models (mechanisms, aircraft and FMUs), their sensors, and the Kalman filters that observe them.

pub mod flight;
#[cfg(feature = "fmu")]
pub mod fmu;
pub mod keys;
pub mod linear;
pub mod lookup;
pub mod multibody;
pub mod observer;
mod ode;
pub mod plant;
pub mod sensor;
