//! A block before it is wired: the inputs that it needs, and the outputs that it offers.

pub use crate::dynamics::Output;
use crate::{
    input::{Formula, Loader, Node, Result, Scope},
    keys,
    scene::Scene,
    signal::{Block, Port, Span},
};

/// Reads one section of a rig, such as `[filter.smooth]`. The keys that every section has
/// (`enabled`, `every` and `thread`) are already taken out.
pub type LoadPart = fn(&Node, &mut Context<'_>) -> Result<Box<dyn Part>>;

/// What a section is read with.
#[derive(Debug)]
pub struct Context<'a> {
    /// The section's name.
    pub name: &'a str,
    /// The whole rig, for a section that names others.
    pub rig: &'a Node,
    /// The rig's parameters.
    pub scope: &'a Scope,
    /// How far one step of this block advances.
    pub period: Span,
    /// A seed of this block's own, from the rig's seed and the block's name.
    pub seed: u64,
    /// Reads the files that the section names.
    pub loader: &'a mut Loader,
}

/// When an input is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// At the start of the block's period, so it can close a loop.
    Held,
    /// At the end of the period, after the block that writes it has run.
    Direct,
}

/// One input of a part.
#[derive(Clone, Debug)]
pub struct Need {
    /// Its name, and the unit that the source is converted to.
    pub port: Port,
    /// Where it comes from.
    pub source: Formula,
    /// When it is read.
    pub timing: Timing,
    /// Its value at t = 0, if it is held and a loop keeps its source from starting first.
    pub initial: f64,
}

impl Need {
    /// An input with no unit that is read after its source has run.
    pub fn direct(name: &str, source: Formula) -> Self {
        Self {
            port: Port::new(name, ""),
            source,
            timing: Timing::Direct,
            initial: 0.0,
        }
    }

    /// `"formula"`, or `{ value = "formula", unit = "m" }`.
    pub fn read(node: &Node, scope: &Scope) -> Result<Self> {
        if node.entries().is_err() {
            return Ok(Self::direct("", node.formula(scope)?));
        }
        let fields = keys::FORMULA_WITH_UNIT.fields(node)?;
        let mut need = Self::direct("", fields.require("value")?.formula(scope)?);
        need.port.unit = fields
            .optional("unit", |unit| unit.text(scope))?
            .unwrap_or_default();
        Ok(need)
    }
}

/// A section of a rig that has been read, and becomes a block once its outputs are chosen.
pub trait Part {
    /// The inputs, in the order that the block takes them.
    fn needs(&self) -> Vec<Need>;

    /// Every output that can be requested. The empty name is the signal named as the section.
    fn output_names(&self) -> Vec<String>;

    /// Makes the block write this output. Asking twice gives the same index, and the block
    /// gets as many outputs as the highest index calls for.
    fn request_output(&mut self, name: &str) -> Option<Output>;

    /// The outputs that exist even if nothing reads them.
    fn default_outputs(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether an output with no unit has that of the first input's source.
    fn passes_unit(&self) -> bool {
        false
    }

    /// What `check` prints about it, one fact a line.
    fn describe(&self) -> Vec<String> {
        Vec::new()
    }

    /// The name and value of each property that cannot change while the rig runs.
    fn fixed_properties(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// Its geometry for the console, if it has any.
    fn scene(&self) -> Option<Scene> {
        None
    }

    /// Allocates the block. `loader` takes any warnings.
    fn build(self: Box<Self>, loader: &mut Loader) -> Result<Box<dyn Block>>;
}

/// A part whose block is ready, and whose outputs are all always written.
pub struct Ready {
    block: Box<dyn Block>,
    needs: Vec<Need>,
    outputs: Vec<Port>,
    passes_unit: bool,
    description: Vec<String>,
}

impl Ready {
    /// The block, its inputs and its outputs.
    pub fn new(block: impl Block + 'static, needs: Vec<Need>, outputs: Vec<Port>) -> Box<Self> {
        Box::new(Self {
            block: Box::new(block),
            needs,
            outputs,
            passes_unit: false,
            description: Vec::new(),
        })
    }

    /// Gives each output that has no unit that of the first input's source.
    #[must_use]
    pub fn passing_unit(mut self: Box<Self>) -> Box<Self> {
        self.passes_unit = true;
        self
    }

    /// Sets what `check` prints about it, one fact a line.
    #[must_use]
    pub fn with_description(mut self: Box<Self>, lines: Vec<String>) -> Box<Self> {
        self.description = lines;
        self
    }
}

impl Part for Ready {
    fn needs(&self) -> Vec<Need> {
        self.needs.clone()
    }

    fn output_names(&self) -> Vec<String> {
        self.outputs.iter().map(|port| port.name.clone()).collect()
    }

    fn request_output(&mut self, name: &str) -> Option<Output> {
        let index = self.outputs.iter().position(|port| port.name == name)?;
        let unit = self.outputs[index].unit.clone();
        Some(Output { index, unit })
    }

    fn default_outputs(&self) -> Vec<String> {
        self.output_names()
    }

    fn passes_unit(&self) -> bool {
        self.passes_unit
    }

    fn describe(&self) -> Vec<String> {
        self.description.clone()
    }

    fn build(self: Box<Self>, _: &mut Loader) -> Result<Box<dyn Block>> {
        Ok(self.block)
    }
}
