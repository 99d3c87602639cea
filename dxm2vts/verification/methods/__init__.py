"""The systems of the ICPR 2000 contest, and the user's own, by name."""

from collections.abc import Callable
from typing import Any

from dxm2vts.errors import InputError
from dxm2vts.trials.users_code import load_model
from dxm2vts.verification.methods.base import GreyMethod, Method
from dxm2vts.verification.methods.embedding import Embedding
from dxm2vts.verification.methods.fractal import Fractal
from dxm2vts.verification.methods.gabor_graph import GaborGraph
from dxm2vts.verification.methods.lda_nc import LdaCorrelation
from dxm2vts.verification.methods.lda_sm import LdaGradient
from dxm2vts.verification.methods.morph_graph import MorphGraph
from dxm2vts.verification.methods.retina import Retina
from dxm2vts.verification.methods.svm import Svm

MethodLike = str | Method | Callable[..., Any]

METHODS: dict[str, type[GreyMethod]] = {
    "gabor-graph": GaborGraph,
    "morph-graph": MorphGraph,
    "lda-nc": LdaCorrelation,
    "lda-sm": LdaGradient,
    "svm": Svm,
    "fractal": Fractal,
    "retina": Retina,
}


def make_method(method: MethodLike, normalisation: str | None = None) -> Method:
    """From a contest system's name, a `module:name`, a model, a class of models, or a `Method`."""
    if isinstance(method, str):
        if method.lower() in METHODS:
            return METHODS[method.lower()](normalisation)
        if ":" not in method:
            raise InputError(f"unknown method {method!r}: choose from {', '.join(METHODS)}, fusion, or module:name")
    method = load_model(method, "method")
    if isinstance(method, Method):
        return method
    if not callable(method):
        raise InputError(f"a model must be callable, and a {type(method).__name__} is not")
    return Embedding(method)
