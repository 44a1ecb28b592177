//! A timestamp cast to a number is its seconds since 1970, as in Spark. Arrow would give the timestamp's own unit.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, TimeUnit, TimestampMicrosecondType};
use datafusion::common::Result;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

/// The name by which rewritten SQL calls it.
pub(crate) const NAME: &str = "seconds_if_timestamp";

/// The function to apply before a cast to a number. It leaves other types alone, and is then optimised away.
pub(crate) fn function() -> Arc<ScalarUDF> {
    Arc::new(Seconds(Signature::any(1, Volatility::Immutable)).into())
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Seconds(Signature);

impl ScalarUDFImpl for Seconds {
    fn name(&self) -> &str {
        NAME
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, inputs: &[DataType]) -> Result<DataType> {
        Ok(if matches!(inputs[0], DataType::Timestamp(..)) { DataType::Float64 } else { inputs[0].clone() })
    }

    fn simplify(&self, mut inputs: Vec<Expr>, context: &SimplifyContext) -> Result<ExprSimplifyResult> {
        Ok(match context.get_data_type(&inputs[0])? {
            DataType::Timestamp(..) => ExprSimplifyResult::Original(inputs),
            _ => ExprSimplifyResult::Simplified(inputs.remove(0)),
        })
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let DataType::Timestamp(_, zone) = call.args[0].data_type() else { return Ok(call.args.remove(0)) };
        let micros =
            cast(&call.args[0].to_array(call.number_rows)?, &DataType::Timestamp(TimeUnit::Microsecond, zone))?;
        let seconds =
            micros.as_primitive::<TimestampMicrosecondType>().unary::<_, Float64Type>(|micros| micros as f64 / 1e6);
        Ok(ColumnarValue::Array(Arc::new(seconds)))
    }
}
