"""Choose the lessons that go when the database is at its budget. Every failure is a StoreError.

The users with most lessons lose them, from spam and good mail in proportion, and the largest folders first.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import TypeVar

from nbfilter.entry import SPAM_ID
from nbfilter.store.ledger import Ledger

K = TypeVar("K", bound=Hashable)

# No class of any user is cut below this: past that point the budget cannot be kept.
_FEWEST = 10
# A user's spam, or good mail, is left alone below this many while the other side has more.
_SCARCE = 100


def to_expire(ledger: Ledger, count: int) -> list[int]:
    """Up to that many entries. No correction is among them while anyone has another lesson to spare."""
    held: defaultdict[str, Counter[int]] = defaultdict(Counter)
    plain: Counter[tuple[str, int]] = Counter()
    for owner, class_id, corrected, lessons in ledger.tally_by_correction():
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
    return sorted(entry for which, cut in cuts.items() for entry in ledger.first_to_expire(*which, cut))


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
