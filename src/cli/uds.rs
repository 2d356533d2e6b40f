//! `hardloop uds`, and the part of `hardloop control` that sends diagnostic requests.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::{Exit, arguments::parse_assignment};
use crate::control::json::items;
use hardloop_can::{
    ClockMode, Interface, Network,
    diagnostics::{self, Request, RequestResult},
};
use hardloop_core::{
    input::{self, Error, Node, Origin, Result, Scope, Source},
    signal::Span,
    sys::clock,
};

const STEP_NS: u64 = 500_000;
/// How long an slcan server waits for the ECU to join it.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const TESTER: &str = "ecu";

const REQUEST_HELP: &str = "Requests, with all numbers in hexadecimal:
  session default|programming|extended|NN    read ID          read-dtcs [MASK]
  reset [hard|key-off-on|soft|NN]            write ID DATA    clear-dtcs [CODE|GROUP]
  tester-present                             raw BYTES";

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A SocketCAN interface, or slcan://127.0.0.1:PORT to serve one that the ECU joins
    interface: String,
    /// The identifier of requests, in hexadecimal, such as 7E0
    #[arg(long, value_name = "ID", value_parser = parse_can_id)]
    request_id: u32,
    /// The identifier of responses, such as 7E8
    #[arg(long, value_name = "ID", value_parser = parse_can_id)]
    response_id: u32,
    /// Any other key of [uds.NAME], such as fd=true or timeout=50ms
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = parse_assignment)]
    keys: Vec<(String, String)>,
    /// Print the answer as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    request: RequestArguments,
}

#[derive(Clone, clap::Args)]
#[command(after_help = REQUEST_HELP)]
pub(super) struct RequestArguments {
    /// Send it to the functional identifier
    #[arg(long)]
    pub(super) functional: bool,
    /// What to ask, such as: read F190
    #[arg(required = true, value_name = "REQUEST")]
    pub(super) words: Vec<String>,
}

fn parse_can_id(text: &str) -> std::result::Result<u32, &'static str> {
    let digits = text.trim_start_matches("0x").trim_start_matches("0X");
    u32::from_str_radix(digits, 16).map_err(|_| "expected hexadecimal digits, such as 7E0")
}

pub(super) fn uds(arguments: &Arguments) -> Result<Exit> {
    let is_server = match Interface::parse(&arguments.interface)? {
        Interface::SocketCan(_) => false,
        Interface::Slcan(_) => true,
        _ => {
            return Err(
                Error::new(format!("no ECU is on `{}`", arguments.interface))
                    .with_help("for a rig's own bus, use `hardloop control SOCKET uds`"),
            );
        }
    };
    let mut network = network(arguments)?;
    let tester = diagnostics::TesterSettings::choose(network.testers(), None)?;
    let RequestArguments { functional, words } = &arguments.request;
    let request = tester.request(&words.join(" "), *functional)?;
    let mut answer = RequestResult::with_capacity(tester.max_length());
    network.open(ClockMode::RealTime, || {})?;
    if is_server {
        await_client(&network)?;
    }
    exchange(&mut network, &request, &mut answer)?;
    network.close().notes().iter().for_each(super::warn);
    print_response(&answer.to_json(&request), arguments.json)
}

/// One bus with one tester, and no plant.
fn network(arguments: &Arguments) -> Result<Network> {
    let table = || Node {
        value: input::Value::Table(Vec::new()),
        place: Source::new("the arguments", Origin::Argument, "").place(0..0),
    };
    let (mut bus, mut tester, name) = (table(), table(), &arguments.interface);
    bus.set(&["interface"], &format!("{name:?}"), name)?;
    for (key, flag, id) in [
        ("request_id", "--request-id", arguments.request_id),
        ("response_id", "--response-id", arguments.response_id),
    ] {
        tester.set(&[key], &id.to_string(), &format!("{flag} {id:X}"))?;
    }
    for (key, value) in &arguments.keys {
        tester.set(&[key], value, &format!("--set {key}={value}"))?;
    }
    let (mut network, scope) = (Network::new(Span::from_nanos(STEP_NS)), Scope::new());
    network.add_bus(name, &bus, &scope, &mut crate::built_in::loader())?;
    network.add_tester(TESTER, &tester, &scope)?;
    Ok(network)
}

fn await_client(network: &Network) -> Result<()> {
    for interface in network.outside_interfaces() {
        super::print_stderr(format_args!("waiting for the ECU to join {interface}"));
    }
    let began = Instant::now();
    while !network.has_listeners() {
        if began.elapsed() > CONNECT_TIMEOUT {
            let seconds = CONNECT_TIMEOUT.as_secs();
            return Err(Error::new(format!("nothing joined within {seconds} s")));
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(())
}

fn exchange(network: &mut Network, request: &Request, answer: &mut RequestResult) -> Result<()> {
    network.send_request(TESTER, request).map_err(Error::new)?;
    while !network.poll_result(TESTER, answer) {
        // Late steps are not caught up, so that a busy host cannot shorten a timeout.
        let now = clock::now();
        network.begin_step(|_| {});
        network.end_step(now);
        clock::sleep_until(now + STEP_NS);
    }
    Ok(())
}

/// Prints an answer, and gives the status that it calls for.
pub(super) fn print_response(answer: &Value, as_json: bool) -> Result<Exit> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let describe = |dtc: &Value| {
        let flags = items(&dtc["flags"]).map(text);
        let status = dtc["status"].as_u64().unwrap_or(0);
        let flags = Vec::from_iter(flags).join(", ");
        format!("{}  status {status:02X}  {flags}", text(&dtc["code"]))
    };
    let failure = &answer["failure"];
    let lines = match (answer["dtcs"].as_array(), answer["text"].as_str()) {
        _ if as_json => vec![answer.to_string()],
        _ if failure.is_object() => Vec::new(),
        (Some(dtcs), _) if dtcs.is_empty() => vec!["no trouble codes".to_owned()],
        (Some(dtcs), _) => dtcs.iter().map(describe).collect(),
        (_, Some(words)) => vec![text(&answer["data"]), format!("\"{words}\"")],
        _ if answer["data"] == "" => vec!["done".to_owned()],
        _ => vec![text(&answer["data"])],
    };
    super::print(String::from_iter(lines.into_iter().map(|line| line + "\n")))?;
    if !failure.is_object() {
        return Ok(Exit::Success);
    }
    super::print_stderr(format_args!("error: {}", text(&failure["message"])));
    Ok(match failure["code"].is_null() {
        true => Exit::Fault,
        false => Exit::CheckFailed,
    })
}
