//! The model file.

use tindra::ml::format::SavedStage;
use tindra::prelude::*;
use tindra::serde_json::json;

use crate::support::*;

/// These files were written with format version 1, and every later release must still open them.
#[test]
fn the_shipped_models_load_and_score() {
    let penguins = session().read_csv(repository().join("data/penguins.csv")).unwrap();
    let predictions =
        |name: &str| PipelineModel::load(repository().join("models").join(name)).unwrap().transform(&penguins).unwrap();
    let accuracy =
        MulticlassClassificationEvaluator::accuracy().evaluate(&predictions("penguin-species.tindra")).unwrap();
    assert_close(&[accuracy], &[343.0 / 344.0], 1e-12);
    let rmse =
        RegressionEvaluator::rmse().label_col("body_mass_g").evaluate(&predictions("penguin-mass.tindra")).unwrap();
    assert_close(&[rmse], &[391.1000924], 1e-9);
}

fn small_model() -> DecisionTreeRegressionModel {
    DecisionTreeRegressor::new()
        .fit(&frame([("features", column([vec![0.0], vec![1.0]])), ("label", column([0, 1]))]))
        .unwrap()
}

#[test]
fn any_damage_is_a_clear_error() {
    let folder = Folder::new();
    small_model().save(folder.path("model")).unwrap();
    let bytes = std::fs::read(folder.path("model")).unwrap();
    let load = |bytes: &[u8]| PipelineModel::load(folder.file("damaged", bytes));
    for at in 0..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[at] ^= 0x10;
        let expected = |versioned| {
            if at < 8 {
                "not a Tindra model"
            } else if versioned && at < 12 {
                "upgrade Tindra"
            } else {
                "is damaged"
            }
        };
        assert_fails(load(&flipped), [expected(true)]);
        assert_fails(load(&bytes[..at]), [expected(false)]);
    }
    let mut newer = bytes.clone();
    newer[8] = 2;
    assert_fails(load(&newer), ["version 2", "up to version 1"]);
    assert_fails(PipelineModel::load(folder.path("absent")), ["absent"]);
    assert_fails(KMeansModel::load(folder.path("model")), ["DecisionTreeRegressionModel", "KMeansModel"]);
    assert_eq!(DecisionTreeRegressionModel::load(folder.path("model")).unwrap().num_nodes(), 3);
}

#[test]
fn a_state_that_contradicts_itself_is_refused() {
    let (folder, saved) = (Folder::new(), small_model().to_saved().unwrap());
    let load =
        |saved: SavedStage| saved.write(&folder.path("model")).and_then(|()| PipelineModel::load(folder.path("model")));
    for (array, value) in [
        ("child", json!([0, 0, 1])),
        ("child", json!([1, 0, 7])),
        ("feature", json!([5, -1, -1])),
        ("threshold", json!([])),
    ] {
        let mut state: tindra::serde_json::Value = saved.state().unwrap();
        state["trees"][0][array] = value;
        assert_fails(load(saved.clone().with_state(&state).unwrap()), ["contradicts itself"]);
    }
    let mut later = saved.clone();
    later.params.insert("some_new_thing".into(), json!(1));
    assert_fails(load(later), ["some_new_thing", "newer"]);
}

#[test]
fn saving_replaces_a_model_but_nothing_else() {
    let folder = Folder::new();
    (0..2).for_each(|_| small_model().save(folder.path("new/model")).unwrap());
    assert_fails(small_model().save(folder.file("data.csv", "x\n1\n")), ["data.csv", "not a Tindra model"]);
    assert_fails(small_model().save(folder.path("new")), ["not a Tindra model"]);
    assert_eq!(std::fs::read_to_string(folder.path("data.csv")).unwrap(), "x\n1\n");
}
