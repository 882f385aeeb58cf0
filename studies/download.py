"""Downloads the UCR and UEA data sets that some benchmark files name, through aeon.

    python -m studies.download studies/benchmarks/core.toml --data data

UCR sets (Dau et al. 2019) go to ucr/NAME/NAME_TRAIN.tsv.gz and NAME_TEST.tsv.gz, and UEA sets
(Bagnall et al. 2018) to uea/NAME/NAME_TRAIN.ts and NAME_TEST.ts. Files that exist are kept.
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from aeon.datasets import load_classification

from automl_ts.atomic import replacing
from automl_ts.experiment.benchmark import read_benchmark
from studies.benchmarks.harness import DATA, Data, run


def download(path: Path, cache: str) -> None:
    """Write one file of an archive's data set, with its original lengths and gaps."""
    name, split = path.parent.name, "TRAIN" if "_TRAIN." in path.name else "TEST"
    X, y = load_classification(
        name, split, extract_path=cache, load_equal_length=False, load_no_missing=False
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        if path.suffix == ".ts":
            shutil.copyfile(Path(cache, name, path.name), draft)
        else:
            table = pd.DataFrame([case[0] for case in X], index=y)
            table.to_csv(draft, sep="\t", header=False, na_rep="NaN", compression="gzip")


def main(benchmarks: list[Path], data: Data = DATA) -> None:
    tables = (table for file in benchmarks for table in read_benchmark(file).datasets.values())
    problems = []
    for table in tables:
        with TemporaryDirectory() as cache:
            for name in (name for name in table.paths() if not (data / name).exists()):
                try:
                    if not name.startswith(("ucr/", "uea/")):
                        raise ValueError("It is in neither archive. See studies/README.md.")
                    download(data / name, cache)
                    print(data / name, flush=True)
                except ValueError as error:
                    problems.append(f"{name}: {error}")
    if problems:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    run(main)
