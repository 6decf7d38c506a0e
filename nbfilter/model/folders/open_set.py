"""Does a message belong in a folder at all? Any counts give shares between 0 and 1.

Someone who drags four receipts into a folder has said nothing of the rest of their mail, so the likeliest
folder may still be wrong. Until ham can speak for itself, a folder must show that it knows this message's
uncommon words, subject or sender; otherwise its probability goes to ham.
"""

import numpy as np

from nbfilter.features import GROUPS, Group
from nbfilter.model.arithmetic import Floats, Whole
from nbfilter.model.parameters import OpenSet

# For each group, which of the three kinds of coverage it counts towards.
_TELLING = np.eye(GROUPS)[:, [Group.WORD, Group.SUBJECT, Group.SENDER]]


class Familiarity:
    """For classes of so many `messages`, of all the `known` ones. Column 0 is ham."""

    def __init__(self, messages: Floats, known: int, rule: OpenSet) -> None:
        self.known, self._rule = known, rule
        elsewhere = np.maximum(known - messages, 0.0)
        self._elsewhere = elsewhere[:, None]
        self._slopes = -1.0 / np.log(self._elsewhere + 2.0)
        self._half_known = (rule.familiar + rule.familiar_share * messages)[:, None]
        self._paddings = np.array(rule.paddings)
        self._sharpness = 1.0 + rule.gain * elsewhere / (elsewhere + rule.half_gain)
        self._weights = np.outer(self._sharpness, (rule.words, rule.subject, 0.0))
        self._weights[:, 2] = rule.sender
        ham_beside = rule.ham_weight * messages[0] / (np.minimum(messages, rule.largest) + rule.size_padding)
        self._at_stake = 1.0 / (1.0 + ham_beside**2)
        self._at_stake[0] = 0

    def kept_shares(self, groups: Whole, counts: Floats, holders: Whole) -> Floats:
        """The share of its probability that each class keeps. Ham keeps all.

        `counts` is by feature and class. Of all the known messages, `holders` have each feature.
        """
        # From here the features lie along each row, where numpy is quickest.
        rule, inside, telling = self._rule, counts.T, _TELLING.take(groups, axis=0)
        outside = np.minimum(np.maximum(holders.astype(np.float64) - inside, 0.0), self._elsewhere)
        rarity = np.log(outside + 1.0) * self._slopes + 1.0
        rarity *= rarity
        familiar = inside / (inside + self._half_known)
        coverage = (rarity * familiar).dot(telling) / (rarity.dot(telling) + self._paddings)
        log_odds = np.vecdot(coverage, self._weights) + rule.bias
        log_odds += rule.past_telling * np.maximum(self._sharpness * coverage[:, 0] - rule.telling, 0.0)
        kept: Floats = 1.0 - self._at_stake / (1.0 + np.exp(log_odds))
        return kept
