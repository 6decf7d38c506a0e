import subprocess
import sys

from benchmarks.reliability.costly import MAKERS
from nbfilter.config.model import ReadingLimits
from nbfilter.message.budget import Budget
from nbfilter.message.remembering import remembered
from nbfilter.tokens import links, words
from nbfilter.tokens.tokeniser import tokenise
from nbfilter.tokens.words import BODY_STEPS, LABEL_STEPS, fold

DISGUISED = "Ｆｒｅｅ"


def calls(monkeypatch, module, name, raw):
    real, seen = getattr(module, name), []
    monkeypatch.setattr(module, name, lambda *given: seen.append(given) or real(*given))
    tokenise(raw, ReadingLimits())
    return seen


def test_a_word_past_the_budget_only_loses_its_case():
    assert fold(f"{DISGUISED} Ｃａｓｈ NOW", Budget(10)).decode() == "free ｃａｓｈ now"


def test_a_word_is_paid_for_once():
    assert fold(f"{DISGUISED} " * 50, Budget(10)) == b"free " * 50


def test_all_parts_fields_and_names_together_fold_a_bounded_number_of_letters(monkeypatch):
    seen = calls(monkeypatch, words, "_read", MAKERS["new words in fields, names and parts"](900_000))
    steps = sum(words._STEPS_PER_WORD + len(word) for word, *plan in seen if not plan)
    assert BODY_STEPS < steps <= BODY_STEPS + 2 * LABEL_STEPS


def test_fields_cannot_use_up_the_bodys_budget():
    header = MAKERS["new words in fields, names and parts"](900_000).partition(b"Content-Type")[0]
    assert tokenise(header + f"\n{DISGUISED}".encode(), ReadingLimits()).opening == b"free"


def test_many_parts_share_the_links_that_are_followed(monkeypatch):
    assert (
        500
        < len(calls(monkeypatch, links, "_real_link", MAKERS["foreign links in many parts"](900_000)))
        < 2000
    )


def test_only_short_arguments_are_remembered():
    seen = []
    noted = remembered(8, longest=3)(lambda text: seen.append(text))
    for text in ("abc", "abcd") * 2:
        noted(text)
    assert seen == ["abc", "abcd", "abcd"]


def test_plain_mail_does_not_import_the_html_parser():
    code = (
        "import sys, nbfilter; nbfilter.Filter(':memory:').classify(b'Subject: Lunch\\n\\nAt noon.');"
        "sys.exit('selectolax' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_no_more_results_are_remembered_than_there_is_room_for():
    seen = []
    noted = remembered(2, longest=3)(lambda text, number: seen.append(text) or number)
    assert [noted(text, 7) for text in "aabca"] == [7] * 5
    assert seen == list("abca")
