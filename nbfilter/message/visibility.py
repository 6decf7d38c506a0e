"""Find the text that neither a desktop nor a phone shows. Too much work raises `TooCostlyError`."""

from collections.abc import Iterable

from selectolax.lexbor import LexborNode

from nbfilter.message.budget import BYTES_PER_STEP, STEPS_PER_NODE, Budget
from nbfilter.message.cascade import NEVER, Box, names_of, read_selectors, winners
from nbfilter.message.declarations import PAINTED_TAGS, Pending, Style, Values
from nbfilter.message.looks import FOLDING_TAG, Look, is_like_parent, look_of
from nbfilter.message.markup import RENAMED
from nbfilter.message.sheets import DESKTOP, PHONE, SCREENS, STEPS_PER_BYTE, STEPS_PER_STYLE, read_rules
from nbfilter.message.styles import Judged, judged
from nbfilter.message.suspects import Piece, Suspects

_STEPS_PER_LOOK = 1500
_STEPS_PER_VARIABLE = 30
_STEPS_PER_PENDING = 30_000
# The attributes of old HTML, and the elements where each has a meaning.
_MEANT_FOR = {"color": ("font",), "size": ("font",), "text": ("body",), "link": ("body",)} | dict.fromkeys(
    ("bgcolor", "background"), PAINTED_TAGS
)
_NO_STYLE = Style({}, {})


class Styling:
    """The style sheets of one page, which may have been parsed in several pieces."""

    def __init__(self, sheets: Iterable[LexborNode], quirks: bool, budget: Budget) -> None:
        self._quirks, self._budget = quirks, budget
        self._rules = [
            (selector, rule)
            for sheet in sheets
            if sheet.attrs.sget("type") in ("", "text/css")
            for rule in read_rules(sheet.text(deep=False), sheet.attrs.sget("media"), quirks, budget)
            for selector in read_selectors(rule.selectors, budget)
            if NEVER not in selector.names
        ]
        self._styles: dict[tuple[str, str | None], Judged] = {}

    def unseen(self, piece: Piece, start: Look) -> list[tuple[LexborNode, Look]]:
        """Text nodes, and links that are gone, each with its look on a desktop."""
        if (body := piece.tree.body) is None:
            return []
        suspects = Suspects(piece, body, self._budget)
        suspects.note_attributes(self._judged)
        for selector, rule in self._rules:
            if DESKTOP in rule.screens:
                suspects.note_rule(selector.subject, rule)
        if not (nodes := suspects.content()):
            return []
        boxes = _Boxes(frozenset().union(*[each.attributes for each, _ in self._rules]), self._budget)
        if self._needs_siblings(piece.markup):
            boxes.add_each(body)
        placed = [(node, boxes.number(node.parent if node.is_text_node else node)) for node in nodes]
        looks = self._looks(boxes.boxes, DESKTOP, start)
        hiding = {box for box in {box for _, box in placed} if _hides(looks[box])}
        if hiding and self._differs_on_phone(boxes.boxes, hiding):
            on_phone = self._looks(boxes.boxes, PHONE, start)
            hiding = {box for box in hiding if _hides(on_phone[box])}
        return [(node, looks[box]) for node, box in placed if box in hiding and _stays(node, looks[box])]

    def _needs_siblings(self, markup: bytes) -> bool:
        for selector, _ in self._rules:
            if selector.needs_siblings:
                self._budget.spend(len(selector.names) * len(markup) // BYTES_PER_STEP)
                if all(name.strip(".#[]").encode() in markup for name in selector.names):
                    return True
        return False

    def _differs_on_phone(self, boxes: list[Box], asked: set[int]) -> bool:
        """Whether a rule for one screen alone may reach one of these boxes, or one around them."""
        subjects = {selector.subject for selector, rule in self._rules if rule.screens != SCREENS}
        if not subjects:
            return False
        around = set(asked)
        for number in range(max(asked), 0, -1):
            if number in around:
                around.add(boxes[number].parent)
        return not subjects.isdisjoint({"*", *names_of([boxes[number] for number in around])})

    def _judged(self, attribute: tuple[str, str | None]) -> Judged:
        if (found := self._styles.get(attribute)) is None:
            text = (attribute[1] or "").lower()
            self._budget.spend(STEPS_PER_STYLE + STEPS_PER_BYTE * len(text))
            found = self._styles[attribute] = judged(text, attribute[0], self._quirks)
        return found

    def _looks(self, boxes: list[Box], screen: int, start: Look) -> list[Look]:
        rules = [(selector, rule) for selector, rule in self._rules if screen in rule.screens]
        won = winners(boxes, rules, self._budget) if rules and boxes else {}
        looks: list[Look] = []
        for number, box in enumerate(boxes):
            parent = looks[box.parent] if number else start
            looks.append(self._look(parent, box, won.get(number, _NO_STYLE)))
        return looks

    def _look(self, parent: Look, box: Box, from_sheets: Style) -> Look:
        values: Values = {}
        inline, is_link = _NO_STYLE, False
        for attribute in box.attributes:
            if (name := attribute[0]) == "style":
                inline = self._judged(attribute).style
            elif name == "hidden" or box.tag in _MEANT_FOR.get(name, ()):
                values |= self._judged(attribute).style.normal
            elif name == "href":
                is_link = box.tag == "a"
            elif name == "open" and box.tag in ("dialog", FOLDING_TAG):
                values |= {"display": "block", "open": True}
        if inline is not _NO_STYLE or from_sheets is not _NO_STYLE:
            values |= from_sheets.normal | inline.normal | from_sheets.important | inline.important
        if not (values or is_link) and is_like_parent(parent, box.tag):
            return parent
        self._budget.spend(
            _STEPS_PER_LOOK
            + _STEPS_PER_VARIABLE * (len(values) + len(parent.variables))
            + _STEPS_PER_PENDING * list(map(type, values.values())).count(Pending)
        )
        return look_of(parent, box.tag, is_link, values, self._quirks)


def _hides(look: Look) -> bool:
    return look.takes_no_room() or look.is_blank() or look.hides_first_line()


def _stays(node: LexborNode, look: Look) -> bool:
    """Whether a node is unseen, given that its box hides text."""
    if not node.is_text_node or node.is_empty_text_node:
        return look.is_gone
    after_break = (before := node.prev) is not None and before.tag == "br"
    return not after_break or look.takes_no_room() or look.is_blank()


class _Boxes:
    """Numbers the elements that are asked about, and their ancestors."""

    def __init__(self, selected: frozenset[str], budget: Budget) -> None:
        self._kept = selected.union(_MEANT_FOR, ("style", "hidden", "class", "id", "open"))
        self.boxes: list[Box] = []
        self._budget = budget
        self._of_nodes: dict[int, int] = {}
        self._of_boxes: dict[tuple[object, ...], int] = {}

    def add_each(self, body: LexborNode) -> None:
        """In order, and with none sharing a box, for selectors that count siblings."""
        for node in body.traverse():
            if node.is_element_node:
                self._of_boxes.clear()
                self.number(node)

    def number(self, node: LexborNode | None) -> int:
        path, number = [], -1
        while node is not None and (number := self._of_nodes.get(node.mem_id, -1)) < 0:
            path.append(node)
            node = node.parent
        # The document itself is no element.
        for each in reversed(path if node is not None else path[:-1]):
            key = (number, each.tag or "", tuple(each.attributes.items()))
            if (known := self._of_boxes.get(key)) is None:
                known = self._of_boxes[key] = self._box(*key)
            number = known
            self._of_nodes[each.mem_id] = number
        if path:
            self._budget.spend(2 * STEPS_PER_NODE * len(path))
        return number

    def _box(self, parent: int, tag: str, attributes: Iterable[tuple[str, str | None]]) -> int:
        # Links that differ only in their targets look alike.
        kept = [
            each if each[0] in self._kept else ("href", "")
            for each in attributes
            if each[0] in self._kept or each[0] == "href"
        ]
        box = Box(parent, tag.removeprefix(RENAMED), tuple(kept))
        if (number := self._of_boxes.setdefault(box, len(self.boxes))) == len(self.boxes):
            self.boxes.append(box)
        return number
