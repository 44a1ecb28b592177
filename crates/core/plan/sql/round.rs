//! `round` and `bround`. Spark rounds a double as it is written, so 2.675 is a tie although the double is below it.

use std::sync::Arc;

use arrow::array::{AsArray, Float64Array};
use arrow::compute::{binary, cast};
use arrow::datatypes::{DataType, FieldRef, Float64Type, Int32Type};
use datafusion::common::{Result, not_impl_err};
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};

/// Handles floating point, and leaves exact types to the library.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Round {
    ties_to_even: bool,
    exact: Arc<ScalarUDF>,
}

impl Round {
    pub fn function(ties_to_even: bool) -> Arc<ScalarUDF> {
        Arc::new(Self { ties_to_even, exact: datafusion_spark::function::math::round() }.into())
    }

    fn round(&self, value: f64, digits: i32) -> f64 {
        let power = 10f64.powi(digits.saturating_abs().min(308));
        let unscale = |scaled: f64| if digits < 0 { scaled * power } else { scaled / power };
        let below = (if digits < 0 { value.abs() / power } else { value.abs() * power }).floor();
        if !below.is_finite() || below >= 2f64.powi(52) {
            return value;
        }
        // This is the double that the tie's text would be read as.
        let tie = unscale(below + 0.5);
        let up = value.abs() > tie || value.abs() == tie && (!self.ties_to_even || below % 2.0 == 1.0);
        unscale(below + f64::from(up)).copysign(value) + 0.0
    }
}

impl ScalarUDFImpl for Round {
    fn name(&self) -> &str {
        if self.ties_to_even { "bround" } else { "round" }
    }

    fn signature(&self) -> &Signature {
        self.exact.signature()
    }

    fn return_type(&self, inputs: &[DataType]) -> Result<DataType> {
        self.exact.return_type(inputs)
    }

    fn return_field_from_args(&self, inputs: ReturnFieldArgs) -> Result<FieldRef> {
        if self.ties_to_even && !inputs.arg_fields[0].data_type().is_floating() {
            return not_impl_err!("bround takes a double; cast the value first");
        }
        self.exact.return_field_from_args(inputs)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        if !call.return_type().is_floating() {
            return self.exact.invoke_with_args(call);
        }
        let argument = |input: &ColumnarValue, data_type| {
            Ok::<_, datafusion::error::DataFusionError>(cast(&input.to_array(call.number_rows)?, data_type)?)
        };
        let values = argument(&call.args[0], &DataType::Float64)?;
        let digits = argument(call.args.get(1).unwrap_or(&ColumnarValue::Scalar(0.into())), &DataType::Int32)?;
        let rounded: Float64Array =
            binary(values.as_primitive::<Float64Type>(), digits.as_primitive::<Int32Type>(), |value, digits| {
                self.round(value, digits)
            })?;
        Ok(ColumnarValue::Array(cast(&rounded, call.return_type())?))
    }
}
