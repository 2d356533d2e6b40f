//! From the file that a rig names to an unpacked FMU with a binary for this processor.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use super::{
    build_description::BuildDescription,
    cache, compile,
    description::ModelDescription,
    names::Names,
    package::Package,
    platform::{self, Processor},
    variable::ValueType,
};
use hardloop_core::input::{Error, Loader, Result, replay};

/// What a recording holds in place of an FMU, before its hash.
const DIGEST_PREFIX: &str = "FMU with SHA-256 ";

/// By hash, so that a rig which is built again for a new parameter gets the FMU that it began
/// with, whatever has become of the file.
static INSTALLED: Mutex<Vec<Arc<InstalledFmu>>> = Mutex::new(Vec::new());

pub(super) struct InstalledFmu {
    pub(super) digest: String,
    pub(super) description: ModelDescription,
    pub(super) names: Names,
    pub(super) library: PathBuf,
    /// The folder of `binaries` that it is from. `None` if it was compiled here.
    pub(super) platform: Option<String>,
    pub(super) resources: PathBuf,
}

impl InstalledFmu {
    pub(super) fn get(path: &Path, loader: &mut Loader) -> Result<Arc<Self>> {
        let known = replay::recorded(loader, path).map(Arc::clone);
        let digest = known
            .as_ref()
            .and_then(|file| file.text().trim_end().strip_prefix(DIGEST_PREFIX));
        if loader.is_replay() {
            return Self::of(trusted(path, digest, loader)?);
        }
        if let Some(installed) = digest.and_then(Self::cached) {
            return Ok(installed);
        }
        let installed = Self::of(Package::open(path)?)?;
        replay::add_placeholder(
            loader,
            path,
            &format!("{DIGEST_PREFIX}{}\n", installed.digest),
        );
        Ok(installed)
    }

    fn cached(digest: &str) -> Option<Arc<Self>> {
        let all = INSTALLED.lock().unwrap_or_else(PoisonError::into_inner);
        all.iter()
            .find(|known| known.digest == digest && known.library.exists())
            .cloned()
    }

    fn of(package: Package) -> Result<Arc<Self>> {
        // Tests that run side by side wait for one compilation.
        static INSTALL_LOCK: Mutex<()> = Mutex::new(());
        let _lock = INSTALL_LOCK.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(installed) = Self::cached(&package.digest) {
            return Ok(installed);
        }
        let installed = Arc::new(Self::install(package)?);
        INSTALLED
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(Arc::clone(&installed));
        Ok(installed)
    }

    fn install(mut package: Package) -> Result<Self> {
        let description = ModelDescription::read(&mut package)?;
        check_supported(&package.name, &description)?;
        let binaries = platform::binaries(&mut package, &description.identifier)?;
        let platform = platform::choose(&binaries, Processor::host()).map(|it| it.folder.clone());
        let build_description = match platform {
            Some(_) => BuildDescription::default(),
            None => BuildDescription::read(&mut package, &description)?,
        };
        if platform.is_none() && build_description.units.is_empty() {
            return Err(wrong_platform(&package.name, &binaries));
        }
        let cache_folder = cache::root()?.join(&package.digest);
        cache::entry(&cache_folder, |staging| {
            let resources = staging.join("resources");
            std::fs::create_dir(&resources)
                .map_err(|cause| Error::unwritable(&resources, &cause))?;
            package.unpack(staging, |inner| {
                !inner.starts_with("sources/") && !inner.starts_with("documentation/")
            })
        })?;
        let library = match &platform {
            Some(folder) => {
                cache_folder.join(format!("binaries/{folder}/{}.so", description.identifier))
            }
            None => compile::library(
                &mut package,
                &description,
                &build_description,
                &cache_folder,
            )?,
        };
        Ok(Self {
            digest: package.digest,
            names: Names::new(&description.variables),
            description,
            library,
            platform,
            resources: cache_folder.join("resources"),
        })
    }
}

/// The FMU of a recording, among those that the user has named. The recording's own path is
/// never opened: whoever made the recording chose it.
fn trusted(path: &Path, digest: Option<&str>, loader: &Loader) -> Result<Package> {
    for candidate in replay::trusted(loader) {
        let package = Package::open(candidate)?;
        if Some(&*package.digest) == digest {
            return Ok(package);
        }
    }
    let (name, digest) = (path.display(), digest.unwrap_or("unknown"));
    Err(if replay::trusted(loader).is_empty() {
        Error::new(format!(
            "this recording's rig has the FMU `{name}`, which is native code and is not run unasked"
        ))
        .with_help(
            "if you trust it, name your copy with `--fmu FILE`; `hardloop export` needs none",
        )
    } else {
        Error::new(format!("no `--fmu` is the `{name}` that was recorded"))
            .with_help(format!("its SHA-256 is {digest}"))
    })
}

fn check_supported(name: &str, description: &ModelDescription) -> Result<()> {
    if cfg!(target_feature = "crt-static") {
        return Err(Error::new(format!(
            "this hardloop is linked statically, so it cannot load `{name}`"
        ))
        .with_help("use a build without `-C target-feature=+crt-static`"));
    }
    match description
        .variables
        .iter()
        .find(|variable| variable.kind == ValueType::Clock)
    {
        Some(clock) => Err(Error::new(format!(
            "`{name}` has the clock `{}`, and FMI 3's clocks are not supported",
            clock.name
        ))
        .with_help("export it without clocks")),
        None => Ok(()),
    }
}

fn wrong_platform(name: &str, binaries: &[platform::Binary]) -> Error {
    let (host, others) = (
        Processor::host(),
        binaries.iter().map(ToString::to_string).collect::<Vec<_>>(),
    );
    let others = if others.is_empty() {
        "none".to_owned()
    } else {
        others.join(", ")
    };
    Error::new(format!(
        "`{name}` has no binary for Linux on {host}, and no sources to compile; its binaries: {others}"
    ))
    .with_help(format!("export it for `{}`, or with its source code", host.platform()))
}
