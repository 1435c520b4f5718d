"""Follows a tutorial as its reader would, and fails where the product does not do what the page shows.

Every code block of a tutorial must be one of these:

- A `console` block. A line that starts with `$ ` is a command, and the lines below it are all of its output. `...`
  stands for any text within a line or, on a line of its own, for any lines. A command must exit 0, unless it ends in
  `# exits N` or `# keeps running`.
- A file, after the words "Save this as `NAME`:" or "Add this to the end of `NAME`".
- The lines `export NAME=…` by which the reader names their own servers. The test gives those settings instead.
"""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from consistencia_assets_tests.support.servers import running

_BLOCK = re.compile(r"(?P<before>[^\n]*)\n+ *```(?P<language>\w*)\n(?P<text>.*?) *```", re.DOTALL)
_FILE = re.compile(r"(?P<how>Save this as|Add this to the end of) `(?P<name>[^`]+)`")


def follow(page, folder, **settings):
    """Does all that the text `page` says, starting in `folder`."""
    blocks = list(_BLOCK.finditer(page))
    assert any(block["language"] == "console" for block in blocks), "The page has no command."
    with Terminal(folder, settings) as terminal:
        for block in blocks:
            if block["language"] == "console":
                before, *steps = re.split(r"(?m)^\$ ", block["text"])
                assert not before, f"This is neither a command nor its output: {before}"
                for step in steps:
                    command, _, shown = step.partition("\n")
                    terminal.enter(command, shown)
            elif file := _FILE.search(block["before"]):
                mode = "w" if file["how"] == "Save this as" else "a"
                with (terminal.folder / file["name"]).open(mode, encoding="utf-8") as opened:
                    opened.write(block["text"])
            else:
                names = [line.removeprefix("export ").partition("=")[0] for line in block["text"].splitlines()]
                assert set(names) <= set(settings), f"No test runs this block: {block['text']}"


class Terminal(ExitStack):
    """Runs commands in a shell, and remembers the working folder between them."""

    def __init__(self, folder, settings):
        super().__init__()
        self.folder = folder
        self._last_folder, self._log = folder / "last-folder", folder / "running.log"
        self._environment = {**os.environ, **settings, "PYTHONUNBUFFERED": "1"}
        self._environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{self._environment['PATH']}"

    def enter(self, command, shown):
        options = {"cwd": self.folder, "env": self._environment, "stdin": subprocess.DEVNULL}
        if command.endswith("# keeps running"):
            self.enter_context(running(["bash", "-c", f"exec {command}"], self._log, self._has_printed, **options))
            printed = self._log.read_text(encoding="utf-8")
        else:
            script = f'{command}\ncode=$?; printf %s "$PWD" > "$0"; exit $code'
            output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
            ended = subprocess.run(["bash", "-c", script, self._last_folder], **output, **options)
            printed, self.folder = ended.stdout, Path(self._last_folder.read_text())
            code = int(stated[1]) if (stated := re.search(r"# exits (\d)$", command)) else 0
            assert ended.returncode == code, f"$ {command}\nexited {ended.returncode}, and not {code}:\n{printed}"
        assert _matches(shown, printed), f"$ {command}\nThe page shows:\n{shown}\nBut it printed:\n{printed}"

    def _has_printed(self):
        return "\n" in self._log.read_text(encoding="utf-8")


def _matches(shown, printed):
    pattern = "".join(
        r"(?:.*\n)*" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + r"\n"
        for line in _lines(shown)
    )
    return re.fullmatch(pattern, "".join(f"{line}\n" for line in _lines(printed)))


def _lines(text):
    """A page cannot show the spaces at the end of a line, or the empty lines around a command's output."""
    return [line.rstrip() for line in text.strip("\n").splitlines()]
