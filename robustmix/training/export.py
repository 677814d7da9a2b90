"""What a finished run leaves: the portable model, and beside it the record of its training."""

from typing import Any

from robustmix.files import write_json
from robustmix.identity import digest
from robustmix.recognizers.folder import TRAINING_RECORD, fingerprint, save_model
from robustmix.recognizers.transcriber import Transcriber
from robustmix.training.brain import Trainer
from robustmix.training.lm_tuning import tune_lm


def export(trainer: Trainer, chosen_epochs: list[int], group: str, command: str) -> None:
    job, folder = trainer.job, trainer.job.settings.output_folder
    transcriber = Transcriber(job.network, job.tokenizer, job.lm)
    lm = ""
    if job.lm:
        tune_lm(transcriber, job.valid, job.scorer)
        lm = f" + LM {digest(job.lm.arpa)[:4]}"
    save_model(folder / "model", transcriber, job.language)
    record: dict[str, Any] = {
        "name": job.name + lm,
        "group": group + lm,
        "recipe": digest({key: value for key, value in job.identity().items() if key != "seed"}),
        "fingerprint": fingerprint(folder / "model"),
        "command": command,
        "training corpus": job.corpus.name,
        "training hours": round(sum(utterance.duration_s for utterance in job.train) / 3600, 3),
        "parameters": sum(weight.numel() for weight in job.network.parameters()),
        "training precision": trainer.precision,
        **job.identity(),
        "language model weight and bonus": [job.lm.weight, job.lm.bonus] if job.lm else None,
        "chosen epochs": chosen_epochs,
        "history": trainer.history.rows,
        "notes": job.notes,
        "training speakers": sorted({utterance.speaker for utterance in job.train} - {""}),
    }
    write_json(folder / TRAINING_RECORD, record)
