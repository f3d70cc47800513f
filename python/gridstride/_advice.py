"""The library's messages advise the command's options. This puts that advice as Python's arguments."""

import contextlib
import re
from collections.abc import Callable, Iterator


def _extents(text: str) -> str:
    return f"({text.replace('x', ', ')})" if "x" in text else text


def _counted_from_0(found: re.Match[str]) -> str:
    """Lowers each number that names a column. A column's own name, in quotes, stays."""
    return re.sub(
        r"(?<=column ')\d+(?=')|(?<=are )\d+|(?<=', )\d+(?= ')|(?<=numbered )1|(?<=1 to )\d+",
        lambda n: str(int(n[0]) - 1),
        found[0],
    )


# Messages quote users' files, so each pattern takes enough of its sentence not to match a `--block` in their code.
_REWRITES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"(?<= )--(decimal|delimiter) ([,.])", r'\1="\2"'),
    (r"it has no column .*", _counted_from_0),
    (r"set with -D NAME=VALUE", 'set with defines={"NAME": value}'),
    (r"say --header yes", "say header=True"),
    (r"say --skip-lines (\d+)", r"say skip_lines=\1"),
    (r"(?<= )--skip-lines(?= settle)", "skip_lines="),
    (r"(?<=[:;] )--(header|decimal)(?= and | sets )", r"\1="),
    (r"(?<=[:;] )--normalize(?= is | stretches )", "normalize=True"),
    (r"(: |by |with )--column\b", r"\1columns="),
    (r"with --format$", "with format="),
    (r"in raw:u8:PATH", 'in raw="uint8"'),
    (
        r"try --grid ([\dx]+) --block ([\dx]+)",
        lambda found: f"try grid={_extents(found[1])}, block={_extents(found[2])}",
    ),
    (r"asks for --block ", "asks for a block of "),
    (r"(\n  |as in |use )--kernel (?:'([^']+)'|(\S+))", lambda found: f'{found[1]}name="{found[2] or found[3]}"'),
    (r"try --shared (\d+)", r"try shared=\1"),
    (r"raise --timeout", "raise timeout="),
]


def in_keywords(message: str) -> str:
    for pattern, replacement in _REWRITES:
        message = re.sub(pattern, replacement, message)
    return message


@contextlib.contextmanager
def advising_in_keywords() -> Iterator[None]:
    try:
        yield
    except (ValueError, RuntimeError) as error:
        if len(error.args) == 1 and isinstance(error.args[0], str):
            error.args = (in_keywords(error.args[0]),)
        raise
