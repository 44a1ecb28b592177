//! What field metadata says about the positions of a vector column.

use arrow::datatypes::Field;
use serde::{Deserialize, Serialize};

use crate::schema::{is_vector, levels, vector_field, width};
use crate::sparse;

/// Metadata key: the features of a vector column, as a JSON list.
const FEATURES: &str = "tindra.features";

/// One position of a vector, or a run of numbered ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Feature {
    /// The column that it came from.
    pub name: String,
    /// The number of categories, if its values are category indices.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub categories: Option<usize>,
    /// Whether this stands for all positions that the other features leave over.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stretches: bool,
    /// The number of positions that this stands for, if they are numbered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<usize>,
}

impl Feature {
    /// One position, whose values are not categories.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

/// What is known of the positions of a vector column, whose width may show only in the data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Features(pub Vec<Feature>);

impl Features {
    /// The features of a vector column, or the one feature of a column of numbers.
    pub fn of(field: &Field) -> Self {
        let recorded = field.metadata().get(FEATURES).and_then(|json| serde_json::from_str(json).ok());
        let features = recorded.unwrap_or_else(|| {
            let (categories, stretches) = (levels(field).map(|levels| levels.len()), is_vector(field.data_type()));
            Self(vec![Feature { categories, stretches, ..Feature::named(field.name()) }])
        });
        match width(field) {
            Some(width) => features.with_width(width),
            None => features,
        }
    }

    /// The positions `stem_0`, `stem_1` and so on.
    pub fn numbered(stem: &str, width: usize) -> Self {
        Self(vec![Feature { run: Some(width), ..Feature::named(stem) }])
    }

    /// Numbered positions, as many as the data will show.
    pub(crate) fn unknown(stem: &str) -> Self {
        Self(vec![Feature { stretches: true, ..Feature::named(stem) }])
    }

    /// Positions that a fit will settle. A pipeline's columns are checked with these before anything is read.
    pub fn unfitted(stem: &str) -> Self {
        Self(vec![Feature { stretches: true, run: Some(0), ..Feature::named(stem) }])
    }

    /// Whether some positions are [`Self::unfitted`].
    pub(crate) fn is_unfitted(&self) -> bool {
        self.0.iter().any(|feature| feature.stretches && feature.run.is_some())
    }

    /// Positions whose number will be known when that of these is.
    pub(crate) fn like_unknown(&self, stem: &str) -> Self {
        if self.is_unfitted() { Self::unfitted(stem) } else { Self::unknown(stem) }
    }

    fn fixed_width(&self) -> usize {
        let fixed = self.0.iter().filter(|feature| !feature.stretches);
        fixed.fold(0, |width, feature| width.saturating_add(feature.run.unwrap_or(1)))
    }

    /// The same features, now that their width is known.
    pub(crate) fn with_width(&self, width: usize) -> Self {
        let run = Some(width.saturating_sub(self.fixed_width()));
        let fix = |feature: &Feature| match feature.stretches {
            true => Feature { run, ..Feature::named(&feature.name) },
            false => feature.clone(),
        };
        Some(Self(self.0.iter().map(fix).collect()))
            .filter(|fixed| fixed.fixed_width() == width)
            .unwrap_or_else(|| Self::numbered("feature", width))
    }

    /// One feature for each of `width` positions.
    pub fn resolve(&self, width: usize) -> Vec<Feature> {
        let spread = |feature: Feature| match feature.run {
            Some(run) => (0..run).map(|j| Feature::named(format!("{}_{j}", feature.name))).collect(),
            None => vec![feature],
        };
        self.with_width(width).0.into_iter().flat_map(spread).collect()
    }

    /// The name of each of `width` positions.
    pub fn names(&self, width: usize) -> Vec<String> {
        self.resolve(width).into_iter().map(|feature| feature.name).collect()
    }

    /// The width, unless it shows only in the data.
    pub fn width(&self) -> Option<usize> {
        self.0.iter().all(|feature| !feature.stretches).then(|| self.fixed_width())
    }

    /// The same features with their values no longer categories.
    pub fn rescaled(self) -> Self {
        Self(self.0.into_iter().map(|feature| Feature { categories: None, ..feature }).collect())
    }

    /// A column of dense vectors with these features.
    pub fn field(&self, name: &str) -> Field {
        self.mark(vector_field(name, self.width()))
    }

    /// A column of sparse vectors with these features.
    pub fn sparse_field(&self, name: &str) -> Field {
        self.mark(Field::new(name, sparse::data_type(), true))
    }

    fn mark(&self, field: Field) -> Field {
        field.with_metadata([(FEATURES.into(), serde_json::json!(self).to_string())].into())
    }
}
