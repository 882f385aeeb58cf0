"""Finds the recipes that no other beats in both error and the time to predict a case."""

import optuna

from automl_ts import Objective, Space, read

data = read("spectra.csv", label="variety", ignore=["replicate", "caffeine"])
space = Space(
    decomposer=[None, "chemometric", "dwt"],
    extractor=["flatten", "quantiles"],
    ranker=[None, "anova"],
    head=["ridge", "pls_da"],
)
sampler = optuna.samplers.NSGAIISampler(population_size=10, seed=0)
study = optuna.create_study(directions=["minimize", "minimize"], sampler=sampler)
study.optimize(Objective(data, space=space, values=["loss", "latency"]), n_trials=30)

for trial in sorted(study.best_trials, key=lambda trial: trial.values):
    loss, latency = trial.values
    print(f"loss {loss:.4f}, {1000 * latency:.2f} ms: {trial.user_attrs['recipe']}")
