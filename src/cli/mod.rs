//! The `hardloop` command.

mod arguments;
mod bench;
mod check;
#[cfg(feature = "console")]
mod console;
mod control;
mod daveml;
mod dbc;
mod doctor;
mod export;
mod figures;
mod files;
#[cfg(feature = "fmu")]
mod fmu;
mod fpga;
mod key;
mod linearize;
mod manual;
mod monitor;
mod new;
mod progress;
mod record;
mod replay;
mod run;
mod schema;
mod service;
mod show;
mod signals;
mod test;
mod trim;
mod uds;

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

use clap::{Parser, Subcommand};

pub use hardloop_core::sys::fatal::Allocator;
use hardloop_core::{
    input::{Error, Result, printable},
    part::LoadPart,
    sys::fatal,
};

/// How a command ended, as its exit status. Bad input is an error, and has status 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Success = 0,
    CheckFailed = 1,
    Fault = 3,
    Invalid = 4,
}

impl Exit {
    fn of_check(has_passed: bool) -> Self {
        if has_passed {
            Self::Success
        } else {
            Self::CheckFailed
        }
    }
}

const BAD_INPUT: u8 = 2;

#[derive(Parser)]
#[command(version, about, after_help = "Try: hardloop run quarter-car")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a rig file, or a built-in rig by name
    Run(run::Arguments),
    /// Validate a rig without running it, and describe it
    Check(check::Arguments),
    /// Measure what a step costs, with each solver and ordering
    Bench(bench::Arguments),
    /// Run rigs as tests, and judge their checks
    Test(test::Arguments),
    /// Compute a recorded run again, and verify every bit
    Replay(replay::Arguments),
    /// Write a recording as CSV, MDF4 or a candump log
    Export(export::Arguments),
    /// List the built-in rigs, or print or copy one as a starting point
    Show(show::Arguments),
    /// Operate a running rig
    #[command(visible_alias = "ctl")]
    Control(control::Arguments),
    /// Send the safe frames that a service's run has left, if it was killed
    SendSafe(service::SendSafeArguments),
    /// Send a diagnostic request to an ECU, with no rig
    Uds(uds::Arguments),
    /// Serve the operator's page for a running rig, or for a recording
    #[cfg(feature = "console")]
    Console(console::Arguments),
    /// Judge this host's real-time set-up, and measure its wake-up latency
    Doctor(doctor::Arguments),
    /// Make the key that both ends of a link between computers hold
    Key(key::Arguments),
    /// Work with the solver core in an FPGA
    #[command(subcommand)]
    Fpga(fpga::Command),
    /// Write a rest-bus rig for one ECU of a DBC file
    New(new::Arguments),
    /// List a DBC file, or decode a log with it
    #[command(subcommand)]
    Dbc(dbc::Command),
    /// Look inside an FMU
    #[cfg(feature = "fmu")]
    #[command(subcommand)]
    Fmu(fmu::Command),
    /// Find the steady flight of a rig's aircraft
    Trim(trim::Arguments),
    /// Print the linear model and the modes of a rig's plant
    #[command(alias = "linearise")]
    Linearize(linearize::Arguments),
    /// Work with DAVE-ML files
    #[command(subcommand)]
    Daveml(daveml::Command),
    /// Print a JSON Schema, which gives editors completion in rig or model files
    Schema(schema::Arguments),
    /// Print a script that makes a shell complete these commands
    Completions(manual::CompletionsArguments),
    /// Write a manual page for each of these commands
    Manual(manual::ManualArguments),
}

/// As [`main`], in a program whose rigs can also have these kinds of block, as `[kind.NAME]`.
///
/// `examples/own-block` is such a program. Only a process's first call adds kinds.
pub fn main_with(kinds: &[(&'static str, LoadPart)]) -> ExitCode {
    main_with_io(kinds, &[])
}

/// As [`main_with`], with kinds of [`Io`](crate::io::Io) too. `examples/own-port` is such a program.
pub fn main_with_io(
    blocks: &[(&'static str, LoadPart)],
    io: &[(&'static str, crate::io::LoadIo)],
) -> ExitCode {
    crate::rig::add_program_kinds(blocks, io);
    main()
}

/// Runs the command that this process was given.
pub fn main() -> ExitCode {
    let command = Arguments::parse().command;
    let _guard = fatal::CrashHandler::new();
    let outcome = match command {
        Command::Run(arguments) => run::run(arguments),
        Command::Check(arguments) => check::check(&arguments),
        Command::New(arguments) => new::new(&arguments),
        Command::Dbc(command) => dbc::dbc(&command),
        #[cfg(feature = "fmu")]
        Command::Fmu(command) => fmu::fmu(&command),
        Command::Bench(arguments) => bench::bench(&arguments),
        Command::Test(arguments) => test::test(&arguments),
        Command::Replay(arguments) => replay::replay(&arguments),
        Command::Export(arguments) => export::export(&arguments),
        Command::Show(arguments) => show::show(&arguments),
        Command::Control(arguments) => control::control(&arguments),
        Command::SendSafe(arguments) => service::send_safe(&arguments),
        Command::Uds(arguments) => uds::uds(&arguments),
        #[cfg(feature = "console")]
        Command::Console(arguments) => console::console(&arguments),
        Command::Doctor(arguments) => doctor::doctor(&arguments),
        Command::Key(arguments) => key::key(&arguments),
        Command::Fpga(command) => fpga::fpga(&command),
        Command::Trim(arguments) => trim::trim(&arguments),
        Command::Linearize(arguments) => linearize::linearize(&arguments),
        Command::Daveml(command) => daveml::daveml(&command),
        Command::Schema(arguments) => schema::schema(&arguments),
        Command::Completions(arguments) => manual::completions(&arguments),
        Command::Manual(arguments) => manual::manual(&arguments),
    };
    ExitCode::from(outcome.map_or_else(
        |error| {
            print_stderr(format_args!("error: {error}"));
            BAD_INPUT
        },
        |exit| exit as u8,
    ))
}

/// Writes to standard output.
fn print(text: impl Display) -> Result<()> {
    write_stdout(text).or_else(ignore_broken_pipe)
}

fn write_stdout(text: impl Display) -> io::Result<()> {
    let mut out = io::stdout().lock();
    write!(out, "{}", printable(&text.to_string())).and_then(|()| out.flush())
}

/// A failed write to standard output is an error, unless the reader closed the pipe, as `head` does.
fn ignore_broken_pipe(cause: io::Error) -> Result<()> {
    match cause.kind() {
        io::ErrorKind::BrokenPipe => Ok(()),
        _ => Err(Error::new(format!(
            "cannot write to standard output: {cause}"
        ))),
    }
}

/// Writes a line to standard error. Unlike `eprintln!`, it does not panic if that is closed.
fn print_stderr(line: impl Display) {
    _ = io::stderr().write_all(printable(&format!("{line}\n")).as_bytes());
}

fn warn(warning: impl Display) {
    print_stderr(format_args!("warning: {warning}"));
}
