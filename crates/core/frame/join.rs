//! Joins.

use std::sync::Arc;

use datafusion::common::{Column, TableReference};
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::logical_expr::{self as df, LogicalPlanBuilder};
use tindra_model::{Error, Result, schema};

use super::DataFrame;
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
        let side = |side: &str, name: &str| df::Expr::Column(Column::new(Some(TableReference::bare(side)), name));
        let aliased =
            |frame: &Self, side: &str| LogicalPlanBuilder::new_from_arc(frame.plan.logical.clone()).alias(side);
        let kind = match how {
            JoinType::Inner => df::JoinType::Inner,
            JoinType::Left => df::JoinType::Left,
            JoinType::Right => df::JoinType::Right,
            JoinType::Full => df::JoinType::Full,
            JoinType::Semi => df::JoinType::LeftSemi,
            JoinType::Anti => df::JoinType::LeftAnti,
        };
        let matching = keys.iter().map(|key| side("left", key).eq(side("right", key)));
        let joined = aliased(self, "left")
            .and_then(|left| left.join_on(aliased(right, "right")?.build()?, kind, matching)?.build());

        let key = |key: &String| match how {
            JoinType::Right => side("right", key).alias(key),
            JoinType::Full => coalesce(vec![side("left", key), side("right", key)]).alias(key),
            _ => side("left", key).alias(key),
        };
        let others = |frame: &Self| frame.columns().into_iter().filter(|name| !keys.contains(name)).collect::<Vec<_>>();
        let (left_names, right_names) = (others(self), others(right));
        let mut columns: Vec<df::Expr> = keys.iter().map(key).collect();
        columns.extend(left_names.iter().map(|name| side("left", name).alias(name)));
        for name in right_names.iter().filter(|_| !matches!(how, JoinType::Semi | JoinType::Anti)) {
            let mut unique = name.clone();
            while left_names.contains(&unique)
                || unique != *name && (right_names.contains(&unique) || keys.contains(&unique))
            {
                unique += "_right";
            }
            columns.push(side("right", name).alias(unique));
        }
        self.project(Arc::new(joined.engine()?), columns)
    }
}
