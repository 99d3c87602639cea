"""How a video is compressed."""

from dataclasses import dataclass

from dxm2vts.errors import InputError

PRESETS = ("ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower", "veryslow")


@dataclass(frozen=True)
class Encoding:
    crf: float = 18  # 0..51; lower is better and larger
    preset: str = "veryfast"  # x264's trade of speed against size
    lossless: bool = False  # every RGB value reads back exactly; `crf` is then ignored
    threads: int = 4  # The encoder's choices depend on this number, so it must not follow the machine's cores.

    def __post_init__(self) -> None:
        if not 0 <= self.crf <= 51:
            raise InputError(f"crf must be between 0 and 51, not {self.crf}")
        if self.preset not in PRESETS:
            raise InputError(f"preset must be one of {', '.join(PRESETS)}, not {self.preset!r}")
        if not 1 <= self.threads <= 64:
            raise InputError(f"the encoder's threads must be between 1 and 64, not {self.threads}")


DEFAULT_ENCODING = Encoding()
