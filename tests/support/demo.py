"""A real `overread demo` process, on free ports.

with DemoProcess(tmp_path) as demo:      # further arguments are its options
    demo.link, demo.url, demo.ehr        # the signed-in link, the service, the sample EHR
"""

import os
import re
import subprocess
import sys

import httpx2

from tests.support.patience import PATIENCE
from tests.support.serving import eventually


class DemoProcess:
    def __init__(self, folder, *options, env=None):
        self._folder, self._options, self._env = folder, options, env or {}
        self._output, self._log = folder / "demo.out", folder / "demo.log"

    @property
    def output(self):
        return self._output.read_text(encoding="utf-8") + self.log

    @property
    def log(self):
        """Standard error alone."""
        return self._log.read_text(encoding="utf-8")

    def __enter__(self):
        command = [sys.executable, "-m", "overread", "demo", "--port", "0", "--mllp-port", "0"]
        with self._output.open("wb") as output, self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*command, *map(str, self._options)],
                cwd=self._folder,
                env=os.environ | {"OVERREAD_EMBEDDINGS": "false", "PYTHONUTF8": "1"} | self._env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=log,
            )

        def announced():
            assert self.process.poll() is None, self.output
            return re.search(r"((http://[0-9.:]+)/signin/demo\S+)\n", self.output)

        try:
            self.link, self.url = eventually(announced).groups()
            policy = httpx2.get(f"{self.url}/health", trust_env=False).headers["Content-Security-Policy"]
        except BaseException:
            self.__exit__()
            raise
        self.ehr = policy.partition("frame-ancestors ")[2]
        return self

    def stop(self):
        """SIGTERM. Gives the exit code."""
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            self.process.kill()
