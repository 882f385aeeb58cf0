"""Logs, from the fit to the answers."""

import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from automl_ts import AutoClassifier, AutoRegressor, UserError, load, read
from automl_ts.launch import fit
from automl_ts.report.runs import report
from automl_ts.run.concerns import concerns
from automl_ts.run.search_table import settings_for
from automl_ts.run.settings import Settings
from automl_ts.search.scope import Scope
from automl_ts.streams import sample as sampling
from automl_ts.streams.model import LogModel, LogSection
from automl_ts.streams.sample import sample_log
from tests.streams.logs import HERTZ, gaits, recordings

RECIPE = "spectrum → flatten → ridge"


def stream(frame):
    return read(frame, layout="stream")


def smoothing(model, reach):
    windowing = model.log.windowing.model_copy(update={"smoothing": reach})
    return LogModel.of(model, LogSection(windowing=windowing))


def fitted(frame, *recipes, out=None, **options):
    scope = Scope(start=recipes or (RECIPE,), portfolio=False, sample=False)
    settings = Settings(trials=len(scope.start), scope=scope, jobs=1, in_process=True, **options)
    return fit(stream(frame), settings, out=out)


@pytest.fixture(scope="module", autouse=True)
def few_windows():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sampling, "MOST_WINDOWS", 500)
        yield


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("run")


@pytest.fixture(scope="module")
def result(folder):
    short, long = (f"prepare(window={rows}) → {RECIPE}" for rows in (16, 32))
    return fitted(gaits(), short, long, out=folder)


@pytest.fixture(scope="module")
def model(result, folder):
    return load(folder)


def test_the_estimate_is_for_new_subjects_and_holds_for_them(result, model):
    assert result.problem.splits.scheme == "groups"
    tested = model.evaluate(gaits(seed=1)).accuracy
    assert tested > 0.9
    assert tested == pytest.approx(result.estimate.value, abs=0.04)


def test_the_search_compares_windows_on_the_same_rows():
    auto = AutoClassifier(trials=5, only="spectrum,flatten,ridge", in_process=True, n_jobs=1)
    trials = auto.fit(stream(gaits())).result_.trials[1:]  # The plainest recipe goes first.
    assert [trial.recipe.prepare.window for trial in trials] == [None, 64, 32, 8]
    assert len({trial.outputs.shape for trial in trials}) == 1
    assert min(trials, key=lambda trial: trial.rank).recipe.prepare.window in (32, 64)
    assert auto.score(gaits(seed=1)) > 0.9


def test_segments_tile_the_log_in_its_own_times(model):
    log = gaits(subjects=2, seed=1).assign(time=lambda frame: frame.time + 100)
    segments, rows = (pd.DataFrame(model.predict_table(log, by=by)) for by in (None, "row"))
    assert list(segments)[:-3] == [
        "id",
        "start",
        "end",
        "prediction",
        "p_run",
        "p_stroll",
        "p_walk",
    ]
    assert rows.time.tolist() == log.time.tolist()
    inside = [
        rows[(rows.id == segment.id) & rows.time.between(segment.start, segment.end)]
        for segment in segments.itertuples()
    ]
    assert pd.concat(inside).index.tolist() == rows.index.tolist()
    assert [set(part.prediction) for part in inside] == [{name} for name in segments.prediction]
    assert_allclose([part.p_run.mean() for part in inside], segments.p_run, atol=1e-6)


def test_a_given_window_and_step_are_those_of_the_answers():
    model = fitted(gaits(), window="0.5s", step=10).model
    windows = pd.DataFrame(model.predict_table(gaits(subjects=1), by="window"))[2:-2]
    assert_allclose(windows.end - windows.start, 0.48)
    assert_allclose(np.diff(windows.start), 0.2)


@pytest.mark.parametrize(("unit", "time"), [("s", " (0.36 s)"), ("", "")])
def test_the_delay_is_given_in_rows_and_in_any_known_time(model, unit, time):
    assert model.log.time_unit == "in 'time'"
    windowing = model.log.windowing.model_copy(update={"smoothing": 0, "step": 4})
    model = LogModel.of(model, LogSection(windowing=windowing, time_unit=unit))
    assert model.windowing_in_words().endswith(f"a delay of at most 18 rows{time}.")
    assert f"Delay      18 rows{time}, centred" in str(model.describe())


def test_evaluate_counts_labelled_rows_and_events(model):
    log = gaits(subjects=1, seed=1)
    log.loc[:49, "label"] = None
    log.loc[300:302, "label"] = "fall"
    scores = model.evaluate(log)
    assert scores.cases == len(log) - 50
    assert scores.accuracy == pytest.approx(np.mean((model.predict(log) == log.label)[50:]))
    assert scores.events["fall"] == {"found": 0, "missed": 1, "invented": 0}
    assert sum(counts["found"] for counts in scores.events.values()) >= 7


@pytest.mark.parametrize("ascending", [True, False], ids=["interleaved", "newest first"])
def test_answers_by_row_are_in_the_order_given(model, ascending):
    log = gaits(subjects=2, bouts=3, seed=1).sort_values("time", ascending=ascending)
    assert np.mean(model.predict(log) == log.label) > 0.9
    rows = model.predict_table(log, by="row")
    assert (rows["id"], rows["time"]) == (log.subject.tolist(), log.time.tolist())


def test_nothing_crosses_a_break_in_time(model):
    first, second = gaits(subjects=1, seed=1), gaits(subjects=1, seed=2)
    joined = pd.concat([first, second.assign(subject=first.subject[0], time=second.time + 500)])
    apart = np.vstack([model.predict_proba(first), model.predict_proba(second)])
    assert_allclose(model.predict_proba(joined), apart, atol=1e-5)


def test_a_log_at_another_rate_is_read_at_the_training_rate(model):
    log = gaits(subjects=1, seed=1)
    twice = log.loc[log.index.repeat(2)].assign(time=np.arange(2 * len(log)) / 100)
    assert model.evaluate(twice).accuracy > 0.9
    with pytest.raises(UserError, match="same unit"):
        model.predict(log.assign(time=1000 * log.time))


def test_a_live_feed_follows_a_clock_of_whole_seconds_past_midnight(model):
    log = gaits(subjects=1, bouts=3, seed=1)
    log["time"] = pd.to_datetime(86398 + log.time // 1, unit="s").dt.strftime("%H:%M:%S")
    feed, cuts = model.feed(), [0, 1, 49, 75, 100, 160, len(log)]
    parts = [feed.push(log[start:end]) for start, end in pairwise(cuts)]
    live = pd.concat([*parts, feed.close()])
    assert_allclose(live.filter(like="p_"), model.predict_proba(log), atol=1e-5)


def test_a_live_feed_takes_bare_rows(model):
    rows, feed = gaits(subjects=1, bouts=3, seed=1)[["acc", "temp"]].to_numpy()[:60], model.feed()
    live = pd.concat([*(feed.push(row[None]) for row in rows), feed.push(rows[:0]), feed.close()])
    assert live.time.tolist() == list(range(60))
    assert_allclose(live.filter(like="p_"), model.predict_proba(rows), atol=1e-5)


def test_a_dead_sensor_is_named_with_its_time(model, notices):
    log = gaits(subjects=1, seed=1)
    log.loc[200:299, "acc"] = 0.0
    model.predict(log)
    model.feed().push(log)
    of_log, _ = (message for message in notices() if "a constant value in 'acc'" in message)
    assert "S10 at 4." in of_log


def test_smoothing_is_kept_only_where_it_helps():
    steady = fitted(gaits(rows=400, bouts=3, noise=1.5), window=16)
    rough = smoothing(steady.model, 0)
    new = gaits(rows=400, bouts=6, noise=1.5, seed=1)
    assert steady.model.evaluate(new).accuracy > rough.evaluate(new).accuracy + 0.1
    assert steady.estimate.value > steady.trials[0].score + 0.1

    flicker = gaits(subjects=3, bouts=3)
    flicker["label"] = np.where(flicker.temp > 0, "warm", "cold")
    assert fitted(flicker, "flatten → ridge", window=4).windowing.smoothing == 0


def test_one_recording_per_class_is_fitted_with_a_concern():
    result = fitted(recordings(400, count=3))
    assert result.model.evaluate(recordings(100, seed=1)).accuracy > 0.95
    assert any("learnt the occasion" in sentence for sentence in concerns(result))


def test_a_drifting_log_with_arbitrary_labels_is_not_flattered():
    random = np.random.default_rng(0)
    log = pd.DataFrame(random.normal(size=(1500, 3)).cumsum(axis=0), columns=["x", "y", "z"])
    log["label"] = np.repeat(random.choice(["on", "off"], 25), 60)
    result = fitted(log, "flatten → extra_trees(trees=16)")
    assert result.problem.splits.scheme == "blocks"
    assert result.estimate.covers_chance


def test_scores_count_a_rare_class_by_its_rows():
    log = gaits(rows=800, bouts=3)
    log.loc[log.index % 1000 < 5, "label"] = "trip"
    problem = sample_log(stream(log))[0]
    is_trip = problem.data.labels == "trip"
    outputs = problem.task.targets(np.where(is_trip, 0, problem.y))
    assert is_trip.mean() > 0.03
    assert problem.scorer().score(outputs) == pytest.approx(np.mean(log.label != "trip"))


def test_the_run_is_resumed_and_reported_on(result, folder):
    again = report(folder)
    assert again.importance[0].channel == "acc"
    assert again.estimate == result.estimate
    page = (folder / "report.html").read_text()
    assert page.count("<figcaption>From S0") == 4
    assert json.loads((folder / "summary.json").read_text())["validation"]["units"] == 4

    recipes = [str(trial.recipe) for trial in result.trials]
    assert len(fitted(gaits(), *recipes, "flatten → ridge", out=folder).trials) == 3
    with pytest.raises(UserError, match="window"):
        fitted(gaits(), out=folder, window=20)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": "2.5"}, "number of rows"),
        ({"step": 0}, "number of rows"),
        ({"window": "1ms"}, "0.02 s apart"),
        ({"window": "5min"}, "does not fit"),
    ],
)
def test_a_bad_length_is_explained(options, message):
    with pytest.raises(UserError, match=message):
        fitted(gaits(), **options)


def test_a_duration_follows_the_unit_of_the_times_and_may_come_from_a_study_file(tmp_path):
    (tmp_path / "study.toml").write_text('[search]\nwindow = "0.5s"\nstep = 5\n')
    log = gaits().assign(time=lambda frame: 1000 * frame.time).rename(columns={"time": "time_ms"})
    settings = settings_for(tmp_path / "study.toml")
    _, sample = sample_log(stream(log), window=settings.window, step=settings.step)
    assert (sample.windows, sample.step) == ([25], 5)


def test_a_number_is_followed_along_a_log(tmp_path):
    def speeds(seed):
        log = gaits(seed=seed)
        log = log.assign(speed=log.label.map(HERTZ) + 0.1 * log.time).drop(columns="label")
        return read(log, layout="stream", label="speed")

    auto = AutoRegressor(
        trials=1, only="spectrum", window=32, causal=False, in_process=True, out=tmp_path
    )
    scores = auto.fit(speeds(0)).model_.evaluate(speeds(1))
    assert scores.r2 > 0.8
    assert scores.coverage > 0.9
    assert list(auto.model_.predict_table(speeds(1)))[1:5] == ["time", "prediction", "low", "high"]
    assert "Along time" in (tmp_path / "report.html").read_text()
    log = gaits(1).assign(speed=lambda frame: frame.time.astype(str).replace("0.0", "n.d."))
    assert_allclose(auto.predict(log), auto.predict(log.drop(columns="speed")))


def test_a_log_takes_a_scikit_learn_scorer():
    assert fitted(gaits(3, bouts=3), metric="matthews_corrcoef", window=32).estimate.value > 0.5


def machines(count, seed):
    """Each wears out, faster toward its end, and its label is the cycles that it has left."""
    random, parts = np.random.default_rng(seed), []
    for unit in range(count):
        left = np.arange(random.integers(120, 200))[::-1]
        heat = 2 * np.exp(-left / 60) + random.normal(0, 0.2, len(left))
        parts.append(
            pd.DataFrame({"unit": f"U{unit}", "cycle": left[::-1], "heat": heat, "left": left})
        )
    return pd.concat(parts, ignore_index=True)


def life_model(**options):
    log = read(
        machines(15, 0), id="unit", time="cycle", label="left", layout="stream", task="regression"
    )
    return AutoRegressor(trials=1, window=32, in_process=True, n_jobs=1, **options).fit(log)


def test_a_number_is_causal_so_its_estimate_holds_at_the_last_row_of_a_running_machine():
    auto, new = life_model(), machines(60, 1)
    running = new[new.left > 40]
    answers = auto.predict_frame(running)
    assert_allclose(answers.prediction, auto.predict(new)[running.index], atol=1e-3)
    last = answers.groupby("id").tail(1)
    assert np.sqrt(np.mean((last.prediction - 41) ** 2)) < auto.estimate_.high
    assert np.mean(last.status == "ok") > 0.9
    assert auto.model_.feed().delay == 0


def test_centred_windows_of_a_number_are_marked_where_they_run_past_the_last_row():
    answers = life_model(causal=False).predict_frame(machines(1, 1)[:100])
    assert "past its last row" in answers.reason.iloc[-1]
    assert not answers.reason[:80].str.contains("past").any()


def test_a_shorter_causal_window_keeps_the_latest_rows():
    log = gaits(subjects=3, bouts=3)
    log["label"] = np.where(log.temp > 0, "warm", "cold")
    result = fitted(log, "prepare(window=4) → flatten → ridge", window=32, step=1, causal=True)
    assert result.model.evaluate(log).accuracy > 0.85


def test_a_log_too_slow_for_what_the_model_relies_on_is_marked_and_both_rates_are_named(
    model, notices
):
    answers = model.predict_frame(gaits(subjects=1, seed=1)[::4], by="row")
    assert set(answers.reason) == {"too slow a sampling rate for this model"}
    assert any("12.5 Hz" in notice and "50 Hz" in notice for notice in notices())


@pytest.mark.parametrize("held", [2, 5])
def test_a_slower_sensor_whose_values_are_repeated_to_fill_the_rows_is_marked(model, held):
    log = gaits(subjects=1, seed=1)
    assert "repeated" not in " ".join(model.predict_table(log, by="row")["reason"])
    log["acc"] = log.acc[log.index // held * held].to_numpy()
    reasons = model.predict_frame(log, by="row").reason
    assert np.mean(reasons != "") > 0.95
    assert reasons.mode()[0] == "the repeated values of a slower sensor in 'acc'"


def test_a_slower_log_is_not_marked_for_a_model_that_reads_only_levels():
    log = gaits(subjects=3, bouts=6, rows=200)
    log["acc"] = log.label.map(HERTZ) + 0.1 * log.acc
    model = fitted(log.drop(columns="temp"), "flatten → ridge", window=16).model
    assert not any("too slow" in why for why in model.predict_table(log[::2], by="row")["reason"])


@pytest.mark.parametrize("name", ["covariates", "sample_weight"])
def test_what_windows_cannot_carry_is_refused_and_not_dropped(name):
    auto = AutoClassifier(trials=1, window=16, in_process=True)
    with pytest.raises(UserError, match="A log takes no"):
        auto.fit(read(recordings(100)), **{name: np.arange(1.0, 13)})


def test_a_target_that_only_wanders_along_with_the_sensors_does_not_beat_chance():
    walks = np.random.default_rng(2).normal(size=(1500, 4)).cumsum(axis=0)
    log = read(pd.DataFrame(walks, columns=[*"abcy"]), label="y", layout="stream")
    auto = AutoRegressor(recipe="flatten → ridge_regressor", window=8, in_process=True).fit(log)
    assert not auto.estimate_.beats_chance
