//! What a session did: its steps, for a recording and for `tracing`.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use parking_lot::Mutex;
use tindra_model::Result;
use tracing::Level;
use tracing::span::EnteredSpan;

use super::Engine;

/// The target of the spans and events.
pub(crate) const TARGET: &str = "tindra::run";

/// All that this process has written to spill files.
pub(super) static SPILLED_BYTES: AtomicU64 = AtomicU64::new(0);

/// All runs of one stage, pass or action at one place in a job.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunStep {
    /// Its name, after those of the steps that it is a part of.
    pub path: Vec<String>,
    /// How often it ran.
    pub runs: u64,
    /// The wall time of all those runs.
    pub time: Duration,
    /// The most rows that one run or a part of it went over, where that is known.
    pub rows: Option<u64>,
}

/// What a session did during a [`Recording`]. It is meaningful when one action runs at a time.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunLog {
    /// The wall time.
    pub time: Duration,
    /// In the order of their first runs, each before its parts.
    pub steps: Vec<RunStep>,
    /// Partitions that a cache on this machine had.
    pub cache_hits: u64,
    /// Partitions that one had to compute.
    pub cache_misses: u64,
    /// What this process wrote to disk for want of memory.
    pub spilled_bytes: u64,
    /// The most memory that this process has ever had, on systems that tell.
    pub peak_bytes: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Journal {
    recordings: AtomicUsize,
    book: Mutex<Book>,
    /// Misses, then hits.
    cache: [AtomicU64; 2],
    /// Rows that scans have gone over on this machine.
    pub scanned: AtomicU64,
}

#[derive(Default)]
struct Book {
    /// The steps that are under way, outermost first.
    path: Vec<String>,
    steps: IndexMap<Vec<String>, RunStep>,
}

impl Journal {
    pub fn count_cache(&self, is_hit: bool) {
        tracing::trace!(target: TARGET, is_hit, "cache");
        self.cache[usize::from(is_hit)].fetch_add(1, Relaxed);
    }

    fn counts(&self) -> [u64; 3] {
        [&self.cache[0], &self.cache[1], &SPILLED_BYTES].map(|count| count.load(Relaxed))
    }
}

/// Notes what a session does; see [`Session::record`](crate::Session::record).
#[must_use = "it records until `finish`"]
pub struct Recording {
    journal: Arc<Journal>,
    start: Instant,
    counts: [u64; 3],
}

fn peak_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok().map(|kilobytes: u64| kilobytes << 10)
}

impl Recording {
    pub(crate) fn start(journal: &Arc<Journal>) -> Self {
        if journal.recordings.fetch_add(1, Relaxed) == 0 {
            *journal.book.lock() = Book::default();
        }
        Self { journal: journal.clone(), start: Instant::now(), counts: journal.counts() }
    }

    /// Stops, and returns what happened. Recordings that overlap share their steps.
    pub fn finish(self) -> RunLog {
        let (book, now) = (self.journal.book.lock(), self.journal.counts());
        let [cache_misses, cache_hits, spilled_bytes] = [0, 1, 2].map(|nth| now[nth] - self.counts[nth]);
        let mut steps: Vec<RunStep> = book.steps.values().cloned().collect();
        steps.sort_by_cached_key(|step| {
            Vec::from_iter((1..=step.path.len()).map(|depth| book.steps.get_index_of(&step.path[..depth])))
        });
        RunLog { time: self.start.elapsed(), steps, cache_hits, cache_misses, spilled_bytes, peak_bytes: peak_bytes() }
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.journal.recordings.fetch_sub(1, Relaxed);
    }
}

/// A step that is under way until this is dropped.
pub struct StepGuard {
    /// Absent if nothing listens.
    noted: Option<(Arc<Journal>, Vec<String>, Instant, EnteredSpan)>,
    /// The rows that it has gone over.
    pub rows: Option<u64>,
}

impl Engine {
    /// Starts a step, unless the session has been cancelled.
    pub fn step(&self, name: impl FnOnce() -> String) -> Result<StepGuard> {
        self.cancel.check()?;
        if self.journal.recordings.load(Relaxed) == 0 && !tracing::enabled!(target: TARGET, Level::DEBUG) {
            return Ok(StepGuard { noted: None, rows: None });
        }
        let (name, book) = (name(), &mut *self.journal.book.lock());
        let span = tracing::debug_span!(target: TARGET, "step", name).entered();
        book.path.push(name);
        if self.journal.recordings.load(Relaxed) > 0 {
            book.steps
                .entry(book.path.clone())
                .or_insert_with(|| RunStep { path: book.path.clone(), ..RunStep::default() });
        }
        Ok(StepGuard { noted: Some((self.journal.clone(), book.path.clone(), Instant::now(), span)), rows: None })
    }

    /// A step that is named after the type that does its work.
    pub fn step_of<T>(&self, kind: &str) -> Result<StepGuard> {
        let name = std::any::type_name::<T>().split('<').next().unwrap_or_default();
        self.step(|| format!("{kind} {}", name.rsplit("::").next().unwrap_or_default()))
    }
}

impl Drop for StepGuard {
    fn drop(&mut self) {
        let Some((journal, path, start, _)) = &self.noted else { return };
        tracing::debug!(target: TARGET, name = path.last(), rows = self.rows, seconds = start.elapsed().as_secs_f64(), "done");
        let book = &mut *journal.book.lock();
        book.path.truncate(path.len() - 1);
        for depth in 1..=path.len() {
            let Some(step) = book.steps.get_mut(&path[..depth]) else { continue };
            step.rows = step.rows.max(self.rows);
            if depth == path.len() {
                (step.runs, step.time) = (step.runs + 1, step.time + start.elapsed());
            }
        }
    }
}
