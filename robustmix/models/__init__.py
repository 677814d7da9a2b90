"""The networks. Padding never changes what they give for an utterance."""

from robustmix.models.crdnn import CRDNN
from robustmix.models.deepspeech2 import DeepSpeech2
from robustmix.models.las import LAS
from robustmix.models.network import Network

__all__ = ["CRDNN", "LAS", "DeepSpeech2", "Network"]
