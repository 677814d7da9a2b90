"""What a recipe's Brain inherits: the curriculum's hooks, and a run that a kill at any moment cannot change."""

import json
import logging
import random
import time
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any, cast

import speechbrain as sb
import torch
from speechbrain.dataio.batch import PaddedBatch
from speechbrain.utils import checkpoints
from torch import Tensor
from torch.utils.data import DataLoader
from tqdm import tqdm

from robustmix import parallel
from robustmix.errors import InputError, first_line
from robustmix.identity import rewriting
from robustmix.models.pretrained import Pretrained
from robustmix.recognizers.transcriber import Transcriber
from robustmix.scoring import ErrorCounts
from robustmix.scoring.scorer import Scorer
from robustmix.seeding import stable_hash
from robustmix.settings import KEYS, Settings
from robustmix.tables import write_table
from robustmix.tensors import counts
from robustmix.training.augmentation import Augmentation
from robustmix.training.batching import LengthBatches, NoiseOnly
from robustmix.training.checkpoints import WholeCheckpointer
from robustmix.training.lanes import Lanes, divisible
from robustmix.training.muon import Muon
from robustmix.training.plug_in import SharedEpochCounter
from robustmix.training.precision import uses_float16
from robustmix.training.schedules import Annealing
from robustmix.training.stock import stock_augmenter
from robustmix.training.transfer import hold_statistics

logger = logging.getLogger(__name__)

LOG = "train_log.csv"

_TIMED_STEPS, _TIMED_S = 8, 40


def seconds_a_step(ends: Sequence[float]) -> float | None:
    """From the times at which steps ended, or None until there are enough.

    The earlier half is left out, as it builds a kernel for each new shape. The median leaves out validations.
    """
    if len(ends) < _TIMED_STEPS or ends[-1] - ends[0] < _TIMED_S:
        return None
    return median(later - earlier for earlier, later in pairwise(ends[len(ends) // 2 :]))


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
    """Batches and torch's random draws are functions of the step, so a resumed run continues exactly.

    `self.modules.model` is the network as it is trained, perhaps wrapped, and `self.network` the network itself.
    """

    def __init__(
        self,
        hparams: Settings,
        model: Transcriber,
        augmentation: Augmentation,
        scorer: Scorer,
        precision: str,
        imitated: Pretrained | None = None,
    ) -> None:
        self.network, self.tokenizer, self.scorer = model.network, model.tokenizer, scorer
        self.curriculum, self.splicer = augmentation.curriculum, augmentation.splicer
        self.valid_transform = augmentation.validation
        self.epoch_counter = SharedEpochCounter(self.curriculum.number_of_epochs)
        self.history, self.annealing = History(), Annealing(hparams.lr_annealing)
        self.noise_only = None
        if share := hparams.noise_only_share:
            nothing = getattr(self.tokenizer, "nothing", ())
            self.noise_only = NoiseOnly(
                augmentation.policy.noise, share, nothing, self.epoch_counter, hparams.seed
            )

        alone = (
            hparams.device == "cpu"
            and not (parallel.launched() or hparams.compile)
            and divisible(self.network)
        )
        lanes = min(hparams.lanes, torch.get_num_threads()) if alone else 1
        self.lanes = Lanes(self.network, lanes) if lanes > 1 else None
        others = torch.nn.ModuleDict(hparams.modules or {})
        recoverables = {"model": self.network, "counter": self.epoch_counter, "history": self.history}
        recoverables |= {name: it for name, it in (("splicer", self.splicer), ("modules", others)) if it}
        if checkpoints.get_default_hook(hparams.lr_annealing, checkpoints.DEFAULT_SAVE_HOOKS):
            recoverables["scheduler"] = hparams.lr_annealing

        values = {key: hparams[key] for key in KEYS} | hparams.own
        if hparams.curriculum == "stock":
            sources = hparams.output_folder / "stock", augmentation.noises, augmentation.rooms
            values["wav_augment"] = stock_augmenter(*sources, hparams.train_snr_db, hparams.augmented_share)
        # The run's folder has been chosen for a debug run too, and the one progress bar is this class's.
        run_opts = {"precision": precision, "debug_persistently": True, "noprogressbar": True}
        run_opts |= {"auto_mix_prec": False, "bfloat16_mix_prec": False}
        run_opts |= {"ckpt_interval_minutes": 0} if hparams.ckpt_interval_steps else {}
        checkpointer = WholeCheckpointer(hparams.output_folder / "save", recoverables)
        super().__init__(
            {**others, "model": self.lanes or self.network}, hparams.opt_class, values, run_opts, checkpointer
        )
        self.imitated = imitated and imitated.to(self.device)
        self._step_ends: list[float] = []
        self._step_s: float | None = None
        if uses_float16(precision, self.device, self.modules):
            self.scaler = torch.GradScaler(self.device_type)
            checkpointer.add_recoverable("scaler", self.scaler, optional_load=True)

    def fit(
        self, epoch_counter: SharedEpochCounter, train_set: DataLoader, valid_set: DataLoader | None = None
    ) -> None:
        self.batches = cast(LengthBatches, train_set.batch_sampler)
        steps = len(self.batches) // self.grad_accumulation_factor * epoch_counter.limit
        self.total_steps = min(steps, self.optimizer_step_limit or steps)
        hidden = None if parallel.is_leader() and not self.hparams.noprogressbar else True
        self.bar = tqdm(
            desc=self.hparams.output_folder.name, total=self.total_steps, unit="step", disable=hidden
        )
        with self.bar, self.lanes.running() if self.lanes else nullcontext():
            super().fit(epoch_counter, train_set, valid_set)

    def choose_weights(self) -> list[int]:
        """Give the network the mean of its best checkpoints' weights, and return their epochs."""
        parallel.everyones(None)
        if self.test_only:
            self.checkpointer.recover_if_possible()
        return self.checkpointer.load_average(self.hparams.checkpoints_averaged)

    @property
    def progress(self) -> float:
        """The share of the run's steps that have been taken."""
        return self.optimizer_step / self.total_steps

    @torch.no_grad()
    def lesson(self, batch: PaddedBatch) -> Any:
        """What the network that is imitated makes of the batch's clean audio."""
        clean, lengths = batch.clean
        if self.imitated is None or clean.shape != batch.sig.data.shape:
            raise InputError("no augmentation may change the length of what a teacher hears: leave speed out")
        teacher = self.imitated.train(self.network.training)
        return teacher.lesson(clean, counts(lengths, clean.shape[1]), batch.tokens.data)

    def init_optimizers(self) -> None:
        """With the parameters' names, by which an optimiser can tell the encoder from the heads."""
        named: list[Any] = list(self.modules.named_parameters())
        if self.remove_vector_weight_decay:
            vectors = {
                "params": [(name, weight) for name, weight in named if weight.ndim < 2],
                "weight_decay": 0,
            }
            named = [{"params": [(name, weight) for name, weight in named if weight.ndim >= 2]}, vectors]
        try:
            self.optimizer = self.opt_class(named)
        except (TypeError, ValueError) as error:
            raise InputError(f"cannot make opt_class: {first_line(error)}") from None
        for group in self.optimizer.param_groups:
            group["lr"] *= getattr(self.network, "lr_factor", 1)
            group["initial_lr"] = group["lr"]
        if self.lanes and isinstance(self.optimizer, Muon):
            self.optimizer.spread = self.lanes.pool.map
        self.optimizers_dict = {"opt_class": self.optimizer}
        self.checkpointer.add_recoverable("optimizer", self.optimizer)

    def on_fit_start(self) -> None:
        super().on_fit_start()
        for module in self.modules.values():
            # Processes validate on unequal numbers of batches, so a forward pass must not wait for the others.
            if isinstance(module, torch.nn.parallel.DistributedDataParallel):
                module.broadcast_buffers = False
                # A convolution of single channels trips this: its strides differ only along an axis of size 1.
                warnings.filterwarnings("ignore", "Grad strides do not match bucket view strides")
        if self.optimizer_step >= self.total_steps and not self.step:
            self.epoch_counter.limit = self.epoch_counter.current

    def on_stage_start(self, stage: sb.Stage, epoch: int) -> None:
        if stage == sb.Stage.TRAIN:
            self.started, self.network.epoch, self._skipped = time.monotonic(), epoch, 0
            self._frozen = [self.network.get_submodule(name) for name in self.hparams.freeze]
            self._masking = [module for module in self.modules.modules() if hasattr(module, "drop_mask_cnt")]
            self.batches.start_at(epoch, self.step)
            if self.splicer and not self.step and self.splicer.is_due(epoch, self.epoch_counter.limit):
                self.splicer.cut(Transcriber(self.network, self.tokenizer))

    def on_fit_batch_start(self, batch: PaddedBatch, should_step: bool) -> None:
        within_step = self.step % self.grad_accumulation_factor
        seed = (stable_hash(self.hparams.seed, self.optimizer_step, parallel.rank()) >> 1) + within_step
        random.seed(seed)
        torch.default_generator.manual_seed(seed)
        if self.device_type == "cuda":
            torch.cuda.manual_seed(seed)
        for module in self._masking:
            # SpeechBrain's light GRUs step through a table of dropout masks, and save no place in it.
            module.drop_mask_cnt = random.randrange(module.N_drop_masks)
        for module in self._frozen:
            hold_statistics(module)

    def optimizers_step(self) -> None:
        """SpeechBrain's step, but with all groups clipped together, and one test for a gradient that is not finite."""
        self.annealing.before_step(self.optimizer, self.optimizer_step, self.total_steps)
        self.scaler.unscale_(self.optimizer)
        limit = self.max_grad_norm if self.max_grad_norm > 0 else torch.inf
        norm = torch.nn.utils.clip_grad_norm_(self.modules.parameters(), limit)
        if self.scaler.is_enabled() or not self.skip_nonfinite_grads or norm.isfinite():
            self.scaler.step(self.optimizer)
        else:
            self._skipped += 1
            if self._skipped > self.nonfinite_patience:
                raise InputError(
                    "training diverged, as the gradient is no longer finite: lower lr, or use fp32"
                )
        self.scaler.update()
        self.optimizer.zero_grad(set_to_none=True)
        self.optimizer_step += 1
        self.bar.update(self.optimizer_step - self.bar.n)
        if self._step_s is None and parallel.is_leader():
            self._estimate_time()

    def _estimate_time(self) -> None:
        self._step_ends.append(time.monotonic())
        self._step_s = seconds_a_step(self._step_ends)
        minutes = (self._step_s or 0) * (self.total_steps - self.optimizer_step) / 60
        if minutes >= 2:
            logger.info(
                "Training will take about %.0f more minutes, without validation and the test.", minutes
            )

    def check_loss_isfinite(self, loss: Tensor) -> None:
        self.nonfinite_count += not loss.isfinite()
        if self.nonfinite_count > self.nonfinite_patience:
            raise InputError("training diverged, as the loss is no longer finite: lower lr")

    def _should_save_intra_epoch_ckpt(self, *arguments: Any) -> bool:
        """A checkpoint does not hold the gradients that have been accumulated."""
        return not self.step % self.grad_accumulation_factor and super()._should_save_intra_epoch_ckpt(
            *arguments
        )

    @staticmethod
    def pooled(errors: ErrorCounts, loss: float) -> tuple[ErrorCounts, float]:
        """A validation's errors and loss over all processes."""
        shares = parallel.everyones((errors, loss * errors.length))
        errors = sum((share[0] for share in shares), ErrorCounts())
        return errors, sum(share[1] for share in shares) / max(errors.length, 1)

    def end_epoch(
        self, epoch: int, train_loss: float, valid_loss: float, errors: ErrorCounts, too_short: int
    ) -> None:
        """Save a checkpoint, and the epoch's row of the log."""
        if self._skipped:
            logger.warning(
                "Steps of epoch %d skipped for a gradient that is not finite: %d", epoch, self._skipped
            )
        stage = self.curriculum.stage(epoch)
        row = {
            "epoch": epoch,
            "stage": "stock" if self.hparams.curriculum == "stock" else stage.name,
            "train_loss": round(train_loss, 4),
            "valid_loss": round(valid_loss, 4),
            "valid_error": round(errors.rate, 2),
            "too_short": sum(parallel.everyones(too_short)),
            "seconds": round(time.monotonic() - self.started, 2),
        }
        self.history.rows.append(row)
        self.bar.set_postfix_str(f"epoch {epoch} ({row['stage']}), validation error {row['valid_error']}%")
        # Only the last stage's may be chosen, or a comparison of orders would compare their first stages.
        last = stage is self.curriculum.stage(self.curriculum.number_of_epochs)
        rank = [errors.errors, round(valid_loss, 4)] if last else None
        self.checkpointer.save_epoch(epoch, rank, self.hparams.checkpoints_averaged)
        if parallel.is_leader():
            with rewriting(self.hparams.output_folder, [LOG]):
                write_table(
                    self.hparams.output_folder / LOG, list(row), (r.values() for r in self.history.rows)
                )
