use arrow::datatypes::Schema;
use tindra_kernels::columns::{Columns, row_count, to_rows};

use crate::param::Params;
use crate::schema::{Feature, Features};
use crate::vector::VectorInput;
use crate::{Error, Model, Result, Step};

/// The most products.
const MAX_TERMS: usize = 10_000;
/// Rows whose products stay in cache.
const BLOCK: usize = 64;

super::one_column! {
    /// Every product of up to `degree` features, as a dense vector. `(x, y)` gives `(x, x*x, y, x*y, y*y)`.
    PolynomialExpansion {
        /// The most factors in a product.
        degree: usize = 2, Between(1.0, MAX_TERMS as f64);
    }
}

/// An earlier term times one feature. Term 0 is the constant 1.
#[derive(Clone, Copy)]
struct Term {
    earlier: usize,
    feature: usize,
    degree: usize,
}

/// The terms in Spark's order, by the power of the last feature first.
fn terms(width: usize, degree: usize) -> Result<Vec<Term>> {
    let mut terms = vec![Term { earlier: 0, feature: 0, degree: 0 }];
    for feature in 0..width {
        let mut earlier = 0;
        while let Some(&term) = terms.get(earlier) {
            terms.extend((term.degree < degree).then_some(Term { earlier, feature, degree: term.degree + 1 }));
            earlier += 1;
            if terms.len() > MAX_TERMS + 1 {
                return Err(Error::parameter(format!(
                    "{width} features have over {MAX_TERMS} products of degree {degree}; lower degree or use fewer"
                )));
            }
        }
    }
    Ok(terms)
}

fn expand(columns: &Columns, terms: &[Term]) -> Vec<f64> {
    let rows = row_count(columns);
    let (mut products, mut out) =
        (vec![1.0; terms.len() * rows.min(BLOCK)], Vec::with_capacity(rows * (terms.len() - 1)));
    for (start, count) in (0..rows).step_by(BLOCK).map(|start| (start, BLOCK.min(rows - start))) {
        for (nth, term) in terms.iter().enumerate().skip(1) {
            let (earlier, own) = products.split_at_mut(nth * count);
            let factors = earlier[term.earlier * count..][..count].iter().zip(&columns[term.feature][start..]);
            own.iter_mut().zip(factors).for_each(|(product, (a, b))| *product = a * b);
        }
        out.extend(to_rows(&products.chunks_exact(count).take(terms.len()).skip(1).collect::<Vec<_>>()));
    }
    out
}

impl Model for PolynomialExpansion {
    fn steps(&self, input: &Schema) -> Result<Vec<Step>> {
        self.check()?;
        let (vectors, degree) = (VectorInput::new(input, &self.input_col)?, self.degree);
        let Some(width) = vectors.width() else {
            let output = vectors.features.like_unknown(&self.output_col).field(&self.output_col);
            return Ok(vec![
                vectors.dense_step(output, move |columns| Ok(expand(columns, &terms(columns.len(), degree)?))),
            ]);
        };
        let (terms, factors, mut names) = (terms(width, degree)?, vectors.features.names(width), vec![String::new()]);
        for term in &terms[1..] {
            names.push(format!("{}*{}", names[term.earlier], factors[term.feature]));
        }
        let output =
            Features(names[1..].iter().map(|name| Feature::named(&name[1..])).collect()).field(&self.output_col);
        Ok(vec![vectors.dense_step(output, move |columns| Ok(expand(columns, &terms)))])
    }
}
