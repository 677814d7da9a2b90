"""robustmix check. `python tests/test_guard.py` prints the figures of docs/results.md."""

import numpy as np
import pytest

import robustmix
from helpers import loudest, make_corpus, run
from robustmix import InputError
from robustmix.results.guard import worse as found_worse

RATES = np.array([4, 12, 45, 20, 10, 45, 7, 25, 20, 15, 20]) / 100
"""Like those of a good model on clean speech and in the standard conditions."""


def simulated(rng, worse=None, spread=0.0):
    """Two models' rises for 40 speakers with 500 utterances, in the 13 standard conditions, runaways and the mean.

    Speakers and utterances differ in difficulty, and each model has speakers that it happens to suit. Half of the
    errors are shared by the models, and the rest come in clumps.
    """
    weights = rng.lognormal(0, spread, 40)
    speaker = np.r_[np.arange(40), rng.choice(40, 460, p=weights / weights.sum())]
    words = rng.gamma(2.5, 8, (500, 1)).round() + 2
    hard = rng.lognormal(-0.08, 0.4, 40)[speaker, None] * rng.gamma(2, 0.5, (500, 1))
    mean = words * hard * RATES / 2
    shared, sides = rng.poisson(mean), []
    for rise in (0.2 * (np.arange(len(RATES)) == worse), 0):
        suits = rng.lognormal(0, 0.1, 40)[speaker, None] * (1 + 2 * rise)
        errors = np.minimum(shared + rng.poisson(mean * suits * rng.gamma(4, 0.25, mean.shape)), words)
        invented = (rng.random((500, 2)) < 0.2) * rng.lognormal(1, 1.2, (500, 2)).round()
        sides.append(np.c_[errors, invented, invented.max(1) > 20, errors.mean(1)])
    rises = np.zeros((40, sides[0].shape[1]))
    np.add.at(rises, speaker, sides[0] - sides[1])
    return found_worse(rises, sides[0] - sides[1], sides[1].sum(0))


def alarms(runs, worse=None, spread=0.0):
    rng = np.random.default_rng(1)
    found = np.array([simulated(rng, worse, spread) for _ in range(runs)])
    return 100 * (found.any(1) if worse is None else found[:, worse]).mean()


def test_false_alarms_are_rare_and_a_rise_of_a_fifth_is_caught():
    assert 0 < alarms(200, spread=1) <= 5
    assert alarms(40, worse=4) >= 80


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """One function with other weights: the new one drops a word in noise."""
    folder, drops = tmp_path_factory.mktemp("guard"), []
    data = make_corpus(folder / "data", speakers=14, utterances=2)

    def engine(arrays):
        noisy = [bool(drops and np.abs(x[:700]).mean() > 0.01) for x in arrays]
        return [" ".join(text.split()[drop:]) for text, drop in zip(loudest(arrays), noisy, strict=True)]

    for name, snr in (("old", [5, 50]), ("same", [5, 50]), ("new", [5, 50]), ("less", [50])):
        drops += [1] * (name == "new")
        robustmix.sweep("noise", engine, data, folder / name, noise="white", snr=snr)
    return folder


def test_a_worse_model_fails_where_it_is_worse_and_a_better_or_equal_one_passes(runs, capsys):
    assert run(f"check {runs}/new --against {runs}/old") == 1
    lines = [line for line in capsys.readouterr().out.splitlines() if "worse beyond chance" in line]
    rate = robustmix.load_results(runs / "new").summary.query("level_db == 5").rate.iloc[0]
    assert lines[0] == f"engine is worse beyond chance in white at 5 dB: {rate:.2f}% against 0.00%."
    assert len(lines) == 2 and "the mean of all conditions" in lines[1]
    assert (
        run(f"check {runs}/old --against {runs}/new") == run(f"check {runs}/same --against {runs}/old") == 0
    )
    assert run(f"check {runs}/new --against {runs}/old --tolerance 30") == 0


@pytest.mark.parametrize(
    ("limits", "status"),
    [
        ("clean=0", 0),
        ("white@50=1 30", 0),
        ("White@5=10", 1),
        ("white=10%", 1),
        ("10", 1),
        ("pink=5", 2),
        ("a", 2),
    ],
)
def test_absolute_limits(limits, status, runs):
    assert run(f"check {runs}/new --limits {limits}") == status


def test_what_was_not_compared_does_not_pass(runs, tones, tmp_path):
    with pytest.raises(InputError, match="no results in white at 5 dB"):
        robustmix.check(runs / "less", runs / "old")
    with pytest.raises(InputError, match="against itself"):
        robustmix.check(runs / "new", runs / "new")
    robustmix.sweep(
        "noise", [loudest, loudest], tones, tmp_path, noise="white", snr=[5, 50], names=["a", "b"]
    )
    with pytest.raises(InputError, match="--models"):
        robustmix.check(tmp_path, runs / "old")
    with pytest.raises(InputError, match="cannot be paired"):
        robustmix.check(tmp_path, runs / "old", models="a")
    verdict = robustmix.check(tmp_path, tmp_path, models=["b", "a"])
    assert verdict.passed and "these voices alone" in str(verdict)


def verdict(folder, old, new, **options):
    data = make_corpus(folder / "data", speakers=16)
    robustmix.sweep(
        "noise", [new, old], data, folder, noise="white", snr=[40, 50], names=["new", "old"], **options
    )
    return str(robustmix.check(folder, folder, models=["new", "old"]))


def test_a_model_that_is_deaf_to_a_few_speakers_fails(tmp_path):
    utterances = robustmix.open_corpus(make_corpus(tmp_path / "data", speakers=16)).test()
    lost = set(loudest([u.load() for u in utterances if u.speaker in ("s0", "s1", "s2", "s3")]))
    found = verdict(tmp_path, loudest, lambda arrays: [text * (text not in lost) for text in loudest(arrays)])
    assert "worse beyond chance in clean" in found and "these voices" not in found


def test_runaways_fail_where_capping_would_hide_them(tmp_path):
    def wrong(words):
        return lambda arrays: [
            "no " * words * text.startswith(("aa", "s", "t")) or text for text in loudest(arrays)
        ]

    assert "worse beyond chance in the share of outputs that run away" in verdict(
        tmp_path, wrong(6), wrong(99)
    )


@pytest.mark.parametrize("instead", ["", "so on " * 99])
def test_without_transcripts_a_model_that_gives_up_on_clean_audio_fails(instead, tmp_path):
    def failing(arrays):
        return [instead if "aa" in text else text for text in loudest(arrays)]

    assert "that get no words, or a runaway" in verdict(tmp_path, loudest, failing, use_transcripts=False)
    assert robustmix.load_results(tmp_path).summary.rate.max() == 0


if __name__ == "__main__":
    for spread in (0, 1):
        print(
            f"spread {spread}: false alarms {alarms(2000, spread=spread):.1f}%, caught at each rate", end=" "
        )
        print({int(100 * RATES[at]): alarms(200, at, spread).round() for at in (0, 6, 4, 3, 2)})
