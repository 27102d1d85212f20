site_name: chronotext
theme: readthedocs
strict: true
validation:
  anchors: warn
  omitted_files: warn
hooks:
  - docs/hooks/reference.py
exclude_docs: hooks/
markdown_extensions:
  - def_list
nav:
  - index.md
  - tutorial.md
  - Using it:
      - input.md
      - forecasts.md
      - errors.md
      - own-model.md
      - methods.md
      - many-labels.md
      - encoders.md
      - drift.md
      - plan.md
      - upkeep.md
      - serving.md
      - scaling.md
  - The two studies:
      - neural.md
      - huang-paul.md
      - patent-files.md
      - patents.md
      - dhondt.md
      - drift-findings.md
  - Reference:
      - benchmarks.md
      - command-line.md
      - python.md
      - api.md
      - model-format.md
      - architecture.md
