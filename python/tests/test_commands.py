"""`bench`, `--against` and `--watch` on Python kernels."""

import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from conftest import Done, Folder, case

QUICK = ("--warmup=0.001", "--budget=0.001")


def timed(done: Done) -> list[dict[str, Any]]:
    return list(done.document["opgate"]["results"])


def bench(folder: Folder, kernel: str, *words: str) -> Done:
    return folder.command("bench", folder.cases(case("neg", [5000])), "--kernel", kernel, *QUICK, *words)


def test_a_cache_of_answers_gets_no_better_time(folder: Folder) -> None:
    kernel = folder.kernels("""
        import time
        answers = {}
        @opgate.kernel(op="neg")
        def neg(x):
            if x.tobytes() not in answers:
                time.sleep(0.01)
                answers[x.tobytes()] = -x
            return answers[x.tobytes()].copy()
    """)
    (result,) = timed(bench(folder, kernel, "--repetitions=1"))
    assert statistics.median(result["timing"]["samples_us"][0]) >= 10_000


def test_a_kernel_that_stops_working_while_it_is_timed_fails(folder: Folder) -> None:
    kernel = folder.kernels("""
        calls = []
        @opgate.kernel(op="neg")
        def neg(x):
            calls.append(-x if len(calls) < 6 else calls[-1])
            return calls[-1].copy()
    """)
    (result,) = timed(bench(folder, kernel, "--repetitions=1"))
    assert result["status"] == "fail"
    assert "after the timed runs" in result["message"]


def test_against_compares_kernels_of_the_same_name(folder: Folder) -> None:
    text = """
        import time
        neg = opgate.kernel(op="neg")(lambda x: time.sleep(PAUSE) or -x)
        other = opgate.kernel(op="abs")(np.abs)
    """
    folder.kernels(text.replace("PAUSE", "0.02"), "old.py")
    (result,) = timed(
        bench(
            folder, folder.kernels(text.replace("PAUSE", "0")) + ":neg", "--against=old.py", "--repetitions=5"
        )
    )
    assert result["change"]["old_us"] >= 20_000


def test_against_pytorch(folder: Folder) -> None:
    kernel = folder.kernels('neg = opgate.kernel(op="neg")(np.negative)')
    (result,) = timed(bench(folder, kernel, "--against=torch", "--repetitions=5"))
    assert result["change"]["old_us"] > 0


def test_watch_sees_an_edit_of_an_imported_file(folder: Folder) -> None:
    folder.write("common.py", "SIGN = +1")
    kernel = folder.kernels('import common\nneg = opgate.kernel(op="neg")(lambda x: common.SIGN * x)')
    words = ["run", folder.cases(case("neg", [9])), "--kernel", kernel, "--watch", "--shrink=0"]
    command = ["timeout", "120", sys.executable, "-m", "opgate", *words]
    verdicts = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        assert process.stdout is not None
        for line in process.stdout:
            verdicts += [word for word in ("FAILED", "PASSED") if line.startswith(word)]
            if "watching for changes" in line and len(verdicts) == 1:
                Path("common.py").write_text("SIGN = -1", encoding="utf-8")
            elif "watching for changes" in line:
                process.terminate()
    assert verdicts == ["FAILED", "PASSED"]
