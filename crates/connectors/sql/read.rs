//! A table or a query as a source. Each partition is one statement on a connection of its own.

use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Int64Type, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use tindra_core::ReadOptions;
use tindra_core::connect::{External, Produced, Reader, Wanted};
use tindra_model::{Error, Result, schema};

use super::cells::{Cell, carried, cell};
use super::{Column, Connection, name_parts, schema_of};
use crate::address::Address;
use crate::filter::{Language, Test};

const DEFAULT_PARTITIONS: usize = 8;

pub struct Table<C> {
    address: Address,
    /// What follows `FROM`.
    from: String,
    columns: Vec<Column>,
    schema: SchemaRef,
    /// The condition of each partition, unless there is only one.
    ranges: Vec<String>,
    connection: PhantomData<fn() -> C>,
}

/// The first value as a constant.
fn constant<C: Connection>(values: &ArrayRef) -> Option<String> {
    let kind = values.data_type();
    match cell(&carried(values).ok().filter(|_| !kind.is_nested())?, 0) {
        Cell::Integer(flag) if *kind == DataType::Boolean => Some((flag == 1).to_string()),
        Cell::Integer(value) => Some(value.to_string()),
        Cell::Float(value) => value.is_finite().then(|| format!("{value:e}")),
        Cell::Text(value) if kind.is_numeric() => Some(value.into()),
        // Servers differ on years before 1 and after 9999.
        Cell::Text(value) if kind.is_temporal() => {
            (!value.starts_with(['+', '-']) && !value.starts_with("0000")).then(|| C::text(value))
        }
        // The column's character set may lack others.
        Cell::Text(value) if value.is_ascii() && !value.contains('\0') => Some(C::text(value)),
        _ => None,
    }
}

impl<C: Connection> Table<C> {
    pub fn open(address: &Address, options: &ReadOptions) -> Result<Self> {
        let from = match (&address.table, &options.query) {
            (Some(_), Some(_)) => return Err(Error::parameter("give a table after # or the option query, not both")),
            // The query may end in a comment.
            (_, Some(query)) => {
                format!("({}\n) AS query_rows", query.trim_end_matches(|end: char| end == ';' || end.is_whitespace()))
            }
            _ => C::qualified(&name_parts(address.table()?)?),
        };
        let mut connection = C::open(&address.url, false)?;
        let columns = connection.columns(&from)?;
        let schema = Arc::new(schema_of(&columns));
        let mut table =
            Self { address: address.clone(), from, columns, schema, ranges: vec![], connection: PhantomData };
        match (&options.partition_column, options.num_partitions) {
            (Some(column), count) => {
                table.ranges = table.cut(&mut connection, column, count.unwrap_or(DEFAULT_PARTITIONS))?
            }
            (None, Some(_)) => return Err(Error::parameter("num_partitions needs the option partition_column")),
            (None, None) => {}
        }
        Ok(table)
    }

    /// Even ranges between the least value and the greatest. The outer ones are open, and the first has the nulls.
    fn cut(&self, connection: &mut C, name: &str, count: usize) -> Result<Vec<String>> {
        let field = schema::find(&self.schema, name)?;
        let (Column { value, is_comparable, .. }, kind) =
            (&self.columns[self.schema.index_of(name)?], field.data_type());
        if !is_comparable || !kind.is_numeric() && !matches!(kind, DataType::Date32 | DataType::Timestamp(..)) {
            return Err(Error::schema(format!(
                "the database cannot cut column {name:?} into ranges; choose one of integers"
            )));
        }
        let ends = connection
            .fetch(&format!("SELECT min({value}), max({value}) FROM {}", self.from), vec![field.clone(); 2])?;
        if ends.column(0).is_null(0) {
            return Ok(vec![]);
        }
        let bounds: ArrayRef = if kind.is_temporal() || kind.is_signed_integer() {
            let end = |nth| {
                Ok::<_, Error>(i128::from(
                    cast(ends.column(nth), &DataType::Int64)?.as_primitive::<Int64Type>().value(0),
                ))
            };
            let (low, high) = (end(0)?, end(1)?);
            Arc::new(Int64Array::from_iter_values(
                (1..count as i128).map(|nth| (low + (high + 1 - low) * nth / count as i128) as i64),
            ))
        } else {
            let end = |nth| {
                Ok::<_, Error>(cast(ends.column(nth), &DataType::Float64)?.as_primitive::<Float64Type>().value(0))
            };
            let (low, high) = (end(0)?, end(1)?);
            Arc::new(Float64Array::from_iter_values(
                (1..count).map(|nth| low + (high - low) * nth as f64 / count as f64),
            ))
        };
        let bounds = cast(&bounds, kind)?;
        let mut bounds: Vec<String> =
            (0..bounds.len()).filter_map(|row| constant::<C>(&bounds.slice(row, 1))).collect();
        bounds.dedup();
        let first = bounds.first().map(|high| format!("({value} < {high} OR {value} IS NULL)"));
        let inner = bounds.windows(2).map(|pair| format!("{value} >= {} AND {value} < {}", pair[0], pair[1]));
        Ok(first.into_iter().chain(inner).chain(bounds.last().map(|low| format!("{value} >= {low}"))).collect())
    }
}

impl<C: Connection> Language for Table<C> {
    type Condition = String;

    fn test(&self, column: &str, test: Test) -> Option<String> {
        let Column { field, value, .. } =
            self.columns.iter().find(|found| found.field.name() == column && found.is_comparable)?;
        match test {
            // A collation may order text otherwise, and may find more of it equal.
            Test::Compare(operator, _) if *field.data_type() == DataType::Utf8 && operator != Operator::Eq => None,
            // A number that is neither 0 nor 1 must arrive, to be refused.
            Test::Compare(Operator::Eq, ScalarValue::Boolean(Some(true))) => Some(format!("{value} <> false")),
            Test::Compare(operator, other) => {
                Some(format!("{value} {operator} {}", constant::<C>(&other.to_array().ok()?)?))
            }
            // Empty text in SQLite's other columns arrives as null.
            Test::IsNull if C::FEATURE == "sqlite" => Some(format!("({value} IS NULL OR {value} = '')")),
            Test::IsNull => Some(format!("{value} IS NULL")),
            Test::IsNotNull => Some(format!("{value} IS NOT NULL")),
        }
    }

    fn join(&self, operator: Operator, parts: Vec<String>) -> String {
        format!("({})", parts.join(&format!(" {operator} ")))
    }
}

impl<C: Connection> External for Table<C> {
    fn describe(&self) -> String {
        self.address.shown()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn partitions(&self) -> Result<usize> {
        Ok(self.ranges.len().max(1))
    }

    fn scan(self: Arc<Self>, columns: Vec<usize>, wanted: &Wanted) -> Result<Reader> {
        let (schema, filter) = (Arc::new(self.schema.project(&columns)?), self.all(&wanted.filters));
        let values = Vec::from_iter(columns.iter().map(|&column| self.columns[column].value.as_str())).join(", ");
        let select = format!("SELECT {} FROM {}", if columns.is_empty() { "1" } else { &values }, self.from);
        let limit = wanted.limit.map(|rows| format!(" LIMIT {}", rows.min(i64::MAX as usize))).unwrap_or_default();
        Ok(Arc::new(move |partition| {
            let conditions =
                Vec::from_iter(self.ranges.get(partition).into_iter().chain(&filter).cloned()).join(" AND ");
            let query = format!("{select}{}{conditions}{limit}", if conditions.is_empty() { "" } else { " WHERE " });
            let (address, schema) = (self.address.clone(), schema.clone());
            tracing::debug!("{}: {query}", address.shown());
            Ok(Box::new(Produced::by(move |send| {
                let read =
                    C::open(&address.url, false).and_then(|mut connection| connection.read(&query, &schema, send));
                read.map_err(|error| error.context(address.shown()))
            })?))
        }))
    }

    fn is_live(&self) -> bool {
        true
    }
}
