"""Training with SpeechBrain, and the parts that plug into other SpeechBrain recipes."""

from robustmix.training.plug_in import AugmentBatch, AugmentItem, SharedEpochCounter

__all__ = ["AugmentBatch", "AugmentItem", "SharedEpochCounter"]
