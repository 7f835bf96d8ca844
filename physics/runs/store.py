"""A Zarr store that workers fill chunk by chunk, and that survives being killed at any moment.

Each variable has the shape (stream, row, ...), so more samples only lengthen the second axis.
After a chunk's data comes its marker, a file named ``<stream>-<end row>``, which also holds the
state of a Markov chain. Every file appears by an atomic rename.
"""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import dask.array
import numpy as np
import xarray as xr
import zarr
from filelock import FileLock, Timeout

from phaselens.physics.dataset import (
    DIMENSIONS,
    FORMAT_VERSION,
    build_dataset,
    package_version,
    require_known_format,
)
from phaselens.physics.runs.plan import Plan

_PROGRESS = "phaselens_progress"


class Span(NamedTuple):
    """Rows ``start:stop`` of one stream, within one chunk."""

    stream: int
    start: int
    stop: int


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
        manifest = json.loads(file.read_text())
        require_known_format(manifest["format_version"], self.path)
        return manifest

    @contextmanager
    def claimed(self, plan: Plan, chunk_rows: int) -> Iterator[None]:
        """Create, or check and extend, the store, and keep other runs out meanwhile."""
        if (
            self.path.exists()
            and not is_store(self.path)
            and (self.path.is_file() or any(self.path.iterdir()))
        ):
            raise FileExistsError(
                f"{self.path} exists and is not a phaselens store. Choose another name."
            )
        self._progress.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._progress / "run.lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise OSError(
                f"Another run is writing to {self.path}. Wait for it, or stop it."
            ) from None
        try:
            if (self._progress / "manifest.json").exists():
                self._extend(plan)
            else:
                self._create(plan, chunk_rows)
            yield
        finally:
            lock.release()

    def _create(self, plan: Plan, chunk_rows: int) -> None:
        root = zarr.open_group(self.path, mode="a", zarr_format=3)
        root.require_group(_PROGRESS)
        for name, (shape, kind) in plan.variables.items():
            dims = DIMENSIONS.get(name, ())
            if name == "probability" and plan.mirrored:
                shape, dims = (shape[0] // 2,), ("half_basis",)
            root.create_array(
                name,
                shape=(len(plan.lengths), max(plan.lengths), *shape),
                chunks=(1, chunk_rows, *shape),
                dtype=kind,
                # Not zero, which is a plausible value, should another program read the store.
                fill_value=np.iinfo(kind).min if np.dtype(kind).kind == "i" else np.nan,
                dimension_names=("stream", "row", *dims),
                overwrite=True,
            )
        if plan.basis is not None:
            root.create_array("basis", data=plan.basis, dimension_names=("basis",), overwrite=True)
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
        known = self.manifest.get("fingerprint")
        edited = known and plan.fingerprint and not np.allclose(known, plan.fingerprint, 1e-10, 0)
        if edited or set(self.manifest["variables"]) != set(plan.variables):
            differences = differences or ["the model's function gives other matrices now"]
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
            array = self._array(name, "r+")
            if array.shape[1] < max(lengths):
                array.resize((len(lengths), max(lengths), *array.shape[2:]))
        self._write_manifest(**self.manifest | {"lengths": lengths})

    def _write_manifest(self, **manifest: Any) -> None:
        _replace(self._progress / "manifest.json", json.dumps(manifest, indent=1).encode())
        vars(self).pop("manifest", None)

    def _array(self, name: str, mode: Any = "r") -> Any:
        return zarr.open_array(self.path / name, mode=mode, zarr_format=3).with_config(
            {"write_empty_chunks": True}
        )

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
        before, after = (self._progress / f"{span.stream}-{row}" for row in span[1:])
        state = before.read_bytes() if plan.sequential and before.exists() else b""
        if after.exists():
            return
        columns, state = plan.compute(*span, state, lambda early: _replace(before, early))
        if plan.mirrored:
            columns["probability"] = np.split(columns["probability"], 2, axis=1)[0]
        # A worker left over from a killed run may be rewriting the same chunk.
        with FileLock(self._progress / f"{span.stream}.lock"):
            for name, values in columns.items():
                self._array(name, "r+")[span.stream, span.start : span.stop] = values
            _replace(after, state)
            if plan.sequential:
                _replace(before, b"")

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
        basis = self._array("basis")[:] if (self.path / "basis").exists() else None
        return build_dataset(columns, manifest["attrs"], basis=basis)

    def _column(self, name: str, spans: list[Span]) -> Any:
        array = self._array(name)
        rest = (0,) * (array.ndim - 2)
        for span in spans:
            key = array.metadata.encode_chunk_key(
                (span.stream, span.start // array.chunks[1], *rest)
            )
            if not (self.path / name / key).exists():
                raise ValueError(
                    f"{self.path} has lost the file {name}/{key}. Was it copied whole?"
                )
        if name not in ("probability", "amplitude", "frames"):
            whole = array[:]
            return np.concatenate([whole[stream, start:stop] for stream, start, stop in spans])
        return dask.array.map_blocks(
            _SpanReader(array, spans),
            chunks=(
                tuple(span.stop - span.start for span in spans),
                *((n,) for n in array.shape[2:]),
            ),
            meta=np.empty((0,) * (array.ndim - 1), array.dtype),
            name=f"{name}-{uuid.uuid4().hex}",
        )


class _SpanReader:
    def __init__(self, array: Any, spans: list[Span]) -> None:
        self.array, self.spans = array, spans

    def __call__(self, block_id: tuple[int, ...] = ()) -> np.ndarray:
        span = self.spans[block_id[0]]
        return self.array[span.stream, span.start : span.stop]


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
