"""The results of one or more systems, as the contest's table and as JSON."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from dxm2vts.reports.text import Rows, aligned, figure, percent
from dxm2vts.verification.breakdown import Figures, accuracy, by_group
from dxm2vts.verification.evaluation import Evaluation, OperatingPoint, evaluate
from dxm2vts.verification.fusion import error_correlation
from dxm2vts.verification.rates import FARS
from dxm2vts.verification.scores import Scores

FUSION = "fusion"
STARRED = "* Too few impostor claims to measure this FAR: the TAR is that with no false acceptance."


@dataclass(frozen=True)
class Comparison:
    """Each system's scores and result by its name. The last system is the main one: the fusion, if there is one."""

    evaluation: Mapping[str, Scores]
    test: Mapping[str, Scores]
    results: dict[str, Evaluation]
    error_correlation: dict[str, dict[str, dict]] | None
    groups: dict[str, dict[str, Figures]]  # by system and group
    accuracy: dict[str, tuple[float, float]]  # by system, of a list of pairs: the mean and deviation over its folds
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        evaluation: Mapping[str, Scores],
        test: Mapping[str, Scores],
        *,
        identification: Mapping[str, Scores] = {},
        groups: Mapping[str, Collection[str]] = {},
        folds: int = 0,
        per_client: bool = False,
        resamples: int = 1000,
        seed: int = 0,
    ) -> "Comparison":
        """As `evaluate`, for each system. With `folds`, both sets are one list of pairs."""
        options: dict[str, Any] = {"resamples": resamples, "seed": seed}
        results = {
            name: evaluate(
                scores, test.get(name), identification=identification.get(name), per_client=per_client, **options
            )
            for name, scores in evaluation.items()
        }
        experts = [{name: scores for name, scores in each.items() if name != FUSION} for each in (evaluation, test)]
        last = {**evaluation, **test}
        return cls(
            evaluation,
            test,
            results,
            error_correlation(*experts) if len(experts[0]) > 1 else None,
            {
                name: by_group(result, identification.get(name, last[name]), groups, **options)
                for name, result in results.items()
                if groups
            },
            {name: accuracy(evaluation[name], last[name], folds) for name in results if folds},
        )

    @property
    def main(self) -> str:
        return list(self.results)[-1]

    def __getitem__(self, name: str) -> Evaluation:
        return self.results[name]

    def as_dict(self) -> dict[str, Any]:
        systems = {name: result.as_dict() for name, result in self.results.items()}
        for name, groups in self.groups.items():
            systems[name]["groups"] = groups
        for name, (mean, deviation) in self.accuracy.items():
            systems[name] |= {"accuracy": mean, "accuracy_deviation": deviation}
        summary = {"system": self.main} | systems[self.main]
        return summary | ({"systems": systems, "error_correlation": self.error_correlation} if len(systems) > 1 else {})

    def recognition_table(self) -> Rows:
        """The figures that need no threshold. A TAR is starred where not even one false acceptance is allowed."""
        rows = [["In %", "AUC", *(f"TAR at FAR {100 * float(far):g}%" for far in FARS), "Rank-1"]]
        rows[0] += ["Accuracy"] * bool(self.accuracy)
        for name, result in self.results.items():
            impostors = len([*result.curves.values()][-1].impostor)
            rows.append([name, percent(result.auc), *_tars(result.tar_at_far, impostors), percent(result.rank_1)])
            rows[-1] += [" +- ".join(map(percent, self.accuracy[name]))] if self.accuracy else []
        return rows

    def group_table(self) -> Rows:
        rows = [
            ["In %", "People", "Client claims", "FA", "FA within", "FR", "HTER", "EER", "AUC", "TAR at 1%", "Rank-1"]
        ]
        for name, groups in self.groups.items():
            for group, own in groups.items():
                rows.append([f"{name}, {group}" if len(self.groups) > 1 else group])
                rows[-1] += [f"{own[count]:,}" for count in ("people", "n_genuine")]
                rows[-1] += [percent(own[rate]) for rate in ("fa", "fa_within", "fr")]
                rows[-1] += [percent(own["hter"], own["hter_interval"]), percent(own["eer"]), percent(own["auc"])]
                rows[-1] += [_tars(own["tar_at_far"] or {}, own["n_impostor"])[0], percent(own["rank_1"])]
        return rows

    def __str__(self) -> str:
        first = next(iter(self.results.values()))
        claims = [
            f"{name.capitalize()} set: {len(curve.genuine):,} client and {len(curve.impostor):,} impostor claims"
            for name, curve in first.curves.items()
        ]
        parts = ["\n".join(claims), self._contest_table(), self._summary_table()]
        for rows in (self.recognition_table(), *[self.group_table()] * bool(self.groups)):
            parts += [aligned(rows) + f"\n{STARRED}" * any(cell.endswith("*") for row in rows for cell in row[1:])]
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


def _tars(tars: Mapping[str, float], impostors: int) -> list[str]:
    return [percent(tars.get(far)) + "*" * (far in tars and impostors < round(1 / float(far))) for far in FARS]


def _correlation_table(kind: str, table: dict[str, dict]) -> str:
    rows = [[name, *(figure(r, digits=2) for r in row.values())] for name, row in table.items()]
    return f"Correlation of errors on {kind}\n" + aligned([["", *table], *rows])
