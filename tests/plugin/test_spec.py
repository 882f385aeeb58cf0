import pytest

from automl_ts.plugin import Choice, Effort, Float, Int, Spec


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"name": "my-method"}, "Python identifier"),
        ({"name": "class"}, "Python identifier"),
        ({"name": "prepare"}, "reserved"),
        ({"name": "scale"}, "reserved"),
        ({"kind": "head"}, "not one of decomposer"),
        ({"target": "module.Class"}, "module:Class"),
        ({"takes": "images"}, "'features' or 'series'"),
        ({"tasks": "regression"}, "not a list from classification"),
        ({"kind": "regressor", "tasks": ["regression"]}, "follows from its kind"),
        ({"effort": Effort("trees", 5)}, "default of its effort"),
        ({"space": {"size": (1, 5)}}, "not a Float, Int, Choice or distribution"),
        ({"space": {"size": Choice([len])}}, "plain data"),
    ],
)
def test_a_wrong_spec_says_why(fields, reason):
    with pytest.raises(ValueError, match=reason):
        Spec(**{"name": "mine", "kind": "ranker", "description": "", "target": "m:C", **fields})


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: Int(5, 1), "above high"),
        (lambda: Float(0, 1, log=True), "above 0"),
        (lambda: Choice("abc"), "list of one value or more"),
        (lambda: Choice([]), "list of one value or more"),
    ],
)
def test_a_wrong_dimension_says_why(make, reason):
    with pytest.raises(ValueError, match=reason):
        make()


def test_a_dimension_applies_only_when_its_condition_holds():
    width = Float(1, 2, when={"kernel": ["gaussian"]})
    assert width.applies({"kernel": "gaussian"})
    assert not width.applies({"kernel": "linear"})


@pytest.mark.parametrize(
    ("kind", "fields", "served"),
    [
        ("extractor", {"shareable": True}, (True, True)),
        ("extractor", {}, (True, False)),
        ("ranker", {"shareable": True}, (True, False)),
        ("ranker", {"tasks": ["regression"]}, (False, True)),
        ("classifier", {}, (True, False)),
        ("regressor", {}, (False, True)),
    ],
)
def test_what_sees_labels_serves_regression_only_if_it_says_so(kind, fields, served):
    spec = Spec("mine", kind, "", "m:C", **fields)
    assert (spec.serves("classification"), spec.serves("regression")) == served
