"""Prints each dependency at the lowest version that pyproject.toml allows, as pip constraints."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
extras = [needs for name, needs in project["optional-dependencies"].items() if name != "dev"]
for requirements in (project["dependencies"], *extras):
    for name, lowest in re.findall(r"([\w.-]+)>=([\d.]+)", " ".join(requirements)):
        print(f"{name}=={lowest}")
