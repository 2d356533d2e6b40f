//! Finding the test cases in files and folders, and checking that each loads.

use std::{
    collections::{HashMap, HashSet},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::classify::FileRole;
use crate::{
    report::suite::skip_message,
    rig::{Recipe, Rig},
};
use hardloop_core::{
    input::{Error, Loader, Node, Place, Result, Source},
    output_file::file_id,
};

const MAX_FOLDER_DEPTH: usize = 32;

/// One run of one rig.
#[derive(Clone, Debug)]
pub(crate) struct TestCase {
    /// The rig's name, with the swept values in brackets.
    pub(crate) name: String,
    /// How to load it. It is loaded again for each attempt, so that each starts afresh and a suite
    /// holds only the rigs that are running.
    pub(crate) recipe: Recipe,
    /// Whether it needs the wall clock.
    pub(crate) is_real_time: bool,
    /// The files that it reads.
    pub(crate) files: Vec<Arc<Source>>,
    /// The captures that its buses play, and the logs that they write.
    pub(crate) bus_files: Vec<PathBuf>,
    logs: Vec<(PathBuf, Place)>,
}

/// What discovery found besides the cases.
#[derive(Debug)]
pub(crate) struct DiscoveryNotes {
    /// The warnings about their files.
    pub(crate) warnings: Vec<Error>,
    /// The rigs that look like tests, and have no check that is enabled.
    pub(crate) skipped: Vec<String>,
}

/// The cases of these files, folders and built-in rigs. Each gets `changes`, as from `--set`.
/// A mistake in any of them is an error here, before anything runs.
pub(crate) fn discover(
    paths: &[PathBuf],
    changes: &[(String, String)],
) -> Result<(Vec<TestCase>, DiscoveryNotes)> {
    let mut discovery = Discovery::default();
    for path in paths {
        let before = discovery.cases.len();
        let mut files = Vec::new();
        if path.is_dir() {
            gather(path, 0, &mut files)?;
        } else {
            files.push((path.clone(), FileRole::Test));
        }
        for (file, role) in files {
            match role {
                FileRole::Test => discovery.load(&file, changes)?,
                FileRole::Scenario => discovery.skip(file.display().to_string()),
            }
        }
        if discovery.cases.len() == before {
            return Err(Error::new(format!(
                "there is no check in `{}`, so it tests nothing",
                path.display()
            ))
            .with_help("add a `[check.NAME]` section"));
        }
    }
    let remarks = DiscoveryNotes {
        warnings: discovery.warnings.warnings().to_vec(),
        skipped: discovery.skipped,
    };
    Ok((discovery.cases, remarks))
}

#[derive(Default)]
struct Discovery {
    cases: Vec<TestCase>,
    warnings: Loader,
    skipped: Vec<String>,
    logs: HashSet<PathBuf>,
}

impl Discovery {
    fn skip(&mut self, name: String) {
        self.warnings.warn(Error::new(skip_message(&name)));
        self.skipped.push(name);
    }

    fn load(&mut self, file: &Path, changes: &[(String, String)]) -> Result<()> {
        let changes = changes.iter();
        let recipe = changes.fold(Recipe::new(file), |it, (key, value)| it.set(key, value));
        let recipes = recipe.with_checks().cases()?;
        // A swept key may be unused in some cases, as long as it has an effect in one.
        let mut unused_keys = (recipes.len() == 1).then(Vec::new);
        for (label, recipe) in recipes {
            let rig = recipe.clone().load()?;
            let is_unused = |key: &String| rig.ineffective_swept_keys.iter().any(|it| it.0 == *key);
            (unused_keys.get_or_insert_with(|| rig.ineffective_swept_keys.clone()))
                .retain(|(key, _)| is_unused(key));
            let mut blocks = rig.machine.catalogue().blocks.iter();
            if !blocks.any(|block| block.kind == "check") {
                self.skip(labelled(&file.display().to_string(), &label));
                continue;
            }
            (rig.warnings().iter()).for_each(|warning| self.warnings.warn(warning.clone()));
            for (log, place) in rig.machine.network().logs() {
                if !self.logs.insert(log.to_owned()) {
                    let message = format!(
                        "several tests write `{}`, so all but the first get a numbered file",
                        log.display()
                    );
                    let help = "put a parameter in its name, as in `run-{speed}.log`";
                    self.warnings
                        .warn(Error::at(place, message).with_help(help));
                }
            }
            self.cases.push(TestCase::new(&rig, &label, recipe)?);
        }
        let first = unused_keys.into_iter().flatten().next();
        first.map_or(Ok(()), |(_, error)| Err(error))
    }
}

fn labelled(name: &str, label: &str) -> String {
    match label {
        "" => name.to_owned(),
        _ => format!("{name} [{label}]"),
    }
}

/// Refuses a log that another test writes or plays too, since replacing it would lose that one.
pub(crate) fn refuse_shared_logs(cases: &[TestCase]) -> Result<()> {
    let mut uses = HashMap::<_, usize>::new();
    for file in cases.iter().flat_map(|case| &case.bus_files) {
        *uses.entry(file_id(file)).or_default() += 1;
    }
    let mut logs = cases.iter().flat_map(|case| &case.logs);
    let shared = logs.find(|(log, _)| file_id(log).is_some() && uses[&file_id(log)] > 1);
    let Some((log, place)) = shared else {
        return Ok(());
    };
    let message = format!(
        "several tests use `{}`, so it cannot be replaced",
        log.display()
    );
    let help = "put a parameter in its name, as in `run-{speed}.log`, or leave out `--overwrite`";
    Err(Error::at(place, message).with_help(help))
}

impl TestCase {
    fn new(rig: &Rig, label: &str, recipe: Recipe) -> Result<Self> {
        let name = &rig.settings.name;
        if rig.settings.duration.is_none() {
            return Err(Error::new(format!(
                "`{name}` has no `duration`, so the test might never end"
            )));
        }
        Ok(Self {
            name: labelled(name, label),
            is_real_time: rig.procedure.is_real_time || rig.machine.needs_real_time(),
            files: rig.files().to_vec(),
            bus_files: rig.machine.bus_files(),
            logs: (rig.machine.network().logs())
                .map(|(log, place)| (log.to_owned(), place.clone()))
                .collect(),
            recipe,
        })
    }
}

/// The TOML files under `folder` that could be tests, in order.
fn gather(folder: &Path, depth: usize, files: &mut Vec<(PathBuf, FileRole)>) -> Result<()> {
    let unreadable = |cause| Error::new(format!("cannot read `{}`: {cause}", folder.display()));
    if depth > MAX_FOLDER_DEPTH {
        return Err(unreadable(std::io::Error::other(
            "the folders are nested too deeply",
        )));
    }
    let entries =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.map_err(unreadable)?;
    entries.retain(|path| {
        !path
            .file_name()
            .unwrap_or_default()
            .as_encoded_bytes()
            .starts_with(b".")
    });
    entries.sort();
    for path in entries {
        if path.is_dir() {
            gather(&path, depth + 1, files)?;
        } else if path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
        {
            let role = FileRole::of(&Node::parse(&crate::built_in::loader().read(&path)?)?);
            files.extend(role.map(|role| (path, role)));
        }
    }
    Ok(())
}
