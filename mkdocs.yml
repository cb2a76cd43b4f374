site_name: simsearch
site_description: A search engine that learns what "similar" means
use_directory_urls: false  # so that the site also opens from a folder
hooks: [docs/hooks.py]
exclude_docs: |
  *.py
  __pycache__/

theme:
  name: material
  font: false  # no request to another site
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: teal}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal}
  features: [content.code.copy, navigation.footer, navigation.sections]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/verbs.py]
            group_by_category: false
            show_if_no_docstring: true
            inherited_members: true
            members_order: source
            filters: ["!^_"]
            heading_level: 3
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Jobs:
      - Similar rows: guide.md
      - Classes, tags and quantities: classify.md
      - Matching and de-duplication: matching.md
      - Bought together: together.md
      - Documents: documents.md
      - Pictures: pictures.md
  - Keeping it good:
      - evaluate.md
      - changes.md
  - In your software:
      - service.md
      - operations.md
      - langchain.md
      - mcp.md
      - estimators.md
      - predict.md
      - export.md
      - scaling.md
  - Reference:
      - api.md
      - http.md
      - input.md
      - columns.md
      - filters.md
      - searching.md
      - answers.md
      - verdicts.md
      - events.md
      - text.md
      - picture-files.md
      - methods.md
      - indexes.md
      - performance.md
      - format.md
      - changelog.md
  - Plugins:
      - plugin-tutorial.md
      - What all kinds share: plugins.md
      - plugins/similarities.md
      - plugins/learners.md
      - plugins/encoders.md
      - plugins/indexes.md
      - plugins/readers.md
      - plugins/rerankers.md
      - plugins/exporters.md
      - plugins/commands.md
  - Working on simsearch:
      - architecture.md
      - contributing.md

not_in_nav: examples/
