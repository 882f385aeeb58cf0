"""For a plugin's own tests."""

from automl_ts.plugin import Spec
from automl_ts.plugin.checks import check_component, select
from automl_ts.plugin.registry import Registry

__all__ = ["assert_conforms"]


def assert_conforms(component: str | Spec) -> None:
    """Run the checks of `automl-ts plugins check`, and fail with all that they find.

    Args:
        component: a spec, or the name of an installed component or distribution.
    """
    __tracebackhide__ = True
    specs = [component] if isinstance(component, Spec) else select(Registry().catalog, component)
    if failures := [failure for spec in specs for failure in check_component(spec)]:
        raise AssertionError("\n".join(map(str, failures)))
