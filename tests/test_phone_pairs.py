from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr

import robustmix
from helpers import WORDS, loudest, make_corpus, run, strengths, train
from robustmix import InputError
from robustmix.augment import Clip, OverlayPhones, Talkers
from robustmix.recognizers import Model
from robustmix.results.phone_counts import SETS, PairCounts, PhonePairs, SegmentCounts

PHONES = list(WORDS)


def present(samples):
    found = strengths(samples).max(0)
    return [phone for phone, strength in zip(PHONES, found, strict=True) if strength > 0.5 * found.max()]


def biased(arrays):
    """Of the tones that it hears, it names the lowest. It also says "t" whatever it hears."""
    return [f"sil {present(samples)[0]} t" for samples in arrays]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return make_corpus(tmp_path_factory.mktemp("phones"), utterances=6)


def test_a_known_bias_gives_exactly_its_matrix(corpus, tmp_path):
    pairs = robustmix.sweep_phones(biased, corpus, tmp_path, unit="phone", mixtures=30).phone_pairs["biased"]
    assert (pairs.flagged, sorted(pairs.phones)) == (["t"], sorted(PHONES[:-1]))
    rates = pd.read_csv(tmp_path / "phone_rates.csv")
    assert (list(rates), len(rates)) == (["set", "phone", "mixed_with", "mixtures", "rate"], 2 * 49)
    for row in rates.itertuples():
        assert (row.mixtures, row.rate) == (30, 100 * (WORDS[row.phone] <= WORDS[row.mixed_with]))
    assert (pairs.error_rate("complete"), pairs.mean_length("complete")) == (0, 2)
    assert pairs.most_probable("s", "iy") == [("iy t", 100)]
    assert 5 < min(pairs.counts("complete", "aa", "iy").distinct) <= 30
    assert "emits t whatever it hears" in (tmp_path / "report.html").read_text()


def test_at_a_higher_tir_the_rows_phone_is_the_louder_and_a_stop_loses_nothing(corpus, tmp_path):
    calls = []

    def stopping(arrays):
        calls.append(1)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return biased(arrays)

    options = {"unit": "phone", "mixtures": 10, "tir": 12, "phones": ["AA", "s"]}
    with pytest.raises(KeyboardInterrupt):
        robustmix.sweep_phones(stopping, corpus, tmp_path, **options)
    pairs = robustmix.sweep_phones(stopping, corpus, tmp_path, **options).phone_pairs["stopping"]
    assert (pairs.matrix("complete").to_numpy() == 100).all()
    assert len(calls) == 1 + 8 + 1 + 2  # A stop, and a replay of segments and of one pair.


def test_phones_of_another_set_are_neither_folded_nor_lowered(corpus, tmp_path):
    sampa = dict(zip(PHONES, ["q", "S", "s", "E", "@", "a:", "2:", "9"], strict=True))
    rows = pd.read_csv(corpus)
    rows["phn"] = [" ".join(sampa.get(p, p) for p in row.split()) for row in rows.phn]
    rows.to_csv(path := corpus.with_name("sampa.csv"), index=False)

    def perfect(arrays):
        return [" ".join(sampa[phone] for phone in present(samples)) for samples in arrays]

    options = {"unit": "phone", "mixtures": 5, "phones": ["q", "S", "s"]}
    pairs = robustmix.sweep_phones(perfect, path, tmp_path, **options).phone_pairs["perfect"]
    assert {phone: pairs.accuracy(phone) for phone in pairs.phones} == dict.fromkeys(
        "qSs", pairs.accuracy("s")
    )
    assert pairs.most_probable("q", "S") == [("S q", 100)]

    utterances = robustmix.open_corpus(path).test()
    clip = Clip.of(next(u for u in utterances if "q" in u.phones))
    overlays = OverlayPhones(Talkers(utterances), 6, 1, ["q"])(clip, np.random.default_rng(0)).draws[-1][
        "overlays"
    ]
    assert [overlay["phone"] for overlay in overlays] == ["q"] * clip.phones.count("q")


def test_what_cannot_be_mixed_says_what_to_do(corpus, tmp_path):
    with pytest.raises(InputError, match="outputs words"):
        robustmix.sweep_phones(loudest, corpus, tmp_path)
    with pytest.raises(InputError, match="phone sh has 0 segments"):
        robustmix.sweep_phones(biased, corpus, tmp_path, unit="phone", phones=["zh", "aa"])
    pd.read_csv(corpus).drop(columns="ground_truth_phn_ends").to_csv(corpus.with_name("bare.csv"))
    with pytest.raises(InputError, match="robustmix align"):
        robustmix.sweep_phones(biased, corpus.with_name("bare.csv"), tmp_path, unit="phone")


def test_phones_of_training_speakers_get_a_caution(corpus, tmp_path):
    model = Model("seen", biased, "phone", details={"training speakers": ["s0", "s1", "absent"]})
    robustmix.sweep_phones(model, corpus, tmp_path, phones=["aa", "iy"], mixtures=5)
    assert "2 of these speakers bear the names" in (tmp_path / "report.html").read_text()


def test_a_phone_model_reports_its_pairs_and_aligns(training_tones, tmp_path):
    model = train(
        training_tones,
        tmp_path / "model",
        "--tokens phone --number_of_epochs 30 --curriculum clean --mixtures 10",
    )
    assert set(pd.read_csv(model / "summary.csv").unit) == {"phone"}
    assert "Phone pairs" in (model / "report.html").read_text()
    (tmp_path / "lexicon").write_text("".join(f"{word.upper()} {word}\n" for word in WORDS))
    assert (
        run(f"align {model} --data {training_tones} --lexicon {tmp_path}/lexicon --out {tmp_path}/aligned")
        == 0
    )
    known, found = (robustmix.open_corpus(path).test() for path in (training_tones, tmp_path / "aligned"))
    errors_ms = []
    for truth, guess in zip(known, found, strict=True):
        ends = [
            [end for phone, end in zip(u.phones, u.phone_ends, strict=True) if phone != "sil"]
            for u in (truth, guess)
        ]
        errors_ms += list(np.abs(np.subtract(*ends)) / 16)
    assert np.mean(errors_ms) < 30

    odd = training_tones.with_name("odd.csv")
    odd.write_text(training_tones.read_text().replace("s0u0.wav,s0,F,", "s0u0.wav,s0,F,uncas "))
    robustmix.align(model, odd, tmp_path / "odd", lexicon=tmp_path / "lexicon")
    odd.unlink()
    assert [u.id for u in robustmix.open_corpus(tmp_path / "odd").test() if not u.phone_ends] == ["s0u0"]


def test_a_word_that_the_lexicon_lacks_costs_only_a_phone_model_its_utterance(tmp_path):
    manifest, lexicon = make_corpus(tmp_path / "data"), tmp_path / "lexicon"
    manifest.write_text(manifest.read_text().replace("s0u0.wav,s0,F,", "s0u0.wav,s0,F,uncas "))
    lexicon.write_text("".join(f"{word} {word}\n" for word in WORDS))
    robustmix.prepare(manifest, tmp_path / "prepared", lexicon=lexicon)
    for data, given in ((manifest, lexicon), (tmp_path / "prepared", None)):
        for unit, count in (("word", 24), ("phone", 23)):
            out = tmp_path / f"{unit} {data.name}"
            options = {"noise": "white", "snr": 30, "unit": unit, "lexicon": given}
            results = robustmix.sweep("noise", loudest, data, out, **options)
            assert results.trials.utterance.nunique() == count
            named = "Utterances left out as having no phones: 1 (s0u0)." in results.notes
            assert named == (unit == "phone")


@pytest.fixture(scope="module")
def published(data):
    folder = data.parent / "published"
    segments = {
        r.phone: SegmentCounts(r.segments, r.recognised)
        for r in pd.read_csv(folder / "phone_segments.csv").itertuples()
    }
    printed, counts = (
        pd.read_csv(folder / "phone_mixing_rates.csv"),
        pd.read_csv(folder / "phone_mixing_counts.csv"),
    )

    def pairs(runs):
        rows = counts[counts.run.isin(runs)].assign(mean_length=lambda r: r.mean_length * r.mixtures)
        totals = rows.groupby(["set", "first", "second"]).sum()
        cells = {
            key: PairCounts(r.mixtures, r.neither, r.mean_length, dict(r)) for key, r in totals.iterrows()
        }
        return PhonePairs(segments, list(printed.columns[2:]), cells)

    return pairs, printed.set_index(["set", "phone"])


def test_the_papers_tables_two_and_three(published):
    pairs, printed = published[0]([1, 2]), published[1]
    slips = {("complete", "ih", "t"): 15.35, ("stratified", "er", "er"): 86.55}
    slips |= {("stratified", "ih", "eh"): 29.8, ("stratified", "eh", "ih"): 55.4}
    for cell in product(SETS, pairs.phones, pairs.phones):
        assert pairs.rate(*cell) == pytest.approx(slips.get(cell, printed.loc[cell[:2], cell[2]]), abs=0.0501)


@pytest.mark.parametrize("name", SETS)
def test_the_correlations_interval_is_scipys(published, name):
    pairs = published[0]([1, 2])
    theirs = pearsonr([pairs.accuracy(phone) for phone in pairs.phones], pairs.matrix(name).mean(axis=1))
    assert pairs.correlation_interval(name) == pytest.approx(
        (theirs.statistic, *theirs.confidence_interval())
    )


def test_the_papers_tables_five_and_six(published):
    first, both = published[0]([1]), published[0]([1, 2])
    assert [round(both.accuracy(phone), 1) for phone in ("ow", "ey", "ah", "s", "eh")] == [
        70.1,
        63.8,
        54.5,
        42.3,
        14.0,
    ]
    assert [round(p.mean_length(name), 4) for p in (first, both) for name in SETS] == [
        1.1015,
        1.2729,
        1.1022,
        1.2734,
    ]
    assert [round(p.error_rate(name), 3) for p in (first, both) for name in SETS] == [
        53.725,
        32.416,
        53.864,
        32.427,
    ]
    assert [both.accuracy_oriented(name) for name in SETS] == [(36, 45), (30, 45)]
