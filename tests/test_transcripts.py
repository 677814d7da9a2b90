import json

import pytest

from robustmix import InputError
from robustmix.transcripts import read_transcripts

REFERENCES = {"a_0.5dB": "Good morning, all", "b": "it is 3:30 now", "c": "never heard"}
HEARD = {"a_0.5dB": "good morning all", "b": "it is 3:30 (no)", "c": ""}


def read(path, content=None):
    if content is not None:
        path.write_bytes(content.encode())
    outputs = read_transcripts(path, set(REFERENCES), REFERENCES)
    return {key: " ".join(text.split()) for key, text in outputs.items()}


def lines(make, texts=HEARD):
    return "".join(f"{make(key, text)}\n" for key, text in texts.items())


def halves(text):
    return [" ".join(part) for part in (text.split()[:2], text.split()[2:]) if part]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("text", lines(lambda k, t: f"{k} {t}")),
        ("t.txt", lines(lambda k, t: f"audio/x/{k}.wav\t\x1b[38;5;71m{t}\x1b[0m")),
        ("t.txt", lines(lambda k, t: f"{k} [00:00:00.000 --> 00:00:02.000]  {t}")),
        ("t.txt", lines(lambda k, t: f"{k} [0.00s -> 2.50s] <|0.00|>{t}<|2.50|>")),
        ("t.txt", lines(lambda k, t: f"{k} 0.00 2.50 {t}")),
        ("t.trn", lines(lambda k, t: f"{t} ({k})")),
        ("t.hyp", lines(lambda k, t: f"{t} ({k} -4021)")),
        ("t.csv", "\ufeffFile name;Transcript\r\n" + lines(lambda k, t: f"C:\\x\\{k}.wav;{t}\r")),
        ("t.tsv", "ID\ttext\ttranscription\n" + lines(lambda k, t: f"{k}\t{REFERENCES[k]}\t{t}")),
        ("t.tsv", '"ID"\t"hyp"\n' + lines(lambda k, t: f'"{k}"\t"{t}"')),
        ("t.json", json.dumps(HEARD)),
        ("t.json", json.dumps({f"{k}.wav": {"text": t, "chunks": []} for k, t in HEARD.items()})),
        ("t.jsonl", lines(lambda k, t: json.dumps({"id": k, "text": REFERENCES[k], "pred": t}))),
        ("t.jsonl", lines(lambda k, t: json.dumps({"id": 7, "file": k, "segments": [{"text": t}]}))),
    ],
)
def test_one_file_for_all_mixtures(tmp_path, name, content):
    assert read(tmp_path / name, content) == HEARD


@pytest.mark.parametrize("time", ["00:00:0{0} ", "0:0{0}\n", "(0:0{0} - 0:09) ", "{0}.000000\t9.000000\t"])
def test_bare_times_go_if_every_transcript_opens_with_one(tmp_path, time):
    for key, text in HEARD.items():
        timed = "".join(f"{time.format(n)}{part}\n" for n, part in enumerate(halves(text)))
        (tmp_path / f"{key}.txt").write_text(timed.replace("3:30", "3.30"))
    assert read(tmp_path) == {key: text.replace("3:30", "3.30") for key, text in HEARD.items()}


def test_a_time_that_was_said_stays(tmp_path):
    said = HEARD | {"b": "00:30 is late"}
    assert read(tmp_path / "t.txt", lines(lambda k, t: f"{k} {t}", said)) == said


def test_times_in_an_stm_file_are_not_scored_as_words(tmp_path):
    with pytest.raises(InputError, match="channels and times"):
        read(tmp_path / "t.stm", lines(lambda k, t: f"{k} 1 anna 0.0 2.0 {t}"))


FORMS = {
    "txt": lambda parts: "".join(f"[00:0{n}.000 --> 00:0{n}.900]  {p}\n" for n, p in enumerate(parts)),
    "srt": lambda parts: "".join(
        f"{n + 1}\r\n00:00:0{n},000 --> 00:00:0{n},900\r\n<i>{p}</i>\r\n\r\n" for n, p in enumerate(parts)
    ),
    "vtt": lambda parts: (
        "WEBVTT\n\nNOTE by an engine\n\n"
        + "".join(
            f"cue-{n}\n00:0{n}.000 --> 00:0{n}.900 align:start\n<v Ann>{p}\n\n" for n, p in enumerate(parts)
        )
    ),
    "json": lambda parts: json.dumps(
        {"text": " ".join(parts), "segments": [{"id": 0, "text": p} for p in parts]}
    ),
    "wav.json": lambda parts: json.dumps({"model": {}, "transcription": [{"text": f" {p}"} for p in parts]}),
    "tsv": lambda parts: "start\tend\ttext\n" + "".join(f"0\t900\t{p}\n" for p in parts),
}


@pytest.mark.parametrize("forms", [*([form] for form in FORMS), ["txt", "srt", "vtt", "json", "tsv"]])
def test_a_file_for_each_mixture(tmp_path, forms):
    for form in forms:
        for key, text in HEARD.items():
            (tmp_path / f"{key}.{form}").write_bytes(FORMS[form](halves(text)).encode())
    assert read(tmp_path) == HEARD


def test_captions_keep_repeats_and_numbers_but_not_whispers_underlining(tmp_path):
    parts = {"a_0.5dB": ["no", "no", "42"], "b": ["<u>so</u> it", "so <u>it</u>", "so it", "is"], "c": []}
    for key, cues in parts.items():
        (tmp_path / f"{key}.srt").write_text(FORMS["srt"](cues))
    assert read(tmp_path) == {"a_0.5dB": "no no 42", "b": "so it is", "c": ""}
    (tmp_path / "b.txt").write_text("something else")
    with pytest.raises(InputError, match=r"b\.txt and .*b\.srt hold different"):
        read(tmp_path)
    (tmp_path / "b.txt").unlink()
    (tmp_path / "c.vtt").write_text("WEBVTT\n\n00:00.000 --> 00:01.000\nkept\n\n1 --> 2\nlost\n")
    with pytest.raises(InputError, match=r"c\.vtt has a caption whose times"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.jsonl", lines(lambda k, t: json.dumps({"id": k, "text": t, "mine": "x"}), REFERENCES)),
        (
            "t.jsonl",
            lines(lambda k, t: json.dumps({"file": k, "duration": 1, "text": t.upper()}), REFERENCES),
        ),
        ("t.tsv", "ID\twrd\n" + lines(lambda k, t: f"{k}\t{t}", REFERENCES)),
    ],
)
def test_references_are_never_taken_for_output(tmp_path, name, content):
    with pytest.raises(InputError, match="holds the references themselves"):
        read(tmp_path / name, content)


def test_perfect_output_is_believed_where_it_cannot_be_a_copy(tmp_path):
    assert read(tmp_path / "t.txt", lines(lambda k, t: f"{k} {t}", REFERENCES)) == REFERENCES
    table = "ID\twrd\thypothesis\n" + lines(lambda k, t: f"{k}\t{t}\t{t}", REFERENCES)
    assert read(tmp_path / "t.tsv", table) == REFERENCES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("b x\nc y", "no transcript for a_0.5dB"),
        ("b x\nb y", "line 2: duplicate ID b"),
        ("d x", "d is not one of"),
    ],
)
def test_every_mixture_needs_exactly_one_transcript(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "t.txt", content)
