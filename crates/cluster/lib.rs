//! Tindra on a cluster, through Ballista: [`Connect`] for a driver, and the [`Scheduler`] and the [`Executor`] that it
//! talks to. Ballista schedules, shuffles and carries the work; this crate admits members and tells them of each other.

mod cluster;
mod codec;
mod control;
mod credentials;
mod driver;
mod executor;
mod membership;
mod placement;
mod plans;
mod scheduler;
mod server;
mod tasks;

pub use cluster::{Cluster, Connect, DEFAULT_ADDRESS};
pub use control::{ExecutorStatus, Status};
pub use credentials::create_credentials;
pub use executor::Executor;
pub use scheduler::Scheduler;
pub use server::Server;
pub use tindra_core::remote::Load;
use tindra_model::{Error, ErrorKind};

/// The longest message. Long state goes by way of the shared storage, so only a plan of very many nodes comes near it.
const MESSAGE_BYTES: usize = 256 << 20;

/// Plans are encoded, decoded and run by recursion. Only the part of a stack that is used takes memory.
const STACK_BYTES: usize = 512 << 20;

fn failure(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Cluster, message)
}

/// The innermost cause, which is the one that says something.
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
