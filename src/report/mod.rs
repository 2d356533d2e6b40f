//! A run's report as text, as a page of HTML and as an HdrHistogram log.

mod hdr_log;
pub(crate) mod html;
mod observers;
mod page;
mod text;

pub(crate) use text::Nanos;
