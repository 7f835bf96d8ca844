"""Locks on a store, on file systems that have them and on those that do not."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, SoftFileLock, Timeout

_PATIENCE = 20.0  # seconds, far more than writing a chunk takes


def _take(file: Path, timeout: float, stack: ExitStack) -> None:
    try:
        stack.enter_context(FileLock(file, timeout=timeout))
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP):
            raise
        stack.enter_context(SoftFileLock(file.with_suffix(".soft"), timeout=timeout))


@contextmanager
def run_lock(folder: Path) -> Iterator[None]:
    """Keep other runs out. Without the system's locks, a killed run leaves its file behind."""
    with ExitStack() as stack:
        try:
            _take(folder / "run.lock", 0, stack)
        except Timeout as held:
            raise OSError(
                f"Another run is writing to {folder.parent}. Wait for it, or stop it. If it was"
                f" killed, and the file system has no locks, delete {held.lock_file}."
            ) from None
        yield


@contextmanager
def stream_lock(folder: Path, stream: int) -> Iterator[None]:
    """Write one chunk at a time. A lock that is held for long is a killed worker's."""
    with ExitStack() as stack:
        try:
            _take(folder / f"{stream}.lock", _PATIENCE, stack)
        except Timeout as held:
            Path(held.lock_file).unlink(missing_ok=True)
            _take(folder / f"{stream}.lock", _PATIENCE, stack)
        yield
