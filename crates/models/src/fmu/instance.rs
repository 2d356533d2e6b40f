//! One instance of an FMU: every call into it, for both versions of FMI. Only `new` allocates.
#![allow(unsafe_code)] // Calls into C.

use std::{
    ffi::{CStr, CString, c_char, c_int, c_void},
    mem,
    os::unix::ffi::OsStrExt,
    ptr::{self, null_mut},
    sync::Arc,
};

use super::{
    batch::Batch,
    description::StateSupport,
    install::InstalledFmu,
    library::{Function, FunctionName, Functions, Library},
    log::{self, Level, Log},
    variable::{ValueType, Version},
};
use hardloop_core::input;

const WARNING: c_int = 1;
const DISCARD: c_int = 2;
const FATAL: c_int = 4;
const CO_SIMULATION: c_int = 1;
const ASKS_TO_TERMINATE: c_int = 3;

type Handle = *mut c_void;
type Text = *const c_char;

unsafe extern "C" {
    fn hardloop_fmi2_log(
        environment: Handle,
        instance: Text,
        status: c_int,
        category: Text,
        format: Text,
        ...
    );
}

/// FMI 2's `fmi2CallbackFunctions`.
#[repr(C)]
struct Callbacks {
    log: unsafe extern "C" fn(Handle, Text, c_int, Text, Text, ...),
    allocate: unsafe extern "C" fn(usize, usize) -> Handle,
    free: unsafe extern "C" fn(Handle),
    step_finished: usize,
    environment: usize,
}

static CALLBACKS: Callbacks = Callbacks {
    log: hardloop_fmi2_log,
    allocate: libc::calloc,
    free: libc::free,
    step_finished: 0,
    environment: 0,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Failure {
    /// A function returned this status.
    Status(FunctionName, c_int),
    Missing(FunctionName),
    NoInstance(FunctionName),
    TerminationRequested,
    ReturnedEarly,
    /// It has returned a fatal status, after which nothing of it may be called.
    Fatal,
}

pub(super) type Result<T = ()> = std::result::Result<T, Failure>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Instantiated,
    Stepping,
    Failed,
    Fatal,
}

/// Calls a function of the FMU with these arguments, and gives its result of type `$result`.
macro_rules! call_plain {
    ($self:ident, $function:expr, $result:ty $(, $argument:expr => $type:ty)*) => {{
        let function = $function;
        match function.address {
            _ if $self.phase == Phase::Fatal => Err(Failure::Fatal),
            None => Err(Failure::Missing(function.name)),
            Some(address) => {
                type Signature = unsafe extern "C" fn($($type),*) -> $result;
                // SAFETY: each caller gives the standard's signature of the function, and pointers
                // that are good for as much as it says. The library is loaded. Beyond that, the
                // FMU is trusted, as it must be.
                Ok($self.log.during(|| unsafe {
                    mem::transmute::<Handle, Signature>(address.as_ptr())($($argument),*)
                }))
            }
        }
    }};
}

/// The same, for a function that takes the instance first and returns a status.
macro_rules! call {
    ($self:ident, $function:expr $(, $argument:expr => $type:ty)*) => {{
        let (name, handle) = ($function.name, $self.handle);
        call_plain!($self, $function, c_int, handle => Handle $(, $argument => $type)*)
            .and_then(|status| $self.check_status(name, status))
    }};
}

pub(super) struct Instance {
    functions: Functions,
    handle: Handle,
    phase: Phase,
    version: Version,
    /// The state of t = 0, where the FMU keeps one for us.
    initial_state: Handle,
    /// Whether we promise never to set an earlier state.
    never_restores: bool,
    /// The name, the token and the place of the resources.
    identity: [CString; 3],
    /// The categories to narrow its logging to, if any.
    categories: Vec<&'static CStr>,
    pub(super) log: Log,
    _library: Library,
}

// SAFETY: FMI lets any thread call an instance, one at a time, which `&mut self` ensures.
unsafe impl Send for Instance {}

impl Instance {
    pub(super) fn new(name: &str, fmu: &Arc<InstalledFmu>, level: Level) -> input::Result<Self> {
        let (library, functions) = Library::load(fmu)?;
        let description = &fmu.description;
        let path = fmu.resources.as_os_str().as_bytes();
        let resources = match description.version {
            Version::Two => file_uri(path).into_bytes(),
            Version::Three => [path, b"/"].concat(),
        };
        let c_string = |bytes: &[u8]| CString::new(bytes).unwrap_or_default();
        Ok(Self {
            functions,
            handle: null_mut(),
            phase: Phase::Instantiated,
            version: description.version,
            initial_state: null_mut(),
            never_restores: description.state_support == StateSupport::None,
            identity: [name.as_bytes(), description.token.as_bytes(), &resources].map(c_string),
            categories: log::problem_categories(&description.log_categories),
            log: Log::new(name, fmu, level),
            _library: library,
        })
    }

    /// Takes the FMU to its state before any initialisation. A new instance is the surest way,
    /// unless the FMU allows only one.
    pub(super) fn reinstantiate(&mut self, is_once_per_process: bool) -> Result {
        self.log.t = 0.0;
        if is_once_per_process && !self.handle.is_null() {
            self.free_initial_state();
            call!(self, self.functions.reset)?;
            self.phase = Phase::Instantiated;
        } else {
            self.free();
            self.instantiate()?;
        }
        self.set_log_categories()
    }

    fn instantiate(&mut self) -> Result {
        let [name, token, resources] = self.identity.each_ref().map(|text| text.as_ptr());
        let function = self.functions.instantiate;
        // With logging off, an FMU does not even say why it has failed.
        self.handle = match self.version {
            Version::Two => {
                call_plain!(self, function, Handle, name => Text, CO_SIMULATION => c_int,
                token => Text, resources => Text, &CALLBACKS => *const Callbacks, 0 => c_int, 1 => c_int)
            }
            Version::Three => call_plain!(self, function, Handle, name => Text, token => Text,
                resources => Text, false => bool, true => bool, false => bool, false => bool,
                ptr::null() => *const u32, 0 => usize, null_mut() => Handle,
                log::hardloop_fmu_log => unsafe extern "C" fn(Handle, c_int, Text, Text),
                null_mut() => Handle),
        }?;
        if self.handle.is_null() {
            return Err(Failure::NoInstance(function.name));
        }
        self.phase = Phase::Instantiated;
        Ok(())
    }

    /// Turns off the log categories that would not be shown.
    fn set_log_categories(&mut self) -> Result {
        let function = self.functions.set_logging;
        if self.log.level == Level::All || self.categories.is_empty() || function.address.is_none()
        {
            return Ok(());
        }
        let mut list = [ptr::null(); log::PROBLEM_CATEGORIES.len()];
        let places = list.iter_mut().zip(&self.categories);
        let count = places
            .map(|(place, category)| *place = category.as_ptr())
            .count();
        match self.version {
            Version::Two => {
                call!(self, function, 1 => c_int, count => usize, list.as_ptr() => *const Text)
            }
            Version::Three => {
                call!(self, function, true => bool, count => usize, list.as_ptr() => *const Text)
            }
        }
    }

    /// Lets `set` change the sizes of arrays.
    pub(super) fn configure(&mut self, set: impl FnOnce(&mut Self) -> Result) -> Result {
        call!(self, self.functions.enter_configuration)?;
        set(self)?;
        call!(self, self.functions.exit_configuration)
    }

    /// The run has no end that the FMU knows of.
    pub(super) fn enter_initialisation(
        &mut self,
        start_time: f64,
        tolerance: Option<f64>,
    ) -> Result {
        let (is_given, tolerance) = (tolerance.is_some(), tolerance.unwrap_or(0.0));
        match self.version {
            Version::Two => {
                call!(self, self.functions.set_up_experiment, is_given.into() => c_int, tolerance => f64,
                    start_time => f64, 0 => c_int, 0.0 => f64)?;
                call!(self, self.functions.enter_initialisation)
            }
            Version::Three => call!(self, self.functions.enter_initialisation, is_given => bool,
                tolerance => f64, start_time => f64, false => bool, 0.0 => f64),
        }
    }

    pub(super) fn exit_initialisation(&mut self) -> Result {
        call!(self, self.functions.exit_initialisation)?;
        self.phase = Phase::Stepping;
        Ok(())
    }

    #[inline]
    pub(super) fn get(&mut self, batch: &mut Batch) -> Result {
        let function = self.functions.get[batch.kind() as usize];
        let (references, values, count) = batch.parts();
        self.transfer(function, references, values.cast(), count)
    }

    #[inline]
    pub(super) fn set(&mut self, batch: &mut Batch) -> Result {
        let function = self.functions.set[batch.kind() as usize];
        let (references, values, count) = batch.parts();
        self.transfer(function, references, values.cast(), count)
    }

    pub(super) fn set_byte_strings(&mut self, byte_strings: &ByteStrings) -> Result {
        let (function, references) = (
            self.functions.set[byte_strings.kind as usize],
            [byte_strings.reference],
        );
        let (values, count) = (
            byte_strings.addresses.as_ptr(),
            byte_strings.addresses.len(),
        );
        if byte_strings.kind == ValueType::String {
            return self.transfer(function, &references, values.cast_mut().cast(), count);
        }
        call!(self, function, references.as_ptr() => *const u32, 1 => usize,
            byte_strings.sizes.as_ptr() => *const usize, values => *const usize, count => usize)
    }

    /// `values` has room for `count` of the function's type.
    #[inline]
    fn transfer(
        &mut self,
        function: Function,
        references: &[u32],
        values: Handle,
        count: usize,
    ) -> Result {
        let (list, length) = (references.as_ptr(), references.len());
        match self.version {
            _ if count == 0 => Ok(()),
            Version::Two => {
                call!(self, function, list => *const u32, length => usize, values => Handle)
            }
            Version::Three => {
                call!(self, function, list => *const u32, length => usize, values => Handle, count => usize)
            }
        }
    }

    #[inline]
    pub(super) fn step(&mut self, t: f64, length: f64) -> Result {
        let (function, promise) = (self.functions.step, self.never_restores);
        if self.version == Version::Two {
            return call!(self, function, t => f64, length => f64, promise.into() => c_int)
                .map_err(|failure| self.check_termination(failure));
        }
        // C's `bool`, as bytes, since an FMU may write any value.
        let (mut event, mut ends, mut is_early, mut reached) = (0_u8, 0_u8, 0_u8, t + length);
        let outcome = call!(self, function, t => f64, length => f64, promise => bool, &raw mut event => *mut u8,
            &raw mut ends => *mut u8, &raw mut is_early => *mut u8, &raw mut reached => *mut f64);
        match outcome {
            Ok(()) | Err(Failure::Status(_, DISCARD)) if ends != 0 => {
                Err(Failure::TerminationRequested)
            }
            Ok(()) if is_early != 0 && reached < t + length * (1.0 - 1e-6) => {
                Err(Failure::ReturnedEarly)
            }
            outcome => outcome,
        }
    }

    /// In FMI 2, a discarded step is also how an FMU asks to end.
    fn check_termination(&mut self, failure: Failure) -> Failure {
        let mut ends = 0;
        if matches!(failure, Failure::Status(_, DISCARD)) {
            _ = self.keeping_last_error(|this| {
                call!(this, this.functions.boolean_status, ASKS_TO_TERMINATE => c_int, &raw mut ends => *mut c_int)
            });
        }
        if ends == 0 {
            failure
        } else {
            Failure::TerminationRequested
        }
    }

    /// Makes further calls, and keeps what the FMU has said about the one before.
    pub(super) fn keeping_last_error(&mut self, calls: impl FnOnce(&mut Self) -> Result) -> Result {
        let last_error = self.log.most_severe();
        let outcome = calls(self);
        self.log.set_most_severe(last_error);
        outcome
    }

    /// Has the FMU keep its present state, for [`restore_initial_state`](Self::return_to_origin).
    pub(super) fn save_initial_state(&mut self) -> Result {
        self.initial_state = self.get_state()?;
        Ok(())
    }

    /// Whether it had one to return to, and did.
    pub(super) fn restore_initial_state(&mut self) -> bool {
        !self.initial_state.is_null() && self.set_state(self.initial_state).is_ok()
    }

    pub(super) fn free_initial_state(&mut self) {
        let initial_state = mem::replace(&mut self.initial_state, null_mut());
        self.free_state(initial_state);
    }

    /// Writes the state into `room` if it fits, and returns its size.
    pub(super) fn serialise(&mut self, room: &mut [u8]) -> Result<usize> {
        let (state, mut size) = (self.get_state()?, 0);
        let mut outcome =
            call!(self, self.functions.state_size, state => Handle, &raw mut size => *mut usize);
        if outcome.is_ok() && size <= room.len() {
            let bytes = room.as_mut_ptr();
            outcome = call!(self, self.functions.serialise, state => Handle, bytes => *mut u8, size => usize);
        }
        self.free_state(state);
        outcome.map(|()| size)
    }

    pub(super) fn deserialise(&mut self, bytes: &[u8]) -> Result {
        let mut state = null_mut();
        call!(self, self.functions.deserialise, bytes.as_ptr() => *const u8, bytes.len() => usize,
            &raw mut state => *mut Handle)?;
        let outcome = self.set_state(state);
        self.free_state(state);
        outcome
    }

    pub(super) fn is_stepping(&self) -> bool {
        self.phase == Phase::Stepping
    }

    fn get_state(&mut self) -> Result<Handle> {
        let mut state = null_mut();
        call!(self, self.functions.get_state, &raw mut state => *mut Handle).map(|()| state)
    }

    fn set_state(&mut self, state: Handle) -> Result {
        call!(self, self.functions.set_state, state => Handle)?;
        self.phase = Phase::Stepping;
        Ok(())
    }

    fn free_state(&mut self, mut state: Handle) {
        if !state.is_null() {
            _ = call!(self, self.functions.free_state, &raw mut state => *mut Handle);
        }
    }

    fn free(&mut self) {
        if !self.handle.is_null() {
            self.free_initial_state();
            if self.is_stepping() {
                _ = call!(self, self.functions.terminate);
            }
            let handle = mem::replace(&mut self.handle, null_mut());
            _ = call_plain!(self, self.functions.free, (), handle => Handle);
        }
    }

    #[inline]
    fn check_status(&mut self, function: FunctionName, status: c_int) -> Result {
        match status {
            0..=WARNING => return Ok(()),
            DISCARD => {}
            // Pending is here too: we offer no way to finish a step later.
            FATAL.. => self.phase = Phase::Fatal,
            _ => self.phase = Phase::Failed,
        }
        Err(Failure::Status(function, status))
    }

    /// The failure in words, with what the FMU has said about it.
    pub(super) fn explain(&self, failure: Failure) -> Option<String> {
        let prefix = format!("fmi{}", self.version as u8);
        let call = match failure {
            Failure::Status(FunctionName(verb, noun), status) => {
                let names = ["OK", "Warning", "Discard", "Error", "Fatal", "Pending"];
                let name = names
                    .get(status as usize)
                    .map(|name| format!("{prefix}{name}"));
                format!(
                    "{prefix}{verb}{noun} returned {}",
                    name.unwrap_or(status.to_string())
                )
            }
            Failure::NoInstance(FunctionName(verb, noun)) => {
                format!("{prefix}{verb}{noun} gave no instance")
            }
            Failure::Missing(FunctionName(verb, noun)) => {
                return Some(format!("its binary has no {prefix}{verb}{noun}"));
            }
            Failure::TerminationRequested | Failure::ReturnedEarly | Failure::Fatal => {
                return self.log.last_error();
            }
        };
        Some(match self.log.last_error() {
            Some(words) => format!("{call}: {words}"),
            None => call,
        })
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        self.free();
        log::flush();
    }
}

/// The values of a `String` or `Binary` variable, laid out for C.
pub(super) struct ByteStrings {
    kind: ValueType,
    reference: u32,
    /// Of `_values`, which never move.
    addresses: Vec<usize>,
    sizes: Vec<usize>,
    _values: Vec<Vec<u8>>,
}

impl ByteStrings {
    pub(super) fn new(kind: ValueType, reference: u32, mut values: Vec<Vec<u8>>) -> Self {
        let sizes = values.iter().map(Vec::len).collect();
        values.iter_mut().for_each(|value| value.push(0));
        let addresses = values
            .iter()
            .map(|value| value.as_ptr().expose_provenance())
            .collect();
        Self {
            kind,
            reference,
            addresses,
            sizes,
            _values: values,
        }
    }
}

fn file_uri(path: &[u8]) -> String {
    let escaped = path.iter().map(|&byte| match byte {
        _ if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) => {
            char::from(byte).to_string()
        }
        _ => format!("%{byte:02X}"),
    });
    format!("file://{}", escaped.collect::<String>())
}
