use tindra_core::DataFrame;
use tindra_model::format::SavedStage;
use tindra_model::param::Params;
use tindra_model::{Load, Result};

use crate::Transformer;

tindra_model::params! {
    /// Runs a SQL query on its input. It needs the query engine, so `tindra-model` alone cannot score it.
    pub struct SQLTransformer {
        /// The query, in which the input is the table `__THIS__`.
        statement: String = "", Named;
    }
}

impl SQLTransformer {
    /// Runs `statement`, such as `SELECT *, a / b AS rate FROM __THIS__`.
    pub fn new(statement: &str) -> Self {
        Self::default().statement(statement)
    }
}

impl Transformer for SQLTransformer {
    fn transform(&self, frame: &DataFrame) -> Result<DataFrame> {
        self.check().and_then(|()| frame.sql("__THIS__", &self.statement))
    }
}

impl Load for SQLTransformer {
    const SAVED_AS: &'static str = "SQLTransformer";

    fn from_saved(saved: &SavedStage) -> Result<Self> {
        saved.params()
    }
}
