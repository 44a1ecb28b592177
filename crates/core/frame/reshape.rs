//! Transformations that stack, thin or spread rows.

use arrow::datatypes::DataType;
use datafusion::common::{Column, UnnestOptions};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;
use tindra_model::{Error, Result, names, schema};

use super::DataFrame;
use crate::expr::{Expr, Operand, Window, col, in_sql, row_number};
use crate::plan::EngineResult;

impl DataFrame {
    /// The rows of this frame and then those of `other`, with columns matched by position.
    pub fn union(&self, other: &Self) -> Result<Self> {
        let (ours, theirs) = (self.schema(), other.schema());
        if ours.fields().len() != theirs.fields().len() {
            let (ours, theirs) = (names::list(&self.columns()), names::list(&other.columns()));
            return Err(Error::schema(format!(
                "a union needs as many columns on each side, but has {ours} and {theirs}"
            )));
        }
        let mut aligned = [vec![], vec![]];
        for (ours, theirs) in ours.fields().iter().zip(theirs.fields()) {
            let (name, types) = (ours.name(), [ours.data_type(), theirs.data_type()]);
            if schema::is_text(types[0]) != schema::is_text(types[1]) && !types.contains(&&DataType::Null) {
                return Err(Error::schema(format!(
                    "in a union, column {name:?} is {} on one side and {} on the other; cast one",
                    types[0], types[1]
                )));
            }
            if matches!((schema::levels(ours), schema::levels(theirs)), (Some(ours), Some(theirs)) if ours != theirs) {
                return Err(Error::schema(format!(
                    "in a union, the indices of column {name:?} stand for different labels; index it after the union"
                )));
            }
            aligned[0].push(col(name));
            aligned[1].push(col(theirs.name()).alias(name));
        }
        let [ours, theirs] = aligned;
        let second = LogicalPlan::clone(&other.select(theirs)?.plan.logical);
        let stacked = self.select(ours)?.extend(|plan| plan.union(second))?;
        Self::new(
            &self.session,
            TypeCoercion::new().analyze(LogicalPlan::clone(&stacked.plan.logical), &Default::default()).engine()?,
        )
    }

    /// The rows of this frame and then those of `other`, with columns matched by name. With `allow_missing`,
    /// a column that one side lacks is null there.
    pub fn union_by_name(&self, other: &Self, allow_missing: bool) -> Result<Self> {
        let mut all = self.columns();
        all.extend(other.columns().into_iter().filter(|name| self.scope().column(name).is_err()));
        let complete = |frame: &Self| {
            let column = |name: &String| match frame.scope().column(name) {
                Err(_) if allow_missing => in_sql(name.clone(), "NULL".into(), vec![]),
                _ => col(name),
            };
            frame.select(all.iter().map(column)).map_err(|error| error.context("in a union by name"))
        };
        complete(self)?.union(&complete(other)?)
    }

    /// Each different row once.
    pub fn distinct(&self) -> Result<Self> {
        self.extend(|plan| plan.distinct())
    }

    /// The first of the rows that agree in these columns, in their order.
    pub fn drop_duplicates<S: AsRef<str>>(&self, columns: impl IntoIterator<Item = S>) -> Result<Self> {
        let (row, nth) = (self.unused_name("row"), self.unused_name("nth"));
        let keys = Window::new().partition_by(columns.into_iter().map(|name| col(name.as_ref()))).order_by([&row]);
        let numbered = self.with_row_index(&row)?.with_column(&nth, row_number().over(&keys))?;
        numbered.filter(col(&nth).eq(1))?.sort([&row])?.drop([row, nth])
    }

    /// One row for each item of a column of lists. A row whose list is empty or null is dropped.
    pub fn explode(&self, column: &str) -> Result<Self> {
        self.unnest(column, UnnestOptions::new().with_preserve_nulls(false))
    }

    /// The same, but a row whose list is empty or null stays, with a null.
    pub fn explode_outer(&self, column: &str) -> Result<Self> {
        self.list_column(column)?;
        let filled = in_sql(column.into(), "CASE WHEN size(_0) > 0 THEN _0 END".into(), vec![col(column)]);
        self.with_column(column, filled)?.unnest(column, UnnestOptions::new().with_preserve_nulls(true))
    }

    fn list_column(&self, name: &str) -> Result<Column> {
        let columns = self.schema();
        let field = schema::find(&columns, name)?;
        if !field.data_type().is_list() {
            return Err(schema::wrong_type(field, "lists"));
        }
        Ok(Column::from(self.scope().schema.qualified_field(columns.index_of(name)?)))
    }

    fn unnest(&self, name: &str, options: UnnestOptions) -> Result<Self> {
        let column = self.list_column(name)?;
        self.extend(|plan| plan.unnest_column_with_options(column, options))
    }

    /// Replaces null and NaN by `value` in every column of its kind: numbers, text or booleans.
    pub fn fill_nulls(&self, value: impl Operand) -> Result<Self> {
        let value = value.into_operand();
        let kind = |data_type: &DataType| {
            (data_type.is_numeric(), schema::is_text(data_type), *data_type == DataType::Boolean)
        };
        let (wanted, columns) = (kind(self.select([value.clone()])?.schema().field(0).data_type()), self.schema());
        self.fill_nulls_in(
            columns.fields().iter().filter(|field| kind(field.data_type()) == wanted).map(|field| field.name()),
            value,
        )
    }

    /// Replaces null and NaN by `value` in these columns. A fraction turns a column of integers into doubles.
    pub fn fill_nulls_in<S: AsRef<str>>(
        &self,
        columns: impl IntoIterator<Item = S>,
        value: impl Operand,
    ) -> Result<Self> {
        let (value, fields) = (value.into_operand(), self.schema());
        let mut all: Vec<Expr> = self.columns().into_iter().map(col).collect();
        for name in columns {
            let name = name.as_ref();
            let text = match schema::find(&fields, name)?.data_type().is_floating() {
                true => "CASE WHEN NOT isnan(_0) THEN _0 ELSE _1 END",
                false => "coalesce(_0, _1)",
            };
            all[fields.index_of(name)?] = in_sql(name.into(), text.into(), vec![col(name), value.clone()]);
        }
        self.select(all)
    }
}
