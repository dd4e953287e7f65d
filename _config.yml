title: The Incidental Parameter Problem
author: The Incidental Parameter Problem authors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", src, tests, docs, benchmarks, solutions, chapters/studies]

repository:
  url: ""  # empty: take it from the git remote, and with no remote offer no link
  branch: main

launch_buttons:
  binderhub_url: https://mybinder.org
  notebook_interface: jupyterlab

execute:
  execute_notebooks: "off"  # incidental.book.execution runs them, with a cache that also watches the library
  stderr_output: show

html:
  extra_footer: Text under CC BY 4.0, code under the MIT licence.

latex:
  latex_engine: xelatex
  use_jupyterbook_latex: false
  latex_documents:
    targetname: incidental-parameter-problem.tex

sphinx:
  config:
    # Jupyter Book's own list, less Thebe (which throws in the browser) and sphinx-design, plus ours.
    extensions:
      - myst_nb
      - jupyter_book
      - sphinx_external_toc
      - sphinx_multitoc_numbering
      - sphinx_book_theme
      - sphinx_togglebutton
      - sphinx_copybutton
      - sphinx_comments
      - sphinx_proof
      - sphinx_exercise
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinx.ext.intersphinx
      - sphinx.ext.mathjax
      - sphinx-mathjax-offline
      - incidental.book.extension
    language: en
    default_role: literal
    autodoc_typehints: none
    autodoc_member_order: bysource
    myst_heading_anchors: 3
    nb_ipywidgets_js: {}
    nb_merge_streams: true
    nb_code_prompt_show: Show code
    nb_code_prompt_hide: Hide code
    togglebutton_hint: Show
    togglebutton_hint_hide: Hide
    exercise_style: solution_follow_exercise
    copybutton_prompt_text: '>>> |\.\.\. '
    copybutton_prompt_is_regexp: true
    mathjax3_config: {options: {menuOptions: {settings: {inTabOrder: false}}}}
    html_sidebars:
      "**": [navbar-logo.html, search-button-field.html, book-pdf.html, sbt-sidebar-nav.html]
    html_use_index: false
    html_domain_indices: false
    html_show_copyright: false
    nb_mime_priority_overrides: [[latex, text/html, 15]]
    latex_toplevel_sectioning: chapter
    latex_domain_indices: false
    latex_table_style: [booktabs]
    latex_elements:
      papersize: a4paper
      pointsize: 11pt
      extraclassoptions: oneside,openany
      fncychap: ""
      makeindex: ""
      printindex: ""
      passoptionstopackages: \PassOptionsToPackage{no-math}{fontspec}
      fontpkg: >-
        \usepackage{mathpazo}
        \setmainfont{texgyrepagella}[Extension=.otf, UprightFont=*-regular, ItalicFont=*-italic,
        BoldFont=*-bold, BoldItalicFont=*-bolditalic]
        \setmonofont{DejaVu Sans Mono}[Scale=0.8, HyphenChar=None]
      preamble: \usepackage{monograph}
      sphinxsetup: >-
        hmargin=2.7cm, vmargin=2.8cm, TitleColor={gray}{0}, InnerLinkColor={HTML}{1A3F7A},
        OuterLinkColor={HTML}{1A3F7A}, VerbatimColor={gray}{0.96},
        pre_border-width=0pt, pre_border-radius=0pt, verbatimhintsturnover=false
