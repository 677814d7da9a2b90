"""Training with SpeechBrain, and the parts that plug into other SpeechBrain recipes."""

from robustmix.training.datasets import augment_dataset
from robustmix.training.muon import Muon
from robustmix.training.plug_in import AugmentBatch, AugmentItem, SharedEpochCounter
from robustmix.training.schedules import WarmCosine

__all__ = ["AugmentBatch", "AugmentItem", "Muon", "SharedEpochCounter", "WarmCosine", "augment_dataset"]
