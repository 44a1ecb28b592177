//! The best items for users, and the best users for items.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use tindra_core::{DataFrame, MakeSteps, Session, column};
use tindra_model::format::SavedStage;
use tindra_model::recommendation::{ALS, ALSModel, read_ids};
use tindra_model::{Load, Model, Result, Step};

/// The ids in a partition of recommendations, each of which is compared with the whole other side.
const RECOMMENDED_IDS: usize = 2048;

/// The best matches of an [`ALSModel`], as lazy frames. Each row has an id and `recommendations`: a list of the other
/// side's ids with their predicted `rating`, the best first. As in Spark, what a user has rated is not left out.
pub trait Recommend {
    /// The `count` best items for every user.
    fn recommend_for_all_users(&self, session: &Session, count: usize) -> Result<DataFrame>;
    /// The `count` best users for every item.
    fn recommend_for_all_items(&self, session: &Session, count: usize) -> Result<DataFrame>;
    /// The `count` best items for each distinct user of a frame whom the fit saw.
    fn recommend_for_user_subset(&self, users: &DataFrame, count: usize) -> Result<DataFrame>;
    /// The `count` best users for each distinct item of a frame that the fit saw.
    fn recommend_for_item_subset(&self, items: &DataFrame, count: usize) -> Result<DataFrame>;
}

#[derive(Serialize, Deserialize)]
struct Recommending {
    model: SavedStage,
    for_users: bool,
    count: usize,
}

impl MakeSteps for Recommending {
    fn steps(self: Arc<Self>, _: &Schema) -> Result<Vec<Step>> {
        Ok(vec![ALSModel::from_saved(&self.model)?.recommending(self.for_users, self.count)])
    }
}

fn recommend(
    model: &ALSModel,
    for_users: bool,
    session: &Session,
    subset: Option<&DataFrame>,
    count: usize,
) -> Result<DataFrame> {
    let ALS { user_col, item_col, .. } = model.estimator();
    let (name, all) = if for_users { (user_col, model.user_factors().0) } else { (item_col, model.item_factors().0) };
    let mut ids = all.to_vec();
    if let Some(subset) = subset {
        let mut wanted = HashSet::default();
        for batch in subset.select([name])?.batches()? {
            wanted.extend(read_ids(batch?.column(0), name)?.iter().flatten());
        }
        ids.retain(|id| wanted.contains(id));
    }
    let batch = |ids: &[i64]| RecordBatch::try_from_iter([(name, column(ids.iter().copied()))]);
    let partitions = ids.chunks(RECOMMENDED_IDS).map(|ids| Ok(vec![batch(ids)?])).collect::<Result<_>>()?;
    let again = || Ok(Arc::new(Recommending { model: model.to_saved()?, for_users, count }));
    session.from_partitions(batch(&[])?.schema(), partitions)?.apply_made(
        "recommend",
        vec![model.recommending(for_users, count)],
        again,
    )
}

impl Recommend for ALSModel {
    fn recommend_for_all_users(&self, session: &Session, count: usize) -> Result<DataFrame> {
        recommend(self, true, session, None, count)
    }

    fn recommend_for_all_items(&self, session: &Session, count: usize) -> Result<DataFrame> {
        recommend(self, false, session, None, count)
    }

    fn recommend_for_user_subset(&self, users: &DataFrame, count: usize) -> Result<DataFrame> {
        recommend(self, true, users.session(), Some(users), count)
    }

    fn recommend_for_item_subset(&self, items: &DataFrame, count: usize) -> Result<DataFrame> {
        recommend(self, false, items.session(), Some(items), count)
    }
}

tindra_core::register! { steps: Recommending; }
