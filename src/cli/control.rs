//! `hardloop control`.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Exit, arguments::parse_assignment, uds};
use crate::{
    control::{
        Client, Request,
        json::{items, plain},
    },
    recording::csv_header,
    report::Nanos,
};
use hardloop_core::input::{Error, Result};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The socket that `run --control` made, or the NAME of the service hardloop@NAME
    socket: PathBuf,
    #[command(subcommand)]
    command: Command,
    /// Print the rig's own JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Clone, clap::Subcommand)]
enum Command {
    /// Show the state and the counters
    Status,
    /// List the signals and the parameters
    List,
    /// Read signals, all at one moment
    Get {
        #[arg(required = true)]
        signals: Vec<String>,
    },
    /// Change a signal that nothing writes
    #[command(allow_negative_numbers = true)]
    Set {
        signal: String,
        #[arg(value_parser = parse_finite)]
        value: f64,
    },
    /// Hold any signal at a value
    #[command(allow_negative_numbers = true)]
    Force {
        signal: String,
        #[arg(value_parser = parse_finite)]
        value: f64,
    },
    /// Release a forced signal, or all of them
    Release { signal: Option<String> },
    /// Change parameters, and keep the state
    Param {
        #[arg(required = true, value_name = "KEY=VALUE", value_parser = parse_assignment)]
        changes: Vec<(String, String)>,
    },
    /// Inject a fault, as in: signal=travel kind=offset by=0.01 for=100ms
    Inject {
        #[arg(required = true, value_name = "KEY=VALUE", value_parser = parse_assignment)]
        keys: Vec<(String, String)>,
    },
    /// End every fault that `inject` began
    Withdraw,
    /// Send a diagnostic request, as in: read-dtcs
    Uds {
        /// The rig's [uds.NAME], if it has several
        #[arg(long, value_name = "NAME")]
        tester: Option<String>,
        #[command(flatten)]
        request: uds::RequestArguments,
    },
    /// Compute steps until a condition holds, and pause
    StepUntil {
        condition: String,
        /// Give up after this much simulated time
        #[arg(long, default_value = "10s")]
        within: String,
    },
    /// Hold simulated time; cyclic frames go on
    Pause,
    /// Compute some steps, and pause
    Step {
        #[arg(default_value_t = 1)]
        count: u64,
    },
    /// End a pause
    Resume,
    /// Go back to t = 0
    Reset,
    /// End the run, with safe values and a report
    Stop,
    /// End it once no check waits for an answer
    Finish,
    /// Say how each check and each `[diagnose.NAME]` stands
    Checks,
    /// Print signals as CSV until the run ends
    Watch {
        #[arg(required = true)]
        signals: Vec<String>,
        /// Print one step in this many
        #[arg(long, value_name = "STEPS")]
        every: Option<u64>,
    },
}

impl From<Command> for Request {
    fn from(command: Command) -> Self {
        match command {
            Command::Status => Self::Status {},
            Command::List => Self::List {},
            Command::Get { signals } => Self::Get { signals },
            Command::Set { signal, value } => Self::Set { signal, value },
            Command::Force { signal, value } => Self::Force { signal, value },
            Command::Release { signal } => Self::Release { signal },
            Command::Param { changes } => Self::Param {
                values: object(changes),
            },
            Command::Inject { keys } => Self::Inject {
                fault: object(keys),
            },
            Command::Withdraw => Self::Withdraw {},
            Command::Uds { tester, request } => Self::Uds {
                tester,
                request: request.words.join(" "),
                functional: request.functional,
            },
            Command::StepUntil { condition, within } => Self::StepUntil { condition, within },
            Command::Pause => Self::Pause {},
            Command::Step { count } => Self::Step { count: Some(count) },
            Command::Resume => Self::Resume {},
            Command::Reset => Self::Reset {},
            Command::Stop => Self::Stop {},
            Command::Finish => Self::Finish {},
            Command::Checks => Self::Checks {},
            Command::Watch { signals, every } => Self::Subscribe { signals, every },
        }
    }
}

fn object(pairs: Vec<(String, String)>) -> serde_json::Map<String, Value> {
    pairs
        .into_iter()
        .map(|(key, value)| (key, value.into()))
        .collect()
}

fn parse_finite(text: &str) -> std::result::Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or("expected a finite number")
}

pub(super) fn control(arguments: &Arguments) -> Result<Exit> {
    let mut client = Client::connect(&socket_path(&arguments.socket))?;
    let reply = client.ask(&arguments.command.clone().into())?;
    let lines = match &arguments.command {
        Command::Uds { .. } => return uds::print_response(&reply, arguments.json),
        _ if arguments.json => vec![reply.to_string()],
        Command::Status => describe_status(&reply),
        Command::List => describe_list(&reply),
        Command::Checks => {
            let line = |it: &Value| format!("`{}` {}", plain(&it["name"]), plain(&it["words"]));
            let checks = items(&reply["checks"]).map(line);
            checks.chain([describe_time(&reply)]).collect()
        }
        Command::Get { signals } => {
            let values = signals
                .iter()
                .map(|name| format!("{name} = {}", number(&reply["values"][name])));
            values.chain([describe_time(&reply)]).collect()
        }
        Command::Watch { .. } => {
            let header = csv_header(&Vec::from_iter(items(&reply["columns"]).map(plain)));
            vec![header.trim_end_matches('\n').to_owned()]
        }
        _ => vec![describe_time(&reply)],
    };
    super::print(lines.join("\n") + "\n")?;
    match arguments.command {
        Command::Watch { .. } => watch(&mut client, arguments.json),
        Command::StepUntil { .. } if reply["holds"] == false => {
            super::print_stderr("the condition did not come true in that time");
            Ok(Exit::CheckFailed)
        }
        _ => Ok(Exit::Success),
    }
}

pub(super) fn socket_path(given: &Path) -> PathBuf {
    let service = Path::new("/run/hardloop").join(given);
    let is_name = given.components().count() == 1 && !given.exists() && service.exists();
    if is_name {
        service.join("control.sock")
    } else {
        given.to_owned()
    }
}

fn watch(client: &mut Client, as_json: bool) -> Result<Exit> {
    let mut dropped = 0;
    while let Some(event) = client.next_event()? {
        let text = if as_json {
            format!("{event}\n")
        } else {
            items(&event["rows"]).map(csv_row).collect()
        };
        if let Err(cause) = super::write_stdout(text) {
            return super::ignore_broken_pipe(cause).map(|()| Exit::Success);
        }
        if event["event"] == "ended" {
            return Ok(match dropped {
                0 => Exit::Success,
                _ => Exit::Fault,
            });
        }
        if let Some(total) = event["dropped"].as_u64().filter(|&total| total > dropped) {
            super::warn(format_args!(
                "{} row(s) were dropped; try `--every`",
                total - dropped
            ));
            dropped = total;
        }
    }
    Err(Error::new("the rig hung up before the run ended"))
}

/// JSON has `null` for a number that is not finite.
fn number(value: &Value) -> String {
    match value {
        Value::Null => "NaN".to_owned(),
        _ => value.to_string(),
    }
}

fn csv_row(row: &Value) -> String {
    Vec::from_iter(items(row).map(number)).join(",") + "\n"
}

fn describe_time(reply: &Value) -> String {
    format!("after step {} (t = {} s)", reply["step"], reply["t"])
}

fn describe_status(reply: &Value) -> Vec<String> {
    let field = |key: &str| plain(&reply[key]);
    let time = |key: &str| Nanos(reply[key].as_u64().unwrap_or(0));
    let mut lines = vec![
        format!(
            "{}: {}, {}",
            field("rig"),
            field("state"),
            describe_time(reply)
        ),
        format!(
            "{} overrun(s); worst wake-up {}, worst step {}",
            field("overruns"),
            time("max_wake_latency_ns"),
            time("max_step_time_ns")
        ),
        format!(
            "frames: {} sent, {} received, {} dropped",
            field("frames_sent"),
            field("frames_received"),
            field("frames_dropped")
        ),
    ];
    for (key, words) in [
        ("buses_down", "bus(es) bus-off or down"),
        (
            "id_conflicts",
            "message(s) stopped, because another node sends them",
        ),
        ("failed_logs", "bus log(s) that cannot be written"),
    ] {
        lines.extend((reply[key].as_u64() > Some(0)).then(|| format!("{} {words}", field(key))));
    }
    if let fault @ Value::Object(_) = &reply["last_fault"] {
        let (block, cause) = (plain(&fault["block"]), plain(&fault["cause"]));
        lines.push(format!(
            "last fault: `{block}` in step {}: {cause}",
            fault["step"]
        ));
    }
    lines
}

fn describe_list(reply: &Value) -> Vec<String> {
    let signals = items(&reply["signals"]).map(|signal| {
        let mut line = plain(&signal["name"]);
        if signal["unit"] != "" {
            line += &format!(" [{}]", plain(&signal["unit"]));
        }
        for flag in ["settable", "forced"]
            .into_iter()
            .filter(|flag| signal[flag] == true)
        {
            line += &format!(" ({flag})");
        }
        line
    });
    let params = reply["params"].as_object().into_iter().flatten();
    signals
        .chain(params.map(|(name, value)| format!("parameter {name} = {}", plain(value))))
        .collect()
}
