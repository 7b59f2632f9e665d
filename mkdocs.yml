site_name: rltk
site_description: Reinforcement learning in TensorFlow 1.x graph style, on today's TensorFlow
strict: true
exclude_docs: hooks/
hooks:
  - docs/hooks/pages.py
watch: [README.md, BUILD_NOTES.md]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: |
  source/
  reference/

theme:
  name: material
  # The site loads nothing from other servers.
  font: false
  features: [content.code.copy, navigation.footer, search.highlight]
extra_css: [style.css]

markdown_extensions:
  - tables
  - toc: {permalink: true, toc_depth: 2}
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.arithmatex: {generic: true}

plugins:
  - search:
      # Also split names at dots and underscores, so that "ppo" finds losses.ppo.
      separator: '[\s\-._,=()]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
            filters: ["!^_", "^__call__$"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Concepts: concepts.md
  - How-to guides:
      - Your own environment: own-environment.md
      - running.md
      - training.md
      - networks.md
      - control.md
      - plotting.md
      - cluster.md
      - offline.md
      - extending.md
      - debugging.md
      - speed.md
      - guide.md
  - Agents:
      - agents.md
      - agents/dqn.md
      - agents/pqn.md
      - agents/r2d2.md
      - agents/dpiqn.md
      - agents/ppo.md
      - agents/trpo.md
      - agents/actor_critic.md
      - agents/impala.md
      - agents/sac.md
      - agents/tqc.md
      - agents/td3.md
      - agents/ddpg.md
  - Other methods:
      - swarm.md
      - abstraction.md
      - painting.md
      - sequences.md
      - classifiers.md
      - bottlenecks.md
  - Bringing your work:
      - From Stable-Baselines3 or CleanRL: migrating.md
      - From TF1: tf1.md
      - From trfl: trfl.md
  - Results: results.md
  - Reference:
      - flags.md
      - metrics.md
      - reference.md
      - Recipes: source/experiments/flags.md
      - environments.md
      - soccer.md
      - run-folder.md
      - transitions.md
      - build-notes.md
