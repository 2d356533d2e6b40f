//! A recipe as a recording keeps it, with the text of every file that it read.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{Recipe, Tuning};
use hardloop_core::input::{Origin, Source, replay};
use hardloop_numerics::fpga::{BackendChoice, FpgaBackend};

/// The rules by which rigs are read. A recording of release 0.1 names none, which reads as 0.
const EDITION: u32 = 1;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct StoredFile {
    pub(crate) name: String,
    is_built_in: bool,
    /// Kept beside the recipe, as a file of its own.
    #[serde(skip)]
    pub(crate) text: String,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct StoredRecipe {
    /// The rig itself first.
    pub(crate) files: Vec<StoredFile>,
    /// Each `--set`, in order.
    pub(crate) changes: Vec<(String, String)>,
    signals: Vec<String>,
    has_checks: bool,
    /// The capacity of the FPGA core that solved, if one did. A replay uses its software model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fpga_capacity: Option<u8>,
    #[serde(default)]
    is_for_console: bool,
    #[serde(default)]
    edition: u32,
}

impl Recipe {
    /// The rig that is the first of these files, and reads no others.
    pub(crate) fn for_replay(files: Vec<Arc<Source>>) -> Option<Self> {
        let recipe = Self::from_source(Arc::clone(files.first()?));
        let loader = replay::loader(files).with_built_in(crate::built_in::FILES);
        Some(Self { loader, ..recipe })
    }
}

impl StoredRecipe {
    pub(crate) fn of(tuning: &Tuning) -> Self {
        let (recipe, root) = (&tuning.recipe, &tuning.source);
        let others = recipe
            .loader
            .files()
            .iter()
            .filter(|file| !Arc::ptr_eq(file, root));
        let files = std::iter::once(root).chain(others).map(|file| StoredFile {
            name: file.name().to_owned(),
            is_built_in: *file.origin() == Origin::BuiltIn,
            text: file.text().to_owned(),
        });
        let changes = recipe
            .overrides
            .iter()
            .map(|change| (change.key.clone(), change.value.clone()));
        Self {
            files: files.collect(),
            changes: changes.collect(),
            signals: recipe.signals.clone(),
            has_checks: recipe.has_checks,
            fpga_capacity: recipe
                .fpga
                .as_ref()
                .and_then(|it| it.capacity()?.try_into().ok()),
            is_for_console: recipe.is_for_console,
            edition: EDITION,
        }
    }

    /// Where the files were that are not built in.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        let own = self.files.iter().filter(|file| !file.is_built_in);
        own.map(|file| Path::new(&file.name))
    }

    /// The recipe, which reads no file of this machine. `None` if there is no rig in it.
    pub(crate) fn recipe(&self) -> Option<Recipe> {
        let files = self.files.iter().map(|file| {
            let origin = if file.is_built_in {
                Origin::BuiltIn
            } else {
                Origin::File(PathBuf::from(&file.name))
            };
            Source::new(&file.name, origin, &file.text)
        });
        let core = self
            .fpga_capacity
            .map(|max| BackendChoice::Model(max.into()));
        let mut recipe = Recipe {
            fpga: Some(FpgaBackend::new(
                core.unwrap_or(BackendChoice::Absent),
                false,
            )),
            signals: self.signals.clone(),
            has_checks: self.has_checks,
            is_for_console: self.is_for_console,
            ..Recipe::for_replay(files.collect())?
        };
        if self.edition == 0 {
            replay::emulate_v0_1(&mut recipe.loader);
        }
        Some(
            self.changes
                .iter()
                .fold(recipe, |recipe, (key, value)| recipe.set(key, value)),
        )
    }
}
