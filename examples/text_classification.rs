//! Sorts support tickets by topic, from sparse TF-IDF vectors of their words.
//!
//! `cargo run --example text_classification`

use tindra::prelude::*;

fn main() -> Result<()> {
    let tickets = Session::local().read_csv("data/tickets.csv")?;
    let [train, test] = tickets.random_split([0.8, 0.2], 42)?;

    let model = Pipeline::new()
        .stage(StringIndexer::new("topic", "label"))
        .stage(RegexTokenizer::new("text", "words").pattern(r"\W+"))
        .stage(StopWordsRemover::new("words", "terms"))
        .stage(HashingTF::new("terms", "counts").num_features(1 << 14))
        .stage(IDF::new("counts", "features"))
        .stage(LogisticRegression::new().reg_param(0.01))
        .stage(IndexToString::new("prediction", "predicted_topic"))
        .fit(&train)?;

    let predictions = model.transform(&test)?;
    predictions.select(["text", "topic", "predicted_topic"])?.limit(5)?.show()?;
    println!("F1: {:.3}", MulticlassClassificationEvaluator::f1().evaluate(&predictions)?);
    Ok(())
}
