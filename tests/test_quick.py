import shutil

import pandas as pd
import pytest

import robustmix
from helpers import RATE, loudest, make_corpus, run, skip_reports
from robustmix import Curve, InputError, augment
from robustmix.recognizers import Model
from robustmix.results.analysis import Analysis
from robustmix.results.store import KEY
from robustmix.sweeps import pacing, playing

LOUDER = Curve("louder", [2], lambda gain: lambda clip, _: clip.after("louder", gain * clip.samples))
TALKER = Curve("talker", range(-30, 31, 6), augment.AddTalker, ratio=True, talker=True)


class Engine:
    """It keeps a clock, on which a second of audio takes a second, and is killed when that shows `dies_s`."""

    def __init__(self, dies_s=float("inf")):
        self.clock, self._dies_s = 0.0, dies_s

    def __call__(self, arrays):
        if self.clock > self._dies_s:
            raise KeyboardInterrupt
        self.clock += sum(map(len, arrays)) / RATE
        return loudest(arrays)


CLIPPED = Model("clipped", lambda arrays: [t.partition(" ")[2] for t in loudest(arrays)], fingerprint="2")


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    data = make_corpus(tmp_path_factory.mktemp("many"), speakers=8, utterances=15)

    def sweep(out, *models, **options):
        models = [m if isinstance(m, Model) else Model("engine", m, fingerprint="1") for m in models]
        with pytest.MonkeyPatch.context() as patch:
            skip_reports(patch)
            patch.setattr(playing, "store_examples", lambda *_: None)
            return robustmix.sweep([TALKER, LOUDER], models, data, out, **options)

    return sweep


@pytest.fixture(scope="module")
def swept(sweep, tmp_path_factory):
    """A folder with a `full` sweep and a `quick` one, and the seconds of audio that each played."""
    folder, full, quick = tmp_path_factory.mktemp("swept"), Engine(), Engine()
    sweep(folder / "full", full)
    sweep(folder / "quick", quick, quick=True)
    return folder, full.clock, quick.clock


def rows(results):
    return results.counts.sort_values(KEY, ignore_index=True)


def half(results, model="engine"):
    return (
        Analysis(results.counts, results.models, results.conditions).half_error_level(model, "talker").value
    )


def test_a_quick_sweep_is_a_part_of_the_full_one_which_then_plays_only_the_rest(sweep, swept, tmp_path):
    folder, full_s, quick_s = swept
    full, quick = (robustmix.load_results(folder / name) for name in ("full", "quick"))
    assert quick_s < 0.13 * full_s and half(quick) == pytest.approx(half(full), abs=1)
    assert (
        quick.is_quick and not quick.unfinished and len(quick.counts.merge(full.counts)) == len(quick.counts)
    )
    assert quick.counts.condition.value_counts()[["clean", "louder"]].tolist() == [16, 16]

    shutil.copytree(folder / "quick", tmp_path, dirs_exist_ok=True)
    sweep(tmp_path, engine := Engine(), quick=True)
    assert not engine.clock
    pd.testing.assert_frame_equal(sweep(tmp_path, engine).summary, full.summary)
    assert engine.clock == pytest.approx(full_s - quick_s)
    pd.testing.assert_frame_equal(sweep(tmp_path, engine, quick=True).summary, full.summary)


def test_a_quick_sweep_that_is_killed_or_runs_out_of_time_goes_on_to_the_same_end(
    sweep, swept, tmp_path, monkeypatch
):
    folder, _, quick_s = swept
    with pytest.raises(KeyboardInterrupt):
        sweep(tmp_path, killed := Engine(dies_s=quick_s / 3), quick=True)
    with pytest.raises(InputError, match="has not finished"):
        robustmix.load_results(tmp_path)
    engine = Engine()
    monkeypatch.setattr(pacing.time, "monotonic", lambda: engine.clock)
    part = sweep(tmp_path, engine, quick=True, minutes=quick_s / 2 / 60)
    assert engine.clock < quick_s / 2 + 2 and "ran out of time" in " ".join(part.notes)
    assert not part.unfinished and abs(half(part)) < 6
    whole = sweep(tmp_path, engine, quick=True)
    pd.testing.assert_frame_equal(rows(whole), rows(robustmix.load_results(folder / "quick")))
    assert killed.clock + engine.clock == pytest.approx(quick_s) and len(whole.notes) == 1


def test_models_stay_paired_whether_they_come_together_later_or_from_another_folder(sweep, swept, tmp_path):
    folder = swept[0]
    first = robustmix.load_results(folder / "quick")
    later = sweep(shutil.copytree(folder / "quick", tmp_path / "later"), CLIPPED, quick=True)
    pd.testing.assert_frame_equal(later.summary.query("model == 'engine'"), first.summary)
    together = sweep(tmp_path / "together", Engine(), CLIPPED, quick=True)
    sweep(tmp_path / "apart", CLIPPED, quick=True)
    joined = [robustmix.load_results(folder / name, tmp_path / "apart") for name in ("quick", "full")]
    for results in (later, together, *joined):
        cells = results.counts.groupby(["condition", "level_db"])
        assert all(cell.groupby("model").utterance.agg(frozenset).nunique() == 1 for _, cell in cells)
        assert results.is_quick and half(results) < half(results, "clipped") < 12
    assert "swept apart" in " ".join(joined[0].notes) and len(together.notes) == 1
    pd.testing.assert_frame_equal(
        rows(sweep(tmp_path / "later", Engine(), CLIPPED, quick=True)), rows(together)
    )


def test_a_report_marks_a_quick_sweep_and_has_no_mean_that_passes_for_a_full_ones(tmp_path, capsys):
    data = make_corpus(tmp_path / "data", speakers=4, utterances=10)
    options = f"--data {data} --out {tmp_path} --pairs FF MM --tir -20 -10 0 10 20 --by sex"
    assert run(f"sweep talkers py:helpers:loudest {options} --quick") == 0
    for name in ("summary", "thresholds", "capped/summary", "slices", "sex_gap"):
        assert set(pd.read_csv(tmp_path / f"{name}.csv").part) == {"quick"}
    assert pd.read_csv(tmp_path / "sex_gap.csv").query("condition == 'talkers'").level_db.notna().all()
    page = (tmp_path / "report.html").read_text()
    assert "This is a quick sweep" in page and "mean of −10, 0" in page
    assert page.index("FF is a female target with a female second talker") < page.index("dB in FF")
    assert not any(
        words in page for words in ("The worst sex", "other conditions", "each curve&#39;s levels")
    )
    assert run(f"check {tmp_path} --limits 100") == 2 and "without --quick" in capsys.readouterr().err
