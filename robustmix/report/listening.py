"""The section in which mixtures can be played beside their transcripts."""

import math
from collections import defaultdict
from itertools import accumulate

from robustmix.report.blocks import Playlist, Section, Take, level
from robustmix.results.curve_facts import CurveFacts
from robustmix.results.loading import Results, StoredMixture
from robustmix.scoring import align

_MODELS_SHOWN = 6
_MOST_BYTES = 4_000_000
"""Of audio, which keeps the page under 10 MB."""


def listening_section(results: Results, tokens: str) -> Section:
    shown = list(results.models)[:_MODELS_SHOWN]
    merged: dict[tuple[str, str, float, str], StoredMixture] = {}
    for clip in results.clips:
        key = clip.utterance, clip.condition, clip.level_db, clip.role
        merged.setdefault(key, clip).transcripts.update(clip.transcripts)

    def take(clip: StoredMixture, label: str, models: list[str]) -> Take:
        words = {
            m: align(*(text.split() for text in clip.transcripts[m][:2]))
            for m in models
            if m in clip.transcripts
        }
        raw = {
            m: output
            for m, (_, scored, output) in clip.transcripts.items()
            if output.lower().strip() != scored
        }
        return Take(label, clip.mp3, words, raw)

    def label(clip: StoredMixture) -> str:
        if math.isinf(clip.level_db):
            return "clean"
        facts = CurveFacts.from_stored(clip.condition, results.conditions[clip.condition])
        return "played" if facts.fixed else level(clip.level_db) + " dB" * facts.ratio

    examples, worst = defaultdict(list), defaultdict(list)
    for clip in merged.values():
        if clip.role != "example":
            worst[clip.role.removeprefix("worst for ")].append(clip)
        elif clip.condition != "clean":
            examples[clip.condition, clip.utterance].append(clip)
    blocks: list[Playlist] = []
    for (condition, utterance), clips in examples.items():
        clips = [
            merged[utterance, "clean", math.inf, "example"],
            *sorted(clips, key=lambda clip: -clip.level_db),
        ]
        takes = [take(clip, label(clip), shown) for clip in clips]
        blocks.append(Playlist(f"{condition}: {utterance} at each level", takes, folded=bool(blocks)))
    for model in (model for model in shown if model in worst):
        takes = [take(c, f"{c.utterance}, {c.condition}, {label(c)}", [model]) for c in worst[model]]
        blocks.append(Playlist(f"Worst cases for {model}, at middle levels", takes))
    legend = (
        f"The {tokens} that the model missed are struck out, and those that it added or put in their place are "
        "marked."
    )
    sizes = accumulate(sum(len(take.mp3) for take in playlist.takes) for playlist in blocks)
    kept = [playlist for playlist, size in zip(blocks, sizes, strict=True) if size <= _MOST_BYTES]
    legend += f" {len(blocks) - len(kept)} more lists are left out, to keep the page small." * (
        kept != blocks
    )
    return Section("Listening", [legend, *kept] if blocks else [])
