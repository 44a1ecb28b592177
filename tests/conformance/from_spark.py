"""Makes the cases whose names start with `more_`: Spark's answers for other data and parameters, and its saved models.

Usage: python tests/conformance/from_spark.py   (needs pyspark 4.3 and Java 17)
"""

import csv
import json
import math
import random
import shutil
from pathlib import Path

from pyspark.ml import Pipeline, classification, clustering, feature, recommendation, regression
from pyspark.sql import SparkSession

HERE = Path(__file__).parent
WORDS = "the of a and Rust graph tree model data row fast slow Café über x1 big".split()
INF = math.inf


def make_rows(count, seed):
    draw = random.Random(seed)
    for _ in range(count):
        a, b, c = round(draw.gauss(0, 1), 1) + 0.0, round(draw.gauss(50, 4)), draw.randrange(4)
        city = draw.choice(["oslo", "oslo", "rome", "lima", "pune"])
        score = a - 0.15 * (b - 50) + 0.4 * c + (city == "rome") + draw.gauss(0, 0.7)
        yield {
            "a": a,
            "b": b,
            "c": c,
            "city": city,
            "gappy": None if draw.random() < 0.2 else round(draw.gauss(5, 2), 2),
            "text": " ".join(draw.choices(WORDS, range(len(WORDS), 0, -1), k=draw.randint(1, 9))) + draw.choice(".! "),
            "user": draw.randrange(9),
            "y": round(score, 3),
            "sold": int(score > 1),
            "band": int(score > 0) + int(score > 1.5),
            "size": round(math.exp(0.3 * score + 2), 2),
            "visits": int(math.exp(0.4 * score) * draw.uniform(0.5, 1.5)),
            "w": round(draw.uniform(0.5, 2), 1),
            "shift": round(draw.uniform(0, 0.3), 2),
            "held": draw.random() < 0.3,
        }


def step(name, source, target, **params):
    return name, {"inputCol": source, "outputCol": target, **params}


def assemble(*columns, target="features"):
    return "VectorAssembler", {"inputCols": list(columns), "outputCol": target}


def learner(name, target, label, **params):
    return name, {"labelCol": label, "predictionCol": target, **params}


def classifier(name, target, label, **params):
    return learner(name, target, label, rawPredictionCol=f"{target}_raw", probabilityCol=f"{target}_p", **params)


def glm(target, label, **params):
    return learner("GeneralizedLinearRegression", target, label, tol=1e-12, maxIter=200, **params)


CITY = [step("StringIndexer", "city", "kind"), step("OneHotEncoder", "kind", "flags")]
DENSE = [*CITY, assemble("a", "b", "c", "flags")]
CATEGORICAL = [CITY[0], assemble("a", "b", "c", "kind")]
WORDY = [
    step("RegexTokenizer", "text", "words", pattern=r"[\p{Punct}\s]+"),
    step("HashingTF", "words", "tf", numFeatures=120),
]
SPARSE = [*WORDY, assemble("a", "tf", "c")]
EXACT = {"tol": 1e-14, "maxIter": 2000}
BINS = {"maxBins": 200, "maxDepth": 3, "minInstancesPerNode": 12}

# The name, the stages that lead up, the stages to check, and the tolerance of a fit. None is for random fits.
CASES = [
    ("features", [assemble("a", "b", "c"), CITY[0]], [
        step("Imputer", "gappy", "filled", strategy="median", relativeError=0.0),
        step("OneHotEncoder", "c", "hot", handleInvalid="keep", dropLast=False),
        step("StandardScaler", "hot", "standard"),
        step("MinMaxScaler", "hot", "ranged", min=-1.0),
        step("MaxAbsScaler", "features", "bounded"),
        step("RobustScaler", "features", "robust", withCentering=True, lower=0.2, relativeError=0.0),
        step("Normalizer", "features", "unit", p=1.5),
        step("Binarizer", "a", "positive", threshold=0.3),
        step("Bucketizer", "a", "bucket", splits=[-INF, -1.0, 0.0, 0.5, INF]),
        ("QuantileDiscretizer", {"inputCols": ["a", "b"], "outputCols": ["qa", "qb"],
            "numBucketsArray": [3, 7], "relativeError": 0.0}),
        step("PolynomialExpansion", "features", "powers", degree=3),
        step("VectorIndexer", "features", "indexed", maxCategories=5),
        step("VectorSlicer", "features", "sliced", indices=[2], names=["a"]),
        ("TargetEncoder", {"inputCols": ["kind", "c"], "outputCols": ["ta", "tb"], "labelCol": "y",
            "targetType": "continuous", "smoothing": 3.0}),
        step("IndexToString", "kind", "name"),
        ("SQLTransformer", {"statement": "SELECT *, a * b AS product FROM __THIS__"}),
    ], 1e-9),
    ("text", [], [
        step("Tokenizer", "text", "tokens"),
        step("RegexTokenizer", "text", "letters", pattern=r"\w+", gaps=False, minTokenLength=2),
        step("RegexTokenizer", "text", "pieces", pattern=r"(?=[aeiou])|\Q.\E", minTokenLength=0, toLowercase=False),
        step("StopWordsRemover", "tokens", "kept"),
        step("NGram", "kept", "pairs"),
        step("HashingTF", "pairs", "hashed", numFeatures=11),
        step("IDF", "hashed", "weighted", minDocFreq=3),
        step("CountVectorizer", "letters", "counted", vocabSize=4, minTF=0.2),
    ], 1e-9),
    ("linear", DENSE, [
        classifier("LogisticRegression", "binary", "sold", threshold=0.4, regParam=0.02, elasticNetParam=0.3,
            standardization=False, **EXACT),
        classifier("LogisticRegression", "softmax", "band", weightCol="w", regParam=0.01, fitIntercept=False, **EXACT),
        classifier("NaiveBayes", "gaussian", "band", modelType="gaussian", weightCol="w", thresholds=[1.0, 0.5, 2.0]),
        learner("LinearRegression", "line", "y", regParam=0.1),
        glm("ridge", "y", regParam=0.3, weightCol="w"),
        glm("probit", "sold", family="binomial", link="probit", linkPredictionCol="probit_link"),
        glm("cloglog", "sold", family="binomial", link="cloglog", regParam=0.05),
        glm("counts", "visits", family="poisson", offsetCol="shift", regParam=0.1, weightCol="w"),
        glm("root", "size", family="poisson", link="sqrt"),
        glm("gamma", "size", family="gamma", link="log", weightCol="w"),
        glm("curved", "size", link="log", fitIntercept=False),
        glm("tweedie", "visits", family="tweedie", variancePower=1.4, linkPower=0.0),
    ], 1e-4),
    ("sparse", SPARSE, [
        classifier("LogisticRegression", "binary", "sold", regParam=0.03, elasticNetParam=0.5, **EXACT),
        classifier("LogisticRegression", "softmax", "band", regParam=0.05, **EXACT),
        classifier("NaiveBayes", "bayes", "band", featuresCol="tf", smoothing=0.5),
        classifier("NaiveBayes", "complement", "sold", featuresCol="tf", modelType="complement"),
    ], 1e-4),
    ("boosted", CATEGORICAL, [
        learner("GBTRegressor", "squared", "y", maxIter=5, stepSize=0.2, weightCol="w", **BINS),
        learner("GBTRegressor", "stopped", "y", maxIter=30, validationIndicatorCol="held", **BINS),
        learner("GBTClassifier", "boosted", "sold", maxIter=5, **BINS),
        learner("DecisionTreeRegressor", "tree", "y", **BINS),
    ], 1e-7),
    ("random", CATEGORICAL, [
        classifier("DecisionTreeClassifier", "tree", "band", maxDepth=3),
        learner("RandomForestRegressor", "forest", "y", numTrees=3, maxDepth=3),
        learner("GBTRegressor", "absolute", "y", maxIter=3, lossType="absolute", maxDepth=2),
        learner("LinearSVC", "svc", "sold", rawPredictionCol="svc_raw", regParam=0.1, threshold=0.2),
        step("PCA", "features", "principal", k=2),
        ("KMeans", {"k": 3, "predictionCol": "cosine", "distanceMeasure": "cosine"}),
        ("BisectingKMeans", {"k": 5, "predictionCol": "bisected"}),
        ("GaussianMixture", {"k": 2, "predictionCol": "mixed", "probabilityCol": "mixed_p", "maxIter": 5}),
        ("ALS", {"itemCol": "c", "ratingCol": "y", "rank": 3, "maxIter": 2, "numUserBlocks": 1, "numItemBlocks": 1}),
    ], None),
]  # fmt: skip


def plain(value):
    if hasattr(value, "toArray"):
        return value.toArray().tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return {INF: "Infinity", -INF: "-Infinity"}.get(value, value)


def build(name, params):
    module = next(
        each for each in [feature, classification, regression, clustering, recommendation] if hasattr(each, name)
    )
    return getattr(module, name)(**params)


def write_table(spark, name, rows):
    with open(HERE / name, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0].keys(), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    return spark.read.csv(str(HERE / name), header=True, inferSchema=True).cache()


def write_case(path, **case):
    path.write_text(json.dumps(plain(case), ensure_ascii=False) + "\n", encoding="utf-8")


def main():
    builder = SparkSession.builder.master("local[1]").config("spark.driver.host", "127.0.0.1")
    spark = builder.config("spark.sql.shuffle.partitions", 1).config("spark.ui.enabled", False).getOrCreate()
    tables = {"train": "data/more_train.csv", "test": "data/more_test.csv"}
    train, test = (
        write_table(spark, tables["train"], list(make_rows(300, 1))),
        write_table(spark, tables["test"], list(make_rows(15, 2))),
    )
    for name, first, checked, tolerance in CASES:
        model, folder = (
            Pipeline(stages=[build(*stage) for stage in first + checked]).fit(train),
            HERE / f"spark-models/more_{name}",
        )
        output, given = model.transform(test), set(test.columns) | {params.get("outputCol") for _, params in first}
        rows = output.collect()
        columns = {column: [row[column] for row in rows] for column in output.columns if column not in given}
        shutil.rmtree(folder, ignore_errors=True)
        model.save(str(folder / "model"))
        for clutter in [*folder.rglob(".*.crc"), *folder.rglob("_SUCCESS")]:
            clutter.unlink()
        expect, about = {"columns": columns}, f"Spark's {name} stages"
        write_case(
            folder / "case.json",
            about=about,
            model=f"spark-models/more_{name}/model",
            test=tables["test"],
            expect=expect,
            tolerance=1e-6,
        )
        if tolerance:
            stages = [{"type": kind, "params": params} for kind, params in first + checked]
            write_case(
                HERE / f"ml/more_{name}.json", about=about, **tables, stages=stages, expect=expect, tolerance=tolerance
            )

    summarised = [
        learner("LinearRegression", "line", "y", weightCol="w"),
        glm("gamma", "size", family="gamma", link="log"),
        glm("logit", "sold", family="binomial"),
    ]
    for kind, params in summarised:
        summary = Pipeline(stages=[build(*stage) for stage in [*DENSE, (kind, params)]]).fit(train).stages[-1].summary
        model = {"standardErrors": summary.coefficientStandardErrors, "pValues": summary.pValues}
        model |= (
            {"deviance": summary.deviance, "dispersion": summary.dispersion} if hasattr(summary, "deviance") else {}
        )
        stages = [{"type": kind, "params": params} for kind, params in [*DENSE, (kind, params)]]
        write_case(
            HERE / f"ml/more_summary_{params['predictionCol']}.json",
            about="Standard errors",
            **tables,
            stages=stages,
            expect={"model": model},
            tolerance=1e-6,
        )


if __name__ == "__main__":
    main()
