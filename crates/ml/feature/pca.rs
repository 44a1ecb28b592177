//! One pass for the covariances, then their eigenvectors on the driver.

use arrow::datatypes::Schema;
use tindra_core::DataFrame;
use tindra_kernels::algebra::eigen;
use tindra_model::Result;
use tindra_model::feature::{PCA, PCAModel, PCAState};

use crate::Estimator;
use crate::covariances::covariances;
use crate::examples::{Accept, Inputs, output_schema, too_large};

impl Estimator for PCA {
    type Model = PCAModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        output_schema(self, input, [])
    }

    fn train(&self, frame: &DataFrame) -> Result<Self::Model> {
        let (inputs, selected) = Inputs::select(frame, &self.input_col, None, None, Accept::Missing)?;
        self.check_width(inputs.width())?;
        let matrix = covariances(inputs, &selected)?.covariances();
        let pairs = Some(&matrix)
            .filter(|matrix| matrix.iter().all(|entry| entry.is_finite()))
            .and_then(|matrix| eigen(matrix));
        let pairs = pairs.ok_or_else(too_large)?;
        let total = pairs.iter().map(|(variance, _)| variance.max(0.0)).sum::<f64>().max(f64::MIN_POSITIVE);
        let (explained_variance, components) =
            pairs.into_iter().take(self.k).map(|(variance, axis)| (variance.max(0.0) / total, axis)).unzip();
        Ok(Self::Model::new(self.clone(), PCAState { components, explained_variance }))
    }
}
