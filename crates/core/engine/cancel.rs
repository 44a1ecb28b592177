//! Stops a session's actions from another thread.

use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use futures::future::{Either, select};
use tindra_model::{Error, ErrorKind, Result};
use tokio::sync::Notify;

#[derive(Default)]
pub(crate) struct Cancel {
    is_set: AtomicBool,
    waiting: Notify,
}

impl Cancel {
    pub fn set(&self, is_set: bool) {
        self.is_set.store(is_set, SeqCst);
        self.waiting.notify_waiters();
    }

    pub fn check(&self) -> Result<()> {
        if self.is_set.load(SeqCst) {
            Err(Error::new(ErrorKind::Cancelled, "the session was cancelled"))
        } else {
            Ok(())
        }
    }

    /// Waits for `work`, unless the session is cancelled first.
    pub async fn unless_set<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let mut work = pin!(work);
        loop {
            let changed = pin!(self.waiting.notified());
            self.check()?;
            if let Either::Left((done, _)) = select(&mut work, changed).await {
                return Ok(done);
            }
        }
    }
}
