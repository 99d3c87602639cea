"""Face verification by the Lausanne protocol. Reading, evaluating and fusing scores does not load torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dxm2vts.verification.evaluation import evaluate
    from dxm2vts.verification.experiment import Experiment, verify
    from dxm2vts.verification.fusion import fuse
    from dxm2vts.verification.methods.embedding import Embedding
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
    "read_scores",
    "verify",
]

_HOMES = {
    "Embedding": "methods.embedding",
    "Experiment": "experiment",
    "Protocol": "protocol",
    "Scores": "scores",
    "evaluate": "evaluation",
    "fuse": "fusion",
    "measure_robustness": "robustness",
    "read_scores": "score_files",
    "verify": "experiment",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
