//! An FMU's messages, from its callback to standard error. The thread that steps it only copies
//! them into a queue; another one writes them.
#![allow(unsafe_code)] // A callback from C.

use std::{
    cell::Cell,
    ffi::{CStr, c_char, c_int, c_void},
    fmt::{self, Display},
    ptr,
    sync::{
        Arc, Mutex, OnceLock, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use crossbeam::queue::ArrayQueue;

use super::{install::InstalledFmu, stderr::print_line, variable::ValueType};
use hardloop_core::input::printable;

const QUEUED_MESSAGES: usize = 256;
const MAX_MESSAGE_BYTES: usize = 1000;
const POLL_INTERVAL: Duration = Duration::from_millis(20);
pub(super) const PROBLEM_CATEGORIES: [&CStr; 4] = [
    c"logStatusWarning",
    c"logStatusDiscard",
    c"logStatusError",
    c"logStatusFatal",
];

unsafe extern "C" {
    safe fn hardloop_divert_printing();
}

static QUEUE: OnceLock<ArrayQueue<Message>> = OnceLock::new();
static DROPPED: AtomicU64 = AtomicU64::new(0);
/// The last message that was written, and how often it has come since.
static LAST: Mutex<Option<(Message, u64)>> = Mutex::new(None);

thread_local! {
    /// The log of the instance that this thread is inside. The pointer that an FMU is given for
    /// this purpose cannot serve, because some FMUs hand back another.
    static CURRENT: Cell<*const Log> = const { Cell::new(ptr::null()) };
}

/// Which messages are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Level {
    All,
    Warnings,
    None,
}

/// Those of an FMU's categories that are for warnings and errors. None if it has no others to
/// turn off, because choosing would only lose the errors that PythonFMU gives no category.
pub(super) fn problem_categories(declared: &[String]) -> Vec<&'static CStr> {
    let has_others = declared
        .iter()
        .any(|name| !name.starts_with("logStatus") && name != "logAll");
    let is_declared = |category: &&CStr| {
        declared
            .iter()
            .any(|name| name.as_bytes() == category.to_bytes())
    };
    PROBLEM_CATEGORIES
        .into_iter()
        .filter(|category| has_others && is_declared(category))
        .collect()
}

/// A message's text, cut to a length that needs no allocation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Text {
    bytes: [u8; MAX_MESSAGE_BYTES],
    length: usize,
}

impl Text {
    fn new(message: &[u8]) -> Self {
        let (mut bytes, length) = ([0; MAX_MESSAGE_BYTES], message.len().min(MAX_MESSAGE_BYTES));
        bytes[..length].copy_from_slice(&message[..length]);
        Self { bytes, length }
    }

    fn words(&self, source: Option<&LogSource>) -> String {
        let text = String::from_utf8_lossy(&self.bytes[..self.length]);
        let text = match source {
            Some(source) => source.with_names(&text),
            None => text.into_owned(),
        };
        let lines: Vec<&str> = text.trim().lines().collect();
        let cut = if self.length == MAX_MESSAGE_BYTES {
            "…"
        } else {
            ""
        };
        format!("{}{cut}", printable(&lines.join("\n  ")))
    }
}

struct LogSource {
    name: String,
    fmu: Arc<InstalledFmu>,
}

impl LogSource {
    /// Replaces references such as `#r12#` by names, and `##` by `#`.
    fn with_names(&self, text: &str) -> String {
        let (mut result, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('#') {
            let named = after
                .split_once('#')
                .and_then(|(inner, after)| Some((self.name_of(inner)?, after)));
            let (name, after) = named.unwrap_or(("#", after));
            result.extend([before, name]);
            rest = after;
        }
        result + rest
    }

    fn name_of(&self, reference: &str) -> Option<&str> {
        let (kind, number) = match reference.split_at_checked(1) {
            None if reference.is_empty() => return Some("#"),
            Some(("r", number)) => (Some(ValueType::Float64), number),
            Some(("i", number)) => (Some(ValueType::Int32), number),
            Some(("b", number)) => (Some(ValueType::WideBoolean), number),
            Some(("s", number)) => (Some(ValueType::String), number),
            _ => (None, reference),
        };
        let (number, mut variables) = (
            number.parse::<u32>().ok()?,
            self.fmu.description.variables.iter(),
        );
        let found =
            variables.find(|it| it.reference == number && kind.is_none_or(|kind| kind == it.kind));
        found.map(|variable| variable.name.as_str())
    }
}

struct Message {
    /// `None` if it came from a thread of the FMU's own.
    source: Option<Arc<LogSource>>,
    status: c_int,
    t: f64,
    text: Text,
}

impl Message {
    fn repeats(&self, other: &Self) -> bool {
        let source = |message: &Self| message.source.as_ref().map(Arc::as_ptr);
        (source(self), self.status) == (source(other), other.status) && self.text == other.text
    }
}

impl Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = match self.status {
            0 => "note",
            1 | 2 => "warning",
            _ => "error",
        };
        let words = self.text.words(self.source.as_deref());
        match &self.source {
            Some(source) => write!(
                f,
                "{severity}: `{}` at t = {} s: {words}",
                source.name, self.t
            ),
            None => write!(f, "{severity}: a thread of an FMU: {words}"),
        }
    }
}

/// The log of one instance.
pub(super) struct Log {
    source: Arc<LogSource>,
    pub(super) level: Level,
    /// The time that the present step began at.
    pub(super) t: f64,
    /// The first of the most severe messages of the last call, and its status.
    most_severe: Cell<Text>,
    severity: Cell<c_int>,
    pub(super) warnings: Cell<u64>,
    pub(super) dropped: Cell<u64>,
}

impl Log {
    pub(super) fn new(name: &str, fmu: &Arc<InstalledFmu>, level: Level) -> Self {
        QUEUE.get_or_init(|| {
            hardloop_divert_printing();
            // Without this thread the messages still come out, as each instance starts and ends.
            _ = thread::Builder::new()
                .name("fmu-log".into())
                .stack_size(128 << 10)
                .spawn(|| {
                    _ = nix::sys::signal::SigSet::all().thread_block();
                    loop {
                        thread::sleep(POLL_INTERVAL);
                        write_queued(false);
                    }
                });
            ArrayQueue::new(QUEUED_MESSAGES)
        });
        Self {
            source: Arc::new(LogSource {
                name: name.to_owned(),
                fmu: Arc::clone(fmu),
            }),
            level,
            t: 0.0,
            most_severe: Cell::new(Text::new(&[])),
            severity: Cell::new(0),
            warnings: Cell::new(0),
            dropped: Cell::new(0),
        }
    }

    /// Takes the messages that `call` causes on this thread.
    #[inline]
    pub(super) fn during<T>(&self, call: impl FnOnce() -> T) -> T {
        self.severity.set(0);
        CURRENT.set(self);
        let result = call();
        CURRENT.set(ptr::null());
        result
    }

    pub(super) fn most_severe(&self) -> (c_int, Text) {
        (self.severity.get(), self.most_severe.get())
    }

    pub(super) fn set_most_severe(&self, (status, text): (c_int, Text)) {
        self.severity.set(status);
        self.most_severe.set(text);
    }

    /// What the FMU said was wrong in the last call.
    pub(super) fn last_error(&self) -> Option<String> {
        (self.severity.get() > 0).then(|| self.most_severe.get().words(Some(&self.source)))
    }

    fn take(&self, status: c_int, text: Text) {
        self.warnings
            .set(self.warnings.get() + u64::from(status > 0));
        if status > self.severity.get() {
            self.severity.set(status);
            self.most_severe.set(text);
        }
        if self.level == Level::All || self.level == Level::Warnings && status > 0 {
            let source = Some(Arc::clone(&self.source));
            let is_queued = queue(Message {
                source,
                status,
                t: self.t,
                text,
            });
            self.dropped.set(self.dropped.get() + u64::from(!is_queued));
        }
    }
}

fn queue(message: Message) -> bool {
    let is_queued = QUEUE.get().is_some_and(|queue| queue.push(message).is_ok());
    DROPPED.fetch_add(u64::from(!is_queued), Relaxed);
    is_queued
}

/// FMI 3's logger, which `logger.c` calls for FMI 2.
///
/// # Safety
/// `message` is a C string, or null.
#[unsafe(no_mangle)]
pub(super) unsafe extern "C" fn hardloop_fmu_log(
    _: *mut c_void,
    status: c_int,
    _: *const c_char,
    message: *const c_char,
) {
    if message.is_null() {
        return;
    }
    // SAFETY: as above; and `during` holds a reference to the log for as long as it is current.
    let (text, log) = unsafe {
        (
            Text::new(CStr::from_ptr(message).to_bytes()),
            CURRENT.get().as_ref(),
        )
    };
    match log {
        Some(log) => log.take(status, text),
        None if status > 0 => {
            _ = queue(Message {
                source: None,
                status,
                t: 0.0,
                text,
            })
        }
        None => {}
    }
}

/// Writes all that is queued. Not for a thread that steps.
pub(super) fn flush() {
    write_queued(true);
}

fn write_queued(is_final: bool) {
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    let sum_up = |ended: Option<(Message, u64)>| {
        if let Some((_, repeats @ 1..)) = ended {
            print_line(format_args!(
                "note: that message came {repeats} more time(s)"
            ));
        }
    };
    for message in std::iter::from_fn(|| QUEUE.get()?.pop()).take(QUEUED_MESSAGES) {
        match &mut *last {
            Some((written, repeats)) if message.repeats(written) => *repeats += 1,
            _ => {
                let line = message.to_string();
                sum_up(last.replace((message, 0)));
                print_line(line);
            }
        }
    }
    if is_final {
        sum_up(last.take());
        if let dropped @ 1.. = DROPPED.swap(0, Relaxed) {
            print_line(format_args!(
                "warning: {dropped} message(s) of FMUs came too fast to be shown"
            ));
        }
    }
}
