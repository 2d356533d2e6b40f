//! `[link.NAME]`: signals to and from another rig, and that rig itself if it is to run here.

use super::{ONLY_FRAMES, RigBuilder};
use crate::rig::{Recipe, Rig, extends::named_rig};
use crate::{
    io::link::{Link, LinkSection},
    runtime::{IoSection, LocalPeer, Machine},
};
use hardloop_core::input::{Error, Loader, Node, Result, Scope};

/// What a rig is loaded with to be the other end of a link in this process.
#[derive(Clone, Debug)]
pub(in crate::rig) struct PeerSpec {
    link: String,
    /// Where the rig is named.
    rig: Node,
    params: Option<Node>,
    /// The parameters that those two are written with.
    scope: Scope,
}

impl PeerSpec {
    pub(in crate::rig) fn params(&self) -> Option<(&Node, &Scope)> {
        self.params.as_ref().map(|params| (params, &self.scope))
    }

    /// Loads the rig, and joins its end of the link to that of `host`, which is the rig `name`.
    pub(in crate::rig) fn load_into(
        self,
        (host, name): (&mut Machine, &str),
        recipe: &Recipe,
        loader: &mut Loader,
    ) -> Result<()> {
        let source = named_rig(&self.rig, &self.scope, loader)?;
        let Rig {
            mut machine,
            settings,
            tuning,
            ..
        } = Recipe {
            kinds: recipe.kinds.clone(),
            loader: std::mem::take(loader),
            peer_spec: Some(self.clone()),
            ..Recipe::from_source(source)
        }
        .load()?;
        *loader = tuning.recipe.loader;
        let link = self.link;
        let ours = host.io.find_mut::<Link>(&link);
        let (Some(ours), Some(theirs)) = (ours, machine.io.find_mut(&link)) else {
            let message = format!("`{}` has no `[link.{link}]`", settings.name);
            return Err((self.rig.error(message)).with_help("both ends give a link the same name"));
        };
        ours.join(theirs, [name, &settings.name])?;
        host.local_peers.push(LocalPeer {
            link,
            machine,
            settings,
        });
        Ok(())
    }
}

impl RigBuilder {
    pub(in crate::rig) fn read_links(&mut self, recipe: &Recipe, loader: &Loader) -> Result<()> {
        self.refuse_in_ecus("link", ONLY_FRAMES)?;
        for entry in self.section(0, "link")? {
            let Some(name) = self.declare(0, &entry)? else {
                continue;
            };
            let (scope, step) = (&self.root().scope, self.root().step);
            let section = LinkSection::read(&entry.node, scope, step, loader)?;
            let host = recipe.peer_spec.as_ref().map(|it| it.link.as_str());
            match (entry.node.get("rig"), host) {
                _ if section.has_endpoints() || host == Some(&name) => {}
                (Some(rig), None) => self.peer_specs.push(PeerSpec {
                    link: name.clone(),
                    rig: rig.clone(),
                    params: entry.node.get("params").cloned(),
                    scope: scope.clone(),
                }),
                (Some(rig), Some(host)) => {
                    let message = format!(
                        "this rig runs as the peer of `[link.{host}]`, so it cannot start a peer of its own"
                    );
                    return Err(rig.error(message).with_help(
                        "both ends give a link the same name; of a chain of rigs, run the one in the middle",
                    ));
                }
                (None, _) => {
                    let message = "this link does not say where its peer is";
                    return Err(Error::at(&entry.place, message).with_help(
                        "give it `listen` or `connect`, or the `rig` to run in this process",
                    ));
                }
            }
            let link = Link::new(name.clone(), entry.place.clone(), section);
            let section = IoSection {
                kind: "link",
                name,
                place: entry.place,
                every: 1,
                is_custom: false,
            };
            self.add_io(Box::new(link), section, "link")?;
        }
        Ok(())
    }
}
