//! How state reaches a partition and how a result comes back.

use tindra_model::Result;

use super::Portable;
use crate::remote::wire;

/// How passes run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// On this machine's threads, with nothing copied.
    #[default]
    Local,
    /// For tests: as if each partition were on a machine of its own that forgets all scratch. Every state and
    /// result is serialised. An algorithm that gives the same bits here is ready for a cluster.
    Serialising,
}

impl Backend {
    /// Runs `work` on `state` as a worker would receive it.
    pub(crate) fn with<S: Portable, R>(self, state: &S, work: impl FnOnce(&S) -> Result<R>) -> Result<R> {
        match self {
            Self::Local => work(state),
            Self::Serialising => work(&round_trip(state)?),
        }
    }

    /// `value` as it would arrive from a worker.
    pub(crate) fn carry<T: Portable>(self, value: T) -> Result<T> {
        match self {
            Self::Local => Ok(value),
            Self::Serialising => round_trip(&value),
        }
    }
}

fn round_trip<T: Portable>(value: &T) -> Result<T> {
    wire::decode(&wire::encode(value)?)
}
