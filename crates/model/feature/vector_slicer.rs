use arrow::datatypes::Schema;
use foldhash::HashMap;
use tindra_kernels::columns::to_rows;

use crate::param::Params;
use crate::schema::{Feature, Features};
use crate::sparse::SparseBuilder;
use crate::vector::VectorInput;
use crate::{Error, Model, Result, Step, names};

super::one_column! {
    /// Picks some positions of a vector: those in `indices`, and then those in `names`. Sparse vectors stay sparse.
    VectorSlicer {
        /// Positions, from 0.
        indices: Vec<usize> = Vec::<usize>::new();
        /// The names of features.
        names: Vec<String> = Vec::<String>::new(), Named;
    }
    check = |stage: &VectorSlicer| match stage.indices.len() + stage.names.len() {
        0 => Err(Error::parameter("set indices or names to at least one position")),
        _ => Ok(()),
    };
}

fn check_reach(positions: &[usize], width: usize, column: &str) -> Result<()> {
    match positions.iter().find(|&&position| position >= width) {
        Some(position) => Err(Error::parameter(format!(
            "indices has {position}, but the vectors of column {column:?} have length {width}"
        ))),
        None => Ok(()),
    }
}

impl Model for VectorSlicer {
    fn steps(&self, input: &Schema) -> Result<Vec<Step>> {
        self.check()?;
        let (vectors, column) = (VectorInput::new(input, &self.input_col)?, self.input_col.clone());
        if vectors.features.is_unfitted() {
            let output = Features::unfitted(&self.output_col).field(&self.output_col);
            return Ok(vec![Step::from_vector(&column, output, |_| {
                Err(Error::schema("the stages before this one are not fitted"))
            })]);
        }
        let known = vectors.width().map(|width| vectors.features.resolve(width)).unwrap_or_default();
        let named = |name: &String| {
            let suggestion = || names::suggest(name, known.iter().map(|feature| &feature.name));
            let missing = || Error::schema(format!("column {column:?} has no feature {name:?}; {}", suggestion()));
            known.iter().position(|feature| feature.name == *name).ok_or_else(missing)
        };
        let positions = self
            .indices
            .iter()
            .map(|&index| Ok(index))
            .chain(self.names.iter().map(named))
            .collect::<Result<Vec<_>>>()?;
        let places: HashMap<usize, usize> =
            positions.iter().enumerate().map(|(place, &position)| (position, place)).collect();
        if places.len() < positions.len() {
            return Err(Error::parameter("indices and names pick a position twice; keep one"));
        }
        vectors.width().map_or(Ok(()), |width| check_reach(&positions, width, &column))?;
        let feature = |&position: &usize| {
            known.get(position).cloned().unwrap_or_else(|| Feature::named(format!("{column}_{position}")))
        };
        let features = Features(positions.iter().map(feature).collect());
        if !vectors.is_sparse {
            return Ok(vec![vectors.dense_step(features.field(&self.output_col), move |columns| {
                check_reach(&positions, columns.len(), &column)?;
                Ok(to_rows(&positions.iter().map(|&position| columns[position]).collect::<Vec<_>>()))
            })]);
        }
        Ok(vec![Step::from_vector(&self.input_col, features.sparse_field(&self.output_col), move |array| {
            let (sparse, mut built, mut picked) =
                (vectors.read_any(array)?.into_sparse()?, SparseBuilder::default(), vec![]);
            check_reach(&positions, sparse.width(), &column)?;
            for row in 0..sparse.rows() {
                picked.extend(sparse.entries(row).filter_map(|(index, value)| Some((*places.get(&index)?, value))));
                picked.sort_unstable_by_key(|&(place, _)| place);
                picked.drain(..).for_each(|(place, value)| built.push(place, value));
                built.end_row();
            }
            built.finish(positions.len())?.into_array()
        })])
    }
}
