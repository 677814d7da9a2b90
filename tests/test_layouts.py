"""Other toolkits' layouts. The audio's pitch says which second and which channel were read."""

import json
import shutil

import numpy as np
import pytest
import soundfile

from helpers import RATE, noise, peak_hz, power_db, tone
from robustmix import InputError, open_corpus, phones
from robustmix.corpus import write_manifest
from robustmix.scoring.scorer import phone_scorer


@pytest.fixture
def folder(tmp_path):
    """Second n of `a.wav` is at 100 (n + 1) Hz. `two.wav` has that, and 1000 Hz more on its second channel."""
    left, right = (np.concatenate([tone(base + 100 * n) for n in range(6)]) for base in (100, 1100))
    soundfile.write(tmp_path / "a.wav", left, RATE)
    soundfile.write(tmp_path / "two.wav", np.c_[left, right], RATE)
    return tmp_path


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            (folder / name).write_text(content, encoding="utf-8")
        else:
            soundfile.write(folder / name, content, RATE)
    return folder / next(iter(files))


def heard(utterance):
    """Hundreds of Hz in each second."""
    samples = utterance.load()
    assert len(samples) % RATE == 0
    return [round(peak_hz(second) / 100) for second in samples.reshape(-1, RATE)]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("start,stop,duration", "32000,64000,2.0"),
        ("start,stop,duration", "32000.0,64000.0,6.0"),
        ("start,stop,duration", "2,4,2"),
        ("begin_time,end_time,duration", "2.0,4.0,2.0"),
        ("duration,start", "2.0,2.0"),
        ("offset,duration", "2,2"),
        ("start_sample,duration", "32000,2"),
        ("Start (ms),End (ms)", "2000,4000"),
        ("startTime,endTime", '"2,0","4,0"'),
        ("Start,End", "0:02,00:00:04.000"),
        ("Start,End", "2.00001,4"),
        ("Start,End", '"2,000","4,0"'),
        ("onset,offset", "2,4"),
        ("From,To", "2,4"),
        ("wav_opts", "start:32000 stop:64000"),
        ("start,stop,begin_time,source_start_s", "32000,64000,9,9"),
    ],
)
def test_every_way_to_give_a_span_is_obeyed(folder, header, cells):
    (utterance,) = open_corpus(put(folder, {"m.csv": f"ID,wav,wrd,{header}\nu,a.wav,x,{cells}"})).test()
    assert heard(utterance) == [3, 4]
    write_manifest(folder / "again.csv", [utterance])
    assert open_corpus(folder / "again.csv").test() == [utterance]


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("duration", "10.0", r"a\.wav gives 6.00 s where the duration is 10: is the file cut off"),
        ("duration", "3.5", "give the span"),
        ("start,stop,duration", "2000,4000,2.0", "name the columns start_s"),
        ("start,duration", "2,2", "name the columns start_s"),
        ("start_frame,end_frame", "200,400", "unit of start_frame is unclear"),
        ("start_s,end_ms", "2,4000", "in one unit"),
        ("start_s,begin_time", "2,3", "each give a start"),
        ("start_s,end_s", "5,9", r"5.00 to 9.00 s do not lie within the 6.00 s"),
        ("offset,duration", "2,NaN", "duration must be a plain number"),
        ("channel", "0.5", "channel must be"),
    ],
)
def test_a_span_or_duration_that_cannot_be_obeyed_is_refused(folder, header, cells, message):
    with pytest.raises(InputError, match=message):
        open_corpus(put(folder, {"m.csv": f"ID,wav,wrd,{header}\nu,a.wav,x,{cells}"})).test()


def test_durations_as_people_write_them_and_a_file_that_is_already_its_span(folder):
    rows = "".join(
        f"u{n},a.wav,x,{d},,\n" for n, d in enumerate(["6.1", "0:06", "6000", "96000", "n/a", "-1"])
    )
    path = put(folder, {"m.csv": f"ID,wav,wrd,duration,begin_time,end_time\n{rows}cut,a.wav,x,6,100,106"})
    assert [u.duration_s for u in open_corpus(path).test()] == [6] * 7


def test_a_spreadsheet_without_ids(folder):
    put(folder, {"s/a.wav": tone(100), "s/b.wav": tone(100)})
    rows = "s/b.wav;one;\na.wav;two;\ns/a.wav;three;\ntwo.wav;four;Left\ntwo.wav;five;right"
    utterances = open_corpus(put(folder, {"m.csv": f"Audio\nFile name;Transcript;Channel ID\n{rows}"})).test()
    assert [u.id for u in utterances] == ["b", "a.wav", "s/a.wav", "two-0", "two-1"]
    assert heard(utterances[-1])[0] == 11


def test_a_librispeech_chapter_is_not_a_speaker(folder):
    put(folder, {"61-70970-0013.flac": tone(100)})
    rows = "a,61-70970-0013.flac,61-70970,x\nb,a.wav,61-70970,x\nc,a.wav,N/A,x"
    path = put(folder, {"m.csv": f"ID,wav,spk_id,wrd\n{rows}"})
    assert [u.speaker for u in open_corpus(path).test()] == ["61", "61-70970", ""]


def test_a_name_with_its_accents_composed_otherwise(folder):
    put(folder, {"a\u0308.wav": tone(500)})
    assert heard(open_corpus(put(folder, {"m.csv": "wav,wrd\n\u00e4.wav,x"})).test()[0]) == [5]


def test_a_column_of_another_layout_never_comes_to_select_audio(folder):
    write_manifest(folder / "m.csv", [kaldi(folder, "a.wav", utt2channel="u radio")])
    assert open_corpus(folder / "m.csv").test()[0].columns == {"source_channel": "radio"}


def test_nemo(folder):
    rows = [{"offset": 2, "duration": 2, "channel_selector": 1}, {"duration": 1.0, "path": "x", "age": 7}]
    common = {"audio_filepath": "two.wav", "text": "x", "lang": "de-AT", "channel_selector": 0}
    corpus = open_corpus(put(folder, {"m.manifest": "\n".join(json.dumps(common | row) for row in rows)}))
    assert (corpus.language, [heard(u) for u in corpus.test()]) == ("de", [[13, 14], [1]])
    assert corpus.test()[1].columns == {"lang": "de-AT", "path": "x", "age": "7"}
    with pytest.raises(InputError, match=r"6.00 s of .*two\.wav"):
        open_corpus(put(folder, {"m.json": json.dumps(common | {"duration": 9.5})})).test()


def kaldi(folder, source, segment="2.0 4.0", **more):
    put(folder, {"wav.scp": f"r {source}", "text": "u words", "segments": f"u r {segment}", **more})
    return open_corpus(folder).test()[0]


@pytest.mark.parametrize(
    ("source", "segment", "expected"),
    [
        ("two.wav", "2.0 4.0 1", [13, 14]),
        ("a.wav", "4 -1.0", [5, 6]),
        ("a.wav", "4 6.2", [5, 6]),
        ("flac -c -d -s a.wav |", "0 1", [1]),
        ("/opt/bin/flac -cds 'a.wav' 2>/dev/null |", "0 1", [1]),
        ("sph2pipe -f wav -p -c 2 two.wav |", "2 4", [13, 14]),
        ("sph2pipe -f wav -c 1 -t 1:5 two.wav | sox -t wav - -r 16000 -t wav - |", "2 -1", [4, 5]),
        ("sox two.wav -b 16 -e signed-integer -t wav - remix 2 rate -v 16k trim 1 =4 |", "1 -1", [13, 14]),
        ("ffmpeg -v 8 -i a.wav -ar 16000 -ac 1 -f wav pipe:1 |", "2 4", [3, 4]),
    ],
)
def test_kaldi_segments_and_commands_that_only_decode(folder, source, segment, expected):
    assert heard(kaldi(folder, source, segment)) == expected


@pytest.mark.parametrize(
    "command",
    [
        "sox a.wav -t wav - speed 0.9 |",
        "sox -v 0.5 a.wav -t wav - |",
        "sox -r 8000 a.wav -t wav - |",
        "sox a.wav two.wav -t wav - |",
        "sox a.wav -e u-law -t wav - |",
        "ffmpeg -ss 3 -i a.wav -f wav - |",
        "flac -cds --skip=100 a.wav |",
        "cat a.wav | wav-reverberate - - |",
        "cat $DATA/a.wav |",
    ],
)
def test_a_command_that_changes_the_audio_is_refused(folder, command):
    with pytest.raises(InputError, match="line 1 is a command that does more than decode"):
        kaldi(folder, command)


def test_kaldis_sides_and_lowered_rates(folder):
    assert heard(kaldi(folder, "two.wav", reco2file_and_channel="r two B")) == [13, 14]
    assert heard(kaldi(folder, "a.wav")) == [3, 4]
    soundfile.write(
        folder / "wide.wav", tone(500, 6 * 44_100, rate=44_100) + tone(6000, 6 * 44_100, 0.3, 44_100), 44_100
    )
    narrow = kaldi(folder, "sox wide.wav -r 8000 -t wav - |", "2.0001 4.0001")
    assert (narrow.rate, heard(narrow)) == (8000, [5, 5])
    write_manifest(folder / "m.csv", [narrow])
    assert open_corpus(folder / "m.csv").test() == [narrow]


def test_kaldi_paths_from_the_corpus_root_and_lists_as_columns(tmp_path):
    lists = {"wav.scp": "u\tWAVE/1.WAV\nv\tWAVE/1.WAV", "text": "u\tHI", "utt2spk": "u s", "spk2age": "s\t6"}
    put(tmp_path, {"WAVE/1.WAV": tone(700), **{f"test/{name}": text for name, text in lists.items()}})
    for path in (tmp_path, tmp_path / "test"):
        corpus = open_corpus(path)
        assert [(heard(u), u.columns) for u in corpus.test()] == [([7], {"age": "6"})]
        assert corpus.notes == ["Utterances left out as having no line in text: 1 (v)."]


def test_lhotse_cuts_give_the_audio_that_lhotse_loads(folder):
    lhotse = pytest.importorskip("lhotse")
    soundfile.write(folder / "r.wav", np.c_[noise(6 * RATE), noise(6 * RATE, seed=1)], RATE)
    recording = lhotse.Recording.from_file(folder / "r.wav")
    spans = {"u": (0.5, 2.0), "v": (2.0, 2.5), "w": (5.0, 0.7)}
    said = [lhotse.SupervisionSegment(k, "r", *span, 1, "x", language="German") for k, span in spans.items()]
    cut = lhotse.MonoCut("c", 0.25, 5.75, 1, said, recording=recording)
    trimmed = cut.trim_to_supervisions().to_eager()
    first, _, last = cut.trim_to_supervisions(keep_overlapping=False)
    for cuts in (trimmed, [cut.pad(8, direction="both")], [first.append(last).pad(9)], [cut.resample(8000)]):
        cuts = lhotse.CutSet.from_cuts(cuts)
        cuts.to_file(folder / "cuts.jsonl.gz")
        corpus = open_corpus(folder / "cuts.jsonl.gz")
        assert (corpus.language, len(corpus.test())) == (
            "de",
            len({s.id for c in cuts for s in c.supervisions}),
        )
        for utterance in corpus.test():
            holder, own = next(
                (c, s)
                for c in cuts
                for s in c.supervisions
                if s.id == utterance.id and s.start >= 0 and s.end < c.duration + 1e-6
            )
            theirs = holder.truncate(offset=own.start, duration=own.duration).resample(RATE).load_audio()[0]
            # Two resamplers differ at the edge of the band.
            assert power_db(utterance.load() - theirs + 1e-9) - power_db(theirs) < (
                -14 if utterance.rate < RATE else -80
            )
    for changed, message in ((first.mix(last, snr=5), "mixed on loading"), (cut.perturb_speed(1.1), "Speed")):
        lhotse.CutSet.from_cuts([changed]).to_file(folder / "cuts.jsonl.gz")
        with pytest.raises(InputError, match=message):
            open_corpus(folder / "cuts.jsonl.gz").test()


@pytest.mark.parametrize(
    "lists",
    [
        {"metadata.csv": "file_name,transcription\ndata/train/1.wav,one\ndata/test/2.wav,two"},
        {
            "metadata.jsonl": '{"file_name": "train/1.wav", "text": "one"}\n{"file_name": "test/2.wav", "text": "two"}'
        },
        {
            "train/metadata.csv": "file_name,sentence\n1.wav,one",
            "test/metadata.csv": "file_name,text\n2.wav,two",
        },
    ],
)
def test_hugging_faces_audio_folder(tmp_path, lists):
    under = "data/" * ("metadata.csv" in lists)
    put(tmp_path, lists | {f"{under}{name}.wav": tone(100) for name in ("train/1", "test/2", "test/3")})
    corpus = open_corpus(tmp_path)
    assert [[(u.id, u.text) for u in corpus.split(s)] for s in ("train", "test")] == [
        [("1", "one")],
        [("2", "two")],
    ]
    assert "does not list them: 1" in corpus.notes[0]


def test_multilingual_librispeech(tmp_path):
    files = {
        "metainfo.txt": " SPEAKER | GENDER | PARTITION\n 12 | F | test",
        "test/transcripts.txt": "12_34_000000\tguten tag\n",
        "test/audio/12/34/12_34_000000.flac": tone(300),
    }
    root = put(tmp_path / "mls_german", files).parent
    for corpus in map(open_corpus, (root, root / "test")):
        assert [(corpus.language, u.text, u.speaker, u.sex, heard(u)) for u in corpus.test()] == [
            ("de", "guten tag", "12", "F", [3])
        ]


def test_an_empty_common_voice_clip_is_left_out_and_named(tmp_path):
    rows = "client_id\tpath\tsentence\tage\tlocale\nx\ta.mp3\tHej\tteens\tsv-SE\nx\tb.mp3\tDå\t\tsv-SE"
    put(tmp_path, {"test.tsv": rows, "clips/a.mp3": tone(300), "clips/b.mp3": ""})
    corpus = open_corpus(tmp_path)
    assert [(corpus.language, u.id, u.columns["age"]) for u in corpus.test()] == [("sv", "a", "teens")]
    assert corpus.notes == ["Utterances left out as empty or unreadable: 1 (b)."]


def test_no_file_is_hidden_in_silence_by_another(folder):
    names = ("test.csv", "test.json", "manifest.csv", "test-other.csv")
    put(
        folder,
        dict.fromkeys(names, "ID,wav,wrd\nu,a.wav,x") | {"train/wav.scp": "k a.wav", "train/text": "k x"},
    )
    shutil.copy(folder / "a.wav", folder / "train")
    corpus = open_corpus(folder)
    assert [u.id for u in corpus.split("train") + corpus.test()] == ["k", "u"]
    assert corpus.notes[0].endswith("3 (test.json, manifest.csv, test-other.csv).")
    texts = {"test/a.txt": "x", "test/a.lab": "y", "test/a.wav": tone(100), "more/b.wav": tone(100)}
    corpus = open_corpus(put(folder / "plain", texts).parents[1])
    corpus.test()
    assert [note.rpartition(": ")[2] for note in corpus.notes] == ["1 (more).", "1 (a.lab)."]


@pytest.mark.parametrize("labels", ["AB", "12", "01"])
def test_each_side_of_a_ctm_keeps_its_own_phones(folder, labels):
    path = put(folder, {"m.csv": "ID,wav,wrd,channel\nu,two.wav,x,A\nv,two.wav,x,B"})
    ctm = put(
        folder, {"p.ctm": f"two {labels[0]} 0 0.5 aa\ntwo {labels[1]} 0 0.25 s\ntwo {labels[0]} 0.5 0.5 t"}
    )
    assert [(u.phones, u.phone_ends) for u in open_corpus(path, timings=ctm).test()] == [
        (("aa", "t"), (8000, 16_000)),
        (("s",), (4000,)),
    ]
    with pytest.raises(InputError, match="give each utterance its channel"):
        open_corpus(put(folder, {"m.csv": "ID,wav,wrd,channel\nu,two.wav,x,both"}), timings=ctm).test()


def test_a_textgrid_with_a_point_tier_and_a_tier_for_each_speaker(folder):
    tiers = '"TextTier"|"phoneme"|0|1|1|0.2|"x"|"IntervalTier"|"ann - phones"|0|1|1|0|1|"sh"|'
    tiers += '"IntervalTier"|"bo - phones"|0|1|1|0|0.5|"S"|'
    grid = 'File type = "ooTextFile"|Object class = "TextGrid"||0|1|<exists>|3|' + tiers
    put(folder, {"t/a.TextGrid": grid.replace("|", "\n"), "m.csv": "ID,wav,wrd,spk_id\nu,a.wav,x,bo"})
    (utterance,) = open_corpus(folder / "m.csv", timings=folder / "t").test()
    assert (utterance.phones, utterance.phone_ends) == (("s",), (8000,))


@pytest.mark.parametrize(
    ("lexicon", "expected"),
    [
        ("one v a s 6\ntwo 9 S 2: n", "v a s 6 9 S 2: n"),
        ("one 1.0 v a s 6\ntwo 0.5 9 S", "v a s 6 9 S"),
        ("one\t1\t0.1\t1.2\t1\tq ɑ\ntwo\tˈt uː", "q ɑ t uː"),
        ("one zh ao1\ntwo x i3 en2", "zh ao1 x i3 en2"),
        ("ONE  W AH1 N\nTWO 1 T UW1\n<noise> NSN", "w ah n t uw"),
    ],
)
def test_a_lexicon_keeps_its_own_phone_set(folder, lexicon, expected):
    put(folder, {"l.txt": lexicon, "m.csv": "ID,wav,wrd\nu,a.wav,one two"})
    (utterance,) = open_corpus(folder / "m.csv", lexicon=folder / "l.txt").test()
    write_manifest(folder / "again.csv", [utterance])
    assert utterance.phones == open_corpus(folder / "again.csv").test()[0].phones == tuple(expected.split())
    assert phone_scorer([utterance], False, None).reference(expected) == expected


def test_a_few_utterances_with_words_that_the_lexicon_lacks_stay_without_phones(folder, caplog):
    rows = "ID,wav,wrd\nu,a.wav,one\nv,a.wav,one one\nw,a.wav,one Uncas"
    put(folder, {"l.txt": "ONE W AH1 N", "other.txt": "UNCAS AH NG K AH S", "m.csv": rows})
    corpus = open_corpus(folder / "m.csv", lexicon=folder / "l.txt")
    assert [len(utterance.phones) for utterance in corpus.test()] == [3, 6, 0]
    assert "Utterances without phones (1), as the lexicon lacks uncas" in caplog.text
    with pytest.raises(InputError, match="the lexicon lacks one"):
        open_corpus(folder / "m.csv", lexicon=folder / "other.txt").test()


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        ("sr-Latn sr_latn_RS", "sr-Latn"),
        ("sr-Latn sr-Cyrl", "sr"),
        ("sv-SE Swedish", "sv"),
        ("sr-Latn hr", None),
    ],
)
def test_a_corpus_keeps_the_script_that_it_states(folder, stated, expected):
    put(folder, {"m.csv": "ID,wav,wrd,language\nu,a.wav,x,{}\nv,a.wav,x,{}".format(*stated.split())})
    assert open_corpus(folder / "m.csv").language == expected


def test_a_length_beside_a_start_ends_the_span(folder):
    put(folder, {"m.csv": "ID,wav,wrd,start_time,length\nu,a.wav,x,0.25,0.5"})
    assert [(u.start, u.stop) for u in open_corpus(folder / "m.csv").test()] == [(4000, 12000)]


def test_milliseconds_do_not_pass_for_samples(folder):
    put(folder, {"m.csv": "ID,wav,wrd,start,end\nu,a.wav,good morning,100,900"})
    with pytest.raises(InputError, match=r"m\.csv: as samples.*start_ms and stop_ms"):
        open_corpus(folder / "m.csv").test()


def test_only_timits_glottal_stop_is_folded_away():
    assert phones.fold(["q", "ae"], arpabet=False) == ["q", "ae"]
    assert phones.fold(["h#", "q", "ix", "<unk>"]) == ["sil", "ih", "<unk>"]
