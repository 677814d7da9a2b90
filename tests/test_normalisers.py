"""Choosing a normaliser, and what a judge counts with it."""

import pickle
import time

import pytest
from whisper_normalizer.english import EnglishTextNormalizer

import robustmix
from robustmix.corpus import Utterance
from robustmix.errors import InputError
from robustmix.recognizers import Model
from robustmix.results.store import COLUMNS
from robustmix.scoring.scorer import Scorer, phone_scorer, word_scorer
from robustmix.sweeps.judge import Judge
from robustmix.sweeps.plan import Trial
from robustmix.text import english, load_normaliser, rules


def utterances(*texts):
    return [Utterance(f"u{index}", "", 0, 1, 16_000, text) for index, text in enumerate(texts)]


def row(texts, output, language=None, heard=(), normaliser=None):
    judge = Judge(Model("m", list), utterances(*texts), language, False, normaliser)
    trial = Trial("u0", "talker", 0.0, 0, heard, 0.0, talker=bool(heard))
    return dict(zip(COLUMNS, judge.row(trial, output), strict=True))


def saved(folder, content, encoding="utf-8"):
    (folder / "same.txt").write_bytes(content.encode(encoding))
    return folder / "same.txt"


def test_chinese_is_counted_by_character_with_its_leakage():
    texts = ["今天 下午 我们 去 公园", "外面下雨了请带雨伞", "一二三四五六七八九"]
    *_, hypothesis, s, d, i, length, cs, cd, ci, chars, said, leaked, followed, _, _ = row(
        texts, "今天下午请带雨伞。", heard=("u1",)
    ).values()
    assert hypothesis == "今 天 下 午 请 带 雨 伞"
    assert (s, d, i, length) == (cs, cd, ci, chars) == (4, 1, 0, 9)
    assert (said, leaked, followed) == (8, 4, 3)  # Both talkers say 下.


def test_a_thai_letter_and_its_marks_are_one_unit():
    scorer = Scorer(language="tha")
    assert scorer.by_character
    assert scorer.reference("วันนี้ ดี") == "วั น นี้ ดี"
    assert not Scorer(language="ko").by_character
    assert not Scorer("phone", language="zh").by_character


def test_the_references_decide_whether_phones_are_folded():
    def scorer(phones):
        return phone_scorer([Utterance("u", "", 0, 1, 16_000, phones=tuple(phones.split()))], False, None)

    sampa, timit = scorer("q a S 2: n"), scorer("q ao sh ix n")
    assert (sampa.hypothesis("q S", ""), timit.hypothesis("q S", "")) == ("q S", "s")
    assert sampa.describe() != timit.describe()


INDONESIAN = " ".join(f"{a}{b} um" for a in ("ba", "ke", "mu", "si", "to", "la", "pe") for b in "bcdfgklmn")


@pytest.mark.parametrize(
    ("texts", "language"),
    [
        (["用 iPhone 打电话", "今天下雨"], "zh"),
        (["東京は晴れです"], "ja"),
        (["วันนี้อากาศดี"], "th"),
        (["Er kommt um fünf"], None),
        (["Он пришёл в 5"], None),
        ([INDONESIAN], None),
        (["twenty five cats"], "en"),
        (["The café is what they want"], "en"),
    ],
)
def test_without_a_language_the_references_decide(texts, language):
    scorer = word_scorer(utterances(*texts), None)
    assert scorer.describe() == Scorer(language=language).describe()
    assert f"for {language or 'an unknown language'} " in scorer.describe()


@pytest.mark.parametrize(
    ("folder", "language"),
    [("an4", "en"), ("LibriSpeech", "en"), ("timit_sample", "en"), ("commonvoice_fi", None)],
)
def test_real_corpora_show_whether_they_are_english(data, folder, language):
    assert word_scorer(robustmix.open_corpus(data / folder).test(), None).language == language


def test_every_word_of_an4_is_scored(data):
    for utterance in robustmix.open_corpus(data / "an4").test():
        assert Scorer().reference(utterance.text) == utterance.text.lower()


def test_equivalences_lie_on_top_of_the_rules(tmp_path):
    lines = "# names\r\nWiFi = wi-fi = why fi\r\n\r\nwireless => wifi  # joins the first\r\nyou know =\r\nwhy = y\r\n"
    normaliser = pickle.loads(pickle.dumps(load_normaliser(saved(tmp_path, lines, "utf-8-sig"), "en")))
    assert normaliser.reference("Wi-Fi, you know, 2 colours") == "wireless two colors"
    assert normaliser.hypothesis("Y? Why fi! You knew.", "") == "why wireless you knew"
    assert load_normaliser(saved(tmp_path, "那里 = 那儿"), "zh").reference("去那儿。") == "去 那 里"


@pytest.mark.parametrize(
    ("line", "message"), [("from,to", "line 2 is not an equivalence"), ("um = yes", "line 2: um")]
)
def test_a_line_that_is_no_equivalence_is_refused(tmp_path, line, message):
    with pytest.raises(InputError, match=f"same.txt, {message}"):
        load_normaliser(saved(tmp_path, f"a = b\n{line}\n"), "en")


def test_no_normaliser_and_a_users_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own_rules.py").write_text("def shout(text):\n    return text.upper()\n")
    assert row(["a"], " Um,  25\n", normaliser="none")["hypothesis"] == "Um, 25"
    assert row(["你好"], "你好。", normaliser="none")["hypothesis"] == "你 好 。"
    assert row(["a"], "Um, 25", normaliser="py:own_rules:shout")["hypothesis"] == "UM, 25"
    whispers = "py:whisper_normalizer.english:EnglishTextNormalizer"
    said = "I've got twenty five"
    assert (
        row(["a"], said, normaliser=whispers)["hypothesis"]
        == EnglishTextNormalizer()(said)
        == "i have got 25"
    )


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("missing.txt", "no normaliser missing.txt"),
        ("py:json", "must be py:module:function"),
        ("py:json:nothing", "cannot load"),
        ("py:math:pi", "not a function"),
        (str.split, "returned list"),
        (lambda text: text[99], "failed on 'a'"),
    ],
)
def test_a_normaliser_that_cannot_work_is_refused(spec, message):
    with pytest.raises(InputError, match=message):
        load_normaliser(spec, "en").reference("a")


def test_the_description_changes_whenever_results_could(tmp_path, monkeypatch):
    def described(spec=None, language="en"):
        return Scorer(language=language, normaliser=spec).describe()

    def without(letter):
        return lambda text: text.replace(letter, "")

    assert described(language="English") == described()
    assert described(saved(tmp_path, "a = b")) == described(saved(tmp_path, "# same\nA=B\n"))
    assert described(without("a")) == described(without("a"))
    found = [described(spec) for spec in (None, "none", without("a"), without("b"), str.lower, str.upper)]
    found += [described(saved(tmp_path, lines)) for lines in ("a = b", "a = c")]
    found += [described(language="de"), described(language=None), described("none", "zh")]
    monkeypatch.setattr(english, "spellings", dict)
    found.append(described())
    monkeypatch.setattr(rules, "VERSION", 0)
    found.append(described())
    assert len(set(found)) == len(found)


@pytest.mark.parametrize(
    ("language", "loop"),
    [
        ("en", "it's 1905, (a) "),
        ("en", "[<{(*"),
        ("en", "1,000,"),
        ("fi", "3. ja 2,5 "),
        ("zh", "有2个"),
        ("th", "้"),
    ],
)
def test_time_is_linear_in_a_runaway_output(language, loop):
    def seconds(repeats):
        start = time.process_time()
        row(["it is 1905 and it is late"], loop * repeats, language)
        return time.process_time() - start

    seconds(10)
    assert seconds(8000) < 24 * seconds(1000) + 0.05
