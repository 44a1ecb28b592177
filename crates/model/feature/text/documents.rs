//! A column with a list of terms in each row.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, AsArray, ListArray, ListBuilder, StringArray, StringBuilder};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema};

use crate::schema::Features;
use crate::sparse::SparseBuilder;
use crate::{Error, Result, Step, schema};

fn data_type() -> DataType {
    DataType::new_list(DataType::Utf8, true)
}

/// A column of lists of terms.
pub(super) fn field(name: &str) -> Field {
    Field::new(name, data_type(), true)
}

/// Text in lower case, copied only if it is not so already.
pub(super) fn lower_case(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        text.into()
    } else {
        text.to_lowercase().into()
    }
}

/// A batch of lists of terms.
pub struct Documents {
    lists: ListArray,
    terms: StringArray,
}

impl Documents {
    /// Fails unless the column holds lists of text.
    pub(super) fn check(input: &Schema, name: &str) -> Result<()> {
        let field = schema::find(input, name)?;
        match field.data_type() {
            DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _)
                if schema::is_text(item.data_type()) || item.data_type().is_null() =>
            {
                Ok(())
            }
            text if schema::is_text(text) => Err(Error::schema(format!(
                "column {name:?} must hold lists of terms, but is text; split it with a Tokenizer"
            ))),
            other => Err(Error::schema(format!(
                "column {name:?} must hold lists of terms, but is {other}; choose another column"
            ))),
        }
    }

    /// Reads the column `name`, which must have no nulls.
    pub fn read(array: &dyn Array, name: &str) -> Result<Self> {
        let lists = cast(array, &data_type())?.as_list::<i32>().clone();
        let (terms, (first, end)) =
            (lists.values().as_string().clone(), (lists.offsets()[0] as usize, lists.offsets()[lists.len()] as usize));
        if lists.null_count() + lists.values().slice(first, end - first).null_count() > 0 {
            return Err(Error::data(format!(
                "column {name:?} has a null in place of a list or a term; drop or fill those rows first"
            )));
        }
        Ok(Self { lists, terms })
    }

    /// The terms of each row.
    pub fn iter(&self) -> impl Iterator<Item = impl ExactSizeIterator<Item = &str>> {
        self.lists
            .offsets()
            .windows(2)
            .map(|ends| (ends[0] as usize..ends[1] as usize).map(|term| self.terms.value(term)))
    }

    /// A step that adds to each row the terms that `rewrite` makes of its own.
    pub(super) fn step(
        input: &Schema,
        [column, output]: [&str; 2],
        rewrite: impl Fn(&[&str], &mut StringBuilder) + Send + Sync + 'static,
    ) -> Result<Step> {
        Self::check(input, column)?;
        let name = column.to_owned();
        Ok(Step::column(vec![name.clone()], field(output), move |inputs| {
            let (documents, mut lists, mut terms) =
                (Self::read(&inputs[0], &name)?, ListBuilder::new(StringBuilder::new()), vec![]);
            for document in documents.iter() {
                terms.clear();
                terms.extend(document);
                rewrite(&terms, lists.values());
                lists.append(true);
            }
            Ok(Arc::new(lists.finish()))
        }))
    }

    /// A step that counts each row's terms at the positions that `place` gives them. `value` turns a count and the
    /// length of its document into what is stored.
    pub(super) fn counting_step(
        input: &Schema,
        [column, output]: [&str; 2],
        features: &Features,
        place: impl Fn(&str) -> Option<u32> + Send + Sync + 'static,
        value: impl Fn(f64, f64) -> f64 + Send + Sync + 'static,
    ) -> Result<Step> {
        Self::check(input, column)?;
        let (name, width) = (column.to_owned(), features.width().unwrap_or(0));
        Ok(Step::column(vec![name.clone()], features.sparse_field(output), move |inputs| {
            let (mut built, mut places) = (SparseBuilder::default(), vec![]);
            for document in Self::read(&inputs[0], &name)?.iter() {
                let length = document.len() as f64;
                places.clear();
                places.extend(document.filter_map(&place));
                places.sort_unstable();
                places
                    .chunk_by(|a, b| a == b)
                    .for_each(|same| built.push(same[0] as usize, value(same.len() as f64, length)));
                built.end_row();
            }
            built.finish(width)?.into_array()
        }))
    }
}
