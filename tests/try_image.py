"""Builds the runtime image with buildah, and sends the example's files through it as Pub/Sub pushes.

    .venv/bin/python -m tests.try_image [ARGUMENTS FOR buildah build]

For example `--build-arg BASE=...`. It takes minutes and needs Linux, so it is not among the tests.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from inndata.contract.imports import table_name
from inndata.contract.names import KEY_VARIABLE
from inndata.data.keys import new_keyset
from inndata.publishing.deliveries import table_path
from inndata.repo.bundles import source_bundle
from inndata.repo.loading import load_repo
from inndata.repo.tree import FolderTree
from inndata.state.releases import ReleaseStore
from tests.support.cloud import Cloud, Instance
from tests.support.repos import EXAMPLE, generate

IMAGE = "localhost/inndata-runtime"
INSPECT = """
import importlib.util, os, sys, inndata.runtime.server, pandas, json
assert os.getuid() != 0
assert not any(map(importlib.util.find_spec, ["pyflakes", "jinja2", "git", "inndata.cli"]))
assert all(os.path.exists(module.__cached__) for module in (inndata, pandas, json))
print("Python", sys.version.split()[0], "as user", os.getuid())
"""
# Locally these hide the user's own; the image has its own, or needs none.
OF_THIS_MACHINE = (
    "PATH",
    "PYTHON",
    "LD_",
    "HOME",
    "USERPROFILE",
    "APPDATA",
    "LOCALAPPDATA",
    "CLOUDSDK",
    "SSL_",
    "REQUESTS_",
)


def buildah(*arguments):
    return subprocess.check_output(["buildah", *arguments], text=True).strip()


def send_samples(cloud, in_container, source):
    settings = cloud.settings
    bundle = source_bundle(FolderTree(EXAMPLE), source)
    ReleaseStore(cloud.store, settings.scripts_bucket, source.stored_name).release(bundle, "", settings)
    variables = {k: v for k, v in cloud.environment().items() if not k.startswith(OF_THIS_MACHINE)}
    variables |= settings.variables() | {
        "PORT": "0",
        "INNDATA_HOST": "127.0.0.1",
        KEY_VARIABLE: new_keyset().replace("\n", ""),
    }
    config = json.loads(buildah("inspect", "--type=image", IMAGE))["OCIv1"]["config"]
    started = time.monotonic()
    instance = Instance(in_container(variables, *config["Entrypoint"], *config["Cmd"]), None)
    try:
        for sample in sorted((EXAMPLE / "samples" / source.folder_name).iterdir()):
            status = instance.push(
                cloud.upload(source.infrastructure.folder_prefix + sample.name, sample.read_bytes())
            )
            start = (
                table_name(sample.name)
                if source.is_import
                else source.infrastructure.folder_prefix + sample.stem
            )
            if tables := source.behaviour.tables:
                start = table_path(tables[0], source.infrastructure.folder_prefix)
            outputs = [item.name for item in cloud.store.list(settings.product_bucket, start)]
            assert (status, instance.logs["stderr"]) == (204, []), instance.logs
            assert outputs
            print(
                f"{time.monotonic() - started:4.1f} s after the start: {sample.name} -> {', '.join(outputs)}"
            )
    finally:
        instance.process.terminate()
        instance.wait()


def main(folder):
    generate("image", EXAMPLE, "--out", folder / "context")
    build = ["buildah", "build", "--isolation=chroot", f"--tag={IMAGE}", *sys.argv[1:], folder / "context"]
    subprocess.run(build, check=True)
    container = buildah("from", IMAGE)

    def in_container(variables, *command):
        options = [f"--env={name}={value}" for name, value in variables.items()]
        return ["buildah", "run", "--isolation=chroot", *options, container, "--", *command]

    try:
        subprocess.run(in_container({}, "python3", "-c", INSPECT), check=True)
        with Cloud(folder) as cloud:
            for environment in load_repo(FolderTree(EXAMPLE), EXAMPLE.name).repo.environments:
                for source in environment.sources:
                    cloud.settings = environment.processor_settings(source)
                    send_samples(cloud, in_container, source)
    finally:
        buildah("rm", container)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
