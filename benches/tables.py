"""What the benchmark scripts share: running a program that prints JSON, and printing Markdown tables."""

import json
import os
import subprocess
import time
from typing import Any


def report(*command: object, **environment: str) -> dict[str, Any]:
    """The JSON document that `command` prints, with its wall time and its peak memory."""
    start = time.perf_counter()
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdout=subprocess.PIPE, env=os.environ | environment) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), words)
    return {**json.loads(output), "wall": time.perf_counter() - start, "bytes": 1024 * usage.ru_maxrss}


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names: object) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))
