//! Divides wall time between phases. Where threads decode, compute and encode by turns, each phase gets
//! the share of the wall time that it has of the busy time.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// A kind of work that is timed apart from computing.
#[derive(Clone, Copy, Debug)]
pub enum Phase {
    /// From file to memory.
    Read,
    /// Mapping a graph's ids and arranging its edges.
    Build,
    /// From memory to file.
    Write,
}

/// Wall time by phase, without overlap. It is meaningful when one action runs at a time.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Timings {
    /// See [`Phase::Read`].
    pub read: Duration,
    /// See [`Phase::Build`].
    pub build: Duration,
    /// See [`Phase::Write`].
    pub write: Duration,
}

/// Nanoseconds by phase.
#[derive(Default)]
pub(crate) struct Stopwatch {
    wall: [AtomicU64; 3],
    busy: [AtomicU64; 3],
}

/// A stretch of parallel work, whose wall time is divided when it is dropped.
pub(crate) struct Region<'a> {
    stopwatch: &'a Stopwatch,
    start: Instant,
    busy_before: [u64; 3],
    busy: AtomicU64,
}

fn read(counters: &[AtomicU64; 3]) -> [u64; 3] {
    counters.each_ref().map(|counter| counter.load(Relaxed))
}

fn count<R>(counter: &AtomicU64, work: impl FnOnce() -> R) -> R {
    let start = Instant::now();
    let result = work();
    counter.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
    result
}

impl Stopwatch {
    pub fn timings(&self) -> Timings {
        let [read, build, write] = read(&self.wall).map(Duration::from_nanos);
        Timings { read, build, write }
    }

    /// Counts the driver's wall time, less what `work` itself gives to any phase.
    pub fn wall<R>(&self, phase: Phase, work: impl FnOnce() -> R) -> R {
        let given = || read(&self.wall).iter().sum::<u64>();
        let (before, elapsed) = (given(), AtomicU64::new(0));
        let result = count(&elapsed, work);
        self.wall[phase as usize].fetch_add(elapsed.into_inner().saturating_sub(given() - before), Relaxed);
        result
    }

    /// Counts wall time that the caller has measured.
    pub fn add(&self, phase: Phase, elapsed: Duration) {
        self.wall[phase as usize].fetch_add(elapsed.as_nanos() as u64, Relaxed);
    }

    /// Counts one thread's time within a region.
    pub fn busy<R>(&self, phase: Phase, work: impl FnOnce() -> R) -> R {
        count(&self.busy[phase as usize], work)
    }

    pub fn region(&self) -> Region<'_> {
        Region { stopwatch: self, start: Instant::now(), busy_before: read(&self.busy), busy: AtomicU64::new(0) }
    }
}

impl Region<'_> {
    /// Counts one thread's time, whatever its phase.
    pub fn busy<R>(&self, work: impl FnOnce() -> R) -> R {
        count(&self.busy, work)
    }
}

impl Drop for Region<'_> {
    fn drop(&mut self) {
        let now = read(&self.stopwatch.busy);
        let by_phase = [0, 1, 2].map(|phase| now[phase] - self.busy_before[phase]);
        // The threads of a shuffle decode outside any job.
        let total = (*self.busy.get_mut()).max(by_phase.iter().sum()).max(1) as f64;
        let elapsed = self.start.elapsed().as_nanos() as f64;
        for (wall, busy) in self.stopwatch.wall.iter().zip(by_phase) {
            wall.fetch_add((elapsed * busy as f64 / total) as u64, Relaxed);
        }
    }
}
