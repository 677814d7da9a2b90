"""Everything that an hparams file or the command line can set for a training run."""

import dataclasses
import difflib
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin

from robustmix.errors import InputError


@dataclass(frozen=True)
class Settings:
    """docs/training.md explains each key."""

    model: Any = None
    compute_features: Any = None
    normalize: Any = None
    fea_augment: Any = None
    encoder: Any = None
    dnn: Any = None
    ctc_lin: Any = None
    speller: Any = None
    modules: Any = None
    import_module: list[str] = field(default_factory=list)

    seed: int = 1
    output_folder: Path = Path("results")

    data_folder: str | None = None
    test_folder: str | None = None
    test_minutes: float | None = None
    language: str | None = None
    lexicon: str | None = None
    timings: str | None = None
    timit_protocol: Literal["full", "core"] = "full"
    valid_share: float = 0.08
    valid_audio: Literal["last_stage", "augmented"] = "last_stage"
    train_fraction: float = 1.0
    tokens: Literal["char", "piece", "phone"] = "char"
    vocab_size: int = 128

    init_from: str | None = None
    freeze: list[str] = field(default_factory=list)
    teacher: str | None = None
    use_transcripts: bool = True
    max_clean_loss: float = 1.0
    crop_seconds: float | None = None
    vary_speech: Any = None
    noise_only_share: float = 0.0
    steps_per_epoch: int | None = None
    number_of_epochs: int = 100
    demo_epochs: int | None = None
    batch_seconds: float = 30.0
    optimizer: Literal["adamw", "muon"] = "adamw"
    lr: float = 0.003
    lr_schedule: Literal["cosine", "constant"] = "cosine"
    weight_decay: float = 0.05
    max_grad_norm: float = 5.0
    checkpoints_averaged: int = 5
    opt_class: Any = None
    lr_annealing: Any = None
    train_logger: Any = None

    curriculum: Any = "clean_then_augmented"
    policy: Any = None
    wav_augment: Any = None
    augmentations: list[Any] | None = None
    augmented_share: float = 0.8
    train_snr_db: list[float] = field(default_factory=lambda: [-5, 25])
    spliced_share: float = 0.0
    noise_folder: str | None = None
    rooms_folder: str | None = None

    device: str | None = None
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    lanes: int = 2
    num_workers: int | None = None
    ckpt_interval_minutes: float = 10.0

    # SpeechBrain's other run options.
    test_only: bool = False
    debug: bool = False
    debug_batches: int = 2
    debug_epochs: int = 2
    debug_persistently: bool = False
    grad_accumulation_factor: int = 1
    optimizer_step_limit: int | None = None
    ckpt_interval_steps: int = 0
    eval_precision: Literal["fp32", "bf16", "fp16"] = "fp32"
    auto_mix_prec: bool = False
    bfloat16_mix_prec: bool = False
    skip_nonfinite_grads: bool = True
    nonfinite_patience: int = 20
    remove_vector_weight_decay: bool = False
    distributed_backend: Literal["nccl", "gloo", "mpi"] | None = None
    find_unused_parameters: bool = False
    data_parallel_backend: bool = False
    compile: bool = False
    compile_module_keys: list[str] | None = None
    compile_mode: Literal["default", "reduce-overhead", "max-autotune"] = "default"
    compile_using_fullgraph: bool = False
    compile_using_dynamic_shape_tracing: bool = False
    jit: bool = False
    jit_module_keys: list[str] | None = None
    noprogressbar: bool = False
    tqdm_colored_bar: bool = False
    profile_training: bool = False
    profile_warmup: int = 5
    profile_steps: int = 5
    log_config: str | None = None

    lm: str | None = None
    sweeps: list[Literal["talkers", "noise", "effects", "phones"]] | None = None
    tir: list[float] | None = None
    pairs: list[Literal["FF", "FM", "MF", "MM"]] | None = None
    noise: list[str] | None = None
    snr: list[float] | None = None
    sets: int = 1
    mixtures: int = 2000
    level: Literal["rms", "active"] = "rms"
    normaliser: Any = None
    private: bool = False

    own: dict[str, Any] = field(default_factory=dict)
    """The keys that a user's copy of the recipe reads. They are attributes too."""
    described: dict[str, Any] = field(default_factory=dict)
    """The network's parts as plain data, as a model folder stores them."""

    def __getattr__(self, key: str) -> Any:
        if key not in vars(self).get("own", ()):
            raise AttributeError(f"the hparams file has no key {key}")
        return self.own[key]

    def __getitem__(self, key: str) -> Any:
        return getattr(self, key)

    def __post_init__(self) -> None:
        positive = "number_of_epochs batch_seconds lr checkpoints_averaged sets mixtures lanes debug_batches"
        positive += " grad_accumulation_factor optimizer_step_limit steps_per_epoch crop_seconds test_minutes"
        for key in positive.split():
            if getattr(self, key) is not None and getattr(self, key) <= 0:
                raise InputError(f"{key} must be above 0")
        if self.data_parallel_backend:
            raise InputError("data_parallel_backend cannot divide these batches: start the run with torchrun")
        if self.jit and "model" in (self.jit_module_keys or ["model"]):
            raise InputError(
                "TorchScript cannot compile the network: use --compile, or name other jit_module_keys"
            )
        for key in ("valid_share", "train_fraction", "augmented_share"):
            if not 0 < getattr(self, key) <= 1:
                raise InputError(f"{key} must be above 0 and at most 1, not {getattr(self, key):g}")
        for key in ("spliced_share", "noise_only_share"):
            if not 0 <= getattr(self, key) <= 1:
                raise InputError(f"{key} must be from 0 to 1, not {getattr(self, key):g}")
        if len(self.train_snr_db) != 2 or self.train_snr_db[0] > self.train_snr_db[1]:
            raise InputError("train_snr_db takes two numbers, the lower first")


KEYS: dict[str, Any] = {entry.name: entry.type for entry in dataclasses.fields(Settings)[:-2]}
PARTS = ("compute_features", "normalize", "fea_augment", "encoder", "dnn", "ctc_lin", "speller")
_TRANSFORMS = ("policy", "wav_augment", "vary_speech")
OBJECTS = ("model", *PARTS, "modules", "opt_class", "lr_annealing", "train_logger", *_TRANSFORMS)
"""Keys that only a file can set."""


def unknown_key(place: str, key: str, known: Iterable[str]) -> InputError:
    near = difflib.get_close_matches(key, list(known), n=1)
    return InputError(
        f"{place}: unknown key {key}" + (f"; did you mean {near[0]}?" if near else ", which nothing uses")
    )


def converted(key: str, value: Any) -> Any:
    """A value from YAML or from the command line, as the type that `key` has."""
    try:
        return _as(KEYS[key], value)
    except (ValueError, TypeError) as error:
        raise InputError(f"{key} cannot be {value!r}: it takes {error}") from None


def _as(kind: Any, value: Any) -> Any:
    if isinstance(kind, UnionType) or NoneType in get_args(kind):
        return None if value in (None, "null", ["null"]) else _as(get_args(kind)[0], value)
    if kind is Any:
        return value
    if get_origin(kind) is list:
        return [
            _as(get_args(kind)[0], item) for item in (value if isinstance(value, list | tuple) else [value])
        ]
    if get_origin(kind) is Literal:
        choices = {choice.lower(): choice for choice in get_args(kind)}
        if str(value).lower() not in choices:
            raise ValueError(" or ".join(get_args(kind)))
        return choices[str(value).lower()]
    if kind is bool:
        if str(value).lower() not in ("true", "false"):
            raise ValueError("true or false")
        return str(value).lower() == "true"
    if isinstance(value, list | dict) or value is None:
        raise ValueError("one value")
    if kind in (int, float):
        try:
            if math.isfinite(number := kind(str(value))):
                return number
        except ValueError:
            pass
        raise ValueError("a whole number" if kind is int else "a number")
    return kind(value)
