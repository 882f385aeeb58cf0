from pathlib import Path

import pytest
from pydantic import TypeAdapter

from automl_ts import UserError
from automl_ts.experiment.benchmark import read_benchmark
from automl_ts.plugin import Choice, Float, Int
from automl_ts.plugin.registry import Registry
from automl_ts.run.search_table import settings_for
from automl_ts.run.settings import Settings

STUDIES = sorted((Path(__file__).parents[2] / "studies").rglob("*.toml"))


def study(tmp_path, text):
    (tmp_path / "study.toml").write_text(text)
    return read_benchmark(tmp_path / "study.toml")


def test_arms_are_expanded_and_laid_over_the_search(tmp_path):
    arms = study(
        tmp_path,
        """
        [search]
        budget = 5
        params.svm = { C = { low = 0.1, high = 10.0, log = true }, kernel = "linear" }
        [arms."{kernel}"]
        each.kernel = ["cauchy", "gaussian"]
        params.svm.kernel = "{kernel}"
        params.anova.keep = { low = 1, high = 4 }
        params.lifting.kernel_sizes = { choices = [[3], [5, 3]] }
        """,
    ).arms
    settings = arms["gaussian"].settings()
    assert (list(arms), settings.budget) == (["cauchy", "gaussian"], 5)
    assert settings.scope.params == {
        "svm": {"C": Float(0.1, 10, log=True), "kernel": "gaussian"},
        "anova": {"keep": Int(1, 4)},
        "lifting": {"kernel_sizes": Choice([(3,), (5, 3)])},
    }
    assert TypeAdapter(Settings).validate_python(settings.to_json()) == settings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[search]\nbudgit = 3", r"search\.budgit: .*Did you mean 'budget'"),
        ("[arms.a]\nsampler = 'tp'", r"arms\.a: .*sampler.*'tpe'"),
        ("[search.params.svm]\nC = { low = 3, high = 1 }", r"search\.params\.svm\.C: low"),
        ("[datasets.d]\nfile = 'x.csv'", r"datasets\.d: give either file and split"),
        (
            "[datasets.d]\ntrain = 'a'\ntest = 'b'\nthreshold = 1\nclasses = [1, 2]",
            "either a threshold or classes",
        ),
        ("[arms.a]\neach.k = [1, 2]", "Two arms have one name"),
        ("seeds = [", "not valid TOML"),
    ],
)
def test_a_mistake_is_named_by_its_key(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        study(tmp_path, text)


def test_options_override_the_shipped_study():
    settings = settings_for("papers", budget=20, metric=None, exclude="rocket, hydra")
    assert (settings.budget, settings.scope.exclude) == (20, ("rocket", "hydra"))
    assert {"lifting", "mcwt", "icomp_rfe", "inception"} <= set(settings.scope.only)
    settings.scope.check(Registry().catalog)


@pytest.mark.parametrize("path", STUDIES, ids=lambda path: path.name)
def test_the_projects_studies_name_only_what_exists(path):
    catalog, arms = Registry().catalog, read_benchmark(path).arms
    assert arms
    for arm in arms.values():
        arm.check(catalog)
