//! From a frame to binned rows: one pass for a sample and the labels' range, and one to bin.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Layout, Partition, Pass, Prepared, Reduce, Refine};
use tindra_kernels::random::{Purpose, Stream};
use tindra_kernels::tree::bins::{Bins, MAX_BINS};
use tindra_kernels::tree::{Grower, Impurity, Limits, Rows, Target, UnknownCategory};
use tindra_model::schema::Feature;
use tindra_model::tree::TreeSettings;
use tindra_model::{Error, Result};

use crate::classification::{Classes, add_at};
use crate::examples::{Accept, Examples, Inputs, check_range, no_rows, too_large};

const DEFAULT_BINS: usize = 32;
/// The most integers in the histogram of all features.
const MAX_CELLS: usize = 1 << 28;
/// Bin edges come from `max_bins` squared rows, within these bounds.
const SAMPLE_ROWS: (usize, usize) = (10_000, 1_000_000);

/// A training set, ready to grow trees on.
pub(super) struct Binned {
    pub rows: Prepared<Rows>,
    pub grower: Grower,
    pub feature_names: Vec<String>,
    pub labels: Option<Vec<String>>,
    /// The leaf of a tree whose bootstrap drew no row.
    pub prior: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
struct Survey {
    draws: Stream,
    rate: f64,
    classes: Option<Classes>,
}

#[derive(Default, Serialize, Deserialize)]
struct Findings {
    /// For each partition, row by row: the features, then the weight, then the label.
    samples: Vec<Vec<f64>>,
    /// The weight of each class, or the weighted sum of real labels.
    totals: Vec<f64>,
    weight: f64,
    largest_weight: f64,
    largest_label: f64,
}

impl Reduce for Survey {
    type Output = Findings;

    fn zero(&self) -> Findings {
        Findings::default()
    }

    fn merge(&self, found: &mut Findings, later: Findings) -> Result<()> {
        found.samples.extend(later.samples);
        later.totals.into_iter().enumerate().for_each(|(output, amount)| add_at(&mut found.totals, output, amount));
        found.weight += later.weight;
        found.largest_weight = found.largest_weight.max(later.largest_weight);
        found.largest_label = found.largest_label.max(later.largest_label);
        Ok(())
    }
}

impl Pass for Survey {
    type Block = Vec<Examples>;
    type Scratch = ();

    fn add(&self, found: &mut Findings, block: &Vec<Examples>, at: Partition, _: &mut ()) -> Result<()> {
        // The sample of a wide table is large, and each growth would leave a copy with the allocator.
        let width = block.first().map_or(0, |examples| examples.features.0.len());
        let mut sample = Vec::with_capacity((at.rows as f64 * (1.1 * self.rate).min(1.0)) as usize * (width + 2));
        let rows = block.iter().flat_map(|examples| (0..examples.rows()).map(move |row| (examples, row)));
        for ((examples, row), position) in rows.zip(at.first_row..) {
            let (label, weight) = (examples.labels[row], examples.weight(row));
            match &self.classes {
                Some(classes) => add_at(&mut found.totals, classes.index(label)?, weight),
                None => add_at(&mut found.totals, 0, weight * label),
            }
            found.weight += weight;
            found.largest_weight = found.largest_weight.max(weight);
            found.largest_label = found.largest_label.max(label.abs());
            if self.draws.unit(position) < self.rate {
                sample.extend(examples.features.0.iter().map(|column| column[row]).chain([weight, label]));
            }
        }
        found.samples.push(sample);
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct Encode {
    bins: Vec<Bins>,
    target: Target,
    names: Vec<String>,
}

impl Layout for Encode {
    type Block = Rows;

    fn bytes(rows: &Rows) -> usize {
        rows.bytes()
    }
}

impl Refine for Encode {
    type Input = Vec<Examples>;

    fn refine(&self, block: Vec<Examples>, at: Partition) -> Result<Rows> {
        let mut rows = Rows::new(&self.bins, at.first_row, at.rows);
        for Examples { features, labels, weights } in block {
            let pushed = rows.push(&self.bins, self.target, &features.columns(), &labels, weights.as_deref());
            pushed.map_err(|unknown| unknown_category(unknown, &self.names, &self.bins))?;
        }
        Ok(rows)
    }
}

pub(super) fn unknown_category(
    UnknownCategory { feature, value }: UnknownCategory,
    names: &[String],
    bins: &[Bins],
) -> Error {
    let (name, count) = (&names[feature], bins[feature].count());
    Error::data(format!(
        "feature {name:?} has {value}, which is not one of its {count} category indices; index it again"
    ))
}

fn check_categories(features: &[Feature], max_bins: Option<usize>) -> Result<()> {
    for Feature { name, categories, .. } in features {
        match (*categories, max_bins) {
            (Some(count), _) if count > MAX_BINS => {
                return Err(Error::schema(format!(
                    "feature {name:?} has {count} categories, but trees take at most {MAX_BINS}; merge the rare ones"
                )));
            }
            (Some(count), Some(bins)) if count > bins => {
                return Err(Error::parameter(format!(
                    "feature {name:?} has {count} categories, but max_bins is {bins}; raise max_bins or leave it unset"
                )));
            }
            _ => {}
        }
    }
    Ok(())
}

pub(super) fn select(settings: &TreeSettings, frame: &DataFrame) -> Result<(Inputs, DataFrame)> {
    Inputs::select(
        frame,
        &settings.features_col,
        Some(&settings.label_col),
        settings.weight_col.as_ref(),
        Accept::Missing,
    )
}

/// Training rows whose bins have been chosen.
pub(super) struct Surveyed {
    pub examples: Prepared<Vec<Examples>>,
    pub grower: Grower,
    pub feature_names: Vec<String>,
    pub classes: Option<Classes>,
    /// The weight of each class, or the mean label.
    pub prior: Vec<f64>,
    pub largest_weight: f64,
}

pub(super) fn survey(settings: &TreeSettings, is_classifier: bool, frame: &DataFrame) -> Result<Surveyed> {
    let (TreeSettings { label_col, weight_col, .. }, (inputs, selected)) = (settings, select(settings, frame)?);
    let (width, feature_names) = (inputs.width(), inputs.feature_names());
    let features = inputs.vectors.features.resolve(width);
    check_categories(&features, settings.max_bins)?;
    let classes = is_classifier.then(|| Classes::of(frame, label_col)).transpose()?;

    let examples = selected.prepare(inputs)?;
    let max_bins = settings.max_bins.unwrap_or(DEFAULT_BINS).min(examples.rows() as usize);
    let found = examples.run(&Survey {
        draws: Stream::new(settings.seed, Purpose::Bins),
        rate: max_bins.pow(2).clamp(SAMPLE_ROWS.0, SAMPLE_ROWS.1) as f64 / examples.rows() as f64,
        classes: classes.clone(),
    })?;
    if found.weight == 0.0 {
        return Err(no_rows());
    }
    if !(found.largest_label.powi(2) * found.weight).is_finite() {
        return Err(too_large());
    }
    let sample = || found.samples.iter().flat_map(|rows| rows.chunks_exact(width + 2));
    check_range(&format!("the label {label_col:?}"), found.largest_label, sample().map(|row| row[width + 1]))?;
    let bins_of = |(j, feature): (usize, &Feature)| match feature.categories {
        Some(count) => Bins::Categories(count),
        None => Bins::of_sample(sample().map(|row| (row[j], row[width])).collect(), max_bins),
    };
    let bins: Vec<Bins> = frame.session().install(|| features.par_iter().enumerate().map(bins_of).collect());

    let mut prior = found.totals;
    let target = if let Some(classes) = &classes {
        classes.warn_of_gaps(&prior);
        prior.resize(classes.count(prior.len()), 0.0);
        Target::classes(prior.len(), weight_col.is_some().then_some(found.weight))
    } else {
        prior[0] /= found.weight;
        Target::values(found.largest_label, found.largest_weight, found.weight)
    };
    if bins.iter().map(|bins| (bins.count() + 1) * target.stride()).sum::<usize>() > MAX_CELLS {
        return Err(Error::parameter(format!(
            "the bins of all features times the classes exceed {MAX_CELLS}; lower max_bins or use fewer"
        )));
    }
    let limits = Limits {
        min_rows: settings.min_instances_per_node,
        min_weight: settings.min_weight_fraction_per_node * found.weight,
        min_gain: settings.min_info_gain,
        // As in Spark: as many categories as have no more subsets than there are bins.
        max_exhaustive: (max_bins / 2 + 1).ilog2() as usize + 1,
    };
    let TreeSettings { impurity, max_depth, bagging, seed, .. } = *settings;
    let grower = Grower {
        bins,
        target,
        impurity,
        limits,
        max_depth,
        features_per_node: settings.feature_subset.of(width),
        bagging,
        seed,
    };
    Ok(Surveyed { examples, grower, feature_names, classes, prior, largest_weight: found.largest_weight })
}

pub(super) fn bin(settings: &TreeSettings, frame: &DataFrame) -> Result<Binned> {
    let Surveyed { examples, grower, feature_names, classes, prior, .. } =
        survey(settings, settings.impurity != Impurity::Variance, frame)?;
    let rows =
        examples.refine(Encode { bins: grower.bins.clone(), target: grower.target, names: feature_names.clone() })?;
    Ok(Binned { rows, grower, feature_names, labels: classes.and_then(|classes| classes.names), prior })
}

tindra_core::register! { pass: Survey; refine: Encode; }
