site_name: fair-odt-plugins
theme:
  name: readthedocs
  highlightjs: false
exclude_docs: |
  *.py
  __pycache__/
validation:
  anchors: warn
nav:
  - index.md
  - Tutorials:
      - tutorial.md
      - lending.md
  - Asking for fairness:
      - choosing.md
      - constraints.md
      - inputs.md
      - records.md
      - proxies.md
      - guarantee.md
  - Post-processors:
      - randomized-thresholds.md
      - reject-option.md
      - score-adjustment.md
      - segment-thresholds.md
      - leaf-relabelling.md
  - Trees:
      - optimal-trees.md
      - strongtree.md
      - binarizer.md
  - Toolkits:
      - fairlearn.md
      - aif360.md
  - Evidence:
      - comparison.md
      - monitoring.md
      - audits.md
  - Production:
      - production.md
      - explaining.md
      - large-data.md
  - Reference:
      - api.md
      - review-reference.md
      - tree-reference.md
      - search.md
      - records-reference.md
      - guarantee-proofs.md
      - own-constraints.md
      - sql.md
      - file-format.md
      - benchmarks.md
      - architecture.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., adapters]
          options:
            extensions: [docs/runtime_docstrings.py]
            docstring_style: numpy
            docstring_options:
              warnings: false
            inherited_members: true
            preload_modules: [fair_odt_plugins]
            filters: ["!^_"]
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_bases: false
            show_source: false
            docstring_section_style: list
