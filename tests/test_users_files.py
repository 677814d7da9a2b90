"""No command loses or hides a file of the user's."""

import json
import sqlite3
from contextlib import closing

import pytest

import robustmix
from helpers import loudest, run, say
from robustmix import InputError, audio
from test_audiobook import make_book

MIX = "mix noise --noise white --snr 0 --data {data}"
SWEEP = "sweep noise py:helpers:loudest --noise white --snr 0 --data {data}"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.fixture
def plain(tmp_path):
    for speaker in range(4):
        audio.write(tmp_path / f"data/s{speaker}/u.wav", say(["aa", "s"]))
        (tmp_path / f"data/s{speaker}/u.txt").write_text("aa s")
    return tmp_path / "data"


@pytest.mark.parametrize(
    ("command", "out"),
    [(MIX, "."), (MIX, "mixed"), (MIX, "s0"), ("prepare {data}", "."), ("prepare {data}", "test")],
)
def test_a_corpus_is_not_written_into_the_corpus(plain, command, out):
    before = contents(plain)
    assert run(f"{command.format(data=plain)} --out {plain / out}") == 2
    assert contents(plain) == before
    assert len(robustmix.open_corpus(plain).test()) == 4


def test_mixtures_are_not_written_among_the_noises(plain, tones):
    (plain / "classes.csv").touch()
    with pytest.raises(InputError, match="would be read as a part of it"):
        robustmix.mix("noise", tones, plain, noise=plain)


def test_another_corpus_is_not_hidden_and_a_manifests_folder_takes_a_subfolder(plain, tones, tmp_path):
    make_book(tmp_path / "book", 0)
    with pytest.raises(InputError, match="would hide"):
        robustmix.build_corpus(tmp_path / "book", tmp_path / "book/book.txt", loudest, plain)
    with pytest.raises(InputError, match="would hide"):
        robustmix.prepare(tones, plain)
    robustmix.prepare(plain, listed := tmp_path / "listed")
    robustmix.mix("noise", listed, listed / "mixed", noise="white", snr=0)
    assert len(robustmix.open_corpus(listed).test()) == 4


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *((MIX, name) for name in ("about.json", "corpus.json", "mix.json", "manifest.csv")),
        *(("prepare {data}", name) for name in ("train.txt", "corpus.json", "job.json")),
        *((SWEEP, name) for name in ("results.sqlite", "summary.csv")),
    ],
)
def test_a_file_with_one_of_our_names_stops_a_command(plain, tmp_path, command, name):
    (out := tmp_path / "out").mkdir()
    (out / name).write_text('{"mine": 1}')
    assert run(f"{command.format(data=plain)} --out {out}") == 2
    assert contents(out) == {out / name: b'{"mine": 1}'}


@pytest.mark.parametrize("version", [0, 1])
def test_a_users_database_gets_no_tables(plain, tmp_path, capsys, version):
    with closing(sqlite3.connect(tmp_path / "results.sqlite")) as connection:
        connection.executescript(f"CREATE TABLE mine (x); PRAGMA user_version = {version}")
    before = contents(tmp_path)
    assert run(f"{SWEEP.format(data=plain)} --out {tmp_path}") == 2
    assert (contents(tmp_path), "not written by robustmix" in capsys.readouterr().err) == (before, True)


@pytest.mark.parametrize("command", [MIX, "prepare {data}"])
def test_edited_facts_survive_the_command_run_again(plain, tmp_path, command):
    command = f"{command.format(data=plain)} --out {tmp_path}/out"
    assert run(command) == 0
    (facts := tmp_path / "out/corpus.json").write_text('{"language": "fi"}')
    assert (run(command), facts.read_text()) == (2, '{"language": "fi"}')


def test_another_book_keeps_the_corpus_facts(tmp_path):
    def add(seed, language):
        make_book(folder := tmp_path / f"book{seed}", seed)
        robustmix.build_corpus(folder, folder / "book.txt", loudest, tmp_path / "out", language=language)

    add(0, None)
    (facts := tmp_path / "out/corpus.json").write_text('{"name": "Readings"}')
    add(1, "English")
    assert json.loads(facts.read_text()) == {"name": "Readings", "language": "English"}
    add(3, "en-GB")
    with pytest.raises(InputError, match="another language"):
        add(2, "fi")
