"""`nbfilter explain`"""

import json
from collections.abc import Iterator

import click

from nbfilter.cli.completion import any_path
from nbfilter.cli.inputs import one_message
from nbfilter.cli.options import Invocation, user_option
from nbfilter.cli.printing import printable
from nbfilter.engine.filter import Filter
from nbfilter.explanation import Clue, Explanation, Question
from nbfilter.store.verdicts import described
from nbfilter.verdict import Cause


@click.command("explain")
@click.argument("path", required=False, shell_complete=any_path)
@click.option("--top", type=click.IntRange(0), default=10, metavar="N", help="Clues to show on each side.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object, with every clue.")
@user_option
@click.pass_obj
def command(invocation: Invocation, path: str | None, top: int, as_json: bool, user: str | None) -> None:
    """Show the evidence for and against a message's class, by today's model."""
    config = invocation.config_with_database()
    raw = one_message(path)
    with Filter(config.database, config) as mail_filter:
        explanation = mail_filter.explain(raw, invocation.user(user))
    if as_json:
        click.echo(json.dumps(_as_data(explanation)))
        return
    verdict = explanation.verdict
    shares = " ".join(f"{name}={share:.3f}" for name, share in list(verdict.posteriors.items())[:5])
    lines = [f"{verdict.label}  {shares}", *explanation.notes]
    if verdict.cause != Cause():
        lines.append(f"Decided by: {described(verdict.cause)}.")
    for question in explanation.questions:
        lines += _lines(question, top)
    click.echo("\n".join(map(printable, lines)))


def _as_data(explanation: Explanation) -> dict[str, object]:
    questions = [
        question._asdict() | {"clues": [clue._asdict() for clue in question.clues]}
        for question in explanation.questions
    ]
    verdict = explanation.verdict
    return {
        "label": verdict.label,
        "posteriors": verdict.posteriors,
        "decided_by": verdict.cause.by,
        "detail": verdict.cause.detail,
        "user": explanation.user or None,
        "model": "own" if explanation.own_model else "shared",
        "user_known": explanation.is_known,
        "taught": explanation.taught,
        "questions": questions,
    }


def _lines(question: Question, top: int) -> Iterator[str]:
    yield from (
        "",
        f"Log-odds of {question.subject} against {question.rival}",
        f"{question.prior:+9.3f}  prior",
    )
    yield from _side(f"For {question.subject}", [clue for clue in question.clues if clue.weight > 0], top)
    yield from _side("Against", [clue for clue in reversed(question.clues) if clue.weight < 0], top)
    yield f"{question.score:+9.3f}  score"


def _side(title: str, clues: list[Clue], top: int) -> Iterator[str]:
    if clues:
        yield f"{title}:"
    for clue in clues[:top]:
        yield f"{clue.weight:+9.3f}  {clue.place}: {clue.text}"
    if rest := clues[top:]:
        yield f"{sum(clue.weight for clue in rest):+9.3f}  {len(rest)} weaker clues"
