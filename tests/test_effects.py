import numpy as np
import pytest
import scipy.signal
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

from helpers import RATE, noise, peak_hz, power_db, say, tone
from robustmix import InputError, augment, open_corpus
from robustmix.augment import VTLP, Chain, Clip, Curriculum, Policy, Reverb, SpectralShift, Speed, Talkers
from robustmix.augment.curriculum import ORDERS
from robustmix.augment.filtering import Filter
from robustmix.augment.rooms import simulated_room
from robustmix.seeding import generator

KEEPING_LENGTH = [VTLP(), SpectralShift(), Reverb(), augment.BandLimit(), augment.Colouring()]
KEEPING_LENGTH += [augment.Telephone(), augment.Clipping()]


def apply(transform, samples):
    return transform(Clip(samples), generator(0)).samples


@given(st.integers(1, 30_000), st.integers(1, 20_000), st.floats(0, 0.99))
def test_block_convolution_equals_scipys(length, taps, where):
    samples, response, delay = noise(length), noise(taps, seed=1), int(where * taps)
    expected = scipy.signal.fftconvolve(samples, response)[delay : delay + length]
    np.testing.assert_allclose(Filter(response, delay)(samples), expected, atol=2e-5)


def test_a_late_impulse_leaves_the_clip_in_place(tmp_path):
    soundfile.write(tmp_path / "room.wav", 0.5 * np.eye(1, 2000, 800)[0], RATE)
    np.testing.assert_allclose(apply(Reverb(tmp_path), noise()), noise(), atol=1e-5)


def test_a_tail_does_not_wrap_round():
    click = np.eye(1, RATE, RATE - 10, dtype=np.float32)[0] / 2
    assert np.abs(apply(Reverb(rt60_s=1), click)[:-10]).max() < 1e-6


def test_a_simulated_room_decays_as_asked():
    tail = simulated_room(0.6, 1, generator(0))
    assert power_db(tail[800:1600]) - power_db(tail[5600:6400]) == pytest.approx(30, abs=1)


def test_speed_changes_length_pitch_and_phone_times():
    slow = Speed(0.9)(Clip(tone(1000), phones=("a", "b"), phone_ends=(9000, RATE)), generator(0))
    assert (len(slow.samples), slow.phone_ends) == (17_778, (10_000, 17_778))
    assert peak_hz(slow.samples) == pytest.approx(900, abs=0.2)


@pytest.mark.parametrize("factor", [0.7, 0.93, 1.02, 1.3])
def test_speed_agrees_with_soxr_and_does_not_alias(factor):
    samples = tone(700) + tone(4100)
    ours, theirs = apply(Speed(factor), samples), soxr.resample(samples, RATE * factor, RATE)
    np.testing.assert_allclose(ours[200:12_000], theirs[200:12_000], atol=1e-3)
    assert power_db(apply(Speed(1.3), tone(7500))[200:-200]) < power_db(tone(7500)) - 50


@pytest.mark.parametrize(
    ("factor", "hz", "expected"), [(0.9, 1000, 900), (0.9, 6000, 5700), (1.1, 1000, 1100), (1.1, 6000, 6240)]
)
def test_vtlp_moves_tones_along_its_curve(factor, hz, expected):
    warped = apply(VTLP(factor), tone(hz))
    assert peak_hz(warped) == pytest.approx(expected, abs=1)
    frames = warped[1600:-1600].reshape(-1, 400).std(1)
    assert frames.max() / frames.min() < 1.1


def test_a_factor_of_one_changes_nothing():
    for transform in (VTLP(1), Speed(1), SpectralShift(0)):
        np.testing.assert_array_equal(apply(transform, noise()), noise())


def test_spectral_shift_adds_hertz():
    assert [round(peak_hz(apply(SpectralShift(-70), tone(hz)))) for hz in (500, 3000)] == [430, 2930]


@pytest.mark.parametrize("transform", [augment.BandLimit(300, 3400), augment.Telephone()])
def test_a_band_keeps_its_inside_in_place_and_loses_the_rest(transform):
    output = apply(transform, tone(100) + tone(1000) + tone(6000))[1000:-1000]
    assert np.corrcoef(output, tone(1000)[1000:-1000])[0, 1] > 0.999


def test_clipping_flattens_that_share():
    clipped = np.abs(apply(augment.Clipping(10), noise()))
    assert np.mean(clipped == clipped.max()) == pytest.approx(0.1, abs=0.002)


@pytest.mark.parametrize("transform", KEEPING_LENGTH, ids=lambda t: type(t).__name__)
@pytest.mark.parametrize("length", [1, 333, 20_001])
def test_effects_keep_length_level_and_their_input(transform, length):
    samples = noise(length)
    samples.flags.writeable = False
    output = apply(transform, samples)
    assert (output.shape, output.dtype) == (samples.shape, np.float32)
    if length > 1:
        assert power_db(output) == pytest.approx(power_db(samples), abs=0.01)
    assert not apply(transform, np.zeros(length, np.float32)).any()


def test_a_chain_records_every_draw_and_repeats_from_its_seed():
    chain, clip = Chain([Speed(), Reverb(), augment.AddNoise("pink")]), Clip(say(["aa", "s"]))
    first, again, other = (chain(clip, generator(seed)) for seed in (1, 1, 2))
    assert [drawn["transform"] for drawn in first.draws] == ["speed", "reverb", "noise"]
    np.testing.assert_array_equal(first.samples, again.samples)
    assert first.draws != other.draws


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("epochs", [7, 20])
def test_orders_augment_the_same_share(order, epochs):
    curriculum = Curriculum(order, lambda snr_db: Speed(), epochs, augmented_share=0.6)
    assert sum(curriculum.stage(e).probability for e in range(1, epochs + 1)) == pytest.approx(
        round(0.6 * epochs)
    )


def test_orders_run_in_the_direction_of_their_names():
    def stages(order):
        curriculum = Curriculum(order, lambda snr_db: Speed(), 4, 0.5, (0, 20))
        return [curriculum.stage(epoch) for epoch in (1, 2, 3, 4)]

    assert [stage.name for stage in stages("augmented_then_clean")] == ["augmented"] * 2 + ["clean"] * 2
    assert [stage.probability for stage in stages("clean_then_augmented")] == [0, 0, 1, 1]
    assert [stage.snr_db for stage in stages("hard_first")] == [(0, 5), (0, 10), (0, 15), (0, 20)]
    assert [stage.snr_db for stage in stages("easy_first")] == [(15, 20), (10, 20), (5, 20), (0, 20)]


def test_a_stage_list_sets_the_snr(tones):
    stages = [{"name": "hard", "snr_db": -3}, {"name": "rest", "share": 2, "probability": 0}]
    curriculum = Curriculum(stages, Policy(Talkers(open_corpus(tones).test()), methods=["babble"]), 3)
    draws = [curriculum.at(epoch)(Clip(noise(), "s0"), generator(0)).draws for epoch in (1, 2, 3)]
    assert (draws[0][0]["ratio_db"], draws[1:]) == (-3, [(), ()])
    with pytest.raises(InputError, match="snr"):
        Curriculum([{"name": "typo", "snr": 0}], lambda snr_db: Speed(), 3)
