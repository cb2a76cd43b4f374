"""Learning again, deciding whether to switch, and saying why.

The ranker and the pair scorer are judged apart, so either may be replaced while the other stays.
Training runs without the writer's lock, so that writes go on. The lock is taken only to index the items as they are
by then.
"""

from dataclasses import dataclass, replace
from typing import Any

from simsearch.building import examples
from simsearch.building.construction import stored_version
from simsearch.building.refitting import refitted
from simsearch.building.retrieval import with_retrieval
from simsearch.building.taught import changes_to_items, taught_with, withdrawn
from simsearch.errors import SimsearchError
from simsearch.matching.judged import has_classes
from simsearch.matching.scorer import Scorer
from simsearch.matching.scorer_fitting import refit_scorer
from simsearch.model.trained import Trained
from simsearch.report.wording import change_in_words
from simsearch.serialization import dumps, loads
from simsearch.storage import folding
from simsearch.storage.events import count_events
from simsearch.storage.shard import Batch
from simsearch.storage.state import State
from simsearch.storage.stores import Store
from simsearch.tables.pairs import IdPairs
from simsearch.training.comparison import Contender, MeasureChange, ModelComparison, compare_models
from simsearch.training.plan import resolve
from simsearch.training.train import train

_TEACH_MORE = "Add labels, or judge some dozens of pairs that involve many different items, and retrain again."
_NOTHING_NEW = "The new model is the same as the old, since nothing new was taught."
_CONCLUSIONS = {
    "better": "The new model is clearly better.",
    "level": "The difference could be luck.",
    "worse": "The new model is clearly worse. Look for wrong labels or judgements among the latest.",
    "too few": f"There are too few new examples to test the new model against the old. {_TEACH_MORE}",
    "no holdout": "The setting holdout is false, so no examples are set aside to test the new model against the old.",
}


@dataclass(frozen=True)
class Decision:
    switch: bool
    reason: str
    figures: tuple[MeasureChange, ...] = ()
    can_force: bool = False
    """Whether there is another model that the user might want all the same."""


def retrain(store: Store, force: bool) -> dict[str, Any]:
    state = store.state()
    if not state.live:
        raise SimsearchError("The collection is empty, so there is nothing to learn from. Add items first.")
    feedback = store.feedback()
    scorer, on_scorer = _learn_scorer(state, feedback)
    race = force or on_scorer is None or not _only_a_few_verdicts_are_new(state, feedback)
    contender, on_ranker = _learn_ranker(state, feedback, race)
    decisions = [on_scorer, on_ranker] if on_scorer else [on_ranker]
    reason = on_ranker.reason if on_scorer is None else f"Matching: {on_scorer.reason} Search: {on_ranker.reason}"
    if count := withdrawn(state.trained, feedback):
        force = True
        reason = f"The old model rested on {count:,} judged pairs that no longer stand, so it was replaced."
    elif force and not on_ranker.switch:
        reason += " The switch was forced."

    if scorer and on_scorer and not (on_scorer.switch or force):
        scorer = state.trained.scorer or scorer.untaught  # or the next question would fit the same again
    switch = force or any(decision.switch for decision in decisions)
    if switch:
        _switch(store, state, contender if force or on_ranker.switch else None, scorer, feedback)
    if _renew_word_search(store):
        reason += " The words were indexed anew, as this version reads them."
    return {
        "switched": switch,
        "reason": reason,
        "can_force": not force and any(decision.can_force for decision in decisions),
        "comparison": dict(on_ranker.figures[0]) if on_ranker.figures else None,
    }


def _renew_word_search(store: Store) -> bool:
    """Even a model that stays gives up the word search of an earlier release, or of another stemmer."""
    retrieval = store.state().ranker.retrieval
    if retrieval is None or retrieval.is_current:
        return False
    with store.writing():
        store.switch(refitted(store, store.state()))
    return True


def _only_a_few_verdicts_are_new(state: State, feedback: list[IdPairs]) -> bool:
    """They can move the scorer, but are too few to show that one learner beats another."""
    experience = state.trained.experience
    pairs = sum(map(len, feedback))
    is_due = experience.new_pairs(pairs) or changes_to_items(state) or withdrawn(state.trained, feedback)
    return pairs > experience.pairs and not is_due and count_events(state) == experience.events


def _learn_scorer(state: State, feedback: list[IdPairs]) -> tuple[Scorer | None, Decision | None]:
    """With no decision where no pair was judged, or where verdicts come from the ranker."""
    old = state.trained.scorer
    if old is None and (not feedback or has_classes(state)):
        return None, None
    new, verdicts = refit_scorer(state, feedback)
    if new.same_kind and (old is None or old.same_kind):
        return new, None
    if verdicts is None:
        if _fingerprint(new) == _fingerprint(old):
            return old, Decision(False, "Nothing new was taught.")
        return new, Decision(True, "It was brought up to date with the present items and judgements.")
    counts = (
        f"Of {verdicts['count']:,} newly judged pairs, the old model called {verdicts['old']:.0%} rightly, "
        f"and the new one {verdicts['new']:.0%} when each was hidden from it."
    )
    if verdicts["no_worse"]:
        return new, Decision(True, f"{counts} It has now learned from them all.")
    return new, Decision(False, f"{counts} {_CONCLUSIONS['worse']}", can_force=True)


def _learn_ranker(state: State, feedback: list[IdPairs], race: bool) -> tuple[Contender, Decision]:
    """Without a `race`, the similarity stays, and only word search learns."""
    old = state.trained
    table, known, positions = examples.of_state(state, feedback)
    # A model that has learned keeps its split, so that the rows that it never saw are held out again.
    split_columns = () if not old.learned else old.split_columns
    plan = resolve(old.options)
    if race:
        new = train(table, old.ranker.schema, known, plan, old.ranker.view, split_columns, items=state.live)
    else:
        experience = replace(old.experience, pairs=sum(map(len, feedback)))
        new = replace(old, experience=experience), state.current.unbiased
    items = Batch(state.ids(positions), None, table.take(slice(len(positions))))
    new = with_retrieval(*new, plan.words, items, feedback)
    trained = new[0]
    if not race and (trained.ranker.retrieval is None or trained.ranker.retrieval.judged is None):
        return new, Decision(False, "It was left alone for so few new verdicts. A further retrain learns it again.")

    if trained.ranker.own_vectors is not None:
        return new, _on_events(old, trained, count_events(state))
    comparison = compare_models(table, known, (old, state.current.unbiased), new)
    if not old.learned and not trained.learned:
        decision = _between_plain_models(old, trained, taught=bool(len(known.labels.rows) or len(known.given)))
        return new, replace(decision, figures=comparison.figures)
    if _answers_alike(old, trained):  # switching would only lose the rollback
        return new, Decision(False, _NOTHING_NEW, comparison.figures)
    return new, _by_comparison(comparison)


def _on_events(old: Trained, new: Trained, events: int) -> Decision:
    """Events record what happened, and cannot be wrong as a label can. So the model that has seen them all wins."""
    count = events - old.experience.events
    if count > 0:
        return Decision(True, f"It has learned from {count:,} more events.")
    if _answers_alike(old, new):
        return Decision(False, _NOTHING_NEW)
    return Decision(True, "It was brought up to date with the present items.")


def _between_plain_models(old: Trained, new: Trained, taught: bool) -> Decision:
    if taught:
        reason = f"The examples so far do not clearly improve the search. {_TEACH_MORE}"
    else:
        reason = f"There is nothing to learn from yet. {_TEACH_MORE}"
    if _answers_alike(old, new):
        return Decision(False, reason)
    if new.ranker.retrieval is not None and new.ranker.retrieval.judged is not None:
        return Decision(True, "It learned from the judged searches, which helped on those set aside as a test.")
    return Decision(True, f"The model was brought up to date with the present items. {reason}")


def _by_comparison(comparison: ModelComparison) -> Decision:
    sentences = [
        change_in_words(each["metric"], each["count"], each["old"], each["new"], each["margin"])
        for each in comparison.figures
    ]
    reason = " ".join([*sentences, _CONCLUSIONS[comparison.outcome]])
    return Decision(comparison.no_worse, reason, comparison.figures, can_force=not comparison.no_worse)


def _answers_alike(old: Trained, new: Trained) -> bool:
    """Whether they have one ranker, and were calibrated on the same labels."""

    def basis(trained: Trained) -> bytes:
        return _fingerprint((trained.ranker, trained.experience.labelled))

    return basis(old) == basis(new)


def _fingerprint(value: object) -> bytes:
    """Equal for equal values. A new one may hold one array twice, which a stored one does not, so it is reloaded."""
    return dumps(loads(dumps(value)))


def _switch(
    store: Store, trained_on: State, contender: Contender | None, scorer: Scorer | None, feedback: list[IdPairs]
) -> None:
    """With no `contender`, the ranker stays, and so do the items' vectors."""
    with store.writing():
        latest = store.state()
        if not _is_same_model(latest, trained_on):
            raise SimsearchError("Another writer changed the model while this one was training. Retrain again.")
        trained = latest.trained if contender is None else contender[0]
        events = trained.experience.events if contender is None else count_events(trained_on)
        trained = replace(taught_with(trained, feedback, events), number=latest.next_model_number, scorer=scorer)
        if contender is None:
            pairs = sum(map(len, feedback))  # the scorer has learned them, so no retrain is due
            trained = replace(trained, experience=replace(trained.experience, pairs=pairs))
            version = replace(latest.current, trained=store.write_part("model", trained))
            store.switch(folding.fold(replace(latest, current=version, previous=latest.current), store.write_part))
        else:
            version = stored_version(store, trained, contender[1])
            store.switch(folding.switch_model(latest, version, store.write_part))


def _is_same_model(latest: State, earlier: State) -> bool:
    """It may have been fitted again meanwhile, since adds go on during a retrain."""
    if latest.trained.number != earlier.trained.number:
        return False
    return latest.trained.refits > earlier.trained.refits or latest.current.same_ranker(earlier.current)
