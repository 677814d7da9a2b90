"""Text in two forms: as spoken, to train on and to label with, and as scored, which forgives more."""

from robustmix.text.languages import language_code
from robustmix.text.letters import clean
from robustmix.text.normaliser import Normaliser, NormaliserLike, load_normaliser
from robustmix.text.spoken import normalise

__all__ = ["Normaliser", "NormaliserLike", "clean", "language_code", "load_normaliser", "normalise"]
