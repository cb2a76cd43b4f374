"""Saves fitted estimators with joblib, with their answers. Run it once, when a format is released."""

import json
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from samples import rows
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from simsearch import estimators
from simsearch.serialization import FORMAT

FOLDER = Path(__file__).with_name(f"format-{FORMAT}-estimators")


def saved(name, estimator, columns, label="kind", count=60):
    training = pd.DataFrame(rows(count, f"{columns} {label}"))
    estimator.fit(training.drop(columns=label), training[label])
    joblib.dump(estimator, FOLDER / f"{name}.joblib", compress=3)
    queries = rows(4, columns)
    method = "predict" if hasattr(estimator, "predict") else "transform"
    answers = np.asarray(getattr(estimator, method)(pd.DataFrame(queries)))
    return name, {"queries": queries, "method": method, "answers": answers.tolist()}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    steps = {"steps": 40}
    transformer = estimators.SimilarityTransformer("mahalanobis", settings=steps)
    network = estimators.SimilarityTransformer("network", settings={"width": 16})
    examples = [
        saved("classifier", estimators.SimilarityClassifier(), "x y z shop"),
        saved("classifier-text", estimators.SimilarityClassifier("svm"), "text x", count=24),
        saved("regressor", estimators.SimilarityRegressor("forest", settings={"rounds": 10}), "x y z", "amount"),
        saved("transformer", network, "x y z day"),
        saved("pipeline", make_pipeline(transformer, KNeighborsClassifier()), "x y z"),
        saved("landmark-classifier", estimators.LandmarkClassifier(), "x y z shop day"),
        saved("landmark-regressor", estimators.LandmarkRegressor("manhattan"), "x y z", "amount"),
    ]
    (FOLDER / "answers.json").write_text(json.dumps(dict(examples)) + "\n")
