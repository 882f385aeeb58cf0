site_name: automl-ts
site_dir: build/site
exclude_docs: "*.py"

theme:
  name: mkdocs
  highlightjs: false  # It would load from another site.

markdown_extensions:
  - toc:
      permalink: true

# Under --strict, each of these fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Concepts: concepts.md
  - Guide:
      - guide/install.md
      - guide/spectra.md
      - guide/calibration.md
      - guide/sensors.md
      - guide/streams.md
      - guide/reading.md
      - guide/predictions.md
      - guide/deploy.md
      - guide/publish.md
      - guide/pitfalls.md
      - guide/python.md
      - guide/tuning.md
      - guide/optuna.md
      - guide/plugins.md
      - guide/cluster.md
  - Reference:
      - reference/commands.md
      - reference/files.md
      - reference/instruments.md
      - reference/outputs.md
      - reference/python.md
      - reference/recipes.md
      - reference/components.md
      - reference/studies.md
      - reference/model-file.md
      - reference/faults.md
      - reference/glossary.md
  - Methods:
      - methods/validation.md
      - methods/search.md
      - methods/regression.md
      - methods/streams.md
      - methods/novelty.md
      - methods/importance.md
      - methods/components.md
      - methods/mcwt.md
      - methods/networks.md
  - Evidence: evidence.md
  - Contributing:
      - contributing.md
      - architecture.md
