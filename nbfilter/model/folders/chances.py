"""The folders' probabilities, with a record of each step that changed them. Nothing here fails."""

import numpy as np

from nbfilter.model.arithmetic import Floats
from nbfilter.model.folders.habits import Habits
from nbfilter.model.folders.scoring import FolderModel, Scores
from nbfilter.model.parameters import Filing, OnlyMistakes

# Each step's reason as `explain` gives it, and the probabilities after it. The first is the signals' own.
Stages = list[tuple[str, Floats]]

SIGNALS_ALONE = "the signals"
ONLY_MISTAKES = "allowance for being taught only mistakes"
TRACK_RECORD = "how often such guesses have been right"
UNFAMILIAR = "how little of this message the folder knows"
OTHER_SENDER = "the folder holds only another sender's mail"
SAME_SENDER = "the folder is kept for this sender"


def for_mistakes(folders: FolderModel, scores: Scores, share: float, rule: OnlyMistakes) -> Floats:
    """As `folders.mixed`, but with other weights as far as the lessons are only mistakes."""
    weights = zip(folders.signals, folders.mixture.weights(), strict=True)
    log_odds = np.dot(
        [share * rule.signals.get(signal.name, 0.0) + own for signal, own in weights], scores.table
    )
    log_odds[0] += share * rule.ham
    return scores.probabilities(log_odds)


def without_weak_guesses(chances: Floats, share: float, rule: OnlyMistakes) -> Floats:
    """Ham gains what the folders lose. `share` is how far the lessons are only mistakes."""
    ham, *others = chances.tolist()
    filed = sum(others)
    if filed >= rule.weak_below:
        return chances
    shortfall = filed / ham * (1 - rule.weak_below) / rule.weak_below
    lowered: Floats = chances * shortfall ** (share * rule.steeper)
    lowered[0] = ham
    lowered /= lowered.sum()
    return lowered


def by_sender(chances: Floats, habits: Habits, sender: int, rule: Filing) -> Stages:
    """A folder of one sender's mail takes that sender's, and not mail that resembles or quotes it."""
    stages: Stages = []
    if not habits.has_senders_folder():
        return stages
    if (too_high := habits.kept_for_another(sender) & (chances > rule.others_at_most)).any():
        chances = np.where(too_high, rule.others_at_most, chances)
        chances[0] += 1 - chances.sum()
        stages.append((OTHER_SENDER, chances))
    if (column := habits.kept_for(sender)) and 0 < chances[column] < rule.sender_at_least:
        chances = chances * ((1 - rule.sender_at_least) / (1 - chances[column]))
        chances[column] = rule.sender_at_least
        stages.append((SAME_SENDER, chances))
    return stages
