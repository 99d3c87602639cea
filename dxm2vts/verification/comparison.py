"""The results of one or more systems, as the contest's table and as JSON."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dxm2vts.verification.evaluation import Evaluation, OperatingPoint, evaluate
from dxm2vts.verification.fusion import error_correlation
from dxm2vts.verification.intervals import Interval
from dxm2vts.verification.scores import Scores

FUSION = "fusion"


@dataclass(frozen=True)
class Comparison:
    """Each system's scores and result by its name. The last system is the main one: the fusion, if there is one."""

    evaluation: Mapping[str, Scores]
    test: Mapping[str, Scores]
    results: dict[str, Evaluation]
    error_correlation: dict[str, dict[str, dict]] | None

    @classmethod
    def of(cls, evaluation: Mapping[str, Scores], test: Mapping[str, Scores], **options: Any) -> "Comparison":
        """`options` are those of `evaluate`."""
        results = {name: evaluate(scores, test.get(name), **options) for name, scores in evaluation.items()}
        experts = [{name: scores for name, scores in each.items() if name != FUSION} for each in (evaluation, test)]
        return cls(evaluation, test, results, error_correlation(*experts) if len(experts[0]) > 1 else None)

    def __getitem__(self, name: str) -> Evaluation:
        return self.results[name]

    def as_dict(self) -> dict[str, Any]:
        *_, name = self.results
        summary = {"system": name} | self[name].as_dict()
        if len(self.results) > 1:
            summary["systems"] = {name: result.as_dict() for name, result in self.results.items()}
            summary["error_correlation"] = self.error_correlation
        return summary

    def __str__(self) -> str:
        first = next(iter(self.results.values()))
        claims = [
            f"{name.capitalize()} set: {len(curve.genuine):,} client and {len(curve.impostor):,} impostor claims"
            for name, curve in first.curves.items()
        ]
        parts = ["\n".join(claims), self._contest_table(), self._summary_table()]
        if self.error_correlation:
            parts += [_correlation_table(kind, table) for kind, table in self.error_correlation.items()]
        return "\n\n".join(parts)

    def _contest_table(self) -> str:
        rows = [["Errors in %", "Evaluation", "", ""], ["", "FAE=FRE", "FAE", "FRE"], ["", "", "(FRE=0)", "(FAE=0)"]]
        if self.test:
            rows[0] += ["Test", *[""] * 5]
            rows[1] += ["FAE=FRE", "", "FRE=0", "", "FAE=0", ""]
            rows[2] += ["FA", "FR"] * 3
        for name, result in self.results.items():
            rates = [result.eer, result.fre_0.evaluation.fa, result.fae_0.evaluation.fr]
            rates += [rate for point in _points(result) if point.test for rate in (point.test.fa, point.test.fr)]
            rows.append([name, *map(percent, rates)])
        return aligned(rows)

    def _summary_table(self) -> str:
        per_client = any(result.fae_0.client_thresholds for result in self.results.values())
        unit = "k" if per_client else "T"
        rows = [["", "EER", *["Test HTER"] * bool(self.test), *(f"{unit}({n})" for n in ("FAE=FRE", "FRE=0", "FAE=0"))]]
        for name, result in self.results.items():
            rows.append([name, percent(result.eer, result.eer_interval)])
            if result.hter is not None:
                rows[-1].append(percent(result.hter, result.hter_interval))
            rows[-1] += [f"{point.threshold:.8g}" for point in _points(result)]
        notes = ["Each client's threshold is its impostors' mean score plus k deviations."] * per_client
        if any(result.eer_interval for result in self.results.values()):
            notes.append("In brackets: 95% intervals, by resampling people.")
        return "\n".join([aligned(rows), *notes])


def _points(result: Evaluation) -> tuple[OperatingPoint, ...]:
    return result.fae_eq_fre, result.fre_0, result.fae_0


def percent(rate: float | None, interval: Interval | None = None) -> str:
    if rate is None:
        return "-"
    return f"{100 * rate:.2f}" + (f" [{100 * interval[0]:.2f}, {100 * interval[1]:.2f}]" if interval else "")


def _correlation_table(kind: str, table: dict[str, dict]) -> str:
    rows = [[name, *("-" if r is None else f"{r:.2f}" for r in row.values())] for name, row in table.items()]
    return f"Correlation of errors on {kind}\n" + aligned([["", *table], *rows])


def aligned(rows: list[list[str]]) -> str:
    """A text table with its first column to the left and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows
    )
