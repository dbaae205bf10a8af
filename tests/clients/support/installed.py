"""Finds the clients, which scripts/clients installs."""

import importlib.util
import os
import shutil
from pathlib import Path

import pytest

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
_FOLDER = Path(os.environ.get("MODELMIRROR_TEST_CLIENTS") or _CACHE / "modelmirror-clients")
_ENVIRONMENTS = {"current": "the current huggingface_hub, pooch and Python 3.13",
                 "hub-0.36": "huggingface_hub 0.36",
                 "heavy": "the model libraries, which need --heavy",
                 "llama": "llama.cpp, which needs --heavy",
                 "minio": "MinIO",
                 "actionlint": "actionlint",
                 "stores": "boto3, s3fs, oras and Ollama"}


def _lacking(client):
    pytest.fail(f"missing: {client}; run scripts/clients", pytrace=False)


def permission(what, is_given):
    """For what a container or a hardened kernel may forbid."""
    if not is_given:
        _lacking(what)


def program(name):
    return shutil.which(name) or shutil.which(name, path=_FOLDER / name / "bin") or _lacking(name)


def conda_program():
    """The one with which scripts/clients makes the environments."""
    names = os.environ.get("MODELMIRROR_CONDA", "micromamba mamba conda").split()
    return next(filter(None, map(shutil.which, names)), None) or _lacking("micromamba")


def module(name):
    return importlib.util.find_spec(name) or _lacking(f"Python's {name}")


def from_conda(environment, name="python"):
    if not (_FOLDER / environment / "requested").exists():
        _lacking(_ENVIRONMENTS[environment])
    return _FOLDER / environment / "bin" / name
