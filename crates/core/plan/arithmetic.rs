//! Arithmetic with Spark's meaning, for expressions and for SQL alike: `/` gives a double, and division by
//! zero and integer overflow are errors. DataFusion truncates and wraps.

use std::sync::Arc;

use arrow::array::{Array, AsArray, Datum};
use arrow::compute::kernels::numeric;
use arrow::datatypes::{DataType, Decimal128Type, FieldRef, Float64Type, Int64Type};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{Column, DFSchema, Result as DfResult};
use datafusion::logical_expr::binary::BinaryTypeCoercer;
use datafusion::logical_expr::{
    Aggregate, ColumnarValue, Expr, ExprSchemable, LogicalPlan, Operator, Projection, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Volatility, binary_expr, cast,
};
use tindra_model::Error;

use super::external;

/// `left operator right`.
pub(crate) fn binary(left: Expr, operator: Operator, right: Expr, schema: &DFSchema) -> DfResult<Expr> {
    use Operator::{Divide, Minus, Modulo, Multiply, Plus};
    let (Plus | Minus | Multiply | Divide | Modulo, Ok(left_type), Ok(right_type)) =
        (operator, left.get_type(schema), right.get_type(schema))
    else {
        return Ok(binary_expr(left, operator, right));
    };
    let plain = |data_type: &DataType| data_type.is_integer() || data_type.is_floating() || data_type.is_null();
    let whole = left_type.is_integer() && right_type.is_integer();
    let operands = match operator {
        _ if !plain(&left_type) || !plain(&right_type) => None,
        Divide => Some(DataType::Float64),
        Modulo => (!whole).then_some(DataType::Float64),
        _ if whole => Some(BinaryTypeCoercer::new(&left_type, &operator, &right_type).get_result_type()?)
            .filter(DataType::is_integer),
        _ => None,
    };
    let Some(operands) = operands else { return Ok(binary_expr(left, operator, right)) };
    let inputs = vec![left.cast_to(&operands, schema)?, right.cast_to(&operands, schema)?];
    Ok(checked(operator).call(inputs))
}

fn checked(operator: Operator) -> ScalarUDF {
    Checked { operator, signature: Signature::any(2, Volatility::Immutable) }.into()
}

fn widen() -> ScalarUDF {
    Widen(Signature::any(1, Volatility::Immutable)).into()
}

/// All functions that this module puts in plans.
pub(crate) fn functions() -> impl Iterator<Item = Arc<ScalarUDF>> {
    use Operator::{Divide, Minus, Modulo, Multiply, Plus};
    [Plus, Minus, Multiply, Divide, Modulo].map(checked).into_iter().chain([widen()]).map(Arc::new)
}

const WIDE: DataType = DataType::Decimal128(20, 0);

/// Makes decimals of 64-bit integers. A cast would check that each one fits, which any does.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Widen(Signature);

impl ScalarUDFImpl for Widen {
    fn name(&self) -> &str {
        "widen"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> DfResult<DataType> {
        Ok(WIDE)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> DfResult<ColumnarValue> {
        let integers = call.args[0].to_array(call.number_rows)?;
        let wide = integers.as_primitive::<Int64Type>().unary::<_, Decimal128Type>(i128::from);
        Ok(ColumnarValue::Array(Arc::new(wide.with_data_type(WIDE))))
    }
}

fn widened(integers: Expr, schema: &DFSchema) -> DfResult<Expr> {
    Ok(match integers.get_type(schema)? {
        DataType::Int64 => widen().call(vec![cast(integers, DataType::Int64)]),
        _ => cast(integers, WIDE),
    })
}

/// The plan with its sums of integers made in decimals and cast back, so that an overflow is an error.
pub(crate) fn check_sums(plan: LogicalPlan) -> DfResult<LogicalPlan> {
    let check = |node: LogicalPlan| {
        let LogicalPlan::Aggregate(aggregate) = &node else { return Ok(Transformed::no(node)) };
        let (mut aggregates, mut changed) = (aggregate.aggr_expr.clone(), false);
        for expr in &mut aggregates {
            if let Expr::AggregateFunction(mut call) = expr.clone().unalias_nested().data
                && call.func.name() == "sum"
                && call.params.args[0].get_type(aggregate.input.schema())?.is_integer()
            {
                call.params.args[0] = widened(call.params.args[0].clone(), aggregate.input.schema())?;
                (*expr, changed) = (Expr::AggregateFunction(call).alias(format!("wide {}", expr.schema_name())), true);
            }
        }
        if !changed {
            return Ok(Transformed::no(node));
        }
        let wide = LogicalPlan::Aggregate(Aggregate::try_new(
            aggregate.input.clone(),
            aggregate.group_expr.clone(),
            aggregates,
        )?);
        let restore = |(column, (_, field)): (Column, (_, &FieldRef))| match column.name == *field.name() {
            true => column.into(),
            false => cast(column.into(), field.data_type().clone()).alias(field.name()),
        };
        let columns = wide.schema().columns().into_iter().zip(node.schema().iter()).map(restore).collect();
        Ok(Transformed::yes(LogicalPlan::Projection(Projection::try_new(columns, Arc::new(wide))?)))
    };
    Ok(plan.transform_up_with_subqueries(check)?.data)
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Checked {
    operator: Operator,
    signature: Signature,
}

impl ScalarUDFImpl for Checked {
    fn name(&self) -> &str {
        match self.operator {
            Operator::Plus => "add",
            Operator::Minus => "subtract",
            Operator::Multiply => "multiply",
            Operator::Divide => "divide",
            _ => "remainder",
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, inputs: &[DataType]) -> DfResult<DataType> {
        Ok(inputs[0].clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> DfResult<ColumnarValue> {
        let datum = |input: &ColumnarValue| -> DfResult<Arc<dyn Datum>> {
            Ok(match input {
                ColumnarValue::Scalar(value) if call.number_rows > 1 => Arc::new(value.to_scalar()?),
                _ => Arc::new(input.to_array(call.number_rows)?),
            })
        };
        let (left, right) = (datum(&call.args[0])?, datum(&call.args[1])?);
        let result = match self.operator {
            Operator::Plus => numeric::add(&*left, &*right),
            Operator::Minus => numeric::sub(&*left, &*right),
            Operator::Multiply => numeric::mul(&*left, &*right),
            Operator::Divide => numeric::div(&*left, &*right),
            _ => numeric::rem(&*left, &*right),
        };
        let result = result.map_err(|cause| external(Error::data(format!("{cause}; cast to double first"))))?;
        if let (Some(divisors), is_scalar) = (right.get().0.as_primitive_opt::<Float64Type>(), right.get().1)
            && divisors.values().contains(&0.0)
            && (0..result.len())
                .any(|row| result.is_valid(row) && divisors.value(if is_scalar { 0 } else { row }) == 0.0)
        {
            return Err(external(Error::data("division by zero; use nullif(divisor, 0) to get null instead")));
        }
        match call.args.as_slice() {
            [ColumnarValue::Scalar(_), ColumnarValue::Scalar(_)] if !result.is_empty() => {
                datafusion::common::ScalarValue::try_from_array(&result, 0).map(ColumnarValue::Scalar)
            }
            _ => Ok(ColumnarValue::Array(result)),
        }
    }
}
