"""Stores every candidate's out-of-fold and test probabilities, and its cost, on every data set.

Only what the folder lacks is computed, so a stopped run resumes and a new candidate costs little.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from automl_ts import read
from automl_ts.data import Dataset
from automl_ts.experiment.study_file import read_study
from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.pipeline import Memo
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Branch, Prepare, Recipe
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.registry import Registry
from automl_ts.run.settings import Scope
from automl_ts.search.costs import Costs, WorkerState
from automl_ts.search.sampler import Sampler
from automl_ts.search.space import Space
from automl_ts.search.trial import Source
from studies.portfolio.evidence import Cost, Evidence, Record

CANDIDATES = Path(__file__).with_name("candidates.txt")
ATTEMPTS = 10  # Suggestions for each sampled trial, since many are repeats or too slow.
T = TypeVar("T")


def timed(work: Callable[[], T]) -> tuple[T, float]:
    start = time.process_time()
    return work(), time.process_time() - start


class Gatherer:
    """Adds to one data set's evidence.

    Args:
        limit: recipes that are declared to take more seconds than this are left out.
    """

    def __init__(
        self, problem: Problem, test: Dataset, catalog: Catalog, path: Path, limit: float
    ) -> None:
        self._problem, self._test, self._catalog = problem, test, catalog
        self._path, self._limit = path, limit
        self._scorer = problem.scorer()
        self._space = Space(catalog, Scope(), problem)
        self._fitter = Fitter(problem, catalog, cache_bytes=2**32)
        self._memo: Memo = {}
        self._branch_seconds: dict[str, float] = {}
        y_test = np.searchsorted(problem.data.classes, np.asarray(test.labels))
        self._evidence = Evidence.load(path) if path.exists() else Evidence(self._scorer.y, y_test)

    def add_candidates(self, recipes: Sequence[Recipe]) -> None:
        for recipe in filter(self._is_wanted, recipes):
            prepare = recipe.prepare
            if prepare == Prepare(copies=prepare.copies):
                prepare = replace(self._preparation, copies=prepare.copies)
            self._add(replace(self._record(replace(recipe, prepare=prepare)), recipe=recipe))

    def add_sampled(self, count: int, portfolio: Sequence[Recipe]) -> None:
        """Let Optuna go on from the portfolio, until the evidence holds `count` of its trials."""
        sampled = self._evidence.sampled
        seen = [*self._evidence.of(portfolio), *sampled]
        trials = [record.trial(number, self._scorer) for number, record in enumerate(seen)]
        sampler = Sampler(self._space, self._problem.seed, trials)
        for number in range(len(seen), len(seen) + count - len(sampled)):
            for attempt in range(ATTEMPTS):
                recipe, ticket = sampler.ask(number, attempt)
                if self._is_wanted(recipe):
                    record = self._add(self._record(recipe, "search"))
                    sampler.tell(ticket, record.trial(number, self._scorer))
                    break
                sampler.tell(ticket, None)

    @cached_property
    def _preparation(self) -> Prepare:
        """As in a search, the portfolio's first recipe decides how the cases are prepared."""
        # A fitter of its own, so that every branch is timed on a cold cache.
        fitter, first = Fitter(self._problem, self._catalog), Registry().portfolio[0]

        def loss(prepare: Prepare) -> float:
            return self._scorer.loss(fitter.validate(replace(first, prepare=prepare)).outputs)

        return min(self._space.preparations, key=loss)

    def _is_wanted(self, recipe: Recipe) -> bool:
        if recipe in self._evidence.records or not self._space.allows(recipe):
            return False
        warm = WorkerState(frozenset(recipe.names))
        return Costs(self._problem, self._catalog).validating(recipe, warm) <= self._limit

    def _record(self, recipe: Recipe, source: Source = "portfolio") -> Record:
        branches = dict(self._time(recipe, b) for b in recipe.branches if b.extractor)
        held_out, validating = timed(partial(self._fitter.validate, recipe))
        pipeline, refitting = timed(partial(self._fitter.fit, recipe))
        test = pipeline.outputs(self._test, self._problem.task, self._memo)
        cost = Cost(branches, validating, refitting)
        return Record(recipe, source, cost, held_out.outputs, test, held_out.perturbed)

    def _time(self, recipe: Recipe, branch: Branch) -> tuple[str, float]:
        """The branch's name, and the seconds that it took to enter the cache for every fold."""
        key, problem, fitter = f"{recipe.prepare} → {branch}", self._problem, self._fitter
        if key not in self._branch_seconds:
            branches, graph = fitter.compile(replace(recipe, branches=(branch,)))
            (nodes,) = graph.branches
            folds = (None, *range(len(problem.splits)))
            fits = (partial(branches.fit, nodes, fold) for fold in folds)
            self._branch_seconds[key] = sum(timed(fit)[1] for fit in fits)
        return key, self._branch_seconds[key]

    def _add(self, record: Record) -> Record:
        self._evidence.records[record.recipe] = record
        self._evidence.save(self._path)
        return record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", type=Path, nargs="+", help="study files that name the data sets")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True, help="the folder of evidence")
    parser.add_argument("--candidates", type=Path, default=CANDIDATES, help="a recipe a line")
    parser.add_argument("--limit", type=float, default=18, help="the most seconds for a trial")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    registry = Registry()
    lines = arguments.candidates.read_text("utf-8").splitlines()
    candidates = [registry.catalog.recipe(line) for line in lines if line and line[0] != "#"]
    for study in arguments.studies:
        folder = arguments.out / study.stem
        folder.mkdir(parents=True, exist_ok=True)
        for name, table in read_study(study).datasets.items():
            print(name, flush=True)
            train, test = (read(arguments.data / str(file)) for file in (table.train, table.test))
            problem, path = Problem.of(train, seed=arguments.seed), folder / f"{name}.npz"
            gatherer = Gatherer(problem, test, registry.catalog, path, arguments.limit)
            with threadpool_limits(1):
                gatherer.add_candidates([*registry.portfolio, *candidates])


if __name__ == "__main__":
    main()
