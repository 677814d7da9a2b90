"""A network that loses packets."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.augment.clip import Clip, Range, bounds, draw
from robustmix.errors import InputError

_MS = SAMPLE_RATE // 1000
_PERIODS = 5 * _MS, 15 * _MS
_MATCHED = 20 * _MS
_FADE = np.interp(np.arange(60 * _MS), [10 * _MS, 60 * _MS], [1, 0]).astype(np.float32)


@dataclass(frozen=True)
class PacketLoss:
    """Lose that `share` of the packets, to within one, in bursts whose mean length is `burst` packets.

    A gap is silent. If `concealed`, the last pitch period is repeated in it and fades out over 60 ms, as a
    telephone does.
    """

    share: Range = (0.02, 0.15)
    burst: float = 3
    packet_ms: float = 20
    concealed: bool = False

    def __post_init__(self) -> None:
        if not all(0 <= end < 1 for end in bounds(self.share)):
            raise InputError(
                f"the share of lost packets is from 0 to under 1, as 0.1 for 10%, not {self.share}"
            )
        if self.burst < 1 or self.packet_ms < 1:
            raise InputError("a burst is at least one packet, and a packet at least 1 ms")

    def __call__(self, clip: Clip, rng: Generator) -> Clip:
        share, size, samples = draw(self.share, rng), round(self.packet_ms * _MS), clip.samples.copy()
        packets = -(-len(samples) // size)
        lost = min(int(share * packets + rng.random()), packets)
        # Each lost packet ends its burst with the same chance, which is Gilbert's model with a fixed total.
        ends = np.flatnonzero(rng.random(max(lost - 1, 0)) * self.burst < 1)[: packets - lost] + 1
        edges = np.concatenate([[0], ends, [lost]]) if lost else np.zeros(1, int)
        kept_before = np.sort(rng.permutation(packets - lost + 1)[: len(edges) - 1])
        starts, stops = ((kept_before + part) * size for part in (edges[:-1], edges[1:]))
        gaps = list(zip(starts.tolist(), np.minimum(stops, len(samples)).tolist(), strict=True))
        for start, stop in gaps:
            samples[start:stop] = 0
            if self.concealed and start >= _MATCHED + _PERIODS[1]:
                filled = min(stop - start, len(_FADE))
                samples[start : start + filled] = np.resize(_period(samples[:start]), filled) * _FADE[:filled]
        return clip.after("packet_loss", samples, share=share, gaps=gaps)


def _period(before: Samples) -> Samples:
    """The last pitch period, found as the lag at which the last 20 ms best match what came earlier."""
    shortest, longest = _PERIODS
    earlier = before[-_MATCHED - longest : -shortest]
    energy = np.convolve(earlier**2, np.ones(_MATCHED, np.float32), "valid")
    match = np.correlate(earlier, before[-_MATCHED:]) / np.sqrt(energy + 1e-12)
    return before[int(match.argmax()) - longest :]
