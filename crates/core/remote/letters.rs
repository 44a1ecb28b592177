//! Work on numbered items, whose results come back as rows of bytes.

use std::sync::{Arc, LazyLock};

use arrow::array::{AsArray, LargeBinaryArray, RecordBatch, UInt64Array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt64Type};
use datafusion::physical_plan::ExecutionPlan;
use indexmap::IndexMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tindra_model::Result;

use super::{Output, Remote, Site, Work, wire};
use crate::engine::gather;
use crate::plan::Batches;

/// Letters are read in order of `to`, and then of `from`.
pub(crate) static LETTERS: LazyLock<SchemaRef> = LazyLock::new(|| {
    let columns = [("to", DataType::UInt64), ("from", DataType::UInt64), ("body", DataType::LargeBinary)];
    Arc::new(Schema::new(columns.map(|(name, data_type)| Field::new(name, data_type, false)).to_vec()))
});

/// A batch of bodies from one sender, each with its receiver.
pub(crate) fn letters(from: usize, bodies: &[(usize, Vec<u8>)]) -> Result<RecordBatch> {
    let to = UInt64Array::from_iter_values(bodies.iter().map(|(to, _)| *to as u64));
    let from = UInt64Array::from_value(from as u64, bodies.len());
    let bodies = LargeBinaryArray::from_iter_values(bodies.iter().map(|(_, body)| body));
    Ok(RecordBatch::try_new(LETTERS.clone(), vec![Arc::new(to), Arc::new(from), Arc::new(bodies)])?)
}

/// Each letter's receiver and body, in order. Letters that tie stay as they came.
pub(super) fn sorted(batches: &[RecordBatch]) -> Vec<(usize, &[u8])> {
    let mut all = vec![];
    for batch in batches {
        let [to, from] = [0, 1].map(|column| batch.column(column).as_primitive::<UInt64Type>());
        let bodies = batch.column(2).as_binary::<i64>();
        all.extend((0..batch.num_rows()).map(|row| (to.value(row), from.value(row), bodies.value(row))));
    }
    all.sort_by_key(|&(to, from, _)| (to, from));
    all.into_iter().map(|(to, _, body)| (to as usize, body)).collect()
}

impl Site {
    /// The numbers that a task was given.
    pub fn items(input: Batches) -> Result<Vec<usize>> {
        let mut items = vec![];
        for batch in input {
            items.extend(batch?.column(0).as_primitive::<UInt64Type>().values().iter().map(|&item| item as usize));
        }
        Ok(items)
    }

    pub fn reply(output: Output, item: usize, reply: &impl Serialize) -> Result<()> {
        output(letters(0, &[(item, wire::encode(reply)?)])?)
    }
}

/// Runs `job` on a task's items in parallel, and replies with each result.
pub(crate) fn reply_to_each<R: Serialize>(
    site: &Site,
    input: Batches,
    output: Output,
    job: impl Fn(usize) -> Result<R> + Sync,
) -> Result<()> {
    let reply = |item| site.check().and_then(|()| letters(0, &[(item, wire::encode(&job(item)?)?)]));
    site.engine().for_each_ordered(Site::items(input)?.into_iter(), reply, output)
}

impl Remote {
    /// A plan that gives letters, with one task for the items of each executor.
    pub fn spread<W: Work>(
        self: &Arc<Self>,
        (work, state): (&W, &W::State),
        items: impl IntoIterator<Item = usize>,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let (order, seats, mut shares) =
            (self.order(work, state, LETTERS.clone())?, self.seats()?, IndexMap::<_, Vec<_>>::new());
        items.into_iter().for_each(|item| shares.entry(&seats[item % seats.len()]).or_default().push(item));
        let shares: Vec<_> = shares.into_iter().map(|(executor, items)| (executor.clone(), items)).collect();
        (!shares.is_empty()).then(|| order.on_shares(shares)).transpose()
    }

    /// Runs a plan that gives letters, and hands `sink` each with its receiver.
    pub fn read_letters<R: DeserializeOwned>(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        mut sink: impl FnMut(usize, R) -> Result<()>,
    ) -> Result<()> {
        sorted(&self.cluster.run(plan)?).into_iter().try_for_each(|(to, body)| sink(to, wire::decode(body)?))
    }

    /// Does work on these items, and hands `sink` the replies in their order.
    pub fn ask<W: Work, R: DeserializeOwned>(
        self: &Arc<Self>,
        work: (&W, &W::State),
        items: impl IntoIterator<Item = usize>,
        mut sink: impl FnMut(R) -> Result<()>,
    ) -> Result<()> {
        self.spread(work, items)?.map_or(Ok(()), |plan| self.read_letters(plan, |_, reply| sink(reply)))
    }

    /// The replies of [`Self::ask`] as a list.
    pub fn ask_all<W: Work, R: DeserializeOwned + Send>(
        self: &Arc<Self>,
        work: (&W, &W::State),
        items: impl IntoIterator<Item = usize>,
    ) -> Result<Vec<R>> {
        gather(|sink| self.ask(work, items, sink))
    }
}
