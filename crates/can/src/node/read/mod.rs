//! From a `[bus.NAME]` section to a node.

mod bindings;
mod j1939;
mod receive;
mod selection;
mod send;
mod timing;

use super::{BUS_STATUS, Node, Route};
use crate::{
    codec::Value,
    database::{Database, Signal},
    frame::Filter,
};
use hardloop_core::{
    input::{self, Error, Fields, Loader, Result, Scope},
    signal::{Port, Span},
};
use selection::{MessageSelector, MessageSpec};

struct NodeBuilder<'a> {
    node: Node,
    scope: &'a Scope,
    loader: &'a mut Loader,
    step: Span,
    is_listen_only: bool,
}

impl Node {
    /// The node that a `[bus.NAME]` section describes, for a loop of this `step`.
    pub fn read(
        section: Fields<'_>,
        database: &Database,
        step: Span,
        scope: &Scope,
        loader: &mut Loader,
    ) -> Result<Self> {
        let mut specs = MessageSelector::select(section, database, scope)?;
        let node = Self {
            outputs: BUS_STATUS.map(|name| Port::new(name, "")).into(),
            output_values: vec![0.0; BUS_STATUS.len()],
            ..Self::default()
        };
        let mut builder = NodeBuilder {
            node,
            scope,
            loader,
            step,
            is_listen_only: section.boolean_or("listen_only", false, scope)?,
        };
        builder.address(&mut specs, database)?;
        builder.senders(&specs.send, specs.rest_bus)?;
        specs
            .receive
            .iter()
            .try_for_each(|spec| builder.receiver(spec))?;
        builder
            .node
            .exact
            .sort_unstable_by_key(|(filter, _)| filter.id);
        builder
            .node
            .masked
            .sort_by_key(|(filter, _)| std::cmp::Reverse(filter.mask));
        Ok(builder.node)
    }

    fn add_route(&mut self, filter: Filter, route: Route) {
        let routes = if filter == Filter::exact(filter.id) {
            &mut self.exact
        } else {
            &mut self.masked
        };
        routes.push((filter, route));
    }
}

impl NodeBuilder<'_> {
    /// The unit of each signal: the database's, unless `units` corrects it.
    fn units(&self, spec: &MessageSpec<'_>) -> Result<Vec<String>> {
        let mut units: Vec<_> = spec
            .message
            .signals
            .iter()
            .map(|signal| signal.unit.clone())
            .collect();
        for (index, entry) in spec.by_signal("units")? {
            units[index] = entry.node.text(self.scope)?;
        }
        Ok(units)
    }

    /// The physical value of a number, an expression of parameters, or a value table's label.
    fn constant(&self, signal: &Signal, written: &input::Node) -> Result<Value> {
        match &written.value {
            input::Value::Integer(whole) => Ok(Value::Integer((*whole).into())),
            input::Value::Boolean(flag) => Ok(Value::Integer((*flag).into())),
            input::Value::Text(_) => {
                let text = written.text(self.scope)?;
                if let Some(raw) = signal.raw_of_label(&text) {
                    return Ok(signal.codec.exact_physical(raw));
                }
                // TOML's integers end at 2^63, so larger ones come as text.
                if let Ok(whole) = text.parse() {
                    return Ok(Value::Integer(whole));
                }
                written
                    .number(self.scope)
                    .map(Value::Real)
                    .map_err(|error| match signal.labels[..] {
                        [] => error,
                        _ => Error::unknown(
                            &written.place,
                            "label",
                            &text,
                            signal.labels.iter().map(|(_, label)| label),
                        ),
                    })
            }
            _ => written.number(self.scope).map(Value::Real),
        }
    }
}
