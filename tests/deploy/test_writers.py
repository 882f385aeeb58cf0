"""Each built-in's description, in numpy, ONNX and C, against the component itself."""

import shutil
import subprocess

import numpy as np
import pytest

import automl_ts
from automl_ts.deploy import c_writer, onnx_writer
from automl_ts.deploy.program import Program
from automl_ts.plugin.portable import NotPortable, evaluate, in_order, variable

SERIES = [
    ("chemometric", {"scatter": "msc", "baseline": "quadratic", "derivative": 2}),
    ("chemometric", {"baseline": "envelope", "window": 1, "derivative": 0}),
    ("difference", {"order": 2}),
    ("spectrum", {"scale": "log"}),
    ("dwt", {"drop": 1}),
    ("dwt", {"drop": 1, "level": 4, "domain": "signal", "wavelet": "sym5"}),
    ("mcwt", {"rule": "visu_union", "shrinkage": "soft", "level": 1, "domain": "signal"}),
    ("mcwt", {"rule": "verti", "shrinkage": "soft"}),
    ("flatten", {}),
    ("region", {"start": 0.3, "width": 0.5, "scaling": "auto"}),
    ("rocket", {"features": 500}),
]
FEATURES = [
    ("anova", {"keep": 3}),
    ("ridge", {}),
    ("pls_da", {}),
    ("svm", {"kernel": "gaussian"}),
    ("svm", {"kernel": "sigmoid"}),
    ("ridge_regressor", {"kernel": "cauchy"}),
    ("svr", {"kernel": "inverse_multiquadric"}),
    ("pls", {}),
]


def fitted(name, params, shape):
    """Return a fitted component's program, a new case, and the component's output for it."""
    X = np.random.default_rng(0).standard_normal((25, *shape), np.float32).cumsum(axis=-1)
    y = np.arange(24) % 3
    X[:24] += y.reshape(-1, *[1] * len(shape))
    component = automl_ts.component(name, **params).fit(X[:24], y)
    method = next(m for m in ("transform", "predict_proba", "predict") if hasattr(component, m))
    x = variable(shape)
    program = Program({"X": x}, {"result": component.portable(x)})
    return program, X[24], getattr(component, method)(X[24:])[0]


def assert_close(actual, expected):
    np.testing.assert_allclose(np.ravel(actual), np.ravel(expected), atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize(("name", "params"), SERIES + FEATURES)
def test_every_form_gives_the_components_own_output(name, params):
    shape = (3, 45) if (name, params) in SERIES else (7,)
    program, case, expected = fitted(name, params, shape)
    assert_close(evaluate(program.outputs["result"], {program.inputs["X"]: case}), expected)
    for write in (onnx_writer.Writer, c_writer.Writer):
        assert_close(write(program).predict(case.ravel()), expected)


@pytest.mark.parametrize("write", [onnx_writer.Writer, c_writer.Writer])
def test_double_precision_keeps_what_single_precision_loses(write):
    x = variable((1, 2))
    program, case = Program({"X": x}, {"result": (x + 1e9) - 1e9}), np.float32([1, 2])
    assert write(program, double=True).predict(case).tolist() == [1, 2]
    assert write(program).predict(case).tolist() == [0, 0]


def test_a_network_goes_to_onnx_but_not_to_c():
    program, case, expected = fitted("resnet", {"epochs": 1, "width": 0.05}, (2, 20))
    assert_close(onnx_writer.Writer(program).predict(case.ravel()), expected)
    with pytest.raises(NotPortable, match="ONNX only"):
        c_writer.Writer(program)


def test_a_learned_wavelet_goes_to_onnx():
    params = {"epochs": 1, "channels": 2, "split": "adaptive", "selection": "hard"}
    program, case, expected = fitted("lifting", params, (2, 21))
    assert_close(onnx_writer.Writer(program).predict(case.ravel()), expected)


def test_selecting_features_drops_the_other_kernels():
    program, case, expected = fitted("rocket", {"features": 2000}, (3, 45))
    kept = np.arange(5, 1900, 100)
    few = (2 * program.outputs["result"] - 1).clip(-0.5, 0.5)[kept]
    assert [one.shape for one in in_order([few]) if one.operation == "convolve"] == [(19, 45)]
    export = c_writer.Writer(Program(program.inputs, {"result": few}))
    assert_close(export.predict(case.ravel()), (2 * expected - 1).clip(-0.5, 0.5)[kept])


def test_onnx_computes_a_large_bank_of_kernels_in_blocks():
    program, case, expected = fitted("rocket", {"features": 2000}, (1, 800))
    export = onnx_writer.Writer(program)
    assert [node.op_type for node in export.nodes].count("ReduceSum") == 5
    assert_close(export.predict(case.ravel()), expected)


def test_c_holds_one_kernels_output_at_a_time():
    program, _, expected = fitted("rocket", {"features": 1000}, (1, 500))
    assert c_writer.Writer(program).ram < 4 * (3 * len(expected) + 2 * 500)


@pytest.mark.parametrize(
    "compiler",
    [["gcc"], ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard"]],
)
@pytest.mark.parametrize(("name", "params"), [SERIES[0], SERIES[4], SERIES[-1]])
def test_the_stated_size_bounds_what_the_compiler_gives(compiler, name, params, tmp_path):
    if not (shutil.which(compiler[0]) and shutil.which("size")):
        pytest.skip(f"{compiler[0]} is not installed")
    export = c_writer.Writer(fitted(name, params, (3, 200))[0])
    (tmp_path / "model.c").write_bytes(export.files()["model.c"])
    (tmp_path / "model.h").touch()
    flags = ["-std=c99", "-Os", "-pedantic", "-Wall", "-Wextra", "-Wdouble-promotion", "-Werror"]
    subprocess.run([*compiler, *flags, "-c", "model.c"], cwd=tmp_path, check=True)
    table = subprocess.check_output(["size", "model.o"], cwd=tmp_path, text=True)
    code, data = map(int, table.splitlines()[1].split()[:2])
    assert export.size / 3 < code + data <= export.size
