//! Reads each partition of edges into 32-bit codes: the ids themselves if they fit, or else positions in a
//! dictionary.

use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::buffer::NullBuffer;
use arrow::compute::filter_record_batch;
use arrow::datatypes::Int64Type;
use arrow::util::display::{ArrayFormatter, FormatOptions};

use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Layout, Partition, Pass, Prepare, Prepared, Reduce};
use tindra_kernels::columns::{extent, first_non_finite};
use tindra_kernels::graph::{EdgeList, narrow_into};
use tindra_model::vector::numbers;
use tindra_model::{Error, Result};

use super::dictionary::{Dictionaries, Dictionary};
use crate::MissingVertices;
use crate::id::Id;

/// No path of such weights can add up to infinity.
const MAX_WEIGHT: f64 = 1e290;

/// A column of the edges that is read with them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Weights {
    pub column: String,
    /// Whether it may be negative.
    pub is_signed: bool,
}

impl Weights {
    pub fn of(column: &str) -> Self {
        Self { column: column.into(), is_signed: false }
    }
}

/// A partition of edges.
#[derive(Default)]
pub(super) struct Coded {
    pub edges: EdgeList,
    /// The id of each code, unless the codes are the ids.
    pub dictionary: Option<Arc<Dictionary>>,
    summary: Summary,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Summary {
    /// The largest id, read as unsigned; the most possible for text.
    pub largest: u64,
    pub edges: u64,
    /// Edges with a null end, which are left out, and the first of them.
    nulls: usize,
    null_example: Option<String>,
}

impl Coded {
    pub fn bytes(&self) -> usize {
        self.edges.bytes()
    }

    /// Codes the ends, which are columns of type `I`, by a dictionary.
    pub fn encode<I: Id>(&mut self, dictionaries: &Dictionaries, ends: &[[ArrayRef; 2]]) {
        let dictionary = self.dictionary.insert(dictionaries.take());
        self.edges.src.clear();
        self.edges.dst.clear();
        ends.iter().for_each(|ends| dictionary.encode::<I>(ends, &mut self.edges));
        dictionaries.give_back(dictionary);
    }
}

#[derive(Serialize, Deserialize)]
struct Load<I> {
    least_weight: f64,
    #[serde(skip)]
    dictionaries: Dictionaries,
    id: PhantomData<I>,
}

impl<I: Id> Layout for Load<I> {
    type Block = Coded;

    fn bytes(block: &Coded) -> usize {
        block.bytes()
    }
}

fn describe_edge(batch: &RecordBatch, row: usize) -> Result<String> {
    let end = |side: usize| {
        Ok::<_, Error>(
            ArrayFormatter::try_new(batch.column(side), &FormatOptions::new().with_null("null"))?
                .value(row)
                .to_string(),
        )
    };
    Ok(format!("{} -> {}", end(0)?, end(1)?))
}

/// The batch without the edges that have a null end.
fn without_nulls(batch: RecordBatch, summary: &mut Summary) -> Result<RecordBatch> {
    let nulls = NullBuffer::union(batch.column(0).logical_nulls().as_ref(), batch.column(1).logical_nulls().as_ref());
    let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) else { return Ok(batch) };
    summary.nulls += nulls.null_count();
    if let (None, Some(row)) = (&summary.null_example, nulls.iter().position(|is_valid| !is_valid)) {
        summary.null_example = Some(describe_edge(&batch, row)?);
    }
    Ok(filter_record_batch(&batch, &BooleanArray::new(nulls.into_inner(), None))?)
}

impl<I: Id> Prepare for Load<I> {
    const ANY_ORDER: bool = true;

    fn prepare(&self, batches: &mut dyn Iterator<Item = Result<RecordBatch>>) -> Result<Coded> {
        let (mut coded, mut ends, mut weights) = (Coded::default(), vec![], vec![]);
        for batch in batches {
            let batch = without_nulls(batch?, &mut coded.summary)?;
            ends.push([I::convert(batch.column(0), "src")?, I::convert(batch.column(1), "dst")?]);
            let Some(column) = batch.columns().get(2) else { continue };
            let values = numbers(column)?;
            let (low, high) = extent(&values);
            let outside = || {
                (low < self.least_weight || high > MAX_WEIGHT)
                    .then(|| values.iter().position(|weight| !(self.least_weight..=MAX_WEIGHT).contains(weight)))?
            };
            if let Some(row) = first_non_finite(&values).or_else(outside) {
                let weight = if column.is_null(row) { "null".into() } else { format!("{:?}", values[row]) };
                return Err(Error::data(format!(
                    "the edge {} has the weight {weight}, but weights must be from {} to {MAX_WEIGHT:e}; correct or filter it",
                    describe_edge(&batch, row)?,
                    if self.least_weight < 0.0 { format!("{:e}", self.least_weight) } else { "0".into() }
                )));
            }
            weights.push(values);
        }
        let count = ends.iter().map(|[src, _]| src.len()).sum();
        coded.summary.edges = count as u64;
        let weights = weights.iter().map(|values| &values[..]).collect::<Vec<_>>().concat();
        coded.edges = EdgeList { src: Vec::with_capacity(count), dst: Vec::with_capacity(count), weights };
        for [src, dst] in &ends {
            let narrow = |ids: &ArrayRef, codes| {
                ids.as_primitive_opt::<Int64Type>().map_or(u64::MAX, |ids| narrow_into(ids.values(), codes))
            };
            coded.summary.largest =
                coded.summary.largest.max(narrow(src, &mut coded.edges.src)).max(narrow(dst, &mut coded.edges.dst));
        }
        if coded.summary.largest > u32::MAX.into() {
            coded.encode::<I>(&self.dictionaries, &ends);
        }
        Ok(coded)
    }
}

#[derive(Serialize, Deserialize)]
struct Summarise;

impl Reduce for Summarise {
    type Output = Summary;

    fn zero(&self) -> Summary {
        Summary::default()
    }

    fn merge(&self, summary: &mut Summary, later: Summary) -> Result<()> {
        summary.largest = summary.largest.max(later.largest);
        summary.edges += later.edges;
        summary.nulls += later.nulls;
        summary.null_example = summary.null_example.take().or(later.null_example);
        Ok(())
    }
}

impl Pass for Summarise {
    type Block = Coded;
    type Scratch = ();

    fn add(&self, summary: &mut Summary, block: &Coded, _: Partition, _: &mut ()) -> Result<()> {
        self.merge(summary, block.summary.clone())
    }
}

pub(super) fn load<I: Id>(
    edges: &DataFrame,
    missing: MissingVertices,
    weights: Option<&Weights>,
) -> Result<(Prepared<Coded>, Summary)> {
    let least_weight = if weights.is_some_and(|weights| weights.is_signed) { -MAX_WEIGHT } else { 0.0 };
    let selected =
        edges.select_unassembled(["src", "dst"].into_iter().chain(weights.map(|weights| weights.column.as_str())))?;
    let coded = selected.prepare(Load::<I> { least_weight, dictionaries: Dictionaries::default(), id: PhantomData })?;
    let summary = coded.run(&Summarise)?;
    match &summary.null_example {
        Some(example) if missing != MissingVertices::Drop => Err(Error::data(format!(
            "{} of the edges {} a null end, such as {example}; filter them out, or set missing_vertices to \"drop\"",
            summary.nulls,
            if summary.nulls == 1 { "has" } else { "have" },
        ))),
        _ => Ok((coded, summary)),
    }
}

tindra_core::register! { prepare: Load<i64>, Load<String>; pass: Summarise; }
