"""Combining several experts' scores of the same claims, with everything learnt from the evaluation set."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from dxm2vts.errors import InputError
from dxm2vts.verification.rates import ErrorCurve
from dxm2vts.verification.scores import Scores

RULES = ("logistic", "mean", "median", "min", "max")


def check_rule(rule: str) -> None:
    if rule not in RULES:
        raise InputError(f"unknown fusion rule {rule!r}: choose from {', '.join(RULES)}")


class Fusion:
    """Standardises each expert by its impostor scores, turned so that clients score higher, and applies a rule.

    Calling it on the same experts' scores of other claims fuses those.
    """

    def __init__(self, evaluation: Sequence[Scores], rule: str = "logistic") -> None:
        check_rule(rule)
        values, genuine = side_by_side(evaluation), evaluation[0].genuine
        self.rule = rule
        self._centre, deviation = values[~genuine].mean(axis=0), values[~genuine].std(axis=0)
        direction = np.where(np.median(values[genuine], axis=0) < np.median(values[~genuine], axis=0), -1, 1)
        self._scale = direction * np.where(deviation > 0, deviation, 1)
        self.weights = np.full(len(evaluation), 1 / len(evaluation))
        if rule == "logistic":
            self.weights = _logistic_weights((values - self._centre) / self._scale, genuine)

    def __call__(self, experts: Sequence[Scores]) -> Scores:
        if len(experts) != len(self.weights):
            raise InputError(f"the fusion was trained on {len(self.weights)} experts, and is given {len(experts)}")
        values = (side_by_side(experts) - self._centre) / self._scale
        weighted = self.rule in ("logistic", "mean")
        fused = (values * self.weights).sum(axis=1) if weighted else getattr(np, self.rule)(values, axis=1)
        return replace(experts[0], values=fused, source="fusion")


def fuse(
    evaluation: Sequence[Scores], test: Sequence[Scores] = (), rule: str = "logistic"
) -> tuple[Scores, Scores | None]:
    """The fused evaluation and test scores, ready for `evaluate`."""
    fusion = Fusion(evaluation, rule)
    return fusion(evaluation), fusion(test) if test else None


def _logistic_weights(values: np.ndarray, genuine: np.ndarray) -> np.ndarray:
    """Non-negative weights, summing to 1, by logistic regression with both classes counting equally.

    A few hundred client claims often separate perfectly, which leaves free weights arbitrary, so they are drawn
    towards each other.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    sign = np.where(genuine, 1.0, -1.0)
    share = np.where(genuine, 0.5 / genuine.sum(), 0.5 / (~genuine).sum())
    pull = 10 / min(genuine.sum(), (~genuine).sum())

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, margins = parameters[:-1], sign * (values @ parameters[:-1] + parameters[-1])
        slopes = -sign * share * expit(-margins)
        apart = weights - 0.99 * weights.mean()
        gradient = np.append(slopes @ values + pull * apart, slopes.sum())
        return share @ np.logaddexp(0, -margins) + pull / 2 * apart @ weights, gradient

    experts = values.shape[1]
    start = np.append(np.full(experts, 1 / experts), 0)
    weights = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(1e-6, None)] * experts + [(None, None)]).x[
        :-1
    ]
    return weights / weights.sum()


def error_correlation(evaluation: Mapping[str, Scores], test: Mapping[str, Scores]) -> dict[str, dict[str, dict]]:
    """For "clients" and "impostors", the correlation between each two experts' wrong decisions.

    Decisions are on the test claims, or without any on the evaluation claims, at each expert's FAE = FRE threshold.
    The correlation is None where an expert is always right or always wrong.
    """
    experts = list((test or evaluation).values())
    thresholds = [ErrorCurve(scores).equal_error_threshold() for scores in evaluation.values()]
    genuine = experts[0].genuine
    wrong = (side_by_side(experts) >= thresholds) != genuine[:, None]
    result = {}
    for kind, claims in (("clients", genuine), ("impostors", ~genuine)):
        centred = wrong[claims] - wrong[claims].mean(axis=0)
        products = centred.T @ centred
        norms = np.sqrt(np.outer(products.diagonal(), products.diagonal()))
        result[kind] = {
            first: {b: float(products[i, j] / norms[i, j]) if norms[i, j] else None for j, b in enumerate(evaluation)}
            for i, first in enumerate(evaluation)
        }
    return result


def side_by_side(experts: Sequence[Scores]) -> np.ndarray:
    """The scores as (claims, experts), in the first expert's order of claims."""
    if len(experts) < 2:
        raise InputError("fusion needs two experts or more")
    return np.stack([expert.values[_matching_rows(experts[0], expert)] for expert in experts], axis=1)


def _matching_rows(first: Scores, other: Scores) -> np.ndarray | slice:
    """Claims are matched by their ids and probe; repeats of those, and plain lists, by their order."""
    if first.identities is other.identities and np.array_equal(first.genuine, other.genuine):
        return slice(None)
    if len(first.values) == len(other.values) and first.identities and other.identities:
        (order, keys), (other_order, other_keys) = _sorted_claims(first), _sorted_claims(other)
        if np.array_equal(keys, other_keys) and _people(first) == _people(other):
            return other_order[order.argsort()]
    raise InputError(f"{other.source}: holds other claims than {first.source}, so the two cannot be fused")


def _people(scores: Scores) -> tuple[list[str], list[str]]:
    who = scores.identities_for("fusion")
    return sorted(who.people), sorted(who.probes)


def _sorted_claims(scores: Scores) -> tuple[np.ndarray, np.ndarray]:
    who = scores.identities_for("fusion")
    person, probe = (np.argsort(names).argsort() for names in (who.people, who.probes))
    keys = np.stack([person[who.claimed], person[who.true], probe[who.probe]])
    order = np.lexsort(keys)
    return order, keys[:, order]
