//! The vertex table on the driver, in order of id.

use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array, UInt64Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::{concat_batches, take};
use arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use rayon::prelude::*;
use tindra_core::DataFrame;
use tindra_kernels::graph::{Interner, Ranges};
use tindra_model::{Error, Result};

use crate::id::Id;
use crate::{Graph, MissingVertices, VertexId};

/// Indices have 32 bits, and the last is kept for "none".
const MAX_VERTICES: usize = u32::MAX as usize - 1;
/// The index of an id that is not a vertex.
pub(crate) const ABSENT: u32 = u32::MAX;

#[derive(Clone)]
pub(crate) struct Vertices {
    /// The ids, then the attributes.
    columns: Vec<(FieldRef, ArrayRef)>,
    drops_edges: bool,
    /// The index of each id, once many have been looked up.
    lookup: Arc<OnceLock<Interner>>,
}

impl Vertices {
    /// Reconciles the user's vertices, if any, with the ascending ids that the edges use.
    pub fn new<I: Id>(graph: &Graph, endpoints: &ArrayRef) -> Result<Self> {
        let id_field = Arc::new(Field::new("id", I::TYPE, true));
        let Some(frame) = &graph.vertices else {
            return Self { columns: vec![(id_field, endpoints.clone())], drops_edges: false, lookup: Arc::default() }
                .checked();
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
        Self {
            columns,
            drops_edges: graph.missing == MissingVertices::Drop && !missing.is_empty(),
            lookup: Arc::default(),
        }
        .checked()
    }

    /// The same vertices with the columns of a frame, which must have one row for each.
    pub fn new_like(known: &Self, frame: &DataFrame) -> Result<Self> {
        let table = concat_batches(&frame.schema(), &frame.collect()?)?;
        let (ids, mut rows) = (table.column(table.schema().index_of("id")?), vec![ABSENT; known.count()]);
        let is_in_order = ids == known.ids();
        for (row, vertex) in (0..).zip(if is_in_order { vec![] } else { known.indices(ids, "id")? }) {
            rows.get_mut(vertex as usize).into_iter().for_each(|slot| *slot = row);
        }
        if !is_in_order && (table.num_rows() != known.count() || rows.contains(&ABSENT)) {
            return Err(Error::data(
                "there must still be one row for each vertex, with its id; keep one row for each id",
            ));
        }
        let (order, mut columns) = (UInt32Array::from(rows), known.columns[..1].to_vec());
        for (field, column) in
            table.schema().fields().iter().zip(table.columns()).filter(|(field, _)| field.name() != "id")
        {
            columns.push((field.clone(), if is_in_order { column.clone() } else { take(column, &order, None)? }));
        }
        Ok(Self { columns, ..known.clone() })
    }

    fn checked(self) -> Result<Self> {
        if let Some(id) =
            self.ids().as_string_opt::<i32>().into_iter().flatten().flatten().find(|id| id.trim_ascii() != *id)
        {
            tindra_core::warning!(
                "the id {id:?} has white space around it, so it is not {:?}; trim the ids if that is not meant",
                id.trim_ascii()
            );
        }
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

    /// The index of each id of the column `name`, or [`ABSENT`].
    pub fn indices(&self, ids: &dyn Array, name: &str) -> Result<Vec<u32>> {
        fn find<I: Id>(vertices: &Vertices, ids: &dyn Array, name: &str) -> Result<Vec<u32>> {
            let (ids, mut indices) = (I::convert(ids, name)?, vec![]);
            vertices.lookup.get_or_init(|| interned(I::bytes(vertices.ids()))).find(I::bytes(&ids), &mut indices);
            (0..ids.len()).filter(|&row| ids.is_null(row)).for_each(|row| indices[row] = ABSENT);
            Ok(indices)
        }
        if self.ids().data_type().is_integer() { find::<i64>(self, ids, name) } else { find::<String>(self, ids, name) }
    }

    /// The id of each index; null for [`ABSENT`].
    pub fn ids_of(&self, indices: Vec<u32>) -> Result<ArrayRef> {
        let present = NullBuffer::new(BooleanBuffer::collect_bool(indices.len(), |row| indices[row] != ABSENT));
        Ok(take(
            self.ids(),
            &UInt32Array::new(indices.into(), Some(present).filter(|present| present.null_count() > 0)),
            None,
        )?)
    }

    /// The distinct indices, ascending, of vertices that the user named.
    pub fn set_of(&self, ids: &[VertexId], role: &str) -> Result<Vec<u32>> {
        let indices =
            ids.iter().map(|id| self.index_of(id, role)).collect::<Result<std::collections::BTreeSet<_>>>()?;
        Ok(indices.into_iter().collect())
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

    pub fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(self.columns.iter().map(|(field, _)| field.clone()).collect::<Vec<_>>()))
    }

    /// The vertices with more columns.
    pub fn with_results<S: AsRef<str>>(&self, results: impl IntoIterator<Item = (S, ArrayRef)>) -> Result<RecordBatch> {
        let results = results
            .into_iter()
            .map(|(name, values)| (Arc::new(Field::new(name.as_ref(), values.data_type().clone(), true)), values));
        let (fields, columns): (Vec<_>, Vec<_>) = self.columns.iter().cloned().chain(results).unzip();
        Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?)
    }
}

/// A table in which distinct keys have their positions as codes.
pub(crate) fn interned<'a>(keys: impl Iterator<Item = &'a [u8]>) -> Interner {
    let mut table = Interner::default();
    table.intern(keys, &mut vec![]);
    table
}
