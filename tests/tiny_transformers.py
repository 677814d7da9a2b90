"""Folders of tiny random models, one function for each architecture of transformers."""

import io
import json
import string

import sentencepiece
import torch
import transformers as tf
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

WORDS = [first + second for first in "bdgklmnprs" for second in "aeiou"]
CONVOLUTIONS = {
    "conv_dim": (8, 8),
    "conv_stride": (20, 16),
    "conv_kernel": (20, 16),
    "num_conv_pos_embeddings": 4,
    "num_conv_pos_embedding_groups": 2,
}
LAYER = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
BOTH_SIDES = {
    f"{side}_{key}": value
    for side in ("encoder", "decoder")
    for key, value in (("layers", 1), ("attention_heads", 2), ("ffn_dim", 16))
}
CONFORMER = LAYER | {"subsampling_conv_channels": 4, "num_mel_bins": 80}
IDS = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2}


def saved(folder, kind, config, *parts, **generation):
    """Weights are large, so that the output depends on the audio, and the sentence's end is unlikely."""
    torch.manual_seed(0)
    network = kind(config)
    with torch.no_grad():
        for weight in network.parameters():
            if weight.dim() > 1:
                weight.normal_(0, 2 / weight[0].numel() ** 0.5)
    if network.can_generate():
        for key, value in generation.items():
            setattr(network.generation_config, key, value)
        network.generation_config._from_model_config = False
    for part in (network, *parts):
        part.save_pretrained(folder)
    return folder


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def word_tokenizer(*special, kind=tf.PreTrainedTokenizerFast, **options):
    marks = ["<s>", "<pad>", "</s>", "<unk>", *special]
    vocabulary = {token: index for index, token in enumerate(marks + [f"▁{word}" for word in WORDS])}
    core = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
    core.pre_tokenizer, core.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    core.add_special_tokens(marks)
    names = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    return kind(tokenizer_object=core, **names, **options)


def labelled(labels):
    return {label: index for index, label in enumerate(["<pad>", "<s>", "</s>", "<unk>", "|", *labels])}


def ctc_tokenizer(folder, vocabulary, **options):
    folder.mkdir(exist_ok=True)
    (folder / "vocab.json").write_text(json.dumps(vocabulary))
    return tf.Wav2Vec2CTCTokenizer(str(folder / "vocab.json"), **options)


def pieces_file(folder):
    folder.mkdir(exist_ok=True)
    proto = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(WORDS), model_writer=proto, model_type="char", minloglevel=2,
        bos_id=0, pad_id=1, eos_id=2, unk_id=3,
    )  # fmt: skip
    (folder / "pieces").write_bytes(proto.getvalue())
    return str(folder / "pieces"), sentencepiece.SentencePieceProcessor(model_proto=proto.getvalue())


def wav2vec2(folder, rate=16_000, labels=string.ascii_lowercase):
    tokenizer = ctc_tokenizer(folder, labelled(labels))
    processor = tf.Wav2Vec2Processor(tf.Wav2Vec2FeatureExtractor(sampling_rate=rate), tokenizer)
    config = tf.Wav2Vec2Config(vocab_size=len(tokenizer), **LAYER, **CONVOLUTIONS)
    return saved(folder, tf.Wav2Vec2ForCTC, config, processor)


def wav2vec2_bert(folder):
    tokenizer = ctc_tokenizer(folder, labelled(string.ascii_lowercase))
    processor = tf.Wav2Vec2BertProcessor(tf.SeamlessM4TFeatureExtractor(), tokenizer)
    config = tf.Wav2Vec2BertConfig(vocab_size=len(tokenizer), output_hidden_size=16, **LAYER)
    return saved(folder, tf.Wav2Vec2BertForCTC, config, processor)


def mms(folder):
    letters = {"eng": "abc", "fin": "äöyk", "srp-script_latin": "čšž", "srp-script_cyrillic": "жшч"}
    tokenizer = ctc_tokenizer(
        folder, {code: labelled(own) for code, own in letters.items()}, target_lang="eng"
    )
    shape = LAYER | CONVOLUTIONS | {"adapter_attn_dim": 4, "do_stable_layer_norm": True}
    for code, own in letters.items():
        adapters = tf.Wav2Vec2ForCTC(tf.Wav2Vec2Config(vocab_size=5 + len(own), **shape))._get_adapters()
        torch.manual_seed(1)
        weights = {
            key: torch.randn_like(weight) / weight.shape[-1] ** 0.5 for key, weight in adapters.items()
        }
        save_file(weights, folder / f"adapter.{code}.safetensors")
    processor = tf.Wav2Vec2Processor(tf.Wav2Vec2FeatureExtractor(), tokenizer)
    return saved(folder, tf.Wav2Vec2ForCTC, tf.Wav2Vec2Config(vocab_size=8, **shape), processor)


def whisper(folder, size=None, positions=24, **generation):
    """It hears 2 s at a time, or, with the `size` of a real vocabulary, 30 s."""
    from transformers.models.whisper.tokenization_whisper import LANGUAGES

    languages = [f"<|{code}|>" for code in LANGUAGES]
    tasks = [f"<|{task}|>" for task in ("translate", "transcribe", "startoflm", "startofprev", "nospeech")]
    marks = ["<|endoftext|>", "<|startoftranscript|>", *languages, *tasks, "<|notimestamps|>"]
    words = ["Ġ"] + [f"Ġ{word}" for word in WORDS]
    words += [f"Ġw{index}" for index in range((size or 0) - len(words) - len(marks))]
    ids = {token: index for index, token in enumerate(words + marks)}
    tokenizer = tf.WhisperTokenizer(vocab=ids, merges=[], pad_token=marks[0], extra_special_tokens=marks[1:])
    window_s, end = 30 if size else 2, ids[marks[0]]
    config = tf.WhisperConfig(
        vocab_size=size or len(ids) + 101, d_model=16, max_source_positions=50 * window_s,
        max_target_positions=positions,
        bos_token_id=end, pad_token_id=end, eos_token_id=end, decoder_start_token_id=end + 1,
        begin_suppress_tokens=None, tie_word_embeddings=bool(size), **BOTH_SIDES,
    )  # fmt: skip
    settings = {
        "is_multilingual": True,
        "lang_to_id": {token: ids[token] for token in languages},
        "task_to_id": {"translate": ids[tasks[0]], "transcribe": ids[tasks[1]]},
        "no_timestamps_token_id": ids[marks[-1]],
        "max_length": 24,
        "suppress_tokens": list(range(end + 1, config.vocab_size)),
    }
    processor = tf.WhisperProcessor(tf.WhisperFeatureExtractor(chunk_length=window_s), tokenizer)
    return saved(folder, tf.WhisperForConditionalGeneration, config, processor, **settings | generation)


def moonshine(folder, positions=64, **generation):
    tokenizer = word_tokenizer()
    sides = {
        f"{side}_num_{key}": 2
        for side in ("encoder", "decoder")
        for key in ("hidden_layers", "attention_heads")
    }
    config = tf.MoonshineConfig(
        vocab_size=len(tokenizer), hidden_size=16, intermediate_size=16, max_position_embeddings=positions,
        tie_word_embeddings=False, **sides, **IDS,
    )  # fmt: skip
    processor = tf.Wav2Vec2Processor(tf.Wav2Vec2FeatureExtractor(do_normalize=False), tokenizer)
    return saved(folder, tf.MoonshineForConditionalGeneration, config, processor, **generation)


def speech2text(folder, dither=0.0, **options):
    path, pieces = pieces_file(folder)
    (folder / "vocab.json").write_text(json.dumps({pieces.id_to_piece(i): i for i in range(len(pieces))}))
    tokenizer = tf.Speech2TextTokenizer(str(folder / "vocab.json"), path)
    config = tf.Speech2TextConfig(
        vocab_size=len(pieces),
        d_model=16,
        conv_channels=8,
        tie_word_embeddings=False,
        **BOTH_SIDES,
        **IDS,
        **options,
    )
    processor = tf.Speech2TextProcessor(tf.Speech2TextFeatureExtractor(dither=dither), tokenizer)
    return saved(folder, tf.Speech2TextForConditionalGeneration, config, processor, num_beams=2)


def speecht5(folder):
    path, pieces = pieces_file(folder)
    config = tf.SpeechT5Config(vocab_size=len(pieces), hidden_size=16, **BOTH_SIDES, **CONVOLUTIONS, **IDS)
    processor = tf.SpeechT5Processor(tf.SpeechT5FeatureExtractor(), tf.SpeechT5Tokenizer(path))
    return saved(folder, tf.SpeechT5ForSpeechToText, config, processor)


def encoder_decoder(folder):
    """Saved without a processor, as many are."""
    tokenizer = word_tokenizer()
    decoder = tf.BertConfig(vocab_size=len(tokenizer), tie_word_embeddings=False, **LAYER)
    config = tf.SpeechEncoderDecoderConfig.from_encoder_decoder_configs(
        tf.Wav2Vec2Config(**LAYER, **CONVOLUTIONS), decoder
    )
    return saved(
        folder, tf.SpeechEncoderDecoderModel, config, tf.Wav2Vec2FeatureExtractor(), tokenizer, **IDS
    )


def seamless(folder):
    codes = ("eng", "fin", "nob", "cmn", "cmn_Hant")
    tokenizer = word_tokenizer(*(f"__{code}__" for code in codes))
    config = tf.SeamlessM4Tv2Config(
        vocab_size=len(tokenizer), hidden_size=16, speech_encoder_layers=1, speech_encoder_attention_heads=2,
        speech_encoder_intermediate_size=16, **BOTH_SIDES, **IDS,
    )  # fmt: skip
    processor = tf.SeamlessM4TProcessor(tf.SeamlessM4TFeatureExtractor(), tokenizer)
    languages = {code: 4 + index for index, code in enumerate(codes)}
    return saved(
        folder, tf.SeamlessM4Tv2ForSpeechToText, config, processor, text_decoder_lang_to_code_id=languages
    )


def parakeet(folder, head="TDT"):
    tokenizer = word_tokenizer(*["<blank>"] * (head != "CTC"), kind=tf.ParakeetTokenizer)
    transducer = (
        {"blank_token_id": 4, "decoder_hidden_size": 16, "max_symbols_per_step": 3} if head != "CTC" else {}
    )
    config = getattr(tf, f"Parakeet{head}Config")(
        vocab_size=len(tokenizer), encoder_config=CONFORMER, pad_token_id=1, **transducer
    )
    processor = tf.ParakeetProcessor(tf.ParakeetFeatureExtractor(), tokenizer)
    generation = {
        "decoder_start_token_id": 4,
        "suppress_tokens": list(range(len(tokenizer), len(tokenizer) + 5)),
    }
    return saved(
        folder, getattr(tf, f"ParakeetFor{head}"), config, processor, **generation if transducer else {}
    )


def canary(folder):
    tokenizer = word_tokenizer("<|en|>", "<|fi|>")
    template = (
        "{% set to = messages[0].content[1] %}<s><|{{ to.source_language }}|><|{{ to.target_language }}|>"
    )
    decoder = LAYER | {"vocab_size": len(tokenizer), "num_key_value_heads": 2, "head_dim": 8}
    config = tf.CanaryConfig(
        vocab_size=len(tokenizer), encoder_config=CONFORMER, decoder_config=decoder, tie_word_embeddings=False,
        **IDS | {"decoder_start_token_id": 0},
    )  # fmt: skip
    processor = tf.CanaryProcessor(tf.ParakeetFeatureExtractor(), tokenizer, template)
    return saved(folder, tf.CanaryForConditionalGeneration, config, processor)


def qwen3_asr(folder):
    audio = {"audio_token": "<audio>", "audio_bos_token": "<from>", "audio_eos_token": "<to>"}
    tokenizer = word_tokenizer(*audio.values(), "<asr_text>", "<Finnish>", extra_special_tokens=audio)
    template = (
        "ba <from><audio><to>{% set said = messages[-1].content[0].text %}"
        "{{ '<Finnish>' if 'Finnish' in said }}{{ said }}"
    )
    encoder = {"d_model": 16, "output_dim": 16, "downsample_hidden_size": 4}
    config = tf.Qwen3ASRConfig(
        audio_config=encoder | {key: value for key, value in BOTH_SIDES.items() if key.startswith("encoder")},
        text_config=LAYER | {"vocab_size": len(tokenizer), "num_key_value_heads": 2, "head_dim": 8},
        audio_token_id=4, pad_token_id=1, eos_token_id=2, tie_word_embeddings=False,
    )  # fmt: skip
    processor = tf.Qwen3ASRProcessor(tf.Qwen3ASRFeatureExtractor(), tokenizer, template)
    return saved(folder, tf.Qwen3ASRForConditionalGeneration, config, processor)
