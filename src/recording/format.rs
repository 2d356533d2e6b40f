//! What a recording holds, in version 1 of its format.

use std::{fs::File, io::Read, sync::OnceLock};

use serde::{Deserialize, Serialize};

use crate::{rig::StoredRecipe, runtime::RecordedRequest};
use hardloop_numerics::linalg::Isa;

pub(super) const VERSION: u32 = 1;
pub(super) const MANIFEST: &str = "hardloop.json";
/// What a CDR message begins with: plain, and little-endian.
pub(super) const CDR: [u8; 4] = [0, 1, 0, 0];

/// The channels, in the order that they are added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Topic {
    Signals,
    Turns,
    Timing,
    State,
    Inputs,
    Frames,
    Commands,
    Clock,
    Answers,
}

impl Topic {
    /// Each one's name, and its fields in CDR, or `None` if it is JSON.
    pub(super) const ALL: [(Self, &str, Option<&str>); 9] = [
        (Self::Signals, "/signals", Some("uint64 step\n")),
        (
            Self::Turns,
            "/turns",
            Some("uint64 turn\nuint64 step\nuint64 kind\nuint64 bus_clock_ns\n"),
        ),
        (
            Self::Timing,
            "/timing",
            Some("uint64 step\nuint64 wake_latency_ns\nuint64 step_time_ns\nuint64 overrun\n"),
        ),
        (
            Self::State,
            "/state",
            Some("uint64 turn\nuint64 step\nuint64 safe\nuint64 follows_gap\nuint64[] words\n"),
        ),
        (Self::Inputs, "/inputs", Some("uint64[] words\n")),
        (Self::Frames, "/frames", None),
        (Self::Commands, "/commands", None),
        (Self::Clock, "/clock", None),
        (Self::Answers, "/answers", None),
    ];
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
    pub(super) fn own() -> Self {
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
    /// The step that took it.
    pub(super) step: u64,
    pub(super) bus: String,
    /// As `candump -L` writes it.
    pub(super) frame: String,
    pub(super) from: hardloop_can::Sender,
    /// The kernel's stamp, or the time on an in-process bus.
    pub(super) stamp_ns: u64,
}

#[derive(Debug, Deserialize, Serialize)]
pub(super) struct CommandMessage {
    /// The steps computed before it.
    pub(super) step: u64,
    #[serde(flatten)]
    pub(super) order: RecordedRequest,
}
