use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::label_texts;
use crate::param::ParamMap;
use crate::vector::number_array;
use crate::{Datum, Error, Fitted, Learned, Result, Step, schema};

crate::choices! {
    /// Something that a graph tells of a vertex.
    pub enum GraphFeature {
        /// Its PageRank.
        Pagerank = "pagerank",
        /// The number of its edges.
        Degree = "degree",
        /// The number that end at it.
        InDegree = "in_degree",
        /// The number that start at it.
        OutDegree = "out_degree",
        /// The number of vertices in its connected component.
        ComponentSize = "component_size",
        /// The number of triangles that it is a corner of.
        Triangles = "triangles",
        /// Its core number.
        Core = "core",
        /// The index of its Louvain community, from 0 for the largest.
        Community = "community",
        /// The number of vertices in that community.
        CommunitySize = "community_size",
    }
}

crate::params! {
    /// The parameters of a `GraphFeatures` stage, which the `tindra` crate fits.
    pub struct VertexFeatures {
        /// The column of vertex ids.
        id_col: String = "id", Named;
        /// The columns to add.
        features: Vec<GraphFeature> = vec![GraphFeature::Pagerank, GraphFeature::Degree, GraphFeature::ComponentSize];
        /// What is put before each one's name.
        prefix: Option<String> = None, Named;
        /// A file, folder or pattern with the graph's edges, unless the stage was given a graph.
        edges: Option<String> = None, Named;
    }
    check = |stage: &VertexFeatures| match stage.features.is_empty() {
        true => Err(Error::parameter("features must name at least one")),
        false => Ok(()),
    };
}

/// What a `GraphFeatures` stage learnt.
#[derive(Debug, Serialize, Deserialize)]
pub struct VertexFeaturesState {
    /// The vertices' ids, as text.
    pub ids: Vec<String>,
    /// For each feature, its value at each vertex and then for an id that is not a vertex.
    pub values: Vec<Vec<f64>>,
}

/// A fitted `GraphFeatures` stage: a table to look ids up in, which needs the graph no more.
pub type GraphFeaturesModel = Fitted<VertexFeatures>;

impl Learned for VertexFeatures {
    const MODEL_NAME: &'static str = "GraphFeaturesModel";
    type State = VertexFeaturesState;

    fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
        let field = schema::find(input, &self.id_col)?;
        if !field.data_type().is_integer() && !schema::is_text(field.data_type()) {
            return Err(schema::wrong_type(field, "integers or text"));
        }
        let prefix = self.prefix.as_deref().unwrap_or_default();
        Ok(self.features.iter().map(|feature| schema::number_field(&format!("{prefix}{}", feature.name()))).collect())
    }

    fn is_sound(&self, state: &Self::State) -> bool {
        state.values.len() == self.features.len()
            && state.values.iter().all(|values| values.len() == state.ids.len() + 1)
    }

    fn steps(&self, state: &Arc<Self::State>, input: &Schema) -> Result<Vec<Step>> {
        let places: Arc<HashMap<Box<str>, usize>> =
            Arc::new(state.ids.iter().map(|id| id.as_str().into()).zip(0..).collect());
        let step = |(nth, output): (usize, Field)| {
            let (places, state) = (places.clone(), state.clone());
            let (each, one) = crate::step::twice(move |id: Option<&str>| {
                state.values[nth][id.and_then(|id| places.get(id).copied()).unwrap_or(state.ids.len())]
            });
            let step = Step::column(vec![self.id_col.clone()], output, move |ids| {
                Ok(number_array(label_texts(&ids[0])?.iter().map(&*each).collect::<Vec<_>>()))
            });
            step.with_shortcut(move |ids| match ids[0] {
                Datum::Text(id) => Some(one(Some(id)).into()),
                Datum::Integer(id) => Some(one(Some(&id.to_string())).into()),
                _ => None,
            })
        };
        Ok(self.outputs(input)?.into_iter().enumerate().map(step).collect())
    }

    fn attributes(&self, state: &Self::State) -> ParamMap {
        crate::attributes! { num_vertices: state.ids.len() }
    }
}
