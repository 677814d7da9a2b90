"""Tiny random models of each architecture, against transformers' own pipeline."""

import hashlib
import shutil
from functools import partial

import numpy as np
import pytest
import soxr
import torch

from helpers import RATE, noise, tone
from robustmix import InputError, load_recognizer

transformers = pytest.importorskip("transformers")
import tiny_transformers as tiny  # noqa: E402

CLIPS = [tone(300) + noise(amplitude=0.01), noise(seed=1), noise(12_000, seed=2) * tone(5, 12_000, 1)]


def load(folder, **options):
    return load_recognizer(f"hf:{folder}", device="cpu", **options)


def piped(folder, clips=CLIPS, **generate):
    """One clip at a time. The pipeline has a search of its own, so a test names the checkpoint's."""
    pipeline = transformers.pipeline("automatic-speech-recognition", str(folder), device="cpu")
    options = {"generate_kwargs": generate} if generate else {}
    return [pipeline(clip, **options)["text"].strip() for clip in clips]


@pytest.mark.parametrize(
    ("make", "search", "recorded"),
    [
        (tiny.wav2vec2, {}, "greedy CTC"),
        (tiny.wav2vec2_bert, {}, "greedy CTC"),
        (partial(tiny.parakeet, head="CTC"), {}, "greedy CTC, cut at pauses past 399 s"),
        (tiny.parakeet, {"num_beams": 1}, "greedy, cut at pauses past 399 s"),
        (tiny.moonshine, {"num_beams": 1, "max_new_tokens": 50}, "greedy, cut at pauses past 40 s"),
        (
            tiny.speech2text,
            {"num_beams": 2, "max_new_tokens": 50},
            "beam search of 2, cut at pauses past 40 s",
        ),
        (tiny.speecht5, {"num_beams": 1, "max_new_tokens": 50}, "greedy, cut at pauses past 40 s"),
        (tiny.encoder_decoder, {"num_beams": 1, "max_new_tokens": 50}, "greedy, cut at pauses past 40 s"),
    ],
    ids=[
        "wav2vec2",
        "w2v-bert",
        "parakeet ctc",
        "tdt",
        "moonshine",
        "speech2text",
        "speecht5",
        "encoder-decoder",
    ],
)
def test_a_batch_gives_what_the_pipeline_gives_for_each_clip(make, search, recorded, tmp_path):
    model = load(make(tmp_path))
    heard = model(CLIPS)
    assert heard == piped(tmp_path, **search)
    assert len(set(heard)) > 1
    assert model.details["decoding"] == recorded
    assert len(model([np.zeros(5, np.float32)])) == 1


def test_a_transducer_keeps_repeated_tokens_and_reaches_the_end(tmp_path):
    tiny.edit(tiny.parakeet(tmp_path, "RNNT") / "generation_config.json", suppress_tokens=None)
    network = transformers.AutoModelForRNNT.from_pretrained(tmp_path)
    processor = transformers.AutoProcessor.from_pretrained(tmp_path)
    tokens = network.generate(**processor(CLIPS[1], sampling_rate=RATE)).sequences
    (expected,) = processor.batch_decode(tokens, skip_special_tokens=True)
    assert len(expected.split()) > max(20, len(set(expected.split())))
    tiny.edit(tmp_path / "generation_config.json", max_length=5)
    assert load(tmp_path)(CLIPS)[1] == expected


def test_an_8_khz_model_is_fed_its_own_rate(tmp_path):
    model = load(tiny.wav2vec2(tmp_path, rate=8000))
    assert model(CLIPS) == piped(tmp_path, [soxr.resample(clip, RATE, 8000) for clip in CLIPS])
    assert model.details["sample rate"] == "8000 Hz"


@pytest.mark.parametrize(
    ("language", "code", "letters"),
    [
        (None, "eng", "abc"),
        ("fi", "fin", "äöyk"),
        ("sr", "srp-script_cyrillic", "жшч"),
        ("sr-Latn", "srp-script_latin", "čšž"),
    ],
)
def test_mms_takes_the_languages_adapter(language, code, letters, tmp_path):
    model = load(tiny.mms(tmp_path), language=language)
    network = transformers.Wav2Vec2ForCTC.from_pretrained(tmp_path)
    processor = transformers.AutoProcessor.from_pretrained(tmp_path)
    if language:
        network.load_adapter(code)
        processor.tokenizer.set_target_lang(code)
    logits = network(**processor(CLIPS[1], sampling_rate=RATE, return_tensors="pt")).logits
    assert model(CLIPS)[1] == processor.decode(logits.argmax(-1)[0])
    assert set(model(CLIPS)[1]) & set(letters)
    assert model.details["language"] == code


def test_a_language_without_an_adapter_is_refused(tmp_path):
    with pytest.raises(InputError, match="has no language de: it knows eng, fin"):
        load(tiny.mms(tmp_path), language="de")


@pytest.mark.parametrize("file", ["processor_config.json", "tokenizer_config.json"])
def test_a_checkpoint_with_a_language_model_is_decoded_greedily_and_says_so(file, tmp_path):
    expected = piped(tiny.wav2vec2(tmp_path))
    tiny.edit(tmp_path / file, processor_class="Wav2Vec2ProcessorWithLM")
    model = load(tmp_path)
    assert model(CLIPS) == expected
    assert model.details["decoding"] == "greedy CTC, without its language model"


def test_phones_are_spaced(tmp_path):
    labels = ["aa", "iy", "s", "sh", "t"]
    (heard,) = load(tiny.wav2vec2(tmp_path, labels=labels), unit="phone")(CLIPS[1:2])
    assert len(heard.split()) > 10
    assert set(heard.split()) <= {*labels, "<s>", "</s>", "<unk>"}


@pytest.mark.parametrize(
    "own",
    [{"language": "finnish"}, {"language": "<|fi|>", "task": "translate"}, {"forced_decoder_ids": [[1, 71]]}],
)
def test_whispers_own_beams_and_language_are_recorded(own, tmp_path):
    model = load(tiny.whisper(tmp_path, num_beams=3, **own))
    assert (model.details["decoding"], model.details["language"]) == ("beam search of 3", "fi")
    clips = [clip[:6000] for clip in CLIPS]
    told = {"language": "fi", "task": "transcribe", "max_new_tokens": 20}
    assert (
        model(clips)
        == piped(tmp_path, clips, num_beams=3, **told)
        != piped(tmp_path, clips, num_beams=1, **told)
    )


@pytest.mark.parametrize(
    ("language", "code"), [("sv-SE", "sv"), ("nb", "no"), ("jv", "jw"), ("Finnish", "fi"), (None, "detected")]
)
def test_whisper_without_a_generation_config_takes_any_spelling(language, code, tmp_path):
    clips = [clip[:6000] for clip in CLIPS]
    tiny.whisper(tmp_path, suppress_tokens=None)
    told = {"language": code if language else None, "task": "transcribe", "max_new_tokens": 20}
    expected = piped(tmp_path, clips, num_beams=1, **told)
    (tmp_path / "generation_config.json").unlink()
    model = load(tmp_path, language=language)
    assert (model(clips), model.details["language"]) == (expected, code)


def test_an_english_whisper_refuses_other_languages(tmp_path):
    tiny.whisper(tmp_path, is_multilingual=False)
    assert load(tmp_path, language="en-GB").details["language"] == "en"
    with pytest.raises(InputError, match="English only"):
        load(tmp_path, language="fi")


def test_seamless_transcribes_and_never_translates(tmp_path):
    model = load(tiny.seamless(tmp_path), language="fi")
    search = {"num_beams": 1, "max_new_tokens": 50}
    assert (
        model(CLIPS) == piped(tmp_path, tgt_lang="fin", **search) != piped(tmp_path, tgt_lang="eng", **search)
    )
    codes = [load(tmp_path, language=language).details["language"] for language in ("no", "zh", "zh-TW")]
    assert codes == ["nob", "cmn", "cmn_Hant"]
    with pytest.raises(InputError, match="give --language"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("make", "key", "prompt", "untold"),
    [
        (tiny.canary, "source_language", "decoder_input_ids", "en"),
        (tiny.qwen3_asr, "language", "input_ids", "detected"),
    ],
)
def test_a_prompted_model_is_asked_in_its_language_and_the_prompt_is_no_output(
    make, key, prompt, untold, tmp_path
):
    model = load(make(tmp_path), language="fin")
    network = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(tmp_path)
    processor = transformers.AutoProcessor.from_pretrained(tmp_path)
    inputs = processor.apply_transcription_request(CLIPS[1], **{key: "fi"})
    tokens = network.generate(**inputs, max_new_tokens=50)[0, inputs[prompt].shape[1] :]
    assert model(CLIPS)[1] == processor.tokenizer.decode(tokens, skip_special_tokens=True).strip() != ""
    assert (model.details["language"], load(tmp_path).details["language"]) == ("fi", untold)
    with pytest.raises(InputError, match="no language zu"):
        load(tmp_path, language="zu")


def test_neither_sampling_nor_a_short_max_length_is_obeyed(tmp_path):
    never_ends = {"suppress_tokens": [0, 1, 2, 3]}
    expected = load(tiny.moonshine(tmp_path / "plain", **never_ends))(CLIPS)
    model = load(tiny.moonshine(tmp_path / "sampling", do_sample=True, max_length=5, **never_ends))
    assert model(CLIPS) == expected
    assert len(expected[0].split()) == 50
    assert model.details["decoding"].startswith("greedy in place of sampling")


def test_dither_is_the_same_each_time_and_in_any_batch(tmp_path):
    model = load(tiny.speech2text(tmp_path, dither=3000.0))
    before = torch.get_rng_state()
    assert model(CLIPS) == model(CLIPS[::-1])[::-1] == [model([clip])[0] for clip in CLIPS]
    assert torch.equal(before, torch.get_rng_state())


def test_a_constant_band_is_normalised_to_zero(tmp_path):
    silence = np.zeros(RATE, np.float32)
    network = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(tiny.speech2text(tmp_path))
    processor = transformers.AutoProcessor.from_pretrained(tmp_path)
    with np.errstate(all="ignore"):
        features = processor(silence, sampling_rate=RATE, return_tensors="pt").input_features
    broken, mended = (
        processor.batch_decode(network.generate(given, max_new_tokens=50), skip_special_tokens=True)
        for given in (features, features.where(features.isfinite(), 0))
    )
    assert load(tmp_path)([silence]) == mended != broken


def test_an_output_that_is_not_a_number_is_no_transcript(tmp_path):
    tiny.edit(tiny.wav2vec2(tmp_path) / "config.json", layer_norm_eps=-1e9)
    with pytest.raises(InputError, match="not a number"):
        load(tmp_path)(CLIPS)


def test_audio_past_the_encoders_positions_is_cut_at_its_pause(tmp_path):
    model = load(tiny.speech2text(tmp_path, max_source_positions=200))
    first, second = np.pad(noise(20_000), (0, 1600)), np.pad(noise(20_000, seed=1), (1600, 0))
    assert model([np.concatenate([first, second])]) == [" ".join(model([first, second]))]


def test_speech_that_fills_the_decoder_is_heard_in_halves_but_a_loop_is_not(tmp_path):
    clip = np.concatenate([noise(15_000), np.zeros(3200, np.float32), noise(15_000, seed=1)])
    fluent = load(tiny.moonshine(tmp_path / "a", 43, suppress_tokens=[0, 1, 2, 3], no_repeat_ngram_size=2))
    assert len(fluent([clip])[0].split()) >= 80
    looping = load(tiny.moonshine(tmp_path / "b", 43, suppress_tokens=list(range(53))))
    assert looping([clip])[0].split() == ["su"] * 40


def test_whispers_loop_ends_at_a_length_that_follows_each_clips_own(tmp_path):
    but_one = [token for token in range(400) if token != 7]
    looping = load(tiny.whisper(tmp_path, positions=200, suppress_tokens=but_one), language="en")
    # The prompt takes four places.
    assert [len(text.split()) for text in looping([noise(8000), noise(32_000)])] == [47, 77]


@pytest.mark.parametrize(
    ("make", "file", "changes"),
    [
        (tiny.wav2vec2, "config.json", {"layer_norm_eps": 0.1}),
        (tiny.wav2vec2, "vocab.json", {"a": 6, "b": 5}),
        (tiny.wav2vec2, "tokenizer_config.json", {"do_lower_case": True}),
        (tiny.wav2vec2, "processor_config.json", {"feature_extractor": {"do_normalize": False}}),
        (tiny.moonshine, "generation_config.json", {"num_beams": 2}),
    ],
)
def test_each_setting_is_in_the_fingerprint_and_nothing_else(make, file, changes, tmp_path):
    first = load(make(tmp_path / "first")).fingerprint
    moved = shutil.copytree(tmp_path / "first", tmp_path / "second")
    for name in ("README.md", "training_args.bin", "trainer_state.json"):
        (moved / name).write_text("{}")
    assert load(moved).fingerprint == first
    tiny.edit(moved / file, **changes)
    assert load(moved).fingerprint != first


def flip_a_weight(path):
    data = bytearray(path.read_bytes())
    data[-4] ^= 1
    path.write_bytes(data)


def test_shards_the_language_and_its_adapter_alone_are_in_the_fingerprint(tmp_path):
    network = transformers.Wav2Vec2ForCTC.from_pretrained(tiny.mms(tmp_path))
    (tmp_path / "model.safetensors").unlink()
    network.save_pretrained(tmp_path, max_shard_size="6KB")
    seen = [load(tmp_path, language=language).fingerprint for language in ("en", "fi")]
    flip_a_weight(tmp_path / "adapter.srp-script_latin.safetensors")
    assert load(tmp_path, language="fin").fingerprint == seen[-1]
    for path in (tmp_path / "adapter.fin.safetensors", max(tmp_path.glob("model-*"))):
        flip_a_weight(path)
        seen.append(load(tmp_path, language="fi").fingerprint)
    assert len(set(seen)) == 4


def test_a_file_in_the_hubs_cache_is_known_by_its_name_without_being_read(tmp_path):
    folder, blobs = tiny.wav2vec2(tmp_path / "model"), tmp_path / "blobs"
    plain, weights = load(folder).fingerprint, folder / "model.safetensors"
    blobs.mkdir()
    weights.symlink_to(weights.rename(blobs / hashlib.sha256(weights.read_bytes()).hexdigest()))
    flip_a_weight(weights)
    assert load(folder).fingerprint == plain


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_folder_runs_no_code(tmp_path):
    folder, marker = tiny.wav2vec2(tmp_path / "model"), tmp_path / "ran"
    (folder / "model.safetensors").unlink()
    torch.save({"weight": Payload(marker)}, folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="cannot load"):
        load(folder)
    (folder / "own.py").write_text(f"open({str(marker)!r}, 'w')")
    tiny.edit(folder / "config.json", model_type="own", auto_map={"AutoConfig": "own.Config"})
    with pytest.raises(InputError, match="custom code"):
        load(folder)
    assert not marker.exists()


def test_what_cannot_transcribe_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match="neither a folder nor a hub name"):
        load(tmp_path / "mistyped")
    transformers.BertConfig().save_pretrained(tmp_path / "text")
    with pytest.raises(InputError, match="is a bert model"):
        load(tmp_path / "text")
    (tiny.wav2vec2(tmp_path / "tuned") / "adapter_config.json").write_text("{}")
    with pytest.raises(InputError, match="PEFT adapter"):
        load(tmp_path / "tuned")
