//! The functions of a plan, as bytes and back. A name is not enough: Spark's functions and DataFusion's share names,
//! and one plan may call both.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};
use datafusion::logical_expr::{AggregateUDF, HigherOrderUDF, ScalarUDF, WindowUDF};
use tindra_model::{Error, ErrorKind, Result};

use super::Worker;
use crate::plan::{EngineResult, arithmetic, describe_call, portable, remake_call, sql};

static LIBRARIES: LazyLock<Result<[SessionState; 2]>> = LazyLock::new(|| {
    let mut plain = SessionStateBuilder::new().with_default_features().build();
    arithmetic::functions().try_for_each(|function| plain.register_udf(function).map(drop)).engine()?;
    portable::functions().try_for_each(|function| plain.register_udwf(function).map(drop)).engine()?;
    Ok([sql::with_functions(SessionStateBuilder::new())?, plain])
});

/// A kind of function that every machine has.
pub trait Library: Sized {
    /// Its name, and the type that implements it.
    fn identity(&self) -> (&str, TypeId);

    /// All of this kind in one library.
    fn all(library: &SessionState) -> &HashMap<String, Arc<Self>>;

    /// One byte, which tells the library.
    fn describe(&self) -> Result<Vec<u8>> {
        let (name, libraries) = (self.identity().0, LIBRARIES.as_ref().map_err(Error::clone)?);
        let has = |library| Self::all(library).get(name).is_some_and(|found| found.identity() == self.identity());
        libraries.iter().position(has).map(|library| vec![library as u8]).ok_or_else(|| unknown(name))
    }

    /// The function that was described so.
    fn find(name: &str, described: &[u8]) -> Result<Arc<Self>> {
        let libraries = LIBRARIES.as_ref().map_err(Error::clone)?;
        let library = described.first().and_then(|&library| libraries.get(usize::from(library)));
        library.and_then(|library| Self::all(library).get(name).cloned()).ok_or_else(|| unknown(name))
    }
}

fn unknown(name: &str) -> Error {
    Error::new(ErrorKind::Cluster, format!("the function {name} cannot run on a cluster; compute it another way"))
}

macro_rules! libraries {
    ($($kind:ty: $all:ident,)*) => {$(
        impl Library for $kind {
            fn identity(&self) -> (&str, TypeId) {
                (self.name(), (&**self.inner() as &dyn Any).type_id())
            }

            fn all(library: &SessionState) -> &HashMap<String, Arc<Self>> {
                library.$all()
            }
        }
    )*};
}

libraries! {
    ScalarUDF: scalar_functions,
    AggregateUDF: aggregate_functions,
    WindowUDF: window_functions,
    HigherOrderUDF: higher_order_functions,
}

/// Describes a step of a stage as well as a library's function, and refuses a closure.
pub fn describe_scalar(function: &ScalarUDF) -> Result<Vec<u8>> {
    describe_call(function).unwrap_or_else(|| function.describe())
}

impl Worker {
    /// The reverse of [`describe_scalar`].
    pub fn scalar(self: &Arc<Self>, name: &str, described: &[u8]) -> Result<Arc<ScalarUDF>> {
        if described.len() > 1 { remake_call(self, name, described) } else { ScalarUDF::find(name, described) }
    }
}
