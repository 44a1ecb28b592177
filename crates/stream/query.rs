//! The handle of a running query.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;
use std::time::SystemTime;

use parking_lot::Mutex;
use tindra_core::connect::thread;
use tindra_model::{Error, ErrorKind, Result};

use crate::run::Run;

/// What a query has done since it was started.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct StreamProgress {
    /// Batches that have ended.
    pub batches: u64,
    /// The files or messages that they read.
    pub inputs: u64,
    /// Records that went to the dead letters.
    pub malformed: u64,
    /// Rows that were dropped because their group had been closed. One counts once for each such window.
    pub late_rows: u64,
    /// The groups that are open.
    pub groups: usize,
    /// The time up to which groups are closed.
    pub watermark: Option<SystemTime>,
}

#[derive(Default)]
pub(crate) struct Shared {
    pub progress: Mutex<StreamProgress>,
    is_stopped: AtomicBool,
}

impl Shared {
    pub fn is_stopped(&self) -> bool {
        self.is_stopped.load(Relaxed)
    }
}

/// A query that runs on a thread of its own. Dropping it stops the query after the batch that is under way.
#[must_use = "the query stops when this is dropped"]
pub struct StreamingQuery {
    shared: Arc<Shared>,
    worker: Option<JoinHandle<Result<()>>>,
}

impl StreamingQuery {
    pub(crate) fn start(run: Run) -> Result<Self> {
        let shared = Arc::new(Shared::default());
        let theirs = shared.clone();
        Ok(Self { shared, worker: Some(thread("tindra-stream").spawn(move || run.run(&theirs))?) })
    }

    /// What it has done so far.
    pub fn progress(&self) -> StreamProgress {
        *self.shared.progress.lock()
    }

    /// Whether it is still running. If not, [`Self::stop`] tells why.
    pub fn is_active(&self) -> bool {
        self.worker.as_ref().is_some_and(|worker| !worker.is_finished())
    }

    /// Waits until the source ends, which it does with [`Trigger::AvailableNow`](crate::Trigger::AvailableNow), or the
    /// query fails.
    pub fn await_termination(mut self) -> Result<StreamProgress> {
        self.join()
    }

    /// Lets the batch that is under way end, and then stops. It returns the error of a query that had failed.
    pub fn stop(mut self) -> Result<StreamProgress> {
        self.interrupt();
        self.join()
    }

    fn interrupt(&self) {
        self.shared.is_stopped.store(true, Relaxed);
        self.worker.iter().for_each(|worker| worker.thread().unpark());
    }

    fn join(&mut self) -> Result<StreamProgress> {
        let panicked = |_| Err(Error::new(ErrorKind::Query, "the streaming query panicked"));
        self.worker.take().map_or(Ok(()), |worker| worker.join().unwrap_or_else(panicked)).map(|()| self.progress())
    }
}

impl Drop for StreamingQuery {
    fn drop(&mut self) {
        self.interrupt();
        if let Err(error) = self.join() {
            tindra_core::warning!("a streaming query had failed: {error}");
        }
    }
}

impl std::fmt::Debug for StreamingQuery {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_tuple("StreamingQuery").field(&self.progress()).finish()
    }
}
