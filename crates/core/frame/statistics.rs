//! Summaries of columns.

use arrow::datatypes::{DataType, Field};
use tindra_kernels::columns::quantiles;
use tindra_kernels::moments::{Moments, Order};
use tindra_model::param::{Param, Rule};
use tindra_model::vector::numbers;
use tindra_model::{Error, ErrorKind, Result, schema};

use super::{DataFrame, column};
use crate::expr::{col, count, function, max, min};

impl DataFrame {
    /// The values of a column of numbers that are neither null nor NaN.
    fn present(&self, name: &str) -> Result<Vec<f64>> {
        schema::find_numbers(&self.schema(), name)?;
        let mut present = vec![];
        for batch in self.select([name])?.collect()? {
            present.extend(numbers(batch.column(0))?.iter().filter(|value| !value.is_nan()));
        }
        Ok(present)
    }

    /// For each probability, the smallest value that at least that share of the values do not exceed. It is exact and
    /// ignores null and NaN; the column must fit in memory.
    pub fn quantiles(&self, column: &str, probabilities: &[f64]) -> Result<Vec<f64>> {
        Rule::Between(0.0, 1.0).check("a probability", &probabilities.to_vec().to_json())?;
        quantiles(&mut self.present(column)?, probabilities).ok_or_else(|| {
            Error::new(ErrorKind::Undefined, format!("column {column:?} has no values, and so no quantiles"))
        })
    }

    /// Pearson's correlation of two columns, over the rows that have both.
    pub fn corr(&self, first: &str, second: &str) -> Result<f64> {
        let names = [first, second];
        names.iter().try_for_each(|name| schema::find_numbers(&self.schema(), name).map(drop))?;
        let correlation = function("corr", names.map(|name| col(name).cast(DataType::Float64))).alias("corr");
        let found = self.drop_nulls_in(names)?.select([correlation])?.values::<Option<f64>>("corr")?;
        found.into_iter().flatten().find(|value| value.is_finite()).ok_or_else(|| {
            Error::new(
                ErrorKind::Undefined,
                format!("{first:?} and {second:?} have no correlation: one does not vary or is not finite"),
            )
        })
    }

    /// The count, mean, sample standard deviation, minimum and maximum of each column of numbers, text or dates,
    /// in rows named by the column `summary`. Null and NaN do not count.
    pub fn describe(&self) -> Result<Self> {
        self.summarise(&[])
    }

    /// The same with the quartiles, as [`Self::quantiles`] finds them.
    pub fn summary(&self) -> Result<Self> {
        self.summarise(&[0.25, 0.5, 0.75])
    }

    fn summarise(&self, shares: &[f64]) -> Result<Self> {
        let (frame, fields) = (self.stable(), self.schema());
        let quartiles = shares.iter().map(|share| format!("{}%", 100.0 * share));
        let labels =
            ["count", "mean", "stddev", "min"].map(String::from).into_iter().chain(quartiles).chain(["max".into()]);
        let title =
            if fields.field_with_name("summary").is_ok() { self.unused_name("summary") } else { "summary".into() };
        let mut columns = vec![(title, column(labels))];
        for field in fields.fields() {
            if field.data_type().is_numeric() {
                columns.push((field.name().clone(), column(frame.summarise_numbers(field, shares)?)));
            } else if schema::is_text(field.data_type()) || field.data_type().is_temporal() {
                columns.push((field.name().clone(), column(frame.summarise_others(field, shares)?)));
            }
        }
        self.session.from_columns(columns)
    }

    fn summarise_numbers(&self, field: &Field, shares: &[f64]) -> Result<Vec<Option<f64>>> {
        let (mut values, mut moments) = (self.present(field.name())?, Moments::new(Order::Variances));
        moments.add(&[&values], None);
        let stddev = (values.len() > 1).then(|| (moments.variance(0) * moments.sample_correction()).sqrt());
        let head = [Some(values.len() as f64), (!values.is_empty()).then(|| moments.mean(0)), stddev];
        let found = quantiles(&mut values, &[&[0.0], shares, &[1.0]].concat()).unwrap_or_default();
        Ok(head.into_iter().chain((0..shares.len() + 2).map(|nth| found.get(nth).copied())).collect())
    }

    fn summarise_others(&self, field: &Field, shares: &[f64]) -> Result<Vec<Option<String>>> {
        let name = field.name();
        let texts = [count(name).alias("0"), min(name).alias("1"), max(name).alias("2")]
            .map(|value| value.cast(DataType::Utf8));
        let row = self.select(texts)?.cache();
        let [count, min, max] = ["0", "1", "2"].map(|position| row.values::<Option<String>>(position));
        Ok([count?, vec![None; 2], min?, vec![None; shares.len()], max?].concat())
    }
}
