import json

import numpy as np
import pandas as pd
import pytest
import soundfile

import robustmix
from helpers import RATE, WORDS, loudest, noise, run, say
from robustmix import InputError, audio, text
from robustmix.audiobook import matching, pauses
from robustmix.audiobook.book import read_book
from robustmix.audiobook.matching import Book

PAUSE = np.zeros(RATE, np.float32)


def prose(count, seed):
    rng = np.random.default_rng(seed)
    return ["".join(rng.choice(list("aeiouäkltsnmrvph"), rng.integers(3, 9))) for _ in range(count)]


def misheard(words, rng, share=0.08):
    return "".join(rng.choice(["", "a", "t", " "]) if rng.random() < share else c for c in " ".join(words))


def test_rough_transcripts_get_the_books_words_and_the_rest_is_left_out():
    rng, words = np.random.default_rng(0), prose(20_000, 0)
    read = [words[start : start + 12] for start in [*range(5000, 5600, 12), *range(9000, 9600, 12)]]
    spoken = [prose(15, 1), *read, words[9600:9606] + words[9611:9620], words[9620:9622]]
    matches = Book(words).match([misheard(piece, rng) for piece in spoken])
    assert matches[0].doubt == matching.NOT_FOUND
    assert matches[-2].doubt
    kept = [(words[m.first : m.last], piece) for m, piece in zip(matches, spoken, strict=True) if not m.doubt]
    assert len(kept) >= 93
    assert all(label == piece for label, piece in kept)


def test_a_spoken_heading_that_the_book_lacks_is_not_dropped_from_the_label():
    words = prose(500, 0)
    assert Book(words).match([" ".join(["two", *words[:12]])])[0].doubt == matching.EDGE


def test_gutenbergs_wrapping_and_html_are_not_the_book(tmp_path):
    marks = "Licence\n*** START OF THIS {0} ***\nYksi, KAKSI.\n*** END OF THE {0} ***\nMore"
    (tmp_path / "a.txt").write_text(marks.format("PROJECT GUTENBERG EBOOK X"))
    (tmp_path / "b.xhtml").write_text("<title>T</title><body><p><i>K</i>olme<br/>nelj&auml;</p></body>")
    assert read_book([tmp_path / "a.txt", tmp_path / "b.xhtml"]) == ["yksi", "kaksi", "kolme", "neljä"]


def test_cuts_fall_in_pauses_and_no_piece_is_too_long(tmp_path):
    samples = np.concatenate([PAUSE, noise(3 * RATE), PAUSE, noise(50 * RATE), PAUSE])
    soundfile.write(tmp_path / "long.wav", np.repeat(samples, 2), 2 * RATE)
    spans = pauses.cut(*pauses.loudness(tmp_path / "long.wav"), 0.5, 10)
    assert np.array(spans[0]) / RATE == pytest.approx([0.8, 4.2], abs=0.03)
    assert max(stop - start for start, stop in spans) <= 20 * RATE
    assert sum(stop - start for start, stop in spans[1:]) / RATE == pytest.approx(50.4, abs=0.05)
    whole = audio.read(tmp_path / "long.wav")
    for (start, stop), piece in zip(spans, pauses.pieces(tmp_path / "long.wav", spans), strict=True):
        np.testing.assert_allclose(piece, whole[start:stop], atol=1e-4)


def test_an_mp3_read_in_blocks_or_spans_equals_the_whole(tmp_path):
    audio.write(path := tmp_path / "long.mp3", say(list(WORDS) * 6) + noise(154_400, 0.02))
    whole = audio.read(path)
    np.testing.assert_allclose(np.concatenate(list(audio.stream(path, block_s=1))), whole, atol=1e-5)
    np.testing.assert_allclose(audio.read(path, 100_000, 110_000), whole[100_000:110_000], atol=1e-5)


def sentences(count, seed):
    rng = np.random.default_rng(seed)
    return [[word for _ in range(4) for word in rng.permutation(list(WORDS))] for _ in range(count)]


def make_book(folder, seed):
    """Eight sentences, of which the fourth is not read, after a preamble."""
    folder.mkdir()
    written = sentences(8, seed)
    (folder / "book.txt").write_text("\n".join(" ".join(sentence).capitalize() + "." for sentence in written))
    read = written[:3] + written[4:]
    spoken = [["s", "t"] * 12, *read]
    audio.write(folder / "chapter 1.flac", np.concatenate([part for s in spoken for part in (say(s), PAUSE)]))
    return read


def test_books_add_up_to_a_corpus_with_splits_by_reader(tmp_path):
    read, out = [], tmp_path / "corpus"
    for seed in range(3):
        read += make_book(folder := tmp_path / f"book{seed}", seed)
        options = f"--text {folder}/book.txt --model py:helpers:loudest --speaker r{seed} --sex female"
        assert run(f"audiobook {folder} {options} --out {out}") == 0
    rows = pd.read_csv(out / "manifest.csv")
    assert sorted(rows.wrd) == sorted(" ".join(sentence) for sentence in read)
    assert loudest([u.load() for u in robustmix.open_corpus(out / "manifest.csv").test()]) == list(rows.wrd)
    assert np.allclose(rows.source_stop_s - rows.source_start_s, rows.duration, atol=1e-3)
    assert len(pd.read_csv(out / "dropped.csv")) == 3
    readers = [set(pd.read_csv(out / f"{split}.csv").spk_id) for split in ("train", "valid", "test")]
    assert sorted(reader for split in readers for reader in split) == ["r0", "r1", "r2"]


def test_numerals_are_heard_in_the_language_of_the_corpus(tmp_path):
    def finnish(arrays):
        return [heard.replace("aa", "8").replace("iy", "9") for heard in loudest(arrays)]

    def spelled(written):
        return written.lower().replace("aa", "kahdeksan").replace("iy", "yhdeksän")

    read = []
    for seed, language in enumerate(["fi", None]):
        read += make_book(folder := tmp_path / f"book{seed}", seed)
        (book := folder / "book.txt").write_text(spelled(book.read_text()), encoding="utf-8")
        summary = robustmix.build_corpus(folder, book, finnish, tmp_path / "corpus", language=language)
    assert sorted(pd.read_csv(summary.manifest).wrd) == sorted(spelled(" ".join(words)) for words in read)


def test_another_book_does_not_undo_corrected_labels(tmp_path):
    def add(seed):
        make_book(folder := tmp_path / f"book{seed}", seed)
        return robustmix.build_corpus(folder, folder / "book.txt", loudest, tmp_path / "corpus").manifest

    manifest = add(0)
    manifest.write_text(edited := manifest.read_text().replace(" aa", " corrected"))
    with pytest.raises(InputError, match="has been edited"):
        add(1)
    assert manifest.read_text() == edited


def test_the_wrong_book_gives_no_corpus_and_transcripts_are_not_made_twice(tmp_path):
    make_book(tmp_path / "book", 0)
    calls = []

    def counting(arrays):
        calls.append(len(arrays))
        return loudest(arrays)

    for content, message in (("", "holds no text"), (" ".join(prose(3000, 0)), "is it the right book")):
        (tmp_path / "wrong.txt").write_text(content)
        with pytest.raises(InputError, match=message):
            robustmix.build_corpus(tmp_path / "book", tmp_path / "wrong.txt", counting, tmp_path / "out")
    assert not (tmp_path / "out" / "manifest.csv").exists()
    (cache,) = tmp_path.glob("out/transcripts/*")
    cache.write_bytes(cache.read_bytes()[:-10])
    assert (
        robustmix.build_corpus(
            tmp_path / "book", tmp_path / "book" / "book.txt", counting, tmp_path / "out"
        ).pieces
        == 7
    )
    assert calls == [8, 7, 1]  # A function shows by a replay that it is the same.


def test_a_minute_of_audio_is_not_stretched_over_five_words(tmp_path):
    audio.write(tmp_path / "long.wav", np.concatenate([noise(15 * RATE), PAUSE] * 4))
    (tmp_path / "book.txt").write_text(five := "these five written words here")
    with pytest.raises(InputError, match="only 0% of the speech"):
        robustmix.build_corpus(
            tmp_path / "long.wav", tmp_path / "book.txt", lambda a: [five] * len(a), tmp_path / "out"
        )


def test_transcribing_a_long_file_gives_every_word_with_times(tmp_path, capsys):
    read = make_book(tmp_path / "book", 0)
    assert run(f"transcribe py:helpers:loudest {tmp_path}/book --format jsonl") == 0
    passages = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert " ".join(p["text"] for p in passages).endswith(" ".join(word for s in read for word in s))
    assert all(0 < p["stop_s"] - p["start_s"] <= 20 for p in passages)


def test_kivis_novel(data):
    words = read_book([data / "books" / "seitseman_veljesta.txt"])
    (found,) = Book(words).match(
        [text.clean("Jukolan talo etelaisessa Hämeessa seiso erään mäen pohjoisella rinteellä")]
    )
    assert " ".join(words[found.first : found.first + 4]) == "jukolan talo eteläisessä hämeessä"


def test_html_markup_inside_a_word_does_not_break_it(tmp_path):
    paragraphs = [
        '<img src="w.jpg" alt="W">hen a man',
        "T<small>HERE</small> was the 4<sup>th</sup>",
        '</p><div><img alt="“T"/></div><p>\nHE mill<span class="pagenum"><a>[12]</a></span>er',
        '<img alt="A">man saw<a class="fnanchor">[1]</a> <img alt="A wheel"> it<style>p {}</style>',
        '<img alt="T">The end',
    ]
    (tmp_path / "b.html").write_text("".join(f"<p>{p}</p>" for p in paragraphs), encoding="utf-8")
    assert (
        " ".join(read_book([tmp_path / "b.html"]))
        == "when a man there was the 4th the miller a man saw it the end"
    )
