"""Face verification by the Lausanne protocol. Reading, evaluating and fusing scores does not load torch."""

from typing import TYPE_CHECKING

from dxm2vts import lazy

if TYPE_CHECKING:
    from dxm2vts.verification.evaluation import evaluate
    from dxm2vts.verification.experiment import Experiment, verify
    from dxm2vts.verification.fusion import fuse
    from dxm2vts.verification.methods.embedding import Embedding
    from dxm2vts.verification.pairs import read_pairs
    from dxm2vts.verification.protocol import Protocol
    from dxm2vts.verification.robustness import measure_robustness
    from dxm2vts.verification.score_files import read_scores
    from dxm2vts.verification.scores import Scores

__all__ = [
    "Embedding",
    "Experiment",
    "Protocol",
    "Scores",
    "evaluate",
    "fuse",
    "measure_robustness",
    "read_pairs",
    "read_scores",
    "verify",
]

_HOMES = {
    "evaluation": ("evaluate",),
    "experiment": ("Experiment", "verify"),
    "fusion": ("fuse",),
    "methods.embedding": ("Embedding",),
    "pairs": ("read_pairs",),
    "protocol": ("Protocol",),
    "robustness": ("measure_robustness",),
    "score_files": ("read_scores",),
    "scores": ("Scores",),
}
__getattr__ = lazy.loader(__name__, _HOMES)
