//! Finds what each block of memory is for, from the phases in which it was allocated and freed, and from its size.

use std::ops::Range;

use model::{Allocator, Block, FailedAllocation, LabelId, Map, MemoryCategory, MemoryPhase, Role, Run};

/// Outside of training, a block that lasts for fewer allocations and frees is a temporary.
const MIN_LASTING_SAMPLES: u32 = 32;

#[inline(never)]
pub fn assign(run: &mut Run) {
    let is_adam =
        |label: LabelId| run.labels[label].role == Role::Optimizer && run.labels.name(label).contains("Adam");
    let has_adam = !run.allocators.is_empty() && run.labels.ids().any(is_adam);
    for allocator in run.allocators.iter_mut().filter(|allocator| allocator.coverage.has_all_blocks()) {
        let history = History::of(allocator);
        let origins = &allocator.origins;
        allocator.blocks.update(0..allocator.blocks.len(), |block| {
            block.category = history.category(*block, origins[block.origin as usize].hint)
        });
        let gradients = gradient_sizes(allocator, &history);
        match_gradients(allocator, &history, &gradients);
        explain_rest(
            allocator,
            gradients.iter().fold(0, |sum, (size, count)| sum.saturating_add(size.saturating_mul(*count))),
            has_adam,
        );
    }
}

struct History {
    /// The allocations in runs of one phase, each from its first sample to its last.
    runs: Vec<(Range<u32>, MemoryPhase)>,
    backward_passes: Vec<Range<u32>>,
    samples: u32,
    /// Whether the history ends in a failure, so that its latest blocks had no time to be freed.
    is_interrupted: bool,
    /// The samples from each failure to the next allocation, in which the exception frees what the pass still needed.
    unwindings: Vec<Range<u32>>,
}

impl History {
    fn of(allocator: &Allocator) -> History {
        let mut phases = vec![None; allocator.samples.len() as usize];
        for (made, block) in allocator.blocks.iter().filter_map(|block| Some((block.made.get()?, block))) {
            phases[made as usize] = Some(allocator.origins[block.origin as usize].phase);
        }
        let allocations =
            Vec::from_iter((0..).zip(&phases).filter_map(|(sample, phase)| phase.map(|_| sample)));
        let unwinding = |failure: &FailedAllocation| {
            let next = allocations.get(allocations.partition_point(|made| *made <= failure.sample));
            failure.sample..next.copied().unwrap_or(u32::MAX)
        };
        let unwindings = allocator.failures.iter().map(unwinding).collect();
        let mut runs = Vec::<(Range<u32>, MemoryPhase)>::new();
        for (sample, phase) in (0..).zip(phases).filter_map(|(sample, phase)| Some((sample, phase?))) {
            match runs.last_mut() {
                Some((run, last)) if *last == phase => run.end = sample + 1,
                _ => runs.push((sample..sample + 1, phase)),
            }
        }
        // Another thread can allocate during a backward pass.
        let hull = |runs: &[(Range<u32>, MemoryPhase)]| {
            let backward = runs.iter().filter(|(_, phase)| *phase == MemoryPhase::Backward);
            backward.map(|(run, _)| run.clone()).reduce(|first, last| first.start..last.end)
        };
        let backward_passes = runs
            .split(|(_, phase)| matches!(phase, MemoryPhase::Forward | MemoryPhase::Optimizer))
            .filter_map(hull)
            .collect();
        let last = runs.last().map_or(0, |(run, _)| run.end);
        let is_interrupted = allocator.failures.last().is_some_and(|failure| failure.sample + 1 >= last);
        History { runs, backward_passes, samples: allocator.samples.len(), is_interrupted, unwindings }
    }

    /// Returns the position of the backward pass that a sample is in, or else of the next.
    fn pass_at(&self, sample: u32) -> usize {
        self.backward_passes.partition_point(|pass| pass.end <= sample)
    }

    /// Tells whether a block is there before the first backward pass, and still after the last.
    fn outlives_passes(&self, block: Block) -> bool {
        match (self.backward_passes.first(), self.backward_passes.last()) {
            (Some(first), Some(last)) => {
                block.is_live_at(first.start)
                    && block.is_live_at(last.end - 1)
                    && block.freed_in != MemoryPhase::Backward
            }
            _ => block.is_live_at(self.samples - 1),
        }
    }

    fn category(&self, block: Block, hint: Option<MemoryCategory>) -> MemoryCategory {
        use {MemoryCategory::*, MemoryPhase as In};
        let stated = hint.filter(|hint| *hint != Parameters || self.outlives_passes(block));
        let Some(made) = block.made.get() else {
            return stated.unwrap_or(match block.freed_in {
                In::Backward => Activations,
                In::Optimizer => Optimizer,
                _ => Unknown,
            });
        };
        let (run, freed) =
            (self.runs.partition_point(|(run, _)| run.end <= made), block.freed.get().unwrap_or(u32::MAX));
        let is_recent = self.is_interrupted
            && self.runs.last().is_some_and(|(last, _)| last.end - made < MIN_LASTING_SAMPLES);
        let passes = &self.backward_passes[self.pass_at(made)..];
        match (self.runs[run].1, block.freed_in, stated) {
            (In::Backward, _, Some(Activations)) => Activations,
            (In::Backward, In::Optimizer, _) => Gradients,
            (In::Backward, freed_in, _)
                if freed_in != In::Backward && freed >= passes[0].end && !is_recent =>
            {
                Gradients
            }
            (.., Some(stated)) => stated,
            (In::Backward, ..) => Temporary,
            (_, In::Backward, _) => Activations,
            (In::Optimizer, In::Forward | In::Other, _) => Optimizer,
            (In::Optimizer, ..)
                if freed > self.runs.get(run + 1).map_or(self.samples, |(next, _)| next.start) =>
            {
                Optimizer
            }
            (In::Optimizer, ..) => Temporary,
            (phase, ..) => {
                // A loss often begins with a cast, which set-up has too.
                let follows_forward = run > 0
                    && self.runs[run - 1].1 == In::Forward
                    && made - self.runs[run - 1].0.end < MIN_LASTING_SAMPLES;
                let unwinding =
                    self.unwindings.get(self.unwindings.partition_point(|samples| samples.end <= freed));
                match passes {
                    _ if phase == In::Forward
                        && unwinding.is_some_and(|samples| samples.contains(&freed)) =>
                    {
                        Activations
                    }
                    [next, ..] if freed <= next.start => Temporary,
                    [_, later, ..] if phase != In::Forward && freed > later.start => Unknown,
                    [_, ..] if phase == In::Forward || freed < u32::MAX => Activations,
                    [] if freed - made < MIN_LASTING_SAMPLES => Temporary,
                    _ if phase == In::Forward || follows_forward => Activations,
                    _ => Unknown,
                }
            }
        }
    }
}

/// Returns how many gradients of each size the backward pass with the most of them leaves.
fn gradient_sizes(allocator: &Allocator, history: &History) -> Map<u64, u64> {
    let gradients = || {
        let all = allocator.blocks.iter().filter(|block| block.category == MemoryCategory::Gradients);
        all.filter_map(|block| Some((history.pass_at(block.made.get()?), block.requested)))
    };
    let (mut totals, mut sizes) = (vec![0u64; history.backward_passes.len()], Map::default());
    gradients().for_each(|(pass, size)| totals[pass] = totals[pass].saturating_add(size));
    let fullest = (0..totals.len()).max_by_key(|&pass| totals[pass]);
    gradients()
        .filter(|(pass, _)| Some(*pass) == fullest)
        .for_each(|(_, size)| *sizes.entry(size).or_default() += 1);
    sizes
}

/// A parameter has the size of its gradient, and so has each of Adam's two states.
fn match_gradients(allocator: &mut Allocator, history: &History, gradients: &Map<u64, u64>) {
    let Some(first_pass) = history.backward_passes.first() else { return };
    let has_state = allocator
        .blocks
        .iter()
        .any(|block| block.category == MemoryCategory::Optimizer && block.requested > 512);
    let mut lasting = Map::<u64, Vec<(bool, bool, Option<u32>, u32)>>::default();
    for index in 0..allocator.blocks.len() {
        let block = &mut allocator.blocks[index];
        if !gradients.contains_key(&block.requested) {
            continue;
        }
        match (block.category, block.made.get()) {
            (MemoryCategory::Unknown, None) if !block.is_live_at(first_pass.start) => {
                block.category = MemoryCategory::Gradients
            }
            (MemoryCategory::Unknown | MemoryCategory::Activations | MemoryCategory::Parameters, made)
                if history.outlives_passes(*block) =>
            {
                let is_forward = allocator.origins[block.origin as usize].phase == MemoryPhase::Forward;
                lasting.entry(block.requested).or_default().push((
                    block.category != MemoryCategory::Parameters,
                    is_forward,
                    made,
                    index,
                ));
            }
            _ => {}
        }
    }
    for (size, mut blocks) in lasting {
        blocks.sort_unstable();
        let count = blocks.len().min(gradients[&size] as usize);
        let (parameters, rest) = blocks.split_at(count);
        parameters
            .iter()
            .for_each(|&(.., index)| allocator.blocks[index].category = MemoryCategory::Parameters);
        let states = rest.get(..2 * count).filter(|states| {
            !has_state && states.iter().all(|(is_open, _, made, _)| *is_open && made.is_none())
        });
        states
            .into_iter()
            .flatten()
            .for_each(|&(.., index)| allocator.blocks[index].category = MemoryCategory::Optimizer);
    }
}

/// A trace has only the total of what was allocated before it. That holds parameters as large as the gradients.
fn explain_rest(allocator: &mut Allocator, gradients: u64, has_adam: bool) {
    let known = allocator
        .blocks
        .iter()
        .filter(|block| block.is_live_at(0))
        .fold(0, |sum: u64, block| sum.saturating_add(block.bytes));
    let mut rest = allocator.samples[0].used.saturating_sub(known);
    for (category, copies) in
        [(MemoryCategory::Parameters, 1), (MemoryCategory::Optimizer, 2 * u64::from(has_adam))]
    {
        let found = allocator
            .blocks
            .iter()
            .filter(|block| block.category == category)
            .fold(0, |sum: u64, block| sum.saturating_add(block.bytes));
        let bytes = gradients.saturating_mul(copies);
        // Gradients can include a little that is none.
        if bytes > 0 && found < bytes / 10 && rest >= bytes - bytes / 10 {
            allocator.blocks.push(Block { category, ..Block::new(bytes.min(rest), bytes.min(rest), 0) });
            rest = rest.saturating_sub(bytes);
        }
    }
}
