"""Make an audiobook from a corpus with known text, build a corpus from it, and check the labels.

    python scripts/measure_audiobook.py LibriSpeech hf:facebook/wav2vec2-base-960h OUT --chapters 10
    python scripts/measure_audiobook.py commonvoice_fi hf:openai/whisper-small OUT --novel seitseman_veljesta.txt

Each chapter gets a preamble that the book lacks; the book gets unread paragraphs and a skipped sentence.
Which words a piece holds is model-labelled: wav2vec2 aligns each source utterance with its true text.
"""

import argparse
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers
from torchaudio.functional import forced_align, merge_tokens

import robustmix
from robustmix import audio, text
from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.corpus import Utterance
from robustmix.corpus.splits import by_voice
from robustmix.files import read_json, read_text, write_json, write_text
from robustmix.scoring import score

ALIGNER = "facebook/wav2vec2-base-960h"


class WordTimes:
    def __init__(self) -> None:
        self.processor = transformers.AutoProcessor.from_pretrained(ALIGNER)
        self.network = transformers.AutoModelForCTC.from_pretrained(ALIGNER, dtype=torch.bfloat16)

    @torch.inference_mode()
    def __call__(self, samples: Samples, words: list[str]) -> list[float]:
        """The middle of each word, in seconds. Accents are dropped, since the aligner knows A to Z only."""
        inputs = self.processor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt").to(torch.bfloat16)
        log_probs = self.network(**inputs).logits.float().log_softmax(2)
        vocabulary = self.processor.tokenizer.get_vocab()
        spelled = [unicodedata.normalize("NFD", word.upper()) for word in words]
        tokens = [[vocabulary[c] for c in word if c in vocabulary] or [vocabulary["A"]] for word in spelled]
        path, scores = forced_align(log_probs, torch.tensor([[t for word in tokens for t in word]]))
        frames = iter(span.start for span in merge_tokens(path[0], scores[0]))
        return [0.02 * float(np.median([next(frames) for _ in word])) for word in tokens]


def make_audiobook(chapters: list[list[Utterance]], filler: list[str], folder: Path) -> None:
    """A chapter's first utterance is its preamble."""
    times, book, spoken = WordTimes(), filler[: len(filler) // 2], {}
    unread = iter(filler[len(filler) // 2 :])
    for number, utterances in enumerate(chapters):
        arrays, found = [utterance.load() for utterance in utterances], []
        starts_s = np.cumsum([0, *map(len, arrays)]) / SAMPLE_RATE
        for index, (utterance, samples) in enumerate(zip(utterances, arrays, strict=True)):
            words = text.clean(utterance.text).split()
            found += [
                [starts_s[index] + t, w, index > 0] for t, w in zip(times(samples, words), words, strict=True)
            ]
            if index % 10 == 3:
                book += [next(unread), next(unread)]
            if index == 5:
                words[len(words) // 2 : len(words) // 2] = next(unread).split()[:8]
            book += [" ".join(words)] * (index > 0)
        audio.write(folder / f"chapter{number:02d}.mp3", np.concatenate(arrays))
        spoken[f"chapter{number:02d}.mp3"] = found
    write_text(folder / "book.txt", "\n\n".join([*book, *unread]))
    write_json(folder / "spoken.json", spoken)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "model", "out"):
        parser.add_argument(name)
    parser.add_argument("--chapters", type=int, default=1, help="one a speaker; 1 joins the whole corpus")
    parser.add_argument("--novel", type=Path, help="the text that surrounds what is read")
    parser.add_argument("--precision")
    arguments = parser.parse_args()
    corpus, out = robustmix.open_corpus(arguments.data), Path(arguments.out)
    speakers = list(by_voice(corpus.test()).values())
    if not (out / "book" / "spoken.json").exists():
        filler = [utterance.text for speaker in speakers[arguments.chapters :] for utterance in speaker]
        if arguments.novel:
            filler = [part for part in read_text(arguments.novel).split("\n\n") if len(part) > 100][5:-60]
        make_audiobook(
            speakers[: arguments.chapters] if arguments.chapters > 1 else [corpus.test()],
            filler,
            out / "book",
        )

    options = {"language": corpus.language, "precision": arguments.precision}
    print(
        robustmix.build_corpus(
            out / "book", out / "book" / "book.txt", arguments.model, out / "corpus", **options
        )
    )
    spoken, pieces = read_json(out / "book" / "spoken.json"), pd.read_csv(out / "corpus" / "manifest.csv")
    said = [
        " ".join(
            word
            for at_s, word, _ in spoken[Path(p.source).name]
            if p.source_start_s <= at_s < p.source_stop_s
        )
        for p in pieces.itertuples()
    ]
    for truth, label in zip(said, pieces.wrd, strict=True):
        if truth != label:
            print(f"said:  {truth}\nlabel: {label}")
    errors, in_book = score(said, pieces.wrd), sum(read for words in spoken.values() for *_, read in words)
    print(
        f"{100 * errors.length / in_book:.1f}% of {in_book} words read are kept; label WER {errors.rate:.2f}%"
    )


if __name__ == "__main__":
    main()
