import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import noise
from robustmix import InputError
from robustmix.recognizers.foreign import Fed, are_whole_units, own_code, pieces


@given(st.integers(1, 5000), st.integers(40, 900), st.integers(0, 9))
def test_pieces_hold_every_sample_once_and_none_is_too_long_or_a_scrap(length, longest, seed):
    samples = noise(length, seed=seed)
    cut = list(pieces(samples, longest, 100))
    assert np.array_equal(np.concatenate(cut), samples)
    assert all(min(longest // 4, length) <= len(piece) <= longest for piece in cut)


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("ar", "arb"),
        ("Swahili", "swh"),
        ("zh", "cmn-script_simplified"),
        ("pt", "pt-BR"),
        ("pt_PT", "pt-PT"),
        ("he", "iw"),
    ],
)
def test_a_language_finds_a_models_own_code(language, code):
    codes = ["auto", "arb", "arz", "swh", "yue", "cmn-script_simplified", "pt-BR", "pt-PT", "iw"]
    assert own_code("m", language, codes) == code


def test_a_choice_of_dialects_is_left_to_the_user():
    codes = ["cak-dialect_central", "cak-dialect_yepocapa"]
    with pytest.raises(InputError, match="give one of cak-dialect_central, cak-dialect_yepocapa"):
        own_code("m", "cak", codes)
    assert own_code("m", codes[1], codes) == codes[1]


@pytest.mark.parametrize(
    ("labels", "unit", "spaced"),
    [
        (["<blank>", "aa", "s"], "word", True),
        (["<blank>", "你", "好"], "word", False),
        (["a", "ch", " "], "word", False),
        (["ə", "s"], "phone", True),
        (["a", "s", " "], "phone", False),
    ],
)
def test_only_whole_phones_and_words_are_spaced(labels, unit, spaced):
    assert are_whole_units(labels, " ", unit) == spaced


def test_a_models_failure_is_one_line_that_names_it():
    with pytest.raises(InputError, match=r"^hf:m fails on 1.0 s of audio: division by zero$"):
        Fed("hf:m", lambda clips: 1 / 0, "cpu", 8000, 10)([noise()])
