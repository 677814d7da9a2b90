"""Each family of transformers' networks as a pupil and as a teacher."""

import copy
import json

import pytest
import torch

import robustmix
from helpers import noise, run, say
from robustmix import hardening
from robustmix.models.pretrained import PretrainedCTC, PretrainedWhisper
from robustmix.recognizers.transcriber import Transcriber
from robustmix.tensors import padded

tf = pytest.importorskip("transformers")
import tiny_transformers as tiny  # noqa: E402

SOUNDS = [say(["aa", "t", "ow"]) + noise(10_400, 0.01), say(["s", "iy"]) + noise(7_200, 0.01)]


def kin(name, blank_last=False):
    def make(folder):
        letters = ["<s>", "</s>", "<unk>", "|", *"abcdefgh"]
        letters.insert(len(letters) * blank_last, "<pad>")
        tokenizer = tiny.ctc_tokenizer(folder, {letter: index for index, letter in enumerate(letters)})
        shape = (
            tiny.LAYER | tiny.CONVOLUTIONS | {"pad_token_id": tokenizer.pad_token_id, "num_hidden_layers": 2}
        )
        config = getattr(tf, f"{name}Config")(vocab_size=len(tokenizer), **shape)
        return tiny.saved(
            folder, getattr(tf, f"{name}ForCTC"), config, tf.Wav2Vec2FeatureExtractor(), tokenizer
        )

    return make


def wrapped(kind, source, language=None, **options):
    parts = robustmix.load_recognizer(f"hf:{source}", device="cpu", language=language).recognizer.transcribe
    return kind(parts.network, parts.extractor, parts.tokenizer, **options)


def step(network, loss):
    loss.backward()
    trained = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    # DistributedDataParallel fails on a weight that gets no gradient.
    assert [name for name, weight in trained.items() if weight.grad is None] == []
    torch.optim.Adam(trained.values(), 0.02).step()


@pytest.mark.parametrize("rank", [0, 2])
def test_frozen_layers_and_what_lies_below_them_do_not_train(rank, tmp_path):
    options = {"frozen_layers": 1, "imitated_layers": 2, "lora_rank": rank}
    network = wrapped(PretrainedCTC, kin("Wav2Vec2")(tmp_path), **options)
    network.start(None, torch.float32)
    trained = [name for name, weight in network.named_parameters() if weight.requires_grad]
    assert trained and [name for name in trained if ".layers.1." not in name] == []


@pytest.mark.parametrize(
    "options", [{}, {"lora_rank": 2, "gradient_checkpointing": True}], ids=["whole", "lora"]
)
@pytest.mark.parametrize(
    ("make", "language"),
    [
        (kin("Wav2Vec2", True), None),
        (kin("Hubert"), None),
        (kin("WavLM"), None),
        (tiny.wav2vec2_bert, None),
        (tiny.mms, "fi"),
    ],
    ids=["wav2vec2", "hubert", "wavlm", "w2v-bert", "mms"],
)
def test_a_ctc_network_learns_a_letter_and_is_saved_as_it_was_trained(make, language, options, tmp_path):
    source = make(tmp_path / "source")
    network = wrapped(PretrainedCTC, source, language, **options)
    hear = Transcriber(network, network.tokenizer)
    before = hear(SOUNDS)
    assert before == robustmix.load_recognizer(f"hf:{source}", language=language)(SOUNDS)
    teacher = network.start(["ñ"], torch.float32)
    lesson = teacher.lesson(*padded(SOUNDS), None)
    # So long that there is hardly room for a blank.
    tokens = torch.tensor([network.tokenizer.encode("ñ " * 14)] * 2)
    for _ in range(60):
        network.zero_grad()
        step(
            network,
            network.imitation(network.train()(*padded(SOUNDS)), lesson, tokens, torch.tensor([28, 20])),
        )
        if "ñ" in "".join(after := hear(SOUNDS)):
            break
    assert "ñ" in "".join(after)
    network.save(tmp_path / "saved", str(source))
    for named in {language, None}:
        assert robustmix.load_recognizer(f"hf:{tmp_path / 'saved'}", language=named)(SOUNDS) == after


def test_a_saved_mms_claims_only_the_language_that_it_has(tmp_path):
    source = tiny.mms(tmp_path / "source")
    wrapped(PretrainedCTC, source, "fi").save(tmp_path / "saved", str(source))
    with pytest.raises(robustmix.InputError, match="has no language en: it knows fin"):
        robustmix.load_recognizer(f"hf:{tmp_path / 'saved'}", language="en")


def test_a_language_model_is_saved_too_and_learns_of_new_letters(tmp_path):
    source = kin("Wav2Vec2")(tmp_path / "source")
    labels = ["", "<s>", "</s>", "⁇", " ", *"abcdefgh"]
    (source / "alphabet.json").write_text(json.dumps({"labels": labels, "is_bpe": False}))
    (source / "language_model").mkdir()
    (source / "language_model" / "3gram.bin").write_text("counts")
    network = wrapped(PretrainedCTC, source)
    network.start(["ñ a"], torch.float32)
    network.save(saved := tmp_path / "saved", str(source))
    assert (saved / "language_model" / "3gram.bin").read_text() == "counts"
    assert json.loads((saved / "alphabet.json").read_text()) == {"labels": [*labels, "ñ"], "is_bpe": False}


def test_imitation_costs_nothing_on_clean_audio_and_ignores_padding(tmp_path):
    network = wrapped(PretrainedCTC, tiny.wav2vec2_bert(tmp_path))
    clean, lengths = padded(SOUNDS)
    lesson = network.start(None, torch.float32).lesson(clean, lengths, None)

    def loss(wavs):
        return network.imitation(network.train()(wavs, lengths), lesson, None, None)

    assert loss(clean).item() == pytest.approx(0, abs=1e-6)
    clean[1, lengths[1] :] = 0.5
    assert loss(clean).item() == pytest.approx(0, abs=1e-6)
    assert loss(clean + torch.randn_like(clean) / 20) > 0.01


@pytest.mark.parametrize("name", ["Wav2Vec2", "Hubert", "WavLM"])
def test_without_transcripts_the_lower_half_and_the_convolutions_learn(name, tmp_path):
    network = wrapped(PretrainedCTC, kin(name)(tmp_path))
    before = copy.deepcopy(network.hf.base_model.state_dict())
    clean, lengths = padded(SOUNDS)
    lesson = network.start(None, torch.float32).lesson(clean, lengths, None)
    step(
        network,
        network.imitation(network.train()(clean + torch.randn_like(clean) / 20, lengths), lesson, None, None),
    )
    changed = {
        key for key, weight in network.hf.base_model.state_dict().items() if not weight.equal(before[key])
    }
    assert {".".join(key.split(".")[:3]) for key in changed if not key.startswith("feature_projection")} == {
        "feature_extractor.conv_layers.0",
        "feature_extractor.conv_layers.1",
        "encoder.layers.0",
    }


def test_whisper_packs_speech_and_keeps_noise_apart(tmp_path):
    network = wrapped(PretrainedWhisper, tiny.whisper(tmp_path)).train()
    nothing = network.tokenizer.nothing[0]
    wavs, lengths = padded([noise(size, seed=size) for size in (20_000, 14_000, 9_000, 3_000, 2_000)])
    heard = network(wavs, lengths, torch.tensor([[2, 3], [4, 0], [5, 0], [nothing, 0], [6, 0]]))
    assert (heard.said, heard.frames.tolist()) == ([[1, 2, 4, 5], [3], None], [96, 43, 9])


def test_a_whisper_run_leaves_its_decoder_and_its_settings(training_tones, tmp_path, monkeypatch):
    source = tiny.whisper(tmp_path / "source", begin_suppress_tokens=[0, 51])
    # A random decoder cannot get better.
    monkeypatch.setattr(hardening, "keep_harmless", lambda *_: {"steps": 3})
    monkeypatch.setattr(type(tf.AutoTokenizer.from_pretrained(source)), "encode", lambda *_, **__: [1, 2, 3])
    quick = "--number_of_epochs 1 --steps_per_epoch 3 --batch_seconds 4 --noise_only_share 0.3 --sweeps noise --snr 0"
    quick += " --test_minutes 0.1 --language fi"
    assert run(f"harden hf:{source} --data {training_tones} --out {tmp_path}/out {quick}") == 0
    old, new = (tf.AutoModelForSpeechSeq2Seq.from_pretrained(f) for f in (source, tmp_path / "out" / "model"))
    changed = {name for name, weight in new.state_dict().items() if not weight.equal(old.state_dict()[name])}
    assert changed and all(name.startswith("model.encoder.") for name in changed)
    before, after = (
        json.loads((f / "generation_config.json").read_text()) for f in (source, tmp_path / "out" / "model")
    )
    assert after == before | {"begin_suppress_tokens": [0]}
    card = (tmp_path / "out" / "model" / "README.md").read_text()
    assert '`generate_kwargs={"num_beams": 1, "language": "fi"}`' in card


@pytest.fixture
def whisper():
    try:
        tf.AutoConfig.from_pretrained("openai/whisper-tiny")
    except OSError:
        pytest.skip("cannot download openai/whisper-tiny")
    return wrapped(PretrainedWhisper, "openai/whisper-tiny", "en")


def test_whispers_loss_is_that_of_transformers(whisper, data):
    spoken = min(robustmix.open_corpus(data / "LibriSpeech").test(), key=lambda u: abs(u.duration_s - 4))
    tokens, hf = torch.tensor([whisper.tokenizer.encode(spoken.text.lower())]), whisper.tokenizer.hf
    hf.set_prefix_tokens(language="en", task="transcribe")
    whole = torch.tensor([hf(f" {spoken.text.lower()}").input_ids])
    labels = whole[:, 1:].index_fill(1, torch.arange(3), -100)
    with torch.no_grad():
        ours = whisper.loss(whisper.eval()(*padded([spoken.load()]), tokens), tokens, None)
        features = whisper.extractor(spoken.load(), sampling_rate=16_000, return_tensors="pt")
        theirs = whisper.hf(**features, decoder_input_ids=whole[:, :-1], labels=labels).loss
    assert ours.item() == pytest.approx(theirs.item(), rel=1e-4)


def test_whisper_learns_to_say_nothing_for_noise(whisper):
    hiss, nothing = padded([noise(48_000)]), torch.tensor([whisper.tokenizer.nothing])
    lesson = whisper.start([""], torch.float32).lesson(*hiss, nothing)
    optimiser = torch.optim.Adam([w for w in whisper.parameters() if w.requires_grad], 2e-4)
    losses = []
    for _ in range(3):
        optimiser.zero_grad()
        losses.append(whisper.imitation(whisper.eval()(*hiss, nothing), lesson, nothing, None))
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < losses[0] / 2
    assert Transcriber(whisper, whisper.tokenizer)([noise(48_000, seed=1)]) == [""]
