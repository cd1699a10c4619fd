"""A model behind a program: the prompt goes to its standard input, and the reply comes from its output."""

import asyncio
import os
import shutil
import signal
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from overread.domain.errors import BadInput, JudgeFailed
from overread.domain.trace import Trace
from overread.judges.budget import estimate_tokens
from overread.judges.conversation import Request
from overread.judges.dispatch import Dispatcher
from overread.judges.prompting import delimited
from overread.judges.replies import Reply, split_thinking
from overread.settings.model import ModelSettings

MAX_REPLY_BYTES = 4 * 1024 * 1024


@dataclass(frozen=True)
class Program:
    arguments: tuple[str, ...]
    environment: Mapping[str, str] = field(default_factory=dict)


PRESETS = {
    "claude": Program(
        (
            "claude",
            "--print",
            *("--output-format", "text"),
            *("--tools", ""),
            "--strict-mcp-config",  # --tools leaves the user's MCP servers on
            "--disable-slash-commands",
            "--no-session-persistence",
            *("--settings", '{"disableAllHooks": true}'),
            *("--system-prompt", "Follow the instructions at the start of the message."),
        ),
        # Else "@path" in a report would put that file into the prompt, with no tool.
        {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1", "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1"},
    )
}


def find_program(name: str, settings: ModelSettings) -> Program:
    """The site's program of that name, or else the preset. Nothing is run."""
    known = PRESETS | {name: Program(arguments) for name, arguments in settings.model_commands.items()}
    if name not in known:
        raise BadInput(f"model command:{name}: add it to model_commands, or use {', '.join(known)}")
    program = known[name]
    if shutil.which(program.arguments[0]) is None:
        raise BadInput(f"model command:{name}: {program.arguments[0]} is not a program that can be run")
    return program


class Command:
    """One run for each request. The program remembers nothing, so it is given the whole exchange."""

    def __init__(self, program: Program, timeout: float, dispatcher: Dispatcher) -> None:
        self._program, self._timeout, self._dispatcher = program, timeout, dispatcher

    def send(self, request: Request, trace: Trace) -> Reply:
        parts = [request.prompt(with_tools=True, with_schema=True)]
        trace.input = max(trace.input, parts[0], key=len)
        for turn in request.turns:
            parts += delimited("your-reply", split_thinking(turn.reply.text)[1]), turn.remark
        prompt = "\n\n".join([request.system, *parts])

        async def exchange() -> bytes:
            trace.calls += 1
            # An empty folder, so that it finds no project's files and leaves none behind.
            with tempfile.TemporaryDirectory(prefix="overread-model-", ignore_cleanup_errors=True) as folder:
                return await self._run(prompt.encode(errors="replace"), folder)

        text = self._dispatcher.run(exchange).decode("utf-8-sig", errors="replace")
        reply = Reply(text, input_tokens=estimate_tokens(prompt), output_tokens=estimate_tokens(text))
        self._dispatcher.budget.add_tokens(reply.input_tokens, reply.output_tokens)
        return reply

    async def _run(self, prompt: bytes, folder: str) -> bytes:
        name, *arguments = self._program.arguments
        # Our own settings hold the store's password and the models' keys.
        inherited = {
            key: value for key, value in os.environ.items() if not key.upper().startswith("OVERREAD_")
        }
        try:
            process = await asyncio.create_subprocess_exec(
                Path(shutil.which(name) or name).absolute(),
                *arguments,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,  # it may quote the prompt
                cwd=folder,
                env={**inherited, **self._program.environment},
                start_new_session=True,
            )
        except OSError as error:
            raise JudgeFailed(f"the model's program did not start ({error.strerror})", away=True) from None
        assert process.stdin and process.stdout
        try:
            async with asyncio.timeout(self._timeout):
                process.stdin.write(prompt)
                process.stdin.close()  # once all is written
                output = bytearray()
                while chunk := await process.stdout.read(65_536):
                    output += chunk
                    if len(output) > MAX_REPLY_BYTES:
                        raise JudgeFailed(f"the model's program wrote more than {MAX_REPLY_BYTES:,} bytes")
                status = await process.wait()
        except TimeoutError:
            raise JudgeFailed(f"the model's program took over {self._timeout:g} s", away=True) from None
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)  # with whatever it has started
            with suppress(TimeoutError):
                await asyncio.wait_for(process.communicate(), 1)  # closes its pipes
        if status:  # mostly a lapsed login or a spent quota, so the work is tried again later
            raise JudgeFailed(f"the model's program ended with status {status}", away=True)
        return bytes(output)
