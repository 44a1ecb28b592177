//! Runs scans, passes and tasks.

use std::borrow::Cow;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use tindra_model::Result;

use super::away::Turns;
use super::prepared::Slot;
use super::{Backend, Pass, Portable, Prepared, Scan, Sink, Tasks, merged};
use crate::engine::{Engine, Lease};
use crate::plan::{Batches, Visit};
use crate::{DataFrame, Progress};

/// What a run of passes keeps beside each block.
pub struct Scratch<S> {
    here: Vec<Mutex<S>>,
    away: Turns,
}

/// The runs of `items` that this thread takes before any other does.
fn claim<'a>(next: &'a AtomicUsize, items: &'a [usize], at_once: usize) -> impl Iterator<Item = &'a [usize]> {
    std::iter::from_fn(move || items.get(next.fetch_add(at_once, Relaxed)..)?.chunks(at_once).next())
}

/// Hands `sink` the output of each chosen partition in order, or if the order does not matter, of each thread.
pub(super) fn outputs<P: Pass>(
    engine: &Engine,
    pass: &P,
    chosen: &[usize],
    add: impl Fn(&P, &mut P::Output, &[usize]) -> Result<()> + Sync,
    sink: Sink<P::Output>,
) -> Result<()> {
    let output = |runs: &mut dyn Iterator<Item = &[usize]>| {
        engine.backend.with(pass, |pass| {
            let mut output = pass.zero();
            for run in runs {
                add(pass, &mut output, run)?;
            }
            engine.backend.carry(output)
        })
    };
    if !(P::ANY_ORDER && engine.backend == Backend::Local) {
        return engine.for_each_ordered(chosen.chunks(1), |run| output(&mut [run].into_iter()), sink);
    }
    let (next, at_once) = (AtomicUsize::new(0), pass.blocks_at_once().max(1));
    let on_thread = |_| output(&mut claim(&next, chosen, at_once));
    if pass.is_light() {
        sink(on_thread(0)?)
    } else {
        engine.for_each_ordered(0..chosen.len().min(engine.threads()), on_thread, sink)
    }
}

impl<S: Scan> Visit for S {
    type Reply = S::Output;

    fn visit(&self, engine: &Engine, _: usize, batches: Batches) -> Result<S::Output> {
        let (mut output, scanned) = (self.zero(), &engine.journal.scanned);
        let mut batches = batches
            .inspect(|batch| _ = scanned.fetch_add(batch.as_ref().map_or(0, |batch| batch.num_rows() as u64), Relaxed));
        batches.try_for_each(|batch| self.add(&mut output, &batch?)).map(|()| output)
    }
}

impl DataFrame {
    /// Runs one pass over the rows, keeping none of them.
    pub fn run_scan<S: Scan>(&self, scan: &S) -> Result<S::Output> {
        let engine = &self.plan.engine;
        let (mut step, rows) = (engine.step_of::<S>("scan")?, self.stable().plan.partitions()?);
        let (progress, before) = (engine.progress("reading", rows.count), engine.journal.scanned.load(Relaxed));
        let output = merged(scan, |sink| rows.visit(scan, |output| sink(output).inspect(|()| progress.advance(1))));
        step.rows = engine.remote.is_none().then(|| engine.journal.scanned.load(Relaxed) - before);
        output
    }
}

/// How many of `count` tasks the budget lets run at once on blocks of these bytes. With fewer than there are threads,
/// the others help inside them.
fn room(engine: &Engine, tasks: &impl Tasks, bytes: usize, count: usize) -> Option<(usize, Lease)> {
    let lease = |at_once: usize| Some((at_once, engine.storage.lease(bytes + at_once * tasks.working_bytes())?));
    (1..=count.min(engine.threads())).rev().find_map(lease)
}

/// The chosen tasks with their results, in any order. `done` is called after each.
pub(super) fn run_some<T: Tasks>(
    engine: &Engine,
    tasks: &T,
    (blocks, bytes): (&[&T::Block], usize),
    chosen: &[usize],
    done: impl Fn() -> Result<()> + Sync,
) -> Result<Vec<(usize, T::Output)>> {
    let (backend, room, next) = (engine.backend, room(engine, tasks, bytes, chosen.len()), AtomicUsize::new(0));
    let shared = backend.with(tasks, |tasks| Ok(tasks.share(blocks)))?;
    let run = |task: &[usize]| {
        engine.cancel.check()?;
        let output = backend.with(tasks, |tasks| backend.carry(tasks.run(&shared, task[0])?))?;
        done().map(|()| (task[0], output))
    };
    let at_once = room.as_ref().map_or(1, |(at_once, _)| *at_once);
    let results = engine.map_ordered(0..at_once, |_| claim(&next, chosen, 1).map(run).collect::<Result<Vec<_>>>())?;
    Ok(results.into_iter().flatten().collect())
}

impl<B: Send + Sync + 'static> Prepared<B> {
    /// Fresh scratch for [`Self::run_with`].
    pub fn scratch<S: Default>(&self) -> Scratch<S> {
        Scratch { here: self.slots.iter().map(|_| Mutex::default()).collect(), away: Turns::default() }
    }

    /// Runs a pass that keeps no scratch.
    pub fn run<P: Pass<Block = B>>(&self, pass: &P) -> Result<P::Output> {
        self.run_pass(pass, None)
    }

    /// Runs a pass.
    pub fn run_with<P: Pass<Block = B>>(&self, pass: &P, scratch: &Scratch<P::Scratch>) -> Result<P::Output> {
        self.run_pass(pass, Some(scratch))
    }

    fn run_pass<P: Pass<Block = B>>(&self, pass: &P, scratch: Option<&Scratch<P::Scratch>>) -> Result<P::Output> {
        let chosen: Cow<[usize]> = pass.partitions().map_or_else(|| (0..self.partitions.len()).collect(), Cow::from);
        let mut step = self.engine.step_of::<P>("pass")?;
        step.rows = Some(chosen.iter().map(|&index| self.partitions[index].rows as u64).sum());
        if let Some(away) = &self.away {
            return away.run(pass, &chosen, scratch.map(|scratch| &scratch.away));
        }
        let scratch = scratch.filter(|_| self.engine.backend == Backend::Local);
        let add = |pass: &P, output: &mut P::Output, run: &[usize]| {
            if run.len() > 1 {
                pass.fetch(run.iter().filter_map(|&index| Some((self.slots[index].resident()?, index))));
            }
            run.iter().try_for_each(|&index| {
                let (slot, at) = (&self.slots[index], self.partitions[index]);
                // A block that memory cannot hold has no room for scratch either.
                match scratch.zip(slot.resident()) {
                    Some((scratch, block)) => pass.add(output, block, at, &mut scratch.here[index].lock()),
                    None => slot.with(index, |block| pass.add(output, block, at, &mut P::Scratch::default())),
                }
            })
        };
        merged(pass, |sink| outputs(&self.engine, pass, &chosen, add, sink))
    }

    /// The bytes of the blocks that are in this machine's memory.
    fn resident_bytes(&self) -> usize {
        self.slots.iter().map(|slot| if let Slot::Resident { bytes, .. } = slot { *bytes } else { 0 }).sum()
    }

    /// Whether the budget of each machine can hold all the data at once, and a task beside it.
    pub fn has_room_for<T: Tasks<Block = B>>(&self, tasks: &T) -> Result<bool> {
        if let Some(away) = &self.away {
            let needed = 2 * away.bytes + tasks.working_bytes();
            return Ok(away.remote.cluster.executors()?.iter().all(|executor| executor.limit >= needed));
        }
        Ok(self.slots.iter().all(|slot| slot.resident().is_some())
            && room(&self.engine, tasks, self.resident_bytes(), 1).is_some())
    }

    /// Runs every task, whatever the budget, and returns their results in order.
    pub fn run_tasks<T: Tasks<Block = B>>(&self, tasks: &T, progress: Option<&Progress>) -> Result<Vec<T::Output>>
    where
        B: Portable,
    {
        let mut step = self.engine.step_of::<T>("tasks")?;
        step.rows = Some(self.rows());
        if let Some(away) = &self.away {
            return away.run_tasks(self.partitions.len(), tasks);
        }
        let rebuilt = self.engine.map_ordered(self.slots.iter().enumerate(), |(index, slot)| match slot {
            Slot::Resident { .. } => Ok(None),
            Slot::Dropped(rebuild) => rebuild(index).map(Some),
        })?;
        let blocks: Vec<&B> =
            self.slots.iter().zip(&rebuilt).filter_map(|(slot, again)| slot.resident().or(again.as_ref())).collect();
        let advance = || {
            progress.iter().for_each(|progress| progress.advance(1));
            Ok(())
        };
        let mut done = run_some(
            &self.engine,
            tasks,
            (&blocks, self.resident_bytes()),
            &Vec::from_iter(0..tasks.count()),
            advance,
        )?;
        done.sort_unstable_by_key(|(task, _)| *task);
        Ok(done.into_iter().map(|(_, output)| output).collect())
    }

    /// The bytes that the outputs of one pass should stay under.
    pub fn output_budget(&self) -> usize {
        let executors = self.away.iter().flat_map(|away| away.remote.cluster.executors().unwrap_or_default());
        let shares: Vec<usize> = executors.map(|executor| executor.limit / executor.threads).collect();
        let on_driver = self.engine.storage.limit() / self.engine.threads().max(shares.len());
        (shares.into_iter().fold(on_driver, usize::min) / 4).clamp(1 << 16, 1 << 28)
    }
}
