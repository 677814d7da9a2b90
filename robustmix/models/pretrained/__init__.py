"""Networks of transformers, trained as robustmix's own are."""

from robustmix.models.pretrained.base import Pretrained
from robustmix.models.pretrained.ctc import PretrainedCTC
from robustmix.models.pretrained.whisper import PretrainedWhisper

__all__ = ["Pretrained", "PretrainedCTC", "PretrainedWhisper"]
