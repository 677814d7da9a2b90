"""Making a trained model more robust: its recordings, its teacher, and the check that no harm is done."""

from robustmix.hardening.card import write_card
from robustmix.hardening.harmless import keep_harmless
from robustmix.hardening.preparation import prepare

__all__ = ["keep_harmless", "prepare", "write_card"]
