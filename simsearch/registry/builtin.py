"""The built-in plugins, offered through the same hooks as anyone else's."""

from simsearch.registry.hookspecs import Entry, hookimpl


def _entries(package: str, targets: dict[str, str]) -> list[Entry]:
    return [Entry(name, f"simsearch.{package}.{target}") for name, target in targets.items()]


@hookimpl
def simsearch_similarities() -> list[Entry]:
    return _entries(
        "similarities",
        {
            "euclidean": "vectors:Euclidean",
            "cosine": "vectors:Cosine",
            "dot": "vectors:Dot",
            "rbf": "vectors:Rbf",
            "manhattan": "vectors:Manhattan",
            "sigmoid": "vectors:Sigmoid",
            "emd": "emd:EarthMover",
            "overlap": "sets:Overlap",
            "jaccard": "sets:Jaccard",
            "edit": "edit:Edit",
        },
    )


@hookimpl
def simsearch_learners() -> list[Entry]:
    return _entries("training", {"auto": "auto:Auto"}) + _entries(
        "learners",
        {
            "none": "plain:Unlearned",
            # `auto` takes them in this order. A strong learner early spares the weaker ones most of their trials.
            "svm": "svm:Svm",
            "forest": "forest:Forest",
            "network": "network:Network",
            "landmark": "landmark:LandmarkLearner",
            "fields": "fields:Fields",
            "neighbors": "neighbors:Neighbors",
            "mahalanobis": "pairwise:Mahalanobis",
            "bilinear": "pairwise:Bilinear",
            "weighted-diff": "pairwise:WeightedDiff",
        },
    )


@hookimpl
def simsearch_encoders() -> list[Entry]:
    return _entries(
        "encoders",
        {
            "number": "basic:Numbers",
            "category": "basic:Categories",
            "date": "basic:Dates",
            "vector": "basic:Vectors",
            "sparse": "sparse:SparseVectors",
            "raw-sparse": "sparse:RawSparseVectors",
            "raw-vector": "basic:RawVectors",
            "text": "text.ngrams:Ngrams",
            "tokens": "text.ngrams:Tokens",
            "text-model": "text.text_model:TextModel",
        },
    )


@hookimpl
def simsearch_indexes() -> list[Entry]:
    return _entries(
        "index",
        {
            "auto": "kinds:Auto",
            "flat": "kinds:Flat",
            "ivf": "kinds:Ivf",
            "hnsw": "kinds:Hnsw",
            "compressed": "kinds:Compressed",
            "fast-scan": "kinds:FastScan",
        },
    )


@hookimpl
def simsearch_readers() -> list[Entry]:
    return _entries(
        "tables.formats",
        {
            "csv": "delimited:Delimited",
            "json": "jsonlines:JsonLines",
            "lines": "lines:Lines",
            "parquet": "parquet:Parquet",
            "npy": "npy:Npy",
            "workbook": "workbook:Workbook",
            "image": "image:Image",
            "folder": "folder:Folder",
        },
    )
