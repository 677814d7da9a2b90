import itertools
import math
import sys

import pytest
import torch

from robustmix import InputError
from robustmix.decoding.ngram import NgramSearch, read_arpa

PIECES = ["<blank>", "<unk>", "▁the", "▁cat"]


@pytest.fixture
def kenlm():
    return pytest.importorskip("kenlm", reason="needs the lm extra")


def arpa(path, unigrams, bigrams):
    unigrams = {"<unk>": -9, "<s>": -99, "</s>": -1} | unigrams
    lines = ["\\data\\", f"ngram 1={len(unigrams)}", f"ngram 2={len(bigrams)}", "", "\\1-grams:"]
    lines += [f"{score}\t{word}\t-0.1" for word, score in unigrams.items()]
    lines += ["", "\\2-grams:", *(f"{score}\t{words}" for words, score in bigrams.items()), "", "\\end\\", ""]
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def as_read(kenlm, path):
    path.with_suffix(".read").write_text(read_arpa(path), encoding="utf-8")
    return kenlm.Model(str(path.with_suffix(".read")))


def test_words_that_differ_in_case_keep_their_own_probabilities(kenlm, tmp_path):
    words = {"The": -5, "the": -0.5, "cat": -2, "PARIS": -7, "Paris": -3}
    path = arpa(tmp_path / "lm.arpa", words, {"The cat": -4, "the cat": -0.2, "the Paris": -0.7})
    ours, theirs = as_read(kenlm, path), kenlm.Model(str(path))
    assert ours.score("the cat") == theirs.score("the cat") == pytest.approx(-1.9)
    assert ours.score("the paris paris") == theirs.score("the Paris Paris")
    assert NgramSearch(read_arpa(path), PIECES)([([3], 0.0), ([2], 0.0)]) == "the"


@pytest.mark.parametrize("space", ["\u00a0", "\u3000", "\u2028", "\x85"])
def test_only_ascii_spaces_part_words(kenlm, space, tmp_path):
    word = f"10{space}000"
    path = arpa(tmp_path / "lm.arpa", {word: -2, "cat": -1}, {f"{word} cat": -0.3})
    assert as_read(kenlm, path).score(f"{word} cat") == kenlm.Model(str(path)).score(f"{word} cat") > -4
    assert word in NgramSearch(read_arpa(path), PIECES).words


@pytest.mark.parametrize("seed", range(25))
def test_the_search_finds_what_a_sum_over_all_paths_finds(kenlm, seed, tmp_path):
    torch.manual_seed(seed)
    pieces, words = ["<blank>", "▁a", "b", "▁"], {"a": -1, "ab": -1.3, "b": -1.5, "abb": -1.1, "bb": -2}
    path = arpa(tmp_path / "lm.arpa", words, {"a ab": -0.2, "<s> abb": -0.3, "b </s>": -0.1})
    log_probs, theirs = (2 * torch.randn(5, 4)).log_softmax(1), kenlm.Model(str(path))
    heard = {}
    for tokens in itertools.product(range(4), repeat=5):
        letters = "".join(pieces[token] for token, _ in itertools.groupby(tokens) if token)
        said = " ".join(letters.replace("▁", " ").split())
        heard[said] = heard.get(said, 0) + math.exp(log_probs[range(5), tokens].sum())

    def total(said):
        unknown = sum(word not in words for word in said.split())
        prior = math.log(10) * (theirs.score(said) - 10 * unknown)
        return math.log(heard[said]) + 0.7 * prior + 1.5 * len(said.split())

    assert NgramSearch(read_arpa(path), pieces, 0.7, 1.5)(log_probs) == max(heard, key=total)


def test_phones_come_out_as_the_model_spells_them(kenlm, tmp_path):
    phones = ["S", "a:", "@", "h#", "ʃ", "ax-h", "E", "e"]
    path = arpa(tmp_path / "lm.arpa", dict.fromkeys(phones, -1), {"S a:": -0.5})
    search = NgramSearch(read_arpa(path, phones), ["<blank>", "<unk>", *(f"▁{phone}" for phone in phones)])
    assert set(phones) <= search.words.keys()
    assert search((30 * torch.eye(10)[2:]).log_softmax(1)) == " ".join(phones)
    assert search([(list(range(2, 10)), 0.0)]) == " ".join(phones)


def test_kenlm_loads_in_silence(kenlm, tmp_path, capfd):
    NgramSearch(read_arpa(arpa(tmp_path / "lm.arpa", {"cat": -1}, {"cat cat": -1})), PIECES)
    assert not {"Reading", "binary"} & set(capfd.readouterr().err.split())


def test_a_broken_unigram_is_refused(tmp_path):
    with pytest.raises(InputError, match="1-gram"):
        read_arpa(arpa(tmp_path / "lm.arpa", {"cat": "often"}, {}))


@pytest.mark.parametrize(
    ("python", "said"), [((3, 12, 9), "extra: pip"), ((3, 13, 0), "on Python 3.11 or 3.12")]
)
def test_the_message_for_a_missing_extra_is_true_of_this_python(python, said, monkeypatch):
    monkeypatch.setitem(sys.modules, "kenlm", None)
    monkeypatch.setattr(sys, "version_info", python)
    with pytest.raises(InputError, match=said):
        NgramSearch("", PIECES)
