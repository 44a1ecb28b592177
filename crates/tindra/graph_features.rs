//! Graph results as a pipeline stage. It is here because neither `ml` nor `graph` knows the other.

use std::cmp::Reverse;
use std::collections::HashMap;

use arrow::datatypes::Schema;
use serde_json::Value;
use tindra_core::{DataFrame, DataFrameReader, Format};
use tindra_graph::{Graph, Louvain, PageRank};
use tindra_ml::Estimator;
use tindra_model::feature::{GraphFeature, GraphFeaturesModel, VertexFeatures, VertexFeaturesState};
use tindra_model::param::{IntoParam, ParamMap, Params};
use tindra_model::{Error, Learned, Result, schema};

const RESET: f64 = 0.15;

/// Adds to each row what a graph tells of the vertex that the row names. The model keeps the values of all vertices.
///
/// An id that is null or not a vertex is treated as a vertex without edges: it has only the rank of jumps, and is
/// alone in its component and in a community that comes last.
#[derive(Clone, Debug, Default)]
pub struct GraphFeatures {
    params: VertexFeatures,
    graph: Option<Graph>,
}

impl GraphFeatures {
    /// Adds `pagerank`, `degree` and `component_size` for the ids in `id_col`.
    pub fn new(graph: &Graph, id_col: &str) -> Self {
        Self { params: VertexFeatures::default().id_col(id_col), graph: Some(graph.clone()) }
    }

    /// The columns to add.
    #[must_use]
    pub fn features(self, features: impl IntoIterator<Item = GraphFeature>) -> Self {
        Self { params: self.params.features(Vec::from_iter(features)), ..self }
    }

    /// What is put before each one's name.
    #[must_use]
    pub fn prefix(self, prefix: impl IntoParam<Option<String>>) -> Self {
        Self { params: self.params.prefix(prefix), ..self }
    }
}

/// For each vertex, the index of its group from the largest and that group's size; and then those of a stranger.
fn groups(labels: &[String]) -> (Vec<f64>, Vec<f64>) {
    let mut sizes = HashMap::<&str, usize>::new();
    labels.iter().for_each(|label| *sizes.entry(label).or_default() += 1);
    let mut by_size = Vec::from_iter(sizes);
    by_size.sort_unstable_by_key(|&(label, size)| (Reverse(size), label));
    let groups: HashMap<&str, _> =
        by_size.iter().enumerate().map(|(index, &(label, size))| (label, (index as f64, size as f64))).collect();
    labels.iter().map(|label| groups[label.as_str()]).chain([(groups.len() as f64, 1.0)]).unzip()
}

/// `communities` keeps the [`groups`] that two of the features share.
fn measure(graph: &Graph, feature: GraphFeature, communities: &mut Option<(Vec<f64>, Vec<f64>)>) -> Result<Vec<f64>> {
    let mut communities = || match communities {
        Some(found) => Ok::<_, Error>(found.clone()),
        None => Ok(communities.insert(groups(&graph.louvain(Louvain::new())?.values("community")?)).clone()),
    };
    let result = match feature {
        GraphFeature::Pagerank => graph.pagerank(PageRank::new().reset_probability(RESET).tol(1e-6)),
        GraphFeature::Degree => graph.degrees(),
        GraphFeature::InDegree => graph.in_degrees(),
        GraphFeature::OutDegree => graph.out_degrees(),
        GraphFeature::Triangles => graph.triangle_count(),
        GraphFeature::Core => graph.k_core(),
        GraphFeature::ComponentSize => return Ok(groups(&graph.connected_components()?.values("component")?).1),
        GraphFeature::Community => return Ok(communities()?.0),
        GraphFeature::CommunitySize => return Ok(communities()?.1),
    };
    let mut values: Vec<f64> = result?.values(feature.name())?;
    let mut stranger = 0.0;
    if feature == GraphFeature::Pagerank {
        // All rank that did not come along an edge is spread evenly.
        let passed: f64 = values
            .iter()
            .zip(graph.out_degrees()?.values::<i64>("out_degree")?)
            .map(|(rank, degree)| rank * f64::from(degree > 0))
            .sum();
        stranger = 1.0 - (1.0 - RESET) * passed / values.len().max(1) as f64;
    }
    values.push(stranger);
    Ok(values)
}

impl Params for GraphFeatures {
    fn type_name(&self) -> &'static str {
        "GraphFeatures"
    }

    fn params(&self) -> ParamMap {
        self.params.params()
    }

    fn about(&self, param: Option<&str>) -> String {
        match param {
            None => "Adds to each row what a graph tells of the vertex that the row names.".into(),
            Some(_) => self.params.about(param),
        }
    }

    fn set_param(&mut self, name: &str, value: &Value) -> Result<()> {
        self.params.set_param(name, value)
    }

    fn check(&self) -> Result<()> {
        match self.graph.is_some() == self.params.edges.is_some() {
            true => Err(Error::parameter("give the stage a graph, or else set edges to the path of one's edges")),
            false => self.params.check(),
        }
    }
}

impl Estimator for GraphFeatures {
    type Model = GraphFeaturesModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        schema::append(&input.schema(), self.params.outputs(&input.schema())?)
    }

    fn train(&self, frame: &DataFrame) -> Result<GraphFeaturesModel> {
        let (path, reader) = (self.params.edges.as_deref().unwrap_or_default(), frame.session().read());
        let from_file = || {
            Graph::from_edges(
                Format::of_edges(path.as_ref()).into_iter().fold(reader, DataFrameReader::format).load(path)?,
            )
        };
        let graph = self.graph.as_ref().map_or_else(from_file, Graph::without_vertex_columns)?;
        let mut communities = None;
        let values = self
            .params
            .features
            .iter()
            .map(|&feature| measure(&graph, feature, &mut communities))
            .collect::<Result<_>>()?;
        Ok(GraphFeaturesModel::new(
            self.params.clone(),
            VertexFeaturesState { ids: graph.vertices()?.values("id")?, values },
        ))
    }
}
