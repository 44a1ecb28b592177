//! Recommendations from ratings.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, ListArray, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Fields, Int64Type, Schema};
use foldhash::HashMap;
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};
use tindra_kernels::factors::Factors;

use crate::param::ParamMap;
use crate::step::twice;
use crate::vector::{number_array, numbers};
use crate::{Datum, Error, Fitted, Learned, Result, Step, Task, schema};

crate::choices! {
    /// What an [`ALSModel`] does with a user or an item that the fit did not see.
    pub enum ColdStart {
        /// Predict NaN.
        Nan = "nan",
        /// Drop the row.
        Drop = "drop",
    }
}

crate::params! {
    /// Factors a matrix of ratings by alternating least squares. Each penalty is scaled by the number of ratings, as
    /// in Spark. Ids are whole numbers; a `StringIndexer` makes them from text.
    pub struct ALS {
        /// The column of user ids.
        user_col: String = "user", Named;
        /// The column of item ids.
        item_col: String = "item", Named;
        /// The column of ratings. If `None`, every rating is 1.
        rating_col: Option<String> = "rating", Named;
        /// The column to add.
        prediction_col: String = "prediction", Named;
        /// The number of factors.
        rank: usize = 10, Between(1.0, 2000.0);
        /// The number of rounds.
        max_iter: usize = 10;
        /// The strength of the penalty.
        reg_param: f64 = 0.1, AtLeast(0.0);
        /// Whether a rating is a strength of evidence that the user likes the item, and no rating weak evidence against.
        implicit_prefs: bool = false;
        /// With `implicit_prefs`, the confidence that one unit of a rating adds.
        alpha: f64 = 1.0, AtLeast(0.0);
        /// Whether factors must be 0 or more.
        nonnegative: bool = false;
        /// What the model does with a user or an item that the fit did not see.
        cold_start_strategy: ColdStart = ColdStart::Nan;
        /// The seed of the first factors.
        seed: u64 = 0;
    }
}

impl ALS {
    /// With the default parameters.
    pub fn new() -> Self {
        Self::default()
    }
}

/// The users, or the items.
#[derive(Debug, Serialize, Deserialize)]
pub struct Side {
    /// Their ids, ascending.
    pub ids: Vec<i64>,
    /// The factors of each, one after another.
    pub factors: Vec<f32>,
}

/// What an [`ALS`] learnt.
#[derive(Debug, Serialize, Deserialize)]
pub struct ALSState {
    /// The users.
    pub users: Side,
    /// The items.
    pub items: Side,
}

/// A column of ids, which must be whole numbers or null.
pub fn read_ids(array: &dyn Array, name: &str) -> Result<Int64Array> {
    let ids = cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().clone();
    if !array.data_type().is_signed_integer() {
        let (values, nulls) = (numbers(array)?, array.logical_nulls());
        let is_wrong = |&row: &usize| {
            nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) && (ids.is_null(row) || values[row].fract() != 0.0)
        };
        if let Some(row) = (0..array.len()).find(is_wrong) {
            return Err(Error::data(format!(
                "column {name:?} has {}, but ids must be whole numbers; index it with a StringIndexer",
                values[row]
            )));
        }
    }
    Ok(ids)
}

/// A side, ready to score.
struct Known {
    column: String,
    places: HashMap<i64, usize>,
    factors: Factors,
}

impl Known {
    fn new(column: &str, side: &Side, rank: usize) -> Self {
        Self {
            column: column.into(),
            places: side.ids.iter().copied().zip(0..).collect(),
            factors: Factors::new(rank, &side.factors),
        }
    }

    fn find(&self, array: &ArrayRef) -> Result<Vec<Option<usize>>> {
        Ok(read_ids(array, &self.column)?.iter().map(|id| self.places.get(&id?).copied()).collect())
    }
}

/// A fitted [`ALS`].
pub type ALSModel = Fitted<ALS>;

impl ALSModel {
    fn factors_of<'a>(&self, side: &'a Side) -> (&'a [i64], ArrayView2<'a, f32>) {
        (
            &side.ids,
            ArrayView2::from_shape((side.ids.len(), self.estimator().rank), &side.factors)
                .expect("each id has its factors"),
        )
    }

    /// The users' ids, and a row of factors for each.
    pub fn user_factors(&self) -> (&[i64], ArrayView2<'_, f32>) {
        self.factors_of(&self.state().users)
    }

    /// The items' ids, and a row of factors for each.
    pub fn item_factors(&self) -> (&[i64], ArrayView2<'_, f32>) {
        self.factors_of(&self.state().items)
    }

    /// A step that adds the `count` best `recommendations` for a column of users, or of items, that the fit saw.
    pub fn recommending(&self, for_users: bool, count: usize) -> Step {
        let (ALS { user_col, item_col, rank, .. }, ALSState { users, items }) = (self.estimator(), self.state());
        let [(column, own), (other_column, others)] =
            if for_users { [(user_col, users), (item_col, items)] } else { [(item_col, items), (user_col, users)] };
        let (known, across, ids) =
            (Known::new(column, own, *rank), Factors::new(*rank, &others.factors).across(), others.ids.clone());
        let parts = Fields::from(vec![Field::new(other_column, DataType::Int64, true), schema::number_field("rating")]);
        let item = Arc::new(Field::new_list_field(DataType::Struct(parts.clone()), true));
        Step::column(vec![column.clone()], Field::new_list("recommendations", item.clone(), true), move |inputs| {
            let chosen: Vec<usize> = known.find(&inputs[0])?.into_iter().flatten().collect();
            let best = known.factors.best(&chosen, &across, count);
            let (found, ratings): (Vec<i64>, Vec<f64>) =
                best.iter().flatten().map(|&(other, rating)| (ids[other as usize], f64::from(rating))).unzip();
            let pairs = StructArray::try_new(
                parts.clone(),
                vec![Arc::new(Int64Array::from(found)), number_array(ratings)],
                None,
            )?;
            Ok(Arc::new(ListArray::try_new(
                item.clone(),
                OffsetBuffer::from_lengths(best.iter().map(Vec::len)),
                Arc::new(pairs),
                None,
            )?))
        })
    }
}

impl Learned for ALS {
    const MODEL_NAME: &'static str = "ALSModel";
    const TASK: Option<Task> = Some(Task::Regression);
    type State = ALSState;

    fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
        [&self.user_col, &self.item_col]
            .into_iter()
            .try_for_each(|name| schema::find_numbers(input, name).map(drop))?;
        Ok(vec![schema::number_field(&self.prediction_col)])
    }

    fn is_sound(&self, state: &ALSState) -> bool {
        [&state.users, &state.items].iter().all(|side| side.factors.len() == side.ids.len() * self.rank)
    }

    fn steps(&self, state: &Arc<ALSState>, input: &Schema) -> Result<Vec<Step>> {
        let inputs = vec![self.user_col.clone(), self.item_col.clone()];
        let (all, one) = twice([
            Known::new(&self.user_col, &state.users, self.rank),
            Known::new(&self.item_col, &state.items, self.rank),
        ]);
        let rate = |[users, items]: &[Known; 2], pair: Option<(usize, usize)>| {
            pair.map_or(f64::NAN, |(user, item)| users.factors.product(user, &items.factors, item).into())
        };
        let (pairs, kept) = twice(move |inputs: &[ArrayRef]| -> Result<Vec<f64>> {
            Ok(all[0]
                .find(&inputs[0])?
                .into_iter()
                .zip(all[1].find(&inputs[1])?)
                .map(|(user, item)| rate(&all, user.zip(item)))
                .collect())
        });
        let predict =
            Step::column(inputs.clone(), self.outputs(input)?.remove(0), move |inputs| pairs(inputs).map(number_array));
        let predict = predict.with_shortcut(move |inputs| match inputs {
            [Datum::Integer(user), Datum::Integer(item)] => {
                Some(rate(&one, one[0].places.get(user).copied().zip(one[1].places.get(item).copied())).into())
            }
            _ => None,
        });
        let drop_cold = Step::filter(inputs, move |inputs| {
            Ok(Arc::new(kept(inputs)?.iter().map(|rating| !rating.is_nan()).collect::<BooleanArray>()))
        });
        Ok(if self.cold_start_strategy == ColdStart::Drop { vec![drop_cold, predict] } else { vec![predict] })
    }

    fn attributes(&self, state: &ALSState) -> ParamMap {
        crate::attributes! { num_users: state.users.ids.len(), num_items: state.items.ids.len() }
    }
}
