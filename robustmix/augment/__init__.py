"""Transforms. With ranges they augment training; pinned to one level they are test conditions."""

from robustmix.augment.channel import BandLimit, Clipping, Colouring, Telephone
from robustmix.augment.clip import Chain, Clip, Maybe, OneOf, Transform
from robustmix.augment.codecs import Codec
from robustmix.augment.curriculum import Curriculum, Stage
from robustmix.augment.mixing import AddBabble, AddNoise, AddTalker, OverlayPhones, mix
from robustmix.augment.no_speech import NoSpeech
from robustmix.augment.noise import NoiseFolder
from robustmix.augment.packets import PacketLoss
from robustmix.augment.policy import Policy, Step
from robustmix.augment.rooms import Reverb
from robustmix.augment.speed import Speed
from robustmix.augment.talkers import Talkers
from robustmix.augment.voice import VTLP, SpectralShift

__all__ = [
    "VTLP",
    "AddBabble",
    "AddNoise",
    "AddTalker",
    "BandLimit",
    "Chain",
    "Clip",
    "Clipping",
    "Codec",
    "Colouring",
    "Curriculum",
    "Maybe",
    "NoSpeech",
    "NoiseFolder",
    "OneOf",
    "OverlayPhones",
    "PacketLoss",
    "Policy",
    "Reverb",
    "SpectralShift",
    "Speed",
    "Stage",
    "Step",
    "Talkers",
    "Telephone",
    "Transform",
    "mix",
]
