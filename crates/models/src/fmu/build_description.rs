//! What to compile, and with which options, as an FMU with sources says it.

use super::{
    description::{ModelDescription, is_set, names_in},
    package::{Package, inner_path},
    platform::Processor,
};
use hardloop_core::input::{
    Error, Result,
    xml::{self, Element},
};

const BUILD_DESCRIPTION: &str = "sources/buildDescription.xml";
const ROOT: (&str, &str) = ("an FMU's build description", "fmiBuildDescription");
/// OpenModelica has these only in its CMake file.
const OPENMODELICA: [&str; 4] = [
    "-DOMC_MINIMAL_RUNTIME=1",
    "-DOMC_FMI_RUNTIME=1",
    "-DCMINPACK_NO_DLL",
    "-DOM_HAVE_PTHREADS",
];

pub(super) struct CompilationUnit {
    /// Within `sources`.
    pub(super) file: String,
    pub(super) options: Vec<String>,
}

impl CompilationUnit {
    pub(super) fn is_cpp(&self) -> bool {
        [".cpp", ".cc", ".cxx"]
            .iter()
            .any(|end| self.file.ends_with(end))
    }
}

#[derive(Default)]
pub(super) struct BuildDescription {
    pub(super) units: Vec<CompilationUnit>,
    pub(super) libraries: Vec<String>,
}

impl BuildDescription {
    /// One with no units if the FMU has no sources for this processor.
    pub(super) fn read(package: &mut Package, description: &ModelDescription) -> Result<Self> {
        let mut build_description = Self::default();
        if package.has(BUILD_DESCRIPTION) {
            xml::with_root(&package.text(BUILD_DESCRIPTION)?, ROOT, |root| {
                build_description.add_configuration(root, &description.identifier)
            })?;
        } else if package.files().any(|inner| inner.starts_with("sources/")) {
            build_description.add(listed_or_found(package, description), &[]);
        }
        for unit in &mut build_description.units {
            let inner =
                inner_path(&unit.file).filter(|inner| package.has(&format!("sources/{inner}")));
            unit.file = inner.ok_or_else(|| {
                Error::new(format!(
                    "`{}` lists the source file `{}`, and does not hold it",
                    package.name, unit.file
                ))
            })?;
            if description.tool.starts_with("OpenModelica") {
                unit.options.extend(OPENMODELICA.map(str::to_owned));
            }
        }
        Ok(build_description)
    }

    fn add(&mut self, files: Vec<String>, options: &[String]) {
        let files = files
            .into_iter()
            .filter(|file| !file.ends_with(".h") && !file.ends_with(".hpp"));
        self.units.extend(files.map(|file| CompilationUnit {
            file,
            options: options.to_vec(),
        }));
    }

    fn add_configuration(&mut self, root: Element<'_>, identifier: &str) -> Result<()> {
        let fitting = root.all("BuildConfiguration").filter(|configuration| {
            let platform = configuration.attribute("platform");
            configuration.attribute("modelIdentifier") == Some(identifier)
                && platform.is_none_or(|platform| Processor::host().is_called(platform))
        });
        let Some(configuration) = fitting.min_by_key(|it| it.attribute("platform").is_none())
        else {
            return Ok(());
        };
        self.libraries = names_in(configuration.all("Library"))?;
        for set in configuration.all("SourceFileSet") {
            self.add(names_in(set.all("SourceFile"))?, &options_of(set)?);
        }
        Ok(())
    }
}

/// Before FMI 2.0.1, `all.c` could stand for a list.
fn listed_or_found(package: &Package, description: &ModelDescription) -> Vec<String> {
    if !description.sources.is_empty() {
        return description.sources.clone();
    }
    if package.has("sources/all.c") {
        return vec!["all.c".to_owned()];
    }
    let files = package
        .files()
        .filter_map(|inner| inner.strip_prefix("sources/"));
    files
        .filter(|file| file.ends_with(".c"))
        .map(str::to_owned)
        .collect()
}

fn options_of(set: Element<'_>) -> Result<Vec<String>> {
    let mut options = Vec::new();
    for definition in set.all("PreprocessorDefinition") {
        let name = definition.require("name")?;
        match definition.attribute("value") {
            _ if is_set(definition.attribute("optional")) => {}
            Some(value) => options.push(format!("-D{name}={value}")),
            None => options.push(format!("-D{name}")),
        }
    }
    let folders = names_in(set.all("IncludeDirectory"))?.into_iter();
    options.extend(folders.map(|folder| format!("-I./{}", folder.replace('\\', "/"))));
    let compiler = set.attribute("compiler").unwrap_or("gcc").to_lowercase();
    if ["gcc", "g++", "clang"]
        .iter()
        .any(|known| compiler.contains(known))
    {
        let own = set.attribute("compilerOptions").unwrap_or_default();
        options.extend(own.split_whitespace().map(str::to_owned));
    }
    Ok(options)
}
