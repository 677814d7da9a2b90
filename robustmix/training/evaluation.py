"""What a training run measures at its end. It is planned, and so checked, before training starts."""

import logging
from functools import cache
from pathlib import Path

from robustmix import audio
from robustmix.alignment.phone_times import align
from robustmix.augment.noise import part_of
from robustmix.corpus import Utterance
from robustmix.errors import InputError
from robustmix.identity import digest
from robustmix.recognizers import Model, load_recognizer
from robustmix.sweeps.curves import NOISES, TalkersLacking
from robustmix.sweeps.judge import Judge
from robustmix.sweeps.phone_pairs import PhoneOptions, TooLittleToMix, run_phone_pairs
from robustmix.sweeps.plan import Plan, SweepOptions
from robustmix.sweeps.playing import run_sweep
from robustmix.training.job import Job

logger = logging.getLogger(__name__)


class Evaluation:
    """The sweep's seed is always 0, so that runs with any training seed hear the same mixtures."""

    def __init__(self, job: Job) -> None:
        self.job, settings = job, job.settings
        is_phone = settings.tokens == "phone"
        self.sweeps: list[str] = [*(settings.sweeps or ["talkers", "noise"])]
        if is_phone and not settings.sweeps:
            self.sweeps.append("phones")
        if "phones" in self.sweeps and not is_phone:
            raise InputError("the phones sweep needs a model of phones: give --tokens phone")
        noises = settings.noise or [*NOISES, *_test_half(settings.noise_folder)]
        _refuse_shared(job.noise_files, [name for name in noises if Path(name).exists()])
        rooms = next(iter(_test_half(settings.rooms_folder)), None)
        _refuse_shared(job.policy.reverb.files, [rooms] if rooms else [])
        options = SweepOptions(
            settings.tir, settings.pairs, noises, settings.snr, None, rooms, settings.sets, 0, settings.level
        )
        try:
            self.plan = Plan(
                job.corpus, [s for s in self.sweeps if s != "phones"], options, job.test, job.load
            )
        except InputError as error:
            fix = ": add them, or give --sweeps noise" if isinstance(error, TalkersLacking) else ""
            raise InputError(f"test split: {error}{fix}") from None
        Judge(Model(job.name, lambda _: [], "phone" if is_phone else "word"), job.test, job.language, False)

    def run(self, command: str) -> None:
        """Sweep the exported model; after fine-tuning, the general model too, as the baseline."""
        settings, folder = self.job.settings, self.job.settings.output_folder
        models = [load_recognizer(folder, device=self.job.device)]
        if settings.init_from:
            general = load_recognizer(settings.init_from, name="before fine-tuning", device=self.job.device)
            models.insert(0, general)
        run_sweep(self.plan, models, folder, command)
        if "phones" in self.sweeps:
            try:
                run_phone_pairs(
                    self._timed(models[-1]),
                    models[-1],
                    PhoneOptions(mixtures=settings.mixtures),
                    folder,
                    command,
                )
            except TooLittleToMix as error:
                logger.warning("The phone-pair experiment is left out: %s", error)

    def _timed(self, model: Model) -> Plan:
        utterances: list[Utterance] = self.plan.utterances
        if any(utterance.phone_ends for utterance in utterances):
            return self.plan
        if self.job.network.ctc is None:
            raise TooLittleToMix(
                "the corpus has no phone times, and the model no CTC output to find them with"
            )
        plan = Plan(self.job.corpus, [], self.plan.options, align(model, utterances)[0], self.job.load)
        plan.notes.append(
            "Phone times are model-labelled: they come from aligning with the model under test."
        )
        return plan


def _test_half(folder: str | None) -> list[str]:
    return [folder] if folder and part_of(folder, "test") != Path(folder) else []


def _refuse_shared(trained_on: list[Path], folders: list[str]) -> None:
    by_size: dict[int, list[Path]] = {}
    for path in trained_on:
        by_size.setdefault(path.stat().st_size, []).append(path)
    content = cache(digest)
    for tested in (path for folder in folders for path in audio.gather([part_of(folder, "test")])):
        if any(content(tested) == content(path) for path in by_size.get(tested.stat().st_size, ())):
            raise InputError(
                f"{tested} would be both trained and tested on: keep train and test folders apart"
            )
