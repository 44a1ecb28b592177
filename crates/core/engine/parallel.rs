//! The one parallel loop of the core: work in any order, results in order.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use tindra_model::Result;

use super::Engine;

/// Finished results, waiting for those before them.
struct Queue<T, S> {
    next: usize,
    waiting: BTreeMap<usize, Result<T>>,
    sink: S,
    outcome: Result<()>,
}

impl Engine {
    /// Runs `job` on each item in parallel and hands the results to `sink` in the order of the items.
    /// The error returned is that of the earliest item that failed, whatever the timing.
    pub fn for_each_ordered<I, T: Send>(
        &self,
        items: impl Iterator<Item = I> + Send,
        job: impl Fn(I) -> Result<T> + Sync,
        sink: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        let workers = items.size_hint().1.unwrap_or(usize::MAX).min(self.threads());
        let items = Mutex::new(items.fuse().enumerate());
        let queue = Mutex::new(Queue { next: 0, waiting: BTreeMap::new(), sink, outcome: Ok(()) });
        let failed = AtomicBool::new(false);
        let region = self.stopwatch.region();
        let work = || {
            while !failed.load(Relaxed) {
                let Some((index, item)) = items.lock().next() else { break };
                let result = self.cancel.check().and_then(|()| region.busy(|| job(item)));
                failed.fetch_or(result.is_err(), Relaxed);
                let queue = &mut *queue.lock();
                queue.waiting.insert(index, result);
                while queue.outcome.is_ok()
                    && let Some(result) = queue.waiting.remove(&queue.next)
                {
                    queue.next += 1;
                    queue.outcome = region.busy(|| result.and_then(&mut queue.sink));
                }
                failed.fetch_or(queue.outcome.is_err(), Relaxed);
            }
        };
        self.pool.scope(|scope| {
            (1..workers).for_each(|_| scope.spawn(|_| work()));
            work();
        });
        queue.into_inner().outcome
    }

    /// The results of [`Self::for_each_ordered`] as a list.
    pub fn map_ordered<I, T: Send>(
        &self,
        items: impl Iterator<Item = I> + Send,
        job: impl Fn(I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        gather(|sink| self.for_each_ordered(items, job, sink))
    }
}

/// All that `run` hands to its sink.
pub(crate) fn gather<T: Send>(
    run: impl FnOnce(&mut (dyn FnMut(T) -> Result<()> + Send)) -> Result<()>,
) -> Result<Vec<T>> {
    let mut all = vec![];
    run(&mut |item| {
        all.push(item);
        Ok(())
    })?;
    Ok(all)
}
