"""Runs one source's attempts on this machine."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from inndata.contract import names
from inndata.contract.access import processor_grants
from inndata.gateway.transaction import Transaction
from inndata.local.environment import home_variables
from inndata.local.fork_server_pool import ForkServerPool, ServerKind
from inndata.local.sources import LocalSource
from inndata.runtime.attempt import Attempt, Failure
from inndata.runtime.fork_client import ForkClient
from inndata.runtime.runner import ScriptRunner
from inndata.state.logs import Log
from inndata.state.releases import Bundle


class LocalRunner(ScriptRunner):
    """Enforces the grants that the source would have in the cloud, and remembers the latest transaction."""

    def __init__(self, source: LocalSource, pool: ForkServerPool) -> None:
        key = {names.KEY_VARIABLE: str(source.key_file)} if source.key_file else {}
        folder = f"{source.model.path}/"
        super().__init__(
            source.settings,
            pool.environment | key | {**source.debugger, **source.variables},
            folder,
            processor_grants(source.settings),
            {name: path for name, path in source.model.files.items() if not path.startswith(folder)},
        )
        self.transaction: Transaction | None = None
        self._is_debugging = bool(source.debugger)
        self._pool = pool
        self._settings_variables = source.settings.variables()
        home = tempfile.TemporaryDirectory(prefix="inndata-", ignore_cleanup_errors=True)
        self._home = Path(self._to_close.enter_context(home))

    def run(self, attempt: Attempt, log: Log) -> Failure | None:
        self.transaction = attempt.transaction
        failure = super().run(attempt, log)
        if failure and failure.uses_attempt and self._is_debugging:
            return failure._replace(is_final=True)  # a retry would stop at the same place again
        return failure

    def _start_fork_server(
        self, modules: Sequence[str], environment: Mapping[str, str], bundle: Bundle
    ) -> ForkClient:
        common = {name: value for name, value in environment.items() if name not in self._settings_variables}
        if not bundle.has_script:
            common["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's idle threads would spin as it loads
        self._server_kind = ServerKind(modules, common, bundle.has_script)
        variables = home_variables(self._home) | self._settings_variables
        return self._pool.take(self._server_kind, variables | bundle.behaviour.environment_variables())

    def _close_fork_server(self) -> None:
        server = self._fork_server
        is_fit_for_more = not (self._needs_fresh_process or self.is_stopping)
        if server and server.is_alive and server.child is None and is_fit_for_more:
            self._fork_server = None
            self._pool.give_back(self._server_kind, server)
        else:
            super()._close_fork_server()
