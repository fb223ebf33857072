"""Keeps fork servers warm from one command to the next, since a start costs far more than a test's files."""

import hashlib
from contextlib import ExitStack, nullcontext
from pathlib import Path

from inndata.contract.names import KEY_VARIABLE
from inndata.local.environment import isolated_environment
from inndata.local.fork_server_pool import ForkServerPool
from inndata.local.sources import ensure_local_key

# What a LastingPool stands in for, by the name under which the commands know it.
STOOD_IN_FOR = {
    "inndata.local.driver.ForkServerPool": ForkServerPool,
    "inndata.local.samples.ForkServerPool": ForkServerPool,
    "inndata.cli.backends.local.ensure_local_key": ensure_local_key,
}


class LastingPool(ExitStack):
    """One real pool for all commands. It passes servers between them as it does between sources."""

    def __init__(self):
        super().__init__()
        self._pool, self._kinds, self._keys = None, {}, {}

    def stand_in(self, patch):
        stand_ins = {ForkServerPool: self._for_a_command, ensure_local_key: self._ensure_key}
        for name, real in STOOD_IN_FOR.items():
            patch.setattr(name, stand_ins[real])

    def _for_a_command(self, jobs):
        self._pool = self._pool or self.enter_context(ForkServerPool(jobs=6))
        first = self._pool.environment
        self.environment = isolated_environment(Path(first["HOME"]), first["GCE_METADATA_HOST"])
        return nullcontext(self)

    def _ensure_key(self, store, environment):
        """Every repo starts with the same key for an environment, so that they can share servers."""
        before = set(store.work_folder.glob("keys/*"))
        file = ensure_local_key(store, environment)
        if file not in before:
            file.write_bytes(self._keys.setdefault(environment, file.read_bytes()))
        return file

    def take(self, kind, source_variables):
        """Each repo has its own key file, so its path goes with the source and not with the server."""
        common = dict(kind.environment)
        if key_file := common.pop(KEY_VARIABLE, None):
            source_variables = {KEY_VARIABLE: key_file, **source_variables}
            if not kind.has_script:  # such a server never forks, and so remembers the first key that it loads
                common["DIGEST_OF_KEY"] = hashlib.sha256(Path(key_file).read_bytes()).hexdigest()
        kind = kind._replace(environment=common)
        server = self._pool.take(kind, source_variables)
        self._kinds[server] = kind
        return server

    def give_back(self, _, server):
        self._pool.give_back(self._kinds.pop(server), server)
