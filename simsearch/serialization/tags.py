"""The tag under which each of the core's dataclasses is stored.

Tags and field names are part of the stored format. Module and class names are not, so this table follows a move.
upgrade.py has the tags and fields that were renamed.
"""

import functools
import importlib

CLASSES = {
    "rarity": "matching.cell_grams:Rarity",
    "vocabulary": "matching.cell_grams:Vocabulary",
    "text-comparer": "matching.comparers:TextComparer",
    "distance-comparer": "matching.comparers:DistanceComparer",
    "plugin-comparer": "matching.comparers:PluginComparer",
    "postings": "index.postings:Postings",
    "lexicon": "encoders.text.lexicon:Lexicon",
    "rarities": "encoders.text.lexicon:Rarities",
    "text-index": "index.text_index:TextIndex",
    "word-lists": "index.word_lists:WordLists",
    "gram-index": "index.gram_index:GramIndex",
    "passage-index": "index.passage_vectors:PassageIndex",
    "retrieval": "model.retrieval:Retrieval",
    "judged-queries": "model.retrieval:JudgedQueries",
    "embedding": "similarities.embedding:Embedding",
    "limits": "numeric.outliers:Limits",
    "cells": "encoders.views:Cells",
    "encoded-columns": "encoders.views:EncodedColumns",
    "encoding": "encoders.views:Encoding",
    "tuning": "index.vector_index:Tuning",
    "ranker": "model.ranker:Ranker",
    "calibration": "answers.calibration:Calibration",
    "profiler": "matching.profiles:Profiler",
    "mixture": "matching.mixture:Mixture",
    "correction": "matching.correction:Correction",
    "pair-scorer": "matching.scorer:Scorer",
    "estimate": "answers.quantity:Quantity",
    "experience": "model.experience:Experience",
    "copies": "model.experience:Copies",
    "score-map": "answers.calibration:ScoreMap",
    "tag-vote": "answers.tags:Tags",
    "options": "model.trained:Options",
    "trained": "model.trained:Trained",
    "vote": "answers.classes:Classes",
    "novelty-detector": "answers.novelty:NoveltyDetector",
    "expansion": "predictors.expansion:Expansion",
    "model": "predictors.model:Model",
    "classify": "predictors.tasks:Classify",
    "ordinal": "predictors.tasks:Ordinal",
    "rank": "predictors.tasks:Rank",
    "regress": "predictors.tasks:Regress",
    "decay": "similarities.landmarks:Decay",
    "affine": "similarities.maps:Affine",
    "chain": "similarities.maps:Chain",
    "columns": "similarities.maps:Columns",
    "landmarks": "similarities.maps:Landmarks",
    "rescale": "similarities.maps:Rescale",
    "sketch": "similarities.maps:Sketch",
    "squash": "similarities.maps:Squash",
    "stack": "similarities.maps:Stack",
    "unit": "similarities.maps:Unit",
    "blend": "similarities.served:Blend",
    "projection": "similarities.served:Projection",
    "proxied": "similarities.served:Proxied",
    "file": "storage.parts:Record",
    "batch": "storage.shard:Batch",
    "indexing": "storage.shard:Indexing",
    "items": "storage.items:Items",
    "change": "storage.state:Change",
    "feedback": "tables.pairs:IdPairs",
    "events": "tables.events:Events",
    "own-vectors": "model.own_vectors:OwnVectors",
    "schema": "tables.table:Schema",
    "table": "tables.table:Table",
    "experience-1": "model.format1:Format1Experience",
    "vote-1": "answers.format1:Format1Classes",
    "ngrams-1": "encoders.text.format1:Format1Ngrams",
    "text-model-1": "encoders.text.format1:Format1TextModel",
    "ngrams-2": "encoders.text.format2:Format2Ngrams",
    "lexicon-2": "encoders.text.format2:Format2Lexicon",
}
_TAGS = {f"simsearch.{target}": tag for tag, target in CLASSES.items()}


def tag_of(value: object) -> str | None:
    return _TAGS.get(f"{type(value).__module__}:{type(value).__qualname__}")


@functools.cache
def class_of(tag: str) -> type:
    """Its module is imported only now, so that opening a collection loads no more than it uses."""
    module, _, name = CLASSES[tag].partition(":")
    found: type = getattr(importlib.import_module(f"simsearch.{module}"), name)
    return found
