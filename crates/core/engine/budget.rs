//! Counts the bytes that cached partitions and prepared data hold.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) struct Budget {
    limit: usize,
    held: AtomicUsize,
}

/// Bytes of a budget, returned on drop.
pub(crate) struct Lease {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self { limit, held: AtomicUsize::new(0) }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn held(&self) -> usize {
        self.held.load(Relaxed)
    }

    /// `bytes`, if they are free.
    pub fn lease(self: &Arc<Self>, bytes: usize) -> Option<Lease> {
        self.lease_within(bytes, self.limit)
    }

    /// `bytes`, if half of the budget stays free: for data that is kept without being asked for.
    pub fn lease_spare(self: &Arc<Self>, bytes: usize) -> Option<Lease> {
        self.lease_within(bytes, self.limit / 2)
    }

    /// `bytes`, free or not: for data that cannot be made again.
    pub fn insist(self: &Arc<Self>, bytes: usize) -> Lease {
        self.held.fetch_add(bytes, Relaxed);
        Lease { budget: self.clone(), bytes }
    }

    fn lease_within(self: &Arc<Self>, bytes: usize, limit: usize) -> Option<Lease> {
        self.held.try_update(Relaxed, Relaxed, |held| held.checked_add(bytes).filter(|&total| total <= limit)).ok()?;
        Some(Lease { budget: self.clone(), bytes })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.budget.held.fetch_sub(self.bytes, Relaxed);
    }
}

/// Three quarters of the memory of the machine or of its cgroup.
pub(crate) fn default_limit() -> usize {
    let Ok(mut system) = sysinfo::System::new() else { return usize::MAX };
    system.refresh_memory();
    match system.total_memory() {
        0 => usize::MAX,
        total => {
            let total = system.cgroup_limits().map_or(total, |limits| limits.total_memory.min(total));
            usize::try_from(total / 4 * 3).unwrap_or(usize::MAX)
        }
    }
}
