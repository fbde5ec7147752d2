"""Run ensembles beside its peers with the same settings, and print Markdown tables."""

import argparse
import json
import os
import platform
import sys
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path

from bench import generated, report, tables
from bench.contender import is_ours
from bench.families import FAMILIES
from bench.run import Comparison, Plan, compare


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("--family", choices=FAMILIES, default="boosting", help="default: %(default)s")
    add("--tables", type=Path, metavar="FOLDER", help="Parquet tables, listed in a tables.json")
    add(
        "--cases",
        nargs="+",
        metavar="NAME",
        help=f"default: {' '.join(generated.CASES)}; or, with --tables, those with at least "
        f"{tables.MIN_DEFAULT_ROWS:,} rows and at most {tables.MAX_DEFAULT_FEATURES} features; "
        "workloads, bagging, adaboost and gradient-boosting have their own",
    )
    libraries = "; ".join(f"{name}: {' '.join(each.contenders)}" for name, each in FAMILIES.items())
    add("--libraries", nargs="+", metavar="NAME", help=f"default: all ({libraries})")
    add("--threads", nargs="+", type=positive, default=[1, 2], metavar="N", help="default: 1 2")
    add("--repeats", type=positive, default=2, metavar="N", help="default: %(default)s")
    add("--json", type=Path, metavar="FILE", help="also write every measurement here")
    return parser


def _check_names(parser: argparse.ArgumentParser, names: list[str], known: Collection[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        parser.error(f"unknown: {' '.join(unknown)}; choose from: {' '.join(known)}")


def _machine() -> str:
    cpu_info = Path("/proc/cpuinfo")
    lines = cpu_info.read_text().splitlines() if cpu_info.exists() else []
    models = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return (
        f"{next(models, platform.machine())}, {os.cpu_count()} cores, {platform.system()}, "
        f"Python {platform.python_version()}"
    )


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    family = FAMILIES[options.family]
    cases = {**generated.CASES, **(family.cases or {})}
    defaults = list(family.cases or cases)
    if options.tables:
        if not (options.tables / "tables.json").is_file():
            parser.error(f"--tables: no tables.json in {options.tables}")
        found = tables.find(options.tables, everything=bool(options.cases or family.tables))
        cases |= found
        defaults = [name for name in family.tables or found if name in found]
    libraries = options.libraries or list(family.contenders)
    names = options.cases or defaults
    _check_names(parser, libraries, family.contenders)
    _check_names(parser, names, cases)
    if not names:
        parser.error("no table runs by default; name some in --cases")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"--json: no folder {options.json.parent}")

    plan = Plan(options.family, libraries, options.threads, options.repeats)
    header = {"machine": _machine(), "settings": family.settings, **asdict(plan)}
    print(f"# Benchmark: {plan.family}\n\n{header['machine']}. Repeats: {plan.repeats}.\n")
    print(f"{family.settings}.\n\n{report.LEGEND}\n", flush=True)
    comparisons: list[Comparison] = []
    for name in names:
        for comparison in compare(name, cases[name](), plan):
            comparisons.append(comparison)
            print(report.details(comparison, family.reference), end="\n\n", flush=True)
        if options.json:  # after each case, so that an interrupted run keeps what it has
            results = header | {"comparisons": [asdict(each) for each in comparisons]}
            options.json.write_text(json.dumps(results, indent=1) + "\n")
    print(report.summary(comparisons, family.reference))
    return int(any(is_ours(name) for each in comparisons for name in each.failures))


if __name__ == "__main__":
    sys.exit(main())
