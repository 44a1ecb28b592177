//! The distributions and links of generalised linear models (McCullagh and Nelder, 1989).

use std::f64::consts::{PI, SQRT_2};

use serde::{Deserialize, Serialize};
use statrs::function::erf::{erfc, erfc_inv};

/// How near a mean may come to the edge of its range.
const EDGE: f64 = 1e-16;

/// How a label's variance follows from its mean.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Family {
    /// A share from 0 to 1.
    Binomial,
    /// The variance is this power of the mean: 0 is Gaussian, 1 Poisson and 2 gamma.
    Tweedie(f64),
}

/// The function of the mean that is linear in the features.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Link {
    /// This power, or the logarithm for 0.
    Power(f64),
    /// The logarithm of the odds.
    Logit,
    /// The inverse of the normal distribution.
    Probit,
    /// `ln(-ln(1 - mean))`.
    CLogLog,
}

/// A family with a link.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Glm {
    /// The distribution.
    pub family: Family,
    /// The link.
    pub link: Link,
}

/// The usual powers cost less than `powf`.
#[inline]
fn power(base: f64, exponent: f64) -> f64 {
    match exponent {
        0.0 => 1.0,
        1.0 => base,
        -1.0 => 1.0 / base,
        2.0 => base * base,
        _ => base.powf(exponent),
    }
}

impl Family {
    /// What is wrong with a label, if anything.
    pub fn refusal(self, label: f64) -> Option<&'static str> {
        match self {
            Self::Binomial => (!(0.0..=1.0).contains(&label)).then_some("from 0 to 1"),
            Self::Tweedie(0.0) => None,
            Self::Tweedie(..2.0) => (label < 0.0).then_some("0 or more"),
            Self::Tweedie(_) => (label <= 0.0).then_some("above 0"),
        }
    }

    fn variance(self, mean: f64) -> f64 {
        match self {
            Self::Binomial => mean * (1.0 - mean),
            Self::Tweedie(exponent) => power(mean, exponent),
        }
    }

    fn half_deviance(self, label: f64, mean: f64) -> f64 {
        let surprise = |label: f64, mean: f64| if label > 0.0 { label * (label / mean).ln() } else { 0.0 };
        match self {
            Self::Binomial => surprise(label, mean) + surprise(1.0 - label, 1.0 - mean),
            Self::Tweedie(0.0) => (label - mean).powi(2) / 2.0,
            Self::Tweedie(1.0) => surprise(label, mean) - (label - mean),
            Self::Tweedie(2.0) => (label - mean) / mean - (label / mean).ln(),
            Self::Tweedie(p) => {
                let lower = mean.powf(1.0 - p);
                label.powf(2.0 - p) / ((1.0 - p) * (2.0 - p)) - label * lower / (1.0 - p) + mean * lower / (2.0 - p)
            }
        }
    }
}

impl Glm {
    fn margin(self, mean: f64) -> f64 {
        match self.link {
            Link::Power(0.0) => mean.ln(),
            Link::Power(exponent) => power(mean, exponent),
            Link::Logit => (mean / (1.0 - mean)).ln(),
            Link::Probit => -SQRT_2 * erfc_inv(2.0 * mean),
            Link::CLogLog => (-(-mean).ln_1p()).ln(),
        }
    }

    /// The mean at a margin, within the family's range.
    pub fn mean(self, margin: f64) -> f64 {
        let mean = match self.link {
            Link::Power(0.0) => margin.exp(),
            Link::Power(exponent) => power(margin, 1.0 / exponent),
            Link::Logit => 1.0 / (1.0 + (-margin).exp()),
            Link::Probit => erfc(-margin / SQRT_2) / 2.0,
            Link::CLogLog => -(-margin.exp()).exp_m1(),
        };
        match self.family {
            Family::Binomial => mean.clamp(EDGE, 1.0 - EDGE),
            Family::Tweedie(0.0) => mean.clamp(f64::MIN, f64::MAX),
            Family::Tweedie(_) => mean.clamp(EDGE, f64::MAX),
        }
    }

    /// How fast the mean moves with the margin.
    fn rate(self, margin: f64, mean: f64) -> f64 {
        match self.link {
            Link::Power(0.0) => mean,
            Link::Power(exponent) => power(mean, 1.0 - exponent) / exponent,
            Link::Logit => mean * (1.0 - mean),
            Link::Probit => ((-margin * margin / 2.0).exp() / (2.0 * PI).sqrt()).max(EDGE),
            Link::CLogLog => -(1.0 - mean) * (-mean).ln_1p(),
        }
    }

    /// Half the deviance, its slope in the margin, and its expected curvature.
    pub(super) fn terms(self, margin: f64, label: f64) -> (f64, f64, f64) {
        let mean = self.mean(margin);
        let (rate, variance) = (self.rate(margin, mean), self.family.variance(mean));
        let is_outside =
            self.family != Family::Tweedie(0.0) && matches!(self.link, Link::Power(p) if p != 0.0) && margin < 0.0;
        let loss = if is_outside { f64::INFINITY } else { self.family.half_deviance(label, mean) };
        (loss, (mean - label) * rate / variance, rate * rate / variance)
    }

    /// A margin that suits a label, to start from. `typical` is the mean label.
    pub(super) fn start(self, label: f64, typical: f64) -> f64 {
        self.margin(match (self.family, self.link) {
            (Family::Binomial, _) => label.midpoint(0.5),
            (_, Link::Power(1.0)) => label.midpoint(typical),
            (_, Link::Power(-1.0)) if typical < 0.0 => label.min(0.0).midpoint(typical),
            _ => label.max(0.0).midpoint(typical.abs()).max(EDGE),
        })
    }
}
