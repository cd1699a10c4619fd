"""The real `overread` command, in a process of its own."""

import json
import os
import subprocess
import sys

from tests.support.patience import PATIENCE


def overread(*args, cwd=None, env=None, stdin=None, timeout=PATIENCE):
    return subprocess.run(
        [sys.executable, "-m", "overread", *map(str, args)],
        cwd=cwd,
        env=os.environ | (env or {}),
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
        check=False,
    )


def json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]
