from importlib import import_module
from types import SimpleNamespace

import pytest

from automl_ts import UserError, component
from automl_ts.plugin import Spec, hookimpl
from automl_ts.plugin.registry import Registry

GOOD = """
@hookimpl
def automl_ts_extractors():
    return [Spec("{name}", "extractor", "", "never_imported:Class")]
"""


def test_an_installed_plugin_is_listed_without_importing_its_component(install):
    recipes = "@hookimpl\ndef automl_ts_portfolio(): return ['novel -> ridge']"
    install("acme", GOOD.format(name="novel") + recipes)
    registry = Registry()
    assert registry.catalog["novel"].plugin == "acme"
    assert str(registry.portfolio[-1]) == "novel → ridge"
    assert registry.problems == []


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import no_such_module", "no_such_module"),
        ("raise SystemExit(3)", "SystemExit"),
        ("def broken(:", "SyntaxError"),
        ("", "no function marked with @hookimpl"),
        ("@hookimpl\ndef automl_ts_extractor(): pass", "unknown hook 'automl_ts_extractor'"),
        ("@hookimpl\ndef automl_ts_run_started(progres): pass", "progres"),
        ("@hookimpl\ndef automl_ts_rankers(): return 1 / 0", "ZeroDivisionError"),
        ("@hookimpl\ndef automl_ts_rankers(): raise SystemExit(3)", "SystemExit"),
        ("@hookimpl\ndef automl_ts_rankers(): return ['anova']", "not a ranker's Spec"),
        (GOOD.format(name="two words"), "Python identifier"),
        (GOOD.format(name="flatten"), "'flatten' from acme is taken by automl-ts"),
        ("@hookimpl\ndef automl_ts_portfolio(): return ['flaten -> ridge']", "mean 'flatten'"),
    ],
)
def test_a_faulty_plugin_is_named_and_skipped(install, caplog, source, reason):
    install("acme", source)
    install("zenith", GOOD.format(name="novel"))
    registry = Registry()
    (problem,) = registry.problems
    assert "acme" in problem
    assert reason in problem
    assert problem in caplog.text
    assert {spec.plugin for spec in registry.catalog.values()} >= {"automl-ts", "zenith"}
    assert "acme" not in {spec.plugin for spec in registry.catalog.values()}
    assert registry.catalog["flatten"].plugin == "automl-ts"


def test_a_skipped_plugin_observes_nothing(install):
    hooks = "@hookimpl\ndef automl_ts_rankers(): raise SystemExit(3)\n"
    install("acme", hooks + "@hookimpl\ndef automl_ts_run_started(progress): progress.append(1)")
    heard = []
    Registry().notify("automl_ts_run_started", progress=heard)
    assert heard == []


@pytest.mark.parametrize(
    ("plugin", "reason"),
    [(Spec("ridge", "classifier", "", object), "taken by automl-ts"), (42, "not a Spec")],
)
def test_a_faulty_extra_plugin_raises(plugin, reason):
    with pytest.raises(UserError, match=reason):
        Registry([plugin])


def test_an_installed_plugin_cannot_be_passed_again(install):
    install("acme", GOOD.format(name="novel"))
    with pytest.raises(UserError, match="already registered"):
        Registry([import_module("acme")])


def test_an_observer_that_raises_is_dropped_and_the_others_go_on(caplog):
    heard = []
    failing = SimpleNamespace(automl_ts_trial_finished=hookimpl(lambda trial: 1 / 0))
    listening = SimpleNamespace(
        automl_ts_trial_finished=hookimpl(lambda trial: heard.append(trial))
    )
    registry = Registry([failing, listening])
    for trial in (1, 2):
        registry.notify("automl_ts_trial_finished", trial=trial, progress=None)
    assert heard == [1, 2]
    assert caplog.text.count("ZeroDivisionError") == 1


def test_component_builds_an_estimator_or_gives_a_hint():
    assert component("msvet", wavelet="haar").get_params()["rule"] == "msvet"
    with pytest.raises(UserError, match="Did you mean 'rocket'"):
        component("roket")
    with pytest.raises(UserError, match="Did you mean 'wavelet'"):
        component("dwt", wavlet="haar")
