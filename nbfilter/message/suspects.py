"""Find the text that may be hidden, so that the rest needs no judging. Too much work raises `TooCostlyError`.

Text is in doubt under an element that declares something which can hide it, or a colour like another on the
page. Two habits of honest mail are cleared at once: light letters on a dark cell, and a real font size
within a cell of size zero.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import product
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from nbfilter.message.budget import BYTES_PER_STEP, STEPS_PER_NODE, Budget
from nbfilter.message.colours import BLACK, LINK_BLUE, WHITE, Colour, is_faint
from nbfilter.message.declarations import PAINTED_TAGS
from nbfilter.message.looks import FOLDING_TAG, UNSHOWN_TAGS
from nbfilter.message.markup import RENAMED
from nbfilter.message.sheets import Rule
from nbfilter.message.styles import Effects, Judged

Attribute = tuple[str, str | None]
# The elements that have some declarations, or else a selector that finds those and maybe more.
_Holders = list[LexborNode] | str

_STEPS_PER_PAIR = 100
# Each attribute, and a quick test that an element may have it. A style, which outranks the rest, is last.
_SIGNS = {
    name: re.compile(sign)
    for name, sign in (
        ("color", rb"color(?<=\scolor)\s*+="),
        ("bgcolor", rb"bgcolor"),
        ("hidden", rb"hidden(?<=\shidden)"),
        ("style", rb"style\s*+="),
    )
}
_HIDING_TAGS = frozenset((*UNSHOWN_TAGS, FOLDING_TAG))


class Piece(NamedTuple):
    """A page, or part of a long one. `tags` has those of the rarer tags that may be in it."""

    markup: bytes
    tree: LexborHTMLParser
    tags: set[str]


class Suspects:
    def __init__(self, piece: Piece, body: LexborNode, budget: Budget) -> None:
        """Attributes must be noted before rules."""
        self._piece, self._body, self._budget = piece, body, budget
        self._hiding: list[_Holders] = [*sorted(piece.tags & _HIDING_TAGS)]
        self._shrinking: list[_Holders] = []
        self._resized: list[LexborNode] = []
        self._inks: dict[Colour, list[_Holders]] = {BLACK: [], LINK_BLUE: []}
        self._page_inks = {BLACK, LINK_BLUE}
        self._grounds: dict[Colour, list[_Holders]] = {WHITE: []}
        self._painters: list[tuple[_Holders, str, Colour | None]] = []
        self._found: dict[str, list[LexborNode]] = {}

    def note_attributes(self, judge: Callable[[Attribute], Judged]) -> None:
        for name, sign in _SIGNS.items():
            if sign.search(self._piece.markup):
                holders: dict[str | None, list[LexborNode]] = defaultdict(list)
                for node in self._nodes([f"[{name}]"]):
                    holders[node.attrs[name]].append(node)
                for text, nodes in holders.items():
                    if effects := judge((name, text)).effects:
                        self._note(nodes, name, effects)
        for attribute in self._body.attributes.items():
            if attribute[0] in ("text", "link") and (effects := judge(attribute).effects):
                self._note([self._body], attribute[0], effects)

    def note_rule(self, subject: str, rule: Rule) -> None:
        self._budget.spend(STEPS_PER_NODE * (1 + sum(map(len, rule.style))))
        if rule.effects:
            self._note(subject, "", rule.effects)
            # This can undo an element's own real size.
            if rule.effects.unsizes:
                self._hiding.append(subject)

    def _note(self, holders: _Holders, attribute: str, effects: Effects) -> None:
        hides, shrinks, resizes, _, inks, paints, ground = effects
        if hides:
            self._hiding.append(holders)
        if shrinks:
            self._shrinking.append(holders)
        elif resizes and not isinstance(holders, str):
            self._resized += holders
        for ink in inks:
            self._inks.setdefault(ink, []).append(holders)
            if attribute in ("text", "link") or holders in ("body", "a", "td"):
                self._page_inks.add(ink)
        if paints:
            self._painters.append((holders, attribute, ground if attribute else None))
            if ground:
                self._grounds.setdefault(ground, []).append(holders)

    def content(self) -> list[LexborNode]:
        """The text nodes and the links that are in doubt."""
        found: dict[int, LexborNode] = {}
        by_ink, by_ground = self._alike()
        if self._hiding:
            self._gather(self._nodes(self._hiding), set(), found, may_be_gone=True)
        if by_ink or by_ground:
            painted = self._painted()
            inked = [(node, ink) for ink in by_ink for node in self._nodes(self._inks[ink])]
            self._gather([node for node, ink in inked if self._blends(node, ink, painted)], set(), found)
            if grounds := self._nodes(holders for ground in by_ground for holders in self._grounds[ground]):
                covers = {place for place, ground in painted.items() if ground}
                self._gather(grounds, covers.difference([node.mem_id for node in grounds]), found)
        if self._shrinking:
            self._gather(self._nodes(self._shrinking), {node.mem_id for node in self._resized}, found)
        return list(found.values())

    def _gather(
        self,
        waiting: list[LexborNode],
        cleared: set[int],
        found: dict[int, LexborNode],
        may_be_gone: bool = False,
    ) -> None:
        """Links and lone spaces matter only if they `may_be_gone`."""
        waiting.reverse()
        steps = 0
        while waiting:
            if (place := (element := waiting.pop()).mem_id) in cleared:
                continue
            cleared.add(place)
            if may_be_gone and element.tag == "a":
                found[place] = element
            children = list(element.iter(include_text=True))
            steps += 1 + len(children)
            for node in children:
                if not node.is_text_node:
                    waiting.append(node)
                elif not node.is_empty_text_node or (may_be_gone and len(children) == 1):
                    found[node.mem_id] = node
        self._budget.spend(STEPS_PER_NODE * steps)

    def _alike(self) -> tuple[dict[Colour, None], dict[Colour, None]]:
        """Faint text is under an element that gives its ink and one that gives its ground. One will do."""
        self._budget.spend(_STEPS_PER_PAIR * len(self._inks) * len(self._grounds))
        inks: dict[Colour, None] = {}
        grounds: dict[Colour, None] = {}
        for ink, ground in product(self._inks, self._grounds):
            if is_faint(ink, ground):
                # No element need give white ground, and an ink of the whole page would put it all in doubt.
                if ground != WHITE and ink in self._page_inks:
                    grounds[ground] = None
                else:
                    inks[ink] = None
        return inks, grounds

    def _painted(self) -> dict[int, Colour | None]:
        """Later painters outrank earlier ones. What a rule paints is not known until the cascade."""
        return {
            node.mem_id: ground if attribute == "style" or node.tag in PAINTED_TAGS else None
            for holders, attribute, ground in self._painters
            for node in self._nodes([holders])
        }

    def _blends(self, node: LexborNode, ink: Colour, painted: dict[int, Colour | None]) -> bool:
        """Whether the ink that it gives may meet a ground like itself."""
        within = [each.mem_id for each in node.traverse()]
        around: LexborNode | None = node
        steps = len(within)
        while around is not None and around.mem_id not in painted:
            around, steps = around.parent, steps + 1
        self._budget.spend(STEPS_PER_NODE * steps)
        ground = WHITE if around is None else painted[around.mem_id]
        return not ground or is_faint(ink, ground) or not painted.keys().isdisjoint(within[1:])

    def _nodes(self, groups: Iterable[_Holders]) -> list[LexborNode]:
        nodes = []
        for holders in groups:
            nodes += (more := self._selected(holders) if isinstance(holders, str) else holders)
            self._budget.spend(STEPS_PER_NODE * len(more))
        return nodes

    def _selected(self, subject: str) -> list[LexborNode]:
        if subject == "body":
            return [self._body]
        if subject not in self._found:
            self._budget.spend(len(self._piece.markup) // BYTES_PER_STEP)
            is_renamed = RENAMED in self._piece.tags and subject[0].isalpha()
            self._found[subject] = self._piece.tree.css(subject + f",{RENAMED}{subject}" * is_renamed)
        return self._found[subject]
