"""Nothing that a model was trained or chosen on is played to it as a test."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import compress
from pathlib import Path

from robustmix.corpus import Utterance
from robustmix.corpus.leaks import within_marked
from robustmix.corpus.marks import copies, marked_recordings, marks
from robustmix.corpus.model import WHOLE
from robustmix.corpus.splits import training_splits
from robustmix.errors import InputError, some
from robustmix.identity import spread
from robustmix.recognizers import Model
from robustmix.results import store
from robustmix.sweeps.plan import Plan

NOT_HELD_OUT = (
    "These figures are for making choices, and are no test: they use speakers or noises that training used."
)
HEARD = "trained or chosen on"
_POOL_SAMPLE = 500


def unheard(plan: Plan, models: Sequence[Model]) -> Plan:
    """The plan without the utterances that any of the models heard, as targets and as other talkers."""
    found = [(model.name, _heard(plan, model)) for model in models]
    if not (heard := {name for _, names in found for name in names}):
        return plan
    who = " or ".join(name for name, names in found if names)
    if len(heard) == len(plan.utterances):
        raise InputError(
            f"{who} was {HEARD} every utterance of the data, or on its speaker: give a test set that it has not heard"
        )
    return plan.without(sorted(heard), f"ones that {who} was {HEARD}")


def require_held_out(plan: Plan, models: Sequence[Model]) -> None:
    for model in models:
        if heard := sorted(_heard(plan, model)):
            raise InputError(f"{model.name} was {HEARD} {some(heard, 3)}: leave these out of its test")
    marked = {model.name: model.heard for model in models if model.heard is not None}
    # A pool may be a whole training set, which is too much to decode.
    pool = spread(plan.other_speech, _POOL_SAMPLE) if marked else []
    pool_marks = marks(map(plan.load, pool))
    for who, known in marked.items():
        if heard := [u.id for u in compress(pool, copies(pool_marks, known) >= 0)]:
            raise InputError(
                f"{who} was {HEARD} {some(heard, 3)}, which a curve would mix in: use the talkers that it is given"
            )
        for path in marked_recordings(plan.recordings, known):
            raise InputError(
                f"{who} was trained on {path}: test with other recordings, or keep train and test folders apart"
            )


def _heard(plan: Plan, model: Model) -> set[str]:
    if model.heard is None:
        return _by_record(plan, model) if "training corpus" in model.details else set()
    # Whoever said a recording that was heard is no test either, whatever they are called here.
    voices = {u.voice for u in compress(plan.utterances, copies(plan.marks, model.heard) >= 0)}
    voices |= {u.voice for u in within_marked(plan.utterances, model.heard, plan.load)}
    return {u.id for u in plan.utterances if u.voice in voices}


def _by_record(plan: Plan, model: Model) -> set[str]:
    """A run without marks still has its test set, and the name, speakers and hours of its training set."""
    utterances, details = plan.utterances, model.details
    speakers = set(details.get("training speakers") or ())
    theirs = [u for u in utterances if u.speaker in speakers or not (speakers or u.speaker)]
    if not theirs:
        return set()
    tested = _tested(Path(details.get("source", "")))
    if again := [utterance for utterance in utterances if utterance.id in tested]:
        own = all(abs(utterance.duration_s - tested[utterance.id]) < 1e-3 for utterance in again)
        return {utterance.id for utterance in utterances} - tested.keys() if own else set()
    if not speakers <= {utterance.speaker for utterance in theirs}:
        return set()
    # The record's hours are rounded to three places.
    surplus_h = sum(utterance.duration_s for utterance in theirs) / 3600 - details.get("training hours", 0)
    named = plan.corpus.name == details["training corpus"] and WHOLE in plan.corpus.readers
    if named and not tested and surplus_h > -6e-4:
        with suppress(InputError):
            return _ids(utterances) - _ids(training_splits(plan.corpus).test)
    return _ids(theirs) if speakers and abs(surplus_h) < 6e-4 else set()


def _ids(utterances: Sequence[Utterance]) -> set[str]:
    return {utterance.id for utterance in utterances}


def _tested(source: Path) -> dict[str, float]:
    """The duration of each utterance that the run, or the run which exported the model, held out."""
    for folder in (source, source.resolve().parent):
        if (folder / "model").is_dir() and (folder / store.FILE).exists():
            with store.opened(folder) as results:
                return {utterance.id: utterance.duration_s for utterance in results.utterances()}
    return {}
