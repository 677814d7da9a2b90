import itertools
import math
import random

import pytest
import torch

from robustmix import InputError
from robustmix.decoding.arpa import read_arpa
from robustmix.decoding.backoff import Backoff
from robustmix.decoding.ngram import NgramSearch

PIECES = ["<blank>", "<unk>", "▁the", "▁cat"]


def arpa(path, unigrams, bigrams):
    unigrams = {"<unk>": -9, "<s>": -99, "</s>": -1} | unigrams
    lines = ["\\data\\", f"ngram 1={len(unigrams)}", f"ngram 2={len(bigrams)}", "", "\\1-grams:"]
    lines += [f"{score}\t{word}\t-0.1" for word, score in unigrams.items()]
    lines += ["", "\\2-grams:", *(f"{score}\t{words}" for words, score in bigrams.items()), "", "\\end\\", ""]
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def scored(path, sentence):
    model = Backoff(read_arpa(path), "lm")
    total, state = 0, model.start
    for word in [*sentence.split(" "), "</s>"]:
        score, state = model.after(state, word)
        total += score
    return pytest.approx(total, abs=1e-4)


def by_definition(path, sentence):
    """Katz's recursion, over the file's own lines."""
    rows = [line.split("\t") for line in path.read_text().splitlines() if "\t" in line]
    scores = {tuple(row[1].split()): float(row[0]) for row in rows}
    backoffs = {tuple(row[1].split()): float(row[2]) for row in rows if row[2:]}

    def last(gram):
        return scores[gram] if gram in scores else backoffs.get(gram[:-1], 0) + last(gram[1:])

    words = tuple(word if (word,) in scores else "<unk>" for word in ["<s>", *sentence.split(), "</s>"])
    return sum(last(words[:stop]) for stop in range(2, len(words) + 1))


@pytest.mark.parametrize("seed", range(40))
def test_a_pruned_model_of_any_order_scores_as_defined(seed, tmp_path):
    rng, words = random.Random(seed), ["<s>", "</s>", "<unk>", "a", "b", "c"]
    orders = [[(word,) for word in words]]
    for _ in range(seed % 5):
        orders.append([(*gram, word) for gram in orders[-1] for word in words[1:] if rng.random() < 0.4])
    if seed % 2:
        orders[1:] = [[gram for gram in grams if rng.random() < 0.7] for grams in orders[1:]]
    lines = ["\\data\\", *(f"ngram {order}={len(grams)}" for order, grams in enumerate(orders, 1))]
    for order, grams in enumerate(orders, 1):
        lines += ["", f"\\{order}-grams:"]
        for gram in rng.sample(grams, len(grams)):
            backoff = f"\t{rng.uniform(-1, 0.5):.2f}" * (order < len(orders) and rng.random() < 0.6)
            lines.append(f"{rng.uniform(-4, 0):.2f}\t{' '.join(gram)}{backoff}")
    (path := tmp_path / "lm.arpa").write_text("\n".join([*lines, "", "\\end\\"]))
    for length in range(1, 15):
        sentence = " ".join(rng.choices("abcz", k=length))
        assert by_definition(path, sentence) == scored(path, sentence)


def test_histories_that_predict_alike_share_a_state(tmp_path):
    path = arpa(tmp_path / "lm.arpa", {"the": -1, "a": -1, "cat": -2}, {"the cat": -0.2})
    model = Backoff(read_arpa(path), "lm")
    the, a = (model.after(model.start, word)[1] for word in ("the", "a"))
    assert the != a
    assert model.after(the, "cat")[1] == model.after(a, "cat")[1]


def test_words_that_differ_in_case_keep_their_own_probabilities(tmp_path):
    words = {"The": -5, "the": -0.5, "cat": -2, "PARIS": -7, "Paris": -3}
    path = arpa(tmp_path / "lm.arpa", words, {"The cat": -4, "the cat": -0.2, "the Paris": -0.7})
    assert scored(path, "the cat") == -1.9
    assert scored(path, "the paris paris") == by_definition(path, "the Paris Paris")
    assert NgramSearch(read_arpa(path), PIECES)([([3], 0.0), ([2], 0.0)]) == "the"


@pytest.mark.parametrize("space", ["\u00a0", "\u3000", "\u2028", "\x85"])
def test_only_ascii_spaces_part_words(space, tmp_path):
    word = f"10{space}000"
    path = arpa(tmp_path / "lm.arpa", {word: -2, "cat": -1}, {f"{word} cat": -0.3})
    assert scored(path, f"{word} cat") == -3.5
    assert word in NgramSearch(read_arpa(path), PIECES).words


@pytest.mark.parametrize("seed", range(25))
def test_the_search_finds_what_a_sum_over_all_paths_finds(seed, tmp_path):
    torch.manual_seed(seed)
    pieces, words = ["<blank>", "▁a", "b", "▁"], {"a": -1, "ab": -1.3, "b": -1.5, "abb": -1.1, "bb": -2}
    path = arpa(tmp_path / "lm.arpa", words, {"a ab": -0.2, "<s> abb": -0.3, "b </s>": -0.1})
    log_probs = (2 * torch.randn(5, 4)).log_softmax(1)
    heard = {}
    for tokens in itertools.product(range(4), repeat=5):
        letters = "".join(pieces[token] for token, _ in itertools.groupby(tokens) if token)
        said = " ".join(letters.replace("▁", " ").split())
        heard[said] = heard.get(said, 0) + math.exp(log_probs[range(5), tokens].sum())

    def total(said):
        unknown = sum(word not in words for word in said.split())
        prior = math.log(10) * (by_definition(path, said) - 10 * unknown)
        return math.log(heard[said]) + 0.7 * prior + 1.5 * len(said.split())

    assert NgramSearch(read_arpa(path), pieces, 0.7, 1.5)(log_probs) == max(heard, key=total)


def test_phones_come_out_as_the_model_spells_them(tmp_path):
    phones = ["S", "a:", "@", "h#", "ʃ", "ax-h", "E", "e"]
    path = arpa(tmp_path / "lm.arpa", dict.fromkeys(phones, -1), {"S a:": -0.5})
    search = NgramSearch(read_arpa(path, phones), ["<blank>", "<unk>", *(f"▁{phone}" for phone in phones)])
    assert set(phones) <= search.words.keys()
    assert search((30 * torch.eye(10)[2:]).log_softmax(1)) == " ".join(phones)
    assert search([(list(range(2, 10)), 0.0)]) == " ".join(phones)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("-2\tcat", "often\tcat", "1-gram that is not"),
        ("-0.2\tthe cat", "often\tthe cat", "2-gram that is not .*often"),
        ("-0.2\tthe cat", "0.2\tthe cat", "2-gram that is not"),
        ("-0.2\tthe cat", "nan\tthe cat", "2-gram that is not"),
        ("the cat", "the", "2-gram that is not"),
        ("the cat", "the cat 0 0", "2-gram that is not"),
        ("the cat", "the dog", "no 1-gram for 'dog'"),
        ("2=1", "2=2", "counts 2 2-grams, but has 1"),
        ("\\end\\", "", "cut short"),
        ("\\data\\", "iARPA\n\\data\\", "compile-lm"),
        ("-2\tcat", "-2,5\tcat", "-2,5 cat"),
        ("<s>", "start", "lacks the word <s>"),
    ],
)
def test_a_broken_model_is_refused(old, new, said, tmp_path):
    path = arpa(tmp_path / "lm.arpa", {"the": -1, "cat": -2}, {"the cat": -0.2})
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"lm.arpa .*{said}"):
        Backoff(read_arpa(path), path.name)


def test_a_binary_model_is_refused_with_what_to_give(tmp_path):
    (tmp_path / "lm.bin").write_bytes(b"mmap lm\n\0\0\0\x80?")
    with pytest.raises(InputError, match=r"lm\.bin .*give an ARPA file"):
        read_arpa(tmp_path / "lm.bin")


def test_a_model_without_unk_gives_other_words_next_to_no_chance(tmp_path):
    path = arpa(tmp_path / "lm.arpa", {"cat": -2}, {"cat cat": -1})
    path.write_text(path.read_text().replace("<unk>", "dog"))
    assert scored(path, "emu") == -101.1


def test_prose_that_quotes_the_marks_is_skipped(tmp_path):
    path = arpa(tmp_path / "lm.arpa", {"the": -0.5, "cat": -2}, {"the cat": -0.2})
    path.write_text(
        "It starts at \\data\\\n\\1-grams:\nscore word\nand stops at \\end\\\n\n" + path.read_text()
    )
    assert scored(path, "the cat") == -1.9


def test_an4s_own_model_is_read(data):
    assert scored(data / "an4" / "etc" / "an4.lm", "rubout g") == 3 * -2.0253


@pytest.mark.parametrize(
    ("old", "new"),
    [("\n", "\n  "), ("2=1", "2=01"), ("ngram 1", "# counts\nngram 1"), ("the <unk>", "the <UNK>")],
)
def test_layout_changes_no_score(old, new, tmp_path):
    path = arpa(tmp_path / "lm.arpa", {"the": -0.5}, {"the <unk>": -0.2})
    path.write_text(path.read_text().replace(old, new))
    assert scored(path, "the emu") == -1.9
