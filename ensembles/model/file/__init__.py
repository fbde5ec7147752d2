"""The model file: its container, its encoding of values, and the checks of what it holds.

docs/model-files.md is the specification.
"""
