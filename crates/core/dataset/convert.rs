//! Datasets to and from frames, and so to and from files.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use tindra_model::schema::is_sparse;
use tindra_model::vector::Matrix;
use tindra_model::{Error, Result, names};

use super::{Dataset, Items, Partitions, chain};
use crate::engine::guard;
use crate::expr::col;
use crate::plan::{Reader, Rows, Source, conform};
use crate::{BATCH_ROWS, Cell, DataFrame, Format, Session};

/// A Rust type that a frame's rows can have: a [`Cell`], or a tuple of up to eight.
pub trait Row: Sized + Send + 'static {
    /// The type of each column.
    fn data_types() -> Vec<DataType>;

    /// The rows as columns.
    fn to_columns(rows: Vec<Self>) -> Vec<ArrayRef>;

    /// One row of such columns, or the index of a column whose null it cannot hold.
    fn read(columns: &[ArrayRef], row: usize) -> Result<Self, usize>;
}

macro_rules! rows {
    ($($shape:ty => $pattern:tt: $($cell:ident $value:ident $index:tt),+;)*) => {$(
        #[allow(unused_parens)]
        impl<$($cell: Cell + Send + 'static),+> Row for $shape {
            fn data_types() -> Vec<DataType> {
                vec![$($cell::data_type()),+]
            }

            fn to_columns(rows: Vec<Self>) -> Vec<ArrayRef> {
                let mut columns = ($(Vec::<Option<$cell>>::with_capacity(rows.len()),)+);
                for $pattern in rows {
                    $(columns.$index.push(Some($value));)+
                }
                vec![$($cell::to_array(columns.$index)),+]
            }

            fn read(columns: &[ArrayRef], row: usize) -> Result<Self, usize> {
                $(let $value = $cell::read(&columns[$index], row).ok_or::<usize>($index)?;)+
                Ok($pattern)
            }
        }
    )*};
}

rows! {
    A => a: A a 0;
    (A, B) => (a, b): A a 0, B b 1;
    (A, B, C) => (a, b, c): A a 0, B b 1, C c 2;
    (A, B, C, D) => (a, b, c, d): A a 0, B b 1, C c 2, D d 3;
    (A, B, C, D, E) => (a, b, c, d, e): A a 0, B b 1, C c 2, D d 3, E e 4;
    (A, B, C, D, E, F) => (a, b, c, d, e, f): A a 0, B b 1, C c 2, D d 3, E e 4, F f 5;
    (A, B, C, D, E, F, G) => (a, b, c, d, e, f, g): A a 0, B b 1, C c 2, D d 3, E e 4, F f 5, G g 6;
    (A, B, C, D, E, F, G, H) => (a, b, c, d, e, f, g, h): A a 0, B b 1, C c 2, D d 3, E e 4, F f 5, G g 6, H h 7;
}

fn schema_of<T: Row>(names: &[String]) -> Result<SchemaRef> {
    let types = T::data_types();
    if types.len() != names.len() {
        let (rust, count) = (std::any::type_name::<T>(), types.len());
        return Err(Error::schema(format!(
            "{rust} is {count} columns wide, which does not fit the columns {}",
            names::list(names)
        )));
    }
    Ok(Arc::new(Schema::new(
        names.iter().zip(types).map(|(name, data_type)| Field::new(name, data_type, true)).collect::<Vec<_>>(),
    )))
}

/// The columns of `T`, named by their positions.
pub(super) fn numbered_schema<T: Row>() -> SchemaRef {
    let field = |(nth, data_type): (usize, DataType)| Field::new(nth.to_string(), data_type, true);
    Arc::new(Schema::new(T::data_types().into_iter().enumerate().map(field).collect::<Vec<_>>()))
}

impl DataFrame {
    /// The rows as Rust values, such as `to_dataset::<(String, Option<f64>)>()`. Columns are matched by position.
    pub fn to_dataset<T: Row>(&self) -> Result<Dataset<T>> {
        let schema = self.schema_as::<T>()?;
        let frame = self.stable();
        Ok(Dataset { frame: Some(frame.clone()), ..frame.decoded(move |batch| rows_of(&schema, batch)) })
    }

    /// A dataset of what `decode` makes of each batch.
    pub(super) fn decoded<T: Send + 'static>(
        &self,
        decode: impl Fn(&RecordBatch) -> Result<Items<T>> + Clone + Send + Sync + 'static,
    ) -> Dataset<T> {
        let frame = self.stable();
        Dataset::new(self.session(), move || {
            let rows = frame.plan.partitions()?;
            let (read, decode) = (rows.reader()?, decode.clone());
            Ok(Partitions::new(rows.count, move |index| {
                let decode = decode.clone();
                Ok(chain(read(index)?.map(move |batch| decode(&batch?))))
            }))
        })
    }

    /// All rows as Rust values.
    pub(crate) fn collect_rows<T: Row>(&self) -> Result<Vec<T>> {
        let schema = self.schema_as::<T>()?;
        chain(self.collect()?.into_iter().map(move |batch| rows_of(&schema, &batch))).collect()
    }

    /// The columns in the types of `T`, unless that would cut fractions short.
    fn schema_as<T: Row>(&self) -> Result<SchemaRef> {
        let schema = schema_of::<T>(&self.columns())?;
        for (found, wanted) in self.schema().fields().iter().zip(schema.fields()) {
            if wanted.data_type().is_integer() && found.data_type().is_numeric() && !found.data_type().is_integer() {
                return Err(Error::schema(format!(
                    "column {:?} is {}; ask for f64, or cast it first",
                    found.name(),
                    found.data_type()
                )));
            }
        }
        Ok(schema)
    }
}

pub(super) fn rows_of<T: Row>(schema: &SchemaRef, batch: &RecordBatch) -> Result<Items<T>> {
    let dense =
        |(column, field): (&ArrayRef, &FieldRef)| match is_sparse(column.data_type()) && field.data_type().is_list() {
            true => Matrix::read(column, field.name(), false)?.to_array(false),
            false => Ok(column.clone()),
        };
    let columns = batch.columns().iter().zip(schema.fields()).map(dense).collect::<Result<Vec<_>>>()?;
    let (schema, columns, rows) = conform(schema, &columns, batch.num_rows())?.into_parts();
    let has_null = move |column: usize| {
        Error::data(format!("column {:?} has a null; ask for an Option", schema.field(column).name()))
    };
    Ok(Box::new((0..rows).map(move |row| T::read(&columns, row).map_err(&has_null))))
}

type Encode<T> = fn(&SchemaRef, Vec<T>) -> Result<RecordBatch>;

pub(super) struct DatasetSource<T> {
    dataset: Dataset<T>,
    schema: SchemaRef,
    encode: Encode<T>,
}

impl<T: Send + 'static> Source for DatasetSource<T> {
    fn describe(&self) -> String {
        format!("a {:?}", self.dataset)
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn partitions(&self) -> Result<usize> {
        self.dataset.num_partitions()
    }

    fn rows(&self) -> Option<usize> {
        None
    }

    fn open(self: Arc<Self>, columns: Vec<usize>) -> Result<Rows> {
        self.reader(columns).map(Rows::Here)
    }

    fn is_original(&self) -> bool {
        false
    }

    fn is_on_driver(&self) -> bool {
        true
    }
}

impl<T: Send + 'static> DatasetSource<T> {
    pub fn reader(self: Arc<Self>, columns: Vec<usize>) -> Result<Reader> {
        let partitions = (self.dataset.open)()?;
        Ok(Arc::new(move |index| {
            let (mut items, schema, columns) = (partitions.with(index, Ok)?, self.schema.clone(), columns.clone());
            let encode = self.encode;
            let mut next = move || {
                let rows = guard(format_args!("a closure in partition {index}"), || {
                    items.by_ref().take(BATCH_ROWS).collect::<Result<Vec<T>>>()
                })?;
                (!rows.is_empty()).then(|| Ok(encode(&schema, rows)?.project(&columns)?)).transpose()
            };
            Ok(Box::new(std::iter::from_fn(move || next().transpose())))
        }))
    }
}

impl<T: Row> Dataset<T> {
    /// A lazy frame of the items, with these column names.
    pub fn to_frame<S: Into<String>>(&self, names: impl IntoIterator<Item = S>) -> Result<DataFrame> {
        let schema = schema_of::<T>(&names.into_iter().map(Into::into).collect::<Vec<_>>())?;
        let Some(frame) = self.frame_on_cluster() else {
            return DataFrame::scan(&self.session, Arc::new(self.source(schema)));
        };
        let found = frame.schema();
        frame.select(found.fields().iter().zip(schema.fields()).map(|(old, new)| match new.data_type() {
            // Vectors keep their form, which a reader of the items converts.
            DataType::List(_) => col(old.name()).alias(new.name()),
            wanted => col(old.name()).cast(wanted.clone()).alias(new.name()),
        }))
    }

    pub(super) fn source(&self, schema: SchemaRef) -> DatasetSource<T> {
        let encode = |schema: &SchemaRef, rows: Vec<T>| {
            let count = rows.len();
            conform(schema, &T::to_columns(rows), count)
        };
        DatasetSource { dataset: self.clone(), schema, encode }
    }
}

impl<T: Send + 'static> Dataset<T> {
    /// A frame that can stand for the dataset, so that its items need not come to the driver.
    pub(super) fn frame_on_cluster(&self) -> Option<&DataFrame> {
        self.frame.as_ref().filter(|_| !self.session.is_local())
    }

    /// A frame of what `encode` makes of each run of items.
    pub(super) fn encoded(&self, schema: SchemaRef, encode: Encode<T>) -> Result<DataFrame> {
        DataFrame::scan(&self.session, Arc::new(DatasetSource { dataset: self.clone(), schema, encode }))
    }
}

impl<T: Display + Send + 'static> Dataset<T> {
    /// Writes a new file with one line for each item.
    pub fn save_as_text_file(&self, path: impl AsRef<Path>) -> Result<()> {
        let lines = self.encoded(schema_of::<String>(&["value".into()])?, |schema, items| {
            conform(schema, &String::to_columns(items.iter().map(T::to_string).collect()), items.len())
        });
        lines?.write().format(Format::Text).save(path)
    }
}

impl Session {
    /// The lines of a file, of the files in a folder, or of those that match a pattern.
    pub fn text_file(&self, path: impl AsRef<Path>) -> Result<Dataset<String>> {
        self.read().format(Format::Text).load(path)?.select(["value"])?.to_dataset()
    }
}
