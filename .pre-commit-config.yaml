# The tools are those in .venv, so that a commit is checked by the same versions as `make lint`.
repos:
  - repo: local
    hooks:
      - id: format
        name: ruff
        entry: make --silent format
        language: system
        types_or: [python, markdown]
        pass_filenames: false
      - id: lint
        name: ruff, mypy and the layers
        entry: make --silent lint
        language: system
        types_or: [python, toml]
        pass_filenames: false
