"""The files from which the runtime image is built."""

from collections.abc import Sequence

from inndata.contract import limits
from inndata.contract.resources import PACKAGE, TEMPLATES
from inndata.repo.model import Package

_DATA = ("data/fileimport/*.py", "data/fixedwidth/*.py", "data/privacy/*.py", "data/readers/*.py")
# The tool's own modules stay out, and so do the packages that they need.
_SHIPPED = ("__init__.py", "state/*.py", "contract/*.py", "cloud/*.py", "runtime/*.py", "data/*.py", *_DATA)


def image_context(packages: Sequence[Package]) -> dict[str, bytes]:
    folder = TEMPLATES / "runtime"
    python = ".".join(map(str, limits.IMAGE_PYTHON))
    code = sorted(file for pattern in _SHIPPED for file in PACKAGE.glob(pattern))
    return {
        "Dockerfile": (folder / "Dockerfile").read_bytes().replace(b"{python}", python.encode()),
        "requirements.txt": (folder / "requirements.txt").read_bytes(),
        "packages.txt": "".join(sorted({f"{each.name}=={each.version}\n" for each in packages})).encode(),
        **{f"inndata/{file.relative_to(PACKAGE).as_posix()}": file.read_bytes() for file in code},
    }
