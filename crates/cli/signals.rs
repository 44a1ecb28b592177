//! Ctrl-C and requests to terminate. A second one ends the process at once.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};
use tindra::{Result, Session};

/// How long a cancelled job may take to remove its unfinished files.
const GRACE: Duration = Duration::from_secs(2);

/// The signal that has come, or 0.
#[derive(Clone, Default)]
pub struct Signals(Arc<AtomicUsize>);

impl Signals {
    pub fn catch() -> Result<Self> {
        let (signals, is_second) = (Self::default(), Arc::new(AtomicBool::new(false)));
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, is_second.clone())?;
            flag::register(signal, is_second.clone())?;
            flag::register_usize(signal, signals.0.clone(), signal as usize)?;
        }
        Ok(signals)
    }

    pub fn has_come(&self) -> bool {
        self.0.load(Relaxed) != 0
    }

    /// If one has come, ends the process as it would have, so that a shell's script stops too.
    pub fn pass_on(&self) {
        if self.has_come() {
            let _ = low_level::emulate_default_handler(self.0.load(Relaxed) as i32);
        }
    }

    /// Runs `job`, which a signal cancels.
    pub fn cancelling<T>(session: &Session, job: impl FnOnce() -> Result<T>) -> Result<T> {
        let (signals, (done, is_done)) = (Self::catch()?, std::sync::mpsc::channel::<()>());
        std::thread::scope(|scope| {
            let signals = &signals;
            scope.spawn(move || {
                while is_done.recv_timeout(Duration::from_millis(20)) == Err(std::sync::mpsc::RecvTimeoutError::Timeout)
                {
                    if signals.has_come() {
                        session.cancel();
                        let _ = is_done.recv_timeout(GRACE);
                        signals.pass_on();
                    }
                }
            });
            let outcome = job();
            drop(done);
            signals.pass_on();
            outcome
        })
    }
}
