import os
import re
import shutil
from functools import partial

import pandas as pd
import pytest

import robustmix
from helpers import loudest
from robustmix.files import write_text
from robustmix.report import figures
from robustmix.results.report_files import refuse_foreign_report, replace_report
from robustmix.scoring.intervals import Estimate

SCRIPT = "<script>window.hacked=1</script>"


def hostile(arrays):
    return [f"{text} {SCRIPT}" for text in loudest(arrays)]


@pytest.fixture(scope="module")
def folder(tones, tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    options = {"tir": [0, 20], "snr": [0, 20], "names": ["=plain $x^$", SCRIPT]}
    robustmix.sweep(["talkers", "noise"], [loudest, hostile], tones, out, command=f"run {tones}", **options)
    return out


def test_the_page_in_a_browser(folder):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )
        page, complaints, requests = browser.new_page(), [], []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((folder / "report.html").as_uri())
        page.click("h1")
        played = page.evaluate(
            """async () => {
                const clip = document.querySelector("details[open] audio");
                await clip.play();
                await new Promise(done => clip.addEventListener("ended", done));
                return clip.currentTime;
            }"""
        )
        assert played > 0.5
        assert SCRIPT in page.inner_text(".take")
        assert page.evaluate("[window.hacked, document.scripts.length]") == [None, 0]
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 500)")
        browser.close()
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [(folder / "report.html").as_uri()]


def test_a_private_report_holds_no_audio_text_names_or_paths(folder, tones, tmp_path):
    robustmix.write_report([folder], tmp_path, private=True)
    private = re.sub(r"base64,[\w+/]*", "", (tmp_path / "report.html").read_text())
    for secret in ("<audio", "s0u", ">s1<", str(tones), "<ins>"):
        assert secret in (folder / "report.html").read_text()
        assert secret not in private
    assert (tmp_path / "summary.csv").read_text() == (folder / "summary.csv").read_text()


def test_a_report_replaces_an_earlier_one_whole_and_nothing_else(folder, tones, tmp_path):
    robustmix.write_report([folder], tmp_path / "out")
    robustmix.sweep("noise", loudest, tones, tmp_path / "out", noise="white", snr=0)
    assert not [*tmp_path.glob("out/differences.csv"), *tmp_path.glob("out/figures/talkers.*")]
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(robustmix.InputError, match="would be overwritten"):
        robustmix.write_report([folder], tmp_path)


def test_a_name_stays_text_in_a_spreadsheet(folder):
    assert pd.read_csv(folder / "summary.csv").model[0] == "'=plain $x^$"


def report_of(folder, *names):
    replace_report(folder, dict.fromkeys(names, partial(write_text, text="ours")))


@pytest.mark.parametrize("name", ["thresholds.csv", "summary.csv", "capped/summary.csv", "figures/noise.png"])
def test_a_file_that_the_user_made_or_edited_stops_a_report_before_it_changes_anything(name, tmp_path):
    report_of(tmp_path, "summary.csv", "differences.csv")
    write_text(tmp_path / name, "mine")
    with pytest.raises(robustmix.InputError, match=f"{name} .*would be overwritten"):
        refuse_foreign_report(tmp_path)
    with pytest.raises(robustmix.InputError, match=f"{name} .*would be overwritten"):
        report_of(tmp_path, name)
    assert (tmp_path / name).read_text() == "mine"
    assert (tmp_path / "differences.csv").exists()


def test_an_edited_file_is_not_cleared_away_and_other_figures_are_no_obstacle(tmp_path):
    write_text(tmp_path / "figures" / "mine.png", "mine")
    refuse_foreign_report(tmp_path)
    report_of(tmp_path, "figures/noise.png", "differences.csv")
    report_of(tmp_path, "differences.csv")
    assert [path.name for path in (tmp_path / "figures").iterdir()] == ["mine.png"]
    with pytest.raises(robustmix.InputError, match=r"mine\.png exists"):
        refuse_foreign_report(tmp_path, ["mine"])
    write_text(tmp_path / "differences.csv", "mine")
    with pytest.raises(robustmix.InputError, match="has been edited"):
        report_of(tmp_path, "summary.csv")


def test_a_report_of_version_0_2_is_replaced_unless_it_was_edited(tmp_path):
    for name, text in {
        ".report.json": '["summary.csv", "report.html"]',
        "report.html": "",
        "summary.csv": "",
    }.items():
        write_text(tmp_path / name, text)
        os.utime(tmp_path / name, (1e9, 1e9))
    write_text(tmp_path / "summary.csv", "mine")
    with pytest.raises(robustmix.InputError, match=r"summary\.csv"):
        report_of(tmp_path, "summary.csv", "report.html")
    (tmp_path / "summary.csv").rename(tmp_path / "mine.csv")
    report_of(tmp_path, "summary.csv", "report.html")
    assert (tmp_path / "report.html").read_text() == "ours"


def test_a_sweep_learns_of_a_clash_before_it_plays_anything(tones, tmp_path):
    (tmp_path / "thresholds.csv").write_text("mine")
    with pytest.raises(robustmix.InputError, match=r"thresholds\.csv"):
        robustmix.sweep("noise", lambda arrays: pytest.fail("played"), tones, tmp_path, noise="white", snr=0)


def test_a_model_named_clean_keeps_its_place_in_the_legend():
    line = figures.Line("clean", [0.0, 10.0], [Estimate(50, 40, 60), Estimate(20, 10, 30)], clean=10)
    (legend,) = figures.curves([figures.Panel("babble", "SNR (dB)", "WER (%)", [line])]).legends
    assert [text.get_text() for text in legend.get_texts()] == ["clean", "clean speech"]
