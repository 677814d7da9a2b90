"""Features, encoders and heads, and networks made of them. Padding never changes what they give."""

from robustmix.models.assembled import Assembled
from robustmix.models.conformer import ConformerEncoder
from robustmix.models.features import Features, SpecAugment
from robustmix.models.layers import Dense
from robustmix.models.network import Network, ctc_head
from robustmix.models.parts import Part
from robustmix.models.ready_made import CRDNN, LAS, DeepSpeech2
from robustmix.models.recurrent import RecurrentEncoder
from robustmix.models.speller import Speller

__all__ = [
    "CRDNN",
    "LAS",
    "Assembled",
    "ConformerEncoder",
    "DeepSpeech2",
    "Dense",
    "Features",
    "Network",
    "Part",
    "RecurrentEncoder",
    "SpecAugment",
    "Speller",
    "ctc_head",
]
