//! Runs scans, passes and tasks.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use tindra_model::Result;

use super::prepared::Slot;
use super::{Backend, Pass, Prepared, Reduce, Scan, Tasks};
use crate::engine::Engine;
use crate::{DataFrame, Progress};

/// What a run of passes keeps beside each block.
pub struct Scratch<S>(Vec<Mutex<S>>);

/// The numbers below `count` that this thread takes before any other does.
fn claim(next: &AtomicUsize, count: usize) -> impl Iterator<Item = usize> {
    std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(move |&number| number < count)
}

/// Runs `job` on each item and merges the outputs in order.
fn reduce<R: Reduce, I>(
    engine: &Engine,
    reducer: &R,
    items: impl Iterator<Item = I> + Send,
    job: impl Fn(&R, &mut R::Output, I) -> Result<()> + Sync,
) -> Result<R::Output> {
    let on_worker = |item| {
        engine.backend.with(reducer, |reducer| {
            let mut output = reducer.zero();
            job(reducer, &mut output, item)?;
            engine.backend.carry(output)
        })
    };
    let mut merged = None;
    engine.for_each_ordered(items, on_worker, |output| match &mut merged {
        Some(merged) => reducer.merge(merged, output),
        None => {
            merged = Some(output);
            Ok(())
        }
    })?;
    Ok(merged.unwrap_or_else(|| reducer.zero()))
}

impl DataFrame {
    /// Runs one pass over the rows, keeping none of them.
    pub fn run_scan<S: Scan>(&self, scan: &S) -> Result<S::Output> {
        let (count, read) = self.stable().plan.partitions()?;
        let progress = self.plan.engine.progress("reading", count);
        reduce(&self.plan.engine, scan, 0..count, |scan, output, partition| {
            read(partition)?.try_for_each(|batch| scan.add(output, &batch?))?;
            progress.advance(1);
            Ok(())
        })
    }
}

impl<B: Send + Sync + 'static> Prepared<B> {
    /// Fresh scratch for [`Self::run_with`].
    pub fn scratch<S: Default>(&self) -> Scratch<S> {
        Scratch(self.slots.iter().map(|_| Mutex::default()).collect())
    }

    /// Runs a pass that keeps no scratch.
    pub fn run<P: Pass<Block = B>>(&self, pass: &P) -> Result<P::Output> {
        self.run_with(pass, &Scratch(vec![]))
    }

    /// Runs a pass.
    pub fn run_with<P: Pass<Block = B>>(&self, pass: &P, scratch: &Scratch<P::Scratch>) -> Result<P::Output> {
        let local = self.engine.backend == Backend::Local;
        let count = pass.partitions().map_or(self.slots.len(), <[usize]>::len);
        let add = |pass: &P, output: &mut P::Output, nth: usize| {
            let index = pass.partitions().map_or(nth, |chosen| chosen[nth]);
            let (slot, at) = (&self.slots[index], self.partitions[index]);
            // A block that memory cannot hold has no room for scratch either.
            match scratch.0.get(index).filter(|_| local && matches!(slot, Slot::Resident { .. })) {
                Some(kept) => slot.with(index, |block| pass.add(output, block, at, &mut kept.lock())),
                None => slot.with(index, |block| pass.add(output, block, at, &mut P::Scratch::default())),
            }
        };
        if !(local && P::ANY_ORDER) {
            return reduce(&self.engine, pass, 0..count, add);
        }
        if pass.is_light() {
            let mut output = pass.zero();
            return (0..count).try_for_each(|nth| add(pass, &mut output, nth)).map(|()| output);
        }
        let next = AtomicUsize::new(0);
        reduce(&self.engine, pass, 0..count.min(self.engine.threads()), |pass, output, _| {
            claim(&next, count).try_for_each(|nth| add(pass, output, nth))
        })
    }

    /// Runs every task and returns their results in order, or `None` if the budget cannot hold all the data at once.
    pub fn run_tasks<T: Tasks<Block = B>>(&self, tasks: &T, progress: &Progress) -> Result<Option<Vec<T::Output>>> {
        let (engine, backend) = (&self.engine, self.engine.backend);
        let (mut blocks, mut shared_bytes) = (vec![], 0);
        for slot in &self.slots {
            let Slot::Resident { block, bytes, .. } = slot else { return Ok(None) };
            blocks.push(block);
            shared_bytes += bytes;
        }
        // With fewer tasks at once than threads, the other threads help inside them.
        let lease =
            |at_once: usize| Some((at_once, engine.storage.lease(shared_bytes + at_once * tasks.working_bytes())?));
        let Some((at_once, _lease)) = (1..=tasks.count().min(engine.threads())).rev().find_map(lease) else {
            return Ok(None);
        };
        let shared = backend.with(tasks, |tasks| Ok(tasks.share(&blocks)))?;
        let run = |task| {
            let output = backend.with(tasks, |tasks| backend.carry(tasks.run(&shared, task)?))?;
            progress.advance(1);
            Ok((task, output))
        };
        let next = AtomicUsize::new(0);
        let done =
            engine.map_ordered(0..at_once, |_| claim(&next, tasks.count()).map(run).collect::<Result<Vec<_>>>())?;
        let mut done: Vec<_> = done.into_iter().flatten().collect();
        done.sort_unstable_by_key(|(task, _)| *task);
        Ok(Some(done.into_iter().map(|(_, output)| output).collect()))
    }

    /// The bytes that the outputs of one pass should stay under.
    pub fn output_budget(&self) -> usize {
        (self.engine.storage.limit() / 4 / self.engine.threads()).clamp(1 << 16, 1 << 28)
    }
}
