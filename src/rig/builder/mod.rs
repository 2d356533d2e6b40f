//! Reading the sections of a rig, and of its virtual ECUs, into elements.

mod buses;
mod columns;
mod io;
mod links;
mod lockstep;
mod swept_keys;
mod testers;

use std::collections::HashMap;

use buses::PlannedNode;
use io::PlannedIo;
pub(super) use links::PeerSpec;

use super::{
    Recipe,
    document::Document,
    element::{Element, ElementBody},
    kinds,
};
use crate::{
    blocks::{check, diagnose},
    io::lockstep::Lockstep,
    keys,
};
use hardloop_can::Network;
use hardloop_core::{
    expr,
    input::{self, Entry, Error, Loader, Node, Place, Result, Value, replay},
    keys::BLOCK,
    part::{Context, LoadPart, Need},
};

pub(super) const ONLY_FRAMES: &str = "a virtual ECU shares nothing with the world but frames";
/// In a formula, the period of its block.
pub(super) const STEP: &str = "step";
const RESERVED_NAMES: [&str; 2] = ["t", "output"];
const MAX_SECTIONS: usize = 50_000;

/// Everything that a rig is made of, read but not wired.
pub(super) struct RigBuilder {
    /// The rig, then its virtual ECUs.
    pub(super) documents: Vec<Document>,
    pub(super) elements: Vec<Element>,
    pub(super) network: Network,
    pub(super) lockstep: Lockstep,
    pub(super) nodes: Vec<PlannedNode>,
    /// Every `Io` but the buses.
    pub(super) io: Vec<PlannedIo>,
    /// The links' peers that are to run in this process.
    pub(super) peer_specs: Vec<PeerSpec>,
    /// The full name of every section, enabled or not.
    pub(super) declared: Vec<Declared>,
    /// Where each enabled one is, by that name.
    enabled: HashMap<String, Place>,
}

pub(super) struct Declared {
    pub(super) name: String,
    pub(super) place: Place,
    pub(super) is_enabled: bool,
}

/// What the keys that every section has say.
pub(super) struct CommonKeys {
    pub(super) every: u64,
    pub(super) thread: Option<String>,
}

impl RigBuilder {
    pub(super) fn read(root: Document, recipe: &Recipe, loader: &mut Loader) -> Result<Self> {
        let mut builder = Self {
            network: Network::new(root.step),
            lockstep: Lockstep::new(root.step),
            documents: vec![root],
            elements: Vec::new(),
            nodes: Vec::new(),
            io: Vec::new(),
            peer_specs: Vec::new(),
            declared: Vec::new(),
            enabled: HashMap::new(),
        };
        builder.read_blocks(0, None, recipe, loader)?;
        builder.read_buses(loader)?;
        for entry in builder.section(0, "ecu")? {
            builder.read_ecu(&entry, recipe, loader)?;
        }
        builder.read_lockstep()?;
        builder.read_testers()?;
        builder.read_io(recipe, loader)?;
        builder.read_links(recipe, loader)?;
        Ok(builder)
    }

    pub(super) fn root(&self) -> &Document {
        &self.documents[0]
    }

    /// The entries of the table `kind` of a document.
    pub(super) fn section(&self, document: usize, kind: &str) -> Result<Vec<Entry>> {
        let table = self.documents[document].root.get(kind);
        Ok(table
            .map_or(Ok(&[][..]), |table| table.named(kind))?
            .to_vec())
    }

    /// Takes a section's name, which must be new, and returns it in full if it is enabled.
    pub(super) fn declare(&mut self, document: usize, entry: &Entry) -> Result<Option<String>> {
        let Document { prefix, scope, .. } = &self.documents[document];
        let (key, place) = (&entry.key, &entry.place);
        // A check's name is its title, and no formula needs to refer to it.
        let checks = self.documents[document].root.get("check");
        if let Err(cause) = expr::check_name(key)
            && checks.and_then(|checks| checks.get(key)).is_none()
        {
            return Err(Error::at(place, cause));
        }
        if self.declared.len() == MAX_SECTIONS {
            let message = format!("a rig has at most {MAX_SECTIONS} blocks and formulas");
            return Err(Error::at(place, message));
        }
        if RESERVED_NAMES.contains(&key.as_str()) {
            return Err(Error::at(
                place,
                format!("`{key}` is reserved, so it cannot be a name"),
            ));
        }
        let name = format!("{prefix}{key}");
        let is_enabled = entry
            .node
            .get("enabled")
            .map_or(Ok(true), |flag| flag.boolean(scope))?;
        if is_enabled && let Some(first) = self.enabled.insert(name.clone(), place.clone()) {
            let message = format!("the name `{key}` is taken already, at {first}");
            return Err(Error::at(place, message));
        }
        let place = place.clone();
        self.documents[document].has_section_named_step |= key == STEP;
        self.declared.push(Declared {
            name: name.clone(),
            place,
            is_enabled,
        });
        Ok(is_enabled.then_some(name))
    }

    /// Refuses, with this message, a table `kind` in any virtual ECU.
    pub(super) fn refuse_in_ecus(&self, kind: &str, message: &str) -> Result<()> {
        let found = self.documents[1..]
            .iter()
            .find_map(|ecu| ecu.root.get(kind));
        found.map_or(Ok(()), |node| Err(node.error(message)))
    }

    /// Whether `step` is the period in a document's formulas, as no section of it has that name.
    pub(super) fn reads_step(&self, document: usize) -> bool {
        !self.documents[document].has_section_named_step
    }

    /// The period of a document's own step, in base steps.
    pub(super) fn every_of(&self, document: usize) -> u64 {
        self.documents[document]
            .step
            .steps_to_cover(self.root().step)
    }

    fn read_ecu(&mut self, entry: &Entry, recipe: &Recipe, loader: &mut Loader) -> Result<()> {
        keys::ECU.fields(&entry.node)?;
        let Some(name) = self.declare(0, entry)? else {
            return Ok(());
        };
        let thread = self.read_common(0, &entry.node)?.thread;
        let ecu = Document::open_ecu(&name, &entry.node, self.root(), recipe, loader)?;
        self.documents.push(ecu);
        let document = self.documents.len() - 1;
        self.read_blocks(document, thread.as_deref(), recipe, loader)?;
        self.join_buses(document, entry, loader)
    }

    fn read_blocks(
        &mut self,
        document: usize,
        thread: Option<&str>,
        recipe: &Recipe,
        loader: &mut Loader,
    ) -> Result<()> {
        replay::configure_scope(loader, &mut self.documents[document].scope);
        let tables = self.documents[document].root.entries()?.iter();
        let kinds: Vec<String> = tables.map(|table| table.key.clone()).collect();
        for kind in kinds {
            let load = match kind.as_str() {
                "check" if recipe.is_for_console => Some(check::load_passive as LoadPart),
                _ => kinds::find(recipe, &kind),
            };
            let is_left_out = match kind.as_str() {
                "check" => document > 0 || !recipe.has_checks,
                "action" | "inject" | "diagnose" => document > 0,
                kind => load.is_none() && kind != "expression",
            };
            if is_left_out {
                continue;
            }
            for entry in self.section(document, &kind)? {
                let Some(name) = self.declare(document, &entry)? else {
                    continue;
                };
                if let ("check", Some(thread)) = (kind.as_str(), entry.node.get("thread")) {
                    return Err(thread
                        .error("a check takes no `thread`, whose last period is never judged"));
                }
                let mut section = without_keys(&entry.node, &BLOCK.names());
                let mut timing = entry.node.clone();
                if kinds::has_own_timing(&kind) || diagnose::has_requests(&kind, &entry.node) {
                    section = without_keys(&entry.node, &["enabled", "thread"]);
                    timing = without_keys(&entry.node, &["every"]);
                }
                let common = self.read_common(document, &timing)?;
                let body = match load {
                    Some(load) => {
                        let mut context =
                            self.context(document, &entry, &name, common.every, loader)?;
                        load(&section, &mut context).map(ElementBody::Part)
                    }
                    None => Need::read(&section, &self.documents[document].scope)
                        .map(|need| ElementBody::Formulas(vec![need])),
                };
                self.elements.push(Element {
                    document,
                    name,
                    kind: kind.clone(),
                    place: entry.place.clone(),
                    every: common.every,
                    thread: common.thread.or(thread.map(str::to_owned)),
                    body: body.map_err(|error| suggest_common_key(error, &entry.node))?,
                });
            }
        }
        Ok(())
    }

    pub(super) fn read_common(&self, document: usize, section: &Node) -> Result<CommonKeys> {
        let Document { scope, step, .. } = &self.documents[document];
        let every = section
            .get("every")
            .map_or(Ok(1), |node| node.steps(scope, *step))?;
        let thread = section.get("thread").map(|node| {
            let name = node.text(scope)?;
            expr::check_name(&name)
                .map(|()| name)
                .map_err(|cause| node.error(cause))
        });
        Ok(CommonKeys {
            every: every.saturating_mul(self.every_of(document)),
            thread: thread.transpose()?.filter(|name| name != "loop"),
        })
    }

    /// What the section `entry`, whose full name is `name`, is read with.
    pub(super) fn context<'a>(
        &'a self,
        document: usize,
        entry: &'a Entry,
        name: &str,
        every: u64,
        loader: &'a mut Loader,
    ) -> Result<Context<'a>> {
        let own = &self.documents[document];
        if entry.node.entries().is_err() {
            return Err(entry
                .node
                .expected("a table")
                .with_help("a block's section has a name, as in `[filter.smooth]`"));
        }
        let seeds = [
            self.root().seed()?,
            if document == 0 { 0 } else { own.seed()? },
        ];
        Ok(Context {
            name: &entry.key,
            rig: &own.root,
            scope: &own.scope,
            period: self.root().step.times(every),
            seed: block_seed(seeds, name),
            loader,
        })
    }
}

pub(super) fn without_keys(section: &Node, keys: &[&str]) -> Node {
    let mut section = section.clone();
    if let Value::Table(entries) = &mut section.value {
        entries.retain(|entry| !keys.contains(&entry.key.as_str()));
    }
    section
}

/// A block never sees the common keys, so it cannot suggest them for a misspelt one.
pub(super) fn suggest_common_key(error: Error, section: &Node) -> Error {
    let mut entries = section.entries().unwrap_or_default().iter();
    let unknown = entries.find(|entry| error.message() == format!("unknown key `{}`", entry.key));
    match unknown.and_then(|entry| input::nearest(&entry.key, BLOCK.names())) {
        Some(near) => error.with_help(format!("did you mean `{near}`?")),
        None => error,
    }
}

/// FNV-1a, which unlike the standard hasher is the same in every release.
pub(super) fn block_seed(seeds: [u64; 2], name: &str) -> u64 {
    let bytes = seeds
        .into_iter()
        .flat_map(u64::to_le_bytes)
        .chain(name.bytes());
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}
