"""Fitting again, as a collection grows, what needs no labels: scales, vocabularies and the rarity of words.

Nothing is learned here. That is left to `retrain`, which tests the new model against the old.
"""

from dataclasses import replace

from simsearch.building import examples
from simsearch.building.construction import stored_version
from simsearch.building.retrieval import fit_retrieval
from simsearch.learners.plain import Unlearned
from simsearch.model.ranker import Ranker
from simsearch.model.trained import Trained
from simsearch.storage import folding
from simsearch.storage.state import State
from simsearch.storage.stores import Store
from simsearch.training.plan import resolve
from simsearch.training.train import train


def refitted(store: Store, state: State) -> State:
    """The same items, indexed again. The model keeps its number, and the previous one stays for a rollback."""
    old = state.trained
    new, shadow = _plain_model(store, state) if not old.learned else (old, state.current.unbiased)
    ranker = _with_new_retrieval(state, new)
    shadow = ranker if shadow is new.ranker else shadow
    new = replace(new, ranker=ranker, refits=old.refits + 1)
    switched = folding.switch_model(state, stored_version(store, new, shadow), store.write_part)
    return replace(switched, previous=state.previous)


def _plain_model(store: Store, state: State) -> tuple[Trained, Ranker]:
    """(the model, its shadow). Its scores are on a new scale, so it is calibrated again too."""
    old = state.trained
    plan = resolve(old.options)
    if not isinstance(plan.learner, Unlearned):
        plan = replace(plan, learner=Unlearned(plan.similarity))
    table, known, _ = examples.of_state(state, store.feedback())
    new, shadow = train(table, old.ranker.schema, known, plan, old.ranker.view, items=state.live)
    experience = old.experience  # by which a retrain stays due, since that might learn from the new labels
    if old.options.learner == "none":
        experience = experience.refitted(new.experience)
    return replace(new, number=old.number, scorer=old.scorer, judgements=old.judgements, experience=experience), shadow


def _with_new_retrieval(state: State, trained: Trained) -> Ranker:
    """What was learned from judged queries is carried over."""
    items = state.table(state.sample(examples.MOST_TRAINING_ROWS))
    new = fit_retrieval(trained, items, resolve(trained.options).words)
    old = state.ranker.retrieval
    if new is not None and old is not None:
        new = replace(new, fused=old.fused, word_weight=old.word_weight, judged=old.judged)
    return replace(trained.ranker, retrieval=new)
