"""augment_dataset in recipes that are shaped like SpeechBrain's, judged by the tensors that their Brains get."""

import json
import pickle

import numpy as np
import pytest
import soundfile
import soxr
import speechbrain as sb
import torch
from speechbrain.dataio.dataio import read_audio
from speechbrain.dataio.dataset import DynamicItemDataset
from speechbrain.utils.checkpoints import Checkpointer
from speechbrain.utils.data_pipeline import provides, takes
from speechbrain.utils.epoch_loop import EpochCounter

from helpers import RATE, peak_hz, power_db, tone
from robustmix import InputError
from robustmix.augment import Speed
from robustmix.training import AugmentBatch, SharedEpochCounter, augment_dataset

VOICES = {"ann": 300, "bob": 700, "cy": 1900}
# SpeechBrain's decorated pipelines cannot be pickled, as Python's other ways to start a worker need.
FORKED = {"multiprocessing_context": "fork"}


@takes("wav")
@provides("sig")
def audio_pipeline(wav):
    return read_audio(wav)


def write_rows(folder, rate=RATE):
    rows = {}
    for speaker, hz in VOICES.items():
        for index, seconds in enumerate((0.7, 0.5)):
            name = f"{speaker}-{index}"
            soundfile.write(folder / f"{name}.wav", tone(hz, round(seconds * rate), rate=rate), rate)
            rows[name] = {"wav": f"{{data_root}}/{name}.wav", "length": seconds, "spk_id": speaker}
    return rows


def dataset(folder, rows, pipeline=audio_pipeline):
    (folder / "rows.json").write_text(json.dumps(rows))
    return DynamicItemDataset.from_json(
        folder / "rows.json", {"data_root": folder}, [pipeline], ["id", "sig"]
    )


def mixed(items, **options):
    """The first epoch, all of it with another talker at 10 dB."""
    augment_dataset(
        items,
        epochs := SharedEpochCounter(1),
        "shuffled",
        ["talker"],
        augmented_share=1,
        snr_db=(5, 5),
        **options,
    )
    next(epochs)
    return [items[index]["sig"].numpy() for index in range(len(items))]


class Listener(sb.Brain):
    """Keeps what was added to each utterance's file."""

    def compute_forward(self, batch, stage):
        for name, row in zip(batch.id, batch.sig.data.numpy(), strict=True):
            clean = soundfile.read(self.hparams.folder / f"{name}.wav", dtype="float32")[0]
            self.hparams.heard[stage, self.hparams.epochs.current, name] = clean, row[: len(clean)] - clean
        return self.modules.model(batch.sig.data[:, :1])

    def compute_objectives(self, output, batch, stage):
        return output.square().mean()

    def on_stage_end(self, stage, stage_loss, epoch):
        if stage == sb.Stage.VALID and epoch == 2:
            self.checkpointer.save_checkpoint()


def fit(folder, prepare, **loading):
    rows, epochs, heard = write_rows(folder), SharedEpochCounter(4), {}
    train, valid = prepare(dataset(folder, rows), epochs), dataset(folder, rows)
    brain = Listener(
        {"model": torch.nn.Linear(1, 1)},
        torch.optim.Adam,
        {"folder": folder, "epochs": epochs, "heard": heard},
        {"device": "cpu", "noprogressbar": True},
        Checkpointer(folder / "save", {"counter": epochs}),
    )
    brain.fit(epochs, train, valid, train_loader_kwargs=loading, valid_loader_kwargs={"batch_size": 2})
    return heard


def sorted_first(items, epochs):
    items = items.filtered_sorted(sort_key="length")
    augment_dataset(
        items, epochs, methods=["talker"], augmented_share=0.5, snr_db=(5, 5), speaker_pattern="^[^-]+"
    )
    return items


def sorted_last(items, epochs):
    augment_dataset(items, epochs, methods=["talker"], augmented_share=0.5, snr_db=(5, 5))
    return items.filtered_sorted(sort_key="length", reverse=True)


@pytest.mark.parametrize("prepare", [sorted_first, sorted_last])
@pytest.mark.parametrize(
    "loading", [{}, {"batch_size": 4, "num_workers": 2, "persistent_workers": True, **FORKED}]
)
def test_only_the_augmented_epochs_of_training_hear_another_talker(prepare, loading, tmp_path):
    heard = fit(tmp_path, prepare, **loading)
    assert len(heard) == 2 * 4 * 6
    for (stage, epoch, name), (clean, added) in heard.items():
        if stage == sb.Stage.TRAIN and epoch > 2:
            assert power_db(clean) - power_db(added) == pytest.approx(10, abs=0.01)
            others = [hz for speaker, hz in VOICES.items() if not name.startswith(speaker)]
            assert min(abs(peak_hz(added) - hz) for hz in others) < 10
        else:
            assert not added.any()


def test_a_resumed_recipe_hears_the_same_with_other_workers_and_order(tmp_path):
    whole, resumed = fit(tmp_path, sorted_first), fit(tmp_path, sorted_last, num_workers=1, **FORKED)
    assert {epoch for _, epoch, _ in resumed} == {3, 4}
    for key, (_, added) in resumed.items():
        np.testing.assert_array_equal(added, whole[key][1])


def test_the_dataset_pickles_for_spawned_workers(tmp_path):
    items = dataset(tmp_path, write_rows(tmp_path), {"func": read_audio, "takes": "wav", "provides": "sig"})
    first = mixed(items)[0]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(items))[0]["sig"], first)


@pytest.mark.parametrize("stated", [None, RATE])
@pytest.mark.parametrize("rate", [8000, 44_100])
def test_files_read_at_another_rate_are_refused(rate, stated, tmp_path):
    with pytest.raises(InputError, match=f"ann-0 is read at {rate} Hz"):
        mixed(dataset(tmp_path, write_rows(tmp_path, rate)), sample_rate=stated)


@pytest.mark.parametrize(
    ("samples", "rate", "message"),
    [(tone(700, 4000), 8000, "bob-1 is read at 8000"), (np.zeros((8000, 2)) + 0.1, RATE, "bob-1 has shape")],
)
def test_one_odd_file_is_refused_as_a_target_and_as_a_talker(samples, rate, message, tmp_path):
    rows = write_rows(tmp_path)
    soundfile.write(tmp_path / "bob-1.wav", samples, rate)
    items = dataset(tmp_path, {name: rows[name] for name in ("ann-0", "bob-1")})
    augment_dataset(items, SharedEpochCounter(1), "shuffled", ["talker"], augmented_share=1)
    for index in range(2):
        with pytest.raises(InputError, match=message):
            items[index]


def reading(change):
    return {"func": lambda wav: change(read_audio(wav).numpy()), "takes": "wav", "provides": "sig"}


def test_the_rate_that_counts_is_the_pipelines(tmp_path):
    up = dataset(tmp_path, write_rows(tmp_path, 8000), reading(lambda x: soxr.resample(x, 8000, RATE)))
    assert len(mixed(up)[0]) == 11_200
    down = dataset(tmp_path, write_rows(tmp_path), reading(lambda x: soxr.resample(x, RATE, 8000)))
    with pytest.raises(InputError, match="ann-0 has 5600 samples"):
        mixed(down)
    with pytest.raises(InputError, match="not 8000"):
        mixed(down, sample_rate=8000)
    cut = dataset(tmp_path, write_rows(tmp_path), reading(lambda x: x[:3000]))
    assert len(mixed(cut, sample_rate=RATE)[0]) == 3000


def test_a_span_of_a_file_is_measured_as_that_span(tmp_path):
    def spans(rate):
        rows = write_rows(tmp_path, rate).items()
        return {
            n: {"wav": {"file": r["wav"], "start": 1000, "stop": 3000}, "spk_id": r["spk_id"]}
            for n, r in rows
        }

    assert len(mixed(dataset(tmp_path, spans(RATE)))[0]) == 2000
    with pytest.raises(InputError, match="is read at 8000"):
        mixed(dataset(tmp_path, spans(8000)))


def test_what_would_quietly_stay_clean_or_mix_a_speaker_with_themselves_is_refused(tmp_path):
    @takes("wav")
    @provides("sig", "energy")
    def both(wav):
        yield (sig := read_audio(wav))
        yield sig.square()

    rows = write_rows(tmp_path)
    with pytest.raises(InputError, match="energy is made together with sig"):
        mixed(dataset(tmp_path, rows, both))
    mixed(once := dataset(tmp_path, rows))
    with pytest.raises(InputError, match="already takes sig"):
        mixed(once)
    with pytest.raises(InputError, match="SharedEpochCounter"):
        augment_dataset(dataset(tmp_path, rows), EpochCounter(2))
    rows["cy-0"]["spk_id"] = ""
    with pytest.raises(InputError, match="cy-0 has no speaker"):
        mixed(dataset(tmp_path, rows))


def test_an_augmenter_refuses_stereo():
    with pytest.raises(InputError, match="mono"):
        AugmentBatch(Speed(0.9))(torch.rand(2, RATE, 2), torch.ones(2))
