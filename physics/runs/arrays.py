"""One array of a store. Each chunk ends in a checksum, and damage is named by its file."""

from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec

_UNREADABLE = (ValueError, RuntimeError, TypeError, KeyError, FileNotFoundError)
_BLOCK_BYTES = 2**26


class Span(NamedTuple):
    """Rows ``start:stop`` of one stream, within one chunk."""

    stream: int
    start: int
    stop: int


class DamageError(ValueError):
    """A file of a store is lost, or is not as it was written."""

    def __init__(self, store: Path, file: str) -> None:
        super().__init__(store, file)

    def __str__(self) -> str:
        store, file = self.args
        what = "has a damaged file" if (store / file).exists() else "has lost the file"
        return f"{store} {what} {file}. Run the same simulation again to recompute that part."


class StoredArray:
    """The variable ``name`` of the store at ``path``."""

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path, name

    def create(self, **layout: Any) -> None:
        """Write the array's description. Chunks that are there are kept."""
        (self.path / self.name / "zarr.json").unlink(missing_ok=True)
        zarr.create_array(
            self.path / self.name, compressors=[ZstdCodec(), Crc32cCodec()], zarr_format=3, **layout
        )
        vars(self).pop("zarr", None)

    @cached_property
    def zarr(self) -> Any:
        """Opening it writes nothing."""
        try:
            array = zarr.open_array(self.path / self.name, mode="r+", zarr_format=3)
        except _UNREADABLE as error:
            raise DamageError(self.path, f"{self.name}/zarr.json") from error
        return array.with_config({"write_empty_chunks": True})

    def file(self, span: Span) -> str:
        """Where the span's chunk is, within the store."""
        chunk = (span.stream, span.start // self.zarr.chunks[1], *(0,) * (self.zarr.ndim - 2))
        return f"{self.name}/{self.zarr.metadata.encode_chunk_key(chunk)}"

    def require_present(self, spans: list[Span]) -> None:
        """Zarr would read a lost chunk as its fill value."""
        for span in spans:
            if not (self.path / self.file(span)).exists():
                raise DamageError(self.path, self.file(span))

    def read(self, spans: list[Span]) -> np.ndarray:
        """The rows of spans that follow each other, stream by stream."""
        self.require_present(spans)
        first, last = spans[0], spans[-1]
        rows = slice(min(span.start for span in spans), max(span.stop for span in spans))
        try:
            block = self.zarr[first.stream : last.stream + 1, rows]
        except _UNREADABLE as error:
            if len(spans) == 1:
                raise DamageError(self.path, self.file(first)) from error
            return np.concatenate([self.read([span]) for span in spans])
        parts = [block[n - first.stream, a - rows.start : b - rows.start] for n, a, b in spans]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def whole(self) -> np.ndarray:
        """An array that has no streams."""
        try:
            if self.zarr.nchunks_initialized == self.zarr.nchunks:
                return self.zarr[:]
        except _UNREADABLE:
            pass
        raise DamageError(self.path, f"{self.name}/c/0")

    def damaged(self, spans: list[Span]) -> dict[Span, DamageError]:
        """The spans that cannot be read, found by halving."""
        if len(spans) > 1 and self.zarr.nbytes > _BLOCK_BYTES:
            return {k: v for span in spans for k, v in self.damaged([span]).items()}
        try:
            if spans:
                self.read(spans)
        except DamageError as error:
            half = len(spans) // 2
            return (
                self.damaged(spans[:half]) | self.damaged(spans[half:])
                if half
                else {spans[0]: error}
            )
        return {}
