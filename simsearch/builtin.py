"""The built-in plugins, offered through the same hooks as anyone else's."""

from simsearch.hookspecs import Entry, hookimpl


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
    return _entries(
        "learners",
        {
            "auto": "auto:Auto",
            "none": "plain:Unlearned",
            "weighted-diff": "pairwise:WeightedDiff",
            "bilinear": "pairwise:Bilinear",
            "mahalanobis": "pairwise:Mahalanobis",
            "neighbors": "neighbors:Neighbors",
            "landmark": "landmark:Landmark",
            "fields": "fields:Fields",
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
            "text": "ngrams:Ngrams",
            "tokens": "ngrams:Tokens",
            "text-model": "text_model:TextModel",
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
        },
    )
