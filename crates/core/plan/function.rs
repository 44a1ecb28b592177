//! A Rust function on Arrow columns as a DataFusion expression.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::new_empty_array;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::common::Result as DfResult;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use serde::{Deserialize, Serialize};
use tindra_model::{Error, ErrorKind, Function, Result, Step};

use super::external;
use crate::engine::guard;
use crate::remote::{Ticket, Worker, wire};

/// Where an executor finds a step's function.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub driver: u64,
    pub steps: Ticket<Vec<Step>>,
    pub index: usize,
    pub as_struct: bool,
}

/// Calls `function`. `as_struct` gives the same vectors as a struct of their positions. Without an origin, it cannot
/// run on a cluster.
pub(crate) fn call(
    name: &str,
    output: Field,
    function: Function,
    as_struct: Option<(Field, Function)>,
    origin: Option<Origin>,
) -> ScalarUDF {
    // Volatile, so that the optimiser never evaluates it on rows that an earlier filter removes.
    let signature = Signature::variadic_any(Volatility::Volatile);
    let output = Arc::new(output.with_nullable(true));
    ScalarUDF::new_from_impl(Call { name: name.into(), signature, output, function, as_struct, origin })
}

/// An origin, and the output as the one column of a schema.
#[derive(Serialize, Deserialize)]
struct Described(Origin, #[serde(with = "wire::schema")] SchemaRef);

/// `None` if the function is a library's.
pub(crate) fn describe_call(function: &ScalarUDF) -> Option<Result<Vec<u8>>> {
    let Call { name, output, origin, .. } = function.inner().downcast_ref()?;
    let advice = "use expressions, or put it in a DatasetFunction or a MakeSteps that the executors have registered";
    let origin = origin.clone().ok_or_else(|| {
        Error::new(ErrorKind::Cluster, format!("{name} is a closure, which cannot travel to a cluster; {advice}"))
    });
    Some(origin.and_then(|origin| wire::encode(&Described(origin, Arc::new(Schema::new([output.clone()]))))))
}

/// The steps are made at the first call, since a scheduler only passes the plan on.
pub(crate) fn remake_call(worker: &Arc<Worker>, name: &str, described: &[u8]) -> Result<Arc<ScalarUDF>> {
    let (Described(origin, output), worker) = (wire::decode(described)?, worker.clone());
    let Origin { driver, steps, index, as_struct } = origin.clone();
    let function: Function = Arc::new(move |inputs| {
        let step = &worker.site(driver)?.get(&steps)?[index];
        step.as_struct.as_ref().filter(|_| as_struct).map_or(&step.function, |(_, function)| function)(inputs)
    });
    Ok(Arc::new(call(name, output.field(0).clone(), function, None, Some(origin))))
}

impl super::Plan {
    /// If `expr` assembles vectors, an expression for the same vectors as a struct, which copies nothing.
    pub fn without_assembly(expr: &Expr) -> Option<Expr> {
        match expr {
            Expr::Alias(alias) => Self::without_assembly(&alias.expr),
            Expr::ScalarFunction(applied) => {
                let assembler = applied.func.inner().downcast_ref::<Call>()?;
                let (output, function) = assembler.as_struct.clone()?;
                let origin = assembler.origin.clone().map(|origin| Origin { as_struct: true, ..origin });
                Some(call(&assembler.name, output, function, None, origin).call(applied.args.clone()))
            }
            _ => None,
        }
    }
}

struct Call {
    name: String,
    signature: Signature,
    output: FieldRef,
    function: Function,
    as_struct: Option<(Field, Function)>,
    origin: Option<Origin>,
}

impl fmt::Debug for Call {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

/// By identity, or the optimiser would take two models for one.
impl PartialEq for Call {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.function, &other.function)
    }
}

impl Eq for Call {}

impl Hash for Call {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.function).addr().hash(state);
    }
}

impl ScalarUDFImpl for Call {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> DfResult<DataType> {
        Ok(self.output.data_type().clone())
    }

    fn return_field_from_args(&self, _: ReturnFieldArgs) -> DfResult<FieldRef> {
        Ok(self.output.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> DfResult<ColumnarValue> {
        let (rows, expected) = (call.number_rows, self.output.data_type());
        if rows == 0 {
            return Ok(ColumnarValue::Array(new_empty_array(expected)));
        }
        let inputs = call.args.into_iter().map(|input| input.into_array(rows)).collect::<DfResult<Vec<_>>>()?;
        let output = guard(&self.name, || (self.function)(&inputs)).map_err(external)?;
        if output.len() != rows || output.data_type() != expected {
            let (name, count, found) = (&self.name, output.len(), output.data_type());
            return Err(external(Error::schema(format!(
                "{name} must return {rows} values of {expected}, not {count} of {found}"
            ))));
        }
        Ok(ColumnarValue::Array(output))
    }
}
