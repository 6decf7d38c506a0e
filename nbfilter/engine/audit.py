"""Say what is wrong with a database: damaged lessons, and a model that its ledger does not add up to."""

import numpy as np

from nbfilter.config.settings import Config
from nbfilter.engine.checkpoints import DamagedCountsError, recount, saved, totals_of
from nbfilter.engine.model_cache import ModelCache, check_training
from nbfilter.errors import StoreError
from nbfilter.model.scorers import Scorer
from nbfilter.store.ledger import Ledger


def faults(ledger: Ledger, config: Config, scorer: Scorer) -> list[str]:
    """One line each. Counts are compared only once all else is sound, as damage always makes them differ."""
    found = [f"{lesson} is damaged; `nbfilter db rebuild` drops it" for lesson in ledger.damaged()]
    try:
        saved(ledger, scorer.parameters)
    except DamagedCountsError as error:
        found.append(str(error))
    return found or _mismatches(ledger, config, scorer)


def _mismatches(ledger: Ledger, config: Config, scorer: Scorer) -> list[str]:
    found = []
    if classless := ledger.count() - sum(messages for _, _, messages in ledger.tally()):
        found.append(f"{classless} messages belong to a class that does not exist")
    if repeated := ledger.labelled_twice():
        found.append(f"{repeated} messages have more than one label for one user")
    try:
        check_training(ledger, scorer)
    except StoreError:
        # Its counts mean nothing until it is rebuilt, and a backup before that must be possible.
        return found
    kept, counted = ModelCache(ledger, config, scorer).spam, recount(ledger, scorer.parameters)
    if wrong := np.count_nonzero((kept.table.read() != counted.table.read()).any(axis=0)):
        found.append(f"the saved counts differ from the ledger's in {wrong} slots")
    if totals_of(kept) != totals_of(counted):
        found.append("the saved totals differ from the ledger's")
    return found
