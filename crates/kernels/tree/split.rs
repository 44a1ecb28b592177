//! The best split of a node, from its histogram.
//!
//! Categories are sorted by their mean label, which makes the best cut of that order the best subset
//! (Breiman et al., 1984). That does not hold for three classes or more, where a few categories are
//! searched exhaustively and many are sorted by impurity, as in Spark.

use serde::{Deserialize, Serialize};

use super::bins::Bins;
use super::histogram::Layout;
use super::rows::Target;

/// A gain in class purity below this is rounding error.
const NEGLIGIBLE_GAIN: f64 = 1e-14;

/// How mixed a node's labels are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Impurity {
    /// The chance that two rows differ in class.
    Gini,
    /// The entropy of the classes, in bits.
    Entropy,
    /// The variance of real labels.
    Variance,
}

/// What a split must satisfy.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// The fewest rows in a child.
    pub min_rows: usize,
    /// The least weight in a child.
    pub min_weight: f64,
    /// The least fall in impurity.
    pub min_gain: f64,
    /// The most categories whose subsets are all tried when there are three classes or more.
    pub max_exhaustive: usize,
}

/// Which bins of one feature go left.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Rule {
    pub feature: usize,
    pub left: Left,
    pub missing_left: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Left {
    UpTo(usize),
    Among(Vec<u32>),
}

impl Rule {
    /// The side of each code, the missing one last.
    pub fn table(&self, bins: &Bins) -> Vec<bool> {
        let mut table = vec![false; bins.count() + 1];
        match &self.left {
            Left::UpTo(last) => table[..=*last].fill(true),
            Left::Among(categories) => categories.iter().for_each(|&category| table[category as usize] = true),
        }
        table[bins.count()] = self.missing_left;
        table
    }
}

pub(super) struct Choice {
    pub rule: Rule,
    pub gain: f64,
    pub left: Vec<i64>,
    pub right: Vec<i64>,
}

#[derive(Clone, Copy)]
pub(super) struct Judge<'a> {
    pub target: Target,
    pub impurity: Impurity,
    pub limits: &'a Limits,
    /// The sum of the node's bins.
    pub total: &'a [i64],
}

impl Judge<'_> {
    /// The first of the splits with the highest gain, if any gains.
    pub fn choose(self, bins: &[Bins], layout: &Layout, cells: &[i64]) -> Option<Choice> {
        // The commonest cases get copies of the search in which these are constants.
        match (self.target, self.impurity) {
            (Target::Classes(2), Impurity::Gini) => {
                Self { target: Target::Classes(2), impurity: Impurity::Gini, ..self }.search(bins, layout, cells)
            }
            (target @ Target::Values { .. }, _) => Self { target, ..self }.search(bins, layout, cells),
            (Target::Residuals { weight: None, label }, _) => {
                Self { target: Target::Residuals { weight: None, label }, ..self }.search(bins, layout, cells)
            }
            _ => self.search(bins, layout, cells),
        }
    }

    #[inline(always)]
    fn search(self, bins: &[Bins], layout: &Layout, cells: &[i64]) -> Option<Choice> {
        let stride = self.target.stride();
        let total = &self.total[..stride];
        let mut sides = vec![0; 2 * stride];
        let (left, right) = sides.split_at_mut(stride);
        let right = &mut right[..stride];
        let parent = self.purity(total);
        let (mut best_gain, mut best) = (0.0, None);
        let mut order: Vec<usize> = vec![];
        for &(feature, first) in &layout.slots {
            let (feature, missing) = (feature as usize, bins[feature as usize].count());
            let cells = &cells[first as usize..][..(missing + 1) * stride];
            let bin = |code: usize| &cells[code * stride..][..stride];
            let has_missing = self.target.count(bin(missing)) > 0;
            let add = |left: &mut [i64], code: usize| left.iter_mut().zip(bin(code)).for_each(|(sum, n)| *sum += n);
            order.resize(missing + 1, 0);
            let mut occupied = 0;
            for code in 0..=missing {
                order[occupied] = code;
                occupied += usize::from(self.target.count(bin(code)) > 0);
            }
            order.truncate(occupied);

            if matches!(bins[feature], Bins::Categories(count) if self.target.outputs() > 2 && count <= self.limits.max_exhaustive)
            {
                for subset in 1..1usize << order.len().saturating_sub(1) {
                    let members =
                        || order.iter().enumerate().filter(|(i, _)| subset >> i & 1 == 1).map(|(_, &code)| code);
                    left.fill(0);
                    members().for_each(|code| add(left, code));
                    let gain = self.gain(parent, left, right);
                    if gain > best_gain {
                        (best_gain, best) = (gain, Some((feature, members().collect::<Vec<_>>())));
                    }
                }
                continue;
            }

            let ordered = matches!(bins[feature], Bins::Edges(_));
            if !ordered {
                let mut ranked: Vec<(f64, usize)> = order.iter().map(|&code| (self.rank(bin(code)), code)).collect();
                ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
                order = ranked.into_iter().map(|(_, code)| code).collect();
            }
            // Missing values of an ordered feature are tried after all others, then before them.
            for attempt in 0..=usize::from(ordered && has_missing) {
                order.rotate_right(attempt);
                left.fill(0);
                let mut cut = 0;
                for (index, &code) in order[..order.len().saturating_sub(1)].iter().enumerate() {
                    add(left, code);
                    if self.cannot_beat(best_gain, left) {
                        continue;
                    }
                    let gain = self.gain(parent, left, right);
                    if gain > best_gain && (attempt == 0 || index > 0) {
                        (best_gain, cut) = (gain, index + 1);
                    }
                }
                if cut > 0 {
                    best = Some((feature, order[..cut].to_vec()));
                }
            }
        }
        best.map(|(feature, codes)| self.describe(bins, layout, cells, feature, codes, best_gain))
    }

    /// The split that sends the occupied bins `codes` left.
    fn describe(
        self,
        bins: &[Bins],
        layout: &Layout,
        cells: &[i64],
        feature: usize,
        mut codes: Vec<usize>,
        gain: f64,
    ) -> Choice {
        let (stride, missing) = (layout.stride, bins[feature].count());
        let first = layout.slots.iter().find(|slot| slot.0 as usize == feature).map_or(0, |slot| slot.1 as usize);
        let bin = |code: usize| &cells[first + code * stride..][..stride];
        let left: Vec<i64> = (0..stride).map(|lane| codes.iter().map(|&code| bin(code)[lane]).sum()).collect();
        let right: Vec<i64> = self.total.iter().zip(&left).map(|(total, left)| total - left).collect();
        let has_missing = self.target.count(bin(missing)) > 0;
        // With no missing value to learn from, one follows the majority.
        let missing_left =
            if has_missing { codes.contains(&missing) } else { self.target.units(&left) >= self.target.units(&right) };
        codes.retain(|&code| code != missing);
        codes.sort_unstable();
        let only_missing_right = has_missing && !missing_left && right == bin(missing);
        let side = match bins[feature] {
            Bins::Edges(_) if only_missing_right => Left::UpTo(missing - 1),
            Bins::Edges(_) => Left::UpTo(codes.last().copied().unwrap_or(0)),
            Bins::Categories(_) => Left::Among(codes.iter().map(|&code| code as u32).collect()),
        };
        Choice { rule: Rule { feature, left: side, missing_left }, gain, left, right }
    }

    /// Where a category stands in the order that is cut.
    fn rank(self, bin: &[i64]) -> f64 {
        let outputs = self.target.outputs();
        let units = self.target.units(bin);
        if outputs <= 2 { self.target.part(bin, outputs - 1) / units } else { -self.purity(bin) / units }
    }

    /// Minus the class impurity times the weight, apart from a term that no split changes.
    #[inline(always)]
    fn purity(self, bin: &[i64]) -> f64 {
        let units = self.target.units(bin);
        let parts = (0..self.target.outputs()).map(|output| self.target.part(bin, output));
        match self.impurity {
            Impurity::Entropy => parts.filter(|&part| part > 0.0).map(|part| part * (part / units).log2()).sum(),
            _ => parts.map(|part| part * part).sum::<f64>() / units,
        }
    }

    /// Rules out most splits of real values without the divisions of [`Self::gain`], with room for any rounding.
    #[inline(always)]
    fn cannot_beat(self, gain: f64, left: &[i64]) -> bool {
        let target @ (Target::Values { label, .. } | Target::Residuals { label, .. }) = self.target else {
            return false;
        };
        let (own, all) = (target.units(left), target.units(self.total));
        let (found, expected) = (target.part(left, 0) * all, target.part(self.total, 0) * own);
        let excess = ((found - expected).abs() + 1e-12 * found.abs()) * (label.value_of(1.0) / all);
        excess * excess < gain * (1.0 - 1e-6) * own * (all - own)
    }

    /// The fall in impurity, or 0 if the split is not allowed. Fills `right`.
    #[inline(always)]
    fn gain(self, parent_purity: f64, left: &[i64], right: &mut [i64]) -> f64 {
        right.iter_mut().zip(self.total).zip(left).for_each(|((right, total), left)| *right = total - left);
        let (target, right) = (self.target, &*right);
        let (left_units, right_units) = (target.units(left), target.units(right));
        let (units, lighter) =
            (left_units + right_units, if left_units < right_units { left_units } else { right_units });
        if (target.count(left).min(target.count(right)) as usize) < self.limits.min_rows
            || lighter == 0.0
            || target.weight_of(lighter) < self.limits.min_weight
        {
            return 0.0;
        }
        let (gain, real) = if let Target::Values { label, .. } | Target::Residuals { label, .. } = target {
            let (left_mean, right_mean) = (target.part(left, 0) / left_units, target.part(right, 0) / right_units);
            let gap = label.value_of(left_mean - right_mean);
            let rounding = 4.0 * f64::EPSILON * (left_mean.abs() + right_mean.abs()) + self.total[0] as f64 / units;
            (left_units * right_units / (units * units) * gap * gap, (left_mean - right_mean).abs() > rounding)
        } else {
            let gain = (self.purity(left) + self.purity(right) - parent_purity) / units;
            (gain, gain > NEGLIGIBLE_GAIN)
        };
        if real && gain >= self.limits.min_gain { gain } else { 0.0 }
    }
}
