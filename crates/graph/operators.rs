//! A graph's tables, and new graphs from old.

use std::sync::Arc;

use arrow::array::ArrayRef;
use tindra_core::expr::{Condition, Expr, col};
use tindra_core::{DataFrame, JoinType};
use tindra_model::{Error, ErrorKind, Result, schema};

use crate::build::Vertices;
use crate::{Graph, MissingVertices};

pub(crate) const ENDS: [&str; 2] = ["src", "dst"];

/// The edges whose ends are both among the ids of `vertices`.
fn between(edges: DataFrame, vertices: &DataFrame) -> Result<DataFrame> {
    ENDS.into_iter().try_fold(edges, |edges, end| {
        edges.join_where(&vertices.select([col("id").alias("#id")])?, col(end).eq(col("#id")), JoinType::Semi)
    })
}

fn reversed(edges: &DataFrame) -> Result<DataFrame> {
    edges.select(edges.columns().into_iter().map(|name| match name.as_str() {
        "src" => col("dst").alias(name),
        "dst" => col("src").alias(name),
        _ => col(name),
    }))
}

impl Graph {
    /// The vertices with their columns, in order of `id`.
    pub fn vertices(&self) -> Result<DataFrame> {
        self.result::<&str>(&self.indexed()?.vertices, [])
    }

    /// The edges with their columns, without any that [`MissingVertices::Drop`] drops.
    pub fn edges(&self) -> Result<DataFrame> {
        let id_type = self.id_type();
        let as_ids = |edges: DataFrame, end: &str| match schema::find(&edges.schema(), end)?.data_type() {
            found if *found == id_type => Ok(edges),
            _ => edges.with_column(end, col(end).cast(id_type.clone())),
        };
        let edges = ENDS.into_iter().try_fold(self.edges.clone(), as_ids)?;
        if self.missing == MissingVertices::Drop { between(edges, &self.vertices()?) } else { Ok(edges) }
    }

    /// The edges, with each vertex column `NAME` of their ends as `src_NAME` and `dst_NAME`.
    pub fn triplets(&self) -> Result<DataFrame> {
        let (vertices, edges) = (self.vertices()?, self.edges()?);
        let (attributes, mut columns) = (vertices.drop(["id"])?.columns(), edges.columns());
        let add_end = |triplets: DataFrame, end: &&str| {
            let names: Vec<String> = attributes.iter().map(|name| format!("{end}_{name}")).collect();
            if let Some(taken) = names.iter().find(|name| columns.contains(name)) {
                return Err(Error::schema(format!(
                    "the edges have a column {taken:?}, as their triplets would; rename it"
                )));
            }
            let renamed = attributes.iter().zip(&names).map(|(old, new)| col(old).alias(new));
            let side = vertices.select([col("id").alias(*end)].into_iter().chain(renamed))?;
            columns.extend(names);
            triplets.join(&side, [end], JoinType::Inner)?.select(&columns)
        };
        ENDS.iter().filter(|_| !attributes.is_empty()).try_fold(edges, add_end)
    }

    /// A graph with the same structure, and so with all that has been built of it.
    fn with_attributes(&self, vertices: &DataFrame) -> Result<Self> {
        let table = Vertices::new_like(&self.indexed()?.vertices, vertices)?;
        Ok(Self {
            vertices: Some(self.session().from_batches(table.schema(), [table.with_results::<&str>([])?])?),
            attributes: Some(table),
            ..self.clone()
        })
    }

    /// Adds or replaces a vertex column.
    pub fn map_vertices(&self, name: &str, value: Expr) -> Result<Self> {
        self.with_attributes(&self.vertices()?.with_column(name, value)?)
    }

    /// Adds the other columns of a frame that has at most one row for each `id`. A vertex without a row gets nulls.
    pub fn join_vertices(&self, other: &DataFrame) -> Result<Self> {
        self.check_outputs(other.drop(["id"])?.columns())?;
        self.with_attributes(&self.vertices()?.join(other, ["id"], JoinType::Left)?)
    }

    /// The same graph with no vertex column but `id`.
    pub fn without_vertex_columns(&self) -> Result<Self> {
        self.with_attributes(&self.vertices()?.select(["id"])?)
    }

    /// The vertices with one more column, which has a value for each in order of id, as from a program.
    pub fn vertices_with(&self, name: &str, values: ArrayRef) -> Result<DataFrame> {
        let graph = self.check_outputs([name]).and_then(|()| self.indexed())?;
        match graph.vertices.count() {
            count if count == values.len() => self.result(&graph.vertices, [(name, values)]),
            count => Err(Error::parameter(format!(
                "there are {} values for {count} vertices; give one for each",
                values.len()
            ))),
        }
    }

    /// Changes the edges by a step that may also read the columns of their triplets. It keeps only their own, and `added`.
    fn on_triplets(&self, added: Option<&str>, step: impl Fn(&DataFrame) -> Result<DataFrame>) -> Result<DataFrame> {
        let edges = self.edges()?;
        match step(&edges) {
            Err(error) if error.kind() == ErrorKind::Schema => {
                let own = edges.columns();
                let added = added.filter(|added| !own.iter().any(|name| name == added));
                step(&self.triplets()?)?.select(own.iter().map(String::as_str).chain(added))
            }
            outcome => outcome,
        }
    }

    /// Adds or replaces an edge column. The value may use the columns of [`Self::triplets`].
    pub fn map_edges(&self, name: &str, value: Expr) -> Result<Self> {
        if ENDS.contains(&name) {
            return Err(Error::parameter(format!("map_edges cannot change {name:?}; make a new graph from new edges")));
        }
        let edges = self.on_triplets(Some(name), |edges| edges.with_column(name, value.clone()))?;
        self.indexed().map(|_| Self { edges, numbered: None, weighted: Arc::default(), ..self.clone() })
    }

    /// The same vertices, with other edges between them.
    pub(crate) fn with_edges(&self, edges: DataFrame) -> Result<Self> {
        match (&self.vertices, self.missing) {
            (None, MissingVertices::Error) => Self::from_edges(edges),
            (Some(vertices), MissingVertices::Error) => Self::new(vertices.clone(), edges),
            _ => Self::new(self.vertices()?, edges),
        }
    }

    /// The vertices that meet a condition, and the edges between them.
    pub fn filter_vertices(&self, condition: impl Condition) -> Result<Self> {
        let kept = self.vertices()?.filter(condition)?;
        Self::new(kept.clone(), between(self.edges()?, &kept)?)
    }

    /// All vertices, and the edges that meet a condition, which may use the columns of [`Self::triplets`].
    pub fn filter_edges(&self, condition: impl Condition) -> Result<Self> {
        let condition = condition.into_condition();
        Self::new(self.vertices()?, self.on_triplets(None, |edges| edges.filter(condition.clone()))?)
    }

    /// [`Self::filter_vertices`] and [`Self::filter_edges`] together.
    pub fn subgraph(&self, vertices: impl Condition, edges: impl Condition) -> Result<Self> {
        self.filter_edges(edges)?.filter_vertices(vertices)
    }

    /// The vertices and edges that `other` has too, with this graph's columns.
    pub fn mask(&self, other: &Self) -> Result<Self> {
        let edges =
            self.edges()?.join(&other.edges()?.select(ENDS)?, ENDS, JoinType::Semi)?.select(self.edges.columns())?;
        Self::new(self.vertices()?.join(&other.vertices()?.select(["id"])?, ["id"], JoinType::Semi)?, edges)
    }

    /// Every edge turned round.
    pub fn reverse(&self) -> Result<Self> {
        self.with_edges(reversed(&self.edges()?)?)
    }

    /// Every edge but a loop both ways, for the algorithms that follow direction. Those that ignore it need no such graph.
    pub fn undirected(&self) -> Result<Self> {
        let edges = self.edges()?;
        self.with_edges(edges.union(&reversed(&edges.filter("src <> dst")?)?)?)
    }

    /// One edge for each `src` and `dst`, whose columns are aggregates of the parallel edges.
    pub fn group_edges(&self, aggregates: impl IntoIterator<Item = Expr>) -> Result<Self> {
        let (edges, aggregates) = (self.edges()?, Vec::from_iter(aggregates));
        self.with_edges(if aggregates.is_empty() {
            edges.select(ENDS)?.distinct()
        } else {
            edges.group_by(ENDS).agg(aggregates)
        }?)
    }

    /// The same graph with its edge columns cached, for when they are read again, as weights or in queries.
    #[must_use = "the returned graph is the cached one"]
    pub fn cache(&self) -> Self {
        Self { edges: self.edges.cache(), vertices: self.vertices.as_ref().map(DataFrame::cache), ..self.clone() }
    }
}
