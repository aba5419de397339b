"""The fenced blocks of README.md and docs/, and how a reader runs them."""

import re
import subprocess
import textwrap
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


def blocks_in(page, text):
    found = [Block(page, text.count("\n", 0, match.start()) + 1, match[1],
                   textwrap.dedent(match[2])) for match in FENCED.finditer(text)]
    assert 2 * len(found) == len(re.findall(r"^ *(```|~~~)", text, re.MULTILINE)), page
    return found


PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]
BLOCKS = [block for path in PAGES
          for block in blocks_in(str(path.relative_to(REPOSITORY)), path.read_text())]
# The block that it begins with installs Drover.
TUTORIAL = [block for block in BLOCKS if block.page == "docs/guide/tutorial.md"][1:]


def exchanges(text):
    """The commands of a console block, each with the output that is shown for it."""
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE)


def bash(drover, text, **options):
    return drover.execute(["bash", "-e", "-o", "pipefail", "-c", text], **options).stdout


def steady_words(output):
    """Line by line, without what differs between runs: measured times and the columns' widths."""
    return [re.sub(r"\b\d+(\.\d+)?m?s\b", "TIME", line).split() for line in output.splitlines()]


def run_console(drover, text):
    assert text.startswith("$ ")
    for command, shown in exchanges(text):
        printed = bash(drover, command, status=None, stderr=subprocess.STDOUT)
        assert steady_words(printed) == steady_words(shown), command


def follow_tutorial(drover):
    assert TUTORIAL
    for block in TUTORIAL:
        {"sh": bash, "console": run_console}[block.language](drover, block.text)


def links(path):
    """The relative links of a page, each as a file and a heading, which may be empty."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCED.sub("", path.read_text()))
    return [((path.parent / name).resolve() if name else path, heading) for name, heading in found]


def headings(path):
    """As a link names them."""
    prose = FENCED.sub("", path.read_text())
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", prose, re.MULTILINE)}
