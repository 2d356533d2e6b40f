//! Observers: Kalman filters that correct any [`Correctable`](hardloop_core::dynamics::Correctable) from
//! sensors, so that every output of the model is an estimate. See `docs/observers.md`.

mod adaptation;
mod block;
mod channel;
mod covariance;
mod delayed_state;
mod exponential;
mod filter;
mod innovations;
mod input_timeout;
mod instrument;
mod layout;
mod linear_model;
mod linearise;
mod matrix;
mod model;
mod names;
mod part;
mod priors;
mod reading_slopes;
mod sampling;
mod sensors;
mod settings;
mod states;
mod trial_model;
mod validity;

pub use part::{LoadModel, ModelSource, load};
pub use settings::needs_smooth_model;
