import gzip
import json
import pickle
import shutil
from collections import Counter

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from helpers import RATE, noise, peak_hz, run, tone
from robustmix import InputError, open_corpus
from robustmix.corpus import Utterance, write_manifest
from robustmix.corpus.splits import fraction_of, training_splits
from robustmix.corpus.timings import read_ctm, read_textgrid
from robustmix.tables import read_table, write_table

CLEAN = 'ID,duration,wav,spk_id,sex,wrd\na,1.0,ä b.wav,s1,F,"pay $5, ""now"""\nb,1.0,b.wav,s2,M,hyvää yötä\n'


@pytest.fixture
def folder(tmp_path):
    for name in ("ä b.wav", "b.wav"):
        soundfile.write(tmp_path / name, noise(), RATE)
    return tmp_path


def read(path, content=None, **options):
    if content is not None:
        path.write_bytes(content.encode())
    return open_corpus(path, **options).test()


def labels(utterances):
    return [(u.id, u.text, u.speaker, u.sex) for u in utterances]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        'ID;Duration;WAV;Spk ID;Gender;Text\na;1,0;ä b.wav;s1;female;"pay $5, ""now"""\nb;1,0;b.wav;s2;m;hyvää yötä',
        "My corpus,,\n\n" + CLEAN.replace("\nb", "\n,,,,,\n\nb") + "\n\n",
        'id\twav\tspk_id\tsex\twrd\t\na\t$data_root/ä b.wav\ts1\tfemale_feminine\tpay $5, "now"\n'
        "b\tb.wav\ts2\tM\thyvää yötä",
        'ID, wav, spk_id, sex, wrd\na, ä b.wav, s1, F, "pay $5, ""now"""\nb , .\\b.wav , s2, M, hyvää  yötä',
    ],
)
def test_a_manifest_as_people_save_it(folder, saved):
    expected = [("a", 'pay $5, "now"', "s1", "F"), ("b", "hyvää yötä", "s2", "M")]
    assert labels(read(folder / "clean.csv", CLEAN)) == labels(read(folder / "saved.csv", saved)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("ID,wav,wrd\na,b.wav,x\na,b.wav,y", "row 3: duplicate ID a"),
        ("ID,wav,wrd\na,gone.wav,x\nb,lost.wav,y", r"row 2: audio is missing: .*gone\.wav, .*lost\.wav"),
        ("ID,wav,wrd\na,m.csv,x", "row 2: cannot read .* as audio"),
        ("ID,wrd\na,x", "no wav column"),
        ("ID,wav\na,b.wav", "no transcripts"),
        ("ID,wav,wrd", "empty"),
        ("ID,wav,wrd\na,b.wav,x, y", "row 2 has more cells"),
        ('ID,wav,wrd\na,b.wav,"x\nb,b.wav,y', "row 2: a quote is left open"),
        ("ID,wav,wrd,start_sample,stop_sample\na,b.wav,x,0.5,0.9", "whole samples"),
        ("ID,wav,wrd,start,stop\na,b.wav,x,0,480.000", "without a point"),
        ("ID,wav,wrd,start,stop\na,b.wav,x,0,99999", "do not lie within"),
        ("ID,wav,wrd,spk_id,sex\na,b.wav,x,s,F\nb,b.wav,x,s,M", "both F and M"),
        ("ID,wav,phn,ground_truth_phn_ends\na,b.wav,x y,100 99999", "beyond the 1.00 s"),
    ],
)
def test_a_bad_manifest_names_its_fault(folder, content, message):
    with pytest.raises(InputError, match=message):
        read(folder / "m.csv", content)


def test_sex_is_never_guessed(folder):
    rows = "".join(
        f"u{i},b.wav,x,{sex}\n" for i, sex in enumerate(["F", "female", "female_feminine", "", "1"])
    )
    assert [u.sex for u in read(folder / "m.csv", f"ID,wav,wrd,sex\n{rows}")] == ["F", "F", "F", "", ""]


@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_categories=["Cc", "Z"]), min_size=1), min_size=1)
)
def test_any_text_survives_a_table_and_is_no_formula(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    cells = [*cells, "=1+1", "'=x", "@a", "-x"]
    write_table(path, ["text", "n"], [[cell, 1] for cell in cells])
    assert [row["text"] for _, row in read_table(path, {"text": ["text"]}, ["text"])] == cells
    assert not any(line.startswith(("=", "@")) for line in path.read_text().split("\n"))


def test_json_manifests_of_three_toolkits(folder):
    soundfile.write(
        folder / "two.wav", np.stack([tone(500, 16_000, rate=8000), tone(900, 16_000, rate=8000)], 1), 8000
    )
    speechbrain = {
        "u": {"wav": {"file": "{data_root}/two.wav", "start": 4000, "stop": 12_000}, "words": "hi"}
    }
    nemo = {"audio_filepath": "two.wav", "offset": 0.5, "duration": 1, "text": "hi"}
    recording = {"id": "r", "sources": [{"type": "file", "channels": [0, 1], "source": "two.wav"}]}
    supervision = {"id": "u", "recording_id": "r", "start": 0.25, "duration": 1, "channel": 1, "text": "hi"}
    cut = {"id": "c", "start": 0.25, "recording": recording, "supervisions": [supervision]}
    (folder / "cuts.jsonl.gz").write_bytes(gzip.compress(json.dumps(cut).encode()))
    found = [read(folder / "s.json", json.dumps(speechbrain)), read(folder / "n.json", json.dumps(nemo))]
    for (utterance,) in (*found, lhotse := read(folder / "cuts.jsonl.gz")):
        assert (utterance.start, utterance.stop, utterance.text, len(utterance.load())) == (
            4000,
            12_000,
            "hi",
            RATE,
        )
    assert peak_hz(lhotse[0].load()) == 900


def test_a_kaldi_folder_is_read_and_its_commands_never_run(folder):
    files = {"wav.scp": "r b.wav", "text": "u1 one\nu2\n", "utt2spk": "u1 s\nu2 s", "spk2gender": "s f"}
    for name, content in (files | {"segments": "u1 r 0 0.25\nu2 r 0.5 -1"}).items():
        (folder / name).write_text(content)
    assert [(u.text, u.sex, u.start, u.stop) for u in read(folder)] == [
        ("one", "F", 0, 4000),
        ("", "F", 8000, RATE),
    ]
    (folder / "wav.scp").write_text(f"r touch {folder}/ran |")
    with pytest.raises(InputError, match="line 1 is a command"):
        read(folder)
    assert not (folder / "ran").exists()


def test_common_voice_loses_no_row_to_quotes(folder):
    (folder / "clips").mkdir()
    for name in "abc":
        shutil.copy(folder / "b.wav", folder / "clips" / f"{name}.wav")
    rows = [
        "client_id\tpath\tsentence\tlocale",
        'x\ta.wav\t"Open\tfi',
        'x\tb.wav\t"""Hi"", I said"\tfi',
        "y\tc.wav\tEnd\tfi",
    ]
    (folder / "test.tsv").write_text("\n".join(rows))
    assert [u.text for u in read(folder)] == ['"Open', '"Hi", I said', "End"]
    assert open_corpus(folder).language == "fi"


def test_a_plain_folder_needs_text_beside_each_file(folder):
    (folder / "b.txt").write_text("some words\n")
    with pytest.raises(InputError, match=r"ä b\.wav"):
        read(folder)
    (folder / "ä b.txt").write_text("more")
    assert labels(read(folder)) == [("b", "some words", "", ""), ("ä b", "more", "", "")]


@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_timit_in_its_own_layout_and_both_protocols(tmp_path, case):
    for speaker in ("train/dr1/fcjf0", "test/dr1/mdab0", "test/dr2/fxyz0"):
        (tmp_path / case(speaker)).mkdir(parents=True)
        for name, container in (("sa1", "NIST"), ("sx9", "WAV")):
            soundfile.write(tmp_path / case(f"{speaker}/{name}.wav"), noise(), RATE, format=container)
            (tmp_path / case(f"{speaker}/{name}.phn")).write_text("0 4000 h#\n4000 15000 ix\n")
            (tmp_path / case(f"{speaker}/{name}.txt")).write_text("0 16000 It is.")
    full = read(tmp_path)
    assert [(u.id, u.sex) for u in full][::3] == [("fxyz0_sa1", "F"), ("mdab0_sx9", "M")]
    assert {(u.text, u.phones, u.phone_ends, len(u.load())) for u in full} == {
        ("It is.", ("h#", "ix"), (4000, 15_000), RATE)
    }
    assert [u.id for u in read(tmp_path, timit_protocol="core")] == ["mdab0_sx9"]


def test_phone_times_from_ctm_and_textgrid(folder):
    manifest = "ID,wav,wrd,start,stop\nu,b.wav,x,8000,16000"
    (folder / "p.ctm").write_text("u 1 0.1 0.2 AH0_B\nu 1 0.3 0.1 T_E\n")
    (folder / "grids").mkdir()
    tier = '"IntervalTier"\n"phones"\n0\n1\n3\n0\n0.6\n""\n0.6\n0.8\n"AH0"\n0.8\n0.9\n"T"\n'
    (folder / "grids" / "b.TextGrid").write_text(
        f'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n1\n<exists>\n1\n{tier}'
    )
    for source in ("p.ctm", "grids"):
        (utterance,) = read(folder / "m.csv", manifest, timings=folder / source)
        assert (utterance.phones, utterance.phone_ends) == (("sil", "ah", "t"), (1600, 4800, 6400))


def test_splits_share_no_speaker_and_a_leak_is_refused(training_tones, tmp_path):
    splits = training_splits(open_corpus(training_tones))
    speakers = [{u.speaker for u in part} for part in (splits.train, splits.valid, splits.test)]
    assert ([len(part) for part in speakers], len(set.union(*speakers))) == ([6, 2, 4], 12)
    assert run(f"prepare {training_tones} --out {tmp_path}") == 0
    assert read(tmp_path) == read(training_tones)
    for name in ("train.csv", "test.csv"):
        shutil.copy(tmp_path / "manifest.csv", tmp_path / name)
    with pytest.raises(InputError, match="in both its training and test splits"):
        training_splits(open_corpus(tmp_path))


@given(st.lists(st.integers(1, 30), min_size=1, max_size=8))
def test_fractions_are_nested_and_balanced(sizes):
    everything = [
        Utterance(f"{s}-{i}", "", 0, 1, 1, speaker=str(s)) for s, n in enumerate(sizes) for i in range(n)
    ]
    parts = [fraction_of(everything, fraction) for fraction in (0.1, 0.2, 0.4, 0.5)]
    assert set(parts[0]) <= set(parts[1]) <= set(parts[2]) <= set(parts[3])
    halves = Counter(u.speaker for u in parts[3])
    assert all(abs(halves[str(s)] - n / 2) < 3 for s, n in enumerate(sizes))


def test_the_demo_corpus_is_what_the_readme_says():
    corpus = open_corpus()
    train, test = ({(u.speaker, u.sex) for u in corpus.split(name)} for name in ("train", "test"))
    assert (len(train), len(test), train & test, corpus.synthetic) == (18, 8, set(), True)
    assert all(u.phone_ends[-1] == u.length for u in corpus.test())


@pytest.mark.parametrize(
    ("name", "count", "speakers"),
    [
        ("an4", 130, {"F": 3, "M": 7}),
        ("LibriSpeech", 490, {"F": 20, "M": 20}),
        ("timit_sample", 160, {"F": 8, "M": 8}),
        ("commonvoice_fi", 100, {"M": 11, "": 4}),
    ],
)
def test_real_corpora(data, name, count, speakers):
    utterances = read(data / name)
    assert (len(utterances), Counter(sex for _, sex in {(u.speaker, u.sex) for u in utterances})) == (
        count,
        speakers,
    )


def test_other_toolkits_manifests_are_refused_with_their_true_cause(data):
    formats = data / "formats"
    causes = dict.fromkeys((*formats.glob("speechbrain/*"), *formats.glob("nemo/*")), "audio is missing")
    causes |= {
        formats / "speechbrain" / f"{n}.csv": "no transcripts"
        for n in ("RIRs", "noise", "noise_paths", "speech")
    }
    causes |= dict.fromkeys(
        [*formats.glob("kaldi_lhotse/*"), *formats.glob("kaldi_lhotse/*/lhotse*")], "command"
    )
    lhotse = {
        "cuts.json": "audio is missing",
        "audio.json": "no transcripts",
        "supervision.json": "has no text",
    }
    causes |= {formats / "lhotse" / name: cause for name, cause in lhotse.items()}
    causes[formats / "lhotse" / "ES2011a_sups.jsonl.gz"] = "no recording is named ES2011a"
    for path, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read(path)


def test_real_timing_files(data):
    grids = data / "formats" / "textgrid_praatio"
    assert read_textgrid(grids / "mary.TextGrid") == read_textgrid(grids / "mary_longfile.TextGrid")
    assert read_textgrid(data / "formats" / "textgrid_mfa" / "acoustic_corpus.TextGrid")[0][0] == 1.05
    assert len(read_ctm(data / "formats" / "ctm" / "supervision_with_scores.ctm")["recording-1"]["0"]) == 5
    with pytest.raises(InputError, match="one interval tier named phones"):
        read_textgrid(grids / "all_tiers_have_the_same_name.TextGrid")


def test_a_manifests_other_columns_stay_with_each_utterance(folder):
    first, second = read(
        folder / "m.csv", "ID,wav,wrd,duration,Age Group,=x\na,b.wav,x,1,20s,=1\nb,b.wav,y,1,,"
    )
    assert (first.columns, second.columns["age_group"]) == ({"Age Group": "20s", "=x": "=1"}, "")
    assert {pickle.loads(pickle.dumps(first))} == {first}
    write_manifest(folder / "again.csv", [first, second])
    assert read(folder / "again.csv") == [first, second]
