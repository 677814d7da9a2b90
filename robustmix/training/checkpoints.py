"""Checkpoints that a kill cannot leave half written."""

import logging
import re
import shutil
import time
from pathlib import Path
from typing import Any

from speechbrain.utils.checkpoints import Checkpoint, Checkpointer, average_checkpoints

from robustmix import parallel
from robustmix.errors import InputError, first_line


class WholeCheckpointer(Checkpointer):
    """Writes aside and then renames. The stock one writes the file that marks a checkpoint first."""

    checkpoints_dir: Path

    def save_checkpoint(
        self,
        meta: Any = None,
        end_of_epoch: bool = True,
        name: str | None = None,
        verbosity: int = logging.INFO,
    ) -> None:
        final = self.checkpoints_dir
        self.checkpoints_dir = final / "partial"
        try:
            if parallel.is_leader():
                shutil.rmtree(self.checkpoints_dir, ignore_errors=True)
            name = f"epoch-{meta['epoch']}" if end_of_epoch else f"during-{time.time_ns()}"
            if saved := super().save_checkpoint(meta, end_of_epoch, name, verbosity):
                saved.path.rename(final / saved.path.name)
                self.checkpoints_dir.rmdir()
        except RuntimeError as error:
            # This is how torch.save reports a full disk.
            raise OSError(
                f"cannot write a checkpoint in {final}; is the disk full? ({first_line(error)})"
            ) from None
        finally:
            self.checkpoints_dir = final
        parallel.everyones(None)

    def list_checkpoints(self) -> list[Checkpoint]:
        """A copy that the user keeps here is neither resumed from, averaged nor deleted."""
        return [
            c for c in super().list_checkpoints() if re.fullmatch(r"CKPT\+(epoch|during)-\d+", c.path.name)
        ]

    def save_epoch(self, epoch: int, rank: list[float] | None, kept: int) -> None:
        """Keep the latest checkpoint, and the `kept` of lowest `rank`. One without a rank cannot be chosen."""
        self.save_checkpoint({"epoch": epoch} | ({"rank": [*rank, -epoch]} if rank else {}))
        self._keep_latest_and_best(kept)

    def _keep_latest_and_best(self, count: int) -> None:
        if not parallel.is_leader():
            return
        kept = {checkpoint.path for checkpoint in (self.find_checkpoint(), *self.best(count))}
        for checkpoint in self.list_checkpoints():
            if checkpoint.path not in kept:
                shutil.rmtree(checkpoint.path.replace(self.checkpoints_dir / "partial"))

    def best(self, count: int) -> list[Checkpoint]:
        """Those with the fewest validation errors, then the lowest loss."""
        ranked = [checkpoint for checkpoint in self.list_checkpoints() if "rank" in checkpoint.meta]
        return sorted(ranked, key=lambda checkpoint: checkpoint.meta["rank"])[:count]

    def load_average(self, count: int) -> list[int]:
        """Give the model the mean of the best checkpoints' weights, or else the latest's, and return their epochs."""
        best = self.best(count) or [c for c in self.find_checkpoints() if "epoch" in c.meta][:1]
        if not best:
            raise InputError(f"{self.checkpoints_dir.parent} holds no trained epoch to test: train first")
        self.recoverables["model"].load_state_dict(average_checkpoints(best, "model"))
        return sorted(checkpoint.meta["epoch"] for checkpoint in best)
