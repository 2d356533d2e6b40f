//! What a recording holds, in version 1 of its format.

use std::{collections::HashSet, fs::File, io::Read, sync::OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{rig::StoredRecipe, runtime::RecordedRequest};
use hardloop_numerics::linalg::Isa;

pub(super) const VERSION: u32 = 1;
pub(super) const MANIFEST: &str = "hardloop.json";
/// The encapsulation header of a CDR message: plain, little-endian.
pub(super) const CDR: [u8; 4] = [0, 1, 0, 0];

/// The channels, in the order that they are added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Topic {
    Signals,
    Cycles,
    Timing,
    State,
    Inputs,
    Frames,
    Commands,
    Clock,
    Answers,
}

impl Topic {
    pub(super) const ALL: [(Self, &str); 9] = [
        (Self::Signals, "/signals"),
        (Self::Cycles, "/turns"),
        (Self::Timing, "/timing"),
        (Self::State, "/state"),
        (Self::Inputs, "/inputs"),
        (Self::Frames, "/frames"),
        (Self::Commands, "/commands"),
        (Self::Clock, "/clock"),
        (Self::Answers, "/answers"),
    ];

    pub(super) fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// The encodings of its messages and of its schema, and the schema.
    pub(super) fn schema(self, signals: &[Signal]) -> ([&'static str; 2], String) {
        let cdr = |words: &str, rest: &str| {
            let words = words.split_whitespace().map(|it| format!("uint64 {it}\n"));
            (["cdr", "ros2msg"], String::from_iter(words) + rest)
        };
        let json = |properties: Value| {
            let schema = json!({ "type": "object", "properties": properties });
            (["json", "jsonschema"], schema.to_string())
        };
        let [integer, number, text, flag] =
            ["integer", "number", "string", "boolean"].map(|it| json!({ "type": it }));
        match self {
            Self::Signals => cdr("step", &signal_fields(signals)),
            Self::Cycles => cdr("turn step kind bus_clock_ns", ""),
            Self::Timing => cdr("step wake_latency_ns step_time_ns overrun", ""),
            Self::State => cdr("turn step safe follows_gap", "uint64[] words\n"),
            Self::Inputs => cdr("", "uint64[] words\n"),
            Self::Frames | Self::Answers => json(json!({
                "step": integer, "turn": integer, "index": integer,
                "bus": text, "frame": text, "from": text, "stamp_ns": integer,
            })),
            // Foxglove rejects a schema with a list of types or an array of arrays. So null is
            // allowed in OpenAPI's way, and the key-value pairs `values` and `fault` are not listed.
            Self::Commands => json(json!({
                "step": integer, "command": text, "value": number, "count": integer,
                "signal": { "type": "string", "nullable": true },
                "steps": { "type": "integer", "nullable": true },
                "place": integer, "tester": text, "request": text, "functional": flag,
            })),
            Self::Clock => json(json!({ "utc_ns": integer, "monotonic_ns": integer })),
        }
    }
}

/// A field for each signal. The schema's language allows only lower case and single underscores.
fn signal_fields(signals: &[Signal]) -> String {
    let mut taken = HashSet::from(["step".to_owned()]);
    let fields = signals.iter().enumerate().map(|(index, signal)| {
        let lower = signal.name.to_lowercase();
        let words = lower
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty());
        let mut name = words.collect::<Vec<_>>().join("_");
        if !name.starts_with(|c: char| c.is_ascii_lowercase()) {
            name.insert(0, 's');
        }
        while !taken.insert(name.clone()) {
            name += &format!("_{index}");
        }
        format!("float64 {name}\n")
    });
    fields.collect()
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Signal {
    pub(super) name: String,
    pub(super) unit: String,
}

/// What decides the bits of a run, besides the rig and its inputs.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub(super) struct Build {
    pub(super) version: String,
    /// A hash of the executable.
    pub(super) id: String,
    pub(super) kernels: String,
}

impl Build {
    pub(super) fn current() -> Self {
        static ID: OnceLock<String> = OnceLock::new();
        Self {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            id: ID
                .get_or_init(|| hash_executable().unwrap_or_default())
                .clone(),
            kernels: Isa::detect().name().to_owned(),
        }
    }
}

fn hash_executable() -> std::io::Result<String> {
    static HASH: crc::Crc<u64, crc::Table<16>> =
        crc::Crc::<u64, crc::Table<16>>::new(&crc::CRC_64_XZ);
    let (mut file, mut buffer, mut digest) =
        (File::open("/proc/self/exe")?, [0; 1 << 16], HASH.digest());
    while let length @ 1.. = file.read(&mut buffer)? {
        digest.update(&buffer[..length]);
    }
    Ok(format!("{:016x}", digest.finalize()))
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Manifest {
    pub(super) format: u32,
    pub(super) build: Build,
    pub(super) name: String,
    pub(super) is_real_time: bool,
    pub(super) step_s: f64,
    /// UTC at `log_time` 0.
    pub(super) start_utc_ns: u64,
    /// Counted from 1.
    pub(super) segment: u64,
    pub(super) signals: Vec<Signal>,
    /// The name and the signal's index of each output column.
    pub(super) columns: Vec<(String, usize)>,
    pub(super) buses: Vec<String>,
    pub(super) rig: StoredRecipe,
}

/// The attachment that holds one of the rig's files.
pub(super) fn file_attachment(index: usize, name: &str) -> String {
    format!("files/{index}/{}", name.rsplit('/').next().unwrap_or(name))
}

#[derive(Debug, Deserialize, Serialize)]
pub(super) struct FrameMessage {
    /// The step that received it.
    pub(super) step: u64,
    /// The period that received it, and its position among that period's frames. These restore the
    /// order after a tool has sorted the frames by time. Older recordings lack them.
    #[serde(default)]
    pub(super) turn: u64,
    #[serde(default)]
    pub(super) index: u64,
    pub(super) bus: String,
    /// As `candump -L` writes it.
    pub(super) frame: String,
    pub(super) from: hardloop_can::FrameSource,
    /// The kernel's stamp, or the time on an in-process bus.
    pub(super) stamp_ns: u64,
}

#[derive(Debug, Serialize)]
pub(super) struct ClockMessage {
    pub(super) utc_ns: u64,
    pub(super) monotonic_ns: u64,
}

#[derive(Debug, Deserialize, Serialize)]
pub(super) struct CommandMessage {
    /// The steps computed before it.
    pub(super) step: u64,
    #[serde(flatten)]
    pub(super) request: RecordedRequest,
}
