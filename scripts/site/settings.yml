# Zensical's settings for the site. write_pages.py adds the navigation.
site_name: Tendril
docs_dir: pages
site_dir: html
use_directory_urls: false
extra_css: [wide.css]

theme:
  font: false
  features: [navigation.tabs, navigation.prune, content.code.copy, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}
