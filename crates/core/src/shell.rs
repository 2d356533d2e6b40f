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
const KEPT_BYTES: usize = 1 << 20;
/// How long a process has to end after SIGTERM, and its output to arrive after that.
const GRACE: Duration = Duration::from_secs(2);
const GLANCE: Duration = Duration::from_millis(2);

/// A line for the shell.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ShellCommand {
    /// The line.
    pub line: String,
    /// The folder of the file that it is written in, where it runs.
    pub folder: PathBuf,
}

impl ShellCommand {
    /// Braces are the shell's here. Parameters reach a command through its environment.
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
pub fn variable(kind: &str, name: &str) -> String {
    format!("HARDLOOP_{kind}_{}", name.to_uppercase())
}

/// What becomes of all that a process prints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    Kept,
    /// On our standard error.
    Shown,
}

/// A shell and all that it starts.
pub struct Process {
    pub line: String,
    child: Child,
    output: Arc<Mutex<VecDeque<u8>>>,
    reader: JoinHandle<()>,
}

impl Process {
    pub fn start(
        command: &ShellCommand,
        environment: &[(String, String)],
        output: Output,
    ) -> Result<Self> {
        let failure = |cause| Error::new(format!("cannot start `{}`: {cause}", command.line));
        Self::spawn(command, environment, output).map_err(failure)
    }

    fn spawn(
        command: &ShellCommand,
        environment: &[(String, String)],
        output: Output,
    ) -> io::Result<Self> {
        let (mut pipe, writer) = io::pipe()?;
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &command.line])
            .current_dir(&command.folder)
            .envs(environment.iter().cloned());
        shell.stdin(Stdio::null()).process_group(0);
        match output {
            Output::Kept => shell.stdout(writer.try_clone()?).stderr(writer),
            Output::Shown => shell.stdout(io::stderr()),
        };
        let output = Arc::new(Mutex::new(VecDeque::new()));
        let kept = Arc::clone(&output);
        let reader = thread::Builder::new().spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = pipe.read(&mut buffer) {
                let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
                kept.extend(&buffer[..length]);
                let excess = kept.len().saturating_sub(KEPT_BYTES);
                kept.drain(..excess);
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

    /// How it ended, if it has.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok()?
    }

    /// Waits for it to end, for as long as `is_patient` says.
    pub fn wait_while(&mut self, mut is_patient: impl FnMut() -> bool) -> Option<ExitStatus> {
        while self.status().is_none() && is_patient() {
            thread::sleep(GLANCE);
        }
        self.status()
    }

    /// Ends it, with all that it started, and gives its output.
    pub fn end(mut self) -> String {
        let group = Pid::from_raw(self.child.id() as i32);
        _ = killpg(group, Signal::SIGTERM);
        let asked = Instant::now();
        while !(self.status().is_some() && self.reader.is_finished()) && asked.elapsed() < GRACE {
            thread::sleep(GLANCE);
        }
        _ = killpg(group, Signal::SIGKILL);
        _ = self.child.wait();
        self.leave()
    }

    /// Gives its output so far. What it has started in the background lives on.
    pub fn leave(self) -> String {
        let asked = Instant::now();
        while !self.reader.is_finished() && asked.elapsed() < GRACE / 10 {
            thread::sleep(GLANCE);
        }
        let mut kept = self.output.lock().unwrap_or_else(PoisonError::into_inner);
        let cut = if kept.len() == KEPT_BYTES {
            "[the start is cut]\n"
        } else {
            ""
        };
        let text = String::from_utf8_lossy(kept.make_contiguous());
        let end = if text.is_empty() || text.ends_with('\n') {
            ""
        } else {
            "\n"
        };
        format!("$ {}\n{cut}{text}{end}", self.line)
    }
}
