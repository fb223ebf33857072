"""A real PostgreSQL from .tools/, on loopback, with its files in a folder of its own."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from tests.support.cloud import eventually
from tests.support.terraform import TOOLS


class Postgres(ExitStack):
    def __init__(self, durable=False):
        """A test can do without fsync. A benchmark must pay for it."""
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        self.callback(shutil.rmtree, self.folder)
        self.password, self._numbers = secrets.token_hex(), count()
        (self.folder / "password").write_text(self.password)
        programs, as_user = self._programs()
        options = {"cwd": self.folder, "stdout": subprocess.DEVNULL, **as_user}
        initdb = ["-Ddata", "-Uadmin", "--pwfile=password", "--auth=password", "-EUTF8", "--no-locale", "-N"]
        subprocess.run([programs / "initdb", *initdb], check=True, **options)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        settings = ["-Ddata", "-h127.0.0.1", f"-p{self.port}", "-k", "", *(() if durable else ("-F",))]
        log = self.enter_context((self.folder / "log").open("w"))
        server = self.enter_context(
            subprocess.Popen([programs / "postgres", *settings], stderr=log, **options)
        )
        self.callback(server.send_signal, signal.SIGQUIT)

        def ready():
            said = (self.folder / "log").read_text()
            assert server.poll() is None, said
            return "ready to accept" in said

        eventually(ready)

    def _programs(self):
        """PostgreSQL refuses root, so root runs it as nobody, who may be shut out of the checkout."""
        assert (TOOLS / "bin/postgres").exists(), "Run tools/install_programs.py, which installs PostgreSQL"
        if os.geteuid():
            return TOOLS / "bin", {}
        for path in (self.folder, self.folder / "password"):
            shutil.chown(path, "nobody")
        programs = TOOLS / "bin"
        if not all(folder.stat().st_mode & 0o001 for folder in programs.parents):
            for part in ("bin", "lib", "share"):
                shutil.copytree(TOOLS / part, self.folder / part, symlinks=True)
            programs = self.folder / "bin"
        return programs, {"user": "nobody", "extra_groups": []}

    def address(self, database, user="admin"):
        return f"host=127.0.0.1 port={self.port} dbname={database} user={user} password={self.password}"

    def new_database(self):
        name = f"catalogue_{next(self._numbers)}"
        self.sql("postgres", f"CREATE DATABASE {name}")
        return name

    def sql(self, database, statement):
        return self._client("psql", "-XAt", "-c", statement, self.address(database))

    def load(self, database, file):
        self._client("psql", "-Xq", "-vON_ERROR_STOP=1", "-f", file, self.address(database))

    def dump(self, database):
        return self._client("pg_dump", self.address(database))

    def _client(self, program, *arguments):
        done = subprocess.run([TOOLS / "bin" / program, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout
