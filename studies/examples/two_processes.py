"""Runs one study in two processes. Give a storage's URL, such as postgresql://host/database."""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import optuna

from automl_ts import Objective, Space, read


def work(storage: str) -> None:
    data = read("spectra.csv", label="variety", ignore=["replicate", "caffeine"])
    space = Space(decomposer="chemometric", extractor="flatten", ranker=[None], head="svm")
    study = optuna.load_study(study_name="coffee", storage=storage)
    study.optimize(Objective(data, space=space), n_trials=10)


if __name__ == "__main__":
    storage = sys.argv[1] if len(sys.argv) > 1 else "sqlite:///coffee.db"
    study = optuna.create_study(study_name="coffee", storage=storage, load_if_exists=True)
    with ProcessPoolExecutor(2, get_context("spawn")) as processes:
        list(processes.map(work, [storage, storage]))
    print(len(study.trials), "trials. Best recipe:", study.best_trial.user_attrs["recipe"])
