"""Codecs, lost packets, a talker who interrupts, and sound without speech."""

import io
from itertools import groupby

import numpy as np
import pytest
import scipy.signal
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import robustmix
from helpers import RATE, noise, peak_hz, power_db, tone
from robustmix import InputError
from robustmix.augment import AddTalker, Clip, Codec, NoSpeech, PacketLoss, Reverb, Talkers
from robustmix.identity import describe
from robustmix.seeding import generator

CODECS = [
    *[("opus", 6), ("opus", 24), ("mp3", 8), ("mp3", 48), ("aac", 12), ("aac", 48)],
    *[("g711", None), ("g711a", 64), ("G.722", None)],
]


@pytest.fixture(scope="module")
def speech():
    return robustmix.open_corpus("demo").test()


@pytest.mark.parametrize("band_hz", [4000, 8000])
@pytest.mark.parametrize(("name", "kbps"), CODECS)
def test_a_codec_keeps_time_to_a_millisecond(name, kbps, band_hz, speech):
    for utterance in speech[::50]:
        clean = utterance.load()
        heard = Codec(name, kbps)(Clip(clean, band_hz=band_hz), generator(0)).samples
        assert (heard.dtype, len(heard)) == (np.float32, len(clean))
        assert abs(scipy.signal.correlate(heard, clean).argmax() - len(clean) + 1) <= RATE // 1000
        assert abs(power_db(heard) - power_db(clean)) < 3 < power_db(clean) - power_db(heard - clean) < 50


@given(st.sampled_from(CODECS), st.integers(1, 3000))
def test_a_codec_takes_any_length(codec, length):
    heard = Codec(*codec)(Clip(noise(length)), generator(0)).samples
    assert len(heard) == length and np.isfinite(heard).all()


@pytest.mark.parametrize(("name", "low", "high"), [("opus", 6, 24), ("mp3", 8, 48), ("aac", 12, 48)])
def test_more_bits_do_less_harm(name, low, high, speech):
    clean = speech[0].load()
    harm = [power_db(Codec(name, kbps)(Clip(clean), generator(0)).samples - clean) for kbps in (low, high)]
    assert harm[1] < harm[0] - 1


@pytest.mark.parametrize(("name", "subtype"), [("g711", "ULAW"), ("g711a", "ALAW")])
def test_g711_is_as_noisy_as_libsndfiles(name, subtype):
    file, line = io.BytesIO(), tone(997, 8000, 0.3, 8000)
    soundfile.write(file, line, 8000, subtype, format="WAV")
    theirs = soundfile.read(io.BytesIO(file.getvalue()))[0] - line
    ours = Codec(name)(Clip(tone(997, RATE, 0.3)), generator(0)).samples - tone(997, RATE, 0.3)
    assert power_db(ours[800:-800]) == pytest.approx(power_db(theirs), abs=1)


@pytest.mark.parametrize("arguments", [("mp3", 20), ("opus", 2), ("g711", 32), ("aac", 128), ("gsm",)])
def test_a_bit_rate_that_a_codec_would_quietly_change_is_refused(arguments):
    with pytest.raises(InputError, match=arguments[0]):
        Codec(*arguments)


@given(st.floats(0, 0.9), st.integers(320, 100_000), st.floats(1, 10), st.integers(0, 99))
def test_that_share_of_whole_packets_is_lost(share, length, burst, seed):
    heard = PacketLoss(share, burst)(Clip(np.ones(length, np.float32)), generator(seed)).samples
    packets = [heard[start : start + 320] for start in range(0, length, 320)]
    assert all(packet.all() or not packet.any() for packet in packets)
    assert abs(sum(not packet.any() for packet in packets) - share * len(packets)) <= 1


@pytest.mark.parametrize("burst", [1, 3, 8])
def test_packets_are_lost_in_bursts_of_that_mean_length(burst):
    heard = PacketLoss(0.2, burst)(Clip(np.ones(600 * RATE, np.float32)), generator(0)).samples[::320]
    assert np.mean([len(list(run)) for kept, run in groupby(heard) if not kept]) == pytest.approx(burst, 0.1)


def test_a_concealed_gap_carries_the_pitch_on_and_fades():
    clean = tone(125, 4 * RATE)
    clip = PacketLoss(0.2, 6, concealed=True)(Clip(clean), generator(1))
    start, stop = next(gap for gap in clip.draws[0]["gaps"] if gap[0] > 2000 and gap[1] - gap[0] > 960)
    np.testing.assert_allclose(clip.samples[start : start + 160], clean[start : start + 160], atol=1e-4)
    assert not clip.samples[start + 960 : stop].any()


@given(
    st.floats(0.05, 1), st.sampled_from(["start", "middle", "end"]), st.floats(-10, 30), st.integers(0, 99)
)
def test_a_talker_covers_that_share_at_that_ratio(speech, overlap, place, tir_db, seed):
    clean = noise(3 * RATE, 0.2, seed) * np.linspace(0.1, 1, 3 * RATE, dtype=np.float32)
    room = Reverb() if seed % 2 else None
    add = AddTalker(Talkers(speech[::16]), tir_db, overlap=overlap, place=place, room=room)
    clip = add(Clip(clean, "target"), generator(seed))
    target = clip.draws[0]["gain"] * clean
    added, (start, stop) = clip.samples - target, clip.draws[0]["span"]
    assert (stop - start) / len(clean) == pytest.approx(overlap, abs=1e-4)
    assert {"start": start, "middle": start + stop - len(clean), "end": stop - len(clean)}[place] in (
        -1,
        0,
        1,
    )
    assert np.abs(np.r_[added[:start], added[stop:]]).max(initial=0) < 1e-6
    assert power_db(target[start:stop]) - power_db(added[start:stop]) == pytest.approx(tir_db, abs=0.01)


def test_a_talker_over_digital_silence_is_set_against_the_whole_clip(speech):
    clean = np.r_[np.zeros(RATE, np.float32), noise()]
    clip = AddTalker(Talkers(speech), 6, overlap=0.25, place="start")(Clip(clean, "target"), generator(0))
    assert power_db(clean) - power_db(clip.samples[: RATE // 2]) == pytest.approx(6, abs=0.01)


def test_a_talkers_room_leaves_the_target_dry(speech):
    def whistle(clip, rng):
        return clip.after("whistle", tone(3000, len(clip.samples)))

    clip = AddTalker(Talkers(speech), 10, room=whistle)(Clip(tone(500), "target"), generator(0))
    np.testing.assert_allclose(clip.samples, tone(500) + tone(3000, amplitude=0.1 / 10**0.5), atol=1e-5)


def test_a_plain_talker_is_described_as_release_0_3_described_it(speech):
    assert list(describe(AddTalker(Talkers(speech), 5))) == ["code", "talkers", "tir_db", "sex", "level"]
    assert describe(AddTalker(Talkers(speech), 5, overlap=0.5))["overlap"] == 0.5


@pytest.mark.parametrize("sound", ["white", "babble"])
def test_nothing_of_the_speech_is_left(sound, speech):
    clean = tone(7000, 2 * RATE)
    heard = NoSpeech(sound, -20, Talkers(speech))(Clip(clean, "target"), generator(0)).samples
    assert power_db(heard) == pytest.approx(power_db(clean) - 20, abs=0.01)
    assert abs(np.corrcoef(clean, heard)[0, 1]) < 0.03 and peak_hz(heard) != 7000
    assert not NoSpeech("silence")(Clip(clean), generator(0)).samples.any()
