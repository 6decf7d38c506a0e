"""Choose the lessons that go when the database is at its budget. Every failure is a StoreError.

The users with most lessons lose them, from spam and good mail in proportion, and the largest folders first.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

import numpy as np

from nbfilter.entry import SPAM_ID
from nbfilter.store.ledger import Ledger

K = TypeVar("K", bound=Hashable)

# No class of any user is cut below this: past that point the budget cannot be kept.
_FEWEST = 10
# A user's spam, or good mail, is left alone below this many while the other side has more.
_SCARCE = 100
# The latest of a class go after its others, so that what was just taught has its effect.
_RECENT_SHARE = 0.1
# This many lessons in a row draw one lot, so that whole pages of the file come free.
_RUN = 32
_LOTS = 1 << 16


def to_expire(ledger: Ledger, count: int, hard: Container[int]) -> list[int]:
    """Up to that many entries. The `hard` lessons are those that the linear weights rest on."""
    lots = np.random.default_rng(ledger.state().head).random(_LOTS)
    chosen: list[int] = []
    for (owner, class_id), cut in cuts_by_class(ledger.tally_by_correction(), count).items():
        ids, corrected = zip(*ledger.corrections_in(owner, class_id), strict=True)
        is_recent = np.arange(len(ids), 0, -1) <= max(_FEWEST, _RECENT_SHARE * len(ids))
        # By lot, and not by age: a kind of mail that is out of season then keeps some of its lessons.
        keys = (
            lots[np.array(ids) // _RUN % _LOTS],
            [each in hard for each in ids],
            is_recent,
            np.not_equal(corrected, 0),
        )
        chosen += (ids[at] for at in np.lexsort(np.array(keys))[:cut])
    return sorted(chosen)


def cuts_by_class(tally: Iterable[tuple[str, int, int, int]], count: int) -> Counter[tuple[str, int]]:
    """No class is cut into its corrections while any has another lesson to spare."""
    held: defaultdict[str, Counter[int]] = defaultdict(Counter)
    plain: Counter[tuple[str, int]] = Counter()
    for owner, class_id, corrected, lessons in tally:
        held[owner][class_id] += lessons
        plain[owner, class_id] += 0 if corrected else lessons
    cuts: Counter[tuple[str, int]] = Counter()
    for spares_corrections in (True, False):
        spare = {owner: Counter({c: n - _FEWEST for c, n in sizes.items()}) for owner, sizes in held.items()}
        for owner, class_id in plain if spares_corrections else ():
            spare[owner][class_id] = min(spare[owner][class_id], plain[owner, class_id])
        totals = {owner: sizes.total() for owner, sizes in held.items()}
        most = {owner: (+classes).total() for owner, classes in spare.items()}
        for owner, share in _from_the_largest(totals, most, count - cuts.total()).items():
            for class_id, cut in _from_both_sides(held[owner], +spare[owner], share):
                cuts[owner, class_id] += cut
                held[owner][class_id] -= cut
    return cuts


def _from_both_sides(sizes: Counter[int], spare: Counter[int], count: int) -> Iterator[tuple[int, int]]:
    spam, good = sizes[SPAM_ID], sizes.total() - sizes[SPAM_ID]
    if max(spam, good) > _SCARCE:
        spam, good = max(0, spam - _SCARCE), max(0, good - _SCARCE)
    good_spare = spare.total() - spare[SPAM_ID]
    of_spam = max(count - good_spare, min(spare[SPAM_ID], round(count * spam / (spam + good))))
    if of_spam:
        yield SPAM_ID, of_spam
    folders = {class_id: size for class_id, size in sizes.items() if class_id != SPAM_ID}
    yield from _from_the_largest(folders, spare, count - of_spam).items()


def _from_the_largest(sizes: Mapping[K, int], most: Mapping[K, int], count: int) -> Counter[K]:
    """One at a time from whichever is then largest, but no more from each than its `most`."""
    cuts: Counter[K] = Counter()
    heap = [(-size, place, key) for place, (key, size) in enumerate(sizes.items()) if most[key]]
    heapq.heapify(heap)
    while heap and count:
        size, place, key = heapq.heappop(heap)
        cuts[key] += 1
        count -= 1
        if cuts[key] < most[key]:
            heapq.heappush(heap, (size + 1, place, key))
    return cuts
