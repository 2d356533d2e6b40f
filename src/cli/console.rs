//! `hardloop console`, and the options of `run` that serve one.

use std::{
    env, fs,
    net::{SocketAddr, ToSocketAddrs},
    os::unix::fs::FileTypeExt,
    path::{Path, PathBuf},
    time::Duration,
};

use super::{Exit, control::socket_path, signals::StopSignals};
use crate::{
    console::{Access, Console, Listener, Source},
    control::RequestHandler,
    runtime::Settings,
};
use hardloop_core::input::{Error, Result};

const TOKEN_VARIABLE: &str = "HARDLOOP_CONSOLE_TOKEN";

#[derive(clap::Args)]
#[group(id = "console-options")]
pub(super) struct RunArguments {
    /// Serve the operator's page at this address, such as 127.0.0.1:8080
    #[arg(long, value_name = "ADDRESS:PORT", value_parser = address)]
    console: Option<SocketAddr>,
    /// Let the console only look
    #[arg(long, requires = "console")]
    console_read_only: bool,
    /// Demand the token in this file [default: $HARDLOOP_CONSOLE_TOKEN, or a random one]
    #[arg(long, value_name = "FILE", requires = "console")]
    console_token_file: Option<PathBuf>,
    /// Let browsers reach the console by this name too
    #[arg(long, value_name = "NAME", requires = "console")]
    console_host: Vec<String>,
}

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The socket that `run --control` made, the NAME of the service hardloop@NAME, or a recording
    source: PathBuf,
    /// Where to serve the page
    #[arg(long, value_name = "ADDRESS:PORT", value_parser = address, default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// Refuse every command
    #[arg(long)]
    read_only: bool,
    /// Demand the token in this file [default: $HARDLOOP_CONSOLE_TOKEN, or a random one]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Let browsers reach it by this name too
    #[arg(long, value_name = "NAME")]
    host: Vec<String>,
    /// Run this FMU, which is native code, if it is one that was recorded; no other is run
    #[arg(long = "fmu", value_name = "FILE")]
    fmus: Vec<PathBuf>,
}

fn address(text: &str) -> std::result::Result<SocketAddr, &'static str> {
    let found = text.to_socket_addrs().ok();
    let found = found.and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    found.ok_or("expected an address and a port, such as 127.0.0.1:8080")
}

fn access(is_read_only: bool, token_file: Option<&Path>, hosts: &[String]) -> Result<Access> {
    let token = match token_file {
        Some(path) => {
            // An error with a location would print the token in its excerpt.
            let file =
                crate::built_in::loader()
                    .read(path)
                    .map_err(|error| match error.place() {
                        Some(_) => Error::new(format!("{}: {}", path.display(), error.message())),
                        None => error,
                    })?;
            Some(file.text().trim().to_owned())
        }
        None => env::var_os(TOKEN_VARIABLE).map(|token| token.to_string_lossy().into_owned()),
    };
    Ok(Access {
        is_read_only,
        token,
        hosts: hosts.to_vec(),
    })
}

fn serve(listener: Listener, source: Source) -> Result<Console> {
    let url = listener.url();
    let console = listener.serve(source)?;
    super::print_stderr(format_args!("console: {url}"));
    Ok(console)
}

impl RunArguments {
    pub(super) fn is_given(&self) -> bool {
        self.console.is_some()
    }

    /// Binds the address now, so that one in use is reported before any frame is sent.
    pub(super) fn open(&self) -> Result<Option<Listener>> {
        let open = |address| {
            let token_file = self.console_token_file.as_deref();
            let access = access(self.console_read_only, token_file, &self.console_host)?;
            Listener::open(address, access)
        };
        self.console.map(open).transpose()
    }
}

pub(super) fn serve_run(
    listener: Listener,
    operator: RequestHandler,
    settings: &Settings,
) -> Result<Console> {
    let console = serve(listener, Source::run(operator))?;
    if let Some(duration) = settings.duration {
        super::print_stderr(format_args!(
            "the run and its console end after {duration}; `--for forever` keeps them"
        ));
    }
    Ok(console)
}

pub(super) fn console(arguments: &Arguments) -> Result<Exit> {
    let token_file = arguments.token_file.as_deref();
    let access = access(arguments.read_only, token_file, &arguments.host)?;
    let listener = Listener::open(arguments.listen, access)?;
    let path = socket_path(&arguments.source);
    let file = fs::metadata(&path).map_err(|cause| {
        Error::new(format!("cannot open `{}`: {cause}", path.display())).with_help(
            "name a control socket or a recording; to start a rig, use `run RIG --console ADDRESS:PORT`",
        )
    })?;
    let signals = StopSignals::install(false)?;
    let source = match file.file_type().is_socket() {
        true => Source::socket(&path)?,
        false => Source::recording(&path, &arguments.fmus)?,
    };
    let console = serve(listener, source)?;
    while !signals.arrives_within(Duration::from_secs(3600)) {}
    // Closing releases the signals that browsers control. It can block on a frozen rig, so wait 3 s at most.
    let closing = std::thread::spawn(|| console.close());
    for _ in 0..100 {
        if closing.is_finished() || signals.arrives_within(Duration::from_millis(30)) {
            break;
        }
    }
    Ok(Exit::Success)
}
