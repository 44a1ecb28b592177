use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use ndarray::{Array2, ArrayView1};
use serde::{Deserialize, Serialize};

use crate::param::ParamMap;
use crate::schema::Features;
use crate::vector::{VectorInput, is_rectangle, to_matrix};
use crate::{Error, Fitted, Learned, Result, Step};

super::one_column! {
    /// Projects vectors onto their principal components. As in Spark, they are not centred first.
    PCA {
        /// The number of components, which must be set.
        k: usize = 0, Between(1.0, 1e6);
    }
}

/// What a [`PCA`] learnt.
#[derive(Debug, Serialize, Deserialize)]
pub struct PCAState {
    /// The components, as unit vectors.
    pub components: Vec<Vec<f64>>,
    /// The share of the variance along each.
    pub explained_variance: Vec<f64>,
}

/// A fitted [`PCA`].
pub type PCAModel = Fitted<PCA>;

impl PCAModel {
    /// A column for each component.
    pub fn pc(&self) -> Array2<f64> {
        to_matrix(&self.state().components).reversed_axes()
    }

    /// The share of the variance along each component.
    pub fn explained_variance(&self) -> ArrayView1<'_, f64> {
        (&self.state().explained_variance).into()
    }
}

impl PCA {
    /// Fails if vectors of this length have too few components.
    pub fn check_width(&self, width: usize) -> Result<()> {
        match self.k {
            k if k > width => Err(Error::parameter(format!("k is {k}, but there are only {width} features; lower it"))),
            _ => Ok(()),
        }
    }
}

impl Learned for PCA {
    const MODEL_NAME: &'static str = "PCAModel";
    type State = PCAState;

    fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
        VectorInput::new(input, &self.input_col)?.width().map_or(Ok(()), |width| self.check_width(width))?;
        Ok(vec![Features::numbered(&self.output_col, self.k).field(&self.output_col)])
    }

    fn is_sound(&self, state: &Self::State) -> bool {
        state.components.len() == self.k && is_rectangle(&state.components, state.components[0].len())
    }

    fn steps(&self, state: &Arc<Self::State>, input: &Schema) -> Result<Vec<Step>> {
        let vectors = VectorInput::new(input, &self.input_col)?.of_width(state.components[0].len())?.finite();
        let (state, zeros) = (state.clone(), vec![0.0; self.k]);
        Ok(vec![vectors.step(self.outputs(input)?.remove(0), move |view| Ok(view.project(&state.components, &zeros)))])
    }

    fn attributes(&self, state: &Self::State) -> ParamMap {
        crate::attributes! { explained_variance: state.explained_variance, components: state.components }
    }
}
