//! Threads for asynchronous libraries. They are not the caller's, who may be inside another runtime.

use std::io;
use std::sync::LazyLock;

use tindra_core::connect::finish;
use tokio::runtime::{Builder, Runtime};

/// Planning recurses over expressions, and unoptimised builds have large frames.
const STACK_BYTES: usize = 16 << 20;

pub fn runtime() -> io::Result<&'static Runtime> {
    static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
        Builder::new_multi_thread().enable_all().thread_name("tindra-io").thread_stack_size(STACK_BYTES).build()
    });
    RUNTIME.as_ref().map_err(|cause| io::Error::other(cause.to_string()))
}

pub fn wait<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> io::Result<T> {
    Ok(finish(runtime()?.spawn(work))?)
}
