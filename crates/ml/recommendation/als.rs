//! Alternating least squares. The ratings are arranged twice, by user and by item. Each half of a round is then one
//! pass, which takes one side's factors to every block and brings back the other's.

use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::Schema;
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Layout, Partition, Pass, Prepare, Prepared, Reduce, Refine, Shuffle};
use tindra_kernels::factors::{Factors, Objective, Ratings};
use tindra_kernels::random::{Purpose, Stream};
use tindra_model::recommendation::{ALS, ALSModel, ALSState, Side, read_ids};
use tindra_model::vector::finite_numbers;
use tindra_model::{Error, Result};

use crate::Estimator;
use crate::examples::{no_rows, output_schema};

/// The ratings in a block, if that gives from 16 to 4,096 blocks.
const BLOCK_RATINGS: usize = 1 << 18;

/// A user, an item and a rating.
type Triple<Id> = ([Id; 2], f32);

/// Reads the columns of users, items and perhaps ratings, which have these names.
#[derive(Serialize, Deserialize)]
struct Read(Vec<String>);

impl Layout for Read {
    type Block = Vec<Triple<i64>>;

    fn bytes(block: &Self::Block) -> usize {
        size_of_val(&block[..])
    }
}

impl Prepare for Read {
    fn prepare(&self, batches: &mut dyn Iterator<Item = Result<RecordBatch>>) -> Result<Self::Block> {
        let mut triples = vec![];
        for batch in batches {
            let batch = batch?;
            let ids = |side: usize| match read_ids(batch.column(side), &self.0[side])? {
                ids if ids.null_count() > 0 => {
                    Err(Error::data(format!("column {:?} has a null; drop those rows first", self.0[side])))
                }
                ids => Ok(ids),
            };
            let (users, items) = (ids(0)?, ids(1)?);
            let ratings = self.0.get(2).map(|name| finite_numbers(batch.column(2), "rating", name)).transpose()?;
            let rating = |row: usize| ratings.as_ref().map_or(1.0, |ratings| ratings[row] as f32);
            triples.extend((0..batch.num_rows()).map(|row| ([users.value(row), items.value(row)], rating(row))));
        }
        Ok(triples)
    }
}

#[derive(Serialize, Deserialize)]
struct DistinctIds;

impl Reduce for DistinctIds {
    type Output = [HashSet<i64>; 2];

    fn zero(&self) -> Self::Output {
        Default::default()
    }

    fn merge(&self, ids: &mut Self::Output, later: Self::Output) -> Result<()> {
        ids.iter_mut().zip(later).for_each(|(ours, theirs)| ours.extend(theirs));
        Ok(())
    }
}

impl Pass for DistinctIds {
    type Block = Vec<Triple<i64>>;
    type Scratch = ();
    const ANY_ORDER: bool = true;

    fn add(&self, ids: &mut Self::Output, block: &Self::Block, _: Partition, _: &mut ()) -> Result<()> {
        for (side, ids) in ids.iter_mut().enumerate() {
            block.iter().for_each(|(pair, _)| _ = ids.insert(pair[side]));
        }
        Ok(())
    }
}

/// Replaces each id by its place.
#[derive(Serialize, Deserialize)]
struct Number([HashMap<i64, u32>; 2]);

impl Layout for Number {
    type Block = Vec<Triple<u32>>;

    fn bytes(block: &Self::Block) -> usize {
        size_of_val(&block[..])
    }
}

impl Refine for Number {
    type Input = Vec<Triple<i64>>;

    fn refine(&self, block: Self::Input, _: Partition) -> Result<Self::Block> {
        Ok(block.iter().map(|([user, item], rating)| ([self.0[0][user], self.0[1][item]], *rating)).collect())
    }
}

/// Deals the `owners` of one side to the blocks in turn, which spreads the busy ones.
#[derive(Serialize, Deserialize)]
struct Arrange {
    side: usize,
    owners: usize,
    blocks: usize,
}

impl Layout for Arrange {
    type Block = Ratings;

    fn bytes(block: &Ratings) -> usize {
        8 * (block.offsets.len() + block.entries.len())
    }
}

impl Shuffle for Arrange {
    type Input = Vec<Triple<u32>>;
    /// The owner's place in its block, the other party and the rating.
    type Item = (u32, u32, f32);

    fn blocks(&self) -> usize {
        self.blocks
    }

    fn split(&self, triples: &Self::Input) -> Vec<Vec<Self::Item>> {
        let (mut pieces, blocks) = (vec![vec![]; self.blocks], self.blocks as u32);
        for (pair, rating) in triples {
            pieces[(pair[self.side] % blocks) as usize].push((pair[self.side] / blocks, pair[1 - self.side], *rating));
        }
        pieces
    }

    fn join(&self, index: usize, pieces: Vec<Vec<Self::Item>>) -> Ratings {
        let mut offsets = vec![0; (index..self.owners).step_by(self.blocks).len() + 1];
        pieces.iter().flatten().for_each(|&(owner, ..)| offsets[owner as usize + 1] += 1);
        (1..offsets.len()).for_each(|owner| offsets[owner] += offsets[owner - 1]);
        let (mut entries, mut next) = (vec![(0, 0.0); offsets[offsets.len() - 1]], offsets.clone());
        for &(owner, other, rating) in pieces.iter().flatten() {
            entries[next[owner as usize]] = (other, rating);
            next[owner as usize] += 1;
        }
        Ratings { offsets, entries }
    }
}

#[derive(Serialize, Deserialize)]
struct Solve {
    fixed: Arc<Factors>,
    gram: Vec<f32>,
    objective: Objective,
}

impl Reduce for Solve {
    /// The factors of each block's owners.
    type Output = Vec<Vec<f32>>;

    fn zero(&self) -> Self::Output {
        vec![]
    }

    fn merge(&self, blocks: &mut Self::Output, later: Self::Output) -> Result<()> {
        blocks.extend(later);
        Ok(())
    }
}

impl Pass for Solve {
    type Block = Ratings;
    type Scratch = ();

    fn add(&self, blocks: &mut Self::Output, ratings: &Ratings, _: Partition, _: &mut ()) -> Result<()> {
        blocks.push(self.fixed.solve(&self.gram, ratings, self.objective));
        Ok(())
    }
}

/// Unit vectors with no negative entry, which depend on the id and not on which others there are.
fn first_factors(stage: &ALS, side: usize, ids: &[i64]) -> Factors {
    let of_id = |&id: &i64| {
        let draws = Stream::new(stage.seed, Purpose::Factors).fork(side as u64).fork(id as u64);
        let sizes = move || (0..stage.rank as u64).map(move |k| -(1.0 - draws.unit(k)).ln());
        let length = sizes().map(|size| size * size).sum::<f64>().sqrt().max(f64::MIN_POSITIVE);
        sizes().map(move |size| (size / length) as f32)
    };
    Factors::new(stage.rank, &ids.iter().flat_map(of_id).collect::<Vec<_>>())
}

fn update(stage: &ALS, ratings: &Prepared<Ratings>, own: &mut Factors, fixed: &Arc<Factors>) -> Result<()> {
    let confidence = stage.implicit_prefs.then_some(stage.alpha as f32);
    let objective = Objective { penalty: stage.reg_param as f32, confidence, nonnegative: stage.nonnegative };
    let gram = if stage.implicit_prefs { fixed.gram() } else { vec![] };
    let blocks = ratings.run(&Solve { fixed: fixed.clone(), gram, objective })?;
    for (index, block) in blocks.iter().enumerate() {
        block
            .chunks_exact(stage.rank)
            .zip((index..).step_by(blocks.len()))
            .for_each(|(factors, owner)| own.set(owner, factors));
    }
    match blocks.iter().flatten().all(|factor| factor.is_finite()) {
        true => Ok(()),
        false => Err(Error::data("the ratings are too large for single precision; rescale them first")),
    }
}

impl Estimator for ALS {
    type Model = ALSModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        output_schema(self, input, &self.rating_col)
    }

    fn train(&self, frame: &DataFrame) -> Result<ALSModel> {
        let names: Vec<String> =
            [&self.user_col, &self.item_col].into_iter().chain(&self.rating_col).cloned().collect();
        let triples = frame.select_unassembled(&names)?.prepare(Read(names))?;
        let count @ 1.. = triples.rows() as usize else { return Err(no_rows()) };
        let mut ids = triples.run(&DistinctIds)?.map(Vec::from_iter);
        ids.iter_mut().for_each(|ids| ids.sort_unstable());
        let triples = triples.refine(Number(ids.each_ref().map(|ids| ids.iter().copied().zip(0..).collect())))?;
        let arrange =
            |side: usize| Arrange { side, owners: ids[side].len(), blocks: (count / BLOCK_RATINGS).clamp(16, 4096) };
        let (by_user, by_item) = (triples.shuffle(arrange(0))?, triples.into_shuffled(arrange(1))?);

        let [mut users, mut items] = [0, 1].map(|side| Arc::new(first_factors(self, side, &ids[side])));
        let progress = frame.session().progress("ALS rounds", self.max_iter);
        for _ in 0..self.max_iter {
            update(self, &by_item, Arc::make_mut(&mut items), &users)?;
            update(self, &by_user, Arc::make_mut(&mut users), &items)?;
            progress.advance(1);
        }
        let side = |ids: Vec<i64>, factors: &Factors| Side {
            factors: (0..ids.len()).flat_map(|id| factors.row(id)).copied().collect(),
            ids,
        };
        let [user_ids, item_ids] = ids;
        Ok(ALSModel::new(self.clone(), ALSState { users: side(user_ids, &users), items: side(item_ids, &items) }))
    }
}

tindra_core::register! { prepare: Read; pass: DistinctIds, Solve; refine: Number; shuffle: Arrange; }
