"""Benchmarks of ensembles beside its peers: `python -m bench --help`."""
