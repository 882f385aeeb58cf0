import re
import shlex
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from automl_ts.data import Roles, as_dataset
from automl_ts.model import Scores
from automl_ts.report import recap
from automl_ts.report.page import render, render_card
from automl_ts.run.reporting import with_importance
from automl_ts.settings import Scope, Settings

MARKUP = '"><script>alert($x$)</script>'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.words = [], []
        self.feed(html)
        self.text = " ".join(self.words)
        self.names = {name for name, _ in self.tags}

    def handle_starttag(self, name, attributes):
        self.tags.append((name, dict(attributes)))

    def handle_data(self, data):
        self.words += data.split()

    def of_class(self, name):
        return [found for _, found in self.tags if name in found.get("class", "").split()]


@pytest.fixture(scope="module")
def result(planted, fit_recipes):
    return with_importance(fit_recipes(planted(), "dwt → flatten → anova(keep=4) → ridge"))


def test_the_page_leads_with_the_estimate_and_loads_nothing(result):
    page = Page(render(result))
    verdict, rest = page.text.split("What the model looks at")
    assert f"interval {result.estimate.low:.3f} to {result.estimate.high:.3f}" in verdict
    assert f"{result.importance[0].start:g} to {result.importance[0].end:g}" in rest
    assert "Discrete wavelet transform" in rest
    assert "4 kept coefficients" in rest
    assert not any({"src", "href"} & found.keys() for _, found in page.tags)


def test_a_band_is_shaded_where_the_axis_says(result):
    html, top = render(result), result.importance[0]
    ticks = {int(t): float(x) for x, t in re.findall(r'<text x="([\d.]+)" y="209">(\d+)<', html)}
    left, right = re.match(r"M([\d.]+),\d+H([\d.]+)", Page(html).of_class("shade")[0]["d"]).groups()
    expected = np.interp([top.start, top.end], list(ticks), list(ticks.values()))
    assert (float(left), float(right)) == pytest.approx(expected, abs=0.2)


@pytest.mark.parametrize("renderer", [render, render_card])
def test_users_text_stays_text(planted, fit_recipes, renderer):
    data = planted(channels=2, labels=(MARKUP, "a & b"))
    data.labels[0] = "a & b"
    names = {"channels": ("x", MARKUP), "axis_name": MARKUP, "ids": np.array([MARKUP] * 60)}
    data = replace(data, **names, notes=(MARKUP,), roles=Roles(label=MARKUP))
    result = with_importance(fit_recipes(data))
    page = Page(renderer(replace(result, skipped={"x": MARKUP}, refit_errors={MARKUP: MARKUP})))
    assert "script" not in page.names
    assert MARKUP in page.text


def test_failures_and_skipped_components_have_their_causes(result):
    failed = replace(result.trials[0], outcome="failed", error="svm: no luck", loss=None)
    result = replace(result, trials=(*result.trials, failed), skipped={"fcn": "is too slow"})
    text = Page(render(replace(result, importance=None))).text
    for words in ("svm: no luck", "fcn is too slow", "1 failed", "was not measured"):
        assert words in text


def test_a_run_without_trials_or_an_estimate_has_a_page(fit_recipes):
    result = fit_recipes(as_dataset(np.eye(3, 8), ["a", "b", "c"]))
    assert not result.trials
    assert "There is no estimate" in Page(render(result)).text
    assert "no estimate" in Page(render_card(result)).text


def test_concerns_about_the_data_are_named(planted, fit_recipes):
    data = planted(cases=20, channels=2)
    data.values[:, 0], data.values[5, 1, 3] = 7, np.nan
    data.values[1] = data.values[0]
    data.labels[4:], data.labels[-1] = "flat", "rare"
    result = replace(fit_recipes(data), test=Scores(0.0, 0.0, 9.0, 10))
    text = Page(render(result)).text
    for words in ("1 exact duplicate", "differ in their labels", "gaps in 1 case", "never vary"):
        assert words in text
    for words in ("scored: 'rare'", "holds 85%", "outside the interval", "than guessing"):
        assert words in text


def test_many_classes_and_channels_make_a_bounded_page(fit_recipes):
    X = np.random.default_rng(0).normal(size=(120, 14, 200))
    html = render(fit_recipes(as_dataset(X, np.arange(120) % 60)))
    assert "12 of the 14 channels" in Page(html).text
    assert len(html) < 1_200_000
    assert "nan" not in " ".join(line["d"] for line in Page(html).of_class("line"))


def test_the_cards_styles_are_scoped(result):
    rules = re.search("<style>(.*)</style>", render_card(result), re.DOTALL)[1].strip().splitlines()
    assert all(rule.startswith(".automl-ts-card") for rule in rules)


def test_the_command_states_the_settings(result):
    settings = Settings(budget=30, scope=Scope(only=("dwt", "svm")), ensemble=False)
    data = replace(result.problem.data, roles=Roles(label="it's; $x"))
    result = replace(result, settings=settings, problem=replace(result.problem, data=data))
    assert shlex.split(recap.command(result))[5:] == [
        *("--label", "it's; $x", "--budget", "30", "--metric", "accuracy"),
        *("--only", "dwt,svm", "--seed", "0", "--no-ensemble"),
    ]
