"""Keeping all of a folder's outputs under one normaliser, and scoring stored outputs again."""

import dataclasses
import logging
import re
import sqlite3
from collections.abc import Container, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from robustmix.corpus import Corpus, Utterance
from robustmix.corpus.leaks import PIECE_OF
from robustmix.errors import InputError, some
from robustmix.identity import digest, require_same, rewriting
from robustmix.recognizers import Model
from robustmix.recognizers.model import BARE
from robustmix.results import store
from robustmix.results.curve_facts import CurveFacts
from robustmix.sweeps import played
from robustmix.sweeps.judge import Judge, judges_of_change, without_change
from robustmix.sweeps.plan import Trial
from robustmix.text import NormaliserLike, language_code

logger = logging.getLogger(__name__)


def add_models(
    results: store.Store, judges: Sequence[Judge], utterances: Sequence[Utterance], language: str | None
) -> None:
    """Record the models and how they are scored, once they are known to be the stored ones of those names.

    Outputs that format 1 scored are scored again, as its normaliser is gone. Any other difference is refused.
    """
    words = next((judge for judge in judges if judge.model.unit == "word"), None)
    given, pins = {judge.model.name: judge for judge in judges}, results.facts("pinned")
    for name, facts in results.facts("model").items():
        if not (judge := given.get(name) or (words if facts["unit"] == "word" else None)):
            continue
        pinned, wanted = pins[f"model {name}"], _scoring(judge)
        stored = {key: pinned[key] for key in wanted}
        require_same(results.folder, {"unit": facts["unit"]}, {"unit": judge.model.unit})
        if facts.get(store.PARTLY_HEARD) and name in given:
            # More of the other talkers' words are known now.
            _score_again(results, name, judge, language)
        if stored == wanted:
            continue
        if "by_character" not in facts and facts["unit"] == "word":
            now = language_code(language or "en")
            require_same(results.folder, {"language": _language(facts) or now}, {"language": now})
            logger.info("Scoring the stored outputs of %s again, with this version's normaliser", name)
            _score_again(results, name, judge, language)
        elif "by_character" not in facts and stored["scoring"] != wanted["scoring"]:
            _score_again(results, name, judge, language)
        elif facts["unit"] == "word":
            raise InputError(
                f"{results.folder} was scored with another normaliser, language or references: give the same "
                "--normaliser and --language, or change them with robustmix rescore"
            )
        else:
            require_same(results.folder, stored, wanted)
    if words:
        results.add_transcripts(utterances)
    for name, judge in given.items():
        model = judge.model
        pinned = {
            f"model named {name}": model.fingerprint,
            "precision": model.precision,
            "from contents": True,
        }
        facts = {**model.details, "unit": model.unit, "precision": model.precision}
        _record(results, name, judge, language, pinned, facts)


def _scoring(judge: Judge) -> dict[str, str]:
    references = store.OWN if judge.by_own_output else digest(list(judge.references.items()))
    return {"scoring": judge.scorer.describe(), "set of references": references}


def _record(
    results: store.Store,
    name: str,
    judge: Judge,
    language: str | None,
    pinned: dict[str, Any],
    facts: dict[str, Any],
) -> None:
    scorer = judge.scorer
    scored = {"scoring": scorer.describe(), "by_character": scorer.by_character, "scoring language": language}
    results.put("pinned", f"model {name}", pinned | _scoring(judge))
    results.put("model", name, facts | scored)
    results.insert("references", [(name, *item) for item in judge.references.items()])


def _language(facts: dict[str, Any]) -> str | None:
    """Format 1 names it only in its description of the normaliser."""
    if "scoring language" in facts:
        return facts["scoring language"]
    found = re.search(r"numerals spelled out \((\w+)\)", facts["scoring"])
    return language_code(found[1]) if found else None


def _score_again(results: store.Store, name: str, judge: Judge, language: str | None) -> None:
    curves = results.curves()
    query = """SELECT condition, level_db, "set", interferers, signature, played, output FROM results
               WHERE model = ? AND utterance = ?"""
    for utterance in judge.references:
        rows = []
        times = results.column("seconds", name, utterance)
        for curve, level, index, joined, signature, parts, output in results.connection.execute(
            query, [name, utterance]
        ):
            place = utterance, curve, level, index
            trial = stored_trial(place, joined, signature, parts, curves[curve], judge.known)
            rows.append((name, *judge.row(trial, output, times[place[1:]])[1:]))
        results.insert("results", rows)
    _record(
        results, name, judge, language, results.facts("pinned")[f"model {name}"], results.facts("model")[name]
    )


def stored_trial(
    place: tuple[str, str, float, int],
    joined: str,
    signature: float,
    parts: str | None,
    curve: CurveFacts,
    known: Container[str],
) -> Trial:
    """`place` is the utterance, curve, level and set. `joined` and `parts` are the interferers, as they are stored."""
    heard = tuple(_split_ids(joined, known)) if curve.talker else (joined,)
    talker = curve.talker and bool(heard)
    return Trial(*place, heard, signature, talker, played.from_text(parts), curve.speechless)


def _split_ids(joined: str, known: Container[str]) -> Iterator[str]:
    """IDs are joined with spaces, and may hold spaces themselves."""
    words = joined.split(" ") if joined else []
    while words:
        count = next((n for n in range(len(words), 0, -1) if " ".join(words[:n]) in known), 0)
        if not count:
            raise InputError(f"a mixture names an interferer that is not among the utterances: {joined}")
        yield " ".join(words[:count])
        words = words[count:]


def rescore(
    folder: Path, out: Path, normaliser: NormaliserLike, language: str | None, corpus: Corpus | None
) -> None:
    """Store the results of `folder` in `out`, which may be the same, with all words scored anew.

    The references are the stored ones, or those of `corpus`.
    """
    with store.opened(folder) as stored:
        models = {name: facts for name, facts in stored.facts("model").items() if facts["unit"] == "word"}
        if not models:
            raise InputError(f"{folder} holds no outputs in words, and only those pass through a normaliser")
        utterances, talkers = stored.utterances(), stored.talkers()
        own = not corpus and any(facts.get(store.BY_CHANGE) == store.OWN for facts in models.values())
        clean = {
            name: stored.clean_outputs(name) for name, facts in models.items() if own and BARE not in facts
        }
    if corpus:
        utterances = _with_texts(utterances, corpus)
    elif not own and not any(utterance.text for utterance in utterances):
        raise InputError(
            f"{folder} holds its references only as they were normalised: give the corpus as --data"
        )
    language = language or (corpus and corpus.language) or _language(next(iter(models.values())))
    named = [Model(name, lambda _: [], details=facts) for name, facts in models.items()]
    if own:
        judges = judges_of_change(named, clean, utterances, language, normaliser, talkers)
    else:
        judges = [Judge(Model("", lambda _: []), utterances, language, False, normaliser, talkers)] * len(
            named
        )

    def score(place: Path) -> None:
        with store.opened(place, write=True) as results:
            results.add_transcripts(utterances)
            for (name, facts), judge in zip(models.items(), judges, strict=True):
                if corpus:
                    results.put("model", name, without_change(facts))
                _score_again(results, name, judge, language)

    if out.samefile(folder):
        score(out)
        return
    with rewriting(out, [store.FILE]), TemporaryDirectory(prefix=".", dir=out) as temporary:
        scratch = Path(temporary)
        with store.opened(folder) as stored, closing(sqlite3.connect(scratch / store.FILE)) as copy:
            stored.connection.backup(copy)
        score(scratch)
        (scratch / store.FILE).replace(out / store.FILE)


def _with_texts(utterances: Sequence[Utterance], corpus: Corpus) -> list[Utterance]:
    """Only the IDs and lengths can show that these are the utterances that were played."""
    theirs: dict[str, Utterance] = {}
    for split in sorted(corpus.readers, key=lambda name: name != "test"):
        if any(u.id not in theirs for u in utterances):
            theirs = {u.id: u for u in corpus.split(split)} | theirs
    # Decoders of compressed audio disagree on a length by a frame or two.
    if other := [
        u.id for u in utterances if u.id not in theirs or abs(theirs[u.id].duration_s - u.duration_s) > 0.1
    ]:
        if any(PIECE_OF in utterance.columns for utterance in utterances):
            raise InputError(
                "long recordings were swept in pieces, which a whole one's transcript cannot score"
            )
        raise InputError(
            f"{corpus.name} lacks {some(other, 3)}, or has another length: give the data that was swept"
        )
    return [dataclasses.replace(u, text=theirs[u.id].text) for u in utterances]
