//! The compiled formulas of a model and their derivatives.

use std::sync::Arc;

use super::link::Linked;
use hardloop_core::expr::{Compiler, Program, Term};

/// A program, and the registers of its results.
struct Stage {
    program: Program,
    results: Vec<usize>,
}

struct Stages {
    /// The rates, and then each switch's position and distance, and then the phases.
    rates: Stage,
    /// The outputs, and then the laws, and then the laws' phases.
    outputs: Stage,
    /// The law that each of those phases is in.
    phase_laws: Vec<usize>,
    jacobian: Stage,
    rate_changes: Stage,
    output_changes: Stage,
}

/// The unknowns are the states and then the motions. The registers begin with the unknowns, the
/// inputs, a change of each of those, and the widths of the switches' ramps.
#[derive(Clone)]
pub struct Evaluator {
    stages: Arc<Stages>,
    registers: Vec<f64>,
    pub states: usize,
    pub unknowns: usize,
    inputs: usize,
    /// The switches that can have a ramp come first.
    ramps: usize,
    pub switches: usize,
}

/// The Jacobian's entries in each row, as a column and an index of its values. The rows are those
/// of the states, the motions and the intermediate unknowns.
pub type Pattern = Vec<Vec<(usize, usize)>>;

impl Evaluator {
    pub fn new(linked: &mut Linked) -> (Self, Pattern) {
        let (graph, rates) = (&mut linked.graph, &mut linked.rates);
        let unknowns = [&linked.states[..], &linked.motions].concat();
        let variables = unknowns.iter().chain(&linked.inputs);
        let changes: Vec<(Term, Term)> = variables.map(|&it| (it, graph.variable())).collect();
        let outputs = linked.outputs.iter().map(|output| output.1);
        let mut outputs: Vec<Term> = outputs.chain(linked.laws.iter().copied()).collect();
        let mut switches = graph.regularise(&linked.states, rates, &mut outputs);
        switches.sort_by_key(|switch| switch.ramp.is_none());
        let widths: Vec<Term> = switches.iter().filter_map(|it| Some(it.ramp?[1])).collect();
        let watched = switches
            .iter()
            .flat_map(|it| [it.position, it.ramp.map_or(it.position, |it| it[0])]);
        let phases = graph.phases(rates, &unknowns);
        let watched: Vec<Term> = rates.iter().copied().chain(watched).chain(phases).collect();

        let (mut outputs_and_phases, mut phase_laws) = (outputs.clone(), Vec::new());
        for (index, law) in outputs[outputs.len() - linked.laws.len()..]
            .iter()
            .enumerate()
        {
            outputs_and_phases.extend(graph.phases(&[*law], &unknowns));
            phase_laws.resize(outputs_and_phases.len() - outputs.len(), index);
        }

        let mut gradients = graph.sparse_jacobian(rates, &unknowns);
        let motion_rows = std::iter::repeat_n(Vec::new(), linked.motions.len());
        gradients.splice(rates.len()..rates.len(), motion_rows);
        let (mut pattern, mut entries) = (Pattern::new(), Vec::new());
        for gradient in gradients {
            pattern.push(
                gradient
                    .iter()
                    .map(|it| it.0)
                    .zip(entries.len()..)
                    .collect(),
            );
            entries.extend(gradient.iter().map(|it| it.1));
        }
        let rate_changes = graph.tangents(rates, &changes);
        let output_changes = graph.tangents(&outputs, &changes);

        let mut compiler = Compiler::default();
        for term in changes
            .iter()
            .map(|it| it.0)
            .chain(changes.iter().map(|it| it.1))
            .chain(widths.iter().copied())
        {
            compiler.register(graph, term);
        }
        let mut stage = |roots: &[Term], computed: &[Term]| {
            let (program, results) = compiler.compile(graph, roots, computed);
            Stage { program, results }
        };
        let stages = Stages {
            rates: stage(&watched, &[]),
            outputs: stage(&outputs_and_phases, rates),
            phase_laws,
            jacobian: stage(&entries, rates),
            rate_changes: stage(&rate_changes, rates),
            output_changes: stage(
                &output_changes,
                &[&rates[..], &outputs, &rate_changes].concat(),
            ),
        };
        let evaluator = Self {
            stages: Arc::new(stages),
            registers: compiler.into_registers(),
            states: rates.len(),
            unknowns: unknowns.len(),
            inputs: linked.inputs.len(),
            ramps: widths.len(),
            switches: switches.len(),
        };
        (evaluator, pattern)
    }

    /// The operations in the rates, and those that the Jacobian adds.
    pub fn operations(&self) -> [usize; 2] {
        [&self.stages.rates, &self.stages.jacobian].map(|it| it.program.operations())
    }

    /// The point at which [`run_rates`](Self::run_rates) evaluates.
    pub fn unknowns_mut(&mut self) -> &mut [f64] {
        &mut self.registers[..self.unknowns]
    }

    pub fn inputs_mut(&mut self) -> &mut [f64] {
        &mut self.registers[self.unknowns..][..self.inputs]
    }

    /// The direction of [`run_rate_changes`](Self::run_rate_changes): a change of each unknown, and
    /// of each input.
    pub fn changes_mut(&mut self) -> (&mut [f64], &mut [f64]) {
        let variables = self.unknowns + self.inputs;
        self.registers[variables..][..variables].split_at_mut(self.unknowns)
    }

    pub fn widths_mut(&mut self) -> &mut [f64] {
        &mut self.registers[2 * (self.unknowns + self.inputs)..][..self.ramps]
    }

    /// The arguments of the rates' sines and cosines.
    pub fn phases(&self) -> impl Iterator<Item = f64> {
        let registers = &self.stages.rates.results[self.states + 2 * self.switches..];
        registers.iter().map(|&register| self.registers[register])
    }

    /// A switch's position and distance, as of the rates.
    pub fn switch(&self, index: usize) -> [f64; 2] {
        [0, 1].map(|k| self.registers[self.stages.rates.results[self.states + 2 * index + k]])
    }

    /// Evaluates the rates. Every other evaluation is at the same point, and must follow this.
    pub fn run_rates(&mut self) {
        self.stages.rates.program.run(&mut self.registers);
    }

    pub fn read_rates(&self, rates: &mut [f64]) {
        self.read(&self.stages.rates, &mut rates[..self.states]);
    }

    pub fn run_outputs(&mut self) {
        self.stages.outputs.program.run(&mut self.registers);
    }

    /// An output, or after those a law.
    pub fn output(&self, index: usize) -> f64 {
        self.registers[self.stages.outputs.results[index]]
    }

    /// The arguments of the laws' sines and cosines, as of the outputs, each with its law.
    pub fn law_phases(&self) -> impl Iterator<Item = (f64, usize)> {
        let (results, laws) = (&self.stages.outputs.results, &self.stages.phase_laws);
        let phases = results[results.len() - laws.len()..].iter().zip(laws);
        phases.map(|(&register, &law)| (self.registers[register], law))
    }

    /// Writes the Jacobian's values.
    pub fn run_jacobian(&mut self, values: &mut [f64]) {
        self.stages.jacobian.program.run(&mut self.registers);
        for (value, &register) in values.iter_mut().zip(&self.stages.jacobian.results) {
            *value = finite_or_zero(self.registers[register]);
        }
    }

    /// Writes the directional derivative of the states' rates.
    pub fn run_rate_changes(&mut self, changes: &mut [f64]) {
        self.stages.rate_changes.program.run(&mut self.registers);
        self.read(&self.stages.rate_changes, changes);
    }

    /// It must follow the outputs and the changes of the rates.
    pub fn run_output_changes(&mut self) {
        self.stages.output_changes.program.run(&mut self.registers);
    }

    pub fn output_change(&self, index: usize) -> f64 {
        self.registers[self.stages.output_changes.results[index]]
    }

    fn read(&self, stage: &Stage, values: &mut [f64]) {
        for (value, &register) in values.iter_mut().zip(&stage.results) {
            *value = self.registers[register];
        }
    }
}

/// A slope can overflow where its formula does not, as a logistic curve's does far from its middle.
fn finite_or_zero(slope: f64) -> f64 {
    if slope.is_finite() { slope } else { 0.0 }
}
