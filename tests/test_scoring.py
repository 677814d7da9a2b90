import math

import jiwer
from hypothesis import given
from hypothesis import strategies as st

from robustmix import phones
from robustmix.scoring import ErrorCounts, align, count_errors, score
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


def test_leakage_counts_the_interferers_words_above_chance():
    target, other = ["a", "b", "c", "d"], ["w", "x", "y", "a"]
    assert words_from(["a", "x", "y", "d"], other, target, ["k", "l", "m", "n"]) == 2
    assert words_from(["a", "x", "y", "d"], other, target, ["k", "x", "m", "n"]) == 1
    assert words_from(target, other, target, ["k"]) == 0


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
