"""A short coverage-guided run of the targets that take whole messages, and seeded damage for the rest."""

import os
import random
from importlib.util import find_spec

import pytest

from benchmarks.reliability import fuzzing
from benchmarks.reliability.parser_targets import PARSER_TARGETS
from benchmarks.reliability.targets import TARGETS


@pytest.mark.skipif(
    not find_spec("atheris") and os.environ.get("NBFILTER_REQUIRE_SERVERS") != "1",
    reason="atheris is not installed: it comes with the `fuzz` extra",
)
@pytest.mark.parametrize("name", [name for name in TARGETS if name not in PARSER_TARGETS])
def test_fuzzing_breaks_no_promise(name, tmp_path, monkeypatch, pytestconfig):
    monkeypatch.chdir(pytestconfig.rootpath)
    outcome = fuzzing.run(name, tmp_path, runs=5000)
    assert not outcome.failure, outcome.failure
    assert outcome.runs == 5000 and outcome.edges > 0


@pytest.mark.parametrize("name", PARSER_TARGETS)
def test_a_parser_keeps_its_promise_on_damaged_seeds(name):
    check, seeds = PARSER_TARGETS[name]
    chance = random.Random(1)
    for seed in seeds:
        check(seed)
        for _ in range(20):
            start, end = chance.randrange(len(seed)), chance.randrange(len(seed))
            check(seed[:start] + chance.randbytes(chance.randrange(3)) + seed[end:])
