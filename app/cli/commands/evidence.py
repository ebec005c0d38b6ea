"""The `evidence` command: decide a document type from scores passed as arguments."""

from pathlib import Path
from typing import Annotated, get_args

import msgspec
import typer

from models.document_types.decision import decide_document_type
from models.document_types.loader import read_document_types
from models.document_types.schema import DecisionRule, MassModel
from models.errors import BadInputError


def evaluate_evidence(
    types: Annotated[Path, typer.Argument(help="A TOML file of document types.")],
    extra_scores: Annotated[
        list[str] | None, typer.Argument(hidden=True, metavar="NAME=VALUE")
    ] = None,
    score: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE...", help="Score of each characteristic, from 0 to 1."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="Override the mass model: uncertain, closed, min or mean.")
    ] = None,
    rule: Annotated[
        str | None,
        typer.Option(help="Override the rule: belief, plausibility, absolute or compromise."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    definition = read_document_types(types)
    for option, value, choices in (("model", model, MassModel), ("rule", rule, DecisionRule)):
        if value and value not in get_args(choices):
            raise BadInputError(
                f"--{option} must be one of: {', '.join(get_args(choices))}. Got {value!r}."
            )
    overrides = {"model": model or definition.model, "rule": rule or definition.rule}
    scores = _parse_scores([*(score or ()), *(extra_scores or ())])
    result = decide_document_type(msgspec.structs.replace(definition, **overrides), scores)
    if as_json:
        typer.echo(msgspec.json.encode(result))
        return
    width = max(map(len, [*result.types, "type"]))
    typer.echo(f"{'type':{width}}  belief  plausibility")
    for name, support in result.types.items():
        typer.echo(f"{name:{width}}{support.belief:8.2f}{support.plausibility:14.2f}")
    typer.echo(f"\nDecision: {result.decision} (conflict {result.conflict:.2f})")
    typer.echo(result.explanation)


def _parse_scores(pairs: list[str]) -> dict[str, float]:
    scores: dict[str, float] = {}
    for pair in pairs:
        name, _, value = pair.rpartition("=")
        try:
            number = float(value)
        except ValueError:
            name = ""
        if not name:
            raise BadInputError(f"{pair!r} is not a score. Use NAME=VALUE, such as logo=0.8.")
        if name in scores:
            raise BadInputError(f"{name} has two scores: {scores[name]} and {number}.")
        scores[name] = number
    return scores
