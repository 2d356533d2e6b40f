//! An FMU's shared library, and its functions.
#![allow(unsafe_code)] // The dynamic loader.

use std::{
    ffi::{CStr, CString, c_void},
    fs, mem,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    ptr::NonNull,
    sync::{Mutex, PoisonError},
};

use super::{
    install::Installed,
    variable::{Kind, Version},
};
use hardloop_core::input::{Error, Result};

/// The libraries that this process has loaded by their own names.
static LOADED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A function's name after `fmi2` or `fmi3`, in two parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Name(pub(super) &'static str, pub(super) &'static str);

#[derive(Clone, Copy, Default)]
pub(super) struct Function {
    pub(super) name: Name,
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
    pub(super) get: [Function; Kind::COUNT],
    pub(super) set: [Function; Kind::COUNT],
}

/// Keeps the functions loaded.
pub(super) struct Library {
    handle: NonNull<c_void>,
    is_needed_at_exit: bool,
}

impl Library {
    /// Loads an FMU for one instance. Every instance after the first gets a copy of the library,
    /// because many FMUs keep their state in global variables, whether they say so or not.
    pub(super) fn load(fmu: &Installed) -> Result<(Self, Functions)> {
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
        let name = CString::new(path.as_os_str().as_bytes()).unwrap_or_default();
        // SAFETY: this runs the library's initialisers, which the user has asked for. The loader's
        // message lasts until this thread calls it again.
        let cause = unsafe {
            let handle = libc::dlopen(name.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL);
            if let Some(handle) = NonNull::new(handle) {
                return Ok(Self::adopt(handle));
            }
            let cause = NonNull::new(libc::dlerror());
            cause.map(|it| CStr::from_ptr(it.as_ptr()).to_string_lossy().into_owned())
        };
        let cause = cause.unwrap_or_default();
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
    fn adopt(handle: NonNull<c_void>) -> Self {
        let mut library = Self {
            handle,
            is_needed_at_exit: false,
        };
        if let Some(address) = library.address_of(c"finalizePythonInterpreter") {
            library.is_needed_at_exit = true;
            // SAFETY: that function takes and returns nothing, and the library now stays loaded.
            unsafe { libc::atexit(mem::transmute::<NonNull<c_void>, extern "C" fn()>(address)) };
        }
        library
    }

    fn address_of(&self, symbol: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the library is loaded, and the name is a C string.
        NonNull::new(unsafe { libc::dlsym(self.handle.as_ptr(), symbol.as_ptr()) })
    }

    fn functions(&self, version: Version, identifier: &str) -> Functions {
        let find = |verb, noun| {
            // One that was built from sources may have the prefix that is meant for static linking.
            let address = [String::new(), format!("{identifier}_")]
                .iter()
                .find_map(|prefix| {
                    let symbol =
                        CString::new(format!("{prefix}fmi{}{verb}{noun}", version as u8)).ok()?;
                    self.address_of(&symbol)
                });
            Function {
                name: Name(verb, noun),
                address,
            }
        };
        let by_kind = |verb| {
            let mut functions = [Function::default(); Kind::COUNT];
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

impl Drop for Library {
    fn drop(&mut self) {
        if !self.is_needed_at_exit {
            // SAFETY: the instance that owns this has been freed, and calls nothing more.
            unsafe { libc::dlclose(self.handle.as_ptr()) };
        }
    }
}
