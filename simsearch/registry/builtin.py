"""The built-in plugins, offered through the same hooks as anyone else's."""

from simsearch.registry.offers import Entry, hookimpl


def _commands(module: str, *names: str) -> list[Entry]:
    return [Entry(name, f"simsearch.cli.{module}:{name}") for name in names]


COMMANDS_BY_JOB = {
    "Start": _commands("start", "demo", "build", "info", "evaluate"),
    "Find similar items": _commands("find", "query"),
    "Get answers from neighbours": _commands("answer", "classify", "predict", "audit", "confirm", "confirmed"),
    "Match and de-duplicate": _commands("matching", "match", "dedupe", "compare"),
    "Teach": _commands("teach", "review", "suggest", "feedback", "judgements", "withdraw", "retrain", "rollback"),
    "Handle the items": _commands("items", "select", "add", "update", "remove", "sync"),
    "Serve and extend": _commands("serve", "serve", "backup") + _commands("extend", "export", "plugins"),
    "Predict with any similarity, without a collection": _commands("predictors", "fit", "goodness"),
}
"""The headings of `simsearch --help`."""


@hookimpl
def simsearch_commands() -> list[Entry]:
    return [entry for entries in COMMANDS_BY_JOB.values() for entry in entries]


@hookimpl
def simsearch_similarities() -> list[Entry]:
    return [
        Entry("euclidean", "simsearch.similarities.vectors:Euclidean"),
        Entry("cosine", "simsearch.similarities.vectors:Cosine"),
        Entry("dot", "simsearch.similarities.vectors:Dot"),
        Entry("rbf", "simsearch.similarities.vectors:Rbf"),
        Entry("manhattan", "simsearch.similarities.vectors:Manhattan"),
        Entry("sigmoid", "simsearch.similarities.vectors:Sigmoid"),
        Entry("emd", "simsearch.similarities.emd:EarthMover"),
        Entry("overlap", "simsearch.similarities.sets:Overlap"),
        Entry("jaccard", "simsearch.similarities.sets:Jaccard"),
        Entry("edit", "simsearch.similarities.edit:Edit"),
    ]


@hookimpl
def simsearch_learners() -> list[Entry]:
    return [
        Entry("auto", "simsearch.training.auto:Auto"),
        Entry("none", "simsearch.learners.plain:Unlearned"),
        # `auto` takes them in this order. After a strong learner, weaker ones are stopped early.
        Entry("svm", "simsearch.learners.svm:Svm"),
        Entry("forest", "simsearch.learners.forest:Forest"),
        Entry("network", "simsearch.learners.network:Network"),
        Entry("landmark", "simsearch.learners.landmark:LandmarkLearner"),
        Entry("fields", "simsearch.learners.fields:Fields"),
        Entry("neighbors", "simsearch.learners.neighbors:Neighbors"),
        Entry("mahalanobis", "simsearch.learners.pairwise:Mahalanobis"),
        Entry("bilinear", "simsearch.learners.pairwise:Bilinear"),
        Entry("weighted-diff", "simsearch.learners.pairwise:WeightedDiff"),
        Entry("together", "simsearch.learners.together:Together"),
    ]


@hookimpl
def simsearch_encoders() -> list[Entry]:
    return [
        Entry("number", "simsearch.encoders.basic:Numbers"),
        Entry("category", "simsearch.encoders.basic:Categories"),
        Entry("date", "simsearch.encoders.basic:Dates"),
        Entry("vector", "simsearch.encoders.basic:Vectors"),
        Entry("sparse", "simsearch.encoders.basic:SparseVectors"),
        Entry("raw-sparse", "simsearch.encoders.basic:RawSparseVectors"),
        Entry("raw-vector", "simsearch.encoders.basic:RawVectors"),
        Entry("text", "simsearch.encoders.text.ngrams:Ngrams"),
        Entry("tokens", "simsearch.encoders.text.ngrams:Tokens"),
        Entry("text-model", "simsearch.encoders.text.text_model:TextModel"),
    ]


@hookimpl
def simsearch_indexes() -> list[Entry]:
    return [
        Entry("auto", "simsearch.index.auto:Auto"),
        # `auto` tries these in order, and does not build one that cannot win.
        Entry("flat", "simsearch.index.kinds:Flat"),
        Entry("fast-scan", "simsearch.index.kinds:FastScan"),
        Entry("ivf", "simsearch.index.kinds:Ivf"),
        Entry("compressed", "simsearch.index.kinds:Compressed"),
        Entry("hnsw", "simsearch.index.kinds:Hnsw"),
    ]


@hookimpl
def simsearch_readers() -> list[Entry]:
    return [
        Entry("csv", "simsearch.tables.formats.delimited:Delimited"),
        Entry("json", "simsearch.tables.formats.jsonlines:JsonLines"),
        Entry("lines", "simsearch.tables.formats.lines:Lines"),
        Entry("parquet", "simsearch.tables.formats.parquet:Parquet"),
        Entry("npy", "simsearch.tables.formats.npy:Npy"),
        Entry("workbook", "simsearch.tables.formats.workbook:Workbook"),
        Entry("image", "simsearch.tables.formats.image:Image"),
        Entry("folder", "simsearch.tables.formats.folder:Folder"),
    ]


@hookimpl
def simsearch_exporters() -> list[Entry]:
    return [
        Entry("matrix", "simsearch.export.matrix:MatrixFile"),
        Entry("vectors", "simsearch.export.vectors:VectorFile"),
        Entry("faiss", "simsearch.export.vectors:FaissFile"),
        Entry("pgvector", "simsearch.export.postgres:Pgvector"),
    ]
