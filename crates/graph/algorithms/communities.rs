//! Groups of vertices that are linked more among themselves than to others.

use std::marker::PhantomData;

use arrow::array::Array;
use arrow::compute::concat_batches;
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Partition, Pass, Reduce};
use tindra_kernels::graph::{Interner, Weight, Whole};
use tindra_model::feature::label_texts;
use tindra_model::param::{Param, Rule};
use tindra_model::{Error, ErrorKind, Result};

use crate::build::{ABSENT, Gathered, Lists, OnWhole, Order, Vertices, Weights};
use crate::id::Id;
use crate::{Graph, PathDirection};

/// The parameters of [`Graph::louvain`] and [`Graph::modularity`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Louvain {
    resolution: f64,
    weight_col: Option<String>,
}

impl Default for Louvain {
    fn default() -> Self {
        Self { resolution: 1.0, weight_col: None }
    }
}

impl Louvain {
    /// Without weights.
    pub fn new() -> Self {
        Self::default()
    }

    /// More than the default of 1 favours smaller communities.
    pub fn resolution(self, resolution: f64) -> Self {
        Self { resolution, ..self }
    }

    /// With the weights in this column.
    pub fn weight_col(self, weight_col: &str) -> Self {
        Self { weight_col: Some(weight_col.into()), ..self }
    }
}

#[derive(Serialize, Deserialize)]
struct Detect<W>(f64, PhantomData<W>);

impl<W: Weight> OnWhole for Detect<W> {
    type Weight = W;
    type Output = Vec<u32>;

    fn run(&self, graph: &Whole<W>, _: usize, _: usize) -> Vec<u32> {
        graph.louvain(self.0)
    }
}

/// The resolution and the communities.
#[derive(Serialize, Deserialize)]
struct Judge<W>((f64, Vec<u32>), PhantomData<W>);

impl<W: Weight> OnWhole for Judge<W> {
    type Weight = W;
    type Output = f64;

    fn run(&self, graph: &Whole<W>, _: usize, _: usize) -> f64 {
        graph.modularity(&self.0.1, self.0.0)
    }
}

/// Runs a `$job` on the undirected graph, with or without weights. `$state` makes its state from the vertices.
macro_rules! undirected {
    ($graph:expr, $params:expr, $job:ident, $state:expr) => {{
        Rule::AtLeast(0.0).check("resolution", &$params.resolution.to_json())?;
        match ($params.weight_col.as_deref().map(Weights::of), PathDirection::Undirected, Order::Any) {
            form @ (None, ..) => $graph.on_whole(form, |vertices| Ok($job::<()>($state(vertices)?, PhantomData))),
            form => $graph.on_whole(form, |vertices| Ok($job::<f64>($state(vertices)?, PhantomData))),
        }
    }};
}

tindra_core::register! {
    pass: Vote;
    tasks: Gathered<Detect<()>>, Gathered<Detect<f64>>, Gathered<Judge<()>>, Gathered<Judge<f64>>;
}

#[derive(Serialize, Deserialize)]
struct Vote(Vec<u32>);

impl Reduce for Vote {
    type Output = Vec<u32>;

    fn zero(&self) -> Vec<u32> {
        vec![]
    }

    fn merge(&self, labels: &mut Vec<u32>, later: Vec<u32>) -> Result<()> {
        labels.extend(later);
        Ok(())
    }
}

impl Pass for Vote {
    type Block = Lists<()>;
    type Scratch = ();

    fn add(&self, labels: &mut Vec<u32>, lists: &Lists<()>, _: Partition, _: &mut ()) -> Result<()> {
        self.merge(labels, lists.commonest(&self.0))
    }
}

impl Graph {
    /// Adds `label`. Each vertex starts with its id, and in each of `max_iter` rounds takes the commonest label at the
    /// far ends of its edges, in either direction; of several, the smallest.
    pub fn label_propagation(&self, max_iter: usize) -> Result<DataFrame> {
        self.check_outputs(["label"])?;
        let graph = self.lists::<()>(None, PathDirection::Undirected, Order::Any)?;
        let (mut round, mut before) = (Vote((0..graph.vertices.count() as u32).collect()), vec![]);
        let progress = self.session().progress("rounds", max_iter);
        for left in (0..max_iter).rev() {
            let labels = graph.blocks.run(&round)?;
            // From here on two labellings take turns.
            if labels == before {
                round.0 = if left % 2 == 0 { labels } else { round.0 };
                break;
            }
            before = std::mem::replace(&mut round.0, labels);
            progress.advance(1);
        }
        self.result(&graph.vertices, [("label", graph.vertices.ids_of(round.0)?)])
    }

    /// Adds `community`: the smallest id in each vertex's community, as the Louvain method finds them. Direction is
    /// ignored, and parallel edges add up.
    pub fn louvain(&self, params: Louvain) -> Result<DataFrame> {
        self.check_outputs(["community"])?;
        let resolution = |_: &Vertices| Ok::<_, Error>(params.resolution);
        let (vertices, smallest) = undirected!(self, params, Detect, resolution)?;
        self.result(&vertices, [("community", vertices.ids_of(smallest)?)])
    }

    /// The modularity, from -1/2 to 1, of the communities that `column` gives in a frame with a row for each `id`.
    pub fn modularity(&self, communities: &DataFrame, column: &str, params: Louvain) -> Result<f64> {
        let communities = communities.select(["id", column])?;
        let table = concat_batches(&communities.schema(), &communities.collect()?)?;
        let (names, mut codes) = (label_texts(table.column(1))?, vec![]);
        Interner::default().intern(String::bytes(&names), &mut codes);
        let labels = |vertices: &Vertices| {
            let (mut labels, places) = (vec![ABSENT; vertices.count()], vertices.indices(table.column(0), "id")?);
            places.into_iter().zip(&codes).for_each(|(vertex, &code)| {
                labels.get_mut(vertex as usize).into_iter().for_each(|label| *label = code)
            });
            if table.num_rows() != vertices.count() || names.null_count() > 0 || labels.contains(&ABSENT) {
                return Err(Error::data(format!(
                    "column {column:?} must give one community for each vertex, and no more; join it to the vertices first"
                )));
            }
            Ok((params.resolution, labels))
        };
        Some(undirected!(self, params, Judge, labels)?.1)
            .filter(|value| !value.is_nan())
            .ok_or_else(|| Error::new(ErrorKind::Undefined, "a graph with no edge of any weight has no modularity"))
    }
}
