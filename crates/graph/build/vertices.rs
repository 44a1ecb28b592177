//! The vertex table on the driver, in order of id.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, UInt64Array};
use arrow::compute::{concat_batches, take};
use arrow::datatypes::{Field, FieldRef, Schema};
use rayon::prelude::*;
use tindra_core::{DataFrame, Session};
use tindra_kernels::graph::Ranges;
use tindra_model::{Error, Result};

use crate::id::Id;
use crate::{Graph, MissingVertices, VertexId};

/// Indices have 32 bits, and the last is kept for "none".
const MAX_VERTICES: usize = u32::MAX as usize - 1;

#[derive(Clone)]
pub(crate) struct Vertices {
    /// The ids, then the attributes.
    columns: Vec<(FieldRef, ArrayRef)>,
    drops_edges: bool,
}

impl Vertices {
    /// Reconciles the user's vertices, if any, with the ascending ids that the edges use.
    pub(super) fn new<I: Id>(graph: &Graph, endpoints: &ArrayRef) -> Result<Self> {
        let id_field = Arc::new(Field::new("id", I::TYPE, true));
        let Some(frame) = &graph.vertices else {
            return Self { columns: vec![(id_field, endpoints.clone())], drops_edges: false }.checked();
        };
        let table = concat_batches(&frame.schema(), &frame.collect()?)?;
        let ids = I::convert(table.column(table.schema().index_of("id")?), "id")?;
        if ids.null_count() > 0 {
            return Err(Error::data(format!(
                "the id of {} of the vertices is null; filter those out",
                ids.null_count()
            )));
        }
        let mut rows: Vec<(&I::Key, Option<u64>)> = I::keys(&ids).zip((0..).map(Some)).collect();
        graph.session().install(|| rows.par_sort_unstable());
        let mut repeats = rows.windows(2).filter(|pair| pair[0].0 == pair[1].0);
        if let Some(pair) = repeats.next() {
            let (count, id) = (1 + repeats.count(), pair[0].0);
            return Err(Error::data(format!(
                "{count} of the vertices repeat an id, such as {id:?}; keep one row for each id"
            )));
        }

        let mut known = rows.iter().map(|(id, _)| *id).peekable();
        let is_missing = |id: &&I::Key| {
            while known.next_if(|known| known < id).is_some() {}
            known.peek() != Some(id)
        };
        let missing: Vec<&I::Key> = I::keys(endpoints).filter(is_missing).collect();
        match (graph.missing, missing.first()) {
            (MissingVertices::Error, Some(id)) => {
                return Err(Error::data(format!(
                    "the vertices lack {} of the ids that the edges use, such as {id:?}; set missing_vertices to \"add\" to add \
                     them, or to \"drop\" to drop those edges",
                    missing.len()
                )));
            }
            (MissingVertices::Add, Some(_)) => {
                rows.extend(missing.iter().map(|&id| (id, None)));
                rows.sort();
            }
            _ => {}
        }
        let order: UInt64Array = rows.iter().map(|(_, row)| *row).collect();
        let mut columns = vec![(id_field, I::to_array(rows.iter().map(|(id, _)| *id)))];
        for (field, column) in
            table.schema().fields().iter().zip(table.columns()).filter(|(field, _)| field.name() != "id")
        {
            columns.push((field.clone(), take(column, &order, None)?));
        }
        Self { columns, drops_edges: graph.missing == MissingVertices::Drop && !missing.is_empty() }.checked()
    }

    fn checked(self) -> Result<Self> {
        match self.count() {
            ..=MAX_VERTICES => Ok(self),
            count => {
                Err(Error::data(format!("the graph has {count} vertices, but the limit is {MAX_VERTICES}; divide it")))
            }
        }
    }

    pub fn ids(&self) -> &ArrayRef {
        &self.columns[0].1
    }

    pub fn count(&self) -> usize {
        self.ids().len()
    }

    pub fn ranges(&self) -> Ranges {
        Ranges::new(self.count())
    }

    /// Whether some edges end at no vertex.
    pub(super) fn drops_edges(&self) -> bool {
        self.drops_edges
    }

    /// The index of a vertex that the user named as a `role`.
    pub fn index_of(&self, id: &VertexId, role: &str) -> Result<u32> {
        let found = match self.ids().data_type().is_integer() {
            true => {
                id.0.parse()
                    .ok()
                    .filter(|number: &i64| number.to_string() == id.0)
                    .and_then(|number| self.search::<i64>(&number))
            }
            false => self.search::<String>(&id.0),
        };
        found.ok_or_else(|| {
            Error::parameter(format!("the {role} {:?} is not a vertex of the graph; check its id", id.0))
        })
    }

    fn search<I: Id>(&self, id: &I::Key) -> Option<u32> {
        let (mut low, mut high) = (0, self.count());
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if I::key(self.ids(), middle) < id { (middle + 1, high) } else { (low, middle) };
        }
        (low < self.count() && I::key(self.ids(), low) == id).then_some(low as u32)
    }

    /// The vertices with more columns.
    pub fn with_results(
        &self,
        session: &Session,
        results: impl IntoIterator<Item = (String, ArrayRef)>,
    ) -> Result<DataFrame> {
        let results = results
            .into_iter()
            .map(|(name, values)| (Arc::new(Field::new(name, values.data_type().clone(), true)), values));
        let (fields, columns): (Vec<_>, Vec<_>) = self.columns.iter().cloned().chain(results).unzip();
        let batch = RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?;
        session.from_batches(batch.schema(), [batch])
    }
}
