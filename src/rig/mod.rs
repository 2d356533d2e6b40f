//! From a rig file to a validated, wired and allocated machine. See `docs/rigs.md`.
//!
//! ```
//! use hardloop::rig::Recipe;
//!
//! let mut rig = Recipe::new("skyhook-ecu").set("step", "2ms").load()?;
//! for _ in 0..500 {
//!     rig.machine.step()?;
//! }
//! assert_eq!(rig.machine.time(), 1.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod aircraft;
mod builder;
mod coverage;
mod dataflow;
mod document;
mod drill;
mod element;
mod extends;
mod fpga;
mod guards;
mod kinds;
mod layout;
mod linear;
mod names;
mod procedure;
mod scenario;
mod settings;
mod slots;
mod stored;
mod sweep;
mod tuning;
mod units;
mod wiring;

use std::sync::Arc;

pub use document::{BuiltIn, built_in_rigs};
pub(crate) use kinds::add_program_kinds;
pub(crate) use procedure::TestProcedure;
pub(crate) use stored::StoredRecipe;
pub use tuning::Tuning;

use crate::{
    io::LoadIo,
    runtime::{Machine, Settings},
};
use hardloop_core::{
    input::{Error, Loader, NonFiniteOutputs, Result, Source, replay},
    output_file::refuse_if_recording,
    part::LoadPart,
};
use hardloop_numerics::fpga::FpgaBackend;

/// Which rig to load, and what to change in it.
#[derive(Clone, Debug)]
pub struct Recipe {
    rig: RigSource,
    overrides: Vec<Override>,
    signals: Vec<String>,
    lists_unused_outputs: bool,
    has_checks: bool,
    is_for_console: bool,
    kinds: kinds::CustomKinds,
    loader: Loader,
    peer_spec: Option<builder::PeerSpec>,
    /// Set once the rig is loaded, so that building it again finds the same core.
    fpga: Option<Arc<FpgaBackend>>,
}

#[derive(Clone, Debug)]
enum RigSource {
    PathOrBuiltIn(std::path::PathBuf),
    Source(Arc<Source>),
}

#[derive(Clone, Debug)]
struct Override {
    key: String,
    value: String,
    /// What errors call it.
    label: String,
}

impl Recipe {
    /// The rig file at this path, or else the built-in rig of this name.
    pub fn new(rig: impl Into<std::path::PathBuf>) -> Self {
        Self::of(RigSource::PathOrBuiltIn(rig.into()))
    }

    /// A rig that is already in memory.
    pub fn from_source(source: Arc<Source>) -> Self {
        Self::of(RigSource::Source(source))
    }

    fn of(rig: RigSource) -> Self {
        Self {
            rig,
            overrides: Vec::new(),
            signals: Vec::new(),
            lists_unused_outputs: false,
            has_checks: false,
            is_for_console: false,
            kinds: kinds::of_program(),
            loader: crate::built_in::loader(),
            peer_spec: None,
            fpga: None,
        }
    }

    /// Changes a parameter or any dotted key, as `--set` does.
    #[must_use]
    pub fn set(self, key: &str, value: impl std::fmt::Display) -> Self {
        self.set_as(key, &value.to_string(), format!("--set {key}={value}"))
    }

    /// [`set`](Self::set), with the `label` that errors are to call this change.
    #[must_use]
    pub(crate) fn set_as(mut self, key: &str, value: &str, label: String) -> Self {
        let (key, value) = (key.trim().to_owned(), value.trim().to_owned());
        self.overrides.retain(|earlier| earlier.key != key);
        self.overrides.push(Override { key, value, label });
        self
    }

    /// Adds an output column for a signal or an expression.
    #[must_use]
    pub fn signal(mut self, formula: &str) -> Self {
        self.signals.push(formula.to_owned());
        self
    }

    /// Fills in each block's [`unused_outputs`](crate::runtime::BlockInfo::unused_outputs), which
    /// for a large model are very many.
    #[must_use]
    pub(crate) fn list_unused_outputs(mut self) -> Self {
        self.lists_unused_outputs = true;
        self
    }

    /// Loads it as a test: with its `[check]` sections and its ready condition.
    #[must_use]
    pub fn with_checks(mut self) -> Self {
        self.has_checks = true;
        self
    }

    /// Adds what a console shows: the checks, and the standard deviation of each column
    /// `NAME_est`. Unlike a test, it does not wait to be ready, and its checks only look on.
    #[must_use]
    pub(crate) fn for_console(mut self) -> Self {
        self.is_for_console = true;
        self.with_checks()
    }

    /// Each case of the rig's sweep with its label, or the rig alone with an empty one.
    pub(crate) fn cases(mut self) -> Result<Vec<(String, Self)>> {
        let mut loader = std::mem::take(&mut self.loader);
        let (root, sweep) = document::Document::overridden(&self, &mut loader)?;
        self.loader = loader;
        let indices = match sweep.picked(&root)? {
            Some(index) => index..index + 1,
            None => 0..sweep.cases(),
        };
        Ok(indices
            .map(|index| (sweep.label(index), self.clone().set("test.case", index + 1)))
            .collect())
    }

    /// Lets a recording's rig run this FMU, if it is the one that was recorded. It runs no other.
    #[must_use]
    pub fn trust_fmu(mut self, path: impl Into<std::path::PathBuf>) -> Self {
        replay::trust(&mut self.loader, path.into());
        self
    }

    /// Teaches the loader a kind of block of your own, `[kind.NAME]`.
    #[must_use]
    pub fn kind(mut self, kind: &'static str, load: LoadPart) -> Self {
        self.kinds.blocks.push((kind, load));
        self
    }

    /// Teaches the loader a kind of [`Io`](crate::io::Io) of your own, `[kind.NAME]`.
    #[must_use]
    pub fn io_kind(mut self, kind: &'static str, load: LoadIo) -> Self {
        self.kinds.io.push((kind, load));
        self
    }

    /// Reads, checks, wires and allocates the rig, and takes it to t = 0. It opens no I/O.
    pub fn load(mut self) -> Result<Rig> {
        let non_finite = NonFiniteOutputs::detach(&mut self.loader);
        loop {
            let known = non_finite.count();
            match self.clone().load_once() {
                Err(_) if non_finite.count() > known => {}
                outcome => return outcome,
            }
        }
    }

    fn load_once(mut self) -> Result<Rig> {
        let mut loader = std::mem::take(&mut self.loader);
        let document = document::Document::open(&self, &mut loader)?;
        let fpga = self
            .fpga
            .clone()
            .map_or_else(|| fpga::read(&document, &loader), Ok)?;
        self.fpga = Some(Arc::clone(&fpga));
        loader.provide::<Arc<dyn hardloop_numerics::linalg::Offload>>(fpga.clone());
        let mut builder = builder::RigBuilder::read(document, &self, &mut loader)?;
        let procedure = procedure::read(builder.root())?;
        let settings = settings::read(&builder, procedure.ready_timeout, &mut loader)?;
        let (description, seed) = (builder.root().description()?, builder.root().seed()?);
        let (scope, source) = (
            builder.root().scope.clone(),
            Arc::clone(builder.root().root.place.source()),
        );
        let fixed = builder
            .documents
            .iter()
            .flat_map(|document| document.fixed_properties(&self))
            .chain(
                builder
                    .elements
                    .iter()
                    .flat_map(element::Element::fixed_properties),
            )
            .collect();
        let peer_specs = std::mem::take(&mut builder.peer_specs);
        let console = builder.root().root.get("console").cloned();
        let has_unjudged_checks = !self.has_checks && builder.root().root.get("check").is_some();
        let ineffective_swept_keys = builder.ineffective_swept_keys();
        let mut machine = wiring::wire(builder, &self, &mut loader)?;
        if self.is_for_console {
            machine.disable_waits();
        }
        for peer_spec in peer_specs {
            peer_spec.load_into((&mut machine, &settings.name), &self, &mut loader)?;
        }
        if let Some(notice) = fpga.notice() {
            loader.warn(Error::new(notice));
        }
        machine.fpga = fpga;
        machine.network().check_logs(&loader)?;
        for (log, place) in machine.network().logs().filter(|_| !loader.is_replay()) {
            refuse_if_recording(log).map_err(|error| error.or_at(place))?;
        }
        let tuning = Tuning {
            layout: layout::read(console.as_ref(), &scope, machine.catalogue(), &mut loader)?,
            description: description.clone(),
            has_unjudged_checks,
            params: scope
                .iter()
                .map(|(name, value)| (name.to_owned(), value.to_string()))
                .collect(),
            recipe: Self { loader, ..self },
            catalogue: Arc::clone(machine.catalogue()),
            testers: machine.network().testers().cloned().collect(),
            frames: machine.network().injection_targets(),
            scope,
            source,
            seed,
            fixed,
        };
        Ok(Rig {
            machine,
            settings,
            description,
            procedure,
            tuning,
            ineffective_swept_keys,
        })
    }
}

/// A rig that is ready to run.
#[non_exhaustive]
pub struct Rig {
    /// Its blocks and buses.
    pub machine: Machine,
    /// How to run it.
    pub settings: Settings,
    /// Its `description`.
    pub description: String,
    /// Its `[test]` table.
    pub(crate) procedure: TestProcedure,
    /// Changes its parameters while it runs.
    pub tuning: Tuning,
    /// Each key of its sweep that has no effect in this case, and the error that says so.
    pub(crate) ineffective_swept_keys: Vec<(String, Error)>,
}

impl Rig {
    /// The warnings from loading it.
    pub fn warnings(&self) -> &[Error] {
        self.tuning.recipe.loader.warnings()
    }

    /// Every file that it was read from.
    pub(crate) fn files(&self) -> &[Arc<Source>] {
        self.tuning.recipe.loader.files()
    }
}
