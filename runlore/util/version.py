"""Identifies the running code, so that nothing which it computed and kept is used by other code."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

# The libraries that decide how an entry is read.
_PARSERS = ("markdown-it-py", "PyYAML", "python-dateutil", "snowballstemmer")


@cache
def code_digest() -> str:
    """Return a digest of RunLore's source and its parsers' versions. The first call blocks.

    `__version__` would not do, since all installs from Git between two releases share it.
    """
    digest = hashlib.sha256(" ".join(map(version, _PARSERS)).encode())
    for file in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.hexdigest()
