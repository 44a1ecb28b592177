"""Checks the command line's files against pyarrow, fastavro, deltalake and scikit-learn, in both directions.

Usage: python tests/interop.py BINARY
"""

import datetime as dt
import struct
import subprocess
import sys
import tempfile
import zlib
from decimal import Decimal
from json import dumps, loads
from pathlib import Path

import fastavro
import numpy as np
import pyarrow as pa
from deltalake import DeltaTable, write_deltalake
from pyarrow import csv, dataset, feather, json, orc, parquet
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

FLAT = pa.table(
    {
        "id": [1, -(2**63), None, 2**63 - 1],
        "x": [0.1, None, 1e300, -2.5],
        "name": ['a "quoted",\nline', "", None, "é😀/=%"],
        "flag": [True, False, None, True],
        "day": [dt.date(2024, 2, 29), None, dt.date(1969, 12, 31), dt.date(9999, 12, 31)],
        "at": [
            dt.datetime(2024, 1, 2, 3, 4, 5, 678901),
            dt.datetime(1960, 1, 1, 0, 0, 1),
            None,
            dt.datetime(2262, 1, 1),
        ],
    }
)
NESTED = FLAT.append_column("items", pa.array([[1.5], [], None, [None, 2.0]])).append_column(
    "price", pa.array([Decimal("1.10"), None, Decimal("-99999.99"), Decimal(0)], pa.decimal128(7, 2))
)
AVRO_TYPES = {
    "id": "long",
    "x": "double",
    "name": "string",
    "flag": "boolean",
    "day": {"type": "int", "logicalType": "date"},
    "at": {"type": "long", "logicalType": "local-timestamp-micros"},
    "items": {"type": "array", "items": ["null", "double"]},
    "price": {"type": "bytes", "logicalType": "decimal", "precision": 7, "scale": 2},
}


def convert(source, target, *flags):
    subprocess.run(
        [sys.argv[1], "sql", "SELECT * FROM t", "--table", f"t={source}", "--out", target, *flags], check=True
    )


def write_avro(table, path):
    fields = [{"name": name, "type": ["null", AVRO_TYPES[name]]} for name in table.column_names]
    with open(path, "wb") as file:
        fastavro.writer(file, {"type": "record", "name": "row", "fields": fields}, table.to_pylist(), codec="deflate")


def read_avro(path):
    with open(path, "rb") as file:
        return pa.Table.from_pylist(list(fastavro.reader(file)))


def write_stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write(table)


def read_csv(path):
    convert_options = csv.ConvertOptions(
        strings_can_be_null=True, quoted_strings_can_be_null=False, column_types=FLAT.schema
    )
    return csv.read_csv(path, parse_options=csv.ParseOptions(newlines_in_values=True), convert_options=convert_options)


def read_json(path):
    as_text = FLAT.schema.set(4, pa.field("day", pa.string()))
    return json.read_json(path, parse_options=json.ParseOptions(explicit_schema=as_text)).cast(FLAT.schema)


def check(what, found, expected):
    assert found.select(expected.column_names).to_pylist() == expected.to_pylist(), f"{what}: {found.to_pylist()}"


def check_reading(folder):
    writers = {
        "csv": (FLAT, csv.write_csv),
        "parquet": (NESTED, parquet.write_table),
        "feather": (NESTED, feather.write_feather),
        "arrows": (NESTED, write_stream),
        "avro": (NESTED, write_avro),
        "orc": (NESTED, orc.write_table),
    }
    for suffix, (table, write) in writers.items():
        write(table, str(folder / f"theirs.{suffix}"))
        convert(folder / f"theirs.{suffix}", folder / f"from-{suffix}.parquet")
        check(f"reading {suffix}", parquet.read_table(folder / f"from-{suffix}.parquet"), table)


def check_writing(folder):
    readers = {
        "csv": (FLAT, read_csv),
        "csv.gz": (FLAT, read_csv),
        "jsonl": (FLAT, read_json),
        "arrow": (NESTED, feather.read_table),
        "arrows": (NESTED, lambda path: pa.ipc.open_stream(path).read_all()),
        "avro": (NESTED, read_avro),
        "orc": (FLAT, orc.read_table),
    }
    for suffix, (table, read) in readers.items():
        parquet.write_table(table, folder / "source.parquet")
        convert(folder / "source.parquet", folder / f"ours.{suffix}")
        check(f"writing {suffix}", read(str(folder / f"ours.{suffix}")), table)


def check_folders(folder):
    table = FLAT.filter(pa.array([True, False, True, True])).sort_by("x")
    parquet.write_to_dataset(table, folder / "their-folder", partition_cols=["name", "day"])
    convert(folder / "their-folder", folder / "flat.parquet")
    check("reading a folder", parquet.read_table(folder / "flat.parquet").sort_by("x"), table)
    convert(folder / "flat.parquet", folder / "our-folder.parquet", "--partition-by", "name,id")
    layout = dataset.partitioning(FLAT.select(["name", "id"]).schema, flavor="hive")
    check(
        "writing a folder",
        dataset.dataset(folder / "our-folder.parquet", partitioning=layout).to_table().sort_by("x"),
        table,
    )


def check_delta(folder):
    table = NESTED.append_column("zoned", NESTED["at"].cast(pa.timestamp("us", "UTC"))).sort_by("x")
    write_deltalake(folder / "theirs", table.slice(0, 2))
    write_deltalake(folder / "theirs", table.slice(2), mode="append")
    convert(folder / "theirs", folder / "from-delta.parquet")
    check("reading Delta", parquet.read_table(folder / "from-delta.parquet").sort_by("x"), table)
    convert(folder / "from-delta.parquet", folder / "ours.delta", "--partition-by", "flag,day")
    found = DeltaTable(folder / "ours.delta").to_pyarrow_table(engine="datafusion")
    check("writing Delta", found.select(table.column_names).cast(table.schema).sort_by("x"), table)

    merge = ["delta", "merge", folder / "theirs", "--data", folder / "ours.delta", "--on", "target.x = source.x"]
    subprocess.run([sys.argv[1], *merge, "--matched", "delete", "--no-insert"], check=True, capture_output=True)
    assert DeltaTable(folder / "theirs").to_pyarrow_table(engine="datafusion")["x"].to_pylist() == [None]
    assert next(DeltaTable(folder / "theirs").history())["operation"] == "MERGE"


def check_delta_features(folder):
    """Renamed columns, and rows that a deletion vector removes, laid out as the protocol says."""
    table, path = pa.table({"a b": range(10)}), folder / "mapped"
    write_deltalake(path, table, configuration={"delta.columnMapping.mode": "name"})
    write_deltalake(path, table, mode="append")
    actions = [loads(line) for line in (path / "_delta_log" / f"{0:020}.json").read_text().splitlines()]
    file = next(action["add"] for action in actions if "add" in action)
    bitmap = struct.pack("<IQIIIHHIHH", 1681511377, 1, 0, 12346, 1, 0, 1, 16, 3, 7)
    (path / "rows.bin").write_bytes(
        b"\x01" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    )
    vector = {"storageType": "p", "pathOrInlineDv": (path / "rows.bin").as_uri(), "offset": 1}
    features = ["columnMapping", "deletionVectors"]
    commit = [
        {
            "protocol": {
                "minReaderVersion": 3,
                "minWriterVersion": 7,
                "readerFeatures": features,
                "writerFeatures": features,
            }
        },
        {"remove": {"path": file["path"], "dataChange": True}},
        {"add": {**file, "deletionVector": {**vector, "sizeInBytes": len(bitmap), "cardinality": 2}}},
    ]
    (path / "_delta_log" / f"{2:020}.json").write_text("\n".join(map(dumps, commit)))
    convert(path, folder / "mapped.parquet")
    assert parquet.read_table(folder / "mapped.parquet")["a b"].to_pylist() == [0, 1, 2, 4, 5, 6, 8, 9, *range(10)]


def check_libsvm(folder):
    features, labels = np.array([[0.5, 0, 0], [0, 0, 0], [-1e-7, 3, 4]]), np.array([1, 0, 2.5])
    dump_svmlight_file(features, labels, str(folder / "theirs.svm"))
    convert(folder / "theirs.svm", folder / "ours.svm")
    found, found_labels = load_svmlight_file(str(folder / "ours.svm"), zero_based=False)
    assert (found.toarray() == features).all() and (found_labels == labels).all()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for step in [check_reading, check_writing, check_folders, check_delta, check_delta_features, check_libsvm]:
            step(Path(name))
    print("interop: all formats agree")
