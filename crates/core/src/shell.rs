//! The commands that a rig names, as processes.

use std::{
    collections::VecDeque,
    io::{self, Read},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex, PoisonError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};

use crate::input::{Error, Loader, Node, Result, Value};
use crate::sys::process;

/// How much of the end of a process's output is kept.
const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// How long a process has to end after SIGTERM, and its output to arrive after that.
const GRACE_PERIOD: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// A shell command line.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ShellCommand {
    /// The line.
    pub line: String,
    /// The folder of the file that it is written in, where it runs.
    pub folder: PathBuf,
}

impl ShellCommand {
    /// Reads a command. Braces are left to the shell: parameters come through the environment.
    pub fn read(written: &Node) -> Result<Self> {
        match &written.value {
            Value::Text(line) => Ok(Self {
                line: line.clone(),
                folder: Loader::path_of(".", &written.place),
            }),
            _ => Err(written.expected("a command")),
        }
    }
}

/// The name of the environment variable for a `PARAM` or a `BUS`.
pub fn variable_name(kind: &str, name: &str) -> String {
    format!("HARDLOOP_{kind}_{}", name.to_uppercase())
}

/// Where a process's output goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputMode {
    /// Into a buffer, which is returned when the process ends.
    Captured,
    /// To our standard error.
    Stderr,
}

/// A shell and its process group.
pub struct Process {
    /// The command line.
    pub line: String,
    child: Child,
    output: Arc<Mutex<VecDeque<u8>>>,
    reader: JoinHandle<()>,
}

impl Process {
    /// Starts `command`, with these variables added to its environment.
    pub fn start(
        command: &ShellCommand,
        environment: &[(String, String)],
        output: OutputMode,
    ) -> Result<Self> {
        let failure = |cause| Error::new(format!("cannot start `{}`: {cause}", command.line));
        Self::spawn(command, environment, output).map_err(failure)
    }

    fn spawn(
        command: &ShellCommand,
        environment: &[(String, String)],
        output: OutputMode,
    ) -> io::Result<Self> {
        let (mut pipe, writer) = io::pipe()?;
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &command.line])
            .current_dir(&command.folder)
            .envs(environment.iter().cloned());
        shell.stdin(Stdio::null()).process_group(0);
        match output {
            OutputMode::Captured => shell.stdout(writer.try_clone()?).stderr(writer),
            OutputMode::Stderr => shell.stdout(io::stderr()),
        };
        let output = Arc::new(Mutex::new(VecDeque::new()));
        let captured = Arc::clone(&output);
        let reader = thread::Builder::new().spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = pipe.read(&mut buffer) {
                let mut captured = captured.lock().unwrap_or_else(PoisonError::into_inner);
                captured.extend(&buffer[..length]);
                let excess = captured.len().saturating_sub(MAX_OUTPUT_BYTES);
                captured.drain(..excess);
            }
        })?;
        let child = process::spawn(&mut shell)?;
        Ok(Self {
            line: command.line.clone(),
            child,
            output,
            reader,
        })
    }

    /// Its exit status, if it has ended.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok()?
    }

    /// Waits for it to end, while `should_wait` returns true.
    pub fn wait_while(&mut self, mut should_wait: impl FnMut() -> bool) -> Option<ExitStatus> {
        while self.status().is_none() && should_wait() {
            thread::sleep(POLL_INTERVAL);
        }
        self.status()
    }

    /// Terminates its process group, and returns its output.
    pub fn terminate(mut self) -> String {
        let group = Pid::from_raw(self.child.id() as i32);
        _ = killpg(group, Signal::SIGTERM);
        let start = Instant::now();
        while !(self.status().is_some() && self.reader.is_finished())
            && start.elapsed() < GRACE_PERIOD
        {
            thread::sleep(POLL_INTERVAL);
        }
        _ = killpg(group, Signal::SIGKILL);
        _ = self.child.wait();
        self.detach()
    }

    /// Returns its output so far, and leaves its background processes running.
    pub fn detach(self) -> String {
        let start = Instant::now();
        while !self.reader.is_finished() && start.elapsed() < GRACE_PERIOD / 10 {
            thread::sleep(POLL_INTERVAL);
        }
        let mut captured = self.output.lock().unwrap_or_else(PoisonError::into_inner);
        let cut = if captured.len() == MAX_OUTPUT_BYTES {
            "[the start is cut]\n"
        } else {
            ""
        };
        let text = String::from_utf8_lossy(captured.make_contiguous());
        let end = if text.is_empty() || text.ends_with('\n') {
            ""
        } else {
            "\n"
        };
        format!("$ {}\n{cut}{text}{end}", self.line)
    }
}
