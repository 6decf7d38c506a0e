"""The benchmark's tables. A table or a mean whose streams were not chosen is left out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean, geometric_mean

from benchmarks import streams
from benchmarks.accuracy import robustness, runs
from benchmarks.learners import Maker, NBFilter
from benchmarks.peers import Bogofilter, Crm114, Ifile
from benchmarks.streams import MAILBOXES, NEWSGROUPS, SPAM_STREAMS
from benchmarks.tables import table

OURS = "nbfilter"
FILTERS: dict[str, tuple[Maker, Sequence[str]]] = {
    OURS: (NBFilter, streams.STREAMS),
    "bogofilter": (Bogofilter, SPAM_STREAMS),
    "CRM114": (Crm114, streams.STREAMS),
    "ifile": (Ifile, MAILBOXES),
}
# Verdicts are counted after this many messages, so that caution at the start costs nothing.
WARM_UP = 1000
# The lowest (1 − ROC area) % of any peer, for the ratios of a run without them. CRM114 has all four.
_BEST_RECORDED = {"spamassassin": 0.137, "enron1": 0.493, "enron2": 0.239, "enron4": 0.183}
_VERDICT_STREAM = "spamassassin"

Figures = Mapping[str, float]


class Report:
    """`announce` hears of each run as it starts."""

    def __init__(
        self, corpora: Path, names: Sequence[str], filters: Sequence[str], announce: Callable[[str], None]
    ) -> None:
        self._streams = {name: streams.load(corpora / name) for name in names}
        self._filters = filters
        self._announce = announce
        self._results: dict[tuple[str, str], list[runs.Result]] = {}

    def accuracy(self) -> Iterator[str]:
        if names := self._chosen(SPAM_STREAMS):
            yield self._ranking(names)
        if _VERDICT_STREAM in self._streams:
            yield self._verdicts()
        if names := self._chosen((*MAILBOXES, NEWSGROUPS)):
            yield self._folders(names)
        errors = (f"{runs.calibration_error(self._run(OURS, name)):.3f}" for name in self._streams)
        yield table(["Calibration error", *self._streams], [[OURS, *errors]])

    def robustness(self) -> Iterator[str]:
        if not (names := self._chosen(SPAM_STREAMS)):
            return
        rows = []
        for who in (who for who in self._filters if who in (OURS, "bogofilter")):
            self._announce(f"{who} with wrong labels")
            rows.append([who, *(robustness.wrong_labels(FILTERS[who][0], self._streams[n]) for n in names)])
        yield table([f"(1 − ROC area) %, {robustness.WRONG_SHARE:.0%} of labels wrong", *names], rows)
        cells: dict[str, list[str]] = {}
        for name in names:
            self._announce(f"{OURS}'s trials on {name}")
            for trial, cell in robustness.Trials(NBFilter, self._streams[name]).rows():
                cells.setdefault(trial, [trial]).append(cell)
        yield table(["Held-out mail, %: ham called spam / spam not called spam", *names], cells.values())

    def _ranking(self, names: list[str]) -> str:
        figures = self._figures(names, runs.ranking_error)
        peers = [found for who, found in figures.items() if who != OURS]
        best = {name: min((found[name] for found in peers), default=_BEST_RECORDED[name]) for name in names}
        ours = figures[OURS]
        ratios = {name: best[name] / ours[name] for name in names if ours[name]}

        def row(title: str, found: Figures, form: str) -> list[str]:
            return [title, *_cells(found, names, form), _mean(found, SPAM_STREAMS, geometric_mean, form)]

        rows = [row(who, found, ".3f") for who, found in figures.items()]
        rows.append(row(f"Best {'' if peers else 'recorded '}peer ÷ {OURS}", ratios, ".2f"))
        return table(["(1 − ROC area) %", *names, "Geometric mean"], rows)

    def _verdicts(self) -> str:
        rows = []
        for who in self._taking_part([_VERDICT_STREAM]):
            taught = self._run(who, _VERDICT_STREAM)
            self._announce(f"{who} on {_VERDICT_STREAM}, mistakes only")
            sparing = runs.play(FILTERS[who][0], self._streams[_VERDICT_STREAM], mistakes_only=True)
            for title, results in ((who, taught), (f"{who}, taught only its mistakes", sparing)):
                errors = map(str, runs.errors(results[WARM_UP:]))
                rows.append([title, *errors, f"{runs.ranking_error(results):.3f}"])
        return table([_VERDICT_STREAM, "Ham called spam", "Spam not called spam", "(1 − ROC area) %"], rows)

    def _folders(self, names: list[str]) -> str:
        rows = [
            [who, *_cells(found, names, ".1f"), _mean(found, MAILBOXES, fmean, ".1f")]
            for who, found in self._figures(names, runs.accuracy).items()
        ]
        return table(["Accuracy, %", *names, "Mean of the mailboxes"], rows)

    def _chosen(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if name in self._streams]

    def _taking_part(self, names: Sequence[str]) -> list[str]:
        return [who for who in self._filters if set(names) & set(FILTERS[who][1])]

    def _figures(self, names: list[str], measure: Callable[[list[runs.Result]], float]) -> dict[str, Figures]:
        return {
            who: {name: measure(self._run(who, name)) for name in names if name in FILTERS[who][1]}
            for who in self._taking_part(names)
        }

    def _run(self, who: str, name: str) -> list[runs.Result]:
        if (who, name) not in self._results:
            self._announce(f"{who} on {name}")
            frozen_at = streams.NEWSGROUPS_LEARNED if name == NEWSGROUPS else None
            self._results[who, name] = runs.play(FILTERS[who][0], self._streams[name], frozen_at=frozen_at)
        return self._results[who, name]


def _cells(found: Figures, names: Sequence[str], form: str) -> list[str]:
    return [format(found[name], form) if name in found else "" for name in names]


def _mean(found: Figures, names: Sequence[str], mean: Callable[[list[float]], float], form: str) -> str:
    return format(mean([found[name] for name in names]), form) if all(map(found.get, names)) else ""
