"""The commands that measure models, and that work on their results."""

import logging
import math
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robustmix import parallel
from robustmix.arguments import (
    Conditions,
    Data,
    Several,
    as_list,
    checked_language,
    corpus_of,
    with_or_without_transcripts,
)
from robustmix.errors import InputError
from robustmix.files import PathLike, claimed
from robustmix.planning import plan_for, with_enhancer
from robustmix.preparing import refuse_inside
from robustmix.recognizers import load_recognizer
from robustmix.recognizers.loading import ModelLike
from robustmix.results.groups import require_columns
from robustmix.results.loading import Results, load_results
from robustmix.results.report_files import refuse_foreign_report
from robustmix.sweeps import mix_files, rescoring
from robustmix.sweeps.curves import SweepOptions
from robustmix.sweeps.held_out import unheard
from robustmix.sweeps.phone_pairs import PhoneOptions, run_phone_pairs
from robustmix.sweeps.plan import Plan
from robustmix.sweeps.playing import run_sweep
from robustmix.text import NormaliserLike

if TYPE_CHECKING:
    from robustmix.results.guard import Verdict

logger = logging.getLogger(__name__)


def sweep(
    kind: Conditions,
    models: Several[ModelLike],
    data: Data,
    out: PathLike,
    *,
    tir: Several[float] | None = None,
    pairs: Several[str] | None = None,
    noise: Several[PathLike] | None = None,
    snr: Several[float] | None = None,
    effects: Several[str] | None = None,
    rooms: PathLike | None = None,
    sets: int = 1,
    seed: int = 0,
    level: str = "rms",
    quick: bool = False,
    minutes: float | None = None,
    use_transcripts: bool = True,
    by: Several[str] = (),
    enhancer: Any = None,
    added_back: Several[float] | None = None,
    names: Several[str] | None = None,
    device: str | None = None,
    precision: str | None = None,
    unit: str | None = None,
    language: str | None = None,
    normaliser: NormaliserLike = None,
    lexicon: PathLike | None = None,
    timings: PathLike | None = None,
    timit_protocol: str = "full",
    private: bool = False,
    command: str = "",
) -> Results:
    """Sweep curves, given as such, by name or in a YAML file; write the report in `out`, and return the results.

    Utterances that any of the models was trained or chosen on are left out.
    """
    if minutes is not None and not minutes > 0:
        raise InputError("minutes must be above 0")
    given, deadline = as_list(models), time.monotonic() + 60 * (minutes or math.inf)
    labels = [None] * len(given) if names is None else as_list(names)
    if not given or len(labels) != len(given):
        raise InputError(f"{len(given)} models have {len(labels)} names: give at least one, and a name each")
    corpus = corpus_of(data, language, lexicon, timings, timit_protocol, with_or_without_transcripts)
    chosen: list[Any] = [tir, pairs, noise, snr, effects, rooms, sets, seed, level]
    plan = plan_for(corpus, kind, SweepOptions(*chosen), use_transcripts)
    require_columns(plan.utterances, as_list(by))
    loaded = [
        load_recognizer(m, name=name, device=device, precision=precision, language=corpus.language, unit=unit)
        for m, name in zip(given, labels, strict=True)
    ]
    plan = unheard(plan.pronounced() if any(m.unit == "phone" for m in loaded) else plan, loaded)
    loaded = with_enhancer(enhancer, added_back, loaded, plan, device)
    with parallel.shared_folder(Path(out)):
        run_sweep(
            plan,
            loaded,
            Path(out),
            command,
            normaliser=normaliser,
            by=as_list(by),
            deadline=deadline,
            quick=quick,
        )
        return write_report([out], out, private=private)


def sweep_phones(
    model: ModelLike,
    data: Data,
    out: PathLike,
    *,
    phones: Several[str] | None = None,
    mixtures: int = 2000,
    tir: float = 0.0,
    seed: int = 0,
    device: str | None = None,
    precision: str | None = None,
    unit: str | None = None,
    language: str | None = None,
    lexicon: PathLike | None = None,
    timings: PathLike | None = None,
    timit_protocol: str = "full",
    private: bool = False,
    command: str = "",
) -> Results:
    """Run the phone-pair experiment. Its statistics are in the result's `phone_pairs`, by model."""
    corpus = corpus_of(data, language, lexicon, timings, timit_protocol)
    plan = Plan(corpus, [], SweepOptions(seed=seed))
    loaded = load_recognizer(model, device=device, precision=precision, language=corpus.language, unit=unit)
    plan = unheard(plan.pronounced(), [loaded])
    options = PhoneOptions(None if phones is None else as_list(phones), int(mixtures), float(tir))
    with parallel.shared_folder(Path(out)):
        run_phone_pairs(plan, loaded, options, Path(out), command)
        return write_report([out], out, private=private)


def mix(
    kind: Conditions,
    data: Data,
    out: PathLike,
    *,
    tir: Several[float] | None = None,
    pairs: Several[str] | None = None,
    noise: Several[PathLike] | None = None,
    snr: Several[float] | None = None,
    effects: Several[str] | None = None,
    rooms: PathLike | None = None,
    sets: int = 1,
    seed: int = 0,
    level: str = "rms",
    language: str | None = None,
    lexicon: PathLike | None = None,
    timings: PathLike | None = None,
    timit_protocol: str = "full",
    command: str = "",
) -> Path:
    """Write the mixtures that `sweep` would play as audio files, and return their manifest."""
    chosen: list[Any] = [tir, pairs, noise, snr, effects, rooms, sets, seed, level]
    corpus = corpus_of(data, language, lexicon, timings, timit_protocol, with_or_without_transcripts)
    plan = plan_for(corpus, kind, SweepOptions(*chosen), use_transcripts=True)
    plan = plan.pronounced() if lexicon else plan
    refuse_inside(Path(out), data, with_audio=True, sounds=[*(plan.options.noise or ()), rooms])
    with claimed(Path(out)):
        return mix_files.write_mixtures(plan, Path(out), command)


def score(
    folder: PathLike,
    transcripts: PathLike,
    *,
    name: str | None = None,
    unit: str = "word",
    by: Several[str] = (),
    language: str | None = None,
    normaliser: NormaliserLike = None,
    private: bool = False,
) -> Results:
    """Score another engine's transcripts of the files that `mix` wrote in `folder`."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder} does not exist")
    with claimed(Path(folder)):
        mix_files.score_transcripts(
            Path(folder), Path(transcripts), name, unit, checked_language(language), normaliser, as_list(by)
        )
        return write_report([folder], folder, private=private)


def rescore(
    folder: PathLike,
    out: PathLike,
    *,
    normaliser: NormaliserLike = None,
    language: str | None = None,
    data: Data = None,
    private: bool = False,
) -> Results:
    """Score the outputs that are stored in `folder` again, into `out`, which may be the same folder.

    No model runs. `data` gives other references for the same utterances.
    """
    corpus = None if data is None else corpus_of(data)
    families = {curve["family"] for curve in load_results(folder).conditions.values()}
    with claimed(Path(out)):
        refuse_foreign_report(Path(out), families)
        rescoring.rescore(Path(folder), Path(out), normaliser, checked_language(language), corpus)
        return write_report([out], out, private=private)


def check(
    folder: PathLike,
    against: PathLike | None = None,
    *,
    limits: Several[str | float] = (),
    tolerance: float = 0.0,
    models: Several[str] = (),
) -> "Verdict":  # noqa: UP037 (unquoted, inspect.signature raises NameError)
    """Whether the model in `folder` is worse beyond chance than the one in `against`, or breaks a limit."""
    from robustmix.results import guard

    return guard.check(folder, against, list(map(str, as_list(limits))), tolerance, as_list(models))


def write_report(
    folders: Several[PathLike], out: PathLike, *, by: Several[str] = (), private: bool = False
) -> Results:
    """Join the results stored in `folders` into one report in `out`. `by` replaces the columns that they name."""
    from robustmix import report

    results = load_results(*as_list(folders))
    require_columns(results.utterances, as_list(by))
    results.by = as_list(by) or results.by
    if parallel.is_leader():
        with claimed(Path(out)):
            written = report.write_report(results, Path(out), private)
        logger.info("%s\nReport: %s", written.text, written.path)
    parallel.everyones(None)
    return results
