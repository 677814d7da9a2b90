"""The ratio is the one that a listener hears."""

import numpy as np
import pytest
import scipy.signal
import soundfile
import soxr
import torch
import torchaudio

from helpers import RATE, noise, tone
from robustmix import InputError, audio, open_corpus
from robustmix.augment import AddBabble, AddNoise, AddTalker, Clip, NoiseFolder, Reverb, Speed, Talkers
from robustmix.augment.bands import recorded_band_hz
from robustmix.corpus import Utterance
from robustmix.corpus.splits import training_splits
from robustmix.seeding import generator


def band_power(samples, low_hz, high_hz):
    hz = np.fft.rfftfreq(len(samples), 1 / RATE)
    return np.sum(np.abs(np.fft.rfft(samples))[(hz >= low_hz) & (hz <= high_hz)] ** 2)


def heard_db(clip, transform, low_hz=20, high_hz=8000, seed=0):
    mixed = transform(clip, generator(seed))
    added = mixed.samples / mixed.draws[-1]["gain"] - clip.samples
    return 10 * np.log10(band_power(clip.samples, low_hz, high_hz) / band_power(added, low_hz, high_hz))


def saved(path, samples, rate=RATE, speaker=""):
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, samples, rate)
    return Utterance(path.stem, str(path), 0, len(samples), rate, speaker=speaker)


@pytest.mark.parametrize("inaudible", [tone(6, 4 * RATE, 0.3), 0.3], ids=["rumble", "offset"])
def test_what_lies_below_hearing_does_not_count(tmp_path, inaudible):
    sound, clip = (noise(4 * RATE, 0.02) + inaudible).astype(np.float32), Clip(tone(500, 2 * RATE))
    talker = saved(tmp_path / "n.wav", sound, speaker="other")
    for transform in (AddNoise(tmp_path, 3), AddNoise(lambda n, rng: (sound[:n], {}), 3)):
        assert heard_db(clip, transform) == pytest.approx(3, abs=0.05)
    for add in (AddTalker, AddBabble):
        assert heard_db(Clip(clip.samples, "s"), add(Talkers([talker]), 3)) == pytest.approx(3, abs=0.3)
    assert heard_db(Clip(sound), AddNoise("white", 3)) == pytest.approx(3, abs=0.05)


def test_a_recording_of_nothing_but_an_offset_is_silent(tmp_path):
    saved(tmp_path / "offset.wav", np.full(RATE, 0.1))
    saved(tmp_path / "hiss.wav", noise())
    assert NoiseFolder(tmp_path).silent == ["offset.wav"]


def test_every_real_noise_gives_its_ratio_above_20_hz(data):
    clip, add = Clip(tone(500, 4 * RATE)), AddNoise(NoiseFolder(data / "noise", "test"), 0)
    assert max(abs(heard_db(clip, add, seed=seed)) for seed in range(150)) < 0.1


@pytest.mark.parametrize("stored_at", [8000, 16_000, 48_000])
def test_a_call_gets_all_of_its_noise_in_its_own_band(tmp_path, stored_at):
    call = saved(tmp_path / "call.wav", soxr.resample(noise(), 8000, stored_at), stored_at, "caller")
    talkers = Talkers([saved(tmp_path / "wide" / "a.wav", noise(3 * RATE, seed=1), speaker="other")])
    adders = (
        AddNoise("white", 10),
        AddNoise(tmp_path / "wide", 10),
        AddTalker(talkers, 10),
        AddBabble(talkers, 10),
    )
    for add in adders:
        assert heard_db(Clip.of(call), add, 0, 4000) == pytest.approx(10, abs=0.02)


@pytest.mark.parametrize("name", ["an4", "LibriSpeech", "timit_sample"])
def test_real_speech_is_wideband_until_it_has_been_through_8_khz(data, name):
    sounds = [utterance.load() for utterance in open_corpus(data / name).test()[::4]]
    assert set(map(recorded_band_hz, sounds)) == {8000}
    narrow = [soxr.resample(x, RATE, 8000) for x in sounds]
    # The other two leave mirror images of the speech above 4 kHz.
    for widen in (
        lambda x: soxr.resample(x, 8000, RATE),
        lambda x: scipy.signal.resample_poly(x, 2, 1),
        lambda x: torchaudio.functional.resample(torch.from_numpy(x), 8000, RATE).numpy(),
    ):
        calls = [audio.to_pcm16(widen(x)) / np.float32(32768) for x in narrow]
        assert np.mean([recorded_band_hz(call) == 4000 for call in calls]) > 0.9


def test_noises_and_rooms_in_one_folder_are_told_apart(tmp_path):
    saved(tmp_path / "small_rir.wav", noise(4000) * 0.998 ** np.arange(4000))
    saved(tmp_path / "small_1.wav", noise(3 * RATE))
    saved(tmp_path / "noise-bang.wav", noise(4000) * 0.998 ** np.arange(4000))
    assert Reverb(tmp_path).left_out == ["noise-bang.wav", "small_1.wav"]
    assert [path.name for path in NoiseFolder(tmp_path).files] == ["noise-bang.wav", "small_1.wav"]
    with pytest.raises(InputError, match="no room's impulse response"):
        Reverb(tmp_path / "small_1.wav")


def test_real_rooms_are_all_responses_and_real_noises_seldom(data):
    assert [Reverb(data / "rooms", split=half).left_out for half in ("train", "test")] == [[], []]
    assert len(Reverb(data / "noise").left_out) >= 80  # Of 88. The rest are single barks, sneezes and pops.


def test_any_number_is_a_level_and_anything_else_is_refused():
    clip = Clip(tone(500))
    assert heard_db(clip, AddNoise("white", np.int64(5))) == pytest.approx(5, abs=0.05)
    assert Speed(np.float32(0.95))(clip, generator(0)).draws[0]["factor"] == 0.95
    for wrong in ("5", (1, 2, 3), None):
        with pytest.raises(InputError, match="one number or"):
            AddNoise("white", wrong)
    with pytest.raises(InputError, match="use AddBabble"):
        AddNoise("babble")


def test_a_pool_of_talkers_holds_no_speaker_that_training_holds_out(training_tones):
    talkers = Talkers(training_tones)
    drawn = {talkers.other("nobody", generator(seed)) for seed in range(200)}
    assert drawn == {utterance.speaker for utterance in training_splits(open_corpus(training_tones)).train}
