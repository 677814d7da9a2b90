"""Running the phone-pair experiment: cut, stratify, mix each pair, decode."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from functools import partial
from itertools import combinations_with_replacement, product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from robustmix import parallel, phones
from robustmix.audio import Samples
from robustmix.augment.mixing import mix, to_length
from robustmix.augment.talkers import Segment, phone_segments
from robustmix.corpus.model import in_arpabet
from robustmix.errors import InputError, some
from robustmix.identity import digest, require_same, spread
from robustmix.levels import mean_power
from robustmix.recognizers import Model
from robustmix.recognizers.model import trained_on
from robustmix.results import store
from robustmix.results.phone_counts import SETS, PhonePairs, SegmentCounts
from robustmix.results.report_files import refuse_foreign_report
from robustmix.seeding import generator
from robustmix.sweeps.held_out import require_held_out
from robustmix.sweeps.plan import Plan
from robustmix.sweeps.resuming import REPLAYED, needs_replay, other_outputs, renewing

FEWEST_SEGMENTS = 10

_LEAD = np.zeros(1600, np.float32)
_MOST_SEGMENTS = 5000
"""Of one phone, held in memory for mixing. TIMIT's commonest has 4,654."""
_AT_ONCE = 2000

_Hearing = Callable[[Sequence[Samples]], list[str]]


class TooLittleToMix(InputError):
    """The model and data leave no pair to mix. A training run carries on without the experiment."""


@dataclass(frozen=True)
class PhoneOptions:
    """`phones` default to the ten that the model recognises best. At other TIRs, the first phone is the louder."""

    phones: Sequence[str] | None = None
    mixtures: int = 2000
    tir_db: float = 0.0


def run_phone_pairs(
    plan: Plan, model: Model, options: PhoneOptions, folder: Path, command: str = "", *, renew: bool = False
) -> None:
    """Store the experiment's counts in `folder`, which the caller has claimed, pair by pair.

    `renew` is as for `run_sweep`.
    """
    if model.unit != "phone":
        raise InputError(f"{model.name} outputs words: train one with --tokens phone, or give --unit phone")
    if options.mixtures < 1 or not abs(options.tir_db) <= 100:
        raise InputError("mixtures must be at least 1, and the TIR within ±100 dB")
    arpabet = in_arpabet(plan.utterances)
    segments, hear = _segments(plan, arpabet), partial(_predictions, model, arpabet)
    wanted = [phones.fold_one(phones.tidy(phone, arpabet), arpabet) for phone in options.phones or ()]
    for phone in wanted:
        if len(segments.get(phone, ())) < FEWEST_SEGMENTS:
            raise InputError(
                f"phone {phone} has {len(segments.get(phone, ()))} segments and needs {FEWEST_SEGMENTS}: "
                f"choose from {' '.join(p for p, found in segments.items() if len(found) >= FEWEST_SEGMENTS)}"
            )

    parallel.from_leader(lambda: require_held_out(plan, [model]))
    parallel.from_leader(lambda: refuse_foreign_report(folder, ()))
    pin, work = f"phones {model.name}", f"phone work {model.name}"

    def begin() -> dict[str, Any]:
        times = digest([(u.id, u.phones, u.phone_ends) for u in plan.utterances])
        about = plan.description(command)
        about["notes"] += trained_on(model.name, model.details, (u.voice for u in plan.utterances))
        with store.opened(folder, write=True) as results:
            results.add_data(plan.utterances, plan.identity(), about)
            doubtful = needs_replay(results, pin, "model", model)
            settings = {"set of phone times": times, **vars(options)}
            if pinned := results.facts("pinned").get(pin):
                require_same(folder, {key: pinned[key] for key in settings}, settings)
            done = results.facts(work)
            if doubtful and "alone" in done and not _same_outputs(plan, hear, options, segments, done):
                raise other_outputs(folder, model)
            known = {"model": model.fingerprint, "precision": model.precision, "from contents": True}
            results.put("pinned", pin, known | settings)
            return done

    def keep(kind: str, items: dict[str, Any]) -> None:
        with store.opened(folder, write=True) as results:
            for name, value in items.items():
                results.put(kind, name, value)

    def forget() -> None:
        query = (
            "DELETE FROM facts WHERE kind = ? OR (kind, name) IN (VALUES ('pinned', ?), ('phone pairs', ?))"
        )
        with store.opened(folder, write=True) as results:
            results.connection.execute(query, [work, pin, model.name])

    done = parallel.from_leader(lambda: renewing(folder, begin, forget) if renew else begin())
    if "alone" not in done:
        done["alone"] = parallel.from_leader(lambda: _heard_alone(plan, hear, segments))
        parallel.from_leader(lambda: keep(work, {"alone": done["alone"]}))
    counts = _segment_counts(done["alone"])
    members = _members(done["alone"])
    chosen = _choose(PhonePairs(counts, [], {}), wanted, segments, members["stratified"])
    pools = {(name, p): _Pool(plan, segments[p], members[name][p]) for name in SETS for p in chosen}

    ordered = product(chosen, repeat=2) if options.tir_db else combinations_with_replacement(chosen, 2)
    cells = [f"{name} {first} {second}" for (first, second), name in product(ordered, SETS)]
    pending = [cell for cell in cells if cell not in done]

    def play(cell: str) -> tuple[dict[str, int], list[int]]:
        name, first, second = cell.split()
        return _mixed(
            hear, pools[name, first], pools[name, second], options, generator(plan.options.seed, cell)
        )

    with tqdm(desc="phone pairs", total=len(pending), disable=None if parallel.is_leader() else True) as bar:
        for turn in parallel.in_turns(pending, play):
            done.update(turn)
            if parallel.is_leader():
                keep(work, dict(turn))
            bar.update(len(turn))
    whole = {
        "segments": {phone: astuple(found) for phone, found in counts.items()},
        "phones": chosen,
        "pairs": [[*cell.split(), *done[cell]] for cell in cells],
        "tir_db": options.tir_db,
    }
    parallel.from_leader(lambda: keep("phone pairs", {model.name: whole}))


def _segments(plan: Plan, arpabet: bool) -> dict[str, list[Segment]]:
    if not any(utterance.phone_ends for utterance in plan.utterances):
        raise InputError(
            f"{plan.corpus.name} has no phone times: give --timings, or make them with robustmix align"
        )
    segments = defaultdict(list)
    for utterance in plan.utterances:
        for phone, (_, start, stop) in phone_segments(utterance, arpabet):
            if plan.load(utterance)[start:stop].any():
                segments[phone].append((utterance, start, stop))
    return dict(sorted(segments.items()))


def _predictions(model: Model, arpabet: bool, sounds: Sequence[Samples]) -> list[str]:
    """Each sound after 0.1 s of silence, reduced to its distinct phones other than silence."""
    outputs = model([np.concatenate([_LEAD, sound]) for sound in sounds])
    reduced = {
        output: " ".join(sorted(set(phones.fold(output.split(), "dropped", arpabet))))
        for output in set(outputs)
    }
    return [reduced[output] for output in outputs]


def _heard_alone(plan: Plan, hear: _Hearing, segments: dict[str, list[Segment]]) -> dict[str, list[str]]:
    heard: dict[str, list[str]] = {phone: [] for phone in segments}
    # In the utterances' order, so that each file is read once.
    everything = sorted(
        ((p, s) for p, found in segments.items() for s in found), key=lambda e: (e[1][0].id, e[1][1])
    )
    for start in tqdm(range(0, len(everything), _AT_ONCE), "phones alone", disable=None):
        batch = everything[start : start + _AT_ONCE]
        sounds = [plan.load(utterance)[a:b] for _, (utterance, a, b) in batch]
        for (phone, _), prediction in zip(batch, hear(sounds), strict=True):
            heard[phone].append(prediction)
    return heard


def _members(alone: dict[str, list[str]]) -> dict[str, dict[str, list[int]]]:
    """For each set and phone, the indices of its segments."""
    return {
        "complete": {phone: list(range(len(heard))) for phone, heard in alone.items()},
        "stratified": {p: [i for i, h in enumerate(heard) if p in h.split()] for p, heard in alone.items()},
    }


def _same_outputs(
    plan: Plan,
    hear: _Hearing,
    options: PhoneOptions,
    segments: dict[str, list[Segment]],
    done: dict[str, Any],
) -> bool:
    """Play segments of every phone from the whole test set again, and one pair's mixtures."""
    alone = done["alone"]
    if {p: len(heard) for p, heard in alone.items()} != {p: len(found) for p, found in segments.items()}:
        return False
    heard = [pair for p, found in segments.items() for pair in zip(found, alone[p], strict=True)]
    sample = spread(heard, 10 * REPLAYED)
    sounds = [plan.load(utterance)[start:stop].copy() for (utterance, start, stop), _ in sample]
    if hear(sounds) != [prediction for _, prediction in sample]:
        return False
    cells = [cell for cell in done if cell != "alone"]
    for cell in sorted(cells, key=lambda cell: cell.split()[1] == cell.split()[2])[:1]:
        name, *pair = cell.split()
        first, second = (_Pool(plan, segments[phone], _members(alone)[name][phone]) for phone in pair)
        return list(_mixed(hear, first, second, options, generator(plan.options.seed, cell))) == done[cell]
    return True


def _segment_counts(heard: dict[str, list[str]]) -> dict[str, SegmentCounts]:
    held = {
        phone: Counter(p for one in predictions for p in one.split()) for phone, predictions in heard.items()
    }
    everywhere = sum(held.values(), Counter[str]())
    counts = {}
    for phone in sorted({*heard, *everywhere}):
        own = held.get(phone, Counter())[phone]
        counts[phone] = SegmentCounts(len(heard.get(phone, ())), own, everywhere[phone] - own)
    return counts


def _choose(
    alone: PhonePairs, wanted: list[str], segments: dict[str, list[Segment]], stratified: dict[str, list[int]]
) -> list[str]:
    """The phones to mix, the most accurate first."""
    usable = [
        phone
        for phone, found in segments.items()
        if len(found) >= FEWEST_SEGMENTS and len({found[index][0].voice for index in stratified[phone]}) > 1
    ]
    if lacking := [phone for phone in wanted if phone not in usable]:
        raise InputError(
            f"too few segments of {some(lacking)} are recognised alone to mix two speakers: "
            f"choose from {' '.join(usable) or 'a better model'}"
        )
    ranked = sorted(set(wanted) or set(usable) - set(alone.flagged), key=lambda p: (-alone.accuracy(p), p))
    if len(ranked) < 2:
        raise TooLittleToMix(
            f"fewer than two phones have {FEWEST_SEGMENTS} segments and are recognised alone from two speakers: "
            "use more data, more phones or a better model"
        )
    return ranked if wanted else ranked[:10]


class _Pool:
    def __init__(self, plan: Plan, segments: list[Segment], members: list[int]) -> None:
        if len(members) > _MOST_SEGMENTS:
            members = sorted(generator(plan.options.seed).choice(members, _MOST_SEGMENTS, replace=False))
        kept = [segments[index] for index in members]
        self.sounds = [plan.load(utterance)[start:stop].copy() for utterance, start, stop in kept]
        self.voices = np.array([utterance.voice for utterance, _, _ in kept])


def _draw_pairs(first: _Pool, second: _Pool, count: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """[count, 2] indices, never of the same speaker."""
    pairs = np.empty((0, 2), np.int64)
    while len(pairs) < count:
        drawn = rng.integers([len(first.sounds), len(second.sounds)], size=(count, 2))
        apart = first.voices[drawn[:, 0]] != second.voices[drawn[:, 1]]
        pairs = np.concatenate([pairs, drawn[apart]])
    return pairs[:count]


def mix_segments(first: Samples, second: Samples, tir_db: float) -> Samples:
    """Starts aligned, each measured over its own length, so that at 0 dB neither phone is favoured."""
    length = max(len(first), len(second))
    meters = (lambda _: mean_power(first)), (lambda _: mean_power(second))
    return mix(to_length(first, length), to_length(second, length), tir_db, *meters)[0]


def _mixed(
    hear: _Hearing, first: _Pool, second: _Pool, options: PhoneOptions, rng: np.random.Generator
) -> tuple[dict[str, int], list[int]]:
    """How often each prediction was made, and how many distinct segments stood on each side."""
    pairs, repeats = np.unique(_draw_pairs(first, second, options.mixtures, rng), axis=0, return_counts=True)
    predictions: Counter[str] = Counter()
    for start in range(0, len(pairs), _AT_ONCE):
        batch = slice(start, start + _AT_ONCE)
        sounds = [mix_segments(first.sounds[a], second.sounds[b], options.tir_db) for a, b in pairs[batch]]
        for prediction, times in zip(hear(sounds), repeats[batch].tolist(), strict=True):
            predictions[prediction] += times
    return dict(predictions), [len(set(side)) for side in pairs.T.tolist()]
