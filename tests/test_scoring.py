import math

import jiwer
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robustmix import phones, text
from robustmix.scoring import ErrorCounts, Resampler, align, count_errors, score
from robustmix.scoring.intervals import crossing
from robustmix.scoring.leakage import words_from

sentences = st.lists(st.sampled_from(["a", "b", "ab", "ö", "cat"]), max_size=12).map(" ".join)


@given(st.lists(st.tuples(sentences.filter(bool), sentences), min_size=1, max_size=5))
def test_counts_equal_jiwers(pairs):
    references, hypotheses = map(list, zip(*pairs, strict=True))
    for unit, process in (("word", jiwer.process_words), ("char", jiwer.process_characters)):
        theirs = process(references, hypotheses)
        length = theirs.hits + theirs.substitutions + theirs.deletions
        expected = ErrorCounts(theirs.substitutions, theirs.deletions, theirs.insertions, length)
        assert score(references, hypotheses, unit) == expected


@given(sentences, sentences)
def test_an_alignment_holds_both_sentences_and_the_counted_errors(reference, hypothesis):
    steps = align(reference.split(), hypothesis.split())
    assert [" ".join(step[side] for step in steps if step[side]) for side in (1, 2)] == [
        reference,
        hypothesis,
    ]
    assert (
        sum(step[0] != "equal" for step in steps)
        == count_errors(reference.split(), hypothesis.split()).errors
    )


def test_empty_sentences_are_pooled():
    assert score(["", "", "a"], ["", "a b", ""]) == ErrorCounts(0, 1, 2, 1)
    assert math.isnan(ErrorCounts().rate)


def coverage(speakers, mean, runs, seed=0):
    """How often the interval holds the truth, for speakers who differ in skill and in how much they say."""
    rng, resampler = np.random.default_rng(seed), Resampler(speakers)
    covered = 0
    for _ in range(runs):
        lengths = rng.integers(50, 400, speakers)
        errors = rng.binomial(lengths, rng.beta(3, 3 * (1 - mean) / mean, speakers))
        estimate = resampler.estimate(resampler.rates(errors, lengths))
        covered += estimate.low <= 100 * mean <= estimate.high
    return 100 * covered / runs


@pytest.mark.parametrize("mean", [0.05, 0.2, 0.5])
def test_intervals_cover_the_truth(mean):
    assert 93 <= coverage(40, mean, 2000) <= 97
    assert coverage(10, mean, 2000) >= 90


def test_one_speaker_has_no_interval():
    estimate = Resampler(1).estimate(Resampler(1).rates([1], [4]))
    assert estimate.value == 25
    assert math.isnan(estimate.low)


def test_a_crossing_is_interpolated_and_never_extrapolated():
    curves = np.array([[80, 40, 90, 60], [20, 20, 70, 20], [10, 10, 60, 55]], float)
    assert crossing([0, 6, 12], curves, 50).tolist() == [3, -math.inf, math.inf, math.inf]


def test_leakage_counts_the_interferers_words_above_chance():
    target, other = ["a", "b", "c", "d"], ["w", "x", "y", "a"]
    assert words_from(["a", "x", "y", "d"], other, target, ["k", "l", "m", "n"]) == 2
    assert words_from(["a", "x", "y", "d"], other, target, ["k", "x", "m", "n"]) == 1
    assert words_from(target, other, target, ["k"]) == 0


@pytest.mark.parametrize(
    ("reference", "hypothesis"),
    [
        ("TWENTY FIVE MEN", "25 men."),
        ("25 men", "Twenty-five men!"),
        ("IN NINETEEN OH FIVE", "In 1905,"),
        ("one thousand nine hundred and five", "1905"),
        ("in 1905", "in one thousand nine hundred five"),
        ("FOUR TWO OH ONE", "4201"),
        ("a hundred and twelve thousand", "112,000"),
        ("MISTER SMITH'S TWENTY FIRST", "Mr. Smith’s 21st"),
        ("five dollars and fifty cents", "$5.50"),
        ("three point one four per cent", "3.14%"),
        ("the nineteen sixties", "the 1960s"),
        ("at seven thirty", "at 7:30"),
        ("two point five million dollars or fifty cents", "$2.5 million or $0.50"),
        ("[noise] it's r and d <unk> of the nineteen twenties", "It´s R&D of the 1920's"),
    ],
)
def test_spelling_of_numbers_case_and_punctuation_is_no_error(reference, hypothesis):
    assert text.normalise_against(hypothesis, reference) == text.normalise(reference)


def test_a_wrong_number_is_still_wrong():
    assert text.normalise_against("26 men", "twenty five men") == "twenty six men"


def test_other_languages_keep_their_letters():
    assert (
        text.normalise("»Seitsema\u0308n VELJESTÄ», vaa'an 25.", "fi")
        == "seitsemän veljestä vaa'an kaksikymmentäviisi"
    )
    assert text.normalise("10 000 ja 3,5 %", "fi") == "kymmenentuhatta ja kolme pilkku viisi prosenttia"
    assert text.normalise("1234567", "am") == "1234567"
    assert text.normalise("नमस्ते। Straße 7", None) == "नमस्ते straße 7"


@given(st.text(max_size=30), st.sampled_from(["en", "fi", None]))
def test_any_text_normalises_to_plain_words(anything, language):
    normalised = text.normalise(anything, language)
    assert normalised == " ".join(normalised.split())
    assert text.normalise_against(anything, anything, language) == normalised


def test_timits_61_phones_fold_to_39():
    timit = (
        "aa ae ah ao aw ax ax-h axr ay b bcl ch d dcl dh dx eh el em en eng epi er ey f g gcl h# hh hv ih ix iy "
        "jh k kcl l m n ng nx ow oy p pau pcl q r s sh t tcl th uh uw ux v w y z zh"
    )
    assert (len(timit.split()), len(set(phones.fold(timit.split())))) == (61, 39)
    spoken = ["h#", "bcl", "b", "q", "AO1", "aa", "pau"]
    assert phones.fold(spoken) == ["sil", "sil", "b", "aa", "aa", "sil"]
    assert phones.fold(spoken, "merged") == ["sil", "b", "aa", "aa", "sil"]
    assert phones.fold(spoken, "dropped") == ["b", "aa", "aa"]
