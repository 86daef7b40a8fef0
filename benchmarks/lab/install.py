"""Builds the services under dist/lab, from their pinned dependencies, when their sources have changed."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from examples.shop.process import ROOT, ShopError

SOURCES = Path(__file__).parent / "services"
BUILT = ROOT / "dist" / "lab"

COMMANDS = {
    "node": [["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"]],
    "python": [
        [sys.executable, "-m", "venv", "venv"],
        ["venv/bin/pip", "install", "--quiet", "--no-deps", "-r", "requirements.txt"],
    ],
    "java": [
        ["mvn", "--batch-mode", "--quiet", "dependency:copy-dependencies", "dependency:copy"],
        ["javac", "-cp", "target/dependency/*", "-d", ".", "Orders.java", "Peers.java", "Store.java", "Switches.java"],
    ],
    "go": [["go", "build", "-trimpath", "-o", "service", "."]],
}


def install() -> None:
    BUILT.mkdir(parents=True, exist_ok=True)
    with (BUILT / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for language in COMMANDS:
            _build(language)


def _build(language: str) -> None:
    sources = sorted(path for path in (SOURCES / language).iterdir() if path.is_file())
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    folder = BUILT / language
    if (folder / "digest").exists() and (folder / "digest").read_text() == digest:
        return
    print(f"Building the {language} services in {folder}", file=sys.stderr, flush=True)
    folder.mkdir(exist_ok=True)
    for path in sources:
        shutil.copy(path, folder)
    for command in COMMANDS[language]:
        try:
            subprocess.run(command, cwd=folder, check=True, stdout=sys.stderr, env={**os.environ, "PYTHONPATH": ""})
        except (OSError, subprocess.CalledProcessError) as error:
            raise ShopError(f"Cannot build the {language} services: {error}") from None
    if language == "go":
        (folder / "model.bin").write_bytes(bytes(1024))
    (folder / "digest").write_text(digest)
