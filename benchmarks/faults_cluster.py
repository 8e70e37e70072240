"""A PostgreSQL server, a pooler and a small disk that belong to one run, so that it may break them."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

PGBOUNCER = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
_DEBIAN = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
INITDB = shutil.which("initdb") or (str(_DEBIAN[-1]) if _DEBIAN else None)

# Neither program runs as root.
_AS: dict[str, Any] = (
    {"user": "postgres", "group": "postgres", "extra_groups": []} if os.geteuid() == 0 else {}
)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def wait_for_port(port: int, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + 60
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
            return
        time.sleep(0.02)
    raise RuntimeError(f"{process.args!r} did not start")


class Cluster:
    """On loopback, with PostgreSQL's default durability. One that `folder` already holds is used again."""

    def __init__(self, folder: Path, *, log_file_megabytes: int = 16, **settings: object) -> None:
        self.data = folder / "data"
        self.port = free_port()
        self._folder = folder
        self._settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", **settings}
        if not self.data.exists():
            (folder / "password").write_text(secrets.token_hex(12))
            if _AS:
                shutil.chown(folder, "postgres")
            self._run(
                *("initdb", "-U", "backstory", "--pwfile", "password", "--auth", "scram-sha-256"),
                *(
                    "--encoding",
                    "UTF8",
                    "--locale",
                    "C",
                    "--wal-segsize",
                    str(log_file_megabytes),
                    "--no-sync",
                ),
            )
        self.password = (folder / "password").read_text()

    @property
    def url(self) -> str:
        return self._url(self.port)

    def start(self) -> None:
        settings = " ".join(f"-c {name}={value}" for name, value in self._settings.items())
        self._run("pg_ctl", "start", "-l", os.devnull, "-o", f"-p {self.port} {settings}")

    def stop(self, *, crash: bool = False) -> None:
        """A `crash` ends every process at once, so that the next start must recover from the log."""
        self._run("pg_ctl", "stop", "-m", "immediate" if crash else "fast")

    @property
    def running(self) -> bool:
        return self._run("pg_ctl", "status", check=False) == 0

    @contextmanager
    def pooled(self, connections: int) -> Iterator[str]:
        """The URL of a PgBouncer in transaction mode, which gives each transaction the next connection."""
        port = free_port()
        (self._folder / "users").write_text(f'"backstory" "{self.password}"\n')
        (self._folder / "pooler.ini").write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={self.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\n"
            f"default_pool_size = {connections}\nserver_round_robin = 1\n"
        )
        with subprocess.Popen([str(PGBOUNCER), "-q", "pooler.ini"], cwd=self._folder, **_AS) as pooler:
            try:
                wait_for_port(port, pooler)
                yield self._url(port)
            finally:
                pooler.kill()

    def __enter__(self) -> "Cluster":
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self.running:
            self.stop()

    def _url(self, port: int) -> str:
        return f"postgresql://backstory:{self.password}@127.0.0.1:{port}/postgres"

    def _run(self, program: str, *arguments: str, check: bool = True) -> int:
        command = [str(Path(str(INITDB)).resolve().with_name(program)), *arguments, "-D", "data"]
        return subprocess.run(
            command, cwd=self._folder, check=check, stdout=subprocess.DEVNULL, **_AS
        ).returncode


@contextmanager
def throwaway(**settings: object) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), **settings) as cluster:
        yield cluster


@contextmanager
def small_disk(megabytes: int) -> Iterator[Path]:
    """A file system in memory. Raises `PermissionError` without the right to mount one."""
    with tempfile.TemporaryDirectory() as folder:
        mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]
        if subprocess.run(mount, capture_output=True).returncode:
            raise PermissionError("a small disk must be mounted, which takes root on Linux")
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)
