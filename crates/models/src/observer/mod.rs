//! Observers: Kalman filters that correct any [`Correctable`](hardloop_core::dynamics::Correctable) from
//! sensors, so that every output of the model is an estimate. See `docs/observers.md`.

mod adaptation;
mod block;
mod channel;
mod covariance;
mod feed;
mod filter;
mod innovations;
mod layout;
mod linear;
mod linearise;
mod matrix;
mod model;
mod names;
mod part;
mod past;
mod priors;
mod probe;
mod sampling;
mod sensors;
mod settings;
mod states;
mod validity;

pub use part::{LoadModel, ModelSource, load};
pub use settings::needs_smooth_model;
