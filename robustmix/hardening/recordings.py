"""Any recordings as a corpus: with or without transcripts or speakers, and of any length."""

from dataclasses import replace

from robustmix.audiobook.pieces import SHORTEST_S, for_a_test, pieces
from robustmix.corpus import Corpus, Utterance, screening
from robustmix.corpus.leaks import LONG_S, uncut_marks, within_marked
from robustmix.corpus.model import WHOLE
from robustmix.corpus.splits import by_voice, require_other_speakers
from robustmix.errors import InputError, some
from robustmix.settings import Settings
from robustmix.training.data import open_data

LEAST_S = 60
SAME_VOICES = (
    "There are too few speakers or recordings to hold some out, so stretches of them stand for speakers. "
    "Figures from these hold for these voices, and say nothing of others."
)

_STRETCHES = 12


def open_recordings(hparams: Settings) -> tuple[Corpus, Corpus | None]:
    """The recordings to learn from, and those of `test_folder`."""
    corpus, tested = open_data(hparams.data_folder, hparams, untranscribed=True), None
    if hparams.test_folder:
        tested = open_data(hparams.test_folder, hparams, untranscribed=True)
        tested = _of(tested, {WHOLE: for_a_test(tested.test())})
    names = [name for name in corpus.readers if not (name == "test" and tested)]
    if WHOLE in names or "train" in names:
        whole = {name: corpus.split(name) for name in names}
    elif others := [name for name in names if name != "test"]:
        whole = {"train": [u for name in others for u in corpus.split(name)]}
        whole |= {"test": corpus.split("test")} if "test" in names else {}
    else:
        # A corpus that is a test set and no more, given as the recordings to learn from.
        whole = {WHOLE: corpus.split("test")}
    trained = WHOLE if WHOLE in whole else "train"
    splits = {
        name: for_a_test(utterances) if name == "test" else [piece for u in utterances for piece in pieces(u)]
        for name, utterances in whole.items()
    }
    if long := [
        u.id for name in whole.keys() - {"test"} for u in whole[name] if u.text and u.duration_s > LONG_S
    ]:
        corpus.notes.append(
            f"Recordings that are over {LONG_S} s, and are used in pieces without their transcripts: "
            f"{len(long)} ({some(sorted(long))})."
        )
    scraps = [u.id for split in whole.values() for u in split if not u.text and u.duration_s < SHORTEST_S]
    corpus.notes += screening.left_out(scraps, f"shorter than {SHORTEST_S} s")
    if (seconds := sum(utterance.duration_s for utterance in splits[trained])) < LEAST_S:
        raise InputError(
            f"{corpus.name} has {seconds:.0f} s of sound, and hardening needs {LEAST_S}: add recordings"
        )
    test = tested.test() if tested else splits.get("test", [])
    require_other_speakers(corpus, "training", splits[trained], test)
    heard = [u for name in splits.keys() - {"test"} for u in splits[name]]
    if again := [u.id for u in within_marked(test, uncut_marks(heard))] if test else []:
        raise InputError(
            f"{corpus.name} has the same audio in both its training and test splits: {some(again, 3)}"
        )
    # Two to train on, so that one can talk over the other; a test takes two of at least six.
    if len(by_voice(splits[trained])) < (2 + ("valid" not in splits) if test else 6):
        splits[trained] = _in_stretches(splits[trained])
        corpus.notes += [] if test else [SAME_VOICES]
    return _of(corpus, splits), tested


def _of(corpus: Corpus, splits: dict[str, list[Utterance]]) -> Corpus:
    return replace(corpus, readers={name: utterances.copy for name, utterances in splits.items()}, _read={})


def _in_stretches(utterances: list[Utterance]) -> list[Utterance]:
    return [
        replace(u, speaker=f"stretch {1 + index * _STRETCHES // len(utterances)}", sex="")
        for index, u in enumerate(utterances)
    ]
