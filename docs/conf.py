project = "failure-policy"
extensions = ["myst_parser"]
myst_heading_anchors = 4
