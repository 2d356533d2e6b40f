//! What every part of hardloop shares: signals, units and time, the traits of a block and of a
//! model, expressions, the reading of files, and Linux calls.

pub mod dynamics;
pub mod expr;
pub mod input;
pub mod keys;
pub mod output_file;
pub mod part;
pub mod row_queue;
pub mod scene;
pub mod shell;
pub mod signal;
pub mod socket;
pub mod sys;
