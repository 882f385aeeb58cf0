"""Searches the space of both wavelet papers, with a sampler and a pruner of your own."""

import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution

from automl_ts import AutoClassifier, Objective, Space, read

data = read("spectra.csv", label="variety", ignore=["replicate", "caffeine"])
params = {
    "lifting.lambda1": FloatDistribution(1e-3, 1, log=True),
    "lifting.lambda2": FloatDistribution(0, 1),
    "lifting.ratio": CategoricalDistribution([2, 4, 8]),
    "svm.kernel": CategoricalDistribution(["cauchy", "gaussian", "linear"]),
} | {"lifting.epochs": 5, "fcn.epochs": 5, "fcn.width": 0.125}
decomposer, ranker, head = ["lifting", "mcwt"], [None, "icomp_rfe"], ["svm", "fcn"]
space = Space(decomposer=decomposer, extractor="flatten", ranker=ranker, head=head, params=params)

sampler, pruner = optuna.samplers.TPESampler(seed=0), optuna.pruners.MedianPruner(3)
study = optuna.create_study(sampler=sampler, pruner=pruner)
study.enqueue_trial(space.params("mcwt → flatten → svm"))
study.optimize(Objective(data, space=space), n_trials=12)
print("Best recipe:", study.best_trial.user_attrs["recipe"])
auto = AutoClassifier(trials=len(study.trials), space=space, study=study).fit(data)
print(auto.estimate_ and auto.estimate_.verdict())
