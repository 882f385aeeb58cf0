from importlib import import_module
from types import SimpleNamespace

import pytest

from automl_ts import UserError, component
from automl_ts.plugin import Spec, hookimpl
from automl_ts.plugin.registry import Registry
from automl_ts.search.plan import read_portfolio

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
    assert str(read_portfolio(registry)[-1]) == "novel → ridge"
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
def test_a_faulty_plugin_is_named_and_skipped(install, notices, source, reason):
    install("acme", source)
    install("zenith", GOOD.format(name="novel"))
    registry = Registry()
    read_portfolio(registry)
    (problem,) = registry.problems
    assert "acme" in problem
    assert reason in problem
    assert problem in " ".join(notices())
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


def plugin(hook, function, **options):
    return SimpleNamespace(**{f"automl_ts_{hook}": hookimpl(**options)(function)})


def recipes(registry):
    return list(map(str, read_portfolio(registry)))


def test_the_built_ins_lead_unless_a_hook_says_otherwise(install):
    built_in = recipes(Registry())
    offer = "@hookimpl({})\ndef automl_ts_portfolio(): return ['{} -> flatten -> ridge']"
    install("acme", offer.format("trylast=True", "dwt"))
    install("beta", offer.format("", "spectrum"))
    install("gamma", offer.format("", "mcwt"))
    install("zenith", offer.format("tryfirst=True", "difference"))
    first, *rest = recipes(Registry([plugin("portfolio", lambda: ["db4 -> flatten -> ridge"])]))
    assert first == "difference → flatten → ridge"
    assert rest[:-4] == built_in
    assert [recipe.split()[0] for recipe in rest[-4:]] == ["spectrum", "mcwt", "db4", "dwt"]


def test_tryfirst_does_not_win_a_name(install):
    install("acme", GOOD.format(name="flatten").replace("@hookimpl", "@hookimpl(tryfirst=True)"))
    assert Registry().catalog["flatten"].plugin == "automl-ts"


def test_a_wrapper_filters_specs_and_their_recipes_go_too():
    def without_shapelets():
        return [[s for s in specs if s.name not in ("shapelets", "mine")] for specs in (yield)]

    before = Registry()
    mine = Spec("mine", "extractor", "", object)
    after = Registry([mine, plugin("extractors", without_shapelets, wrapper=True)])
    assert before.catalog.keys() ^ after.catalog.keys() == {"shapelets"}
    assert recipes(after) == [recipe for recipe in recipes(before) if "shapelets" not in recipe]
    assert len(read_portfolio(after)) < len(read_portfolio(before))
    assert after.problems == []


def test_wrappers_of_both_styles_reorder_recipes():
    def backwards():
        return [offer[::-1] for offer in (yield)]

    def backwards_in_the_old_style():
        outcome = yield
        outcome.force_result([offer[::-1] for offer in outcome.get_result()])

    new = plugin("portfolio", backwards, wrapper=True)
    old = plugin("portfolio", backwards_in_the_old_style, hookwrapper=True)
    assert recipes(Registry([new])) == recipes(Registry([old])) == recipes(Registry())[::-1]


def test_what_a_wrapper_adds_is_its_own(install):
    added = "[*(yield), [Spec('novel', 'extractor', '', object)]]"
    install("acme", f"@hookimpl(wrapper=True)\ndef automl_ts_extractors(): return {added}")
    catalog = Registry().catalog
    assert (catalog["novel"].plugin, catalog["flatten"].plugin) == ("acme", "automl-ts")


@pytest.mark.parametrize(
    "body", ["1 / 0; yield", "(yield).clear(); 1 / 0", "yield; yield", "yield"]
)
def test_a_faulty_wrapper_is_skipped_and_changes_nothing(install, body):
    before = list(Registry().catalog)
    install("acme", f"@hookimpl(wrapper=True)\ndef automl_ts_extractors(): {body}")
    registry = Registry()
    assert list(registry.catalog) == before
    (problem,) = registry.problems
    assert "acme" in problem


def test_observers_are_ordered_and_wrapped_and_outlive_a_faulty_wrapper(caplog):
    heard = []

    def around():
        heard.append("before")
        yield
        heard.append("after")

    def faulty():
        yield 1 / 0

    observers = [
        plugin("run_started", lambda: heard.append("last"), trylast=True),
        plugin("run_started", lambda: heard.append("plain")),
        plugin("run_started", lambda: heard.append("first"), tryfirst=True),
        plugin("run_started", around, wrapper=True),
        plugin("run_started", faulty, wrapper=True),
    ]
    registry = Registry(observers)
    for _ in range(2):
        registry.notify("automl_ts_run_started", progress=None)
    assert heard == ["before", "first", "plain", "last", "after"] * 2
    assert caplog.text.count("ZeroDivisionError") == 1


def test_a_plugin_that_is_switched_off_is_not_imported(install, monkeypatch, notices):
    install("acme_tools", "raise AssertionError")
    install("zenith", GOOD.format(name="novel"))
    monkeypatch.setenv("AUTOML_TS_DISABLE_PLUGINS", "Acme.Tools, zenit")
    registry = Registry()
    assert registry.problems == [
        "The plugin acme_tools is switched off by AUTOML_TS_DISABLE_PLUGINS."
    ]
    assert "novel" in registry.catalog
    assert notices() == ["AUTOML_TS_DISABLE_PLUGINS names zenit, which is not an installed plugin."]


def test_the_built_ins_cannot_be_switched_off(monkeypatch):
    monkeypatch.setenv("AUTOML_TS_DISABLE_PLUGINS", "automl_ts")
    with pytest.raises(UserError, match="--exclude"):
        Registry()


def test_component_builds_an_estimator_or_gives_a_hint():
    assert component("msvet", wavelet="haar").get_params()["rule"] == "msvet"
    with pytest.raises(UserError, match="Did you mean 'rocket'"):
        component("roket")
    with pytest.raises(UserError, match="Did you mean 'wavelet'"):
        component("dwt", wavlet="haar")
