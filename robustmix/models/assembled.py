"""A network made of the parts that an hparams file names."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from robustmix.audio import SAMPLE_RATE
from robustmix.decoding.beam import beam_search
from robustmix.decoding.tokenizer import Hypotheses
from robustmix.errors import InputError, first_line
from robustmix.models.features import HOP
from robustmix.models.network import Network, Output, ctc_head
from robustmix.models.parts import Buildable, Part, built, follows_epoch, keep_statistics, through
from robustmix.models.speller import Speller

TRUNK = ("compute_features", "normalize", "fea_augment", "encoder", "dnn")
"""The parts that audio passes through, in order."""
HEADS = ("ctc_lin", "speller")

_PROBE = 2 * SAMPLE_RATE
_RESCORED = 16

Parts = Buildable | Sequence[Buildable]


class Assembled(Network):
    """Each part is a module, or a class that is built for the size of what comes before it, or a list of those.

    There is a CTC output, unless there is a `speller` whose `ctc_weight` is 0.
    """

    speller: Speller | None
    trained_epoch: Tensor | None
    """Stored with the weights, where a part would give another output in another epoch."""

    def __init__(
        self,
        vocab_size: int,
        compute_features: Parts,
        encoder: Parts,
        normalize: Parts | None = None,
        fea_augment: Parts | None = None,
        dnn: Parts | None = None,
        ctc_lin: Buildable = ctc_head,
        speller: Buildable | None = None,
    ) -> None:
        super().__init__()
        given = zip(TRUNK, (compute_features, normalize, fea_augment, encoder, dnn), strict=True)
        self._trunk: list[str] = []
        # Sizes and the frame rate are learnt by passing some sound through each part as it is added.
        sound = torch.linspace(0, 300, 2 * _PROBE).square().sin().view(2, _PROBE)
        signal = sound, torch.full((2,), _PROBE)
        for name, parts in ((name, parts) for name, parts in given if parts is not None):
            several, modules = isinstance(parts, list | tuple | nn.ModuleList), []
            for part in parts if several else [parts]:  # type: ignore[union-attr]
                modules.append(built(part, signal[0].shape[-1]))  # type: ignore[arg-type]
                signal = _probed(name, modules[-1], *signal)
            self.add_module(name, nn.ModuleList(modules) if several else modules[0])
            self._trunk.append(name)
        self._probed_frames, size = int(signal[1][0]), signal[0].shape[2]
        self.stride = max(round(_PROBE / HOP / self._probed_frames), 1)
        self.ignores_padding = all(isinstance(getattr(self, name), Part) for name in self._trunk)
        timed = any(follows_epoch(getattr(self, name)) for name in self._trunk)
        self.register_buffer("trained_epoch", torch.zeros(()) if timed else None)

        self._check_rows_apart(sound)
        self.speller = speller and built(speller, size, vocab_size)  # type: ignore[assignment]
        if not isinstance(self.speller, Speller | None):
            raise InputError("speller must be a robustmix.models.Speller")
        self.ctc = built(ctc_lin, size, vocab_size) if not self.speller or self.speller.ctc_weight else None
        if self.ctc is not None:
            _fit_to_tokens(self.ctc, _probed("ctc_lin", self.ctc, *signal)[0].shape[2], vocab_size)

    @torch.no_grad()
    def _check_rows_apart(self, sound: Tensor) -> None:
        """A layer that runs along the batch trains without complaint, and mixes one row into another."""
        if self.ignores_padding:
            return
        self.eval()
        lengths = torch.full((2,), _PROBE)
        with torch.random.fork_rng([]):
            one, other = (
                self.encode(torch.stack([first, sound[1]]), lengths)[1]
                for first in (sound[0], sound[0].flip(0) / 9)
            )
        self.train()
        if (one - other).abs().max() > 1e-3 * one.abs().max():
            raise InputError(
                "a row's output depends on the rest of its batch: give recurrent layers batch_first: true, and "
                "normalise by sentence or globally"
            )

    def encode(self, wavs: Tensor, lengths: Tensor) -> Tensor:
        return self.encoded(wavs, lengths)[0]

    def encoded(self, wavs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        signal, epoch = (wavs, lengths.to(wavs.device)), self.epoch
        if self.trained_epoch is not None:
            epoch = round(float(self.trained_epoch.fill_(epoch) if self.training else self.trained_epoch))
        for name in self._trunk:
            if name == "compute_features":
                with torch.autocast(wavs.device.type, enabled=False):
                    signal = through(getattr(self, name), *signal, epoch)
            elif self.training or name != "fea_augment":
                signal = through(getattr(self, name), *signal, epoch)
        return signal[0], self.frames(lengths.cpu()) if self.ignores_padding else signal[1].cpu()

    def frames(self, lengths: Tensor) -> Tensor:
        """Exact for robustmix's own parts, and within a frame for others."""
        if not self.ignores_padding:
            return lengths * self._probed_frames // _PROBE
        for name in self._trunk:
            lengths = getattr(self, name).frames(lengths)
        return lengths

    def forward(
        self, wavs: Tensor, lengths: Tensor, tokens: Tensor | None = None, progress: float = 0.0
    ) -> Output:
        output = super().forward(wavs, lengths)
        if tokens is None or self.speller is None:
            return output
        # On a CPU, the speller's small products are slower in bfloat16, and each shape compiles a kernel.
        with torch.autocast("cpu", enabled=False):
            logits = self.speller(output.encoded.float(), output.frames, tokens, progress)
        return output._replace(speller_logits=logits)

    def loss(self, output: Output, tokens: Tensor, token_counts: Tensor) -> Tensor:
        if self.speller is None or output.speller_logits is None:
            return super().loss(output, tokens, token_counts)
        spelling = self.speller.loss(output.speller_logits, tokens, token_counts)
        if self.ctc is None:
            return spelling
        return spelling.lerp(super().loss(output, tokens, token_counts), self.speller.ctc_weight)

    def decode(self, output: Output, quick: bool = False) -> list[list[int]]:
        if self.speller is None:
            return super().decode(output)
        beams = 1 if quick else self.speller.beam_size
        return [
            found[0][0] for found in beam_search(self.speller, *output[:3], self.speller.ctc_weight, beams)
        ]

    def alternatives(self, output: Output) -> Sequence[Tensor | Hypotheses]:
        if self.speller is None:
            return super().alternatives(output)
        beams = max(self.speller.beam_size, _RESCORED)
        return beam_search(self.speller, *output[:3], self.speller.ctc_weight, beams, wanted=beams)


def _probed(name: str, part: nn.Module, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """`through`, leaving no trace in the part or in torch's random numbers."""
    part.eval()
    normalisers = [normaliser.train() for normaliser in keep_statistics(part)]
    try:
        with torch.no_grad(), torch.random.fork_rng([]):
            outputs, frames = through(part, inputs, lengths, 0)
    except (RuntimeError, ValueError, TypeError, IndexError, AssertionError) as error:
        raise InputError(
            f"{name} cannot take [batch, time, …] of shape {list(inputs.shape)}: {first_line(error)}"
        ) from None
    for normaliser in normalisers:
        normaliser.count = 0
    part.train()
    if len(outputs) != len(inputs):
        raise InputError(f"{name} must give one row for each row of its batch")
    return outputs, frames


def _fit_to_tokens(head: nn.Module, outputs: int, vocab_size: int) -> None:
    """A head that the file built is as large as `vocab_size` allows, and the text may need fewer tokens."""
    if outputs < vocab_size:
        raise InputError(
            f"ctc_lin has {outputs} outputs for {vocab_size} tokens: give it with !name:, and no sizes"
        )
    if outputs > vocab_size:
        head.register_forward_hook(partial(_first, vocab_size))


def _first(count: int, head: nn.Module, inputs: Any, outputs: Tensor) -> Tensor:
    return outputs[..., :count]
