//! The summary that `hardloop new` prints.

use std::{fmt::Write as _, path::Path};

use super::rest_bus::{OmitReason, RestBus, lacks_cycle_time};
use hardloop_can::{abbreviated_list, database::Message};

impl OmitReason {
    fn text(self) -> &'static str {
        match self {
            Self::TooLong => "are longer than one frame",
            Self::NoId => "have an identifier of more than 29 bits",
            Self::Diagnostic => "look like diagnostics",
            Self::NoSource => "have no J1939 source address until their table gives a `source`",
        }
    }
}

impl RestBus<'_> {
    pub fn summary(&self, rig: &Path) -> String {
        let mut text = format!(
            "wrote {}: it sends {} message(s) and receives {}\n",
            rig.display(),
            self.sent.len(),
            self.received.len()
        );
        if let untimed @ 1.. = self
            .sent
            .iter()
            .filter(|message| lacks_cycle_time(message))
            .count()
        {
            _ = writeln!(
                text,
                "{untimed} have no cycle time in the DBC, and go every {} ms until you say otherwise",
                self.fallback_ms
            );
        }
        for why in [
            OmitReason::TooLong,
            OmitReason::NoId,
            OmitReason::Diagnostic,
            OmitReason::NoSource,
        ] {
            let names: Vec<_> = self.omitted(why).map(|it| it.name.clone()).collect();
            if !names.is_empty() {
                _ = writeln!(
                    text,
                    "{} {}, and are left out: {}",
                    names.len(),
                    why.text(),
                    abbreviated_list(&names)
                );
            }
        }
        for (kind, guess) in [
            (
                "counters",
                Message::likely_counter as fn(&Message) -> Option<&_>,
            ),
            ("checksums", Message::likely_checksum),
        ] {
            let found = self
                .sent
                .iter()
                .chain(&self.received)
                .filter_map(|message| Some(format!("{}.{}", message.name, guess(message)?.name)));
            let found: Vec<_> = found.collect();
            if !found.is_empty() {
                _ = writeln!(
                    text,
                    "these look like {kind}, and are marked in the rig: {}",
                    abbreviated_list(&found)
                );
            }
        }
        let mut rig = rig.display().to_string();
        if !rig
            .chars()
            .all(|c| c.is_alphanumeric() || "/._-".contains(c))
        {
            rig = format!("'{}'", rig.replace('\'', r"'\''"));
        }
        text + &format!("next: hardloop run {rig}\n")
    }
}
