//! How a frame's partitions are cut and kept.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tindra_model::{Error, Result, schema};

use super::DataFrame;
use crate::plan::{CachedSource, Checkpoint, CoalescedSource, Deal, Keep, Source, check_partitions};

tindra_model::choices! {
    /// Where [`DataFrame::persist`] keeps partitions.
    #[derive(Serialize, Deserialize)]
    pub enum StorageLevel {
        /// In memory; one that does not fit is computed again. The result of a shuffle cannot be, and goes to disk.
        MemoryOnly = "memory_only",
        /// In memory; one that does not fit goes to disk.
        MemoryAndDisk = "memory_and_disk",
        /// On disk.
        DiskOnly = "disk_only",
    }
}

impl DataFrame {
    /// A frame with these columns, read from `source`.
    fn through(&self, source: impl Source + 'static) -> Self {
        Self::scan(&self.session, Arc::new(source)).expect("a frame's columns have distinct names")
    }

    pub(crate) fn stored(&self, level: StorageLevel, canonical: bool) -> Self {
        self.through(CachedSource::new(self.plan.clone(), Keep::Cached { level, canonical }))
    }

    /// [`Self::persist`] in memory and on disk.
    #[must_use = "the returned frame is the cached one"]
    pub fn cache(&self) -> Self {
        self.persist(StorageLevel::MemoryAndDisk)
    }

    /// A frame that keeps each partition from when it is first computed until the last frame that uses it is
    /// dropped. Rows that come out of a join or an aggregation are sorted first, which gives them stable positions.
    #[must_use = "the returned frame is the cached one"]
    pub fn persist(&self, level: StorageLevel) -> Self {
        self.stored(level, true)
    }

    /// Frees what [`Self::persist`] has kept, and returns the frame as it was before that. A frame that was built on
    /// the cached one still works, and fills the cache again. Any other frame is returned as it is.
    pub fn unpersist(&self) -> Self {
        let uncached = self.plan.source().and_then(|source| source.release());
        Self { session: self.session.clone(), plan: uncached.unwrap_or_else(|| self.plan.clone()) }
    }

    /// Computes the rows now and keeps them on disk for as long as a frame uses them. The new frame needs neither
    /// this one's plan nor its files, which keeps plans short in a loop.
    pub fn checkpoint(&self) -> Result<Self> {
        Ok(self.through(Checkpoint::new(&self.plan)?))
    }

    /// A frame whose rows have the same partitions and order in every action and every run: this one, or a
    /// cache of it if it shuffles or reads a database.
    #[must_use]
    pub fn stable(&self) -> Self {
        if self.plan.is_partitioned() { self.clone() } else { self.cache() }
    }

    /// Marks a small frame as the side of a join to hash once and share, so that the other side is not shuffled.
    #[must_use]
    pub fn broadcast(&self) -> Self {
        self.through(CachedSource::new(self.plan.clone(), Keep::Broadcast))
    }

    /// The number of partitions. Any shuffle runs first.
    pub fn num_partitions(&self) -> Result<usize> {
        Ok(self.stable().plan.partitions()?.count)
    }

    /// The rows dealt evenly into this many partitions. Each must fit in memory when it is cached, fitted or written.
    pub fn repartition(&self, partitions: usize) -> Result<Self> {
        self.dealt(Deal { count: partitions, keys: vec![], is_given: false })
    }

    /// The rows in this many partitions, with those that agree in `columns` in the same one.
    pub fn repartition_by<S: AsRef<str>>(
        &self,
        partitions: usize,
        columns: impl IntoIterator<Item = S>,
    ) -> Result<Self> {
        let fields = self.schema();
        let index = |name: S| fields.index_of(name.as_ref()).map_err(|_| schema::missing(&fields, name.as_ref()));
        let keys = columns.into_iter().map(index).collect::<Result<Vec<_>>>()?;
        if keys.is_empty() {
            return Err(Error::parameter("repartition_by needs at least one column"));
        }
        self.dealt(Deal { count: partitions, keys, is_given: false })
    }

    /// Puts each row in the partition that a column of whole numbers gives, modulo `partitions`. Null is 0.
    pub fn repartition_to(&self, partitions: usize, column: &str) -> Result<Self> {
        let fields = self.schema();
        schema::find_numbers(&fields, column)?;
        self.dealt(Deal { count: partitions, keys: vec![fields.index_of(column)?], is_given: true })
    }

    fn dealt(&self, deal: Deal) -> Result<Self> {
        check_partitions(deal.count)?;
        Ok(self.through(CachedSource::new(self.stable().plan, Keep::Dealt(deal))))
    }

    /// The same rows in the same order, in at most this many partitions. Nothing moves.
    pub fn coalesce(&self, partitions: usize) -> Result<Self> {
        check_partitions(partitions)?;
        Ok(self.through(CoalescedSource { plan: self.stable().plan, most: partitions }))
    }
}
