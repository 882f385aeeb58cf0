"""Nearest neighbours in about linear time: they are sought only within parts of the data."""

import numpy as np

from automl_ts.arrays import Floats, Ints

LARGEST_PART = 512


def parts(view: Floats, random: np.random.Generator) -> list[Ints]:
    """The rows, halved again and again along a direction in which they spread widely."""
    done: list[Ints] = []
    waiting: list[Ints] = [np.arange(len(view))]
    while waiting:
        rows = waiting.pop()
        if len(rows) <= LARGEST_PART:
            done.append(rows)
            continue
        sample = view[random.choice(rows, 64)]
        direction = random.normal(size=len(sample)) @ (sample - sample.mean(axis=0))
        waiting += np.array_split(rows[np.argsort(view[rows] @ direction.astype(view.dtype))], 2)
    return done


def nearest(view: Floats, some_parts: list[Ints], count: int) -> tuple[Ints, Floats]:
    """(cases, count) each: the nearest cases in a case's part, and their distances, rising.

    Cases are numbered by their places in the parts, laid end to end.
    """
    neighbours, squares, first = [], [], 0
    for rows in some_parts:
        part = view[rows] - view[rows].mean(axis=0, dtype=float)
        norms = np.einsum("ij,ij->i", part, part)
        table = norms[:, None] + norms - 2 * part @ part.T
        np.fill_diagonal(table, np.inf)
        near = np.argpartition(table, count - 1)[:, :count]
        near = np.take_along_axis(near, np.take_along_axis(table, near, 1).argsort(), 1)
        neighbours.append(first + near)
        squares.append(np.take_along_axis(table, near, 1))
        first += len(rows)
    return np.vstack(neighbours), np.sqrt(np.maximum(np.vstack(squares), 0))
