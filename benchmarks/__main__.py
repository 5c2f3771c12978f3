"""Run the benchmarks, and write their sections of docs/benchmarks.md."""

import argparse
import importlib
import os
import platform
import re
import traceback
from importlib.metadata import version
from pathlib import Path

from .harness import DOCS

SECTIONS = [
    "training",
    "lists",
    "ratings",
    "accuracy",
    "hybrid",
    "raw_logs",
    "replay",
    "new_items",
    "baskets",
    "audiences",
    "updates",
    "backtest",
    "calls",
    "catalogue",
    "service",
    "scaling",
    "memory",
    "cluster",
    "clustering",
]
PACKAGES = [
    "scikit-learn",
    "numpy",
    "numba",
    "pandas",
    "implicit",
    "irspack",
    "cmfrec",
    "scikit-surprise",
    "dask",
    "faiss-cpu",
]
PAGE = DOCS / "benchmarks.md"


def machine():
    cpu = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", cpu)
    model = (name[1] if name else platform.machine()) + " with AVX-512" * ("avx512f" in cpu)
    return f"{os.cpu_count()} cores of {model}"


def introduction():
    return f"""# Benchmarks

`make bench` writes this page in about half an hour, and `make bench ARGS=training` one section of
it. It needs Linux and the [data sets](development.md#real-data). Other libraries, the *peers*, take
turns with ours in the same process. Seconds on a shared virtual machine vary by a third between
runs, so trust the ratios, and those to about a fifth. Ratios also differ between CPUs.

The *best baseline* is whichever of [`backtest`'s baselines](backtests.md#the-baselines) does best
on the test. **Our models' defaults and constants were chosen on these data sets**, so their lead
on your log may be smaller.

The machine has {machine()}.
The software is Python {platform.python_version()},
{", ".join(f"{package} {version(package)}" for package in PACKAGES)}.
"""


def title(name):
    return name.replace("_", " ").capitalize()


def write(name, text, is_alone):
    """A section that is run alone leaves the introduction as it is, for the other sections."""
    first, *parts = re.split(r"^## (.*)\n", PAGE.read_text("utf-8"), flags=re.MULTILINE)
    first = first.strip() + "\n" if is_alone else introduction()
    if f"{machine()}." not in first:
        text += f"\n\nThis section was measured on {machine()}."
    texts = dict(zip(parts[::2], parts[1::2], strict=True)) | {title(name): text}
    sections = [f"## {s}\n\n{texts[s].strip()}\n" for s in map(title, SECTIONS) if s in texts]
    PAGE.write_text("\n".join([first, *sections]), "utf-8")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; by default all")
    parser.add_argument(
        "--quick", action="store_true", help="only check that they run; write nothing"
    )
    arguments = parser.parse_args()
    for name in set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section {name!r}")
    failed = []
    for name in arguments.sections or SECTIONS:
        start = os.times()
        try:
            text = importlib.import_module(f"benchmarks.{name}").run(arguments.quick)
        # One failure should not cost the sections after it.
        except Exception:
            traceback.print_exc()
            failed.append(name)
            continue
        *cpu, seconds = (now - then for now, then in zip(os.times(), start, strict=True))
        print(f"## {title(name)}\n\n{text}\n")
        print(f"[{name}: {seconds:.0f} s, {sum(cpu):.0f} CPU s]\n", flush=True)
        if not arguments.quick:
            write(name, text, is_alone=bool(arguments.sections))
    if failed:
        raise SystemExit(f"These sections failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
