"""Any speech recogniser behind one call: a list of 16 kHz arrays in, a list of strings out."""

from robustmix.recognizers.loading import load_recognizer
from robustmix.recognizers.model import Model, Recognizer

__all__ = ["Model", "Recognizer", "load_recognizer"]
