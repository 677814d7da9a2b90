"""Tiny random models for each of SpeechBrain's inference classes, against those classes themselves."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import sentencepiece
import soundfile
import soxr
import torch
from hyperpyyaml import load_hyperpyyaml
from speechbrain.inference import ASR
from speechbrain.utils.dynamic_chunk_training import DynChunkTrainConfig

from helpers import RATE, noise, tone
from robustmix import InputError
from robustmix.recognizers.pretrained import load_pretrained

CLIPS = [tone(300, 8000) + noise(8000, 0.01), noise(8000, seed=1) * tone(5, 8000, 1)]
PHONES = ["aa", "iy", "s", "sh", "t", "k", "m"]
FEATURES = """
sample_rate: 16000
compute_features: !new:speechbrain.lobes.features.Fbank {n_mels: 8, sample_rate: !ref <sample_rate>}
normalize: !new:speechbrain.processing.features.InputNormalization {norm_type: sentence}
enc: !new:torch.nn.Linear [8, 8]
"""
ENCODER = """
encoder: !new:speechbrain.nnet.containers.LengthsCapableSequential
    compute_features: !ref <compute_features>
    normalize: !ref <normalize>
    enc: !ref <enc>
pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
    loadables: {model: !ref <model>, tokenizer: !ref <tokenizer>}
"""
CTC = f"""{FEATURES}
model: !new:torch.nn.ModuleList [[!ref <enc>]]
tokenizer: !new:speechbrain.dataio.encoder.CTCTextEncoder
{ENCODER}
decoding_function: !name:speechbrain.decoders.ctc_greedy_decode {{blank_id: 0}}
modules: {{encoder: !ref <encoder>}}
"""
ATTENTION = """
emb: !new:speechbrain.nnet.embedding.Embedding {num_embeddings: 8, embedding_dim: 4}
dec: !new:speechbrain.nnet.RNN.AttentionalRNNDecoder
    {rnn_type: gru, attn_type: content, hidden_size: 8, attn_dim: 4, num_layers: 1, enc_dim: 8, input_size: 4}
seq_lin: !new:speechbrain.nnet.linear.Linear {input_size: 8, n_neurons: 8}
model: !new:torch.nn.ModuleList [[!ref <enc>, !ref <emb>, !ref <dec>, !ref <seq_lin>]]
test_search: !new:speechbrain.decoders.S2SRNNBeamSearcher
    {embedding: !ref <emb>, decoder: !ref <dec>, linear: !ref <seq_lin>, bos_index: 1, eos_index: 2,
     min_decode_ratio: 0.2, max_decode_ratio: 0.5, beam_size: 3}
"""
TRANSDUCER = """
emb: !new:speechbrain.nnet.embedding.Embedding {num_embeddings: 8, consider_as_one_hot: true, blank_id: 0}
dec: !new:speechbrain.nnet.RNN.GRU {input_size: 7, hidden_size: 8}
lin: !new:torch.nn.Linear [8, 8]
model: !new:torch.nn.ModuleList [[!ref <enc>, !ref <emb>, !ref <dec>, !ref <lin>]]
tokenizer: !new:sentencepiece.SentencePieceProcessor
decoder: !new:speechbrain.decoders.transducer.TransducerBeamSearcher
    decode_network_lst: [!ref <emb>, !ref <dec>]
    tjoint: !new:speechbrain.nnet.transducer.transducer_joint.Transducer_joint {joint: sum}
    classifier_network: [!ref <lin>]
    blank_id: 0
    beam_size: 1
"""
STREAMING = f"""
enc: !new:speechbrain.lobes.models.transformer.TransformerASR.EncoderWrapper
    - !new:speechbrain.lobes.models.transformer.TransformerASR.TransformerASR
        {{input_size: 8, tgt_vocab: 8, d_model: 8, nhead: 2, num_encoder_layers: 1, num_decoder_layers: 0, d_ffn: 8,
         encoder_module: conformer, attention_type: RelPosMHAXL, kernel_size: 3, normalize_before: true, causal: false}}
{TRANSDUCER}
features: !new:speechbrain.nnet.containers.LengthsCapableSequential
    - !new:speechbrain.lobes.features.Fbank {{n_mels: 8}}
fea_streaming_extractor: !new:speechbrain.lobes.features.StreamingFeatureWrapper
    module: !ref <features>
    properties: !new:speechbrain.utils.filter_analysis.FilterProperties {{window_size: 401, stride: 160}}
make_decoder_streaming_context: !name:speechbrain.decoders.transducer.TransducerGreedySearcherStreamingContext
decoding_function: !name:speechbrain.decoders.transducer.TransducerBeamSearcher.transducer_greedy_decode_streaming
    - !ref <decoder>
make_tokenizer_streaming_context: !name:builtins.dict
tokenizer_decode_streaming: !name:test_speechbrain_models.spelled
modules: {{enc: !ref <enc>, proj_enc: !new:torch.nn.Identity {{}}}}
pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
    loadables: {{model: !ref <model>, tokenizer: !ref <tokenizer>}}
"""
WHISPER = """
language: {language}
sample_rate: 16000
normalized_transcripts: false
whisper: !new:speechbrain.integrations.huggingface.whisper.Whisper
    {{source: {source}, save_path: {source}, language: !ref <language>}}
decoder: !new:speechbrain.decoders.seq2seq.S2SWhisperGreedySearcher
    {{model: !ref <whisper>, min_decode_ratio: 0, max_decode_ratio: 1, suppress_tokens: []}}
modules: {{whisper: !ref <whisper>, decoder: !ref <decoder>}}
pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer {{}}
"""


def spelled(tokenizer, tokens, context):
    return tokenizer.decode(tokens)


def saved(folder, yaml, seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "hyperparams.yaml").write_text(yaml)
    hparams = load_hyperpyyaml(yaml)
    torch.manual_seed(seed)
    weights = {key: torch.randn_like(weight) for key, weight in hparams["model"].named_parameters()}
    torch.save(hparams["model"].state_dict() | weights, folder / "model.ckpt")
    if "CTCTextEncoder" in yaml:
        hparams["tokenizer"].update_from_iterable([PHONES])
        hparams["tokenizer"].insert_blank(index=0)
        hparams["tokenizer"].save(folder / "tokenizer.ckpt")
    else:
        with (folder / "tokenizer.ckpt").open("wb") as file:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(["a b c d"]), model_writer=file, model_type="char", minloglevel=2
            )
    return folder


def load(folder, language=None):
    return load_pretrained(str(folder), "cpu", "fp32", "word", language)


def stock(kind, folder):
    return kind.from_hparams(str(folder), run_opts={"device": "cpu"})


def one_by_one(interface, clips=CLIPS):
    return [interface.transcribe_batch(torch.tensor(c)[None], torch.ones(1))[0][0] for c in clips]


@pytest.mark.parametrize("rate", [16_000, 8000])
def test_phones_are_spaced_and_the_yamls_rate_is_fed(rate, tmp_path):
    model = load(saved(tmp_path, CTC.replace("16000", str(rate))))
    heard, resampled = model(CLIPS), [soxr.resample(clip, RATE, rate) for clip in CLIPS]
    assert [text.replace(" ", "") for text in heard] == one_by_one(stock(ASR.EncoderASR, tmp_path), resampled)
    assert len(heard[0].split()) > 5
    assert set(heard[0].split()) <= set(PHONES)
    assert (model.details["decoding"], model.details.get("sample rate")) == (
        "greedy CTC",
        {8000: "8000 Hz"}.get(rate),
    )


def test_statistics_of_the_batch_do_not_reach_a_clip(tmp_path):
    model = load(saved(tmp_path, CTC.replace("sentence", "batch")))
    assert model(CLIPS) == [model([clip])[0] for clip in CLIPS]


def test_a_transducer(tmp_path):
    modules = "transducer_beam_search: true\nmodules: {encoder: !ref <encoder>, decoder: !ref <decoder>}"
    model = load(saved(tmp_path, FEATURES + TRANSDUCER + ENCODER + modules))
    assert model(CLIPS) == one_by_one(stock(ASR.EncoderDecoderASR, tmp_path)) != ["", ""]
    assert model.details["decoding"] == "greedy"


def test_a_recipes_checkpoint_opens_with_the_lines_in_the_manual(tmp_path):
    run = saved(tmp_path / "run", FEATURES + ATTENTION)
    with pytest.raises(InputError, match="no pretrainer"):
        load(run)
    checkpoint = shutil.copytree(run, tmp_path / "mine")
    (checkpoint / "hyperparams.yaml").rename(checkpoint / "recipe.yaml")
    load_hyperpyyaml(FEATURES)["normalize"]._save(checkpoint / "normalizer.ckpt")
    manual = (Path(__file__).parents[1] / "docs/models.md").read_text(encoding="utf-8")
    (checkpoint / "hyperparams.yaml").write_text(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1])
    flat = "tokenizer: !new:sentencepiece.SentencePieceProcessor" + ENCODER
    saved(
        run, FEATURES + ATTENTION + flat + "modules: {encoder: !ref <encoder>, decoder: !ref <test_search>}"
    )
    model = load(checkpoint)
    assert model(CLIPS) == one_by_one(stock(ASR.EncoderDecoderASR, run)) != ["", ""]
    assert model.details["decoding"] == "beam search of 3"
    (checkpoint / "recipe.yaml").write_text((FEATURES + ATTENTION).replace("beam_size: 3", "beam_size: 2"))
    assert load(checkpoint).fingerprint != model.fingerprint


@pytest.mark.parametrize("chunks", [(24, 4), (16, 2)])
def test_a_streaming_model_hears_chunks(chunks, tmp_path):
    own = "dynchunktrain_config: !new:speechbrain.utils.dynamic_chunk_training.DynChunkTrainConfig [16, 2]"
    model = load(saved(tmp_path, STREAMING + own * (chunks == (16, 2))))
    soundfile.write(tmp_path / "clip.wav", CLIPS[1], RATE, "FLOAT")
    expected = stock(ASR.StreamingASR, tmp_path).transcribe_file(
        str(tmp_path / "clip.wav"), DynChunkTrainConfig(*chunks), use_torchaudio_streaming=False
    )
    assert model(CLIPS)[1] == expected != ""
    assert model.details["decoding"] == "streaming in chunks of {} frames, left context {}".format(*chunks)


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    pytest.importorskip("transformers")
    import tiny_transformers

    source = tiny_transformers.whisper(tmp_path_factory.mktemp("whisper"), size=51_865)

    def folder(language):
        made = tmp_path_factory.mktemp("yaml")
        (made / "hyperparams.yaml").write_text(WHISPER.format(source=source, language=language))
        return made

    return folder


def test_whisper_is_told_the_language(whisper):
    english, finnish = whisper("english"), whisper("finnish")
    told, untold = load(english, "fi-FI"), load(english)
    assert told(CLIPS[:1]) == one_by_one(stock(ASR.WhisperASR, finnish), CLIPS[:1]) != untold(CLIPS[:1])
    assert (told.details["language"], untold.details["language"]) == ("fi", "en")
    assert told.fingerprint != untold.fingerprint
    first, second = np.pad(noise(20 * RATE), (0, 1600)), np.pad(noise(20 * RATE, seed=1), (1600, 0))
    assert told([np.concatenate([first, second])]) == [" ".join(told([first, second]))]


def test_whisper_without_a_language_detects_it_and_its_source_is_in_the_fingerprint(whisper):
    folder = whisper("null")
    model, interface = load(folder), stock(ASR.WhisperASR, folder)
    interface.mods.decoder.set_lang_tokens(interface.detect_language_batch(torch.tensor(CLIPS[1])[None])[0])
    assert (model(CLIPS)[1:], model.details["language"]) == (one_by_one(interface, CLIPS[1:]), "detected")
    weights = Path(interface.mods.whisper.config.name_or_path, "model.safetensors")
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    assert load(folder).fingerprint != model.fingerprint


def test_the_fingerprint_follows_what_the_yaml_fetches(tmp_path):
    first = load(saved(tmp_path / "first", CTC)).fingerprint
    moved = shutil.copytree(tmp_path / "first", tmp_path / "moved")
    for unused in ("README.md", "optimizer.ckpt"):
        (moved / unused).write_text("more")
    assert load(moved).fingerprint == first
    paths = f"    paths: {{model: {tmp_path}/first/model.ckpt}}\n    loadables"
    elsewhere = load(saved(moved, CTC.replace("    loadables", paths))).fingerprint
    saved(tmp_path / "first", CTC, seed=1)
    assert load(moved).fingerprint != elsewhere


def test_a_checkpoint_that_lacks_a_weight_is_refused(tmp_path):
    torch.save({"other.weight": torch.ones(1)}, saved(tmp_path, CTC) / "model.ckpt")
    with pytest.raises(InputError, match=r"lacks the weight 0\.weight"):
        load(tmp_path)
