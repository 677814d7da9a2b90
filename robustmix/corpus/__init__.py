"""Corpora: one reader a layout, all giving checked `Utterance`s."""

from robustmix.corpus.formats import open_corpus
from robustmix.corpus.manifest import write_manifest
from robustmix.corpus.model import AudioCache, Corpus, Utterance

__all__ = ["AudioCache", "Corpus", "Utterance", "open_corpus", "write_manifest"]
