"""The numbers of a JCAMP-DX table (McDonald and Wilks, Applied Spectroscopy 42, 1988, section 5).

A letter stands for a first digit and its sign. It also says whether the number is a value (SQZ),
a difference from the last value (DIF), or how often the last number occurs (DUP).

The jcamp library is not used: it misreads a value that follows a difference, and long repeats.
"""

import math
import re

_SQZ = {c: str(n) for n, c in zip(range(-9, 10), "ihgfedcba@ABCDEFGHI", strict=True)}
_DIF = {c: str(n) for n, c in zip(range(-9, 10), "rqponmlkj%JKLMNOPQR", strict=True)}
_DUP = {c: str(n) for n, c in enumerate("STUVWXYZs", 1)}
_DECIMAL = r"[+-]?(?:\d+\.?\d*|\.\d+)"
_PLAIN = re.compile(rf"{_DECIMAL}(?:[Ee][+-]?\d+)?|[^\s,;]")
_COMPRESSED = re.compile(rf"{_DECIMAL}(?:[Ee][+-]\d+)?|[^\s,;]\d*\.?\d*")
# "1E5" is two numbers in a compressed table, which has other letters, or lines without spaces.
_SIGN_OF_COMPRESSION = re.compile(r"[@%A-DF-Za-df-s]|^ *[\d.Ee]+[Ee]\d+ *$", re.MULTILINE)


def plain_numbers(text: str) -> list[float]:
    """Numbers without compression. A question mark is a missing value."""
    return [_number(token) for token in _PLAIN.findall(text)]


def ordinates(table: str, points: int) -> list[float]:
    """The y values of an (X++(Y..Y)) table, in which each line starts with an x."""
    token_pattern = _COMPRESSED if _SIGN_OF_COMPRESSION.search(table) else _PLAIN
    values: list[float] = []
    difference = None
    for line in table.splitlines():
        if not (numbers := token_pattern.findall(line)[1:]):
            continue
        # A line that ends in a difference has its last value repeated by the next, as a check.
        check = len(values) if difference is not None else None
        for token in numbers:
            letter, digits = token[0], token[1:]
            if letter in _DUP:
                repeats = int(_DUP[letter] + digits) - 1
                if len(values) + repeats > points + 1:
                    raise ValueError(f"it has more than the {points} points that it declares")
                for _ in range(repeats):
                    values.append(values[-1] + (difference or 0))
            elif letter in _DIF:
                difference = float(_DIF[letter] + digits)
                values.append(values[-1] + difference)
            else:
                difference = None
                values.append(_number(_SQZ.get(letter, letter) + digits))
        if check and numbers == ["@"]:  # Some programs close a table with a check of zero.
            values.pop()
        elif check and not math.isclose(values[check - 1], values.pop(check), abs_tol=1e-6):
            raise ValueError(f"the check value of the line {line.strip()[:20]!r} is wrong")
    return values


def _number(token: str) -> float:
    return math.nan if token == "?" else float(token)
