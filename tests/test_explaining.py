"""Groups, confusions, speed, and the report's tables and opening."""

import re
import time

import jiwer
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import robustmix
from helpers import RATE, loudest, make_corpus, run
from robustmix import InputError
from robustmix.corpus import Utterance
from robustmix.report.blocks import Table
from robustmix.report.exports import latex, table_files
from robustmix.results.groups import groups

DEVICES = ["Headset", "headset ", "=Car kit", "Desk"]


def engine(arrays):
    """It takes aa for iy, and drops the last word of quiet speech."""
    time.sleep(0.002 * len(arrays))
    texts = [text.replace("aa", "iy").split() for text in loudest(arrays)]
    return [
        " ".join(words[: -2 if abs(x).max() < 0.17 else None]) for words, x in zip(texts, arrays, strict=True)
    ]


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    out = tmp_path_factory.mktemp("explained")
    rows = pd.read_csv(path := make_corpus(out / "data", speakers=12))
    quiet = [abs(robustmix.read_audio(out / "data" / wav)).max() < 0.17 for wav in rows.wav]
    rows["Device Type"] = [
        "=Car kit" if low else DEVICES[n % 2 or 3 * (n % 4 == 0)] for n, low in enumerate(quiet)
    ]
    rows.to_csv(path, index=False)
    results = robustmix.sweep(
        "noise", engine, path, out / "out", noise="white", snr=[30, 40], by=["device_type", "spk_id"]
    )
    return out / "out", results.trials.merge(rows, left_on="utterance", right_on="ID")


def test_each_group_has_jiwers_rate_and_the_worst_is_named(swept):
    out, trials = swept
    slices = pd.read_csv(out / "slices.csv")
    assert list(slices) == ["column", "value", *pd.read_csv(out / "summary.csv")]
    found = slices.query("column == 'device_type' and unit == 'word' and level_db == 30").set_index("value")
    assert set(found.index) == {"headset", "'=Car kit", "Desk"}
    for value, rows in trials.query("level_db == 30").groupby(trials["Device Type"].str.strip().str.lower()):
        row = found[found.index.str.lower().str.lstrip("'") == value].iloc[0]
        assert row.rate == pytest.approx(
            100 * jiwer.wer(list(rows.reference), list(rows.hypothesis)), abs=1e-3
        )
        assert row.low < row.rate < row.high
    assert re.search(
        r"worst device_type for engine is =Car kit: [^<]*, beyond chance", (out / "report.html").read_text()
    )
    speakers = slices.query("column == 'spk_id' and unit == 'word' and condition == 'clean'")
    assert len(speakers) == 12 and speakers.high.notna().all()
    assert speakers.errors.sum() == pd.read_csv(out / "tables/speakers_engine.csv")["Clean errors"].sum()


def test_a_report_remembers_its_columns_and_a_private_one_hides_their_values_and_all_words(swept, tmp_path):
    assert run(f"report {swept[0]} --out {tmp_path} --private") == 0
    shown = "".join(path.read_text() for path in [tmp_path / "report.html", *tmp_path.glob("tables/*")])
    assert "By device_type" in shown and "Car kit" not in shown and "aa → iy" not in shown
    assert (
        "Car kit" not in (tmp_path / "slices.csv").read_text() and not (tmp_path / "confusions.csv").exists()
    )
    assert run(f"report {swept[0]} --out {tmp_path} --by sex") == 0
    assert set(pd.read_csv(tmp_path / "slices.csv").value) == {"F", "M"}


def test_groups_set_models_side_by_side_on_the_conditions_that_all_heard(tones, tmp_path):
    robustmix.sweep("noise", loudest, tones, tmp_path, noise="babble", snr=-10, by="sex")
    robustmix.sweep("noise", [loudest, engine], tones, tmp_path, noise="babble", snr=40)
    table = pd.read_csv(tmp_path / "tables/by_sex.csv")
    assert table["loudest, damaged"].max() == 0 < table["engine, damaged"].min()


def test_an_unknown_column_is_refused_before_anything_is_played(tones, tmp_path):
    with pytest.raises(InputError, match="no column device: choose from"):
        robustmix.sweep("noise", lambda _: pytest.fail("played"), tones, tmp_path, by="device")


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("age", map(str, range(20, 36)), {"20 to 23", "24 to 27", "28 to 31", "32 to 35"}),
        ("room id", map(str, range(20, 36)), set(map(str, range(20, 36)))),
        ("line", ["1", "2", " ", "2"], {"1", "2", "(blank)"}),
    ],
)
def test_a_measure_is_cut_in_four_and_a_label_is_not(column, cells, expected):
    utterances = [Utterance(str(n), "", 0, 1, RATE, columns={column: cell}) for n, cell in enumerate(cells)]
    assert set(groups(utterances, column)) == expected


def test_confusions_add_up_to_the_errors(swept):
    out, trials = swept
    table = pd.read_csv(out / "confusions.csv", keep_default_na=False)
    assert list(table) == ["model", "condition", "level_db", "reference", "hypothesis", "count"]
    assert table["count"].sum() == trials[["substitutions", "deletions", "insertions"]].to_numpy().sum()
    assert table[table.hypothesis == ""]["count"].sum() == trials.deletions.sum()
    assert tuple(table.query("condition == 'clean'").iloc[0][["reference", "hypothesis"]]) == ("aa", "iy")


def test_speed_is_audio_over_the_models_own_time(swept):
    out, trials = swept
    assert 1 < pd.read_csv(out / "tables/speed.csv")["Times real time"][0] < trials.duration.mean() / 0.002


def test_the_page_opens_with_five_lines_and_a_picture_and_each_table_has_a_file(swept):
    page = (swept[0] / "report.html").read_text()
    opening = page[page.index("</h1>") : page.index("<h2")]
    assert 3 < opening.partition("</ul>")[0].count("<li>") <= 5 and opening.count("<img") == 1
    assert "WER is the word error rate" in opening
    files = {path.name for path in swept[0].glob("tables/*.csv")}
    assert set(re.findall(r"tables/(\S+\.csv)", page)) == files and len(files) == page.count("<table>")


def test_a_tables_file_has_plain_numbers(tmp_path):
    rows = [["−5", "+1.5 [−0.5, +3.5] (capped: −1.0)"], ["a − b [c, d]", "–"]]
    ((name, write),) = table_files([Table("WER (%)", ["Level", "m"], rows)])
    write(tmp_path / name)
    assert (tmp_path / "tables/wer.csv").read_text() == (
        'Level,m,m low,m high,m capped\n-5,1.5,-0.5,3.5,-1.0\n"a − b [c, d]",,,,\n'
    )


@given(st.text("\\{}$&#^_~%[]*\na", min_size=1))
def test_a_name_stays_text_in_latex(name):
    title, _, _, header, *_ = latex(Table(name, [name, "b"], [])).splitlines()
    rest = re.sub(r"\\text\w+\{\}|\\[{}$&#_%]|\{[][*]\}", "", header)
    assert title.startswith("%") and re.fullmatch(r"[a ]* & b \\\\", rest)
