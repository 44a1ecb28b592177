//! Training rows in the form that trees grow from: bin codes row by row, and integer targets.

use serde::{Deserialize, Serialize};

use super::bins::Bins;
use crate::columns::Columns;
use crate::fixed::Scale;

/// Bits in the low half of a weighted label. Summing the halves apart keeps 62 bits without overflow.
pub(super) const LOW_BITS: u32 = 31;

/// What is predicted, which fixes the integers that one bin of a histogram holds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Target {
    /// A bin holds the row count of each of this many classes.
    Classes(usize),
    /// A bin holds the row count and the weight of each class.
    WeightedClasses(usize, Scale),
    /// A bin holds the row count, the weight, and the two halves of the weighted sum of labels.
    Values {
        /// The unit of weights.
        weight: Scale,
        /// The unit of labels times weights, the latter in their own units.
        label: Scale,
    },
    /// A bin holds the row count, the weighted sum of coarser labels, and the weight if rows have one.
    Residuals {
        /// The unit of weights.
        weight: Option<Scale>,
        /// The unit of labels times weights, the latter in their own units.
        label: Scale,
    },
}

impl Target {
    /// Leaves 6 bits for a bootstrap that draws heavy rows several times.
    fn weight_scale(total_weight: f64) -> Scale {
        Scale::new(total_weight, 56)
    }

    /// Labels `0..classes`, with the total of the weights if there are any.
    pub fn classes(classes: usize, total_weight: Option<f64>) -> Self {
        total_weight.map_or(Self::Classes(classes), |total| Self::WeightedClasses(classes, Self::weight_scale(total)))
    }

    /// Real labels.
    pub fn values(largest_label: f64, largest_weight: f64, total_weight: f64) -> Self {
        let weight = Self::weight_scale(total_weight);
        Self::Values { weight, label: Scale::new(largest_label * weight.to_units(largest_weight) as f64, 62) }
    }

    /// Integers in one bin.
    pub fn stride(self) -> usize {
        match self {
            Self::Classes(classes) => classes,
            Self::WeightedClasses(classes, _) => 2 * classes,
            Self::Values { .. } => 4,
            Self::Residuals { weight, .. } => 2 + usize::from(weight.is_some()),
        }
    }

    /// Values in one leaf.
    pub fn outputs(self) -> usize {
        match self {
            Self::Classes(classes) | Self::WeightedClasses(classes, _) => classes,
            _ => 1,
        }
    }

    /// The rows in a bin, each as often as the bootstrap drew it.
    #[inline(always)]
    pub(super) fn count(self, bin: &[i64]) -> i64 {
        match self {
            Self::Classes(_) => bin.iter().sum(),
            Self::WeightedClasses(..) => bin.iter().step_by(2).sum(),
            _ => bin[0],
        }
    }

    /// The weight of a class, or for real labels their weighted sum, in units.
    #[inline(always)]
    pub(super) fn part(self, bin: &[i64], output: usize) -> f64 {
        match self {
            Self::Classes(_) => bin[output] as f64,
            Self::WeightedClasses(..) => bin[2 * output + 1] as f64,
            Self::Values { .. } => bin[2] as f64 * (1u64 << LOW_BITS) as f64 + bin[3] as f64,
            Self::Residuals { .. } => bin[1] as f64,
        }
    }

    /// The weight in a bin, in units.
    #[inline(always)]
    pub(super) fn units(self, bin: &[i64]) -> f64 {
        match self {
            Self::Classes(_) => bin.iter().sum::<i64>() as f64,
            Self::WeightedClasses(..) => bin[1..].iter().step_by(2).sum::<i64>() as f64,
            Self::Values { .. } => bin[1] as f64,
            Self::Residuals { weight, .. } => bin[if weight.is_some() { 2 } else { 0 }] as f64,
        }
    }

    /// The weight that a number of units stands for.
    #[inline(always)]
    pub(super) fn weight_of(self, units: f64) -> f64 {
        match self {
            Self::Classes(_) | Self::Residuals { weight: None, .. } => units,
            Self::WeightedClasses(_, weight)
            | Self::Values { weight, .. }
            | Self::Residuals { weight: Some(weight), .. } => weight.value_of(units),
        }
    }

    /// What a leaf predicts: the weight of a class, or the mean label.
    pub(super) fn leaf_value(self, bin: &[i64], output: usize) -> f64 {
        match self {
            Self::Values { label, .. } | Self::Residuals { label, .. } => {
                label.value_of(self.part(bin, 0) / self.units(bin))
            }
            _ => self.weight_of(self.part(bin, output)),
        }
    }
}

/// Consecutive rows of a training set.
#[derive(Serialize, Deserialize)]
pub struct Rows {
    pub(super) first_position: u64,
    pub(super) count: usize,
    /// Codes from one row to the next.
    pub(super) pitch: usize,
    /// Bin codes, row by row: in one byte if all features allow, and otherwise in two.
    #[serde(with = "serde_bytes")]
    pub(super) narrow: Vec<u8>,
    pub(super) wide: Vec<u16>,
    pub(super) is_wide: bool,
    pub(super) classes: Vec<u16>,
    pub(super) weights: Vec<i64>,
    pub(super) weighted_labels: Vec<i64>,
}

/// A value of a categorical feature that is not one of its categories.
#[derive(Debug)]
pub struct UnknownCategory {
    /// The feature's index.
    pub feature: usize,
    /// The value.
    pub value: f64,
}

impl Rows {
    /// No rows yet, with room for `capacity`. The first will be row `first_position` of the whole set.
    pub fn new(bins: &[Bins], first_position: u64, capacity: usize) -> Self {
        let (pitch, is_wide) = Self::shape(bins);
        let (narrow, wide) = if is_wide { (0, capacity * pitch) } else { (capacity * pitch, 0) };
        let (narrow, wide) = (Vec::with_capacity(narrow), Vec::with_capacity(wide));
        Self {
            first_position,
            count: 0,
            pitch,
            narrow,
            wide,
            is_wide,
            classes: vec![],
            weights: vec![],
            weighted_labels: vec![],
        }
    }

    /// The pitch, and whether codes take two bytes. A short row is padded to a size that samples can carry.
    pub(super) fn shape(bins: &[Bins]) -> (usize, bool) {
        let is_wide = bins.iter().any(|bins| bins.count() > usize::from(u8::MAX));
        ([12, 28, 60].into_iter().find(|&pitch| pitch >= bins.len() && !is_wide).unwrap_or(bins.len()), is_wide)
    }

    /// Bins more rows. Labels and weights must be valid for `target`.
    pub fn push(
        &mut self,
        bins: &[Bins],
        target: Target,
        features: &Columns,
        labels: &[f64],
        weights: Option<&[f64]>,
    ) -> Result<(), UnknownCategory> {
        let first = self.count;
        self.push_features(bins, features)?;
        if let Target::WeightedClasses(_, scale) | Target::Values { weight: scale, .. } = target {
            self.weights
                .extend((0..labels.len()).map(|row| scale.to_units(weights.map_or(1.0, |weights| weights[row]))));
        }
        if let Target::Values { label: scale, .. } = target {
            let weighted = labels.iter().zip(&self.weights[first..]).map(|(label, &weight)| label * weight as f64);
            self.weighted_labels.extend(weighted.map(|product| scale.to_units(product)));
        } else {
            self.classes.extend(labels.iter().map(|&label| label as u16));
        }
        Ok(())
    }

    pub(super) fn push_features(&mut self, bins: &[Bins], features: &Columns) -> Result<(), UnknownCategory> {
        self.count += crate::columns::row_count(features);
        match self.is_wide {
            true => push_codes(&mut self.wide, self.pitch, bins, features, |code| code),
            false => push_codes(&mut self.narrow, self.pitch, bins, features, |code| code as u8),
        }
    }

    /// Joins the consecutive parts of a whole training set.
    pub fn concat(bins: &[Bins], parts: &[&Self]) -> Self {
        let mut whole = Self::new(bins, 0, parts.iter().map(|part| part.count).sum());
        for part in parts {
            whole.narrow.extend_from_slice(&part.narrow);
            whole.wide.extend_from_slice(&part.wide);
            whole.classes.extend_from_slice(&part.classes);
            whole.weights.extend_from_slice(&part.weights);
            whole.weighted_labels.extend_from_slice(&part.weighted_labels);
            whole.count += part.count;
        }
        whole
    }

    /// Heap bytes held.
    pub fn bytes(&self) -> usize {
        self.narrow.len()
            + 2 * (self.wide.len() + self.classes.len())
            + 8 * (self.weights.len() + self.weighted_labels.len())
    }
}

fn push_codes<C: Copy>(
    codes: &mut Vec<C>,
    pitch: usize,
    bins: &[Bins],
    features: &Columns,
    narrow: impl Fn(u16) -> C,
) -> Result<(), UnknownCategory> {
    const STEP: usize = 512;
    let (start, rows) = (codes.len(), crate::columns::row_count(features));
    codes.resize(start + rows * pitch, narrow(0));
    let mut column = [0; STEP];
    for (block, first) in codes[start..].chunks_mut(STEP * pitch).zip((0..rows).step_by(STEP)) {
        let count = block.len() / pitch;
        for (feature, (bins, values)) in bins.iter().zip(features).enumerate() {
            bins.encode(&values[first..first + count], &mut column[..count]);
            if let Bins::Categories(missing) = bins
                && let Some(row) = column[..count].iter().position(|&code| usize::from(code) > *missing)
            {
                return Err(UnknownCategory { feature, value: values[first + row] });
            }
            block.chunks_exact_mut(pitch).zip(&column).for_each(|(row, &code)| row[feature] = narrow(code));
        }
    }
    Ok(())
}
