import runpy
import sys

import pytest

from helpers import ROOT, make_corpus

SAID = [" ".join(letter * count for count in range(1, 10)) for letter in "abcd"] + ["q r s t u", "oh yes"]


@pytest.fixture
def text_of(tmp_path, monkeypatch, capsys):
    manifest = make_corpus(tmp_path / "corpus", speakers=len(SAID), utterances=1)
    manifest.write_text("ID,wav,wrd\n" + "".join(f"u{n},s{n}u0.wav,{text}\n" for n, text in enumerate(SAID)))
    (folder := tmp_path / "books").mkdir()

    def printed(options=("--language", "en"), **books):
        for name, book in books.items():
            (folder / f"{name}.txt").write_bytes(book if isinstance(book, bytes) else book.encode())
        monkeypatch.setattr(sys, "argv", ["script", str(folder), "--apart_from", str(manifest), *options])
        runpy.run_path(str(ROOT / "scripts" / "books_to_text.py"), run_name="__main__")
        return capsys.readouterr()

    return printed


def test_a_book_that_is_read_is_left_out_whole_and_a_quotation_by_its_line(text_of):
    printed = text_of(
        read="Secret words. " * 15 + ". ".join(SAID[:3]).upper(), quoting="Mr. Li paid 25. " * 6 + SAID[3]
    )
    assert printed.out == " ".join(["mister li paid twenty five"] * 6) + "\n"
    assert "read.txt, which shares words with 3 utterances" in printed.err


@pytest.mark.parametrize("quoted", [SAID[0], SAID[4]])
def test_a_quotation_is_found_across_lines_and_paragraphs(text_of, quoted):
    book = "oh yes " * 15 + "one " * 27 + quoted.replace(" ", "\n\n", 1) + " two"
    assert text_of(book=book).out.split() == ["oh", "yes"] * 15


def test_a_book_is_spelled_out_as_a_transcript_is(text_of):
    book = "Produced by A. Volunteer\nand others\n\nThey paid $1,250 for salt & 2.5%\nof it."
    said = "they paid one thousand two hundred fifty dollars for salt and two point five percent of it\n"
    assert text_of(book=book).out == said


def test_an_unreadable_book_is_named_and_the_rest_are_read(text_of):
    printed = text_of(a="Päivää".encode("latin-1"), b="", c="Kept.")
    assert printed.out == "kept\n"
    assert "a.txt" in printed.err


def test_no_books_and_no_language_are_refused(text_of, capsys):
    with pytest.raises(SystemExit):
        text_of()
    assert "is not a folder with .txt files" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        text_of((), book="Words.")
    assert "give --language" in capsys.readouterr().err
