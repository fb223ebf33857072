"""The one place where `--local` decides between the cloud and this machine."""

from inndata.cli.backends.interface import Backend
from inndata.repo.location import Location


def choose_backend(location: Location, local: str | None, jobs: int = 1) -> Backend:
    """`local` is None for the cloud, empty for the default folder of buckets, or another folder."""
    if local is None:
        from inndata.cli.backends.cloud import CloudBackend

        return CloudBackend()
    from inndata.cli.backends.local import LocalBackend

    return LocalBackend(location, local, jobs)
