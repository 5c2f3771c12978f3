"""A process that runs an earlier release, so that both can take turns in one benchmark."""

import multiprocessing
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[1]
RELEASE = "f79a3ad"


def process(commit=None):
    """A pool of one process, in which `sklearn_recsys` is that of a commit, or by default ours."""
    folder = ROOT if commit is None else ROOT / "build" / commit
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        archive = folder.with_suffix(".tar")
        command = ["git", "archive", f"--output={archive}", commit, "sklearn_recsys"]
        subprocess.run(command, cwd=ROOT, check=True)
        shutil.unpack_archive(archive, folder, filter="data")
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(1, context, _import_from, (folder,))


def _import_from(folder):
    sys.path.insert(0, str(folder))
    import sklearn_recsys

    assert Path(sklearn_recsys.__file__).parents[1] == folder
