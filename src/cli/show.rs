//! `hardloop show`.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::Exit;
use crate::rig::{Recipe, built_in_rigs};
use hardloop_core::input::{Error, Loader, Origin, Result, Source, built_in_name};

const HEADER: (&str, &str) = ("hardloop.h", include_str!("../../include/hardloop.h"));

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A built-in rig, or one of its files, such as quarter-car.model.toml; or hardloop.h
    name: Option<String>,
    /// Copy it into this folder, with every file that it needs
    #[arg(long, value_name = "DIR", requires = "name")]
    to: Option<PathBuf>,
}

pub(super) fn show(arguments: &Arguments) -> Result<Exit> {
    let rigs = built_in_rigs();
    let Some(name) = &arguments.name else {
        let width = rigs.iter().map(|rig| rig.name.len()).max().unwrap_or(0);
        let lines = rigs
            .iter()
            .map(|rig| format!("{:width$}  {}\n", rig.name, rig.description));
        super::print(lines.collect::<String>())?;
        return Ok(Exit::Success);
    };
    let name = built_in_name(name).unwrap_or(name);
    let mut loader = crate::built_in::loader();
    let source = loader
        .built_in(name)
        .or_else(|| loader.built_in(&format!("{name}.toml")))
        .or_else(|| (name == HEADER.0).then(|| Source::new(HEADER.0, Origin::BuiltIn, HEADER.1)));
    let source = source.ok_or_else(|| {
        let files = crate::built_in::FILES
            .iter()
            .map(|&(file, _)| file)
            .chain([HEADER.0])
            .filter(|_| name.contains('.'));
        Error::new(format!("nothing built in is called `{name}`"))
            .suggesting(name, rigs.iter().map(|rig| rig.name).chain(files))
    })?;
    let Some(folder) = &arguments.to else {
        super::print(source.text())?;
        return Ok(Exit::Success);
    };
    let mut files = vec![source.clone()];
    if rigs
        .iter()
        .any(|rig| source.name().strip_suffix(".toml") == Some(rig.name))
    {
        let rig = Recipe::from_source(source).load()?;
        files.extend(
            rig.files()
                .iter()
                .filter(|file| *file.origin() == Origin::BuiltIn)
                .cloned(),
        );
    }
    add_named_files(&mut files, &mut loader);
    // All are checked first, so that a refusal leaves nothing half copied.
    files
        .iter()
        .try_for_each(|file| check_no_conflict(file, folder))?;
    files.iter().try_for_each(|file| copy(file, folder))?;
    Ok(Exit::Success)
}

/// Adds each built-in file that one of `files` names, though only another parameter may need it.
fn add_named_files(files: &mut Vec<Arc<Source>>, loader: &mut Loader) {
    while let Some((name, _)) = crate::built_in::FILES.iter().find(|(name, _)| {
        let quoted = format!("\"{name}\"");
        files.iter().all(|file| file.name() != *name)
            && files.iter().any(|file| file.text().contains(&quoted))
    }) {
        files.extend(loader.built_in(name));
    }
}

fn check_no_conflict(file: &Source, folder: &Path) -> Result<()> {
    let path = folder.join(file.name());
    match fs::read(&path) {
        Ok(bytes) if bytes != file.text().as_bytes() => Err(Error::new(format!(
            "`{}` exists, and is not the built-in file",
            path.display()
        ))
        .with_help("move it, or choose another folder")),
        _ => Ok(()),
    }
}

fn copy(file: &Source, folder: &Path) -> Result<()> {
    let path = folder.join(file.name());
    if !path.is_file() {
        fs::create_dir_all(folder)
            .and_then(|()| File::create_new(&path)?.write_all(file.text().as_bytes()))
            .map_err(|cause| Error::unwritable(&path, &cause))?;
    }
    super::print(format_args!("{}\n", path.display()))
}
