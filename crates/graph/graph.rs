//! The graph as users see it.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::datatypes::{DataType, Schema};
use tindra_core::{DataFrame, Session};
use tindra_model::{Error, Result, schema};

use crate::build::{Forms, Vertices};

tindra_model::choices! {
    /// What to do with an edge whose end is not among the vertices.
    pub enum MissingVertices {
        /// Fail.
        Error = "error",
        /// Add the vertex, with null attributes. A null end is still an error.
        Add = "add",
        /// Drop the edge, also if its end is null.
        Drop = "drop",
    }
}

/// A directed graph, in which parallel edges and loops count. Cloning is cheap.
///
/// Nothing is read until an algorithm runs. What that builds is kept for the next one, until the last clone is
/// dropped. Every result is a frame of `id`, the other vertex columns and the result, in order of `id`.
#[derive(Clone)]
pub struct Graph {
    pub(crate) edges: DataFrame,
    pub(crate) vertices: Option<DataFrame>,
    pub(crate) missing: MissingVertices,
    pub(crate) has_text_ids: bool,
    /// The edges between the vertices' indices, if those are known beforehand.
    pub(crate) numbered: Option<DataFrame>,
    /// The vertex table, if it has changed since the structure was built.
    pub(crate) attributes: Option<Vertices>,
    /// The forms without weights, and those with.
    pub(crate) structure: Arc<Forms>,
    pub(crate) weighted: Arc<Forms>,
}

/// A column of whole numbers.
pub(crate) fn counts(values: impl IntoIterator<Item = u64>) -> ArrayRef {
    Arc::new(Int64Array::from(Vec::from_iter(values.into_iter().map(u64::cast_signed))))
}

/// Whether a column of ids is text.
fn is_text_id(columns: &Schema, table: &str, name: &str) -> Result<bool> {
    let field = schema::find(columns, name).map_err(|error| error.context(table))?;
    match field.data_type() {
        data_type if schema::is_text(data_type) => Ok(true),
        data_type if data_type.is_integer() || *data_type == DataType::Null => Ok(false),
        _ => Err(Error::schema(format!(
            "{table}: column {name:?} is {}, but ids must be integers or text; cast it",
            field.data_type()
        ))),
    }
}

impl Graph {
    /// From edges with `src` and `dst` columns. The vertices are the ids that occur.
    pub fn from_edges(edges: DataFrame) -> Result<Self> {
        let has_text_ids = is_text_id(&edges.schema(), "edges", "src")? | is_text_id(&edges.schema(), "edges", "dst")?;
        Ok(Self {
            edges,
            vertices: None,
            missing: MissingVertices::Error,
            has_text_ids,
            numbered: None,
            attributes: None,
            structure: Arc::default(),
            weighted: Arc::default(),
        })
    }

    /// From vertices with a unique `id` column, and edges between them.
    pub fn new(vertices: DataFrame, edges: DataFrame) -> Result<Self> {
        let graph = Self::from_edges(edges)?;
        let has_text_ids = is_text_id(&vertices.schema(), "vertices", "id")? | graph.has_text_ids;
        Ok(Self { vertices: Some(vertices), has_text_ids, ..graph })
    }

    /// What to do with an edge whose end is not among the vertices. The default is to fail.
    #[must_use]
    pub fn missing_vertices(self, missing: MissingVertices) -> Self {
        Self { missing, attributes: None, structure: Arc::default(), weighted: Arc::default(), ..self }
    }

    /// The number of vertices.
    pub fn num_vertices(&self) -> Result<usize> {
        Ok(self.indexed()?.vertices.count())
    }

    /// The number of edges.
    pub fn num_edges(&self) -> Result<usize> {
        Ok(self.indexed()?.edge_count as usize)
    }

    pub(crate) fn id_type(&self) -> DataType {
        if self.has_text_ids { DataType::Utf8 } else { DataType::Int64 }
    }

    /// The vertices that were given, without reading an edge.
    pub(crate) fn vertex_table(&self) -> Result<Vertices> {
        let none = arrow::array::new_empty_array(&self.id_type());
        if self.has_text_ids { Vertices::new::<String>(self, &none) } else { Vertices::new::<i64>(self, &none) }
    }

    /// The vertices with more columns.
    pub(crate) fn result<S: AsRef<str>>(
        &self,
        of_form: &Vertices,
        results: impl IntoIterator<Item = (S, ArrayRef)>,
    ) -> Result<DataFrame> {
        let rows = self.table(of_form).with_results(results)?;
        self.session().from_batches(rows.schema(), [rows])
    }

    pub(crate) fn session(&self) -> &Session {
        self.edges.session()
    }

    /// Fails, before any work, if a vertex column has the name of a result.
    pub(crate) fn check_outputs<S: AsRef<str>>(&self, names: impl IntoIterator<Item = S>) -> Result<()> {
        let taken = self.vertices.as_ref().map_or_else(|| vec!["id".into()], DataFrame::columns);
        match names.into_iter().find(|name| taken.iter().any(|taken| taken == name.as_ref())) {
            Some(name) => Err(Error::schema(format!(
                "the vertex column {:?} already exists; rename it, or start from without_vertex_columns()",
                name.as_ref()
            ))),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Graph")
            .field("vertices", &self.vertices)
            .field("edges", &self.edges)
            .finish_non_exhaustive()
    }
}
