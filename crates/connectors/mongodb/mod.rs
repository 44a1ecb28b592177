//! MongoDB: a collection, or what a pipeline makes of one. Opening reads every document, since a column's type
//! depends on all its values.

mod shape;

use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use mongodb::bson::{Bson, DateTime, Document, doc};
use mongodb::options::ClientOptions;
use mongodb::sync::{Client, Collection};
use shape::Shape;
use tindra_core::connect::{BATCH_ROWS, Connector, External, Produced, Reader, Sender, Wanted, WriteOptions, conform};
use tindra_core::{DataFrame, ReadOptions, Session};
use tindra_model::{Error, Result};

use crate::address::{Address, malformed};
use crate::driver::{BATCH_BYTES, PATIENCE, apart, failure, refusal};
use crate::filter::{Language, Test};

struct MongoDb;

inventory::submit!(&MongoDb as &'static dyn Connector);

struct Documents {
    address: Address,
    collection: Collection<Document>,
    pipeline: Vec<Document>,
    fields: shape::Fields,
    schema: SchemaRef,
    rows: usize,
}

fn explain(error: mongodb::error::Error) -> Error {
    failure(*error.kind)
}

fn pipeline(query: &str) -> Result<Vec<Document>> {
    let stages = serde_json::from_str::<Bson>(query)
        .map_err(|cause| Error::parameter(format!("the query is not JSON: {cause}")))?;
    let stage = |stage: Bson| match stage {
        Bson::Document(stage) if stage.contains_key("$out") || stage.contains_key("$merge") => {
            Err(Error::parameter("a query is run for each action, so it may not write; remove $out and $merge"))
        }
        Bson::Document(stage) => Ok(stage),
        _ => Err(Error::parameter("the query must be a list of stages, such as [{\"$match\": {\"paid\": true}}]")),
    };
    match stages {
        Bson::Array(stages) => stages.into_iter().map(stage).collect(),
        only => Ok(vec![stage(only)?]),
    }
}

impl Documents {
    fn open(address: Address, options: &ReadOptions) -> Result<Self> {
        let (name, pipeline) = (address.table()?, options.query.as_deref().map_or(Ok(vec![]), pipeline)?);
        let mut settings = ClientOptions::parse(&address.url).run().map_err(|error| match *error.kind {
            mongodb::error::ErrorKind::InvalidArgument { .. } => malformed(),
            _ => explain(error),
        })?;
        settings.server_selection_timeout.get_or_insert(PATIENCE);
        let database = Client::with_options(settings).map_err(explain)?.default_database();
        let database = database
            .ok_or_else(|| Error::parameter("the URL names no database; write mongodb://host/database#collection"))?;
        let (collection, mut fields, mut rows) = (database.collection::<Document>(name), shape::Fields::default(), 0);
        for document in collection.aggregate(pipeline.clone()).run().map_err(explain)? {
            fields.widen(&document.map_err(explain)?)?;
            rows += 1;
        }
        if rows == 0 {
            return Err(refusal(
                "there is no document to tell the columns by; check the collection's name and the query",
            ));
        }
        let schema = Arc::new(Schema::new(fields.to_arrow()));
        Ok(Self { address, collection, pipeline, fields, schema, rows })
    }

    fn read(&self, pipeline: Vec<Document>, schema: &SchemaRef, send: Sender) -> Result<()> {
        let (mut cursor, mut is_over) = (self.collection.aggregate(pipeline).run().map_err(explain)?, false);
        while !is_over {
            let (mut documents, mut bytes) = (vec![], 0);
            while documents.len() < BATCH_ROWS && bytes < BATCH_BYTES {
                is_over = !cursor.advance().map_err(explain)?;
                if is_over {
                    break;
                }
                bytes += cursor.current().as_bytes().len();
                documents.push(Document::try_from(cursor.current()).map_err(failure)?);
            }
            let documents: Vec<_> = documents.iter().map(Some).collect();
            let columns = schema.fields().iter().map(|field| self.fields.column(field.name(), &documents));
            send(conform(schema, &columns.collect::<Result<Vec<_>>>()?, documents.len())?)?;
        }
        Ok(())
    }
}

/// Whether the name is not taken for a path or an operator.
fn is_plain(name: &str) -> bool {
    !name.is_empty() && !name.contains(['.', '$'])
}

impl Language for Documents {
    type Condition = Document;

    fn test(&self, column: &str, test: Test) -> Option<Document> {
        let shape = self.fields.get(column).filter(|_| is_plain(column))?;
        let Test::Compare(operator, value) = test else {
            // A list with a null in it is equal to null there.
            let is_single = !matches!(shape, Shape::List(_) | Shape::Mixed);
            return if matches!(test, Test::IsNull) {
                Some(doc! { column: null })
            } else {
                is_single.then(|| doc! { column: { "$ne": null } })
            };
        };
        let value = match (shape, value) {
            (Shape::Boolean, ScalarValue::Boolean(value)) => Bson::from((*value)?),
            (Shape::Integer, ScalarValue::Int64(value)) => (*value)?.into(),
            (Shape::Float, ScalarValue::Float64(value)) => (*value)?.into(),
            (Shape::Time, ScalarValue::TimestampMillisecond(value, _)) => DateTime::from_millis((*value)?).into(),
            (Shape::Text, _) if operator == Operator::Eq => value.try_as_str()??.into(),
            _ => return None,
        };
        Some(match operator {
            // NaN is the greatest number here, and fails every comparison there.
            Operator::Gt | Operator::GtEq if matches!(shape, Shape::Float) => {
                doc! { column: { "$not": { "$lt": value } } }
            }
            Operator::Gt => doc! { column: { "$gt": value } },
            Operator::GtEq => doc! { column: { "$gte": value } },
            Operator::Lt => doc! { column: { "$lt": value } },
            Operator::LtEq => doc! { column: { "$lte": value } },
            Operator::NotEq => doc! { column: { "$ne": value } },
            _ => doc! { column: { "$eq": value } },
        })
    }

    fn join(&self, operator: Operator, parts: Vec<Document>) -> Document {
        if operator == Operator::And {
            doc! { "$and": parts }
        } else {
            doc! { "$or": parts }
        }
    }
}

impl External for Documents {
    fn describe(&self) -> String {
        self.address.shown()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn partitions(&self) -> Result<usize> {
        Ok(1)
    }

    fn scan(self: Arc<Self>, columns: Vec<usize>, wanted: &Wanted) -> Result<Reader> {
        let (schema, mut pipeline) = (Arc::new(self.schema.project(&columns)?), self.pipeline.clone());
        pipeline.extend(self.all(&wanted.filters).map(|filter| doc! { "$match": filter }));
        pipeline.extend(wanted.limit.map(|rows| doc! { "$limit": rows.clamp(1, i64::MAX as usize) as i64 }));
        if schema.fields().iter().all(|field| is_plain(field.name())) {
            let names = schema.fields().iter().map(|field| field.name().as_str()).chain(["_id"]);
            pipeline.push(doc! { "$project": Document::from_iter(names.map(|name| (name.into(), 1.into()))) });
        }
        Ok(Arc::new(move |_| {
            let (table, schema, pipeline) = (self.clone(), schema.clone(), pipeline.clone());
            tracing::debug!("{}: {}", table.describe(), Bson::from(&pipeline));
            Ok(Box::new(Produced::by(move |send| {
                table.read(pipeline, &schema, send).map_err(|error| error.context(table.describe()))
            })?))
        }))
    }

    fn rows(&self) -> Option<usize> {
        Some(self.rows)
    }

    fn is_live(&self) -> bool {
        true
    }
}

impl Connector for MongoDb {
    fn feature(&self) -> &'static str {
        "mongodb"
    }

    fn read(&self, _: &Session, path: &Path, options: &ReadOptions) -> Result<Arc<dyn External>> {
        let address = Address::new(path);
        Ok(Arc::new(apart(&address, || Documents::open(address.clone(), options))?))
    }

    fn write(&self, _: &DataFrame, path: &Path, _: &WriteOptions) -> Result<()> {
        Err(Error::file(path, "MongoDB can only be read; write JSON Lines and load them with mongoimport"))
    }
}
