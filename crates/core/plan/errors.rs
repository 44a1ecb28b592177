//! Our errors to and from DataFusion's.

use datafusion::error::DataFusionError;
use tindra_model::{Error, ErrorKind, Result};

pub(super) const OUT_OF_MEMORY: &str = "the query needs more memory than it may use";

/// Carries one of our errors through DataFusion.
pub fn external(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// A result of DataFusion's.
pub trait EngineResult<T> {
    /// Turns DataFusion's error into ours, recovering one that began as ours.
    fn engine(self) -> Result<T>;
}

impl<T> EngineResult<T> for Result<T, DataFusionError> {
    fn engine(self) -> Result<T> {
        self.map_err(|error| explain(&error))
    }
}

/// Rewords the messages that text among numbers leads to, one of which blames a bug.
fn plainly(message: &str) -> String {
    const HINT: &str = "if a file's column of numbers was read as text, correct its other values or set null_values";
    let after = message.split_once("No function matches the given name and argument types '");
    match after.and_then(|(_, rest)| rest.split_once("'. You might")) {
        Some((call, _)) if call.contains("Utf8") => {
            format!("there is no function {call}; cast its arguments, or {HINT}")
        }
        Some((call, _)) => format!("there is no function {call}; check its arguments, or cast them"),
        None if message.contains("Cannot cast string") => format!("{message}; use try_cast, or {HINT}"),
        None => message.into(),
    }
}

/// See [`EngineResult::engine`].
pub fn explain(error: &DataFusionError) -> Error {
    let root = error.find_root();
    let mut causes = std::iter::successors(Some(root as &dyn std::error::Error), |cause| {
        // An `io::Error` does not list the error that it wraps as its source.
        cause.downcast_ref::<std::io::Error>().map_or(cause.source(), |io| Some(io.get_ref()?))
    });
    if let Some(ours) = causes.find_map(|cause| cause.downcast_ref::<Error>()) {
        return ours.clone();
    }
    let message = match root {
        DataFusionError::ResourcesExhausted(cause) => {
            format!("{OUT_OF_MEMORY}; raise the memory limit ({cause})")
        }
        // Only a filter's subqueries become joins; any other reaches the physical planner as it is.
        DataFusionError::NotImplemented(cause)
            if ["logical expression InSubquery", "logical expression Exists"]
                .iter()
                .any(|text| cause.contains(text)) =>
        {
            "this IN or EXISTS subquery is not supported; move it to a WHERE clause, or use a join".into()
        }
        DataFusionError::SQL(cause, _) => cause.to_string(),
        _ => plainly(&root.message()),
    };
    Error::new(
        if matches!(root, DataFusionError::SchemaError(..)) { ErrorKind::Schema } else { ErrorKind::Query },
        message,
    )
}
