"""A build's options as plugins, with their settings checked."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from simsearch.encoders import View, fit_view
from simsearch.encoders.text.lexicon import WordSettings
from simsearch.errors import SimsearchError, option
from simsearch.index.auto import Auto
from simsearch.learners.plain import Unlearned
from simsearch.learners.supervision import Supervision
from simsearch.learners.task import Task
from simsearch.model.ranker import Ranker
from simsearch.model.trained import Options
from simsearch.protocols import Encoder, IndexKind, Similarity
from simsearch.registry.lookup import name_of, registry
from simsearch.registry.settings import configure, owners_of, setting
from simsearch.tables import Schema, Table
from simsearch.tables.values.cells import ColumnType


@dataclass(frozen=True)
class BuildSettings:
    """Settings of every build."""

    recall: float = setting(0.95, "the recall@10 that the index must reach; 1 searches exactly", above=0, most=1)
    scaling: Literal["standard", "raw", "tamed"] | None = setting(None, "how numbers are scaled before learning")
    balanced: bool = setting(False, "weigh every class alike when pairs are drawn")
    holdout: bool = setting(True, "compare with plain on held-out rows, and calibrate on them")
    near_copies: bool = setting(True, "keep near copies of a row on one side of every split")


@dataclass(frozen=True)
class Plan:
    """The options as plugins, with their settings checked."""

    options: Options
    learner: Any
    similarity: Similarity | None
    index: IndexKind
    encoders: Mapping[str, Encoder]
    """By column."""
    type_encoders: Mapping[str, Encoder]
    """By column type, for the other columns: the text model, and default encoders that were given settings."""
    general: BuildSettings
    words: WordSettings

    def encoders_for(self, schema: Schema) -> dict[str, Encoder]:
        named = {name.strip() for key in self.encoders for name in (key, *key.split(","))}
        by_column: dict[str, Encoder] = {}
        for column_type, encoder in self.type_encoders.items():
            columns = [name for name in schema.features if schema.types[name] == column_type]
            if not columns:
                raise SimsearchError(
                    f"The encoder {name_of(encoder)!r} was asked for, but no feature column is {column_type}. "
                    f"Give {option('--type', {'COLUMN': column_type})}."
                )
            by_column |= {name: encoder for name in columns if name not in named}
        return by_column | dict(self.encoders)

    def view(self, table: Table, schema: Schema, earlier: View | None, *, plain: bool = False) -> View:
        similarity = None if plain else self.similarity
        return fit_view(table, schema, similarity, self.encoders_for(schema), earlier)

    def plain(self, table: Table, schema: Schema, earlier: View | None) -> Ranker:
        view = self.view(table, schema, earlier, plain=True)
        return Ranker(schema, view, Unlearned().fit(Task(view.encode(table), view, Supervision.none(len(table)))))


def resolve(options: Options, *, new: bool = False) -> Plan:
    """Only a `new` build reads the index and its settings. A collection has its own kind, whose plugin may be gone."""
    made = _configured(options, new)
    learner = made["learner"]
    similarity = made.get("similarity")
    if similarity is not None:
        if not hasattr(learner, "similarity"):
            raise SimsearchError(
                f"The learner {options.learner!r} makes its own similarity. "
                f"Use {option('--similarity')} with the learner landmark, none or auto."
            )
        learner = replace(learner, similarity=similarity)
    if made["build"].scaling and isinstance(learner, Unlearned):
        raise SimsearchError(
            f"scaling applies before learning. For your own units, give {option('--similarity', 'euclidean')} instead."
        )
    if (options.text_model or options.encoders) and getattr(similarity, "accepts", "vector") != "vector":
        raise SimsearchError(
            f"{options.similarity!r} reads cells as they are. "
            f"Leave out {option('--text-model')} and {option('--encoder')}."
        )
    made["words"].check()
    encoders = {columns: made[name] for columns, name in options.encoders.items()}
    type_encoders = {name: made[name] for name in _types_with_settings(options)}
    if options.text_model is not None:
        type_encoders["text"] = replace(made["text-model"], model=options.text_model)
    return Plan(options, learner, similarity, made["index"], encoders, type_encoders, made["build"], made["words"])


def _configured(options: Options, new: bool) -> dict[str, Any]:
    """An instance of each plugin that the options name, by the prefix that reaches its settings."""
    load = registry().load
    classes = {
        "learner": load("learner", options.learner),
        "index": load("index", options.index) if new else Auto,
        "build": BuildSettings,
    }
    classes |= {name: load("encoder", name) for name in options.encoders.values()}
    classes |= {name: registry().default_encoder(name) for name in _types_with_settings(options)}
    if options.similarity is not None:
        classes["similarity"] = load("similarity", options.similarity)
    for_text: dict[str, type] = {"words": WordSettings}
    if options.text_model is not None:
        for_text["text-model"] = load("encoder", "text-model")
    settings = {_full_key(str(key), classes): value for key, value in options.settings.items()}
    classes |= for_text
    if not new:
        settings = {key: value for key, value in settings.items() if owners_of(key, classes)}
    return configure(classes, settings)


def _full_key(key: str, classes: Mapping[str, type]) -> str:
    """A setting such as `language` goes to the plugin that has one, before word search."""
    owners = owners_of(key, classes)
    return f"{owners[0]}.{key}" if len(owners) == 1 and "." not in key else key


def _types_with_settings(options: Options) -> list[str]:
    """The column types whose own encoder is given a setting, as in picture.model=NAME."""
    prefixes = {str(key).rpartition(".")[0] for key in options.settings}
    return [name for name in get_args(ColumnType) if name in prefixes and name not in options.encoders.values()]
