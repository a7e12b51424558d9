project = "failure-policy"
extensions = ["myst_parser", "sphinx.ext.autodoc"]
myst_heading_anchors = 2
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_preserve_defaults = True
