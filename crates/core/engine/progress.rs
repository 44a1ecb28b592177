//! Reports how far long jobs have come.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use super::Engine;

pub(crate) type Observer = Arc<dyn Fn(ProgressEvent) + Send + Sync>;

/// The state of one job. Jobs nest, and each ends with an event that is `finished`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ProgressEvent {
    /// Tells the job from all others.
    pub id: u64,
    /// What the job does.
    pub label: &'static str,
    /// Steps done.
    pub done: usize,
    /// Steps expected, or 0 if unknown. A job may finish early.
    pub total: usize,
    /// Whether this is the job's last event.
    pub finished: bool,
}

/// A job that is being reported.
pub struct Progress {
    observer: Option<Observer>,
    start: ProgressEvent,
    done: AtomicUsize,
}

impl Engine {
    pub fn progress(&self, label: &'static str, total: usize) -> Progress {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let start = ProgressEvent { id: NEXT_ID.fetch_add(1, Relaxed), label, done: 0, total, finished: false };
        let progress = Progress { observer: self.observer.clone(), start, done: AtomicUsize::new(0) };
        progress.advance(0);
        progress
    }
}

impl Progress {
    /// Reports that more steps are done.
    pub fn advance(&self, steps: usize) {
        if let Some(observer) = &self.observer {
            observer(ProgressEvent { done: self.done.fetch_add(steps, Relaxed) + steps, ..self.start });
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(observer) = &self.observer {
            observer(ProgressEvent { done: *self.done.get_mut(), finished: true, ..self.start });
        }
    }
}
