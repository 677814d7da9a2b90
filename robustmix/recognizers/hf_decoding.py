"""Each family of transformers' models in its own language and search, with a true record of both."""

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
import transformers
from transformers.models.whisper.tokenization_whisper import LANGUAGES, TO_LANGUAGE_CODE

from robustmix.audio import Samples
from robustmix.errors import InputError, first_line
from robustmix.importing import signature_of
from robustmix.recognizers.cpu import faster
from robustmix.recognizers.foreign import Fed, Ready, are_whole_units, own_code, pause
from robustmix.text import language_code

_TOKENS_PER_S = 50
"""More than anyone says, even in a script that takes several tokens a letter. Only a runaway gets there."""
_LOOPING_TOKENS_PER_S = 20
"""Enough for a loop to count as a runaway, and over three times what English takes."""
_SENTENCE_S = 40
"""An attention decoder learns from sentences, and skips or stops early in audio that is much longer."""
_LOOP = 12
_ENGLISH_WHISPER_VOCABULARY = 51864


def ctc(name: str, network: Any, language: str | None, unit: str, int8: bool) -> Ready:
    # Not the processor, which may ask for a language model's decoder. Only text input needs a phonemiser.
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)
    load = partial(
        transformers.AutoTokenizer.from_pretrained, name, trust_remote_code=False, do_phonemize=False
    )
    tokenizer = load()
    default = code = getattr(tokenizer, "target_lang", None)
    if default and language and (code := own_code(f"hf:{name}", language, tokenizer.vocab)) != default:
        network.load_adapter(code)
        tokenizer = load(target_lang=code)
    options = {}
    if unit == "phone" and isinstance(tokenizer, transformers.Wav2Vec2CTCTokenizer):
        spaced = are_whole_units(tokenizer.get_vocab(), tokenizer.word_delimiter_token, unit)
        options = {"spaces_between_special_tokens": spaced}
    # Large batches gain nothing on a CPU, where they overflow the cache.
    batch_s = 10 if network.device.type == "cpu" else 400
    # A batch may change the last bit of a float, which rounding to int8 can make a whole step.
    transcribe = _CTC(network, extractor, tokenizer, options, int8=int8)
    fed = _fed(name, transcribe, extractor, 0 if int8 else batch_s, _limit_s(network, extractor))
    if network.config.model_type == "lasr_ctc":
        # Its convolutions are not padded.
        fed.shortest_s = 0.2
    declared = [tokenizer.init_kwargs.get("processor_class"), *_declared_processors(name)]
    unused = ", without its language model" if "Wav2Vec2ProcessorWithLM" in declared else ""
    return fed, fed.details("greedy CTC" + unused, code)


def _declared_processors(name: str) -> list[str | None]:
    extractor = transformers.FeatureExtractionMixin.get_feature_extractor_dict(name)[0]
    processor = transformers.ProcessorMixin.get_processor_dict(name)[0]
    return [extractor.get("processor_class"), processor.get("processor_class")]


def whisper(name: str, network: Any, processor: Any, language: str | None, int8: bool) -> Ready:
    generation, extractor = network.generation_config, processor.feature_extractor
    search = _settle_search(generation)
    generation.max_length = network.config.max_target_positions
    generation.force_unique_generate_call = False
    _complete_whisper(generation, processor.tokenizer.get_vocab(), network.config.vocab_size)
    code: str | None = "en"
    if generation.is_multilingual:
        codes = {token.strip("<|>"): index for token, index in generation.lang_to_id.items()}
        code = own_code(f"hf:{name}", language, codes) if language else _whispers_own(network, codes)
        generation.language, generation.task = code and f"<|{code}|>", "transcribe"
    elif language and language_code(language) != "en":
        raise InputError(f"hf:{name} knows English only, and the language is {language}")
    window_s = extractor.chunk_length
    transcribe = _Whisper(network, extractor, processor.tokenizer, int8=int8)
    fed = _fed(name, transcribe, extractor, 16 * window_s, None, window_s)
    return fed, fed.details(search, code or "detected")


def _complete_whisper(generation: Any, vocabulary: dict[str, int], size: int) -> None:
    """Many fine-tuned checkpoints lack these settings, which the vocabulary implies."""
    implied: dict[str, Any] = {
        "is_multilingual": size != _ENGLISH_WHISPER_VOCABULARY,
        "no_timestamps_token_id": vocabulary.get("<|notimestamps|>"),
        "prev_sot_token_id": vocabulary.get("<|startofprev|>"),
    }
    if getattr(generation, "is_multilingual", implied["is_multilingual"]):
        tokens = (f"<|{code}|>" for code in LANGUAGES)
        implied["lang_to_id"] = {token: vocabulary[token] for token in tokens if token in vocabulary}
        implied["task_to_id"] = {task: vocabulary[f"<|{task}|>"] for task in ("transcribe", "translate")}
    for key, value in implied.items():
        if getattr(generation, key, None) is None:
            setattr(generation, key, value)


def _whispers_own(network: Any, codes: dict[str, int]) -> str | None:
    """The language that the checkpoint fixes: by name, or, in older ones, as the first token that it forces."""
    if named := getattr(network.generation_config, "language", None):
        return TO_LANGUAGE_CODE.get(named.lower(), named.lower().strip("<|>"))
    forced = [getattr(c, "forced_decoder_ids", None) for c in (network.generation_config, network.config)]
    first = dict(next(filter(None, forced), [])).get(1)
    return next((code for code, index in codes.items() if index == first), None)


def generative(name: str, network: Any, processor: Any, language: str | None, transducer: bool) -> Ready:
    """Attention decoders, transducers, and language models that have a request for a transcript."""
    if not isinstance(processor, transformers.ProcessorMixin):
        extractor = transformers.AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        processor = transformers.Wav2Vec2Processor(extractor, tokenizer)
    if not hasattr(processor, "feature_extractor"):
        raise InputError(f"hf:{name} has no one way of transcribing: prompt it in a py: function")
    extractor, generation = processor.feature_extractor, network.generation_config
    search = _settle_search(generation)
    request, code = _request(name, processor, language)
    options = {}
    if codes := getattr(generation, "text_decoder_lang_to_code_id", None):
        if not language:
            raise InputError(f"hf:{name} translates unless it is told the language: give --language")
        code = options["tgt_lang"] = own_code(f"hf:{name}", language, codes)

    attends = network.config.is_encoder_decoder and not transducer
    prompted = hasattr(processor, "apply_transcription_request")
    wishes = {"return_format": "transcription_only", "strip_prefix": True}
    reading = _accepted(processor.decode, wishes) | ({"group_tokens": False} if transducer else {})
    decode = partial(processor.decode, skip_special_tokens=True, **reading)
    generator = _Generator(
        network, extractor, processor.tokenizer, request, decode, options, attends or prompted
    )
    limits = _limit_s(network, extractor), getattr(processor, "max_audio_len", None), attends and _SENTENCE_S
    # A language model may draw noise for its whole batch at once.
    batch_s = 200 if network.config.is_encoder_decoder else 0
    fed = _fed(name, generator, extractor, batch_s, min(filter(None, limits), default=None))
    return fed, fed.details(search, code)


def _request(name: str, processor: Any, language: str | None) -> tuple[Callable[..., Any], str | None]:
    """A function from `audio` to the network's inputs, and the language that it asks for, if it takes one."""
    rate = processor.feature_extractor.sampling_rate
    if request := getattr(processor, "apply_transcription_request", None):
        options = _accepted(request, {"model_id": name, "sampling_rate": rate, "format": "wav"})
    else:
        request, options = processor, {"sampling_rate": rate, "return_tensors": "pt"}
    parameters = signature_of(request).parameters
    code = None
    if key := next((key for key in ("language", "source_language") if key in parameters), None):
        module = vars(sys.modules[type(processor).__module__])
        codes = getattr(processor, "prompt_dictionary", None) or module.get("LANGUAGE_CODE_TO_NAME")
        if language:
            options[key] = own_code(f"hf:{name}", language, codes) if codes else language_code(language)
        else:
            options[key] = parameters[key].default if isinstance(parameters[key].default, str) else None
        code = "detected" if options[key] in (None, "auto") else options[key]
    request = partial(request, **options)
    try:
        request(audio=[np.random.default_rng(0).random(rate, np.float32)])
    except (TypeError, ValueError) as error:
        fix = "give a --language that it knows" if key else "prompt it in a py: function"
        raise InputError(
            f"hf:{name} cannot be asked for a transcript ({first_line(error):.200}): {fix}"
        ) from None
    return request, code


def _accepted(function: Callable[..., Any], options: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if key in signature_of(function).parameters}


def _settle_search(generation: Any) -> str:
    """Keep the checkpoint's search, less what is random or would end an output early, and describe it."""
    beams = generation.num_beams or 1
    said = ["greedy" if beams == 1 else f"beam search of {beams}"]
    if generation.do_sample:
        said[0] += " in place of sampling"
    for key, neutral in (("repetition_penalty", 1), ("no_repeat_ngram_size", 0), ("length_penalty", 1)):
        if getattr(generation, key) not in (None, neutral) and (beams > 1 or key != "length_penalty"):
            said.append(f"{key.replace('_', ' ')} {getattr(generation, key):g}")
    generation.do_sample, generation.num_return_sequences, generation.return_dict_in_generate = (
        False,
        1,
        False,
    )
    for key in ("max_length", "max_new_tokens", "max_time", "forced_eos_token_id"):
        setattr(generation, key, None)
    return ", ".join(said)


def _limit_s(network: Any, extractor: Any) -> float | None:
    """The longest audio that the encoder has positions for, or that the features take in one piece."""
    config, encoder = network.config, getattr(network.config, "encoder_config", None)
    if config.model_type == "speech_to_text":
        return config.max_source_positions / 100
    if config.model_type == "speecht5":
        return config.max_speech_positions * config.inputs_to_logits_ratio() // extractor.sampling_rate
    if hasattr(extractor, "max_audio_clip_s"):
        return extractor.max_audio_clip_s
    if hasattr(encoder, "subsampling_factor") and hasattr(encoder, "max_position_embeddings"):
        frames = (encoder.max_position_embeddings - 1) * encoder.subsampling_factor  # type: ignore[union-attr]
        return frames * getattr(extractor, "hop_length", 160) // extractor.sampling_rate
    return None


def _fed(
    name: str, transcribe: Any, extractor: Any, batch_s: float, longest_s: float | None, window_s: float = 0
) -> Fed:
    # Dither is drawn for a whole batch, so a clip's would depend on its place there.
    batch_s = 0 if getattr(extractor, "dither", 0) else batch_s
    device = str(transcribe.network.device)
    return Fed(f"hf:{name}", transcribe, device, extractor.sampling_rate, batch_s, longest_s, window_s)


@dataclass
class _Network:
    network: Any
    extractor: Any
    tokenizer: Any
    int8: bool = field(default=False, kw_only=True)

    @cached_property
    def _faster(self) -> Any:
        """Made at the first transcript, as hardening loads a model for its parts alone."""
        return faster(self.network, self.int8)

    def _features(self, clips: list[Samples], **options: Any) -> Any:
        rate = self.extractor.sampling_rate
        inputs = self.extractor(
            clips, sampling_rate=rate, return_tensors="pt", return_attention_mask=True, **options
        )
        return inputs.to(self.network.device, self.network.dtype)


@dataclass
class _CTC(_Network):
    options: dict[str, bool]

    def __call__(self, clips: list[Samples]) -> list[str]:
        logits = self._faster(**self._features(clips)).logits
        if logits.isnan().any():
            raise ValueError("its output is not a number: try --precision fp32")
        paths = logits.argmax(-1)
        return [self.tokenizer.decode(path, **self.options) for path in paths.tolist()]


class _Decoder(_Network):
    """A decoder has room for so many tokens. Speech that needs more is heard again in two halves."""

    def _search(self, clips: list[Samples]) -> tuple[list[str], list[list[int]], int | None]:
        """The texts, their tokens up to the end of the sentence, and how many would fill the decoder."""
        raise NotImplementedError

    def _most(self, clip: Samples) -> int:
        return _TOKENS_PER_S * max(len(clip), self.extractor.sampling_rate) // self.extractor.sampling_rate

    def __call__(self, clips: list[Samples]) -> list[str]:
        texts, rows, room = self._search(clips)
        for index, (clip, tokens) in enumerate(zip(clips, rows, strict=True)):
            may_be_speech = room and room <= len(tokens) < self._most(clip) and not _loops(tokens)
            if may_be_speech and len(clip) > self.extractor.sampling_rate:
                cut = pause(clip, len(clip) // 3, 2 * len(clip) // 3, self.extractor.sampling_rate)
                texts[index] = " ".join(self([half])[0] for half in (clip[:cut], clip[cut:]))
        return [text.strip() for text in texts]

    def _until_the_end(self, rows: Any) -> list[list[int]]:
        ends = np.ravel(self.network.generation_config.eos_token_id).tolist()
        return [row[: next((i for i, t in enumerate(row) if t in ends), len(row))] for row in rows.tolist()]


def _loops(tokens: list[int]) -> bool:
    """Whether an output ends in a runaway, which is the model's answer and no want of room."""
    tail = tokens[-_LOOP:]
    return sum(tokens[start : start + _LOOP] == tail for start in range(len(tokens))) > 2


@dataclass
class _Runaways(transformers.StoppingCriteria):
    """Ends each output that loops past its limit."""

    limits: list[int]

    def __call__(self, input_ids: Any, scores: Any, **_: Any) -> Any:
        # Whisper may go over some of a batch's clips again, and does not say which.
        limits = self.limits if len(input_ids) == len(self.limits) else [max(self.limits)] * len(input_ids)
        rows = zip(input_ids, limits, strict=True)
        return input_ids.new_tensor(
            [len(row) > most and _loops(row.tolist()) for row, most in rows], dtype=torch.bool
        )


@dataclass
class _Suppressed(transformers.LogitsProcessor):
    """transformers' own sorts the whole vocabulary at each step, which is an eighth of whisper-tiny's time."""

    tokens: torch.Tensor

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        return scores.index_fill(1, self.tokens, -torch.inf)


class _Whisper(_Decoder):
    """Audio longer than the window goes through Whisper's own sequential decoding."""

    def _search(self, clips: list[Samples]) -> tuple[list[str], list[list[int]], int | None]:
        long = len(clips[0]) > self.extractor.n_samples
        inputs = self._features(clips, truncation=False, padding="longest" if long else "max_length")
        timed = long or bool(getattr(self.network.generation_config, "return_timestamps", False))
        tokens = self._faster.generate(
            **inputs, return_timestamps=timed, **{} if timed else self._sooner(clips)
        )
        # The prompt takes up to four places. With timestamps, Whisper itself goes on from where it stopped.
        room = None if timed else self.network.config.max_target_positions - 4
        return (
            self.tokenizer.batch_decode(tokens, skip_special_tokens=True),
            self._until_the_end(tokens),
            room,
        )

    def _sooner(self, clips: list[Samples]) -> dict[str, Any]:
        generation, rate = self.network.generation_config, self.extractor.sampling_rate
        if (generation.num_beams or 1) > 1:
            return {}
        known = [
            token for token in generation.suppress_tokens or () if token < self.network.config.vocab_size
        ]
        banned = _Suppressed(torch.tensor(known, dtype=torch.long, device=self.network.device))
        runaways = _Runaways([_LOOPING_TOKENS_PER_S * (len(clip) + 2 * rate) // rate for clip in clips])
        return {
            "suppress_tokens": [],
            "logits_processor": transformers.LogitsProcessorList([banned]),
            "stopping_criteria": transformers.StoppingCriteriaList([runaways]),
        }


@dataclass
class _Generator(_Decoder):
    """A model that is not `open_ended` steps through the audio, and stops where that does."""

    request: Callable[..., Any]
    decode: Callable[..., list[str]]
    options: dict[str, str]
    open_ended: bool

    def _search(self, clips: list[Samples]) -> tuple[list[str], list[list[int]], int | None]:
        # Speech2Text divides each band by its deviation, and one constant band would ruin the whole output.
        with np.errstate(divide="ignore", invalid="ignore"):
            inputs = self.request(audio=clips)
        if "input_features" in inputs:
            inputs["input_features"] = inputs["input_features"].nan_to_num(0, 0, 0)
        inputs.pop("audio_chunk_index", None)
        inputs = inputs.to(self.network.device, self.network.dtype)
        prompt = inputs.get("decoder_input_ids", inputs.get("input_ids"))
        start = int(self.network.config.is_encoder_decoder) if prompt is None else prompt.shape[1]
        room, limit = None, {}
        if self.open_ended:
            # Generation may put a start token and a language before the prompt.
            room = self._positions() - start - 2
            limit = {"max_new_tokens": min(room, self._most(clips[0]))}
        with warnings.catch_warnings():
            # A transducer works out its limit from the audio, and is then warned of it as if it were a default.
            warnings.filterwarnings("ignore", "Using the model-agnostic default")
            output = self.network.generate(**inputs, **self.options, **limit)
        tokens = getattr(output, "sequences", output)[:, start:]
        return self.decode(tokens), self._until_the_end(tokens), room

    def _positions(self) -> int:
        config = self.network.config
        decoder = getattr(config, "decoder", None) or getattr(config, "text_config", None)
        keys = ("max_target_positions", "max_text_positions", "max_position_embeddings")
        parts = (decoder, getattr(config, "decoder_config", None), config)
        return next((getattr(part, key) for part in parts for key in keys if hasattr(part, key)), sys.maxsize)
