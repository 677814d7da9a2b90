"""The recipes' networks again, from SpeechBrain's stock layers, trained by its Brain and loader."""

import time
from functools import partial
from typing import Any

import speechbrain as sb
import torch
from speechbrain.dataio.dataio import read_audio
from speechbrain.dataio.dataset import DynamicItemDataset
from speechbrain.dataio.sampler import DynamicBatchSampler
from speechbrain.lobes.features import Fbank
from speechbrain.nnet import CNN, RNN, embedding, linear, losses, normalization
from speechbrain.processing.features import STFT, InputNormalization, spectral_magnitude
from torch import Tensor, nn

from robustmix.decoding.tokenizer import Tokenizer
from robustmix.settings import Settings
from robustmix.training.batching import training_batches
from robustmix.training.data import Data


class StockNetwork(nn.Module):
    """With `packed`, the recurrent layers are given lengths, and so compute what robustmix's compute."""

    def __init__(self, parts: dict[str, Any], vocab_size: int, packed: bool) -> None:
        super().__init__()
        features, config, self.packed = {"bands": 40} | parts["compute_features"], parts["encoder"], packed
        self.stft = STFT(16_000, 20, 10, 320) if features["kind"] == "spectrogram" else None
        self.fbank, self.normalise = Fbank(n_mels=features["bands"]), InputNormalization(norm_type="sentence")
        self.dropout = nn.Dropout(config.get("dropout", 0.0))

        bands, channels, self.cnn = 161 if self.stft else features["bands"], 1, nn.ModuleList()
        for kernel, stride in zip(config["cnn_kernels"], config["cnn_strides"], strict=True):
            # SpeechBrain's pairs are (frequency, time).
            shape = {"kernel_size": tuple(kernel[::-1]), "stride": tuple(stride[::-1])}
            self.cnn.append(
                CNN.Conv2d(config["cnn_channels"], in_channels=channels, padding_mode="constant", **shape)
            )
            bands, channels = -(-bands // stride[1]), config["cnn_channels"]
        size = bands * channels
        self.cnn_norm = normalization.LayerNorm(size)

        cell = RNN.GRU if config.get("cell") == "gru" else RNN.LSTM
        hidden = config["rnn_size"]
        self.pyramid = config.get("pyramid") or [1] * config["rnn_layers"]
        self.rnn, self.norms = nn.ModuleList(), nn.ModuleList()
        for joined in self.pyramid:
            self.rnn.append(cell(hidden, input_size=size * joined, bidirectional=True, re_init=False))
            self.norms.append(normalization.LayerNorm(size := 2 * hidden))

        self.dnn: nn.Module = nn.Identity()
        if dnn := parts.get("dnn"):
            self.dnn = nn.Sequential(
                linear.Linear(dnn["size"], input_size=size), nn.LeakyReLU(), self.dropout
            )
            size = dnn["size"]
        self.ctc = linear.Linear(vocab_size, input_size=size)
        self.speller = None
        if speller := parts.get("speller"):
            sizes = speller["size"], speller["attention_size"], 1, size, 64
            self.speller = RNN.AttentionalRNNDecoder("lstm", "location", *sizes, channels=10, kernel_size=7)
            self.embedding = embedding.Embedding(vocab_size, 64)
            self.spelled = linear.Linear(vocab_size, input_size=speller["size"])

    def forward(self, batch: Any) -> Tensor:
        (wavs, lengths), (tokens, token_lengths) = batch.sig, batch.tokens
        features = spectral_magnitude(self.stft(wavs), log=True) if self.stft else self.fbank(wavs)
        hidden = self.normalise(features, lengths)[..., None]
        for convolution in self.cnn:
            hidden = nn.functional.leaky_relu(convolution(hidden))
        hidden = self.cnn_norm(hidden.flatten(2))
        for index, (layer, norm, joined) in enumerate(zip(self.rnn, self.norms, self.pyramid, strict=True)):
            hidden = hidden[:, : hidden.shape[1] // joined * joined].unflatten(1, (-1, joined)).flatten(2)
            output = self.dropout(layer(hidden, lengths=lengths if self.packed else None)[0])
            hidden = norm(output + hidden if index and joined == 1 else output)
        hidden = self.dnn(hidden)
        loss = losses.ctc_loss(self.ctc(hidden).float().log_softmax(2), tokens, lengths, token_lengths, 0)
        if self.speller:
            states = self.speller(self.embedding(nn.functional.pad(tokens, (1, 0))), hidden, lengths)[0]
            targets = nn.functional.pad(tokens, (0, 1))
            loss += losses.nll_loss(
                self.spelled(states).log_softmax(2), targets, token_lengths, label_smoothing=0.1
            )
        return loss


class StockBrain(sb.Brain):
    def compute_forward(self, batch: Any, stage: sb.Stage) -> Tensor:
        return self.modules.network(batch.to(self.device))

    def compute_objectives(self, loss: Tensor, batch: Any, stage: sb.Stage) -> Tensor:
        return loss

    def on_stage_start(self, stage: sb.Stage, epoch: int) -> None:
        self.started = time.perf_counter()

    def on_stage_end(self, stage: sb.Stage, stage_loss: float, epoch: int) -> None:
        self.seconds.append(time.perf_counter() - self.started)


def epoch_seconds(hparams: Settings, data: Data, tokenizer: Tokenizer, packed: bool) -> list[float]:
    items = {
        u.id: {
            "wav": u.path,
            "duration": u.duration_s,
            "tokens": torch.tensor(tokenizer.encode(data.target(u))),
        }
        for u in data.train
    }
    dataset = DynamicItemDataset(
        items, [{"func": read_audio, "takes": "wav", "provides": "sig"}], ["sig", "tokens"]
    )
    # Twenty buckets, as in SpeechBrain's recipes. They would leave few utterances in nearly empty batches,
    # which are slower and take less memory, so those get robustmix's batches.
    sampler: Any = training_batches(data, hparams)
    if len(items) > 100:
        sampler = DynamicBatchSampler(dataset, hparams.batch_seconds, num_buckets=20)
    options = {"device": hparams.device, "noprogressbar": True}
    network = StockNetwork(hparams.described, len(tokenizer), packed)
    brain = StockBrain({"network": network}, partial(torch.optim.AdamW, lr=1e-3), run_opts=options)
    brain.seconds = []
    brain.fit(range(hparams.number_of_epochs), dataset, train_loader_kwargs={"batch_sampler": sampler})
    return brain.seconds
