"""The command line's grammar. An option that is not given is left out, so defaults live in the API alone."""

import argparse
import textwrap
from typing import Any, NoReturn

from robustmix.errors import InputError
from robustmix.settings import KEYS, OBJECTS, converted

_MODEL = "a run's or exported folder, hf:NAME, speechbrain:NAME, api:NAME@URL or py:module:function"
_HARDEN_KEYS = "Any key of training may follow as --KEY VALUE, such as --teacher MODEL (docs/hardening.md)."
_RECIPES = {
    "train": "train on each hparams file in turn, sweep, and write the report",
    "study": "train with each curriculum and each augmentation method, over several seeds, and compare",
}
_OPTIONS: dict[str, dict[str, Any]] = {
    "--data": {"required": True, "help": "a manifest or a corpus folder; demo is the synthetic demo corpus"},
    "--out": {"required": True, "metavar": "DIR", "help": "the output folder"},
    "--tir": {"nargs": "+", "type": float, "metavar": "DB", "help": "default: 0 to 30 in steps of 3"},
    "--pairs": {"nargs": "+", "help": "FF FM MF MM, the target's sex first (default: all)"},
    "--noise": {"nargs": "+", "help": "babble, white, pink or a folder (default: babble white)"},
    "--snr": {"nargs": "+", "type": float, "metavar": "DB", "help": "default: 40 30 20 10 5 0 -5 -10"},
    "--effects": {"nargs": "+", "help": "such as speed, reverb or telephone (default: all)"},
    "--rooms": {"metavar": "DIR", "help": "measured impulse responses, swept as one more effect"},
    "--sets": {"type": int, "metavar": "N", "help": "random mixtures of each utterance (default: 1)"},
    "--seed": {"type": int, "metavar": "N", "help": "default: 0"},
    "--level": {
        "choices": ["rms", "active"],
        "help": "how speech is measured; active is ITU-T P.56 (default: rms)",
    },
    "--use_transcripts": {
        "type": lambda word: converted("use_transcripts", word),
        "metavar": "false",
        "help": "measure the change from each model's output for the clean audio, as where there are none",
    },
    "--by": {
        "nargs": "+",
        "metavar": "COLUMN",
        "help": "break results down by these columns of the manifest",
    },
    "--enhancer": {"help": "py:module:function or speechbrain:NAME, to try in front of each model"},
    "--added_back": {
        "nargs": "+",
        "type": float,
        "metavar": "SHARE",
        "help": "of the unprocessed input, beside the enhancer's output (default: 0 0.25 0.5)",
    },
    "--against": {"metavar": "DIR", "help": "the results of the old model, on the same mixtures"},
    "--limits": {
        "nargs": "+",
        "metavar": "LIMIT",
        "help": "the highest rates allowed, such as clean=5 babble@10=20, or 60 for every condition",
    },
    "--tolerance": {"type": float, "metavar": "POINTS", "help": "a rise that does not matter (default: 0)"},
    "--models": {
        "nargs": "+",
        "metavar": "NAME",
        "help": "the new model and the old, where folders hold several",
    },
    "--quick": {"action": "store_true", "help": "play about a tenth, around each curve's 50%% error"},
    "--minutes": {"type": float, "metavar": "N", "help": "stop then, with a report on what has been played"},
    "--host": {"help": "default: 127.0.0.1; any other machine needs the key in ROBUSTMIX_SERVE_KEY"},
    "--port": {"type": int, "metavar": "N", "help": "default: 8000"},
    "--names": {"nargs": "+", "help": "a name for each model in the report"},
    "--name": {"help": "the engine's name in the report (default: the file's)"},
    "--device": {"help": "default: a GPU if there is one"},
    "--import_module": {
        "nargs": "+",
        "metavar": "MODULE",
        "help": "a module of yours whose classes a model folder may use",
    },
    "--precision": {"choices": ["fp32", "bf16", "fp16", "int8"], "help": "default: the model's own"},
    "--unit": {"choices": ["word", "phone"], "help": "what a third-party model outputs (default: word)"},
    "--language": {
        "metavar": "CODE",
        "help": "such as en or fi, for models and scoring (default: the corpus's)",
    },
    "--normaliser": {
        "help": "a file of equivalences, py:module:function, or none (default: the language's rules)",
    },
    "--lexicon": {"metavar": "FILE", "help": "a pronunciation dictionary, to give the words phones"},
    "--timings": {"metavar": "PATH", "help": "phone times: a CTM file, or a folder of TextGrid or PHN files"},
    "--timit_protocol": {"choices": ["full", "core"], "help": "TIMIT's test set (default: full)"},
    "--private": {"action": "store_true", "help": "leave audio, text, names and paths out of the report"},
    "--phones": {"nargs": "+", "help": "default: the ten that the model recognises best"},
    "--mixtures": {"type": int, "metavar": "N", "help": "for each pair in each set (default: 2000)"},
    "--speaker": {"help": "the reader's name; splits need it to keep readers apart"},
    "--sex": {"help": "F or M"},
    "--format": {"choices": ["text", "jsonl"], "help": "jsonl gives each passage's times (default: text)"},
}
_CORPUS = "--language --lexicon --timit_protocol"
_RUNNING = "--device --precision --import_module"
_CURVES = "--data --out --tir --pairs --noise --snr --effects --rooms --level --sets --seed"
_CONDITIONS = "talkers, noise, effects, calls, meetings, no_speech, standard, or a YAML file"
_PHONES = "sweep phones"


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, argument_default=argparse.SUPPRESS, **options)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        # The phone-pair experiment has options of its own, so its two words are one command.
        if args and list(args[:2]) == _PHONES.split():
            args = [_PHONES, *args[2:]]
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def _command(commands: Any, name: str, purpose: str, function: str, options: str) -> _Parser:
    parser = commands.add_parser(name, help=purpose, description=purpose)
    parser.set_defaults(function=function)
    for option in options.split():
        parser.add_argument(option, **_OPTIONS[option])
    return parser


def build_parser() -> argparse.ArgumentParser:
    root = _Parser(prog="robustmix", description="Measure, explain and train away errors in noise.")
    commands = root.add_subparsers(required=True, metavar="COMMAND")
    for name, purpose in _RECIPES.items():
        commands.add_parser(name, help=purpose)

    purpose = "make a trained model more robust, with or without transcripts"
    parser = commands.add_parser("harden", help=purpose, description=purpose, epilog=_HARDEN_KEYS)
    parser.add_argument("model", metavar="MODEL", help="hf:NAME, or a robustmix run's or exported folder")
    parser.add_argument("--data", required=True, help="a corpus, or any folder of recordings")
    parser.add_argument("--out", **_OPTIONS["--out"])
    parser.add_argument(
        "--test", metavar="DATA", help="a test set with transcripts (default: held-out speakers)"
    )
    parser.add_argument("--noise", metavar="DIR", help="recordings of noise (default: generated)")
    parser.add_argument("--rooms", metavar="DIR", help="impulse responses (default: simulated)")

    options = f"{_CURVES} {_CORPUS} --normaliser --names {_RUNNING} --unit --private"
    options += " --quick --minutes --use_transcripts --by --enhancer --added_back"
    parser = _command(commands, "sweep", "measure models", "sweep", options)
    parser.add_argument("kind", metavar="CONDITIONS", help=f"{_CONDITIONS}; see also {_PHONES} --help")
    parser.add_argument("models", nargs="+", metavar="MODEL", help=_MODEL)

    options = (
        f"--data --out --phones --mixtures --seed --timings --timit_protocol {_RUNNING} --unit --private"
    )
    parser = _command(commands, _PHONES, "which phone wins when two collide", "sweep_phones", options)
    parser.add_argument("model", metavar="MODEL", help=_MODEL)
    parser.add_argument("--tir", type=float, metavar="DB", help="default: 0")

    purpose = "write a sweep's mixtures as audio files"
    parser = _command(commands, "mix", purpose, "mix", f"{_CURVES} {_CORPUS}")
    parser.add_argument("kind", metavar="CONDITIONS", help=_CONDITIONS)

    purpose = "score another engine's transcripts of mixed files"
    parser = _command(
        commands, "score", purpose, "score", "--name --unit --by --language --normaliser --private"
    )
    parser.add_argument("folder", metavar="DIR", help="the folder that robustmix mix wrote")
    parser.add_argument(
        "transcripts", metavar="TRANSCRIPTS", help="a table, JSON, 'ID words' or trn lines, or a folder"
    )

    purpose = "score stored outputs again, without running the models"
    parser = _command(commands, "rescore", purpose, "rescore", "--out --normaliser --language --private")
    parser.add_argument("folder", metavar="DIR", help="a folder of results, which --out may name too")
    parser.add_argument("--data", help="take the references from this corpus (default: the stored ones)")

    purpose = "exit with 1 if a new model is worse beyond chance, or breaks a limit"
    parser = _command(commands, "check", purpose, "check", "--against --limits --tolerance --models")
    parser.add_argument("folder", metavar="DIR", help="the results of the new model")

    parser = _command(
        commands, "report", "join stored results into one report", "write_report", "--out --by --private"
    )
    parser.add_argument("folders", nargs="+", metavar="DIR")

    parser = _command(
        commands, "prepare", "write a corpus as CSV manifests", "prepare", f"--out {_CORPUS} --timings"
    )
    parser.add_argument("data", metavar="DATA")

    options = "--data --out --lexicon --timit_protocol --device --import_module"
    parser = _command(commands, "align", "find phone times", "align", options)
    parser.add_argument("model", metavar="MODEL", help="a robustmix phone model with CTC")

    options = f"--out --speaker --sex --language {_RUNNING}"
    parser = _command(
        commands, "audiobook", "build a corpus from a book's recordings", "build_corpus", options
    )
    parser.add_argument("paths", nargs="+", metavar="AUDIO", help="files or folders")
    parser.add_argument(
        "--text", dest="book", nargs="+", required=True, metavar="BOOK", help="plain text or HTML"
    )
    parser.add_argument("--model", required=True, help=_MODEL)

    options = f"--format --language {_RUNNING}"
    parser = _command(commands, "transcribe", "transcribe audio of any length", "transcribe", options)
    parser.add_argument("model", metavar="MODEL", help=_MODEL)
    parser.add_argument("paths", nargs="+", metavar="AUDIO", help="files or folders")

    parser = _command(
        commands, "export", "write a CTC model as ONNX", "export", "--out --language --unit --import_module"
    )
    parser.add_argument("model", metavar="MODEL", help="a run's or model folder, or hf:NAME")

    purpose = "answer OpenAI's transcription API"
    parser = _command(commands, "serve", purpose, "serve", f"--host --port --language {_RUNNING}")
    parser.add_argument("model", metavar="MODEL", help=_MODEL)
    return root


def training_help(recipe: str) -> str:
    keys = textwrap.fill(
        " ".join(f"--{key}" for key in KEYS if key not in OBJECTS), 100, break_on_hyphens=False
    )
    return (
        f"usage: robustmix {recipe} HPARAMS [HPARAMS ...] [--KEY VALUE ...]\n\n{_RECIPES[recipe]}\n\n"
        "HPARAMS is a YAML file, or the name of one that comes with robustmix: crdnn, deepspeech2, las.\n"
        "Without --data_folder, the synthetic demo corpus is used. --seed, --curriculum and --train_fraction\n"
        "take several values, one run each. A KEY is any of the file's own, or one of these (docs/training.md):\n\n"
        f"{keys}"
    )
