"""From a trained model and some recordings to the data and the network of a hardening run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import torch

from robustmix import parallel
from robustmix.corpus import Utterance, screening
from robustmix.corpus.splits import at_most
from robustmix.errors import InputError
from robustmix.hardening.recordings import SAME_VOICES, open_recordings
from robustmix.hardening.teacher import Teacher
from robustmix.identity import spread
from robustmix.models.pretrained import Pretrained, PretrainedCTC, PretrainedWhisper
from robustmix.recognizers import Model, load_recognizer
from robustmix.recognizers.folder import find_model
from robustmix.recognizers.transcriber import Transcriber
from robustmix.settings import Settings
from robustmix.training.augmentation import build_policy
from robustmix.training.building import build_model
from robustmix.training.data import Data, read_data
from robustmix.training.evaluation import Evaluation
from robustmix.training.precision import training_precision
from robustmix.training.transfer import freeze

_VALID_S = 420
_PROBED = 12
_REPEATS = 3
"""Times that each of a teacher's transcripts is learnt, since making one costs as much as learning it."""


@dataclass(frozen=True)
class Teaching:
    """How a hardening run learns, and what it is measured against."""

    original: str
    """The model's name."""
    imitated: Pretrained | None
    """The original network, if it is one of transformers. The pupil learns what that makes of the clean audio."""
    transcribed: bool
    """Whether the validation speakers have true transcripts."""
    start: dict[str, torch.Tensor]
    """The weights that will be trained, as they were."""


def prepare(hparams: Settings) -> tuple[Data, Transcriber, Teaching]:
    if not (source := hparams.init_from):
        raise InputError("name the model to harden, as in --init_from hf:facebook/wav2vec2-base-960h")
    if hparams.tokens == "phone":
        raise InputError(f"{source} outputs phones, and hardening needs words")
    corpus, tested = open_recordings(hparams)
    language = hparams.language or corpus.language or (tested.language if tested else None)
    network = _trainable(hparams, language) if source.startswith("hf:") else None
    whisper = network if isinstance(network, PretrainedWhisper) else None
    if hparams.noise_only_share and not whisper:
        raise InputError("noise_only_share is for Whisper alone")
    data = read_data(hparams, corpus, tested, untranscribed=True)
    if not hparams.use_transcripts:
        data = replace(data, train=_bare(data.train), valid=_bare(data.valid))
    build_policy(hparams, data)

    def hearing(model: str, precision: str = "bf16" if _lowered(hparams) else "fp32") -> Teacher:
        loaded = load_recognizer(model, device=hparams.device, language=language, precision=precision)
        return Teacher(loaded, data.load, hparams.output_folder)

    itself, has_text = hparams.teacher == "self", any(utterance.text for utterance in data.train)
    teacher, probed = hearing(source if itself else str(hparams.teacher)), spread(data.train, _PROBED)
    if not has_text:
        teacher.require_speech(probed, corpus.name)
    data = _with_test_references(data, lambda: hearing(source, hparams.eval_precision))
    # This also names a wrong option before the teacher's long work.
    original = cast(Model, Evaluation(hparams, data).general).name

    transcribed = _transcribed(data.valid)
    valid = [u for u in data.valid if u.text] if transcribed else _bare(data.valid)
    valid, notes = teacher.labelled(at_most(valid, _VALID_S), "validation")
    learns_text = has_text or not (itself and isinstance(network, PretrainedCTC))
    if not learns_text:
        data = replace(data, crop_s=hparams.crop_seconds)
    else:
        reached = at_most(data.train, _reached_s(hparams, 1 if has_text else _REPEATS))
        train, doubts = teacher.labelled(reached, "training")
        if whisper:
            whisper.settle_language([data.load(utterance) for utterance in probed])
            train = (teacher if itself else hearing(source)).styled(train)
        data, notes = replace(data, train=train), notes + doubts
    data = replace(
        data,
        valid=valid,
        tokens="verbatim" if whisper else data.tokens,
        notes=tuple(note for note in (*data.notes, *notes) if note != SAME_VOICES),
        taught_by={"teacher": teacher.model.fingerprint, "imitation": bool(network), "text": learns_text},
    )
    pupil, imitated = (
        _started(hparams, data, network, learns_text) if network else (_own(hparams, data), None)
    )
    start = {
        name: w.detach().cpu().clone() for name, w in pupil.network.named_parameters() if w.requires_grad
    }
    return data, pupil, Teaching(original, imitated, transcribed, start)


def _lowered(hparams: Settings) -> bool:
    """Whether training is in bfloat16, and so the teacher too."""
    return training_precision(hparams.precision, str(hparams.device)) == "bf16"


def _bare(utterances: Sequence[Utterance]) -> list[Utterance]:
    return [replace(utterance, text="") for utterance in utterances]


def _transcribed(utterances: Sequence[Utterance]) -> bool:
    return sum(bool(utterance.text) for utterance in utterances) > len(utterances) / 2


def _reached_s(hparams: Settings, repeats: int) -> float | None:
    """The most speech that training will get to that many times."""
    steps = hparams.steps_per_epoch and hparams.steps_per_epoch * hparams.number_of_epochs
    step_s = hparams.grad_accumulation_factor * hparams.batch_seconds * parallel.size()
    return steps and steps * step_s / repeats


def _with_test_references(data: Data, original: Callable[[], Teacher]) -> Data:
    """A test is scored against transcripts or against the original's output, and never against some of each."""
    if _transcribed(data.test):
        notes = screening.left_out([u.id for u in data.test if not u.text], "having no transcript to test on")
        return replace(data, test=[u for u in data.test if u.text], test_notes=(*data.test_notes, *notes))
    test, notes = original().labelled(_bare(data.test), "test")
    return replace(data, test=test, test_notes=(*data.test_notes, *notes), test_is_transcribed=False)


def _trainable(hparams: Settings, language: str | None) -> Pretrained:
    """The network as a sweep loads it, in its language."""
    kind = getattr(hparams.model, "func", hparams.model)
    if not (isinstance(kind, type) and issubclass(kind, Pretrained)):
        raise InputError(
            f"{hparams.init_from} needs one of the files in hparams/pretrained, which harden picks"
        )
    if hparams.lm:
        raise InputError("lm is for robustmix's own models")
    loaded: Any = load_recognizer(str(hparams.init_from), device=hparams.device, language=language)
    parts = loaded.recognizer.transcribe
    try:
        network = hparams.model(parts.network, parts.extractor, parts.tokenizer)
    except InputError as error:
        raise InputError(f"{hparams.init_from} cannot be trained: {error}") from None
    network.config["original"] = loaded.fingerprint
    return network


def _started(
    hparams: Settings, data: Data, network: Pretrained, learns_text: bool
) -> tuple[Transcriber, Pretrained]:
    """The pupil and its teacher."""
    # LoRA's matrices must start alike whether or not a teacher has drawn random numbers before.
    torch.manual_seed(hparams.seed)
    transcripts = [data.target(utterance) for utterance in data.train] if learns_text else None
    teacher = network.start(transcripts, torch.bfloat16 if _lowered(hparams) else torch.float32)
    freeze(network, hparams.freeze)
    return Transcriber(network, network.tokenizer), teacher


def _own(hparams: Settings, data: Data) -> Transcriber:
    """A language model is part of the model, and its weights are tuned anew."""
    lm = find_model(Path(str(hparams.init_from))) / "lm.ckpt"
    return build_model(replace(hparams, lm=hparams.lm or (str(lm) if lm.exists() else None)), data)
