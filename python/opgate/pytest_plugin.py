"""Turns each kernel in a test module into one test for each case, and one for the verdict."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import pytest

from opgate._kernel import Kernel
from opgate._program import Error, call
from opgate._results import Result, Results
from opgate._run import run

_VERDICT = "verdict"
_MOST_FILTERS = 500  # With more selected cases, all are run, so that the command line stays short.


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("opgate").addoption(
        "--opgate",
        action="append",
        default=[],
        metavar="WORD",
        help="A word to add to `opgate run`, such as --opgate=--jobs=4. Repeat it for more words.",
    )
    parser.addini(
        "opgate_cases", "Case files or folders for kernels (default: the shipped suite)", type="paths"
    )


def pytest_pycollect_makeitem(collector: pytest.Collector, name: str, obj: object) -> "KernelTests | None":
    if not isinstance(obj, Kernel) or not isinstance(collector, pytest.Module) or name.startswith("_"):
        return None
    argument = f"{collector.path}:{obj.name_in(vars(collector.obj))}"
    return KernelTests.from_parent(collector, name=name, argument=argument, line=obj.line)


class KernelTests(pytest.Collector):
    """One run of the program serves all the selected tests of a kernel."""

    #: The options that `opgate list` shares with `opgate run`, and that change which cases there are.
    _SELECTING = ("--filter", "--exclude", "--tag", "--all", "--seed", "--shard")

    def __init__(self, *, argument: str, line: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.argument = argument
        self.line = line
        self.paths = [str(path) for path in self.config.getini("opgate_cases")]
        self.words: list[str] = self.config.getoption("opgate")
        self.ids: list[str] = []

    def collect(self) -> Iterator["CaseTest"]:
        selecting = [word for word in self.words if word.split("=")[0] in self._SELECTING]
        try:
            self.ids = call(
                ["list", *self.paths, f"--kernel={self.argument}", *selecting]
            ).stdout.splitlines()
        except Error as error:
            raise self.CollectError(str(error)) from None
        for name in self.ids:
            yield CaseTest.from_parent(self, name=name)
        yield VerdictTest.from_parent(self, name=_VERDICT)

    @cached_property
    def outcome(self) -> Results | Error:
        ids = [item.name for item in self.session.items if item.parent is self and type(item) is CaseTest]
        narrowed = len(ids) < min(len(self.ids), _MOST_FILTERS) and not any(
            "--shard" in w for w in self.words
        )
        try:
            return run(self.argument, *self.paths, filter=ids if narrowed else (), options=self.words)
        except Error as error:
            return error

    @property
    def results(self) -> Results:
        if isinstance(self.outcome, Error):
            pytest.fail(str(self.outcome), pytrace=False)
        return self.outcome

    @cached_property
    def by_id(self) -> dict[str, Result]:
        return {result.id: result for result in self.results}


class CaseTest(pytest.Item):
    parent: KernelTests

    def runtest(self) -> None:
        result = self.parent.by_id.get(self.name)
        if result is None:
            pytest.fail("the run ended before this case", pytrace=False)
        if result.failed:
            pytest.fail(str(result), pytrace=False)
        if result.status == "unsupported":
            pytest.skip(result.message)
        if result.status == "xfail":
            pytest.xfail(result.message)

    def reportinfo(self) -> tuple[str, int, str]:
        return str(self.path), self.parent.line - 1, f"{self.parent.name}: {self.name}"


class VerdictTest(CaseTest):
    """Fails also if no case failed but too little was checked, as when the kernel declined every case."""

    def runtest(self) -> None:
        if self.parent.results.outcome == "failed":
            pytest.fail("\n".join(self.parent.results.report.splitlines()[-5:]), pytrace=False)
