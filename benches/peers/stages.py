"""Each feature stage and learner beside its peers: a fit and a transform of rows in memory, small and large.

Usage: python benches/peers/stages.py [JOB]...
"""

import json
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse
from harness import binaries, made, reported
from implicit.cpu.als import AlternatingLeastSquares
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import cluster, ensemble, impute, linear_model, metrics, mixture, naive_bayes, svm
from sklearn import preprocessing as prep
from sklearn.decomposition import PCA
from sklearn.feature_extraction import text
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier, XGBRegressor

SIZES = [1_000, 500_000]
X = [f"x{j}" for j in range(20)]

Stage = dict[str, Any]


def table(rows: int) -> pl.DataFrame:
    """Clustered features, labels of each kind, a category, ten words, and who rated what."""
    rng = np.random.default_rng(rows)
    x = rng.normal(size=(rows, len(X))) + 2 * rng.normal(size=(8, len(X)))[rng.integers(8, size=rows)]
    y = (x @ rng.normal(size=len(X)) + x[:, 0] * x[:, 1]) / 10 + rng.normal(size=rows) / 2
    words = pl.DataFrame(rng.zipf(1.2, (rows, 10)) % 100_000 + 3 * (y > 0)[:, None] * rng.integers(2, size=(rows, 10)))
    return pl.DataFrame(x, schema=X).with_columns(
        y=y,
        label=(y > np.median(y)).astype(np.int64),
        band=np.digitize(y, np.quantile(y, [0.2, 0.4, 0.6, 0.8])),
        count=rng.poisson(np.exp(y / 2)),
        kind=rng.integers(50, size=rows),
        gappy=np.where(rng.random(rows) < 0.1, np.nan, x[:, 0].round(2)),
        text=words.select(pl.concat_str(pl.lit("w") + pl.all().cast(pl.String), separator=" ")).to_series(),
        user=rng.permutation(rows) // 20,
        item=(rng.random(rows) ** 2 * (rows // 50)).astype(np.int64),
    )


class Data:
    """The table in the forms that the peers take."""

    def __init__(self, path: Path) -> None:
        """Reads it."""
        self.frame = pl.read_parquet(path)
        self.x, self.texts = self.frame.select(X).to_numpy(order="c"), self.frame["text"].to_list()
        self.counts = hasher().transform(self.texts)

    def __getitem__(self, name: str) -> np.ndarray:
        """One column."""
        return self.frame[name].to_numpy()


def hasher(**params: Any) -> Any:
    """Counts words as `HashingTF` does."""
    return text.HashingVectorizer(n_features=2**18, alternate_sign=False, norm=None, **SPLIT, **params)


def stage(name: str, **params: Any) -> Stage:
    """One entry of a spec."""
    return {"type": name, "params": params}


def step(name: str, source: str = "features", target: str = "prediction", **params: Any) -> Stage:
    """A stage that turns one column into another."""
    return stage(name, input_col=source, output_col=target, **params)


SPLIT = {"tokenizer": str.split, "token_pattern": None}
ASSEMBLE, WORDS = stage("VectorAssembler", input_cols=X, output_col="features"), step("Tokenizer", "text", "words")
HASHED = [WORDS, step("HashingTF", "words", "features")]


@dataclass
class Job:
    """Tindra's stages, and each peer's fit and transform. `given` stages are not timed."""

    stages: list[Stage]
    peers: dict[str, Callable[[Data], Any]]
    given: list[Stage] = field(default_factory=list)
    label: str | None = None


def on_features(name: str, peer: Any, **params: Any) -> Job:
    """A feature stage on the vectors."""
    return Job([ASSEMBLE, step(name, **params)], {"scikit-learn": lambda data: peer.fit_transform(data.x)})


def on_column(name: str, column: str, peer: Any, **params: Any) -> Job:
    """A feature stage on one column."""
    run = {"scikit-learn": lambda data: peer.fit(data[column][:, None], data["y"]).transform(data[column][:, None])}
    return Job([step(name, column, **params)], run)


def on_text(stages: list[Stage], peer: Any) -> Job:
    """Stages that lead from text to counts."""
    return Job(stages, {"scikit-learn": lambda data: peer.fit_transform(data.texts)})


def learner(name: str, label: str | None, peers: list[Any], sparse: bool = False, **params: Any) -> Job:
    """A learner on the vectors, or on the hashed words."""

    def run(peer: Any) -> Callable[[Data], Any]:
        def work(data: Data) -> Any:
            x = data.counts if sparse else data.x
            return peer.fit(x, data[label] if label else None).predict(x)

        return work

    named = {type(peer).__module__.split(".")[0].replace("sklearn", "scikit-learn"): run(peer) for peer in peers}
    own = stage(name, **params, **({"label_col": label} if label else {}))
    return Job([own], named, HASHED, label) if sparse else Job([ASSEMBLE, own], named, label=label)


def boosting(name: str, label: str, classes: list[Any], rounds: int) -> Job:
    """Boosted trees of depth 6 on 255 bins."""
    peers = [
        classes[0](max_iter=rounds, max_depth=6, max_leaf_nodes=64, early_stopping=False),
        classes[1](n_estimators=rounds, max_depth=6, num_leaves=64, verbose=-1),
        classes[2](n_estimators=rounds, max_depth=6, learning_rate=0.1),
    ]
    return learner(name, label, peers, max_iter=rounds, max_depth=6, max_bins=255, min_instances_per_node=20)


def factorising(rank: int) -> Job:
    """Implicit feedback, ten rounds."""

    def work(data: Data) -> None:
        ratings = scipy.sparse.csr_matrix((data["band"] + 1.0, (data["user"], data["item"])), dtype=np.float32)
        with threadpool_limits(1, "blas"):
            AlternatingLeastSquares(rank, iterations=10).fit(ratings, show_progress=False)

    rated = stage("SQLTransformer", statement="SELECT user, item, band + 1.0 AS rating FROM __THIS__")
    return Job([stage("ALS", rank=rank, implicit_prefs=True)], {"implicit": work}, [rated])


CLASSIFIERS = [ensemble.HistGradientBoostingClassifier, LGBMClassifier, XGBClassifier]


def jobs(rows: int) -> dict[str, Job]:
    """Every job. Unlike the peer's, Tindra's penalties are for a mean and its mixture's tolerance is for a sum."""
    return {
        "OneHotEncoder": on_column("OneHotEncoder", "kind", prep.OneHotEncoder()),
        "TargetEncoder": on_column(
            "TargetEncoder",
            "kind",
            prep.TargetEncoder(target_type="continuous"),
            label_col="y",
            target_type="continuous",
        ),
        "Imputer, mean": on_column("Imputer", "gappy", impute.SimpleImputer()),
        "Imputer, median": on_column("Imputer", "gappy", impute.SimpleImputer(strategy="median"), strategy="median"),
        "QuantileDiscretizer": on_column(
            "QuantileDiscretizer", "y", prep.KBinsDiscretizer(10, encode="ordinal"), num_buckets=10
        ),
        "Bucketizer": on_column(
            "Bucketizer",
            "y",
            prep.FunctionTransformer(lambda y: np.digitize(y, [-1, 0, 1])),
            splits=[-99, -1, 0, 1, 99],
        ),
        "StandardScaler": on_features("StandardScaler", prep.StandardScaler(), with_mean=True),
        "MinMaxScaler": on_features("MinMaxScaler", prep.MinMaxScaler()),
        "MaxAbsScaler": on_features("MaxAbsScaler", prep.MaxAbsScaler()),
        "RobustScaler": on_features("RobustScaler", prep.RobustScaler(), with_centering=True),
        "Normalizer": on_features("Normalizer", prep.Normalizer()),
        "Binarizer": on_features("Binarizer", prep.Binarizer()),
        "PolynomialExpansion": on_features("PolynomialExpansion", prep.PolynomialFeatures(include_bias=False)),
        "PCA": on_features("PCA", PCA(5), k=5),
        "VectorSlicer": on_features(
            "VectorSlicer", prep.FunctionTransformer(lambda x: x[:, [7, 2, 9]]), indices=[7, 2, 9]
        ),
        "VectorIndexer": Job(
            [
                stage("VectorAssembler", input_cols=["kind", "band"], output_col="features"),
                step("VectorIndexer", max_categories=50),
            ],
            {"scikit-learn": lambda data: prep.OrdinalEncoder().fit_transform(np.c_[data["kind"], data["band"]])},
        ),
        "Tokenizer, HashingTF": on_text([WORDS, step("HashingTF", "words")], hasher()),
        "RegexTokenizer, CountVectorizer": on_text(
            [step("RegexTokenizer", "text", "words", pattern=r"\w\w+", gaps=False), step("CountVectorizer", "words")],
            text.CountVectorizer(),
        ),
        "StopWordsRemover, NGram": on_text(
            [
                WORDS,
                step("StopWordsRemover", "words", "kept"),
                step("NGram", "kept", "pairs"),
                step("HashingTF", "pairs"),
            ],
            hasher(stop_words="english", ngram_range=(2, 2)),
        ),
        "IDF": Job(
            [step("IDF")],
            {"scikit-learn": lambda data: text.TfidfTransformer(norm=None).fit_transform(data.counts)},
            HASHED,
        ),
        "LogisticRegression": learner("LogisticRegression", "label", [linear_model.LogisticRegression(C=1e9)]),
        "LogisticRegression, 5 classes": learner(
            "LogisticRegression", "band", [linear_model.LogisticRegression(C=1e9)]
        ),
        "LogisticRegression, sparse": learner(
            "LogisticRegression",
            "label",
            [linear_model.LogisticRegression()],
            True,
            reg_param=1 / rows,
            standardization=False,
        ),
        "LinearSVC": learner("LinearSVC", "label", [svm.LinearSVC()]),
        "NaiveBayes, sparse": learner("NaiveBayes", "label", [naive_bayes.MultinomialNB()], True),
        "NaiveBayes, Gaussian": learner("NaiveBayes", "band", [naive_bayes.GaussianNB()], model_type="gaussian"),
        "GeneralizedLinearRegression": learner(
            "GeneralizedLinearRegression",
            "count",
            [linear_model.PoissonRegressor(alpha=0, solver="newton-cholesky")],
            family="poisson",
        ),
        "GBTClassifier": boosting("GBTClassifier", "label", CLASSIFIERS, 50),
        "GBTClassifier, 5 classes": boosting("GBTClassifier", "band", CLASSIFIERS, 20),
        "GBTRegressor": boosting(
            "GBTRegressor", "y", [ensemble.HistGradientBoostingRegressor, LGBMRegressor, XGBRegressor], 50
        ),
        "BisectingKMeans": learner(
            "BisectingKMeans", None, [cluster.BisectingKMeans(8, max_iter=20, random_state=1)], k=8
        ),
        "GaussianMixture": learner(
            "GaussianMixture", None, [mixture.GaussianMixture(8, random_state=1)], k=8, tol=1e-3 * rows
        ),
        "ALS, rank 10": factorising(10),
        "ALS, rank 64": factorising(64),
    }


def repeated(work: Callable[[Data], Any], data: Data) -> tuple[float, Any]:
    """The median seconds of as many runs as start within a second, and the result; `timed` does the same."""
    times: list[float] = []
    while sum(times) < 1:
        start = time.perf_counter()
        result = work(data)
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def compare(job: Job, path: Path, data: Data) -> str:
    """The cells of one size: the fastest peer, both times, the lead, and both scores on the training rows."""
    is_real = job.label in ("y", "count")
    kind, metric = ("Regression", "rmse") if is_real else ("MulticlassClassification", "accuracy")
    evaluator = [json.dumps(stage(f"{kind}Evaluator", label_col=job.label, metric_name=metric))] if job.label else []
    specs = [json.dumps({"stages": stages}) for stages in (job.given, job.stages)]
    ours, score = reported([binaries()["timed"], "--pipeline", path, *specs, *evaluator], 1)
    runs = {name: repeated(work, data) for name, work in job.peers.items()}
    peer = min(runs, key=lambda name: runs[name][0])
    (theirs, result), measure = runs[peer], metrics.root_mean_squared_error if is_real else metrics.accuracy_score
    scores = f"{measure(data[job.label], result):.3f}, {score:.3f}" if job.label else ""
    return f"{peer} | {1e3 * theirs:.2f} | {1e3 * ours:.2f} | {theirs / ours:.1f}x | {scores}"


def main() -> None:
    """Prints a table of the jobs whose names start with an argument, or of all."""
    warnings.simplefilter("ignore")
    print("| Job | Rows | Fastest peer | Its ms | Tindra's | Lead | Its score, Tindra's |\n" + "|---" * 7 + "|")
    for rows in SIZES:
        path = made(f"stages-{rows}.parquet", table(rows).write_parquet)
        data = Data(path)
        for name, job in jobs(rows).items():
            if name.startswith(tuple(sys.argv[1:]) or ""):
                print(f"| {name} | {rows:,} | {compare(job, path, data)} |", flush=True)


if __name__ == "__main__":
    main()
