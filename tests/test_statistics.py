"""Intervals, measured by simulation against a known truth. Run this file for the table of coverage."""

import math

import numpy as np
import pytest
from scipy import stats

from robustmix.results.contrasts import Contrast, beyond_chance
from robustmix.scoring.intervals import Estimate, Resampler, crossing, crossing_interval

SPEAKERS = (2, 3, 4, 5, 7, 10, 20, 40)
MEANS = (0.02, 0.1, 0.5, 0.9)
LEVELS = np.array([-10, -5, 0, 5, 10, 20, 30])


def sizes(rng, speakers, equal):
    """About 80 words each, as in AN4; or so unequal that the first tenth say 20 times as much as the last."""
    return rng.integers(70, 90, speakers) if equal else rng.lognormal(4.5, 1.2, speakers).astype(int) + 5


def speak(rng, lengths, mean):
    """Each speaker's errors. Skill is skewed: at low rates its deviation is 70% of its mean."""
    shape = 2 * max(1, mean / (1 - mean))
    return rng.binomial(lengths, rng.beta(shape, shape * (1 - mean) / mean, len(lengths)))


def rate(rng, lengths, mean):
    resampler = Resampler(lengths)
    return resampler.rate(resampler.rates(speak(rng, lengths, mean))), 100 * mean


def difference(rng, lengths, mean):
    """A second model mends a quarter of the errors and makes new ones, by shares that vary with the speaker."""
    errors, new = speak(rng, lengths, mean), 0.1 * min(mean / (1 - mean), 1)
    change = speak(rng, lengths - errors, new) - speak(rng, errors, 0.25)
    resampler = Resampler(lengths)
    return resampler.difference(resampler.rates(change)), 100 * (new * (1 - mean) - 0.25 * mean)


def gap(rng, lengths, mean):
    """Against seven men, as in AN4."""
    men = sizes(rng, 7, equal=True)
    samples = [
        (Resampler(n), Resampler(n).rates(speak(rng, n, m))) for n, m in ((lengths, mean), (men, 0.8 * mean))
    ]
    return Contrast("", "", "", [], (samples[0][1][0], samples[1][1][0]), samples).difference, 20 * mean


def curve(rng, lengths, centres_db):
    """[levels, speakers] errors of speakers who each lose half at their own level."""
    return rng.binomial(lengths, 1 / (1 + np.exp((LEVELS[:, None] - centres_db) / 4)))


def threshold(rng, lengths, _):
    resampler, errors = Resampler(lengths), curve(rng, lengths, rng.normal(5, 3, len(lengths)))
    return crossing_interval(LEVELS, [resampler.rate(resampler.rates(row)) for row in errors], 50), 5


def advantage(rng, lengths, _):
    resampler, centres = Resampler(lengths), rng.normal(5, 3, len(lengths))
    ours, theirs = (
        crossing(LEVELS, np.array([resampler.rates(row) for row in curve(rng, lengths, c)]), 50)
        for c in (centres - rng.normal(5, 1, len(lengths)), centres)
    )
    with np.errstate(invalid="ignore"):
        return Estimate.around((theirs - ours)[0], resampler.margin(theirs - ours, percent=False)), 5


def coverage(statistic, speakers, equal, mean, runs):
    """The percentage of the intervals shown that hold the truth, and how many were shown."""
    rng, held = np.random.default_rng([speakers, equal, round(100 * mean)]), []
    for _ in range(runs):
        estimate, truth = statistic(rng, sizes(rng, speakers, equal), mean)
        if not math.isnan(estimate.low):
            held.append(estimate.low <= truth <= estimate.high)
    return 100 * np.mean(held) if held else math.nan, len(held)


@pytest.mark.parametrize("statistic", [rate, difference, gap, threshold, advantage])
def test_an_interval_holds_or_is_not_shown(statistic):
    means = MEANS if statistic in (rate, difference, gap) else [0.5]
    for speakers in SPEAKERS:
        for equal in (True, False):
            found = [coverage(statistic, speakers, equal, mean, 600 // len(means) // 2) for mean in means]
            shown = sum(count for _, count in found)
            if speakers == 2:
                assert not shown
                continue
            covered = sum(share * count for share, count in found if count) / shown
            # 93%, less 2.5 standard errors of this short simulation.
            assert covered > 93 - 250 * math.sqrt(0.07 * 0.93 / shown), (speakers, equal)
            assert shown > 290 or not equal


@pytest.mark.parametrize("statistic", [rate, difference])
def test_intervals_are_no_wider_than_they_need_be(statistic):
    assert 93.5 < coverage(statistic, 40, True, 0.1, 3000)[0] < 96.5


def test_equal_speakers_give_students_interval():
    errors, resampler = np.array([1000, 3000, 2500, 4200, 900]), Resampler([10_000] * 5)
    expected = stats.ttest_1samp(errors / 100, 0).confidence_interval()
    assert resampler.difference(resampler.rates(errors))[1:] == pytest.approx(tuple(expected), rel=1e-4)


def test_no_errors_and_no_hits_give_poissons_bound():
    resampler = Resampler([10] * 1000)
    assert resampler.rate(resampler.rates([0] * 1000)) == pytest.approx(
        (0, 0, 100 * 3.689 / 10_000), rel=0.01
    )
    assert 100 - resampler.rate(resampler.rates([10] * 1000)).low == pytest.approx(0.03689, rel=0.01)


@pytest.mark.parametrize("lengths", [[40], [40, 40], [1000, *[10] * 20], [0, 0, 0]])
def test_too_few_speakers_in_effect_give_no_interval(lengths):
    resampler = Resampler(lengths)
    assert np.isnan(resampler.rate(resampler.rates(np.array(lengths) // 4))[1:]).all()


def test_many_comparisons_of_equal_models_rarely_give_a_finding():
    rng, resampler = np.random.default_rng(0), Resampler([1000] * 10)

    def contrast(shift):
        statistic = resampler.rates(rng.normal(shift, 30, 10))
        return Contrast("b", "a", "", [], (statistic[0], 0), [(resampler, statistic)])

    reports = [[contrast(0) for _ in range(20)] for _ in range(200)]
    assert np.mean([any(c.clarity > 1 for c in report) for report in reports]) > 0.5
    assert np.mean([bool(beyond_chance(report)) for report in reports]) < 0.08
    real = contrast(100)
    assert beyond_chance([*reports[0], real])[0] is real


def test_a_crossing_is_interpolated_and_never_extrapolated():
    curves = np.array([[80, 40, 90, 60], [20, 20, 70, 20], [10, 10, 60, 55]], float)
    assert crossing([0, 6, 12], curves, 50).tolist() == [3, -math.inf, math.inf, math.inf]
    assert crossing_interval([0, 6], [Estimate(80, 70, 90), Estimate(20, 10, 30)], 50) == (3, 2, 4)


if __name__ == "__main__":
    print(
        "The lowest coverage (%) over error rates of 2 to 90%, with equal / unequal speakers:", *SPEAKERS[1:]
    )
    for statistic in (rate, difference, gap, threshold, advantage):
        means = MEANS if statistic in (rate, difference, gap) else [0.5]
        cells = (
            " / ".join(
                f"{min(coverage(statistic, n, equal, m, 4000)[0] for m in means):.1f}"
                for equal in (True, False)
            )
            for n in SPEAKERS[1:]
        )
        print(statistic.__name__, *cells, sep=" | ", flush=True)
