//! Joins.

use std::collections::{HashMap, HashSet};

use datafusion::logical_expr as df;
use tindra_model::{Error, Result, schema};

use super::DataFrame;
use crate::expr::{Condition, Scope, coalesce, col, lit};
use crate::plan::EngineResult;

tindra_model::choices! {
    /// Which rows a join keeps.
    pub enum JoinType {
        /// Each pair that matches.
        Inner = "inner",
        /// Also the left rows that match none.
        Left = "left",
        /// Also the right rows that match none.
        Right = "right",
        /// Also the rows of either side that match none.
        Full = "full",
        /// The left rows that match some, with the left columns only.
        Semi = "semi",
        /// The left rows that match none, with the left columns only.
        Anti = "anti",
    }
}

impl DataFrame {
    /// Joins on columns that both frames have. Null matches nothing.
    ///
    /// The result has each key once, then the other left columns, then the other right ones. A right column
    /// whose name is taken gets the suffix `_right`.
    pub fn join<S: AsRef<str>>(&self, right: &Self, on: impl IntoIterator<Item = S>, how: JoinType) -> Result<Self> {
        let keys: Vec<String> = on.into_iter().map(|key| key.as_ref().into()).collect();
        if keys.is_empty() {
            return Err(Error::parameter("a join needs at least one column to match on"));
        }
        for key in &keys {
            let type_in = |frame: &Self, side: &str| {
                Ok::<_, Error>(
                    schema::find(&frame.schema(), key).map_err(|error| error.context(side))?.data_type().clone(),
                )
            };
            let (ours, theirs) = (type_in(self, "the left of the join")?, type_in(right, "the right of the join")?);
            if ours.is_numeric() && schema::is_text(&theirs) || theirs.is_numeric() && schema::is_text(&ours) {
                return Err(Error::schema(format!(
                    "the join key {key:?} is {ours} on the left but {theirs} on the right; cast one"
                )));
            }
        }
        let renamed: HashMap<String, String> =
            right.columns().into_iter().zip(right_names(&self.columns(), &right.columns())).collect();
        let pairs: Vec<(String, String)> = keys.iter().map(|key| (key.clone(), renamed[key].clone())).collect();
        let matching = pairs.iter().fold(lit(true), |all, (left, right)| all & col(left).eq(col(right)));
        let joined = self.join_where(right, matching, how)?;
        let key = |(left, right): &(String, String)| match how {
            JoinType::Right => col(right).alias(left),
            JoinType::Full => coalesce([left, right]).alias(left),
            _ => col(left),
        };
        let is_key = |name: &String| pairs.iter().any(|(left, right)| name == left || name == right);
        joined.select(pairs.iter().map(key).chain(joined.columns().into_iter().filter(|name| !is_key(name)).map(col)))
    }

    /// Joins the pairs of rows for which `condition` is true. In it and in the result, a right column whose name is
    /// taken has the suffix `_right`.
    pub fn join_where(&self, right: &Self, condition: impl Condition, how: JoinType) -> Result<Self> {
        let kind = match how {
            JoinType::Inner => df::JoinType::Inner,
            JoinType::Left => df::JoinType::Left,
            JoinType::Right => df::JoinType::Right,
            JoinType::Full => df::JoinType::Full,
            JoinType::Semi => df::JoinType::LeftSemi,
            JoinType::Anti => df::JoinType::LeftAnti,
        };
        let names = right.columns().into_iter().zip(right_names(&self.columns(), &right.columns()));
        let renamed = right.select(names.map(|(old, new)| col(old).alias(new)))?;
        // The sides get names of their own, since both may come from one source.
        let (left, right) = (self.extend(|plan| plan.alias("left"))?, renamed.extend(|plan| plan.alias("right"))?);
        let both = left.scope().schema.join(right.scope().schema).engine()?;
        let condition = condition.into_condition().resolve(Scope { schema: &both, ..self.scope() })?;
        left.extend(|plan| plan.join_on(df::LogicalPlan::clone(&right.plan.logical), kind, [condition]))
    }

    /// Every pair of rows.
    pub fn cross_join(&self, right: &Self) -> Result<Self> {
        self.join_where(right, lit(true), JoinType::Inner)
    }
}

/// The names that the right columns have in a join.
fn right_names(left: &[String], right: &[String]) -> Vec<String> {
    let mut taken: HashSet<String> = left.iter().chain(right).cloned().collect();
    let rename = |name: &String| {
        let mut unique = name.clone();
        while left.contains(name) && !taken.insert(unique.clone()) {
            unique += "_right";
        }
        unique
    };
    right.iter().map(rename).collect()
}
