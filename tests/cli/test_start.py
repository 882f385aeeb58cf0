import subprocess
import sys

CODE = """
import sys
from automl_ts.cli.app import _import_scikit_learn_quickly
_import_scikit_learn_quickly()
import automl_ts_plugins.heads.ridge, automl_ts_plugins.decomposers.chemometric
assert not {"pandas", "scipy.stats", "scipy.signal"} & set(sys.modules)
import pandas
from sklearn.feature_selection import f_classif
scores, p_values = f_classif(pandas.DataFrame({"a": [0, 1, 8, 9]}), [0, 0, 1, 1])
assert p_values[0] < 0.01
"""


def test_predict_starts_without_the_slow_libraries_but_can_still_use_them():
    subprocess.run([sys.executable, "-c", CODE], check=True)
