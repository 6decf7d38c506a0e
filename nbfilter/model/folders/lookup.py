"""One message looked up among a user's mail: the working that every folder signal starts from.

It needs at least one held message, and is out of date once the held mail changes.
"""

import math

import numpy as np
from numpy.typing import NDArray

from nbfilter.features import GROUPS, HASH_BITS, Features
from nbfilter.model.arithmetic import SMALLEST, TINY, Floats, Whole, sums_by
from nbfilter.model.folders.held import HeldMail
from nbfilter.model.folders.open_set import Familiarity
from nbfilter.model.parameters import OpenSet

# Messages whose dates are this far apart count half. Dates are the messages' own, so the order of learning
# does not matter.
_HALF_AT_SECONDS = 25 * 86400.0


class Census:
    """What look-ups need to know of the classes, whatever the message. It lasts until the held mail changes.

    The mail of `dormant` classes is left out, so it takes nothing from the others. `messages` is by class
    without it, and `barred` is what rules out the log-odds of a class with none.
    """

    def __init__(self, held: HeldMail, dormant: NDArray[np.bool_]) -> None:
        held.take_in()
        self.held, self.dormant, self.has_dormant = held, dormant, bool(np.count_nonzero(dormant))
        self.size = len(held.rows)
        self.messages: Floats = held.messages * ~dormant
        self.barred: Floats = np.where(self.messages, 0.0, -np.inf)
        self.sizes: Floats = np.maximum(held.messages, 1.0)
        self.rarity_slope = -1 / math.log(self.messages.sum() + 2)
        usual = held.features.dot(~dormant) / np.count_nonzero(self.messages)
        padded = held.features + held.parameters.size_padding * usual
        self.rates: Floats = usual / held.parameters.smoothing / padded
        self._asleep = int(held.messages.dot(dormant))
        self._familiarity: Familiarity | None = None

    def familiarity(self, good_and_spam: int, rule: OpenSet) -> Familiarity:
        """Given how many messages the spam model has learned."""
        known = good_and_spam - self._asleep
        if self._familiarity is None or self._familiarity.known != known:
            self._familiarity = Familiarity(self.messages, known, rule)
        return self._familiarity


class Neighbours:
    """The held messages that are like this one, by a `sample` of those that hold each feature.

    By indexed feature: `places` in the whole message, `features`, `groups`, `rarity`, `weights`, how many
    messages are its `holders`, and how many more are `left_out` as dormant.
    By posting: held message `rows[i]` has feature `at[i]`, which adds `products[i]` to their likeness.
    By held message that has any in common: its row in `similar`, and `likeness` (a cosine).
    """

    def __init__(self, census: Census, features: Features, sample: int) -> None:
        held = self.held = census.held
        self.census, self.width = census, len(census.messages)
        self.places = held.indexed(features)
        self.features = features.take(self.places)
        self.groups = (self.features >> HASH_BITS).astype(np.intp)
        self.at, self.rows, self.holders = held.index.postings(self.features, sample)
        self.left_out: Whole | int = 0
        if census.has_dormant:
            (live,) = (~census.dormant).take(held.column.take(self.rows)).nonzero()
            sampled = np.bincount(self.at, minlength=len(self.holders))
            self.at, self.rows = self.at.take(live), self.rows.take(live)
            dropped = sampled - np.bincount(self.at, minlength=len(self.holders))
            self.left_out = self.holders * dropped // np.maximum(sampled, 1)
            self.holders = self.holders - self.left_out

        self.rarity: Floats = np.log(self.holders + 1.0) * census.rarity_slope + 1.0
        self.scales = held.scales_for(self.groups, self.rarity * self.rarity)
        self.weights: Floats = self.rarity * self.scales.take(self.groups)
        cells = self.rows * GROUPS
        cells += self.groups.take(self.at)
        self.products: Floats = held.scales.take(cells)
        ours = self.weights * self.rarity
        if sample < held.parameters.sample:
            # Each posting of a smaller sample stands for several of the usual one.
            ours *= np.minimum(np.maximum(self.holders, sample), held.parameters.sample) / sample
        self.products *= ours.take(self.at)
        likeness = sums_by(self.rows, self.products, 1)
        (self.similar,) = (likeness > 0.0).nonzero()
        self.likeness: Floats = likeness.take(self.similar)


class Lookup(Neighbours):
    """Also, by indexed feature: `count_weights`, and with a column for each class `counts` and `log_rates`.

    By similar message: its `closeness` in time, which is 1 for the same date. `nearest` is the top likeness.
    """

    def __init__(self, census: Census, features: Features, sent_at: int) -> None:
        held = census.held
        super().__init__(census, features, held.parameters.sample)
        self.sent_at, self.dormant = sent_at, census.dormant
        self.count_weights: Floats = self.weights / (self.weights.dot(self.holders > 0) + TINY)
        self.counts: Floats = held.counts(self.at, self.rows, len(self.features)).astype(np.float64)
        # The multinomial log-likelihoods, above that of a feature which a class has never had.
        self.log_rates: Floats = np.log(self.counts * census.rates + 1.0)
        self.nearest = float(np.maximum.reduce(self.likeness, initial=SMALLEST))
        seconds_apart = np.abs(held.sent_at.take(self.similar) - float(sent_at))
        self.closeness: Floats = _HALF_AT_SECONDS / (_HALF_AT_SECONDS + seconds_apart)
        self._columns = held.column.take(self.similar)

    def by_class(self, values: Floats) -> Floats:
        """Add up a value for each similar message."""
        return sums_by(self._columns, values, self.width)
