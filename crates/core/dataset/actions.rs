//! Actions, which compute items.

use std::any::type_name_of_val;

use tindra_model::Result;

use super::{Dataset, Items};
use crate::engine::guard;

pub(super) fn count<T>(items: Items<T>) -> Result<usize> {
    items.map(|item| item.map(|_| 1)).sum()
}

impl<T: Send + 'static> Dataset<T> {
    /// The result of `job` on each partition.
    pub(super) fn run<R: Send>(&self, job: impl Fn(Items<T>) -> Result<R> + Sync) -> Result<Vec<R>> {
        let partitions = (self.open)()?;
        let progress = self.session.progress("computing", partitions.count);
        self.session
            .engine
            .map_ordered(0..partitions.count, |index| partitions.with(index, &job).inspect(|_| progress.advance(1)))
    }

    /// The number of partitions. Any shuffle runs first.
    pub fn num_partitions(&self) -> Result<usize> {
        self.frame_on_cluster().map_or_else(|| Ok((self.open)()?.count), |frame| frame.num_partitions())
    }

    /// All items, in order.
    pub fn collect(&self) -> Result<Vec<T>> {
        Ok(self.run(Iterator::collect::<Result<Vec<T>>>)?.into_iter().flatten().collect())
    }

    /// The number of items.
    pub fn count(&self) -> Result<usize> {
        match self.frame_on_cluster() {
            Some(frame) => frame.count(),
            None => Ok(self.run(count)?.into_iter().sum()),
        }
    }

    /// The first `count` items, or all if there are fewer. Only those are computed.
    pub fn take(&self, count: usize) -> Result<Vec<T>> {
        let (partitions, mut taken) = ((self.open)()?, vec![]);
        for index in 0..partitions.count {
            let wanted @ 1.. = count - taken.len() else { break };
            taken.extend(partitions.with(index, |items| items.take(wanted).collect::<Result<Vec<T>>>())?);
        }
        Ok(taken)
    }

    /// The first item, if there is one.
    pub fn first(&self) -> Result<Option<T>> {
        Ok(self.take(1)?.pop())
    }

    /// All items joined in order by `f`, which must be associative; `None` if there are none.
    pub fn reduce(&self, f: impl Fn(T, T) -> T + Sync) -> Result<Option<T>> {
        self.check_local("reduce", Some(type_name_of_val(&f)))?;
        let partial = self.run(|mut items| {
            items.next().map(|first| items.try_fold(first?, |so_far, item| Ok(f(so_far, item?)))).transpose()
        })?;
        guard("the closure that joins the partitions", || Ok(partial.into_iter().flatten().reduce(&f)))
    }

    /// The same, starting once from `zero`.
    pub fn fold(&self, zero: T, f: impl Fn(T, T) -> T + Sync) -> Result<T> {
        let reduced = self.check_local("fold", Some(type_name_of_val(&f))).and_then(|()| self.reduce(&f))?;
        guard("the closure that joins the partitions", || Ok(reduced.into_iter().fold(zero, &f)))
    }

    /// Calls `f` on each item, from several threads at once.
    pub fn for_each(&self, f: impl Fn(T) + Sync) -> Result<()> {
        self.check_local("for_each", Some(type_name_of_val(&f)))?;
        self.run(|mut items| items.try_for_each(|item| item.map(&f))).map(drop)
    }
}
