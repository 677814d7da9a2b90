"""Keeping a hardened model only if held-out speakers show that it is better, and no worse on clean speech."""

from collections.abc import Sequence
from typing import Any

import torch

from robustmix import parallel
from robustmix.audio import Samples
from robustmix.augment import Clip, Speed, Transform
from robustmix.errors import InputError
from robustmix.hardening.preparation import Teaching
from robustmix.recognizers.transcriber import Transcriber
from robustmix.runs import Run
from robustmix.scoring import score
from robustmix.seeding import generator
from robustmix.training.brain import Trainer
from robustmix.training.data import Data

_SHARES = (1.0, 0.75, 0.5, 0.25)
_HARMLESS, _SLIGHT = Speed(1.1), Speed(0.97)


def keep_harmless(brain: Trainer, teaching: Teaching, data: Data, run: Run) -> dict[str, Any]:
    """Leave the network as near its trained weights as the limit allows, and return what the run's record gains.

    Against its own transcripts the original is never wrong, and any change looks like an error. The limit then
    counts from the change that a harmless one to the audio, 10% faster, makes to the original's output. Lest a model
    that this does harm loosen its own limit, that is at most twice what 3% slower makes.
    """
    model = Transcriber(brain.network, brain.tokenizer, precision=brain.precision)
    scorer, limit = brain.scorer, brain.hparams.max_clean_loss
    references = [scorer.spoken(utterance) for utterance in data.valid]
    weights = {name: w for name, w in brain.network.named_parameters() if name in teaching.start}
    trained = {name: weight.detach().cpu().clone() for name, weight in weights.items()}

    @torch.no_grad()
    def blend(share: float) -> None:
        """Put the weights that share of the way from the original's to the trained ones."""
        for name, weight in weights.items():
            weight.copy_(teaching.start[name].lerp(trained[name], share))

    def sounds(transform: Transform | None = None) -> list[Samples]:
        clips = (Clip.of(utterance, data.load(utterance)) for utterance in data.valid)
        return [
            (transform(c, generator("valid", n)) if transform else c).samples for n, c in enumerate(clips)
        ]

    def error(arrays: Sequence[Samples]) -> float:
        """Each utterance capped at 100%, so that one runaway decides nothing."""
        heard = map(scorer.hypothesis, model(arrays), references, strict=True)
        rows = [score([scorer.reference(said)], [got]) for said, got in zip(references, heard, strict=True)]
        return (
            100 * sum(min(row.errors, row.length) for row in rows) / max(sum(row.length for row in rows), 1)
        )

    def choose() -> dict[str, float]:
        clean, damaged = sounds(), sounds(brain.curriculum.at(brain.epoch_counter.limit))
        own_words = not teaching.transcribed and brain.hparams.teacher == "self"
        blend(0)
        before = min(error(sounds(_HARMLESS)), 2 * error(sounds(_SLIGHT))) if own_words else error(clean)
        found = {"clean before": before, "damaged before": error(damaged)}
        tried = []
        for share in _SHARES:
            blend(share)
            found["clean after"] = error(clean)
            tried.append(f"{found['clean after']:.1f} clean with {share:.0%} of the training")
            if found["clean after"] <= found["clean before"] + limit:
                found["damaged after"] = error(damaged)
                tried[-1] += f", and {found['damaged after']:.1f} damaged"
                if found["damaged after"] < found["damaged before"]:
                    return {"share kept": share} | {
                        key: round(value, 2) for key, value in sorted(found.items())
                    }
        raise InputError(
            f"no checkpoint is better than the original's {found['damaged before']:.1f}% on damaged speech and "
            f"within {limit:g} points of its {found['clean before']:.1f}% on clean speech ({'; '.join(tried)}), "
            "so nothing is exported: raise --max_clean_loss, or train anew for longer or with a lower --lr"
        )

    chosen = parallel.from_leader(choose)
    blend(chosen["share kept"])
    stem, name = run.hparams_file.stem, f"{teaching.original.rpartition('/')[2]} hardened"
    names = {"name": name + run.name.removeprefix(stem), "group": name + run.group.removeprefix(stem)}
    return names | {"steps": brain.optimizer_step, "max_clean_loss": limit, "validation": chosen}
