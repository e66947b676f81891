# SPDX-License-Identifier: Apache-2.0
"""`k4dnnreco run`, which also notes the seconds that its algorithms take apart from reading."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from k4dnnreco.chain import Chain
from k4dnnreco.cli.main import main
from k4dnnreco.io.rootfile import Tree

totals = {"algorithms": 0.0, "reading": 0.0}


def timed(method: Callable[..., Any], key: str) -> Callable[..., Any]:
    def wrapper(*arguments: Any) -> Any:
        started, before = time.perf_counter(), sum(totals.values())
        result = method(*arguments)
        inner = sum(totals.values()) - before
        totals[key] += time.perf_counter() - started - inner
        return result

    return wrapper


Chain.run = timed(Chain.run, "algorithms")
Tree.read, Tree._read_leaf = timed(Tree.read, "reading"), timed(Tree._read_leaf, "reading")
status = main(["run", *sys.argv[1:]])
Path(os.environ["RESULTS"]).write_text(str(totals["algorithms"]))
sys.exit(status)
