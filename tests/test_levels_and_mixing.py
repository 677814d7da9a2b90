import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from helpers import RATE, noise, peak_hz, power_db, say, tone
from robustmix import InputError, audio, open_corpus
from robustmix.augment import AddBabble, AddNoise, AddTalker, Clip, NoiseFolder, OverlayPhones, Talkers, mix
from robustmix.augment.noise import GeneratedNoise
from robustmix.levels import active_power, decibels, mean_power
from robustmix.seeding import generator


def delivered_db(clip, mixed):
    return power_db(clip.samples) - power_db(mixed.samples / mixed.draws[-1]["gain"] - clip.samples)


def noise_folder(folder, samples, rate=RATE):
    folder.mkdir(exist_ok=True)
    soundfile.write(folder / "noise.wav", samples, rate, subtype="FLOAT")
    return folder


@pytest.fixture(scope="module")
def utterances(tones):
    return open_corpus(tones).test()


@pytest.mark.parametrize("ratio_db", [-10, 6, 20])
def test_unequal_signals_are_mixed_at_the_ratio(ratio_db):
    target = tone(440, amplitude=0.02)
    mixture, gain = mix(target, noise(amplitude=0.3), ratio_db)
    assert gain == 1
    assert power_db(target) - power_db(mixture - target) == pytest.approx(ratio_db, abs=0.001)


@given(st.floats(-30, 50), st.floats(1e-3, 1), st.floats(1e-4, 1), st.integers(10, 5000))
def test_any_mixture_holds_its_ratio_and_does_not_clip(ratio_db, target_size, other_size, length):
    target = noise(length, target_size, 1)
    mixture, gain = mix(target, noise(length, other_size, 2), ratio_db)
    assert np.abs(mixture).max() < 1
    assert power_db(target) - power_db(mixture / gain - target) == pytest.approx(ratio_db, abs=0.01)


def test_loud_signals_survive_sixteen_bits(tmp_path):
    target = tone(440, amplitude=0.9)
    mixture, gain = mix(target, tone(1000, amplitude=0.9), -10)
    audio.write(tmp_path / "mixture.wav", mixture)
    saved = audio.read(tmp_path / "mixture.wav")
    assert np.abs(saved - mixture).max() < 2**-15
    assert power_db(target) - power_db(saved / gain - target) == pytest.approx(-10, abs=0.01)


def test_the_scale_of_a_noise_file_does_not_matter(tmp_path):
    clip = Clip(tone(440))
    loud, quiet = (AddNoise(noise_folder(tmp_path / str(k), k * noise(40_000)), 5) for k in (1, 0.1))
    np.testing.assert_allclose(loud(clip, generator(0)).samples, quiet(clip, generator(0)).samples, atol=1e-6)


@pytest.mark.parametrize(
    "sound",
    [noise(3200), np.append(noise(32_000), np.zeros(32_000)), np.append(np.zeros(9 * RATE), noise())],
    ids=["short", "half silent", "mostly silent"],
)
def test_noise_covers_the_speech_at_the_ratio(tmp_path, sound):
    clip, add = Clip(tone(440, 3 * RATE)), AddNoise(noise_folder(tmp_path, sound), 5)
    for seed in range(100):
        mixed = add(clip, generator(seed))
        assert delivered_db(clip, mixed) == pytest.approx(5, abs=0.01)
        assert (mixed.samples - clip.samples).reshape(-1, 1600).std(1).min() > 0.02


def test_silent_noise_files_are_named_and_counted(tmp_path, caplog):
    soundfile.write(tmp_path / "nothing.wav", np.zeros(RATE), RATE)
    with pytest.raises(InputError, match=r"nothing\.wav"):
        NoiseFolder(tmp_path)
    assert NoiseFolder(noise_folder(tmp_path, noise())).silent == ["nothing.wav"]
    assert "1 silent noise files: nothing.wav" in caplog.text


def test_a_silent_clip_is_never_labelled_as_mixed():
    mixed = AddNoise("white", 0)(Clip(np.zeros(100, np.float32)), generator(0))
    assert mixed.draws[0]["transform"] == "unmixed"
    assert not mixed.samples.any()


def test_stereo_noise_at_another_rate_keeps_its_pitch(tmp_path):
    stereo = np.stack([tone(1000, 96_000, rate=48_000)] * 2, 1)
    clip = Clip(tone(300))
    mixed = AddNoise(noise_folder(tmp_path, stereo, 48_000), 0)(clip, generator(0))
    assert mixed.samples.shape == (RATE,)
    assert peak_hz(mixed.samples - clip.samples) == pytest.approx(1000, abs=1)


def test_speech_at_8_khz_is_resampled(tmp_path):
    soundfile.write(tmp_path / "a.wav", tone(1000, 8000, rate=8000), 8000)
    samples = audio.read(tmp_path / "a.wav")
    assert (len(samples), peak_hz(samples)) == (RATE, 1000)


def test_noise_classes_are_drawn_equally_whatever_their_size(tmp_path):
    for name, count in {"a": 500, "b": 500, "c": 20}.items():
        (tmp_path / name).mkdir()
        for index in range(count):
            soundfile.write(tmp_path / name / f"{index}.wav", noise(200), RATE)
    folder = NoiseFolder(tmp_path)
    drawn = [folder(100, generator(seed))[1]["source"][0] for seed in range(300)]
    assert all(75 < drawn.count(name) < 125 for name in "abc")


def test_a_noise_folder_larger_than_its_cache_gives_the_same_noise(tmp_path):
    noise_folder(tmp_path, noise(100 * RATE))
    small, large = NoiseFolder(tmp_path, cache_megabytes=1), NoiseFolder(tmp_path)
    for seed in range(8):
        np.testing.assert_array_equal(small(RATE, generator(seed))[0], large(RATE, generator(seed))[0])


def test_training_never_draws_from_the_test_half_of_a_folder(tmp_path):
    for half in ("train", "test"):
        noise_folder(tmp_path / half, noise())
    assert NoiseFolder(tmp_path).files == [tmp_path / "train" / "noise.wav"]


def test_pink_noise_has_equal_power_in_each_octave():
    spectrum = np.abs(np.fft.rfft(GeneratedNoise("pink")(20 * RATE, generator(0))[0])) ** 2
    octaves = [spectrum[20 * low : 40 * low].sum() for low in (125, 500, 2000)]
    assert max(octaves) / min(octaves) < 1.1


@pytest.mark.parametrize("sex", ["F", "M"])
def test_the_talker_is_one_other_speaker_of_that_sex_and_covers_the_target(utterances, sex):
    by_id, add = {u.id: u for u in utterances}, AddTalker(Talkers(utterances), 6, sex)
    clip = Clip(tone(300, 3 * RATE), "s0")
    for seed in range(40):
        mixed = add(clip, generator(seed))
        ((speaker, heard_sex),) = {(by_id[n].speaker, by_id[n].sex) for n in mixed.draws[0]["utterances"]}
        assert (speaker != "s0", heard_sex) == (True, sex)
        assert delivered_db(clip, mixed) == pytest.approx(6, abs=0.01)
        assert (mixed.samples - clip.samples).reshape(-1, 4000).std(1).min() > 0.005


def test_the_same_talker_comes_at_every_level(utterances):
    clip, talkers = Clip.of(utterances[0]), Talkers(utterances)
    loud, soft = (AddTalker(talkers, tir)(clip, generator(1)).samples - clip.samples for tir in (0, 20))
    np.testing.assert_allclose(loud, 10 * soft, atol=1e-5)


def test_babble_is_four_other_people(utterances):
    clip = Clip.of(utterances[0])
    mixed = AddBabble(Talkers(utterances), 3)(clip, generator(0))
    assert len({name[:2] for name in mixed.draws[0]["utterances"]} - {"s0"}) == 4
    assert "s0" not in {name[:2] for name in mixed.draws[0]["utterances"]}
    assert delivered_db(clip, mixed) == pytest.approx(3, abs=0.01)


def test_phones_are_overlaid_only_where_asked(utterances):
    clip = Clip.of(utterances[0])
    start, stop = clip.phone_ends[0], clip.phone_ends[1]
    mixed = OverlayPhones(Talkers(utterances), 6, 1, [clip.phones[1]])(clip, generator(0))
    added = mixed.samples - clip.samples
    assert not (added[:start].any() or added[stop:].any())
    assert power_db(clip.samples[start:stop]) - power_db(added[start:stop]) == pytest.approx(6, abs=0.01)
    assert not mixed.draws[0]["overlays"][0]["source"].startswith("s0")


def test_the_active_level_ignores_silence():
    speech = say(["aa", "iy", "uw", "eh", "ow"] * 5)
    longer = np.append(speech, np.zeros_like(speech))
    assert decibels(mean_power(speech) / mean_power(longer)) == pytest.approx(3, abs=0.02)
    assert abs(decibels(active_power(speech) / active_power(longer))) < 0.5


def test_a_ratio_of_active_levels_is_exact(utterances):
    clip = Clip(np.append(utterances[0].load(), np.zeros(RATE, np.float32)), "s0")
    added = AddTalker(Talkers(utterances), 17, level="active")(clip, generator(0)).samples - clip.samples
    assert decibels(active_power(clip.samples) / active_power(added)) == pytest.approx(17, abs=0.01)
    assert power_db(clip.samples) - power_db(added) < 16


def test_the_active_level_of_the_itu_test_signal(data):
    samples = np.fromfile(data / "p56" / "voice.src", "<i2").astype(np.float32) / 32768
    assert decibels(mean_power(samples)) == pytest.approx(-25.478, abs=0.001)
    assert decibels(active_power(samples)) == pytest.approx(-25.33, abs=0.05)


def test_a_noise_source_of_the_users_keeps_its_samples():
    own = noise()
    AddNoise(lambda length, rng: (own[:length], {}), 0)(Clip(tone(440)), generator(0))
    np.testing.assert_array_equal(own, noise())
