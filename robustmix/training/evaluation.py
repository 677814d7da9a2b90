"""What a training run measures at its end. It is planned, and so checked, before training starts."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

from robustmix import audio
from robustmix.alignment.phone_times import align
from robustmix.augment.noise import part_of
from robustmix.corpus import Utterance
from robustmix.corpus.leaks import shared_audio
from robustmix.corpus.splits import by_voice
from robustmix.errors import InputError
from robustmix.recognizers import Model, load_recognizer
from robustmix.results.store import BY_CHANGE
from robustmix.settings import Settings
from robustmix.sweeps.curves import NOISES, SweepOptions, TalkersLacking
from robustmix.sweeps.held_out import require_held_out, unheard
from robustmix.sweeps.judge import Judge
from robustmix.sweeps.phone_pairs import PhoneOptions, TooLittleToMix, run_phone_pairs
from robustmix.sweeps.plan import Plan
from robustmix.sweeps.playing import run_sweep
from robustmix.training.augmentation import Augmentation
from robustmix.training.data import Data

logger = logging.getLogger(__name__)


class Evaluation:
    """The sweep's seed is always 0, so that runs with any training seed hear the same mixtures."""

    def __init__(self, hparams: Settings, data: Data, augmentation: Augmentation | None = None) -> None:
        self.hparams, self.data, is_phone = hparams, data, data.tokens == "phone"
        # Hardening takes whatever recordings there are, and a lone test speaker has nobody to talk over them.
        alone = bool(hparams.teacher) and len(by_voice(data.test)) < 2
        usual = ["noise"] if alone else ["talkers", "noise", "phones"][: 2 + is_phone]
        sweeps: Sequence[str] = hparams.sweeps or usual
        self.phone_pairs = "phones" in sweeps
        if self.phone_pairs and not is_phone:
            raise InputError("the phones sweep needs a model of phones: give --tokens phone")
        options = SweepOptions(
            tir=hparams.tir,
            pairs=hparams.pairs,
            noise=hparams.noise or [*(["white"] if alone else NOISES), *_test_half(hparams.noise_folder)],
            snr=hparams.snr,
            rooms=next(iter(_test_half(hparams.rooms_folder)), None),
            sets=hparams.sets,
            level=hparams.level,
        )
        before = None if hparams.teacher else "before fine-tuning"
        self.general = self._loaded(hparams.init_from, before) if hparams.init_from else None
        try:
            self.plan = Plan(
                data.test_corpus, [s for s in sweeps if s != "phones"], options, data.test, data.load
            )
            self.plan.left_out += data.test_notes
            self.plan.notes += data.test_notes
            self.plan = self.plan.pronounced() if is_phone else self.plan
            if self.general:
                self.plan = unheard(self.plan, [self.general])
                require_held_out(self.plan, [self.general])
        except InputError as error:
            fix = ": add speakers, or give --sweeps noise" if isinstance(error, TalkersLacking) else ""
            raise InputError(f"test split: {error}{fix}") from None
        heard = [*augmentation.noises, *augmentation.rooms] if augmentation else []
        for _, tested in shared_audio(_whole(heard), _whole(self.plan.recordings)) if heard else ():
            raise InputError(
                f"{tested.path} would be both trained and tested on: keep train and test folders apart"
            )
        stand_in = Model("the model", lambda _: [], "phone" if is_phone else "word")
        Judge(stand_in, self.plan.utterances, data.test_corpus.language, False, hparams.normaliser)

    def _loaded(self, folder: Path | str, name: str | None = None) -> Model:
        device, precision, language = (
            self.hparams.device,
            self.hparams.eval_precision,
            self.data.test_corpus.language,
        )
        model = load_recognizer(folder, name=name, device=device, precision=precision, language=language)
        if self.data.test_is_transcribed:
            return model
        return dataclasses.replace(model, details=model.details | {BY_CHANGE: True})

    def run(self, folder: Path, command: str) -> None:
        """Sweep the exported model; after fine-tuning, the general model too, as the baseline."""
        model = self._loaded(folder)
        plan, models = unheard(self.plan, [model]), [self.general, model] if self.general else [model]
        run_sweep(plan, models, folder, command, normaliser=self.hparams.normaliser, renew=True)
        if self.phone_pairs:
            try:
                options = PhoneOptions(mixtures=self.hparams.mixtures)
                run_phone_pairs(_timed(plan, model), model, options, folder, command, renew=True)
            except TooLittleToMix as error:
                logger.warning("The phone-pair experiment is left out: %s", error)


def _timed(plan: Plan, model: Model) -> Plan:
    if any(utterance.phone_ends for utterance in plan.utterances):
        return plan
    if model.recognizer.network.ctc is None:  # type: ignore[attr-defined]
        raise TooLittleToMix("the corpus has no phone times, and the model no CTC output to find them with")
    timed = Plan(plan.corpus, [], plan.options, align(model, plan.utterances)[0], plan.load)
    timed.notes = list(dict.fromkeys([*timed.notes, *plan.left_out]))
    timed.notes.append("Phone times are model-labelled: they come from aligning with the model under test.")
    return timed


def _test_half(folder: str | None) -> list[str]:
    return [folder] if folder and part_of(folder, "test") != Path(folder) else []


def _whole(files: Sequence[Path]) -> list[Utterance]:
    return [Utterance(str(path), str(path), 0, *audio.probe(path)[:2], channel=0) for path in files]
