import runpy
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def test_the_reference_is_current():
    generated = runpy.run_path(str(DOCS / "make_reference.py"))["render"]()
    stored = (DOCS / "reference.md").read_text(encoding="utf-8")
    assert stored == generated, "Run: python docs/make_reference.py"
