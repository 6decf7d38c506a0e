"""What the record of verdicts costs: each message's share of the work, and `why` over many verdicts.

Usage: python -m benchmarks.speed.record INDEX [VERDICTS], with an index as `evaluate` takes it.
"""

import random
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from nbfilter.delivery import Delivery
from nbfilter.engine.filter import Filter
from nbfilter.lessons import Lesson
from nbfilter.origin import key
from nbfilter.store.verdicts import DAY, KEPT_DAYS, Search
from nbfilter.verdict import Verdict

TAUGHT, SCORED, BATCH, USERS = 1000, 600, 1000, 500


def time_the_grounds(mail_filter: Filter, raws: list[bytes]) -> list[Verdict]:
    spent, verdicts = defaultdict(list), []
    for raw in raws:
        best = [1.0, 1.0]
        for kept in (False, True) * 3:
            mail_filter.monitor.keeps_verdicts, began = kept, time.process_time()
            verdict = mail_filter.classify(raw)
            best[kept] = min(best[kept], time.process_time() - began)
        spent[verdict.label].append(best)
        verdicts.append(verdict)
    for label, times in spent.items():
        plain, noted = (1e6 * sum(column) / len(times) for column in zip(*times, strict=True))
        print(f"{label}: {plain:.0f} µs to score, and {noted - plain:.0f} µs more to note why")
    return verdicts


def time_the_writing(mail_filter: Filter, verdicts: list[Verdict], count: int) -> None:
    pick, now, spent = random.Random(1), time.time(), [0.0, 0.0]
    for start in range(0, count, BATCH):
        batch, may_repeat = [], bool(start // BATCH % 2)
        for number in range(start, start + BATCH):
            verdict, name = pick.choice(verdicts), f"<{pick.getrandbits(96):x}.{number}@mail.example>"
            grounds = verdict.grounds._replace(message=key(name.encode()), message_id=name)
            at, user = now - KEPT_DAYS * DAY * (1 - number / count), f"u{pick.randrange(USERS)}@example.org"
            batch.append(Delivery(at, user, "smtp", verdict._replace(grounds=grounds), False, may_repeat))
        began = time.process_time()
        mail_filter.record(batch)
        spent[may_repeat] += time.process_time() - began
    relayed, asked = (2e6 * seconds / count for seconds in spent)
    print(f"writing: {relayed:.1f} µs a verdict, or {asked:.1f} µs where it may be a retry")


def time_the_searches(mail_filter: Filter) -> None:
    history = mail_filter.history()
    known = history.recent_verdicts(1)[0]
    for search in (
        Search(user=known.user),
        Search(user="nobody@example.org"),
        Search(sender="nobody.example"),
        Search(message_id=known.message_id),
    ):
        began = time.process_time()
        found = len(history.search(search).verdicts)
        print(f"{1e3 * (time.process_time() - began):6.1f} ms, {found} found: {search}")


def main(index: Path, count: int) -> None:
    lines = [line.split() for line in index.read_text().splitlines()]
    mail = [
        (label, (index.parent / path).read_bytes())
        for label, path in random.Random(1).sample(lines, TAUGHT + SCORED)
    ]
    with tempfile.TemporaryDirectory() as folder:
        with Filter(":memory:") as model:
            model.teach(Lesson(raw, "spam" if label == "spam" else "ham") for label, raw in mail[:TAUGHT])
            verdicts = time_the_grounds(model, [raw for _, raw in mail[TAUGHT:]])
        with Filter(path := Path(folder, "db")) as mail_filter:
            time_the_writing(mail_filter, verdicts, count)
            held = sum(1 for _ in mail_filter.history().every(Search(user="u1@example.org"), count))
            print(f"about {held * USERS:,} verdicts in {path.stat().st_size / 1e6:.0f} MB")
            time_the_searches(mail_filter)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1_000_000)
