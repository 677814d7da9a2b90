import io
import time

import av
import numpy as np
import pytest
import soundfile
from scipy.signal import fftconvolve

import robustmix
from helpers import RATE, WORDS, loudest, noise, peak_hz, say, tone
from robustmix import InputError, audio, open_corpus
from robustmix.sides import sides


class Pipe:
    """An encoder cannot go back in this to write the length."""

    def __init__(self):
        self.buffer = io.BytesIO()
        self.write = self.buffer.write


def encoded(samples, container, codec, piped=False, rate=RATE, **options):
    sink = Pipe() if piped else io.BytesIO()
    with av.open(sink, "w", format=container, container_options=options) as file:
        stream = file.add_stream(
            codec, rate=rate, layout="mono", options={"aac_pns": "0"} if codec == "aac" else {}
        )
        frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
        frame.rate, frame.pts = rate, 0
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return (sink.buffer if piped else sink).getvalue()


def saved(samples, container, **options):
    soundfile.write(buffer := io.BytesIO(), samples, RATE, format=container, **options)
    return buffer.getvalue()


def rising(seconds):
    """No stretch of it is like another."""
    times = np.arange(seconds * RATE) / RATE
    return (0.2 * np.sin(2 * np.pi * (300 + 1500 * times / seconds) * times)).astype(np.float32)


def without_xing(samples):
    whole = saved(samples, "MP3", bitrate_mode="VARIABLE", compression_level=0.5)
    with av.open(io.BytesIO(whole)) as file:
        return b"".join(bytes(packet) for packet in file.demux())


def unfinished_wav(samples):
    whole = saved(samples, "WAV")
    return whole[:40] + bytes(4) + whole[44:]


FILES = {
    "a.m4a": lambda x: encoded(x, "ipod", "aac"),
    "a.aac": lambda x: encoded(x, "adts", "aac", piped=True),
    "a.webm": lambda x: encoded(x, "webm", "libopus", piped=True),
    "a.flac": lambda x: encoded(x, "flac", "flac", piped=True),
    "a.wav": unfinished_wav,
    "m4a: misnamed.wav": lambda x: encoded(x, "ipod", "aac"),
    "guess too short.mp3": lambda x: without_xing(x + np.r_[noise(RATE, 0.05), np.zeros(len(x) - RATE)]),
    "guess too long.mp3": lambda x: without_xing(
        np.r_[np.zeros(RATE), x[RATE:] + noise(len(x) - RATE, 0.05)]
    ),
    "joined.mp3": lambda x: b"".join(saved(half, "MP3") for half in np.split(x, 2)),
    "joined.ogg": lambda x: b"".join(saved(half, "OGG") for half in np.split(x, 2)),
    "joined.opus": lambda x: b"".join(saved(half, "OGG", subtype="OPUS") for half in np.split(x, 2)),
    "one serial.opus": lambda x: b"".join(
        encoded(part, "ogg", "libopus", fflags="bitexact") for part in np.split(x, [3 * RATE])
    ),
    "joined.wav": lambda x: b"".join(saved(half, "WAV") for half in np.split(x, 2)),
    "mp3 inside.wav": lambda x: encoded(x, "wav", "mp3"),
    "a.ogg": lambda x: encoded(x, "ogg", "libopus", piped=True),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_read_whole_and_by_spans_whatever_its_header_says(tmp_path, name):
    (path := tmp_path / name).write_bytes(FILES[name](rising(10)))
    whole, (length, rate, _) = audio.read(path), audio.probe(path)
    assert (len(whole) / RATE, length / rate) == pytest.approx((10, 10), abs=0.2)
    assert peak_hz(whole[-8000:-4000]) == pytest.approx(3200, abs=70)
    np.testing.assert_allclose(np.concatenate(list(audio.stream(path, block_s=3))), whole, atol=1e-4)
    frames, _ = audio.read_channels(path)
    for start in (rate // 2, 9 * rate + 1, 4 * rate + 77, 7 * rate):
        span, _ = audio.read_channels(path, start, start + 5000)
        np.testing.assert_allclose(span, frames[start : start + 5000], atol=5e-3)


def stale_wav(samples):
    """A recorder died after it last wrote the header."""
    whole = saved(samples, "WAV")
    return saved(samples[: 2 * RATE], "WAV")[:44] + whole[44:]


@pytest.mark.parametrize(
    "contents",
    [stale_wav(rising(10)), saved(rising(2), "FLAC") * 5],
    ids=["wav", "flac"],
)
def test_sound_past_a_stated_length_is_never_dropped_in_silence(tmp_path, contents):
    (path := tmp_path / "a.wav").write_bytes(contents)
    for read in (audio.read, lambda p: audio.read(p, 0, 2 * RATE), lambda p: list(audio.stream(p))):
        with pytest.raises(InputError, match=r"a\.wav goes on past the 2\.00 s"):
            read(path)


@pytest.mark.parametrize("container", ["WAV", "FLAC", "MP3"])
@pytest.mark.parametrize("name", [b"id3 ", b"ID3\3", b""])
def test_a_cover_or_padding_after_the_sound_is_not_sound(tmp_path, container, name):
    cover = np.random.default_rng(0).bytes(40_000) if name and container == "WAV" else bytes(40_000)
    (path := tmp_path / "a").write_bytes(
        saved(rising(2), container) + name + (40_000 * bool(name)).to_bytes(4, "little") + cover
    )
    assert len(audio.read(path, 0, audio.probe(path)[0])) == 2 * RATE


def test_a_common_voice_clip_that_is_longer_than_it_claims_is_named(tmp_path):
    (tmp_path / "clips").mkdir()
    for name, times in (("a", 1), ("b", 3)):
        (tmp_path / "clips" / f"{name}.mp3").write_bytes(saved(rising(2), "MP3") * times)
    (tmp_path / "test.tsv").write_text("client_id\tpath\tsentence\nx\ta.mp3\tone\ny\tb.mp3\ttwo\n")
    first, second = open_corpus(tmp_path).test()
    assert len(first.load()) == 2 * RATE
    with pytest.raises(InputError, match=r"b\.mp3 goes on past"):
        second.load()


def test_a_flac_without_a_length_is_lossless_and_a_damaged_one_is_refused(tmp_path):
    samples = audio.to_pcm16(noise(5 * RATE)) / np.float32(32768)
    (path := tmp_path / "a.flac").write_bytes(whole := encoded(samples, "flac", "flac", piped=True))
    np.testing.assert_array_equal(audio.read(path), samples)
    with pytest.raises(InputError, match="cut short"):
        audio.read(path, RATE, 6 * RATE)
    path.write_bytes(whole[:50_000] + bytes(2000) + whole[52_000:])
    with pytest.raises(InputError, match=r"cannot read .*a\.flac"):
        audio.read(path)


@pytest.mark.parametrize(("name", "container", "codec"), [("a.mp3", "mp3", "mp3"), ("a.aac", "adts", "aac")])
def test_a_late_span_costs_no_more_than_an_early_one(tmp_path, name, container, codec):
    piece = without_xing(rising(10)) if codec == "mp3" else encoded(rising(10), container, codec)
    (path := tmp_path / name).write_bytes(piece * 240)

    def cost(start_s):
        before = time.process_time()
        audio.read(path, start_s * RATE, (start_s + 1) * RATE)
        return time.process_time() - before

    early, late = (min(cost(start_s) for _ in range(5)) for start_s in (310, 2300))
    assert late < 3 * early


def test_no_recording_in_a_folder_is_passed_over(tmp_path):
    (tmp_path / "a.wav").write_bytes(saved(tone(440), "WAV"))
    for name in ("b.M4A", "c.voicemail"):
        (tmp_path / name).write_bytes(encoded(tone(440), "ipod", "aac"))
    for name in ("a.txt", "b.M4A.txt", "c.txt", "lost.txt", "README.txt"):
        (tmp_path / name).write_text("words")
    corpus = open_corpus(tmp_path)
    assert [(u.id, round(peak_hz(u.load()))) for u in corpus.test()] == [("a", 440), ("b", 440), ("c", 440)]
    assert corpus.notes == ["Files not read, as no recording lies beside them: 1 (lost.txt)."]
    (tmp_path / "d.pcm").write_bytes(bytes(9000))
    with pytest.raises(InputError, match=r"cannot read .*d\.pcm as audio"):
        audio.gather([tmp_path])


TURNS = [(0, ["aa", "iy", "uw"]), (1, ["s", "t", "ey"]), (0, ["eh", "ow", "aa"]), (1, ["iy", "s", "uw"])]


def call(folder):
    """A turn every 2 s. Each side hears the other 25 dB down."""
    frames = np.stack([noise(8 * RATE, 1e-4, seed) for seed in (0, 1)], 1)
    for number, (side, words) in enumerate(TURNS):
        spoken = say(words)
        frames[2 * number * RATE :][: len(spoken)] += np.outer(spoken, np.roll([1, 0.056], side))
    soundfile.write(folder / "call.wav", frames, RATE)
    return folder / "call.wav"


def test_each_span_of_a_call_gets_the_side_that_talks_in_it(tmp_path):
    call(tmp_path)
    rows = "".join(f"u{n},call.wav,x,{2 * n},{2 * n + 2}\n" for n in range(4))
    (tmp_path / "m.csv").write_text(f"ID,wav,wrd,start_s,stop_s\n{rows}two,call.wav,x,0,4\n")
    corpus = open_corpus(tmp_path / "m.csv")
    assert [u.channel for u in corpus.test()] == [0, 1, 0, 1]
    assert corpus.notes[0].endswith(": 1 (two).")


def test_a_whole_call_needs_its_channel_named(tmp_path):
    path = call(tmp_path)
    (tmp_path / "m.csv").write_text("wav,wrd\ncall.wav,x")
    with pytest.raises(InputError, match=r"row 2: the channels of .*call\.wav hold different talkers"):
        open_corpus(tmp_path / "m.csv").test()
    (tmp_path / "m.csv").write_text("wav,wrd,channel\ncall.wav,x,both")
    robustmix.prepare(tmp_path / "m.csv", tmp_path / "out")
    np.testing.assert_allclose(
        open_corpus(tmp_path / "out").test()[0].load(), soundfile.read(path)[0].mean(1)
    )


def test_a_call_is_transcribed_turn_by_turn(tmp_path):
    turns = robustmix.transcribe(loudest, call(tmp_path))
    assert [(turn.channel, turn.text.split()) for turn in turns] == TURNS


def scenes(first, second):
    """Pairs of channels, and whether they are the sides of a call."""
    tails = [noise(4000, 0.03, seed) * np.exp(-np.arange(4000) / 900) for seed in (1, 2)]
    hiss = noise(len(first), first.std() / 100)
    return [
        ((first, first), False),
        ((first, 0.1 * first), False),
        ((first, np.roll(first, 12)), False),
        ((first, hiss), False),
        ((first, 0 * first), False),
        ([fftconvolve(first, tail)[: len(first)] for tail in tails], False),
        ((first + 0.5 * second, second + 0.5 * first), False),
        ((first + hiss, second), True),
        ((first + 0.05 * second, 0.3 * second + 0.015 * first), True),
    ]


def judged(path, first, second):
    for channels, is_call in scenes(first, second):
        soundfile.write(path, np.stack(channels, 1), RATE, subtype="FLOAT")
        yield bool(sides(path)) == is_call


def test_ordinary_stereo_is_told_from_a_call(tmp_path):
    assert all(judged(tmp_path / "a.wav", say(list(WORDS) * 2), say(list(WORDS)[::-1] * 2)))


def test_real_speech_in_stereo_is_told_from_a_call(data, tmp_path):
    spoken = [
        u.load()[: 5 * RATE] for u in open_corpus(data / "LibriSpeech").test()[::15] if u.duration_s > 5
    ]
    spoken = [0.05 * samples / samples.std() for samples in spoken]
    for first, second in zip(spoken[::2], spoken[1::2], strict=False):
        assert list(judged(tmp_path / "a.wav", first, second)) == [True] * 9
