import runpy
import sys

from helpers import ROOT, make_corpus


def test_a_book_that_is_read_is_left_out_whole_and_a_quotation_by_its_line(tmp_path, monkeypatch, capsys):
    manifest = make_corpus(tmp_path / "corpus", speakers=4, utterances=1)
    said = [" ".join(letter * count for count in range(1, 10)) for letter in "abcd"]
    manifest.write_text("ID,wav,wrd\n" + "".join(f"u{n},s{n}u0.wav,{text}\n" for n, text in enumerate(said)))
    (books := tmp_path / "books").mkdir()
    (books / "read.txt").write_text("Secret words. " * 15 + ". ".join(said[:3]).upper())
    (books / "quoting.txt").write_text("Mr. Li paid 25. " * 7 + "Kept, too! " + said[3])
    monkeypatch.setattr(sys, "argv", ["script", str(books), "--apart_from", str(manifest)])
    runpy.run_path(str(ROOT / "scripts" / "books_to_text.py"), run_name="__main__")
    printed = capsys.readouterr()
    assert printed.out == "mister li paid twenty five " * 7 + "kept too\n"
    assert "read.txt, which shares words with 3 utterances" in printed.err
