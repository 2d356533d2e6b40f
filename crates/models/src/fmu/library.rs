//! An FMU's shared library, and its functions.
#![allow(unsafe_code)] // The dynamic loader.

use std::{
    ffi::c_void,
    fs,
    path::{Path, PathBuf},
    ptr::NonNull,
    sync::{Mutex, PoisonError},
};

use libloading::os::unix::{self, RTLD_LOCAL, RTLD_NOW};

use super::{
    install::InstalledFmu,
    variable::{ValueType, Version},
};
use hardloop_core::input::{Error, Result};

/// The libraries that this process has loaded by their own names.
static LOADED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A function's name after `fmi2` or `fmi3`, in two parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct FunctionName(pub(super) &'static str, pub(super) &'static str);

#[derive(Clone, Copy, Default)]
pub(super) struct Function {
    pub(super) name: FunctionName,
    /// FMUs leave out functions that they have no use for, so only a call can miss one.
    pub(super) address: Option<NonNull<c_void>>,
}

pub(super) struct Functions {
    pub(super) instantiate: Function,
    pub(super) free: Function,
    pub(super) set_logging: Function,
    pub(super) set_up_experiment: Function,
    pub(super) enter_configuration: Function,
    pub(super) exit_configuration: Function,
    pub(super) enter_initialisation: Function,
    pub(super) exit_initialisation: Function,
    pub(super) terminate: Function,
    pub(super) reset: Function,
    pub(super) step: Function,
    pub(super) boolean_status: Function,
    pub(super) get_state: Function,
    pub(super) set_state: Function,
    pub(super) free_state: Function,
    pub(super) state_size: Function,
    pub(super) serialise: Function,
    pub(super) deserialise: Function,
    pub(super) get: [Function; ValueType::COUNT],
    pub(super) set: [Function; ValueType::COUNT],
}

/// Keeps the functions loaded.
pub(super) struct Library(unix::Library);

impl Library {
    /// Loads an FMU for one instance. Every instance after the first gets a copy of the library,
    /// because many FMUs keep their state in global variables, whether they say so or not.
    pub(super) fn load(fmu: &InstalledFmu) -> Result<(Self, Functions)> {
        let (path, mut loaded) = (
            &fmu.library,
            LOADED.lock().unwrap_or_else(PoisonError::into_inner),
        );
        let library = if loaded.contains(path) {
            // Beside the original, so that it finds the libraries that it needs.
            let folder = path.parent().unwrap_or(path);
            let copy = tempfile::NamedTempFile::with_prefix_in("temporary-", folder)
                .and_then(|copy| fs::copy(path, &copy).map(|_| copy.into_temp_path()));
            Self::open(&copy.map_err(|cause| Error::unwritable(folder, &cause))?)?
        } else {
            loaded.push(path.clone());
            Self::open(path)?
        };
        let functions = library.functions(fmu.description.version, &fmu.description.identifier);
        Ok((library, functions))
    }

    fn open(path: &Path) -> Result<Self> {
        // SAFETY: this runs the library's initialisers, which the user has asked for.
        let cause = match unsafe { unix::Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) } {
            Ok(library) => {
                let library = Self(library);
                library.end_python_at_exit(path);
                return Ok(library);
            }
            Err(error) => error.to_string(),
        };
        let cause = cause.trim_start_matches(&format!("{}: ", path.display()));
        let needs_python = ["symbol: Py", "symbol: _Py"]
            .iter()
            .any(|sign| cause.contains(sign));
        Err(Error::new(format!("cannot load the FMU's binary: {cause}")).with_help(if needs_python {
            "it expects to be loaded by Python; set LD_PRELOAD to the path of `libpython3.X.so`".to_owned()
        } else {
            format!("`ldd {}` shows what it needs", path.display())
        }))
    }

    /// The loader cannot unload a library of PythonFMU's, and at exit that library writes to its
    /// interpreter's freed state, which can abort the process. Ending the interpreter first prevents that.
    fn end_python_at_exit(&self, path: &Path) {
        // SAFETY: that function takes and returns nothing. A second handle, which is never closed,
        // keeps it loaded.
        unsafe {
            if let Ok(finalise) = self.0.get::<extern "C" fn()>(b"finalizePythonInterpreter")
                && let Ok(second) = unix::Library::new(path)
            {
                second.into_raw();
                libc::atexit(*finalise);
            }
        }
    }

    fn address_of(&self, symbol: &str) -> Option<NonNull<c_void>> {
        // SAFETY: only the address is taken here.
        NonNull::new(
            unsafe { self.0.get::<*mut c_void>(symbol.as_bytes()) }
                .ok()?
                .into_raw(),
        )
    }

    fn functions(&self, version: Version, identifier: &str) -> Functions {
        let find = |verb, noun| {
            // One that was built from sources may have the prefix that is meant for static linking.
            let address = [String::new(), format!("{identifier}_")]
                .iter()
                .find_map(|prefix| {
                    self.address_of(&format!("{prefix}fmi{}{verb}{noun}", version as u8))
                });
            Function {
                name: FunctionName(verb, noun),
                address,
            }
        };
        let by_kind = |verb| {
            let mut functions = [Function::default(); ValueType::COUNT];
            for &(noun, kind) in version.kinds() {
                functions[kind as usize] = find(verb, noun);
            }
            functions
        };
        let (interface, state, state_size, deserialise) = match version {
            Version::Two => ("", "FMUstate", "FMUstateSize", "DeSerialize"),
            Version::Three => ("CoSimulation", "FMUState", "FMUStateSize", "Deserialize"),
        };
        Functions {
            instantiate: find("Instantiate", interface),
            free: find("Free", "Instance"),
            set_logging: find("Set", "DebugLogging"),
            set_up_experiment: find("Setup", "Experiment"),
            enter_configuration: find("Enter", "ConfigurationMode"),
            exit_configuration: find("Exit", "ConfigurationMode"),
            enter_initialisation: find("Enter", "InitializationMode"),
            exit_initialisation: find("Exit", "InitializationMode"),
            terminate: find("Terminate", ""),
            reset: find("Reset", ""),
            step: find("Do", "Step"),
            boolean_status: find("Get", "BooleanStatus"),
            get_state: find("Get", state),
            set_state: find("Set", state),
            free_state: find("Free", state),
            state_size: find("Serialized", state_size),
            serialise: find("Serialize", state),
            deserialise: find(deserialise, state),
            get: by_kind("Get"),
            set: by_kind("Set"),
        }
    }
}
