"""`dxm2vts evaluate`: the Lausanne result of score files."""

import json
from itertools import product, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dxm2vts.cli.options import Seed
from dxm2vts.cli.verification_options import AsJson, FusionRule, PerClient, Resamples
from dxm2vts.errors import InputError
from dxm2vts.files import refuse_overwriting

if TYPE_CHECKING:
    from dxm2vts.verification.scores import Scores


def evaluate(
    evaluation_scores: Annotated[Path, typer.Argument(help="The claims that fix the thresholds (Bob's dev set).")],
    test_scores: Annotated[Path | None, typer.Argument(help="The claims measured at them (Bob's eval set).")] = None,
    impostors: Annotated[
        list[Path] | None, typer.Option(help="The impostor claims, where EVALUATION_SCORES has only the clients'.")
    ] = None,
    test_impostors: Annotated[list[Path] | None, typer.Option(help="The same for TEST_SCORES.")] = None,
    layout: Annotated[
        str | None, typer.Option("--format", help="bob, csv, poh, labelled, list or histogram, if it could be several.")
    ] = None,
    column: Annotated[
        list[int] | None, typer.Option(help="The field with the score, from 1. Repeat it to fuse several.")
    ] = None,
    distances: Annotated[
        bool | None,
        typer.Option("--distances/--similarities", help="Whether low or high values speak for a claim."),
    ] = None,
    fuse: Annotated[list[Path] | None, typer.Option(help="Another system's evaluation scores, to fuse.")] = None,
    fuse_test: Annotated[list[Path] | None, typer.Option(help="That system's test scores.")] = None,
    rule: FusionRule = "logistic",
    per_client: PerClient = False,
    groups: Annotated[Path | None, typer.Option(help="A table of people, with a column for each grouping.")] = None,
    resamples: Resamples = 1000,
    seed: Seed = 0,
    det: Annotated[Path | None, typer.Option(help="Draw the DET curves into this .png, .svg or .pdf file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Fix the three Lausanne thresholds on evaluation scores, and give the error rates."""
    from dxm2vts.verification import fusion
    from dxm2vts.verification.comparison import FUSION, Comparison

    evaluation_files = [evaluation_scores, *(fuse or [])]
    test_files = [file for file in (test_scores, *(fuse_test or [])) if file]
    if test_files and len(test_files) != len(evaluation_files):
        raise InputError("give TEST_SCORES and one --fuse-test for each --fuse, or no test scores at all")
    if det:
        refuse_overwriting(det, [groups, *evaluation_files, *test_files, *(impostors or []), *(test_impostors or [])])
    experts = _read(evaluation_files, impostors or [], layout, column or [])
    tests = _read(test_files, test_impostors or [], layout, column or [])

    evaluation, test = {}, {}
    for name, scores, tested in zip_longest(_names(evaluation_files, column or []), experts, tests):
        negate = _clients_score_lower(scores) if distances is None else distances
        if negate and distances is None and len(experts) == 1:
            raise InputError(f"{scores.source}: clients score lower than impostors; pass --distances or --similarities")
        name += " (negated)" * negate
        evaluation[name] = scores.negated() if negate else scores
        if tested:
            test[name] = tested.negated() if negate else tested
    if len(experts) > 1:
        evaluation[FUSION], fused = fusion.fuse(list(evaluation.values()), list(test.values()), rule)
        test |= {FUSION: fused} if fused else {}

    members = {}
    if groups:
        from dxm2vts.verification.groups import read_groups

        sets = [scores.identities_for("a result by group") for scores in (*experts[:1], *tests[:1])]
        members = read_groups(groups, list(dict.fromkeys(person for who in sets for person in who.people)))
    comparison = Comparison.of(evaluation, test, groups=members, per_client=per_client, resamples=resamples, seed=seed)
    if det:
        from dxm2vts.reports.plots import save_plot
        from dxm2vts.verification.plots import det_plot

        save_plot(det_plot(comparison.results), det)
    typer.echo(json.dumps(comparison.as_dict(), indent=2) if as_json else comparison)


def _read(files: list[Path], impostors: list[Path], layout: str | None, columns: list[int]) -> list["Scores"]:
    from dxm2vts.verification.score_files import read_scores

    if impostors and len(impostors) != len(files):
        raise InputError(f"{len(impostors)} files of impostor claims are given for {len(files)} of client claims")
    chosen: list[int | None] = [*columns] or [None]
    return [
        read_scores(*pair, layout=layout, column=column)
        for pair, column in product(zip_longest(files, impostors), chosen)
    ]


def _names(files: list[Path], columns: list[int]) -> list[str]:
    """A lone system has no name of its own, so that its result does not depend on what its file is called."""
    if len(set(columns)) < len(columns) or len(set(files)) < len(files):
        raise InputError("a file or column is given twice")
    by_column = [f"column {column}" for column in columns] if len(columns) > 1 else []
    if len(files) == 1:
        return by_column or ["scores"]
    by_file = [f"{number}: {file.name}" for number, file in enumerate(files, 1)]
    return [" ".join(parts) for parts in product(by_file, by_column)] or by_file


def _clients_score_lower(scores: "Scores") -> bool:
    from dxm2vts.verification.rates import ErrorCurve

    return ErrorCurve(scores).eer > 0.5
