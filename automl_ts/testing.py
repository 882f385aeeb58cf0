"""The conformance checks as an assertion, for a plugin's own tests."""

from automl_ts.plugin.checks import check_component, select
from automl_ts.plugin.registry import Registry, as_spec

__all__ = ["assert_conforms"]


def assert_conforms(component: object) -> None:
    """Run the checks of `automl-ts plugins check`, and fail with everything that they find.

    Args:
        component: a spec, an estimator, or the name of an installed component or distribution.

    >>> assert_conforms("difference")
    """
    __tracebackhide__ = True
    given = as_spec(component)
    specs = [given] if given else select(Registry().catalog, str(component))
    if failures := [failure for spec in specs for failure in check_component(spec)]:
        raise AssertionError("\n".join(map(str, failures)))
