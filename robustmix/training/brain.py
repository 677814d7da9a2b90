"""The one Brain, for all the models."""

import json
import math
import random
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import speechbrain as sb
import torch
from speechbrain.utils import checkpoints
from torch import Tensor
from tqdm import tqdm

from robustmix import parallel
from robustmix.errors import InputError
from robustmix.models.network import Output, frames_needed
from robustmix.recognizers.transcriber import Transcriber
from robustmix.scoring import ErrorCounts, score
from robustmix.seeding import stable_hash
from robustmix.tables import write_table
from robustmix.tensors import autocast
from robustmix.training.checkpoints import WholeCheckpointer
from robustmix.training.data import Batch
from robustmix.training.job import Job
from robustmix.training.lanes import Lanes
from robustmix.training.muon import Muon

_WARM_UP = 0.1


def training_precision(wanted: str, device: str) -> str:
    """ "auto" is bfloat16 where the hardware computes in it, float16 on older GPUs, else float32."""
    on_gpu = device.startswith("cuda")
    if wanted == "fp16" and not on_gpu:
        raise InputError("precision fp16 needs a GPU: use bf16 or fp32")
    if wanted != "auto":
        return wanted
    if on_gpu:
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return "bf16" if device == "cpu" and torch.cpu._is_avx512_bf16_supported() else "fp32"


def _optimizer(job: Job, lanes: Lanes | None) -> Callable[..., torch.optim.Optimizer]:
    if job.settings.optimizer == "adamw":
        return torch.optim.AdamW
    hidden = [
        weight for name, weight in job.network.named_parameters() if name.startswith(("encoder.", "dnn."))
    ]
    dtype = torch.bfloat16 if training_precision("auto", job.device) == "bf16" else torch.float32
    return partial(Muon, hidden=hidden, dtype=dtype, spread=lanes.pool.map if lanes else map)


@checkpoints.register_checkpoint_hooks
class History:
    """A row for each finished epoch. It is part of a checkpoint, so it is always in step with the weights."""

    def __init__(self) -> None:
        self.rows: list[dict[str, Any]] = []

    @checkpoints.mark_as_saver
    def save(self, path: Path) -> None:
        path.write_text(json.dumps(self.rows))

    @checkpoints.mark_as_loader
    def load(self, path: Path, end_of_epoch: bool) -> None:
        self.rows = json.loads(path.read_text())


class Trainer(sb.Brain):
    """The learning rate and torch's random draws are functions of the step, so a resumed run continues exactly."""

    def __init__(self, job: Job) -> None:
        self.job, self.network, settings = job, job.network, job.settings
        self.history = History()
        alone = job.device == "cpu" and not parallel.launched() and job.network.ignores_padding
        lanes = min(settings.lanes, torch.get_num_threads()) if alone else 1
        self.lanes = Lanes(lanes) if lanes > 1 else None
        recoverables = {"model": job.network, "counter": job.epoch_counter, "history": self.history}
        if job.splicer:
            recoverables["splicer"] = job.splicer
        super().__init__(
            modules={"model": job.network},
            opt_class=partial(
                _optimizer(job, self.lanes), lr=settings.lr, weight_decay=settings.weight_decay, fused=True
            ),
            run_opts={
                "device": job.device,
                "precision": training_precision(settings.precision, job.device),
                "distributed_backend": "nccl" if parallel.own_gpu() else "gloo",
                "max_grad_norm": settings.max_grad_norm,
                "skip_nonfinite_grads": True,
                "nonfinite_patience": 20,
                "ckpt_interval_minutes": settings.ckpt_interval_minutes,
                "noprogressbar": True,
            },
            checkpointer=WholeCheckpointer(settings.output_folder / "save", recoverables),
        )
        self.total_steps = len(job.train_batches) * settings.number_of_epochs

    def run(self) -> list[int]:
        """Train or resume, leave the chosen weights in the network, and return the epochs they came from."""
        hidden = None if parallel.is_leader() else True
        with tqdm(desc=self.job.name, total=self.total_steps, unit="step", disable=hidden) as self.bar:
            self.fit(self.job.epoch_counter, *self.job.loaders())
        parallel.everyones(None)
        return self.checkpointer.load_average(self.job.settings.checkpoints_averaged)

    def fit(self, *arguments: Any) -> None:
        with self.lanes.running() if self.lanes else nullcontext():
            super().fit(*arguments)

    @property
    def progress(self) -> float:
        return self.optimizer_step / self.total_steps

    def fit_batch(self, batch: Batch) -> Tensor:
        self._begin_step()
        if self.job.stock_augmenter:
            relative = (batch.lengths / batch.sig.shape[1]).to(self.device)
            wavs, relative = self.job.stock_augmenter(batch.sig.to(self.device), relative)
            batch = batch._replace(sig=wavs, lengths=(relative * wavs.shape[1]).round().long().cpu())
        if self.lanes is None:
            return super().fit_batch(batch)
        loss = self.lanes.backward(self.network, batch, self._training_loss, int(torch.randint(1 << 62, ())))
        self.check_loss_isfinite(loss)
        self.optimizers_step()
        return loss

    def _training_loss(self, batch: Batch) -> Tensor:
        with autocast(self.device, self.precision):
            return self.compute_objectives(self.compute_forward(batch, sb.Stage.TRAIN), batch, sb.Stage.TRAIN)

    def compute_forward(self, batch: Batch, stage: sb.Stage) -> Output:
        wavs, lengths = batch.sig.to(self.device, non_blocking=True), batch.lengths
        tokens = batch.tokens.to(self.device, non_blocking=True)
        if stage != sb.Stage.TRAIN:
            return self.network(wavs, lengths, tokens)
        return self.modules.model(wavs, lengths, tokens, self.progress)

    def compute_objectives(self, output: Output, batch: Batch, stage: sb.Stage) -> Tensor:
        loss = self.network.loss(output, batch.tokens.to(self.device, non_blocking=True), batch.token_counts)
        if stage != sb.Stage.TRAIN:
            scorer, decoded = self.job.scorer, self.network.decode(output, quick=True)
            spoken = [scorer.spoken(utterance) for utterance in batch.utterances]
            heard = map(scorer.hypothesis, map(self.job.tokenizer.decode, decoded), spoken)
            self.errors += score(map(scorer.reference, spoken), heard)
        elif self.network.ctc is not None:
            rows = zip(
                batch.tokens.tolist(), batch.token_counts.tolist(), output.frames.tolist(), strict=True
            )
            self.too_short += [
                frames for tokens, count, frames in rows if frames_needed(tokens[:count]) > frames
            ]
        return loss

    def check_gradients(self) -> None:
        """Skip a step whose gradient is not finite, with one test in place of one for each parameter."""
        gradients = [p.grad for p in self.network.parameters() if p.grad is not None]
        if not torch.nn.utils.get_total_norm(gradients).isfinite():
            self.network.zero_grad(set_to_none=True)

    def check_loss_isfinite(self, loss: Tensor) -> None:
        self.nonfinite_count += not loss.isfinite()
        if self.nonfinite_count > self.nonfinite_patience:
            raise InputError("training diverged, as the loss is no longer finite: lower lr")

    def _begin_step(self) -> None:
        settings = self.job.settings
        seed = stable_hash(settings.seed, self.optimizer_step, parallel.rank()) >> 1
        random.seed(seed)
        torch.default_generator.manual_seed(seed)
        if self.device_type == "cuda":
            torch.cuda.manual_seed(seed)
        scale = 1.0
        if settings.lr_schedule == "cosine":
            rise = (self.optimizer_step + 1) / (self.total_steps * _WARM_UP)
            scale = min(rise, 1) * (1 + math.cos(math.pi * self.progress)) / 2
        self.optimizer.param_groups[0]["lr"] = settings.lr * scale
        self.bar.update(self.optimizer_step + 1 - self.bar.n)

    def on_stage_start(self, stage: sb.Stage, epoch: int) -> None:
        self.errors = ErrorCounts()
        if stage == sb.Stage.TRAIN:
            self.too_short: list[int] = []
            self.started = time.monotonic()
            job = self.job
            job.train_batches.start_at(epoch, self.step)
            if job.splicer and not self.step and job.splicer.is_due(epoch, job.settings.number_of_epochs):
                job.splicer.cut(Transcriber(self.network, job.tokenizer))

    def on_stage_end(self, stage: sb.Stage, stage_loss: float, epoch: int) -> None:
        if stage == sb.Stage.TRAIN:
            self.train_loss = stage_loss
            return
        shares = parallel.everyones((self.errors, stage_loss * self.errors.length, len(self.too_short)))
        errors = sum((share[0] for share in shares), ErrorCounts())
        row = {
            "epoch": epoch,
            "stage": self.job.stage_name(epoch),
            "train_loss": round(self.train_loss, 4),
            "valid_loss": round(sum(share[1] for share in shares) / errors.length, 4),
            "valid_error": round(errors.rate, 2),
            "too_short": sum(share[2] for share in shares),
            "seconds": round(time.monotonic() - self.started, 2),
        }
        self.history.rows.append(row)
        self.bar.set_postfix_str(f"epoch {epoch} ({row['stage']}), validation error {row['valid_error']}%")

        meta: dict[str, Any] = {"epoch": epoch}
        if self.job.may_be_chosen(epoch):
            meta["rank"] = [errors.errors, row["valid_loss"], -epoch]
        self.checkpointer.save_checkpoint(meta)
        self.checkpointer.keep_latest_and_best(self.job.settings.checkpoints_averaged)
        if parallel.is_leader():
            log = self.job.settings.output_folder / "train_log.csv"
            write_table(log, list(row), (logged.values() for logged in self.history.rows))
