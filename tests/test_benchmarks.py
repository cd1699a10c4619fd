"""The benchmarks lean on the tests' support code, and CI does not run them, so they could break unseen."""

import importlib
import pkgutil
from contextlib import suppress

import pytest

import benchmarks
from overread.domain.errors import BadInput
from tests.support import needs


@pytest.mark.parametrize("name", [module.name for module in pkgutil.iter_modules(benchmarks.__path__)])
def test_a_benchmark_can_be_imported_and_says_what_it_measures(name):
    if name == "guideline_search":
        needs.module("onnx")
    assert importlib.import_module(f"benchmarks.{name}").__doc__


def test_the_readers_of_long_lines_take_a_short_one():
    from benchmarks.long_lines import readers

    answered = set()
    for name, run, _ in readers():
        with suppress(BadInput):
            run("CT hrudníku 5 mg")
            answered.add(name)
    assert {"mentions", "HL7", "clinical-note", "lab-summary", "core"} <= answered
