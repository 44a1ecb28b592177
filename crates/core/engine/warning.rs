//! Warnings, which reach a program that has set up no logging too.

use tracing::subscriber::NoSubscriber;

/// Warns the user, with the arguments of `format!`.
#[doc(hidden)]
#[macro_export]
macro_rules! warning {
    ($($arguments:tt)*) => {
        $crate::warn(&format!($($arguments)*))
    };
}

/// A `tracing` event, or a line on standard error if there is no subscriber.
#[doc(hidden)]
pub fn warn(message: &str) {
    if tracing::dispatcher::get_default(|current| current.is::<NoSubscriber>()) {
        eprintln!("tindra: warning: {message}");
    } else {
        tracing::warn!(target: "tindra", "{message}");
    }
}
