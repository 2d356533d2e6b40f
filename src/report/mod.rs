//! The results of a run as text, JSON, HTML and an HdrHistogram log, and those of a test suite.

mod hdr_log;
pub(crate) mod html;
mod json;
mod observers;
mod page;
pub(crate) mod suite;
mod text;

pub(crate) use text::Nanos;
