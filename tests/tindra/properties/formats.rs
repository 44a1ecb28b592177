//! Every format gives back what was written.

use std::sync::Arc;

use proptest::prelude::*;
use tindra::arrow::array::{ArrayRef, Date32Array, RecordBatch, TimestampMicrosecondArray};
use tindra::arrow::compute::cast;
use tindra::arrow::datatypes::Schema;
use tindra::prelude::*;

use super::seeded;
use crate::support::*;

type Row = (Option<i64>, Option<f64>, Option<String>, Option<bool>, Option<i32>, Option<i64>);

fn awkward_text() -> impl Strategy<Value = String> {
    prop_oneof![
        "[ a,;\"'\\\\\n\r\t=é😀/%]{0,6}",
        prop::sample::select(vec!["NA", "null", "007", "1.50", "true", "2024-01-01", "..", "="]).prop_map(String::from),
    ]
}

fn rows_of_all_types() -> impl Strategy<Value = Vec<Row>> {
    use prop::option::weighted;
    let special = prop::sample::select(vec![f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 1.0, 1e22]);
    let row = (
        weighted(0.8, prop_oneof![any::<i64>(), Just(i64::MIN), Just(i64::MAX), -5..5i64]),
        weighted(0.8, prop_oneof![prop::num::f64::NORMAL | prop::num::f64::SUBNORMAL, special]),
        weighted(0.8, awkward_text()),
        weighted(0.8, any::<bool>()),
        weighted(0.8, -300_000..2_900_000),
        weighted(0.8, -20_000_000_000_000_000..250_000_000_000_000_000i64),
    );
    prop::collection::vec(row, 0..40)
}

fn batch(rows: &[Row]) -> RecordBatch {
    table([
        ("i", column(rows.iter().map(|row| row.0))),
        ("x", column(rows.iter().map(|row| row.1))),
        ("s", column(rows.iter().map(|row| row.2.clone()))),
        ("b", column(rows.iter().map(|row| row.3))),
        ("day", Arc::new(rows.iter().map(|row| row.4).collect::<Date32Array>())),
        ("at", Arc::new(rows.iter().map(|row| row.5).collect::<TimestampMicrosecondArray>())),
    ])
}

fn columns_of(frame: &DataFrame) -> Vec<ArrayRef> {
    rows(frame).columns().to_vec()
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn files_and_folders_read_back_and_take_more_rows(data in rows_of_all_types(), parts in 1..4usize) {
        let (session, folder, written) = (session(), Folder::new(), batch(&data));
        let frame = partitioned(&session, &written, parts);
        for suffix in ["csv", "tsv.gz", "jsonl", "jsonl.zst", "parquet", "arrow", "arrows", "avro", "orc"] {
            for name in [format!("file.{suffix}"), format!("folder.{suffix}/")] {
                let (path, typed) = (folder.path(&name), ["parquet", "arrow", "arrows", "avro", "orc"].contains(&suffix));
                let reader = if typed { session.read() } else { session.read().schema(Schema::clone(&written.schema())) };
                frame.write().save(&path).unwrap();
                prop_assert_eq!(columns_of(&reader.load(&path).unwrap()), written.columns(), "{}", &name);

                let reordered = frame.select(["at", "day", "b", "s", "x", "i"]).unwrap();
                reordered.write().mode(SaveMode::Append).save(&path).unwrap();
                let twice = batch(&[data.clone(), data.clone()].concat());
                prop_assert_eq!(columns_of(&reader.load(&path).unwrap()), twice.columns(), "{}", &name);
            }
        }
    }

    #[test]
    fn partitioned_output_keeps_every_row_and_key(data in rows_of_all_types(), parts in 1..4usize) {
        let (session, folder, written) = (session(), Folder::new(), batch(&data));
        let frame = partitioned(&session, &written, parts).with_row_index("row").unwrap();
        frame.write().partition_by(["s", "day", "b"]).save(folder.path("out.parquet")).unwrap();
        let read = session.read().column_type("s", DataType::Utf8).load(folder.path("out.parquet")).unwrap();
        let found = columns_of(&read.sort(["row"]).unwrap().select(["i", "x", "s", "b", "day", "at"]).unwrap());
        for (found, expected) in found.iter().zip(written.columns()) {
            prop_assert!(found.data_type() == expected.data_type() || found.null_count() == found.len());
            prop_assert_eq!(&cast(found, expected.data_type()).unwrap(), expected);
        }
    }

    #[test]
    fn vectors_read_back(data in prop::collection::vec(prop::array::uniform4(prop_oneof![Just(0.0), -1e9..1e9]), 1..30)) {
        let (labels, vectors): (Vec<f64>, Vec<Vec<f64>>) = data.iter().map(|row| (row[0], row[1..].to_vec())).unzip();
        let (folder, dense) = (Folder::new(), frame([("label", column(labels)), ("features", column(vectors))]));
        dense.write().save(folder.path("sparse.libsvm")).unwrap();
        let sparse = session().read().load(folder.path("sparse.libsvm")).unwrap();
        for (kind, frame) in [("dense", &dense), ("sparse", &sparse)] {
            for suffix in ["svm", "jsonl", "parquet", "arrow", "avro"] {
                let path = folder.path(&format!("{kind}.{suffix}"));
                frame.write().save(&path).unwrap();
                prop_assert_eq!(session().read().load(path).unwrap().to_ndarray().unwrap(), dense.to_ndarray().unwrap());
            }
        }
    }

    #[test]
    fn lines_of_text_read_back(lines in prop::collection::vec("[ a,\"é]{0,5}", 0..20)) {
        let (session, folder) = (session(), Folder::new());
        session.parallelize(lines.clone()).save_as_text_file(folder.path("lines.txt.gz")).unwrap();
        prop_assert_eq!(session.text_file(folder.path("lines.txt.gz")).unwrap().collect().unwrap(), lines);
    }
}
