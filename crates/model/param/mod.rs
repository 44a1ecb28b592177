//! The parameter protocol, through which pipelines, searches, spec files and saved models drive any stage.
//!
//! [`params!`](crate::params) declares a stage's parameters with their defaults and allowed values, and
//! [`choices!`](crate::choices) declares a parameter that takes one of a few names.

mod declare;
mod rule;
mod value;

use std::fmt::Debug;

#[doc(hidden)]
pub use declare::prose;
pub use rule::Rule;
use serde_json::Value;
pub use value::{IntoParam, Param, ToValue, parse};

use crate::{Error, Result, names};

/// Parameter or attribute values by name, in order.
pub type ParamMap = serde_json::Map<String, Value>;

/// Anything with named parameters. Only [`Params::type_name`] is required.
pub trait Params: Debug + Send + Sync + 'static {
    /// The name under which spec files and saved models know this type.
    fn type_name(&self) -> &'static str;

    /// The current values.
    fn params(&self) -> ParamMap {
        ParamMap::new()
    }

    /// What a parameter is for, or with `None` the type itself, as its documentation says.
    fn about(&self, _param: Option<&str>) -> String {
        String::new()
    }

    /// Whether [`Params::set_param`] knows this name.
    fn has_param(&self, name: &str) -> bool {
        self.params().keys().any(|known| names::same(known, name))
    }

    /// Sets a parameter, spelled as in Rust or as in Spark.
    fn set_param(&mut self, name: &str, _value: &Value) -> Result<()> {
        Err(unknown(self.type_name(), name, &[]))
    }

    /// Checks that every value is allowed.
    fn check(&self) -> Result<()> {
        Ok(())
    }
}

/// Sets each of `params` on `stage`.
pub fn configure<P: Params>(mut stage: P, params: &ParamMap) -> Result<P> {
    for (index, (name, value)) in params.iter().enumerate() {
        if let Some(earlier) = params.keys().take(index).find(|earlier| names::same(earlier, name)) {
            return Err(Error::parameter(format!("{earlier:?} and {name:?} are the same parameter; keep one")));
        }
        stage.set_param(name, value)?;
    }
    Ok(stage)
}

/// The error for a parameter that a stage does not have.
pub fn unknown(type_name: &str, name: &str, known: &[&str]) -> Error {
    Error::parameter(format!("{type_name} has no parameter {name:?}; {}", names::suggest(name, known)))
}
