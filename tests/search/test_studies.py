"""Studies that the user drives through `Objective`, or hands to the engine."""

import pickle
from collections import Counter

import numpy as np
import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState
from sklearn.model_selection import KFold

from automl_ts import AutoClassifier, AutoRegressor, NoticeWarning, Objective, Space, UserError
from automl_ts.errors import ConcernWarning
from automl_ts.plugin import Choice, Effort, Float, Int, Spec, hookimpl
from automl_ts.plugin.bases import FeatureClassifier
from automl_ts.report.runs import report
from automl_ts.run.concerns import concerns
from tests.curves import bumps, mixtures

X, Y = bumps(cases=50)
FITS = []


class Doubter(FeatureClassifier):
    """It is right on these data, so its Brier score is 2 × doubt²."""

    def __init__(self, doubt=0.25, ratio=4, epochs=100):
        self.doubt = doubt
        self.ratio = ratio
        self.epochs = epochs

    def learn(self, X, y, context):
        FITS.append((self.doubt, self.epochs))
        if self.doubt > 0.5:
            raise RuntimeError("out of order")
        self.means_ = np.stack([X[y == code].mean(axis=0) for code in (0, 1)])

    def probabilities(self, X):
        nearest = np.linalg.norm(X[:, None] - self.means_, axis=2).argmin(axis=1)
        return np.where(np.eye(2)[nearest], 1 - self.doubt, self.doubt)


DOUBTER = Spec(
    "doubter",
    "classifier",
    "",
    Doubter,
    space={"doubt": Float(0.2, 0.45), "ratio": Choice([16, 2, 4])},
    params={"epochs": 100},
    effort=Effort("epochs", 10),
    cost=lambda shape, params: 1e-3 * params["epochs"],
)


def space_with(**params):
    params = {"prepare.normalise": "channels"} | {f"doubter.{k}": v for k, v in params.items()}
    stages = {"decomposer": [None], "extractor": "flatten", "ranker": [None], "head": "doubter"}
    return Space(**stages, params=params, plugins=[DOUBTER])


SPACE = space_with()


@pytest.fixture(autouse=True)
def _forget_fits():
    FITS.clear()
    optuna.logging.set_verbosity(optuna.logging.WARNING)


def auto(trials, space=SPACE, **options):
    return AutoClassifier(trials=trials, space=space, in_process=True, n_jobs=1, **options)


def random_study(**options):
    options.setdefault("pruner", optuna.pruners.NopPruner())
    return optuna.create_study(sampler=optuna.samplers.RandomSampler(0), **options)


def stored(folder):
    return optuna.load_study(study_name=None, storage=f"sqlite:///{folder}/study.db")


def doubts(study):
    return [trial.params.get("doubter.doubt") for trial in study.trials]


def test_an_objective_returns_the_held_out_loss_and_records_the_recipe():
    study = random_study()
    study.optimize(Objective(X, Y, space=SPACE), n_trials=4, n_jobs=2)
    for trial in study.trials:
        doubt = trial.params["doubter.doubt"]
        assert trial.value == pytest.approx(2 * doubt**2, rel=1e-4)
        assert f"doubter(doubt={doubt}" in trial.user_attrs["recipe"]
        assert trial.user_attrs["score"] == 1


def test_an_objective_serves_ask_and_tell_and_several_values_after_pickling():
    values = ["variables", "loss", "latency", "size"]
    objective = pickle.loads(pickle.dumps(Objective(X, Y, space=Space(head="svm"), values=values)))
    study = optuna.create_study(directions=["minimize"] * 4)
    for text in ("flatten → anova(keep=3) → svm", "flatten → svm"):
        study.enqueue_trial(Space(head="svm").params(text))
        study.tell(trial := study.ask(), objective(trial))
    small, whole = (dict(zip(values, trial.values, strict=True)) for trial in study.trials)
    assert (small["variables"], whole["variables"]) == (3, X.shape[-1])
    assert small["size"] < whole["size"]
    assert 0 < small["latency"] < 5


@pytest.mark.parametrize("options", [{"direction": "maximize"}, {"directions": ["minimize"] * 2}])
def test_a_study_with_other_directions_is_refused(options):
    with pytest.raises(UserError, match=r"directions=\['minimize'\]"):
        optuna.create_study(**options).optimize(Objective(X, Y, space=SPACE), n_trials=1)
    with pytest.raises(UserError, match=r"directions=\['minimize'\]"):
        auto(1, study=optuna.create_study(**options)).fit(X, Y)
    assert not FITS


def test_a_failure_is_pruned_with_its_cause_and_the_study_goes_on():
    study = random_study()
    study.enqueue_trial({"doubter.doubt": 0.9})
    with pytest.warns(NoticeWarning, match="out of order"):
        study.optimize(Objective(X, Y, space=SPACE), n_trials=2)
    assert [trial.state for trial in study.trials] == [TrialState.PRUNED, TrialState.COMPLETE]
    assert study.trials[0].user_attrs["outcome"] == "failed"


@pytest.mark.parametrize("driver", ["objective", "engine"])
def test_the_users_pruner_ends_poor_trials_after_one_fold(driver):
    study = random_study(pruner=optuna.pruners.ThresholdPruner(upper=2 * 0.35**2))
    if driver == "engine":
        auto(10, study=study, portfolio=False).fit(X, Y)
    else:
        study.optimize(Objective(X, Y, space=SPACE), n_trials=10)
    fits = Counter(doubt for doubt, _ in FITS)
    assert {trial.state for trial in study.trials} == {TrialState.PRUNED, TrialState.COMPLETE}
    for trial, doubt in zip(study.trials, doubts(study), strict=True):
        assert (trial.state == TrialState.PRUNED) == (doubt > 0.35) == (fits[doubt] == 1)
        assert trial.intermediate_values[1] == pytest.approx(2 * doubt**2, rel=1e-4)


@pytest.mark.parametrize("values", [["loss"], ["loss", "size"]])
def test_a_study_becomes_an_ensemble_with_a_report_without_repeating_a_trial(values, tmp_path):
    url = f"sqlite:///{tmp_path}/mine.db"
    study = random_study(storage=url, directions=["minimize"] * len(values))
    study.optimize(Objective(X, Y, space=SPACE, values=values), n_trials=8)
    FITS.clear()
    again = optuna.load_study(study_name=None, storage=url)
    fitted = auto(8, study=again).fit(X, Y)
    assert sorted(doubt for doubt, _ in FITS) == sorted(doubts(study))[: len(fitted.model_.members)]
    assert len(fitted.model_.members) > 1
    assert fitted.estimate_.value == 1
    auto(9, study=again, out=tmp_path / "run").fit(X, Y)
    assert len(again.trials[8].values) == len(values)
    (tmp_path / "mine.db").write_bytes(b"")
    assert len(report(tmp_path / "run", [DOUBTER]).trials) == 9


@pytest.mark.filterwarnings("ignore")
def test_an_objective_leaves_out_the_cases_that_the_engine_does():
    spectra, amounts = mixtures(cases=60)[:2]
    amounts[7] *= 1000
    space, study = Space(extractor="region", ranker=[None], head="pls"), random_study()
    study.optimize(Objective(spectra, amounts, space=space), n_trials=2)
    fitted = AutoRegressor(trials=2, space=space, study=study, in_process=True).fit(
        spectra, amounts
    )
    assert (len(study.trials), len(fitted.result_.problem.y)) == (2, 59)


def test_trials_on_other_data_are_never_members():
    study = random_study()
    study.optimize(Objective(X[::-1], Y[::-1], space=SPACE), n_trials=2)
    with pytest.warns(NoticeWarning, match="2 of the study's trials cannot be part"):
        fitted = auto(1, study=study).fit(X, Y)
    assert fitted.leaderboard_.trial.tolist() == [2]


def test_a_study_of_another_space_is_refused_with_two_remedies_that_work():
    study, narrow = random_study(), space_with(doubt=FloatDistribution(0.1, 0.15))
    study.optimize(Objective(X, Y, space=SPACE), n_trials=2)
    with pytest.raises(UserError, match=r"doubter\(doubt=.+ outside the space.+more than 2 trials"):
        auto(2, narrow, study=study).fit(X, Y)
    assert len(auto(2, SPACE, study=study).fit(X, Y).model_.members) == 2
    (recipe,) = auto(3, narrow, study=study).fit(X, Y).model_.weights
    assert recipe.head.params["doubt"] <= 0.15


def test_a_recipe_that_a_study_repeats_has_its_weight_once_in_the_leaderboard():
    study = random_study()
    for doubt in (0.2, 0.2, 0.3):
        study.enqueue_trial({"doubter.doubt": doubt})
    study.optimize(Objective(X, Y, space=SPACE), n_trials=3)
    assert auto(3, study=study).fit(X, Y).leaderboard_.weight.sum() == pytest.approx(1)


def test_a_copy_of_only_the_best_trials_is_a_concern_but_a_whole_copy_is_not(tmp_path):
    study, whole, best = random_study(), random_study(), random_study()
    for doubt in (0.4, 0.3, 0.35, 0.2, 0.45):
        study.enqueue_trial({"doubter.doubt": doubt})
    study.optimize(Objective(X, Y, space=SPACE), n_trials=5)
    whole.add_trials(sorted(study.trials, key=lambda trial: trial.value))
    assert not concerns(auto(5, study=whole).fit(X, Y).result_)
    best.add_trials(study.best_trials)
    with pytest.warns(ConcernWarning, match="copy that lacks at least 3 trials"):
        auto(1, study=best, out=tmp_path).fit(X, Y)
    assert "lacks at least 3 trials" in concerns(report(tmp_path, [DOUBTER]))[0]


class Guesser(FeatureClassifier):
    """It answers at random, in a way that its `luck` fixes."""

    def __init__(self, luck=0):
        self.luck = luck

    def learn(self, X, y, context):
        self.is_fitted_ = True

    def probabilities(self, X):
        return np.eye(2)[np.random.default_rng(self.luck).integers(2, size=len(X))] * 0.8 + 0.1


def test_a_recipe_that_was_picked_from_a_study_is_not_credited_with_its_luck():
    guesser = Spec("guesser", "classifier", "", Guesser, space={"luck": Int(0, 10**6)})
    space = Space(
        decomposer=[None], extractor="flatten", ranker=[None], head="guesser", plugins=[guesser]
    )
    study, folds = random_study(), list(KFold(2, shuffle=True, random_state=0).split(X))
    study.optimize(Objective(X, Y, space=space, cv=folds), n_trials=60)
    best = study.best_trial.user_attrs
    options = {"study": study, "cv": folds, "plugins": [guesser], "in_process": True}
    picked = AutoClassifier(recipe=best["recipe"], **options).fit(X, Y)
    assert len(picked.result_.trials) == 60
    assert best["score"] > 0.62
    assert picked.estimate_.value < 0.55


def test_the_engine_obeys_the_users_sampler_and_queue_in_the_users_own_study():
    study, twin = random_study(), random_study()
    for each in (study, twin):
        each.enqueue_trial(SPACE.params("flatten → doubter(doubt=0.1)"))
    twin.optimize(Objective(X, Y, space=SPACE), n_trials=4)
    fitted = auto(4, study=study, portfolio=False).fit(X, Y)
    assert fitted.study_ is study
    assert [(t.params, t.value) for t in study.trials] == [(t.params, t.value) for t in twin.trials]
    assert fitted.leaderboard_.source.tolist() == ["queued", "search", "search", "search"]
    assert "stop" not in vars(study)


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_the_users_exhaustive_sampler_ends_the_search():
    space = space_with(doubt=CategoricalDistribution([0.2, 0.3]))
    study = optuna.create_study(sampler=optuna.samplers.BruteForceSampler(seed=0))
    fitted = auto(50, space, study=study).fit(X, Y)
    assert (len(study.trials), fitted.result_.stopped) == (6, "its study was stopped")


def test_a_callback_hears_each_trial_and_can_stop_the_search():
    heard = []
    callbacks = [lambda study, trial: heard.append(trial.value), optuna.study.MaxTrialsCallback(3)]
    fitted = auto(20, callbacks=callbacks).fit(X, Y)
    assert heard == [trial.loss for trial in fitted.result_.trials]
    assert (len(heard), fitted.result_.stopped) == (3, "its study was stopped")


def test_a_running_trial_is_in_the_database_and_an_error_leaves_none_running(tmp_path, monkeypatch):
    seen = []

    def learn(*_):
        seen.extend((t.state, t.user_attrs["recipe"]) for t in stored(tmp_path).trials)
        raise KeyboardInterrupt

    monkeypatch.setattr(Doubter, "learn", learn)
    with pytest.raises(KeyboardInterrupt):
        auto(1, out=tmp_path).fit(X, Y)
    assert seen == [(TrialState.RUNNING, "flatten → doubter")]
    assert [trial.state for trial in stored(tmp_path).trials] == [TrialState.FAIL]


def test_whatever_others_add_to_a_runs_study_it_resumes_and_reports(tmp_path):
    fitted = auto(2, out=tmp_path).fit(X, Y)
    study = fitted.study_
    study.optimize(lambda trial: trial.suggest_float("x", 0, 1), n_trials=1)
    study.ask()
    study.enqueue_trial({"classifier": "forest"})
    study.enqueue_trial({"doubter.doubt": 0.21})
    assert len(report(tmp_path, [DOUBTER]).trials) == 2
    with pytest.warns(NoticeWarning, match="enqueued trial 4 did not run.*forest"):
        fitted.set_params(trials=4).fit(X, Y)
    assert [trial.number for trial in fitted.result_.trials] == [0, 1, 5, 6]
    assert doubts(study)[5] == 0.21


def test_an_enqueued_trial_that_does_not_fit_the_budget_stays_in_the_queue():
    study = random_study()
    for epochs in (100, 10**6):
        study.enqueue_trial({"doubter.epochs": epochs})
    with pytest.warns(NoticeWarning, match="trial 1 did not run, since it did not fit the budget"):
        auto(2, budget=600, study=study).fit(X, Y)
    assert {epochs for _, epochs in FITS} == {100}
    (waiting,) = study.get_trials(states=[TrialState.WAITING])
    assert waiting.system_attrs["fixed_params"] == {"doubter.epochs": 10**6}


def test_two_runs_share_the_trials_of_one_storage_and_never_show_its_address(tmp_path):
    options = {"storage": f"sqlite:///{tmp_path}/secret.db", "study_name": "shared"}
    first = auto(3, out=tmp_path / "first", **options).fit(X, Y)
    second = auto(5, out=tmp_path / "second", **options).fit(X, Y)
    assert doubts(second.study_)[:3] == doubts(stored(tmp_path / "first"))
    assert len(first.study_.trials) == 5
    for name in ("summary.json", "run.json", "report.html"):
        assert "secret" not in (tmp_path / "second" / name).read_text("utf-8")
    with pytest.raises(UserError, match="holds trials that the study"):
        auto(5, out=tmp_path / "first", study=random_study()).fit(X, Y)


def test_a_run_goes_on_with_its_own_study_as_the_users(tmp_path):
    first = auto(2, out=tmp_path).fit(X, Y)
    assert len(auto(3, out=tmp_path, study=stored(tmp_path)).fit(X, Y).result_.trials) == 3
    assert len(first.study_.trials) == 3


@pytest.mark.parametrize("storage", ["nonsense", "sqlite:////no/such/folder/x.db"])
def test_a_storage_that_cannot_be_used_is_refused(storage):
    with pytest.raises(UserError, match="Cannot use the storage"):
        auto(1, storage=storage).fit(X, Y)


def test_a_resumed_search_goes_on_as_an_unbroken_one(tmp_path):
    auto(11, out=tmp_path).fit(X, Y)
    assert doubts(auto(14, out=tmp_path).fit(X, Y).study_) == doubts(auto(14).fit(X, Y).study_)


def test_tpe_starts_from_the_portfolios_trials_and_explores_near_the_best():
    class Portfolio:
        @hookimpl
        def automl_ts_portfolio(self):
            return [f"flatten → doubter(doubt={0.2 + step / 80})" for step in range(20)]

    trials = auto(32, plugins=[Portfolio()]).fit(X, Y).result_.trials
    sampled = [trial.params["doubter.doubt"] for trial in trials if trial.source == "search"]
    assert len(sampled) >= 10
    assert np.median(sampled) < 0.26  # Random draws would have a median of 0.325.


@pytest.mark.parametrize("sampler", ["random", "grid", "gp"])
def test_every_named_sampler_works(sampler, tmp_path):
    (tmp_path / "s.toml").write_text(f'[search]\nsampler = "{sampler}"\nprune = true\n')
    space = space_with(doubt=CategoricalDistribution([0.2, 0.22, 0.25, 0.3, 0.35, 0.4]))
    result = (
        auto(30 if sampler == "grid" else 12, space, study=tmp_path / "s.toml").fit(X, Y).result_
    )
    points = {(t.params["doubter.doubt"], t.params["doubter.ratio"]) for t in result.trials}
    assert len(points) == 18 if sampler == "grid" else len(points) > 10
    assert {trial.outcome for trial in result.trials} == {"complete", "pruned"}


def test_a_grid_of_real_numbers_is_refused(tmp_path):
    (tmp_path / "s.toml").write_text('[search]\nsampler = "grid"\n')
    with pytest.raises(UserError, match="cannot go through the real numbers"):
        auto(1, space_with(doubt=FloatDistribution(0, 0.4)), study=tmp_path / "s.toml").fit(X, Y)


def test_a_named_recipe_is_the_model_even_beside_a_better_earlier_one(tmp_path):
    auto(3, out=tmp_path).fit(X, Y)
    text = "flatten → doubter(doubt=0.49)"
    fitted = auto(None, None, recipe=text, plugins=[DOUBTER], out=tmp_path).fit(X, Y)
    assert [str(recipe) for recipe in fitted.model_.weights] == [text]
    assert (len(fitted.result_.trials), fitted.estimate_.value) == (4, 1)
    assert len(auto(4, out=tmp_path).fit(X, Y).model_.members) > 1


def test_a_named_recipe_is_never_shrunk_and_its_overrun_is_announced():
    named = auto(None, None, budget=5, recipe="flatten → doubter(epochs=50000)", plugins=[DOUBTER])
    with pytest.warns(NoticeWarning, match="did not fit the budget, but is fitted in full"):
        named.fit(X, Y)
    assert {epochs for _, epochs in FITS} == {50000}


def test_a_named_recipe_that_cannot_run_is_refused_or_named(tmp_path):
    with pytest.raises(UserError, match="conflicts with the other options"):
        auto(1, None, recipe="flatten → svm", exclude="svm").fit(X, Y)
    with pytest.raises(UserError, match="which svm does not serve"):
        AutoRegressor(recipe="flatten → svm", in_process=True).fit(X, np.linspace(0, 1, len(X)))
    (tmp_path / "s.toml").write_text('[search]\nstart = ["flatten → svm", "flatten → ridge"]\n')
    with pytest.warns(NoticeWarning, match="ended before flatten → ridge"):
        auto(1, None, study=tmp_path / "s.toml").fit(X, Y)


def test_an_objective_keeps_every_case_that_the_users_folds_number():
    X, y = mixtures(60)
    y[3] *= 10
    folds = [(np.arange(30), np.arange(30, 60))]
    study = optuna.create_study()
    study.enqueue_trial(Space(task="regression").params("flatten → pls"))
    with pytest.warns(NoticeWarning, match="worth checking"):
        study.optimize(Objective(X, y, cv=folds), n_trials=1)
    assert study.trials[0].state == TrialState.COMPLETE


def test_an_objective_refuses_several_targets():
    X, y = mixtures()
    with pytest.raises(UserError, match="one target"):
        Objective(X, np.column_stack([y, y**2]))
