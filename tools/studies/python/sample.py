"""Runs a seeded sample of the cases that a file's kernels take: sample.py KERNELS COUNT [OPTION...]"""

import random
import subprocess
import sys

kernels, count, *options = sys.argv[1:]
program = [sys.executable, "-m", "opgate"]
listed = subprocess.check_output([*program, "list", f"--kernel={kernels}"], text=True).splitlines()
filters = [f"--filter={name}" for name in random.Random(0).sample(listed, int(count))]
sys.exit(subprocess.call([*program, "run", f"--kernel={kernels}", *filters, *options]))
