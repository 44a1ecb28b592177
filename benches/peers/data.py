"""Reading beside Polars, queries beside bare DataFusion, and a word count beside Spark.

Usage: python benches/peers/data.py [JOB]...
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from harness import Command, binaries, made, reported

ORDERS, CUSTOMERS, LINES = 10_000_000, 1_000_000, 4_000_000
SCALA = Path(__file__).with_name("word_count.scala")
QUERIES = {
    "filter": "SELECT id, price FROM t0 WHERE price > 90.0 AND city = 'city 7'",
    "few-groups": "SELECT city, avg(price), sum(quantity), count(*) FROM t0 GROUP BY city",
    "many-groups": "SELECT customer, sum(price), max(quantity) FROM t0 GROUP BY customer",
    "join": "SELECT segment, sum(price) FROM t0 JOIN t1 USING (customer) GROUP BY segment",
    "sort": "SELECT id, price FROM t0 ORDER BY price",
    "top": "SELECT * FROM t0 ORDER BY price DESC LIMIT 100",
    "window": "SELECT id, sum(price) OVER (PARTITION BY customer ORDER BY id) FROM t0",
}


def labels(stem: str, numbers: np.ndarray) -> pl.Series:
    """`stem 0`, `stem 1` and so on."""
    return f"{stem} " + pl.Series(numbers).cast(pl.String)


def orders() -> pl.DataFrame:
    """Integers, prices, measurements, short texts and dates."""
    rng = np.random.default_rng(1)
    return pl.DataFrame(
        {
            "id": np.arange(ORDERS),
            "customer": rng.integers(CUSTOMERS, size=ORDERS),
            "quantity": rng.integers(1, 20, size=ORDERS),
            "price": rng.uniform(1, 100, ORDERS).round(2),
            "score": rng.normal(size=ORDERS),
            "city": labels("city", rng.integers(200, size=ORDERS)),
            "note": labels("reference", rng.integers(10**12, size=ORDERS)),
            "day": pl.Series(rng.integers(18_000, 20_000, size=ORDERS, dtype=np.int32)).cast(pl.Date),
        }
    )


def customers() -> pl.DataFrame:
    """One row for each customer of the orders."""
    ids = np.random.default_rng(2).permutation(CUSTOMERS)
    return pl.DataFrame({"customer": ids, "segment": labels("segment", ids % 50)})


def write_prose(path: Path) -> None:
    """Lines of ten words, whose frequencies follow Zipf's law."""
    ranks = np.random.default_rng(3).zipf(1.2, (LINES, 10)) % 200_000
    words = pl.DataFrame(ranks).select(
        pl.lit("w").add(pl.col(f"column_{j}").cast(pl.String)).alias(f"{j}") for j in range(10)
    )
    words.write_csv(path, separator=" ", include_header=False)


def prepare_peer(job: str, paths: list[str]) -> Callable[[], int]:
    """Starts a peer, and returns the work to time."""
    if job == "read":
        read = (lambda path: pl.read_csv(path, try_parse_dates=True)) if paths[0].endswith("csv") else pl.read_parquet
        return lambda: read(paths[0]).height
    if job == "word-count":
        from pyspark import SparkConf, SparkContext

        spark = SparkContext(conf=SparkConf().setMaster("local[*]").set("spark.driver.host", "127.0.0.1"))
        pairs = spark.textFile(paths[0]).flatMap(lambda line: [(word, 1) for word in line.split(" ")])
        spark.parallelize(range(100)).map(lambda n: (n, n)).reduceByKey(lambda a, b: a + b).collect()
        return lambda: len(pairs.reduceByKey(lambda a, b: a + b).collect())
    from datafusion import SessionContext

    context = SessionContext()

    def query() -> int:
        for nth, path in enumerate(paths):
            context.register_parquet(f"t{nth}", path)
        return sum(batch.num_rows for batch in context.sql(QUERIES[job]).collect())

    return query


def main() -> None:
    """Prints a table of the chosen jobs, or of all."""
    csv = made("orders.csv", lambda path: orders().write_csv(path))
    tables = [
        made("orders.parquet", lambda path: orders().write_parquet(path, compression="snappy")),
        made("customers.parquet", lambda path: customers().write_parquet(path, compression="snappy")),
    ]
    prose, timed = made("prose.txt", write_prose), binaries()["timed"]
    python, shell = [sys.executable, __file__, "--peer"], Path(sys.executable).with_name("spark-shell")
    scala: Command = [shell, "--conf", "spark.driver.host=127.0.0.1", "--conf", f"spark.prose={prose}", "-I", SCALA]
    jobs: list[tuple[str, str, Command, Command]] = [
        ("read-csv", "Polars", ["read", csv], [*python, "read", csv]),
        ("read-parquet", "Polars", ["read", tables[0]], [*python, "read", tables[0]]),
    ]
    for name, sql in QUERIES.items():
        jobs.append((name, "DataFusion, in memory", ["--in-memory", name, *tables], [timed, "--bare", sql, *tables]))
        jobs.append((name, "DataFusion, from Parquet", [name, *tables], [*python, name, *tables]))
    jobs.append(("word-count", "Spark, in Python", ["word-count", prose], [*python, "word-count", prose]))
    jobs.append(("word-count", "Spark, in Scala", ["word-count", prose], scala))
    print("| Job | Peer | Its seconds | Tindra's | Lead |\n|---|---|---|---|---|")
    for name, peer, arguments, command in jobs:
        if name in sys.argv[1:] or len(sys.argv) == 1:
            ours, rows = reported([timed, *arguments], 5)
            theirs, expected = reported(command, 1 if peer.startswith("Spark") else 5)
            assert rows == expected, f"{name} gave {rows} rows, and {peer} {expected}"
            print(f"| {name} | {peer} | {theirs:.2f} | {ours:.2f} | {theirs / ours:.2f}x |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--peer"]:
        work = prepare_peer(sys.argv[2], sys.argv[3:])
        start = time.perf_counter()
        result = work()
        print(time.perf_counter() - start, result)
    else:
        main()
