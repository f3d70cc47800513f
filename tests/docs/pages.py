"""Finds the shell commands that the manual shows. CONTRIBUTING.md describes how they are written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]

BLOCK = re.compile(
    r"^(?:<!-- varies: (?P<varies>.*) -->\n)?```(?P<language>.*)\n(?P<body>(?:.*\n)*?)```$", re.MULTILINE
)
SHELL_LANGUAGES = {"", "console", "sh", "bash"}


@dataclass
class Command:
    page: Path
    line: int
    text: str
    varies: set[str]  # "output" and "status", where they depend on the machine
    output: list[str] = field(default_factory=list)

    @property
    def status(self) -> int:
        if self.text.endswith("# fails"):
            return 1
        return 2 if self.text.endswith("# is refused") else 0

    def shows(self, printed: str) -> bool:
        """Whether the page's output is `printed`. A line of `...` stands for any number of lines."""
        pattern = "".join(r"(?:.*\n)*" if line.strip() == "..." else re.escape(line) + r" *\n" for line in self.output)
        return re.fullmatch(pattern, printed) is not None


def commands_in(page: Path) -> Iterator[Command]:
    text = page.read_text()
    for block in BLOCK.finditer(text):
        if block["language"] not in SHELL_LANGUAGES:
            continue
        varies = set(re.findall(r"\w+", block["varies"] or ""))
        has_prompts = block["body"].startswith("$ ")
        commands: list[Command] = []
        for number, line in enumerate(block["body"].splitlines(), text.count("\n", 0, block.start("body")) + 1):
            if commands and not commands[-1].output and commands[-1].text.endswith("\\"):
                commands[-1].text += "\n" + line
            elif has_prompts and not line.startswith("$ "):
                commands[-1].output.append(line)
            elif line:
                commands.append(Command(page, number, line.removeprefix("$ "), varies))
        yield from commands
