//! The sections that make an [`Io`], such as `[joystick.NAME]`.

use super::{ONLY_FRAMES, RigBuilder, suggest_common_key, without_keys};
use crate::rig::{
    Recipe,
    element::{Element, ElementBody},
    kinds,
};
use crate::{io::Io, runtime::IoSection};
use hardloop_core::{
    input::{Error, Loader, Result},
    keys::BLOCK,
};

/// An `Io`, and the element that holds its inputs. Its outputs are the next element.
pub(in crate::rig) struct PlannedIo {
    pub(in crate::rig) io: Box<dyn Io>,
    pub(in crate::rig) section: IoSection,
    pub(in crate::rig) element: usize,
}

impl RigBuilder {
    pub(in crate::rig) fn read_io(&mut self, recipe: &Recipe, loader: &mut Loader) -> Result<()> {
        for (kind, load, is_custom) in kinds::io_kinds(recipe) {
            self.refuse_in_ecus(kind, ONLY_FRAMES)?;
            for entry in self.section(0, kind)? {
                let Some(name) = self.declare(0, &entry)? else {
                    continue;
                };
                if let Some(thread) = entry.node.get("thread") {
                    return Err(thread.error(match is_custom {
                        true => "only a block takes a `thread`",
                        false => "a device has a thread of its own",
                    }));
                }
                let every = self.read_common(0, &entry.node)?.every;
                let mut context = self.context(0, &entry, &name, every, loader)?;
                let io = load(&without_keys(&entry.node, &BLOCK.names()), &mut context)
                    .map_err(|error| suggest_common_key(error, &entry.node))?;
                let section = IoSection {
                    kind,
                    name,
                    place: entry.place,
                    every,
                    is_custom,
                };
                self.add_io(io, section, "device")?;
            }
        }
        Ok(())
    }

    /// Makes signals of its inputs and outputs, which the catalogue lists under `element_kind`.
    pub(in crate::rig) fn add_io(
        &mut self,
        io: Box<dyn Io>,
        section: IoSection,
        element_kind: &str,
    ) -> Result<()> {
        let inputs = io.inputs();
        if let Some(input) = inputs.iter().find(|input| !input.safe.is_finite()) {
            let message = format!("the safe value of `{}` is not finite", input.port.name);
            return Err(Error::at(&section.place, message));
        }
        let ports = inputs.into_iter().map(|input| input.port);
        let bodies = [
            ElementBody::Received(ports.collect()),
            ElementBody::Formulas(io.outputs()),
        ];
        let element = self.elements.len();
        self.elements.extend(bodies.map(|body| Element {
            document: 0,
            name: section.name.clone(),
            kind: element_kind.to_owned(),
            place: section.place.clone(),
            every: section.every,
            thread: None,
            body,
        }));
        self.io.push(PlannedIo {
            io,
            section,
            element,
        });
        Ok(())
    }
}
