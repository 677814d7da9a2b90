"""What stored results say about a curve: all that statistics and reports know of it."""

from dataclasses import dataclass
from typing import Any, Self

_FORMAT_1_AXES = {
    "speed": "Speed factor",
    "vtlp": "Warp factor",
    "shift": "Shift (Hz)",
    "reverb": "RT60 (s)",
    "lowpass": "Cut-off (Hz)",
    "colouring": "Depth (dB)",
    "telephone": "μ-law bits",
    "clipping": "Samples clipped (%)",
    "rooms": "Reverberant share",
}


@dataclass(frozen=True)
class CurveFacts:
    family: str
    """Curves of one family share a figure of that name, and a section of the report."""
    title: str
    """That section's heading."""
    axis: str
    ratio: bool = False
    """Its levels are ratios in dB, the lowest the hardest."""
    sex: str = ""
    """It was played to targets of that sex alone."""
    talker: bool = False
    """It adds one other talker, whose words in the output were counted."""
    talker_sex: str = ""
    speechless: bool = False
    """Nobody speaks in it, so every word of the output is invented."""
    fixed: bool = False
    """It is one condition, whose level means nothing."""
    scorecard: str = ""
    """The name of the scorecard that it is a row of."""

    @classmethod
    def from_stored(cls, name: str, stored: dict[str, Any]) -> Self:
        """Format 1 stored only the kind of sweep and the targets' sex."""
        match stored.get("sweep"):
            case None:
                return cls(**stored)
            case "talkers":
                return cls("talkers", "A second talker", "TIR (dB)", True, stored["sex"], True, name[1:])
            case "noise":
                return cls("noise", "Noise", "SNR (dB)", ratio=True)
            case "effects":
                return cls("effects", "Effects", _FORMAT_1_AXES[name])
        return cls("clean", "Clean speech", "")
