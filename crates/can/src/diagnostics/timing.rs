//! How long a tester waits: P2 and P2* of ISO 14229-2.

use super::{
    request::{ECU_RESET, SESSION_CONTROL},
    settings::TesterSettings,
};
use hardloop_core::signal::StateVisitor;

const MS: u64 = 1_000_000;
/// What the standard gives an ECU that has announced nothing.
const DEFAULT_P2_NS: u64 = 50 * MS;
const DEFAULT_P2_STAR_NS: u64 = 5000 * MS;
/// The wait for an ECU that has announced nothing, and may be in any session.
const UNANNOUNCED_WAIT_NS: u64 = 1000 * MS;
/// For the request and the response to cross the bus and its gateways: ΔP2.
const NETWORK_MARGIN_NS: u64 = 100 * MS;

/// What the ECU announced when its session began. Zero stands for nothing.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SessionTiming {
    p2_ns: u64,
    p2_star_ns: u64,
}

impl SessionTiming {
    /// Follows a request that succeeded. `response` is empty if it was suppressed.
    pub fn update(&mut self, request: &[u8], response: &[u8]) {
        let time = |bytes, unit_ns| u64::from(u16::from_be_bytes(bytes)) * unit_ns;
        match (request, response) {
            ([SESSION_CONTROL, ..], &[_, _, a, b, c, d, ..]) => {
                (self.p2_ns, self.p2_star_ns) = (time([a, b], MS), time([c, d], 10 * MS));
            }
            // The new session's times are unknown, so no wait stays shorter than at the start.
            ([SESSION_CONTROL | ECU_RESET, ..], _) => {
                if self.p2_ns + NETWORK_MARGIN_NS < UNANNOUNCED_WAIT_NS {
                    self.p2_ns = 0;
                }
                self.p2_star_ns = self.p2_star_ns.max(DEFAULT_P2_STAR_NS);
            }
            _ => {}
        }
    }

    /// The time that the ECU may take over a request.
    pub fn p2_ns(self) -> u64 {
        match self.p2_ns {
            0 => DEFAULT_P2_NS,
            announced => announced,
        }
    }

    /// The wait for a response to begin.
    pub fn timeout_ns(self, settings: &TesterSettings) -> u64 {
        settings.timeout_ns.unwrap_or(match self.p2_ns {
            0 => UNANNOUNCED_WAIT_NS,
            announced => announced + NETWORK_MARGIN_NS,
        })
    }

    /// The same, after "response pending".
    pub fn pending_timeout_ns(self, settings: &TesterSettings) -> u64 {
        let p2_star_ns = match self.p2_star_ns {
            0 => DEFAULT_P2_STAR_NS,
            announced => announced,
        };
        (settings.pending_timeout_ns).unwrap_or(p2_star_ns + NETWORK_MARGIN_NS)
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.word(&mut self.p2_ns);
        state.word(&mut self.p2_star_ns);
    }
}
