//! Divides the memory for queries between DataFusion's operators.
//!
//! In its own pools one sort's merge can take what another needs to spill at all, and the query then fails. Here each
//! operator that can spill has a share that no other can take, and one that cannot is only held to the whole.

use std::collections::HashMap;
use std::fmt;

use datafusion::common::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation};
use parking_lot::Mutex;

/// What any operator may hold, whatever the limit: a few batches.
const FLOOR_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// A sort or an aggregation, which spills when it has its share.
    Spilling,
    /// A merge or an exchange, which holds a bounded number of batches.
    Passing,
    /// The hashed side of a join, and the like.
    Holding,
}

#[derive(Debug)]
pub(super) struct QueryPool {
    limit: usize,
    /// The kind of each operator, and the bytes that it holds.
    operators: Mutex<HashMap<usize, (Kind, usize)>>,
}

impl QueryPool {
    pub fn new(limit: usize) -> Self {
        Self { limit, operators: Mutex::default() }
    }
}

impl fmt::Display for QueryPool {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} bytes for queries", self.limit)
    }
}

impl MemoryPool for QueryPool {
    fn name(&self) -> &str {
        "queries"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        let kind = match consumer.name() {
            name if name.contains("Merge") || name.starts_with("Repartition") => Kind::Passing,
            _ if consumer.can_spill() => Kind::Spilling,
            _ => Kind::Holding,
        };
        self.operators.lock().insert(consumer.id(), (kind, 0));
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.operators.lock().remove(&consumer.id());
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.operators.lock().entry(reservation.consumer().id()).and_modify(|(_, held)| *held += bytes);
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.operators.lock().entry(reservation.consumer().id()).and_modify(|(_, held)| *held -= bytes);
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        let (mut operators, consumer) = (self.operators.lock(), reservation.consumer());
        let Some(&(kind, held)) = operators.get(&consumer.id()) else { return Ok(()) };
        let of_kind = |wanted: Kind| operators.values().filter(move |(kind, _)| *kind == wanted).map(|(_, held)| held);
        let unheld = self.limit.saturating_sub(of_kind(Kind::Holding).sum());
        let allowed = match kind {
            // A first batch must get in, or there is nothing to spill.
            Kind::Spilling if reservation.size() == 0 => bytes,
            Kind::Spilling => unheld.max(self.limit / 2) / of_kind(Kind::Spilling).count(),
            Kind::Passing => self.limit.max(8 * FLOOR_BYTES),
            Kind::Holding => reservation.size() + unheld,
        };
        // By reservation, so that an aggregation which merges its spills does not starve itself.
        if reservation.size() + bytes > allowed.max(FLOOR_BYTES) {
            let (name, megabytes) = (consumer.name(), (held + bytes) >> 20);
            return Err(DataFusionError::ResourcesExhausted(format!("{name} asked for {megabytes} MB")));
        }
        operators.insert(consumer.id(), (kind, held + bytes));
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.operators.lock().values().map(|(_, held)| held).sum()
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.limit)
    }
}
