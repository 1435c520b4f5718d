"""The name of the file that marks a demo's folder. It is apart so that `--help` can look for it and import nothing."""

# Only a folder that has this file is a demo's, and is deleted when that demo starts again.
MARKER_FILE = "made-by-consistencia-demo"
