import re
import shlex
import shutil
from dataclasses import replace
from datetime import date
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from automl_ts.cli.printing import print_findings
from automl_ts.data import Roles, as_dataset, read
from automl_ts.data.dataset import Origin
from automl_ts.pipeline.recipe import Step
from automl_ts.plugin.registry import Registry
from automl_ts.report import plots, trials, wording
from automl_ts.report.methods import methods
from automl_ts.report.page import render, render_card
from automl_ts.report.runs import open_result, with_importance
from automl_ts.run.concerns import concerns
from automl_ts.run.result import Band, Extent
from automl_ts.run.settings import Settings
from automl_ts.search.scope import Scope
from automl_ts.validation.classification import ClassificationScores
from tests.curves import mixtures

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
    # The first chart alone: the last one has ticks at the same height, for the trials' seconds.
    html, top = render(result).partition("</svg>")[0], result.importance[0]
    ticks = {int(t): float(x) for x, t in re.findall(r'<text x="([\d.]+)" y="179">(\d+)<', html)}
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


def test_a_partial_importance_says_so_wherever_it_is_shown(result, capsys):
    def shown(result):
        print_findings(result)
        titles = [plot(result).get_suptitle() for plot in (plots.curves, plots.importance)]
        pages = [Page(renderer(result)).text for renderer in (render, render_card)]
        return [" ".join(text.split()) for text in (capsys.readouterr().out, *titles, *pages)]

    assert not any("partial" in text for text in shown(result))
    partial = replace(result, extent=Extent(0.125, was_hurried=True), tolerance=None)
    for text in shown(partial):
        assert "partial, since it covers only members with 12.5% of the weight" in text
        assert "automl-ts report RUN" in text
    assert "This was not measured in this run" in render(partial)


def test_a_run_without_trials_or_an_estimate_has_a_page(fit_recipes):
    result = fit_recipes(as_dataset(np.eye(3, 8), ["a", "b", "c"]), ensemble=False)
    assert not result.trials
    assert "There is no estimate" in Page(render(result)).text
    assert "no estimate" in Page(render_card(result)).text


def test_concerns_about_the_data_are_named(planted, fit_recipes):
    data = planted(cases=20, channels=2)
    data.values[:, 0], data.values[5, 1, 3] = 7, np.nan
    data.values[1] = data.values[0]
    data.labels[4:], data.labels[-1] = "flat", "rare"
    result = replace(fit_recipes(data), test=ClassificationScores(0.0, 0.0, 9.0, cases=10))
    text = Page(render(result)).text
    for words in ("1 exact duplicate", "differ in their labels", "gaps in 1 case", "never vary"):
        assert words in text
    for words in ("scored: 'rare'", "holds 85%", "outside the interval", "than guessing"):
        assert words in text


@pytest.mark.parametrize(("right", "cases", "named"), [(1.0, 30, False), (1.0, 3000, True)])
def test_a_test_score_is_a_concern_only_beyond_its_own_uncertainty(result, right, cases, named):
    estimate = replace(result.estimate, low=0.9, high=0.98)
    result = replace(
        result, estimate=estimate, test=ClassificationScores(right, right, 0.1, cases=cases)
    )
    assert bool(concerns(result)) == named


def test_a_model_at_chance_accuses_no_case(planted, fit_recipes):
    data = planted()
    data.labels[7] = "flat"
    result = fit_recipes(data)
    assert "Looks like" in Page(render(result)).text
    guessing = replace(result, estimate=replace(result.estimate, low=0.4))
    assert "Looks like" not in Page(render(guessing)).text


def test_components_are_listed_by_their_best_trial(result):
    (member,) = result.trials
    recipe = replace(member.recipe, head=Step("svm"))
    lucky = replace(member, number=1, recipe=recipe, source="search", loss=member.loss / 2)
    found = trials.by_component(replace(result, trials=(member, lucky)))
    assert list(found) == ["dwt", "flatten", "anova", "svm", "ridge"]
    assert (found["dwt"], found["ridge"]) == ([lucky, member], [member])


def test_several_targets_share_a_page_that_identifies_the_data(fit_recipes):
    def calibration(name, unit):
        data = as_dataset(*mixtures(), task="regression")
        about = {"target_names": (name,), "target_units": (unit,)}
        return fit_recipes(
            replace(data, **about, origin=Origin("a.csv", "c0ffee")), "flatten → pls"
        )

    page = Page(render([calibration("fat", "%"), calibration("water (g)", "g")]))
    top, fat, water = page.text.split("Expected RMSE on new cases")
    for words in ("Predicting fat (%), water (g)", "a.csv", "c0ffee", str(date.today())):
        assert words in top
    assert "measured fat (%)" in fat
    assert "measured water (g) " in water
    assert page.text.count("To repeat this run") == 1
    assert "circle" in page.names


def test_long_names_stay_apart_in_the_confusion_matrix(planted, fit_recipes):
    labels = [f"{'a very long name ' * 3}{end}" for end in ("north", "south")]
    html = render(fit_recipes(planted(labels=labels)))
    matrix = Page(re.search('<table class="confusion.*?</table>', html, re.DOTALL)[0]).text
    assert re.fullmatch(r"1 2 a very.*….*north 1 30 a very.*….*south 2 30", matrix)


def test_a_channel_that_matters_as_a_whole_is_shaded(planted, fit_recipes):
    result = fit_recipes(planted(channels=2))
    band = Band(result.problem.data.channels[1], *result.problem.data.axis[[0, -1]], 0.5, 0.5)
    page = Page(render(replace(result, importance=(band,))))
    assert len(page.of_class("shade")) == 2  # Under the class means, and under the coefficients.
    assert "all of it" in page.text


def test_many_classes_and_channels_make_a_bounded_page(fit_recipes):
    X = np.random.default_rng(0).normal(size=(120, 14, 200))
    html = render(fit_recipes(as_dataset(X, np.arange(120) % 60)))
    assert "12 of the 14 channels" in Page(html).text
    assert len(html) < 1_200_000
    assert "nan" not in " ".join(line["d"] for line in Page(html).of_class("line"))


def test_the_cards_styles_are_scoped(result):
    rules = re.search("<style>(.*)</style>", render_card(result), re.DOTALL)[1].strip().splitlines()
    assert all(rule.startswith(".automl-ts-card") for rule in rules)


def test_a_notebook_typesets_none_of_the_card(result):
    _, outermost = Page(render_card(result)).tags[0]
    assert {"tex2jax_ignore", "mathjax_ignore"} <= set(outermost["class"].split())


def test_the_command_states_the_settings(result):
    settings = Settings(
        metric="accuracy", budget=30, scope=Scope(only=("dwt", "svm")), ensemble=False
    )
    data = replace(result.problem.data, roles=Roles(label="it's; $x"))
    result = replace(result, settings=settings, problem=replace(result.problem, data=data))
    assert shlex.split(wording.command(result))[5:] == [
        *("--label", "it's; $x", "--budget", "30", "--metric", "accuracy"),
        *("--only", "dwt,svm", "--no-ensemble"),
    ]


def test_the_command_names_the_keys_of_a_long_table(result, tmp_path):
    rows = [f"{case},{tick},{case % 2},{case * tick}" for case in range(4) for tick in range(5)]
    (tmp_path / "long.csv").write_text("\n".join(["who,tick,kind,x", *rows]))
    data = read(tmp_path / "long.csv", label="kind", id="who", time="tick")
    result = replace(
        result,
        settings=Settings(
            metric="accuracy",
        ),
        problem=replace(result.problem, data=data),
    )
    command = wording.command(result)
    assert "--label kind --id who --time tick" in command


def test_exclusions_come_before_the_estimate_and_are_in_the_methods(fit_recipes):
    X, y = mixtures(60)
    y[7] *= 10
    data = replace(as_dataset(X, y, task="regression"), ids=np.array([f"S{n}" for n in range(60)]))
    result = fit_recipes(replace(data, dropped=("S98", "S99")), "flatten → pls")
    before_estimate = Page(render(result)).text.partition("Expected RMSE")[0]
    for text in (before_estimate, methods(result, Registry().catalog).partition("Models were")[0]):
        assert "'S7'" in text
        assert "left out on request: 'S98', 'S99'" in text


@pytest.mark.parametrize(
    "name", ["format-1", "format-2/classes", "format-2/number", "format-2/log"]
)
def test_an_older_run_has_a_page_and_is_not_said_to_have_used_todays_rule(name, tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "run" / "fixtures" / name, tmp_path / "run")
    result = open_result(tmp_path / "run")
    assert result.estimate.text(result.estimate.value) in Page(render(result)).text
    assert "inverse" not in methods(result, Registry().catalog)
