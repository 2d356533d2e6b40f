//! The arguments that name a rig, for every command that loads one.

use std::{path::PathBuf, time::Duration};

use crate::rig::{Recipe, Rig};
use hardloop_core::{input::Result, signal::Span};

#[derive(clap::Args)]
pub(super) struct RigArguments {
    /// A rig file, or the name of a built-in rig (`hardloop show` lists them)
    rig: PathBuf,
    /// Change a parameter, or any dotted key of the rig file
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = parse_assignment)]
    changes: Vec<(String, String)>,
}

impl RigArguments {
    pub(super) fn recipe(&self) -> Recipe {
        let changes = self.changes.iter();
        changes.fold(Recipe::new(&self.rig), |recipe, (key, value)| {
            recipe.set(key, value)
        })
    }
}

/// Loads a rig, and prints its warnings.
pub(super) fn load(recipe: Recipe) -> Result<Rig> {
    let rig = recipe.load()?;
    rig.warnings().iter().for_each(super::warn);
    Ok(rig)
}

pub(super) fn parse_assignment(text: &str) -> std::result::Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

pub(super) fn parse_duration(text: &str) -> std::result::Result<Duration, String> {
    let span = text.parse::<Span>().map_err(|cause| cause.to_string())?;
    if span.is_zero() {
        return Err("the time must be more than zero".to_owned());
    }
    Ok(Duration::from_nanos(span.nanos()))
}
