"""Like is compared with like: reports on counts that are made up, so that every answer is known."""

import dataclasses
import html
import math
import re

import numpy as np
import pandas as pd
import pytest

from helpers import ROOT
from robustmix import load_results
from robustmix.report import explanations, findings, summary, sweeps, write_report
from robustmix.report.breakdowns import speaker_tables
from robustmix.report.privacy import Privacy
from robustmix.results.analysis import Analysis
from robustmix.results.contrasts import sex_gaps
from robustmix.results.curve_facts import CurveFacts
from robustmix.results.groups import Breakdown
from robustmix.results.seeds import seeds_pooled
from robustmix.results.store import COUNTS

PAIRS = ("FF", "FM", "MF", "MM")
CURVES = {
    "clean": CurveFacts("clean", "", ""),
    **{pair: CurveFacts("talkers", "Talkers", "TIR (dB)", True, pair[0], True, pair[1]) for pair in PAIRS},
    **{name: CurveFacts("noise", "Noise", "SNR (dB)", True) for name in ("white", "babble")},
    "opus": CurveFacts("leakage", "My codec", "kbit/s"),
}
WORDS = {"unit": "word", "scoring": "words"}


def heard(model, curves, errors, sexes="FM" * 8, **more):
    """One utterance of 100 words a speaker. `errors` and `more` are functions of (condition, level, speaker)."""
    rows = []
    for name, levels in {"clean": [math.inf], **curves}.items():
        for level in levels:
            for i, sex in enumerate(sexes):
                if CURVES[name].sex in ("", sex):
                    wrong = errors(name, level, i)
                    row = dict.fromkeys(COUNTS, 0) | {"length": 100, "char_length": 500, "char_deletions": 5}
                    row |= {
                        "substitutions": min(wrong, 100),
                        "insertions": max(wrong - 100, 0),
                        "words": max(wrong, 100),
                    }
                    row |= {key: count(name, level, i) for key, count in more.items()}
                    place = {"model": model, "condition": name, "level_db": float(level), "set": 0}
                    rows.append(row | place | {"utterance": f"u{i}", "speaker": f"s{i}", "sex": sex})
    return pd.DataFrame(rows)


def results(*tables, notes=(), **facts):
    counts = pd.concat(tables, ignore_index=True)
    return dataclasses.replace(
        load_results(ROOT / "tests" / "stored" / "format1"),
        counts=counts,
        models={name: WORDS | facts.get(name, {}) for name in counts.model.unique()},
        conditions={name: dataclasses.asdict(curve) for name, curve in CURVES.items()},
        notes=list(notes),
        clips=[],
        phone_pairs={},
    )


def analysed(*tables, **facts):
    found = results(*tables, **facts)
    return Analysis(found.counts, found.models, found.conditions)


def page(folder):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", (folder / "report.html").read_text())).split())


def test_a_talker_curve_stands_against_its_own_targets():
    analysis = analysed(heard("a", {"MM": [0, 10]}, lambda c, x, i: 40 * (i % 2)))
    rates = analysis.summary().query("unit == 'word'").groupby("condition").rate.first()
    assert rates.to_dict() == {"clean": 20, "clean F": 0, "clean M": 40, "MM": 40}
    plot, table, _ = sweeps.family_section(analysis, "talkers").blocks
    assert {line.get_ydata()[0] for line in plot.figure.axes[0].lines} == {40}
    assert table.rows[-1][0] == "clean" and table.rows[-1][1].startswith("40.0 ")
    assert "male targets from 40.0% to 40.0% in MM" in summary.descriptions(analysis)[0]
    assert re.search(r"clean M +WER 40.0 .*\n +MM", summary.terminal_table(analysis))


def test_an_advantage_is_read_on_shared_levels():
    def errors(_, level, i):
        return {0: 90, 5: 20, 10: 10, 20: 10}.get(level, 0)

    analysis = analysed(heard("a", {"white": [0, 5, 10, 20]}, errors), heard("b", {"white": [0, 20]}, errors))
    table = analysis.thresholds()
    assert list(table) == ["model", "condition", "level_db", "low", "high", "advantage_db"]
    assert table.level_db.tolist() == pytest.approx([20 / 7, 10])
    assert np.isnan(table.advantage_db[0]) and table.advantage_db[1] == 0
    assert explanations.mean_error_table(analysis, "").header[-1].endswith("mean of 0, 20 dB")


def test_a_threshold_outside_the_levels_is_bounded_and_not_estimated():
    tables = (heard(name, {"white": [0, 10]}, lambda *_, n=n: n) for name, n in (("good", 5), ("bad", 95)))
    found = analysed(*tables).thresholds()[["level_db", "low", "high", "advantage_db"]]
    np.testing.assert_equal(found.to_numpy(), [[np.nan, np.nan, 0, np.nan], [np.nan, 10, np.nan, np.nan]])


def test_one_runaway_does_not_silently_decide_a_ranking(tmp_path):
    steady = heard("steady", {"white": [0]}, lambda c, x, i: 62 * (c != "clean"))
    better = heard("better", {"white": [0]}, lambda c, x, i: (32 if i else 2528) * (c != "clean"))
    found = results(steady, better)
    text = write_report(found, tmp_path).text
    for shown in (text, page(tmp_path)):
        assert "ranking of better and steady in white rests on 1 runaway output of 32" in shown
        assert "188.0% against 62.0% becomes 36.2% against 62.0%" in shown
    assert "188.0 (capped: 36.2)" in text
    assert re.search(r"188\.0 \[\S+ \S+ capped: 36\.2", page(tmp_path))
    for name, expected in (("summary.csv", 188), ("capped/summary.csv", 36.25)):
        table = pd.read_csv(tmp_path / name).set_index(["model", "condition", "unit"])
        assert table.rate["better", "white", "word"] == expected
    axis = sweeps.family_section(analysed(steady, better), "noise").blocks[0].figure.axes[0]
    assert axis.get_ylim()[1] <= 150 and [label.get_text() for label in axis.texts] == ["↑188"]


def test_the_summary_leads_with_what_differs_beyond_chance_in_one_unit():
    curves = {"babble": [0, 10], **{pair: [0, 10] for pair in PAIRS}}
    first = heard("a", curves, lambda c, x, i: 40 + i)
    second = heard("b", curves, lambda c, x, i: 40 + i - 20 * (c == "MF") + (c == "babble") * (-1) ** i * 9)
    analysis = analysed(first, second)
    lead = findings.leading(analysis)[0]
    assert lead.startswith(
        "b has a lower word error rate (WER) than a, beyond chance. In MF, mean of 0 to 10 dB"
    )
    assert "28.0% against 48.0%, or −20.0 [" in lead
    assert "CER" not in " ".join(summary.descriptions(analysis))


def test_a_difference_that_many_comparisons_could_give_is_named_but_not_claimed():
    curves = {"babble": [0], "white": [0], **{pair: [0] for pair in PAIRS}}
    second = heard("b", curves, lambda c, x, i: 40 + (c == "FM") * (5 + 5 * (-1) ** (i // 2)))
    (lead,) = findings.leading(analysed(heard("a", curves, lambda *_: 40), second))
    assert lead.startswith("No difference in word error rate (WER) between the models is beyond chance, in 7")
    assert "taken alone, is b against a in FM at 0 dB: 45.0% against 40.0%" in lead


def test_the_summary_states_figures_at_a_level_that_both_heard():
    first = heard("a", {"white": [10, 20]}, lambda c, x, i: 32 * (x == 10))
    second = heard("b", {"white": [5, 10, 20]}, lambda c, x, i: 20 * (x <= 10))
    about = summary.descriptions(analysed(first, second))
    assert about[0].endswith("In white noise it is 32.0% at 10 dB.")
    assert about[1].endswith("In white noise it is 20.0% at 10 dB.")


def test_the_gap_between_the_sexes_sets_mirrored_curves_against_each_other():
    rates = {"FF": 60, "FM": 50, "MF": 30, "MM": 40}

    def errors(name, level, i):
        return rates.get(name, 10) + i // 2 + 20 * (level == -5)

    whole = analysed(heard("a", {pair: [0, 10] for pair in PAIRS}, errors))
    gaps = sex_gaps(whole).query("unit == 'word'")
    assert gaps.difference.tolist() == pytest.approx([0, 20, 20, 20])
    assert (gaps.low < gaps.difference).all() and gaps.low.iloc[1] > 10
    assert "differs from that of male ones, beyond chance" in findings.leading(whole)[0]
    # FM has no mirror, and only the women heard −5 dB.
    uneven = analysed(heard("a", {"FF": [-5, 0], "FM": [0], "MM": [0]}, errors))
    assert sex_gaps(uneven).query("unit == 'word'").difference.tolist() == pytest.approx([0, 20])


def test_two_women_among_many_men_have_no_interval():
    found = results(heard("a", {"FF": [0], "MM": [0]}, lambda c, x, i: 10 + i, "FF" + "M" * 22))
    analysis = Analysis(found.counts, found.models, found.conditions)
    assert set(analysis.summary().query("low.isna()").condition) == {"clean F", "FF"}
    assert sex_gaps(analysis).low.isna().all()
    assert "no intervals for clean F, FF:" in " ".join(summary.cautions(found, analysis, None))


def test_utterances_without_a_speaker_are_not_so_many_speakers():
    counts = heard("a", {"white": [0]}, lambda c, x, i: i)
    table = analysed(counts.assign(speaker=counts.utterance)).summary()
    assert table.rate[0] == 7.5 and table.low.isna().all()


def test_without_speakers_a_verdict_is_given_for_these_voices_alone():
    def verdict(gain):
        a = heard("a", {"white": [0]}, lambda c, x, i: 30 + i)
        b = heard("b", {"white": [0]}, lambda c, x, i: 30 + i + (-1) ** i - gain * (c == "white"))
        return findings.leading(analysed(*(table.assign(speaker=table.utterance) for table in (a, b))))[0]

    assert verdict(20).endswith("beyond chance is that b errs less than a in white.")
    assert "these voices alone" in verdict(20) and "[" not in verdict(20)
    assert verdict(0).endswith("no difference is beyond chance.")


def test_seeds_are_pooled_only_if_they_were_measured_alike():
    def pooled(levels, **facts):
        tables = heard("a", {"white": [0, 10]}, lambda *_: 10), heard("b", {"white": levels}, lambda *_: 30)
        seed = {"group": "both", "recipe": "one"}
        found = results(*tables, a=seed, b=seed | facts)
        table = seeds_pooled(found, Analysis(found.counts, found.models, found.conditions)).summary()
        return set(table.query("unit == 'word'")[["model", "rate"]].itertuples(index=False, name=None))

    assert pooled([0, 10]) == {("both", 20)}
    assert (
        pooled([0])
        == pooled([0, 10], scoring="other")
        == pooled([0, 10], recipe="two")
        == {("a", 10), ("b", 30)}
    )


def test_models_are_compared_only_under_one_scoring_and_on_curves_that_both_have():
    curves = {"a": {"white": [0]}, "b": {"babble": [0]}, "c": {"babble": [0]}, "d": {"babble": [0]}}
    tables = [heard(name, found, lambda *_, n=n: 10 * n) for n, (name, found) in enumerate(curves.items())]
    analysis = analysed(*tables, d={"scoring": "other"})
    compared = analysis.differences().query("condition == 'babble'")
    assert set(zip(compared.model, compared.baseline, strict=True)) == {("c", "b")}
    assert "d" not in {*analysis.differences().model, *" ".join(findings.leading(analysis)).split()}


def test_the_table_of_speakers_keeps_curves_apart():
    counts = heard("a", {"FF": [0], "MM": [0, 30]}, lambda c, x, i: 60 * (x == 0), "FM")
    (table,) = speaker_tables(Breakdown(analysed(counts), [], "speaker"), private=False)
    assert table.header == ["Speaker", "Utterances", "Words", "Clean errors", "clean", "FF", "MM"]
    assert [row[4:] for row in sorted(table.rows)] == [["0.0", "60.0", "–"], ["0.0", "–", "30.0"]]


def test_a_takeover_needs_no_interval_and_ignores_a_chance_tie():
    leaked = {0: 30, 10: 0, 20: 0}
    counts = heard(
        "a",
        {"FM": [0, 10, 20]},
        lambda *_: 50,
        "F" * 12,
        leaked=lambda c, x, i: leaked.get(x, 0) + (x == 20 and i == 0),
        followed=lambda c, x, i: 30 * (x == 10),
    )
    for table in (counts, counts.assign(speaker="one")):
        assert analysed(table).takeover_level("a", "FM").value == pytest.approx(5)


def test_a_language_without_spaces_is_reported_in_characters(tmp_path):
    tables = [
        heard(m, {"white": [0, 10], "FM": [0], "opus": [6, 12]}, lambda *_, n=n: n)
        for m, n in (("a", 9), ("b", 40))
    ]
    facts = {"by_character": True, "decoding": "beam of 3", "training speakers": "marks0123"}
    text = write_report(results(*tables, a=facts, b=facts), tmp_path).text
    for shown in (text, page(tmp_path)):
        assert "character error rate (CER)" in shown and "WER" not in shown
        assert not re.search(r"(?<![\d.])1\.0 \[", shown), "the second CER, which counts spaces"
    assert "interferer's characters" in page(tmp_path)
    assert "decoding beam of 3" in page(tmp_path) and "marks0123" not in page(tmp_path)
    assert set(pd.read_csv(tmp_path / "summary.csv").unit) == {"word", "char"}
    # A user's own family of curves, named like another figure.
    assert "My codec" in page(tmp_path)
    assert {path.name for path in tmp_path.glob("figures/*leakage.png")} == {
        "leakage.png",
        "curves-leakage.png",
    }


@pytest.mark.parametrize(
    ("note", "shown"),
    [
        ("Left out as silent: 2 (ann (1), bob).", "Left out as silent: 2."),
        ("Left out: 1 (ann). They hold no sound.", "Left out: 1. They hold no sound."),
        ("2 speakers are in both: s1, Ann Lee, 2 and 19.", "2 speakers are in both: …, …, … and …."),
        ("Read from /home/Ann Lee/x", "A note that names a file is left out of this private report."),
        (r"Read from C:\Ann", "A note that names a file is left out of this private report."),
        ("ann.flac is empty.", "A note that names a file is left out of this private report."),
    ],
)
def test_a_private_note_holds_no_name_or_path(note, shown):
    found = results(heard("a", {}, lambda *_: 0), a={"training speakers": ["Ann Lee", "2", "19"]})
    assert Privacy(found).note(note) == shown


def test_a_private_page_holds_no_fact_with_a_path(tmp_path):
    facts = {"noise": {"folders": ["/home/ann/hum"]}, "notes": ["u3 was heard in training."], "epochs": 77}
    write_report(results(heard("a", {}, lambda *_: 0), a=facts), tmp_path, private=True)
    assert not re.search(r"\bann\b|\bu3\b", page(tmp_path))
    assert "epochs 77" in page(tmp_path) and "was heard in training" in page(tmp_path)
