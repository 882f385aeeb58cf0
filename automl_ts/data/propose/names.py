"""Proposes patterns for the class and the group in paths or ids, where a part plainly repeats."""

import re
from collections import Counter
from collections.abc import Sequence
from string import digits

from automl_ts.data.files import match_fields
from automl_ts.data.vocabulary import GROUP, ID, LABEL, REPLICATE, SPLIT, TIME, is_metadata, says

_CODE = re.compile(r"([^\W\d_]*)[\W_]*\d+[a-z]?", re.IGNORECASE)
_LAST_CODE = re.compile(r"(?P<mark>[-_. ])(?P<code>[A-Za-z]+\d+)$")
_SEPARATORS = "_-. "
# A pattern has a star for each part of a name, and may have only so many.
_MOST_PARTS = 11


def name_patterns(names: Sequence[str], *, labelled: bool, whole: bool = False) -> list[str]:
    """Return the patterns that the names suggest. If there are several, they are rivals.

    Args:
        names: the distinct paths without their suffixes, or ids.
        labelled: whether the label is known to be elsewhere, so that only groups are sought.
        whole: whether a file may hold a whole class, so that its name need not repeat.
    """
    paths = [name.split("/") for name in names]
    depth = min(map(len, paths)) - 1
    levels = [[path[level] for path in paths] for level in range(depth)]
    stems = [path[-1] for path in paths]
    between = "**/" if depth and any(len(path) > depth + 1 for path in paths) else ""

    def written(folders: list[str], stem: str) -> str:
        return "".join(f"{folder}/" for folder in folders) + between + stem

    kinds = [_kind(values) for values in levels]
    worded = [place for place, kind in enumerate(kinds) if kind == "word"]
    in_names = [] if labelled else _stem_patterns(stems, whole)
    if labelled:
        places: list[int | None] = [None]
    elif worded:
        # A level within the class holds its samples, but one that crosses it could be the class.
        places = [worded[0], *(p for p in worded[1:] if _crosses(levels[p], levels[worded[0]]))]
    elif in_names:
        return [written(_folders(levels, kinds, None), stem) for stem in in_names]
    else:
        coded = [place for place, kind in enumerate(kinds) if kind in ("code", "subject")]
        places = [min(coded, key=lambda place: kinds[place] != "code", default=None)]
    found = []
    for place in places:
        folders = _folders(levels, kinds, place)
        found.append(written(folders, "*" if "{group}" in folders else _subject_in(stems)))
    # Folders such as "healthy_1" and "sick_1" may be the subjects of two classes.
    for place in [] if labelled else worded[:1]:
        for form in (f"{{label}}{mark}{{number}}" for mark in (*_SEPARATORS, "")):
            if _classes(form, sorted(set(levels[place]))):
                stars = ["*"] * place, ["*"] * (depth - place - 1)
                found.insert(0, written([*stars[0], f"{form}{{sample}}", *stars[1]], "*"))
                break
    # So could a part of the files' names that recurs in every folder.
    for stem in in_names if worded else []:
        if _crosses(labels_under(stem, stems) or [], levels[worded[0]]):
            found.append(written(_folders(levels, kinds, None), stem.replace("{group}", "*")))
    return [pattern for pattern in found if "{" in pattern]


def _kind(values: Sequence[str]) -> str:
    """Return what one part of the names is: a "word", a "subject", another "code", or "none"."""
    counts = Counter(values)
    if len(counts) < 2 or all(says(value, SPLIT) for value in counts):
        return "none"
    codes = [_CODE.fullmatch(value) for value in counts]
    if all(codes) and len(words := {code[1].lower() for code in codes if code}) == 1:
        word = words.pop()
        if says(word, GROUP[:1]) or word in ("s", "p", "u", "sub", "subj"):
            return "subject"
        return "word" if says(word, LABEL[:2]) else "code"
    if all(re.fullmatch(r"([A-Za-z]\d+)+|[\d\W_]+", value) for value in counts):
        return "code"
    return "word"


def _with_prefix(values: Sequence[str]) -> str:
    """Return the field for a level. In "ferro_5mM" and "ferro_10mM" the label is the amount."""
    amounts = [
        re.fullmatch(r"([^\d{}*]*)\d[\d.,]* ?([^\W\d_]{1,5}|%)", value) for value in set(values)
    ]
    forms = {match and match.groups() for match in amounts}
    return (
        f"{form[0]}{{label}}"
        if len(forms) == 1 < len(amounts) - 1 and (form := forms.pop())
        else "{label}"
    )


def _crosses(inner: Sequence[str], outer: Sequence[str]) -> bool:
    """Return whether the values of one part recur under several values of another."""
    return len(set(zip(inner, outer, strict=True))) >= 1.5 * len(set(inner))


def _folders(levels: list[list[str]], kinds: list[str], label: int | None) -> list[str]:
    """Return a field or a star for each level, with the label at the given place."""
    fields = ["*"] * len(levels)
    if label is not None:
        fields[label] = _with_prefix(levels[label])
    others = [place for place, kind in enumerate(kinds) if kind != "none" and place != label]
    if others:
        place = min(others, key=lambda place: kinds[place] != "subject")
        anew = kinds[place] == "code" and label is not None and label < place
        fields[place] = (
            "{sample}" if anew and _crosses(levels[place], levels[label or 0]) else "{group}"
        )
    return fields


def _fields(stems: Sequence[str]) -> tuple[str, list[list[str]]]:
    """Return the separator that splits all the names alike, and the values of each part."""
    for mark in _SEPARATORS:
        parts = [stem.split(mark) for stem in stems]
        if 1 < len(parts[0]) <= _MOST_PARTS and all(
            len(p) == len(parts[0]) and all(p) for p in parts
        ):
            return mark, [list(values) for values in zip(*parts, strict=True)]
    return "", []


def _repeats(values: Sequence[str]) -> bool:
    counts = Counter(values)
    alone = sum(size == 1 for size in counts.values())
    return 2 <= len(counts) <= len(values) / 2 and alone <= len(values) / 4


def _subject_in(stems: Sequence[str]) -> str:
    """Return a pattern for the part of the names that is a subject's code, or a star."""
    mark, parts = _fields(stems)
    for place, values in enumerate(parts):
        if _kind(values) == "subject" and _repeats(values):
            return mark.join("{group}" if p == place else "*" for p in range(len(parts)))
    return "*"


def last_code_as_group(pattern: str, names: Sequence[str]) -> str | None:
    """Return the pattern with a group for the codes that end the names, or None if none do.

    The codes must recur, and be a subject's or have letters that vary, as "f1" and "m2" do. Codes
    such as "rep1" and "rep2" only count.
    """
    ends = {name: end for name in names if (end := _LAST_CODE.search(name))}
    codes = [end["code"] for end in ends.values()]
    may_be = len({code.rstrip(digits).lower() for code in codes}) > 1 or _kind(codes) == "subject"
    if not (may_be and _repeats(codes) and ends.keys() == set(names) and pattern.endswith("*")):
        return None
    # The other fields must stay as they are. "*" stops at the first separator, "**" at the last.
    wanted = [{**(match_fields(pattern, n) or {}), "group": end["code"]} for n, end in ends.items()]
    forms = (pattern[:-1] + start + "{group}" for start in ("", "**" + ends[names[0]]["mark"]))
    return next((form for form in forms if [match_fields(form, n) for n in ends] == wanted), None)


def _stem_patterns(stems: Sequence[str], whole: bool) -> list[str]:
    """Return a pattern for each part of the files' names that could be their class."""
    mark, parts = _fields(stems)
    stars = _subject_in(stems).split(mark) if parts else []
    stars = stars if len(stars) == len(parts) else ["*"] * len(parts)
    found = []
    for place in (place for place, star in enumerate(stars) if star == "*"):
        # In "oak1_b" and "oak_1_b", the class is "oak", and its first sample was scanned again.
        before, after = stars[:place], stars[place + 1 :]
        numbered = ["{label}{number}{sample}" if after else "{label}{number}", *after]
        plain = ["{label}", *after]
        if len(after) > 1 and "{group}" not in stars and _kind(parts[place + 1]) == "code":
            pairs = [a + mark + b for a, b in zip(parts[place], parts[place + 1], strict=True)]
            plain[1] = "{sample}" if _repeats(pairs) else "*"
        forms = [mark.join([*before, *fields]) for fields in (plain, numbered)]
        classes = {form: _classes(form, stems) for form in forms}
        # Digits may be the class, as in "3_jackson_17", but only where they lead other words.
        leads = place == 0 and len(parts) > 2 and all(v.isdigit() and len(v) < 3 for v in parts[0])
        if classes[forms[1]] and (
            classes[forms[1]] < len(set(parts[place])) or not classes[forms[0]]
        ):
            found.append(forms[1])
        elif classes[forms[0]] or (leads and _repeats(parts[0])):
            found.append(forms[0])
    # A class of several words, or of any that a number follows.
    ends = [f"{{label}}{mark}{{number}}*" for mark in (*_SEPARATORS, "")]
    joined = next((form for form in ends if _classes(form, stems)), None)
    if joined and len(found) != 1 and "{group}" not in stars:
        splits = {_split(labels_under(form, stems) or []) for form in found}
        return (
            [joined] if splits <= {_split(labels_under(joined, stems) or [])} else [*found, joined]
        )
    # A whole name may be the class, if it recurs in other folders or its file holds many cases.
    is_own = whole and _kind(stems) == "word" and len(set(stems)) == len(stems)
    is_plain = all(says(s.rstrip(digits), LABEL) or not re.search(r"\d", s) for s in set(stems))
    recurs = is_plain and _classes("{label}", stems)
    return found or (["{label}"] if is_own or recurs else [])


def _classes(pattern: str, stems: Sequence[str]) -> int:
    """Return how many classes a pattern finds, or 0 unless they are words that plainly repeat."""
    labels = labels_under(pattern, stems)
    if labels is None or not _repeats(labels) or _kind(labels) != "word":
        return 0
    return 0 if all(says(label, ID, REPLICATE, TIME) for label in set(labels)) else len(set(labels))


def _split(labels: Sequence[str]) -> tuple[int, ...]:
    """Return which names share a label, whatever it is called."""
    numbers: dict[str, int] = {}
    return tuple(numbers.setdefault(label, len(numbers)) for label in labels)


def labels_under(pattern: str, names: Sequence[str]) -> list[str] | None:
    """Return the label that a pattern finds in each name, or None if one does not match."""
    fields = [match_fields(pattern, name) for name in names]
    labels = [found["label"] for found in fields if found and "label" in found]
    return labels if len(labels) == len(names) else None


def are_doubtful_codes(labels: Sequence[str], repeating_parts: int) -> bool:
    """Return whether labels such as "trial_1" or "07" may only number the sessions.

    They may if they are named so, or if besides them and a counter some other part of the paths
    repeats.
    """
    if (kind := _kind(labels)) != "code":
        return kind == "subject"
    return repeating_parts > 2 or is_metadata(labels[0].rstrip(digits))


def loose_patterns(names: Sequence[str]) -> list[str]:
    """Return patterns under which any part of the names repeats, to offer as answers."""
    marks = [mark for mark in "_-. %#(" if all(mark in name for name in names)]
    forms = ["*/" * level + "{label}/**" for level in range(min(name.count("/") for name in names))]
    forms += [f"{{label}}{mark}*" for mark in marks]
    forms += [f"*{before}{{label}}{after}*" for before in marks for after in marks]
    forms += ["{label}", *(f"*{mark}{{label}}" for mark in marks)]
    mark, parts = _fields([name.rpartition("/")[2] for name in names])
    for place in range(len(parts)):
        forms.append(mark.join("{label}" if p == place else "*" for p in range(len(parts))))
    found: dict[tuple[int, ...], str] = {}
    for form in forms:
        if (labels := labels_under(form, names)) and _repeats(labels):
            found.setdefault(_split(labels), form)
    return list(found.values())
