//! The sections that make a device, such as `[joystick.NAME]`.

use super::{
    element::{Body, Element},
    sections::{Bench, COMMON_KEYS, ONLY_FRAMES, suggest_common_key, without_keys},
};
use crate::io::device::{self, Attachment, LoadDevice};
use hardloop_core::input::{Loader, Result};

pub(super) const KINDS: [(&str, LoadDevice); 2] = [
    ("joystick", device::joystick::load),
    ("flightgear", device::flightgear::load),
];

/// A device, and the element that holds its signals. What it reads is the next element.
pub(super) struct PlannedDevice {
    pub(super) attachment: Attachment,
    pub(super) element: usize,
}

impl Bench {
    pub(super) fn read_devices(&mut self, loader: &mut Loader) -> Result<()> {
        for (kind, load) in KINDS {
            self.refuse_in_ecus(kind, ONLY_FRAMES)?;
            for entry in self.section(0, kind)? {
                let Some(name) = self.declare(0, &entry)? else {
                    continue;
                };
                if let Some(thread) = entry.node.get("thread") {
                    return Err(thread.error("a device has a thread of its own"));
                }
                let every = self.read_common(0, &entry.node)?.every;
                let mut context = self.context(0, &entry, &name, every, loader)?;
                let device = load(&without_keys(&entry.node, &COMMON_KEYS), &mut context)
                    .map_err(|error| suggest_common_key(error, &entry.node))?;
                let ports = device.signals().into_iter().map(|(port, _)| port);
                let bodies = [
                    Body::Received(ports.collect()),
                    Body::Formulas(device.needs()),
                ];
                self.devices.push(PlannedDevice {
                    attachment: Attachment::new(name.clone(), entry.place.clone(), every, device),
                    element: self.elements.len(),
                });
                self.elements.extend(bodies.map(|body| Element {
                    document: 0,
                    name: name.clone(),
                    kind: "device".to_owned(),
                    place: entry.place.clone(),
                    every,
                    thread: None,
                    body,
                }));
            }
        }
        Ok(())
    }
}
