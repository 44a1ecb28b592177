//! A Rust function on Arrow columns as a DataFusion expression.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::new_empty_array;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::Result as DfResult;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use tindra_model::{Error, Function};

use super::external;
use crate::engine::guard;

/// Calls `function`. `as_struct` gives the same vectors as a struct of their positions.
pub(crate) fn call(
    name: &str,
    output: Field,
    function: Function,
    as_struct: Option<(Field, Function)>,
    inputs: Vec<Expr>,
) -> Expr {
    // Volatile, so that the optimiser never evaluates it on rows that an earlier filter removes.
    let signature = Signature::variadic_any(Volatility::Volatile);
    let output = Arc::new(output.with_nullable(true));
    ScalarUDF::new_from_impl(Call { name: name.into(), signature, output, function, as_struct }).call(inputs)
}

impl super::Plan {
    /// If `expr` assembles vectors, an expression for the same vectors as a struct, which copies nothing.
    pub fn without_assembly(expr: &Expr) -> Option<Expr> {
        match expr {
            Expr::Alias(alias) => Self::without_assembly(&alias.expr),
            Expr::ScalarFunction(applied) => {
                let assembler = (&**applied.func.inner() as &dyn std::any::Any).downcast_ref::<Call>()?;
                let (output, function) = assembler.as_struct.clone()?;
                Some(call(&assembler.name, output, function, None, applied.args.clone()))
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
