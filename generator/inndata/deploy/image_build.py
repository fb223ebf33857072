"""Builds and pushes the runtime image, with docker, podman or buildah."""

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from inndata.cloud.api import access_token
from inndata.cloud.registry import image_digest
from inndata.contract import names
from inndata.contract.errors import InndataError
from inndata.repo.model import Environment
from inndata.terraform.root_folder import write_files

CURRENT_TAG = names.SHARED_NAMES["image"].partition(":")[2]


def context_tag(context: Mapping[str, bytes]) -> str:
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in context.items()}
    return hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()[:32]


def find_builder() -> str:
    if found := next(filter(None, map(shutil.which, ("docker", "podman", "buildah"))), None):
        return found
    raise InndataError(
        "The runtime image must be built, and no builder is here.", "Install docker or podman."
    )


def require_working_builder() -> None:
    builder = find_builder()
    if subprocess.run([builder, "info"], capture_output=True).returncode:
        name = Path(builder).name
        raise InndataError(f"{name} is installed, but `{name} info` fails.", f"Start {name}, and try again.")


def _run(*arguments: str, stdin: str = "") -> None:
    done = subprocess.run(
        [find_builder(), *arguments], input=stdin, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise InndataError(
            f"The image's {arguments[0]} failed:\n\n{(done.stdout + done.stderr)[-3000:]}\n",
            f"If it names a package, correct `packages` in {names.SETTINGS_FILE}. Else try again.",
        )


def ensure_image(environment: Environment, context: Mapping[str, bytes]) -> str:
    """Builds and pushes the image if needed, and returns its name with digest. New services start with it."""
    repository, tag = environment.image_repository, context_tag(context)
    digest = image_digest(repository, tag)
    if digest is None or digest != image_digest(repository, CURRENT_TAG):
        tags = [f"{repository}:{tag}", f"{repository}:{CURRENT_TAG}"]
        base_image = os.environ.get("INNDATA_BASE_IMAGE")
        base = [f"--build-arg=BASE={base_image}"] if base_image else []
        with tempfile.TemporaryDirectory() as folder:
            write_files(Path(folder), context)
            _run("build", "--platform=linux/amd64", *base, *(f"--tag={each}" for each in tags), folder)
        host = repository.partition("/")[0]
        _run("login", "--username=oauth2accesstoken", "--password-stdin", host, stdin=access_token())
        try:
            for each in tags:
                _run("push", each)
        finally:
            _run("logout", host)
        digest = image_digest(repository, tag)
    return f"{repository}@{digest}"
