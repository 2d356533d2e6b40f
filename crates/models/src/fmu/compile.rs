//! Compiling an FMU's sources into a library for this processor.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
};

use super::{
    build_description::{BuildDescription, CompilationUnit},
    cache,
    description::ModelDescription,
    package::{Package, digest_of},
    platform::Processor,
    stderr::print_line,
    variable::Version,
};
use hardloop_core::input::{Error, Result};

/// With no fused multiplications, results do not depend on whether the processor has them.
const OPTIONS: [&str; 4] = ["-O2", "-fPIC", "-ffp-contract=off", "-pthread"];
/// `-Bsymbolic` keeps the FMU's own `step` or `index` from meaning the C library's.
const LINK_OPTIONS: [&str; 3] = ["-shared", "-Wl,--no-undefined,-Bsymbolic", "-lm"];
const SHOWN_LINES: usize = 12;

/// The header that we give, and the names that the standard has for it.
fn header(version: Version) -> (&'static str, [&'static str; 3]) {
    match version {
        Version::Two => (
            include_str!("include/fmi2.h"),
            [
                "fmi2Functions.h",
                "fmi2FunctionTypes.h",
                "fmi2TypesPlatform.h",
            ],
        ),
        Version::Three => (
            include_str!("include/fmi3.h"),
            [
                "fmi3Functions.h",
                "fmi3FunctionTypes.h",
                "fmi3PlatformTypes.h",
            ],
        ),
    }
}

struct Toolchain {
    c: Vec<String>,
    cpp: Vec<String>,
    flags: Vec<String>,
}

impl Toolchain {
    fn of_environment() -> Self {
        let words = |variable, default: &str| {
            let value = env::var(variable)
                .ok()
                .filter(|value| !value.trim().is_empty());
            value
                .as_deref()
                .unwrap_or(default)
                .split_whitespace()
                .map(str::to_owned)
                .collect()
        };
        Self {
            c: words("CC", "cc"),
            cpp: words("CXX", "c++"),
            flags: words("CFLAGS", ""),
        }
    }

    fn command(&self, is_cpp: bool, folder: &Path) -> Command {
        let words = if is_cpp { &self.cpp } else { &self.c };
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).args(OPTIONS).current_dir(folder);
        command
    }
}

/// The library compiled from the FMU's sources, which is kept in its folder `home` of the cache.
pub(super) fn library(
    package: &mut Package,
    description: &ModelDescription,
    build_description: &BuildDescription,
    cache_folder: &Path,
) -> Result<PathBuf> {
    let tools = Toolchain::of_environment();
    let choices = (&tools.c, &tools.cpp, &tools.flags, OPTIONS, LINK_OPTIONS);
    let platform = Processor::host().platform();
    let folder = cache_folder.join(format!(
        "compiled-{platform}-{}",
        &digest_of(&format!("{choices:?}"))[..16]
    ));
    let file = format!("{}.so", description.identifier);
    cache::entry(&folder, |draft| {
        print_line(format_args!(
            "compiling `{}` for {}, once",
            package.name,
            Processor::host()
        ));
        let scratch = cache::temporary_beside(&folder)?;
        package.unpack(scratch.path(), |inner| inner.starts_with("sources/"))?;
        let build = Build {
            tools: &tools,
            build_description,
            scratch: scratch.path(),
            headers: provide_headers(package, description.version, scratch.path())?,
        };
        let libraries = [platform.to_owned(), format!("linux{}", usize::BITS)];
        let libraries = libraries.map(|name| cache_folder.join("binaries").join(name));
        let built = build
            .compile_all()
            .and_then(|()| build.link(&libraries, &draft.join(&file)));
        built.map_err(|cause| {
            Error::new(format!("cannot compile `{}`: {cause}", package.name))
                .with_help("CC, CXX and CFLAGS choose the compiler and add options")
        })?;
        Ok(vec![draft.join(&file)])
    })?;
    Ok(folder.join(file))
}

/// The folders with the standard's headers: any that the FMU brings, and then ours.
fn provide_headers(package: &Package, version: Version, scratch: &Path) -> Result<Vec<PathBuf>> {
    let (text, names) = header(version);
    for name in names {
        let path = scratch.join(name);
        fs::write(&path, text).map_err(|cause| Error::unwritable(&path, &cause))?;
    }
    let own = package
        .files()
        .filter_map(|inner| inner.strip_suffix(names[0]));
    Ok(own.chain([""]).map(|folder| scratch.join(folder)).collect())
}

struct Build<'a> {
    tools: &'a Toolchain,
    build_description: &'a BuildDescription,
    scratch: &'a Path,
    headers: Vec<PathBuf>,
}

type Outcome = std::result::Result<(), String>;

impl Build<'_> {
    fn compile_all(&self) -> Outcome {
        let (next, units) = (AtomicUsize::new(0), &self.build_description.units);
        let work = || loop {
            let index = next.fetch_add(1, Relaxed);
            let Some(unit) = units.get(index) else {
                return Ok(());
            };
            self.compile(index, unit)
                .inspect_err(|_| next.store(units.len(), Relaxed))?;
        };
        thread::scope(|scope| {
            let cores = thread::available_parallelism().map_or(1, usize::from);
            let helpers = (1..cores.min(units.len()))
                .filter_map(|_| thread::Builder::new().spawn_scoped(scope, work).ok());
            let helpers: Vec<_> = helpers.collect();
            let own: Outcome = work();
            helpers
                .into_iter()
                .filter_map(|helper| helper.join().ok())
                .fold(own, Outcome::and)
        })
    }

    fn compile(&self, index: usize, unit: &CompilationUnit) -> Outcome {
        let mut command = self
            .tools
            .command(unit.is_cpp(), &self.scratch.join("sources"));
        command.args([
            "-DFMI2_OVERRIDE_FUNCTION_PREFIX",
            "-DFMI3_OVERRIDE_FUNCTION_PREFIX",
            "-I.",
        ]);
        command.args(&unit.options).args(&self.tools.flags);
        for folder in &self.headers {
            command.arg("-I").arg(folder);
        }
        // Warnings would crowd out the error.
        command.args([
            "-w",
            "-c",
            &format!("./{}", unit.file),
            "-o",
            &format!("../{index}.o"),
        ]);
        run(command)
    }

    fn link(&self, folders: &[PathBuf], library: &Path) -> Outcome {
        let BuildDescription { units, libraries } = self.build_description;
        let mut command = self
            .tools
            .command(units.iter().any(CompilationUnit::is_cpp), self.scratch);
        command.args((0..units.len()).map(|index| format!("{index}.o")));
        for folder in folders
            .iter()
            .filter(|folder| folder.is_dir() && !libraries.is_empty())
        {
            command
                .arg("-L")
                .arg(folder)
                .args(["-Xlinker", "-rpath", "-Xlinker"])
                .arg(folder);
        }
        command.args(libraries.iter().map(|name| format!("-l{name}")));
        command
            .args(&self.tools.flags)
            .args(LINK_OPTIONS)
            .arg("-o")
            .arg(library);
        run(command)
    }
}

fn run(mut command: Command) -> Outcome {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.stdin(Stdio::null()).output();
    let output =
        output.map_err(|cause| format!("the compiler `{program}` cannot be run: {cause}"))?;
    if output.status.success() {
        return Ok(());
    }
    let words = String::from_utf8_lossy(&output.stderr);
    let lines = words
        .lines()
        .take(SHOWN_LINES)
        .map(|line| format!("\n  {line}"));
    Err(format!(
        "`{program}` ended with {}{}",
        output.status,
        lines.collect::<String>()
    ))
}
