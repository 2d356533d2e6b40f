//! From wired blocks to a program at t = 0: ordering, starting, and grouping by thread.

use std::{ops::Range, sync::Arc};

use super::{
    Program, Stage,
    group::ThreadGroup,
    job::Job,
    order::{dependency_order, reaches},
    snapshot::WorkerSnapshot,
    stability,
    task::Task,
};
use crate::blocks::check::{InputStatus, WAITING};
use crate::runtime::{
    catalogue::{Catalogue, Writer},
    costs::{Costs, FIXED_ACCOUNTS, FORMULAS},
    input_source::InputSource,
    scenario::Scenario,
    signals::{Signals, TIME_SLOT},
};
use hardloop_core::{
    input::{Error, Result},
    part::Timing,
    signal::{Block, Snapshot, Span},
};

/// One input of a block.
pub(crate) struct Wire {
    pub(crate) source: InputSource,
    pub(crate) timing: Timing,
    pub(crate) initial: f64,
}

pub(crate) struct PlannedBlock {
    /// `None` for formulas, whose wires are their outputs.
    pub(crate) block: Option<Box<dyn Block>>,
    pub(crate) wires: Vec<Wire>,
    pub(crate) outputs: Range<usize>,
}

/// Blocks in the order of the catalogue, and the values of the signals that no block writes.
pub(crate) struct ProgramPlan {
    pub(crate) step: Span,
    pub(crate) catalogue: Catalogue,
    pub(crate) blocks: Vec<PlannedBlock>,
    pub(crate) values: Vec<f64>,
}

impl ProgramPlan {
    /// `scenario` is read once it is known which signals are constant.
    pub(crate) fn into_program(
        mut self,
        scenario: impl FnOnce(&Catalogue) -> Result<Scenario>,
    ) -> Result<Program> {
        let direct: Vec<Vec<usize>> = (self.blocks.iter())
            .map(|block| {
                let wires = block
                    .wires
                    .iter()
                    .filter(|wire| wire.timing == Timing::Direct);
                wires
                    .flat_map(|wire| writers(&self.catalogue, &wire.source))
                    .collect()
            })
            .collect();
        let order = dependency_order(&direct, 0..direct.len());
        let order = order.map_err(|cycle| cycle_error(&self.catalogue, &cycle))?;
        let constants = self.fold_constants();
        let is_early = self.find_early(&order);
        let scenario = scenario(&self.catalogue)?;

        self.catalogue.accounts = FIXED_ACCOUNTS.map(str::to_owned).to_vec();
        let blocks = std::mem::take(&mut self.blocks).into_iter().enumerate();
        let mut tasks: Vec<Task> = blocks.map(|(id, block)| self.task(id, block)).collect();
        let waits = self.add_runtime_inputs(&scenario, &mut tasks);
        let mut signals = Signals::new(std::mem::take(&mut self.values));
        start(&self.catalogue, &mut tasks, direct.clone(), &mut signals)?;
        let first_held = |task: &Task| writers(&self.catalogue, &task.held[0].1);
        let started = (&mut tasks[..], &signals.values[..]);
        stability::check(&self.catalogue, self.step, started, &direct, &first_held)?;

        let threads = self.catalogue.threads();
        let first_wait = self.catalogue.accounts.len();
        let joins = threads.iter().map(|name| format!("(waiting for {name})"));
        self.catalogue.accounts.extend(joins);
        let accounts = self.catalogue.accounts.len();
        let thread_of = |id: usize| {
            let thread = self.catalogue.blocks[id].thread.as_ref();
            threads.iter().position(|name| Some(name) == thread)
        };

        let mut unplaced: Vec<Option<Task>> = tasks.into_iter().map(Some).collect();
        let (mut early, mut tasks) = (Vec::new(), Vec::new());
        let mut members: Vec<Vec<Task>> = threads.iter().map(|_| Vec::new()).collect();
        for task in order.iter().filter_map(|&id| unplaced[id].take()) {
            match thread_of(task.id) {
                _ if task.block.is_none() && task.direct.is_empty() => {}
                Some(thread) => members[thread].push(task),
                None if is_early[task.id] => early.push(task),
                None => tasks.push(task),
            }
        }
        let mut task_of = vec![None; unplaced.len()];
        (tasks.iter().zip(0..)).for_each(|(task, index)| task_of[task.id] = Some(index));
        let stages = stages(&tasks, &members, &direct);
        let groups = (threads.iter().zip(members).enumerate())
            .map(|(index, (name, members))| {
                group(name, members, &signals, first_wait + index, &self.catalogue)
            })
            .collect();
        let mut program = Program {
            catalogue: Arc::new(self.catalogue),
            signals,
            costs: Costs::new(accounts),
            groups,
            events: scenario.events,
            ready: scenario.ready,
            guards: scenario.guards,
            coverage: scenario.coverage,
            waits,
            planned_end: scenario.planned_end,
            task_of,
            steps: 0,
            step: self.step,
            early,
            tasks,
            stages,
            constants,
            initial: Snapshot::default(),
            transfer_buffer: Snapshot::default(),
        };
        program.initial = Snapshot::of(|state| program.visit_state(state));
        program.transfer_buffer = program.initial.clone();
        Ok(program)
    }

    /// Gives the tasks the inputs that the runtime writes. Returns the slots of the checks' waits.
    fn add_runtime_inputs(&mut self, scenario: &Scenario, tasks: &mut [Task]) -> Vec<usize> {
        let mut waits = Vec::new();
        for guard in &scenario.guards {
            let task = &mut tasks[guard.block];
            if guard.guards_verdict() {
                task.inputs.extend([0.0; InputStatus::INPUTS]);
                waits.push(task.outputs.start + WAITING);
                self.catalogue.blocks[guard.block].dependencies = guard.names();
            }
            task.apply(guard);
        }
        for event in scenario
            .events
            .iter()
            .filter(|event| event.frames().is_some())
        {
            tasks[event.block].inputs.push(0.0);
        }
        waits
    }

    /// A formula that reads no signal is computed here, once, so an operator can set it.
    fn fold_constants(&mut self) -> Vec<(usize, f64)> {
        let mut constants = Vec::new();
        let is_constant = |wire: &Wire| matches!(wire.source, InputSource::Constant(_));
        let formulas = self.blocks.iter_mut().filter(|block| block.block.is_none());
        for block in formulas.filter(|block| block.wires.iter().all(is_constant)) {
            for (slot, wire) in block.outputs.clone().zip(block.wires.drain(..)) {
                if let InputSource::Constant(value) = wire.source {
                    self.values[slot] = value;
                    self.catalogue.signals[slot].writer = Writer::Nothing;
                    constants.push((slot, value));
                }
            }
        }
        constants
    }

    fn find_early(&self, order: &[usize]) -> Vec<bool> {
        let mut is_early = vec![false; self.blocks.len()];
        for &id in order {
            let (info, wires) = (&self.catalogue.blocks[id], &self.blocks[id].wires);
            let slots = wires.iter().flat_map(|wire| wire.source.slots());
            let mut writers = slots.map(|slot| self.catalogue.signals[slot].writer);
            is_early[id] = info.every == 1
                && info.thread.is_none()
                && wires.iter().all(|wire| wire.timing == Timing::Direct)
                && (self.blocks[id].block.is_none()
                    || writers.clone().any(|w| w != Writer::Nothing))
                && writers.all(|writer| match writer {
                    Writer::Bus | Writer::Device | Writer::Nothing => true,
                    Writer::Block(other) => is_early[other],
                    Writer::Clock => false,
                });
        }
        is_early
    }

    fn task(&mut self, id: usize, planned: PlannedBlock) -> Task {
        let Catalogue {
            blocks, accounts, ..
        } = &mut self.catalogue;
        let is_formulas = planned.block.is_none();
        let account = if is_formulas {
            FORMULAS
        } else {
            accounts.len()
        };
        if !is_formulas {
            accounts.push(blocks[id].name.clone());
        }
        let mut task = Task {
            id,
            block: planned.block,
            held: Vec::new(),
            direct: Vec::new(),
            inputs: planned.wires.iter().map(|wire| wire.initial).collect(),
            muted: None,
            outputs: planned.outputs,
            every: blocks[id].every,
            account,
        };
        for (index, wire) in planned.wires.into_iter().enumerate() {
            match wire.timing {
                Timing::Held => task.held.push((index, wire.source)),
                Timing::Direct => task.direct.push((index, wire.source)),
            }
        }
        task
    }
}

fn writers(catalogue: &Catalogue, source: &InputSource) -> Vec<usize> {
    let slots = source.slots().into_iter();
    let blocks = slots.filter_map(|slot| match catalogue.signals[slot].writer {
        Writer::Block(id) => Some(id),
        _ => None,
    });
    blocks.collect()
}

fn cycle_error(catalogue: &Catalogue, cycle: &[usize]) -> Error {
    let closed = cycle.iter().chain(cycle.first());
    let names: Vec<String> = closed
        .map(|&id| format!("`{}`", catalogue.blocks[id].name))
        .collect();
    let message = format!(
        "this algebraic loop has no state in it: {}",
        names.join(" needs ")
    );
    Error::at(&catalogue.blocks[cycle[0]].place, message)
        .with_help("put an `[integrator.NAME]` or a `[delay.NAME]` block in it")
}

/// Starts each block after its sources. A held input that closes a loop keeps its initial value.
fn start(
    catalogue: &Catalogue,
    tasks: &mut [Task],
    mut needs: Vec<Vec<usize>>,
    signals: &mut Signals,
) -> Result<()> {
    let mut known = vec![Vec::new(); tasks.len()];
    // Blocks that come later in the rig get their sources first: a delay starts from its plant.
    let starts_from_held = |task: &&Task| {
        task.block
            .as_ref()
            .is_none_or(|it| it.starts_from_held_inputs())
    };
    for task in tasks.iter().rev().filter(starts_from_held) {
        for (index, source) in &task.held {
            let sources = writers(catalogue, source);
            if !sources.iter().any(|&other| reaches(&needs, other, task.id)) {
                needs[task.id].extend(sources);
                known[task.id].push((*index, source.clone()));
            }
        }
    }
    let order = dependency_order(&needs, 0..tasks.len());
    for id in order.map_err(|cycle| cycle_error(catalogue, &cycle))? {
        let task = &mut tasks[id];
        for (index, source) in &known[id] {
            task.inputs[*index] = source.read(&signals.values);
        }
        task.start(signals).map_err(|failure| {
            let detail = task
                .block
                .as_ref()
                .and_then(|block| block.explain(failure.fault));
            let (info, cause) = (&catalogue.blocks[id], catalogue.cause(failure, detail));
            Error::at(
                catalogue.place_of(failure),
                format!("`{}` cannot start: {cause}", info.name),
            )
        })?;
    }
    Ok(())
}

/// The loop thread's order. Each group starts as early as its inputs allow, and is waited for
/// as late as its readers allow, which gives it the most time alone.
fn stages(tasks: &[Task], groups: &[Vec<Task>], direct: &[Vec<usize>]) -> Vec<Stage> {
    let mut stages: Vec<Stage> = (0..tasks.len()).map(Stage::Task).collect();
    let mut node_of = vec![None; direct.len()];
    for (node, task) in tasks.iter().enumerate() {
        node_of[task.id] = Some(node);
    }
    for (index, members) in groups.iter().enumerate() {
        for member in members {
            node_of[member.id] = Some(stages.len());
        }
        stages.extend([Stage::Collect(index), Stage::Dispatch(index)]);
    }
    let needs_of = |task: &Task| {
        direct[task.id]
            .iter()
            .filter_map(|&id| node_of[id])
            .collect::<Vec<_>>()
    };
    let needs = stages.iter().enumerate().map(|(node, stage)| match *stage {
        Stage::Task(index) => needs_of(&tasks[index]),
        Stage::Collect(_) => Vec::new(),
        Stage::Dispatch(index) => {
            let inputs = groups[index].iter().flat_map(needs_of);
            inputs
                .filter(|&other| other != node - 1)
                .chain([node - 1])
                .collect()
        }
    });
    let dispatches = (0..groups.len()).map(|index| tasks.len() + 2 * index + 1);
    let order = dependency_order(&needs.collect::<Vec<_>>(), dispatches.chain(0..tasks.len()));
    // Collecting needs nothing, so this graph has no cycle that the blocks did not have.
    order
        .unwrap_or_default()
        .into_iter()
        .map(|node| stages[node])
        .collect()
}

fn group(
    name: &str,
    tasks: Vec<Task>,
    signals: &Signals,
    account: usize,
    catalogue: &Catalogue,
) -> ThreadGroup {
    let wires = tasks
        .iter()
        .flat_map(|task| task.held.iter().chain(&task.direct));
    let mut imports: Vec<usize> = wires.flat_map(|(_, source)| source.slots()).collect();
    imports.push(TIME_SLOT);
    imports.retain(|slot| !tasks.iter().any(|task| task.outputs.contains(slot)));
    imports.sort_unstable();
    imports.dedup();
    ThreadGroup {
        name: name.to_owned(),
        every: tasks
            .iter()
            .map(|task| task.every)
            .fold(0, common_divisor)
            .max(1),
        account,
        held: imports.iter().map(|&slot| (slot, 0.0)).collect(),
        snapshot: WorkerSnapshot::of(&tasks, catalogue),
        job: Some(Box::new(Job {
            tasks,
            signals: Signals::new(signals.values.clone()),
            imports: imports.iter().map(|&slot| (slot, [0.0; 2])).collect(),
            period: 0..0,
            outcome: Ok(()),
            costs: Costs::new(catalogue.accounts.len()),
        })),
        worker: None,
    }
}

fn common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}
