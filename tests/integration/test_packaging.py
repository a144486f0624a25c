"""Installed outside the checkout, the demo runs."""

import shutil
import site
import subprocess
import sys

import pytest

from tests.servers.daemon import CHECKOUT
from tests.servers.programs import require


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def from_a_wheel(folder):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, cwd=folder / "source")
    return next(folder.glob("*.whl"))


def from_git(folder):
    git = [require("git"), "-c", "user.name=test", "-c", "user.email=test@example.test"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(*git, *arguments, cwd=folder / "source")
    return f"git+file://{folder}/source"


@pytest.mark.parametrize("origin", [from_a_wheel, from_git])
def test_the_demo_runs_from_an_installed_copy(tmp_path, origin, monkeypatch):
    shutil.copytree(CHECKOUT / "nbmilter", tmp_path / "source/nbmilter")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(CHECKOUT / name, tmp_path / "source")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=tmp_path)
    # The libraries are borrowed, to need no network. The checkout is not on this path.
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    python, offline = (
        tmp_path / "env/bin/python",
        ["--no-deps", "--no-build-isolation", "--no-index"],
    )
    run(python, "-m", "pip", "install", "-I", *offline, origin(tmp_path), cwd=tmp_path)

    output = run(tmp_path / "env/bin/nbmilter", "demo", cwd=tmp_path)

    assert str(packages) in run(python, "-c", "import nbmilter; print(nbmilter)", cwd=tmp_path)
    for step in ("verdict=untrained", "verdict=ham", "held  ", "reason=released"):
        assert step in output
