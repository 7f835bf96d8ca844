"""A Zarr store that workers fill chunk by chunk, and that survives being killed at any moment.

Each variable has the shape (stream, row, ...), so more samples only lengthen the second axis.
After a chunk's data comes its marker, a file named ``<stream>-<end row>``, which also holds the
state of a Markov chain. Every file appears by an atomic rename, and carries a checksum.
"""

import io
import json
import uuid
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import dask.array
import numpy as np
import xarray as xr
import zarr

from phaselens.physics.dataset import (
    DIMENSIONS,
    FORMAT_VERSION,
    build_dataset,
    package_version,
    require_known_format,
)
from phaselens.physics.runs.arrays import DamageError, Span, StoredArray
from phaselens.physics.runs.locks import run_lock, stream_lock
from phaselens.physics.runs.plan import Plan

_PROGRESS = "phaselens_progress"
_OPTIONAL = {"degenerate", "entanglement_entropy"}  # a store may lack these, and be extended


def is_store(path: Path) -> bool:
    """Whether ``simulate`` made this folder."""
    return (path / _PROGRESS).is_dir()


class Store:
    """One simulation's folder."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).absolute()
        self._progress = self.path / _PROGRESS

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return Store, (self.path,)

    @cached_property
    def manifest(self) -> dict[str, Any]:
        """The plan's settings and sizes. It is written last, and so marks a usable store."""
        file = self._progress / "manifest.json"
        if not file.exists():
            raise ValueError(f"{self.path} holds no samples yet. Run the same simulation again.")
        try:
            manifest = json.loads(file.read_bytes())
            version = int(manifest["format_version"])
        except (ValueError, KeyError, TypeError):
            manifest, version = {"checksum": None}, 0
        require_known_format(version, self.path)
        if "checksum" in manifest and manifest.pop("checksum") != _checksum(manifest):
            raise ValueError(
                f"{file} is damaged, so it is unknown which simulation the store holds. Restore"
                " the file from a copy, or simulate under another name."
            )
        return manifest

    @contextmanager
    def claimed(self, plan: Plan, chunk_rows: int) -> Iterator[None]:
        """Create, or check, extend and mend, the store, and keep other runs out meanwhile."""
        if (
            self.path.exists()
            and not is_store(self.path)
            and (self.path.is_file() or any(self.path.iterdir()))
        ):
            raise FileExistsError(
                f"{self.path} exists and is not a phaselens store. Choose another name."
            )
        self._progress.mkdir(parents=True, exist_ok=True)
        with run_lock(self._progress):
            if (self._progress / "manifest.json").exists():
                self._extend(plan)
                self._discard_damage(plan)
            else:
                self._create(plan, chunk_rows)
            yield

    def _create_array(self, name: str, plan: Plan, lengths: list[int], chunk_rows: int) -> None:
        (shape, kind), dims = plan.variables[name], DIMENSIONS.get(name, ())
        if name == "probability" and plan.mirrored:
            shape, dims = (shape[0] // 2,), ("half_basis",)
        self._array(name).create(
            shape=(len(lengths), max(lengths), *shape),
            chunks=(1, chunk_rows, *shape),
            dtype=kind,
            # Not zero, which is a plausible value, should another program read the store.
            fill_value=np.iinfo(kind).min if np.dtype(kind).kind == "i" else np.nan,
            dimension_names=("stream", "row", *dims),
        )

    def _write_basis(self, plan: Plan) -> None:
        if plan.basis is not None:
            self._array("basis").create(
                data=plan.basis,
                chunks=plan.basis.shape,
                dimension_names=("basis",),
                config={"write_empty_chunks": True},
            )

    def _create(self, plan: Plan, chunk_rows: int) -> None:
        zarr.open_group(self.path, mode="a", zarr_format=3).require_group(_PROGRESS)
        for name in plan.variables:
            self._create_array(name, plan, plan.lengths, chunk_rows)
        self._write_basis(plan)
        self._write_manifest(
            format_version=FORMAT_VERSION,
            settings=plan.settings,
            fingerprint=plan.fingerprint,
            attrs=plan.attrs | {"phaselens_version": package_version()},
            phases=plan.phases,
            lengths=plan.lengths,
            chunk_rows=chunk_rows,
            variables=list(plan.variables),
            mirrored=plan.mirrored,
        )

    def _require_same_settings(self, plan: Plan) -> None:
        """Refuse to mix two simulations, and name what differs."""
        stored, asked = self.manifest["settings"], json.loads(json.dumps(plan.settings))
        differences = [
            f"{name} is {stored.get(name)} there and {asked.get(name)} here"
            for name in stored | asked
            if stored.get(name) != asked.get(name)
        ]
        known, stored_variables = self.manifest.get("fingerprint"), set(self.manifest["variables"])
        edited = known and plan.fingerprint and not np.allclose(known, plan.fingerprint, 1e-10, 0)
        if (
            edited
            or stored_variables - set(plan.variables)
            or set(plan.variables) - stored_variables - _OPTIONAL
        ):
            differences = differences or ["the model's function gives other matrices now"]
        with suppress(DamageError):
            if plan.basis is not None and len(plan.basis) != (size := len(self._basis())):
                differences.append(
                    f"a state has {size:,} probabilities there and {len(plan.basis):,} here"
                )
        if differences:
            raise ValueError(
                f"{self.path} holds another simulation: {'; '.join(differences)}. "
                "Repeat its parameters to resume it, or choose another name."
            )

    def _extend(self, plan: Plan) -> None:
        self._require_same_settings(plan)
        lengths = list(plan.lengths)
        for span in self.finished():
            lengths[span.stream] = max(lengths[span.stream], span.stop)
        for name in self.manifest["variables"]:
            try:
                array = self._array(name).zarr
            except DamageError:
                self._create_array(name, plan, lengths, self.manifest["chunk_rows"])
                continue
            if array.shape[1] < max(lengths):
                array.resize((len(lengths), max(lengths), *array.shape[2:]))
        self._write_manifest(**self.manifest | {"lengths": lengths})

    def _write_manifest(self, **manifest: Any) -> None:
        manifest["checksum"] = _checksum(manifest)
        _replace(self._progress / "manifest.json", json.dumps(manifest, indent=1).encode())
        vars(self).pop("manifest", None)

    def _array(self, name: str) -> StoredArray:
        return StoredArray(self.path, name)

    def _basis(self) -> np.ndarray:
        return self._array("basis").whole()

    def damage(self) -> dict[Span, DamageError]:
        """Read every finished chunk, and list those that are lost or fail their checksum."""
        spans = self.finished()
        found = (self._array(name).damaged(spans) for name in self.manifest["variables"])
        return {span: error for each in found for span, error in each.items()}

    def _discard_damage(self, plan: Plan) -> None:
        """Turn damaged chunks into unfinished ones."""
        try:
            self._basis()
        except DamageError:
            self._write_basis(plan)
        for span, error in self.damage().items():
            warnings.warn(f"Computing {error.args[1]} again: it is lost or damaged.", stacklevel=1)
            self._discard(span)
        # A chain carries on from its saved state. Without one, go back to where there is one.
        size = self.manifest["chunk_rows"]
        for stream, row, _ in self.remaining() if plan.sequential else ():
            while row and self._marker(stream, row).exists() and not self._state(stream, row):
                earlier = Span(stream, (row - 1) // size * size, row)
                self._discard(earlier)
                row = earlier.start

    def _discard(self, span: Span) -> None:
        for row in range(span.start + 1, span.stop + 1):
            self._marker(span.stream, row).unlink(missing_ok=True)

    def _marker(self, stream: int, row: int) -> Path:
        return self._progress / f"{stream}-{row}"

    def _state(self, stream: int, row: int) -> bytes:
        """A chain's state before this row, or nothing if it is lost or damaged."""
        try:
            state = self._marker(stream, row).read_bytes()
            return b"" if zipfile.ZipFile(io.BytesIO(state)).testzip() else state
        except (FileNotFoundError, zipfile.BadZipFile, EOFError, RuntimeError, ValueError):
            return b""

    def finished(self) -> list[Span]:
        """The finished part of each chunk that has one, in order."""
        size, ends = self.manifest["chunk_rows"], {}
        markers = (marker.name.split("-") for marker in self._progress.glob("[0-9]*-*[0-9]"))
        for stream, stop in sorted((int(stream), int(stop)) for stream, stop in markers):
            if stop:
                ends[stream, (stop - 1) // size * size] = stop
        return [Span(stream, start, stop) for (stream, start), stop in ends.items()]

    def progress(self) -> tuple[int, int]:
        """The number of finished samples, and of all."""
        return sum(span.stop - span.start for span in self.finished()), sum(
            self.manifest["lengths"]
        )

    def remaining(self) -> list[Span]:
        """The rows that are still to be computed."""
        ends = {span[:2]: span.stop for span in self.finished()}
        spans = chunk_spans(self.manifest["lengths"], self.manifest["chunk_rows"])
        rest = (span._replace(start=ends.get(span[:2], span.start)) for span in spans)
        return [span for span in rest if span.start < span.stop]

    def fill(self, plan: Plan, span: Span) -> None:
        """Compute and write one span. Doing so twice, or twice at once, is harmless."""
        before, after = (self._marker(span.stream, row) for row in span[1:])
        if after.exists():
            return
        state = self._state(span.stream, span.start) if plan.sequential else b""
        columns, state = plan.compute(*span, state, lambda early: _replace(before, early))
        if plan.mirrored:
            columns["probability"] = np.split(columns["probability"], 2, axis=1)[0]
        # A worker left over from a killed run may be rewriting the same chunk.
        with stream_lock(self._progress, span.stream):
            if after.exists():
                return
            for array in map(self._array, self.manifest["variables"]):
                if span.start % array.zarr.chunks[1] == 0 and array.damaged(
                    [span]
                ):  # Zarr reads a chunk before it writes a part of it
                    (self.path / array.file(span)).unlink(missing_ok=True)
                array.zarr[span.stream, span.start : span.stop] = columns[array.name]
            _replace(after, state)

    def read(self, *, partial: bool = False) -> xr.Dataset:
        """The samples, stream by stream. The large variables are read when they are used."""
        (done, total), spans, manifest = self.progress(), self.finished(), self.manifest
        if not done or (done < total and not partial):
            raise ValueError(
                f"{self.path} is unfinished: it has {done:,} of {total:,} samples. Run the same "
                "simulation again to finish it, or pass partial=True to open what is there."
            )
        columns = {name: self._column(name, spans) for name in manifest["variables"]}
        if manifest["mirrored"]:
            half = columns["probability"]
            whole = (half.chunks[0], (2 * half.shape[1],))
            columns["probability"] = half.map_blocks(_unfold, chunks=whole, meta=np.empty((0, 0)))
        columns["phase"] = phase_column(manifest["phases"], spans)
        basis = self._basis() if "probability" in columns else None
        return build_dataset(columns, manifest["attrs"], basis=basis)

    def _column(self, name: str, spans: list[Span]) -> Any:
        array = self._array(name)
        if name not in ("probability", "amplitude", "frames"):
            return array.read(spans)
        array.require_present(spans)
        return dask.array.map_blocks(
            _SpanReader(array, spans),
            chunks=(
                tuple(span.stop - span.start for span in spans),
                *((n,) for n in array.zarr.shape[2:]),
            ),
            meta=np.empty((0,) * (array.zarr.ndim - 1), array.zarr.dtype),
            name=f"{name}-{uuid.uuid4().hex}",
        )


class _SpanReader:
    def __init__(self, array: StoredArray, spans: list[Span]) -> None:
        self.array, self.spans = array, spans

    def __call__(self, block_id: tuple[int, ...] = ()) -> np.ndarray:
        return self.array.read([self.spans[block_id[0]]])


def _checksum(manifest: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(manifest).encode())


def _unfold(half: np.ndarray) -> np.ndarray:
    return np.hstack([half, half[:, ::-1]])


def chunk_spans(lengths: list[int], chunk_rows: int) -> list[Span]:
    """Cut each stream into chunks."""
    return [
        Span(stream, start, min(start + chunk_rows, length))
        for stream, length in enumerate(lengths)
        for start in range(0, length, chunk_rows)
    ]


def phase_column(phases: list[str], spans: list[Span]) -> np.ndarray:
    """The label of every row of the spans."""
    labels = np.array([phases[span.stream] for span in spans], dtype=object)
    return np.repeat(labels, [span.stop - span.start for span in spans])


def _replace(file: Path, content: bytes) -> None:
    temporary = file.with_name(f"{uuid.uuid4().hex}.partial")
    try:
        temporary.write_bytes(content)
        temporary.replace(file)
    finally:
        temporary.unlink(missing_ok=True)
