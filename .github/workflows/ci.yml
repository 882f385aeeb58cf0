name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  # On Linux, PyPI's torch is a CUDA build of several GB.
  TORCH_INDEX: https://download.pytorch.org/whl/cpu

jobs:
  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - run: pip install torch --constraint <(grep '^torch==' requirements.txt) --index-url "$TORCH_INDEX"
      - run: pip install -r requirements-dev.txt
      - run: ruff check .
      - run: ruff format --check .
      - run: mypy
      - run: PYTHONPATH=plugins/automl-ts-aeon lint-imports
      - run: mkdocs build --strict

  test:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}, ${{ matrix.versions }} versions
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
        python: ["3.11"]
        versions: [pinned]
        include:
          - { os: ubuntu-latest, python: "3.11", versions: lowest }
          - { os: ubuntu-latest, python: "3.14", versions: newest }
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - name: Choose the versions
        env:
          VERSIONS: ${{ matrix.versions }}
        run: |
          case "$VERSIONS" in
            pinned) grep --no-filename '==' requirements.txt requirements-dev.txt ;;
            lowest) python .ci/lowest.py ;;
          esac > "$RUNNER_TEMP/constraints.txt"
      - if: runner.os == 'Linux'
        run: pip install torch --constraint "$RUNNER_TEMP/constraints.txt" --index-url "$TORCH_INDEX" --no-deps
      - run: pip install --constraint "$RUNNER_TEMP/constraints.txt" -e ".[dev,deploy,instruments]"
      - run: pytest -n 2
      - run: pytest --doctest-modules --ignore automl_ts/__main__.py automl_ts plugins/automl_ts_plugins
      # Installed last, since its components would join every search above.
      - run: pip install --no-deps plugins/automl-ts-aeon
      - run: pytest plugins/automl-ts-aeon/tests
