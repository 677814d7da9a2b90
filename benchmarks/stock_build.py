"""The recipes' networks again, from SpeechBrain's stock layers, trained by its Brain and loader."""

import time
from functools import partial
from typing import Any

import speechbrain as sb
import torch
from robustmix.training.job import Job
from speechbrain.dataio.dataio import read_audio
from speechbrain.dataio.dataset import DynamicItemDataset
from speechbrain.dataio.sampler import DynamicBatchSampler
from speechbrain.lobes.features import Fbank
from speechbrain.nnet import CNN, RNN, embedding, linear, losses, normalization
from speechbrain.processing.features import STFT, InputNormalization, spectral_magnitude
from torch import Tensor, nn

from robustmix.models import CRDNN, LAS, DeepSpeech2


class StockNetwork(nn.Module):
    """With `packed`, the recurrent layers are given lengths, and so compute what robustmix's compute."""

    def __init__(self, job: Job, packed: bool) -> None:
        super().__init__()
        config, vocab_size, self.packed = job.network.config, len(job.tokenizer), packed
        self.stft = STFT(16_000, 20, 10, 320) if config["features"] == "spectrogram" else None
        self.fbank, self.normalise = Fbank(n_mels=config["bands"]), InputNormalization(norm_type="sentence")
        self.dropout = nn.Dropout(config["dropout"])

        bands, channels, self.cnn = 161 if self.stft else config["bands"], 1, nn.ModuleList()
        for kernel, stride in zip(config["cnn_kernels"], config["cnn_strides"], strict=True):
            # SpeechBrain's pairs are (frequency, time).
            shape = {"kernel_size": tuple(kernel[::-1]), "stride": tuple(stride[::-1])}
            self.cnn.append(
                CNN.Conv2d(config["cnn_channels"], in_channels=channels, padding_mode="constant", **shape)
            )
            bands, channels = -(-bands // stride[1]), config["cnn_channels"]
        size = bands * channels
        self.cnn_norm = normalization.LayerNorm(size)

        cell = RNN.GRU if isinstance(job.network, DeepSpeech2) else RNN.LSTM
        hidden = config.get("rnn_size") or config["listener_size"]
        self.pyramid = config.get("pyramid") or [1] * config["rnn_layers"]
        self.rnn, self.norms = nn.ModuleList(), nn.ModuleList()
        for joined in self.pyramid:
            self.rnn.append(cell(hidden, input_size=size * joined, bidirectional=True, re_init=False))
            self.norms.append(normalization.LayerNorm(size := 2 * hidden))

        self.dnn: nn.Module = nn.Identity()
        if isinstance(job.network, CRDNN):
            self.dnn = nn.Sequential(
                linear.Linear(config["dnn_size"], input_size=size), nn.LeakyReLU(), self.dropout
            )
            size = config["dnn_size"]
        self.ctc = linear.Linear(vocab_size, input_size=size)
        self.speller = None
        if isinstance(job.network, LAS):
            sizes = config["speller_size"], config["attention_size"], 1, size, 64
            self.speller = RNN.AttentionalRNNDecoder("lstm", "location", *sizes, channels=10, kernel_size=7)
            self.embedding = embedding.Embedding(vocab_size, 64)
            self.spelled = linear.Linear(vocab_size, input_size=config["speller_size"])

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


def epoch_seconds(job: Job, packed: bool) -> list[float]:
    items = {
        u.id: {
            "wav": u.path,
            "duration": u.duration_s,
            "tokens": torch.tensor(job.targets(u)),
        }
        for u in job.train
    }
    dataset = DynamicItemDataset(
        items, [{"func": read_audio, "takes": "wav", "provides": "sig"}], ["sig", "tokens"]
    )
    # Twenty buckets, as in SpeechBrain's recipes. They would leave few utterances in nearly empty batches,
    # which are slower and take less memory, so those get robustmix's batches.
    sampler: Any = job.train_batches
    if len(items) > 100:
        sampler = DynamicBatchSampler(dataset, job.settings.batch_seconds, num_buckets=20)
    options = {"device": job.device, "noprogressbar": True}
    brain = StockBrain(
        {"network": StockNetwork(job, packed)}, partial(torch.optim.AdamW, lr=1e-3), run_opts=options
    )
    brain.seconds = []
    del job.network
    brain.fit(range(job.settings.number_of_epochs), dataset, train_loader_kwargs={"batch_sampler": sampler})
    return brain.seconds
