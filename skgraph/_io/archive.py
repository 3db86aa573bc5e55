"""An uncompressed zip file of ``.npy`` members, aligned so that they can be mapped."""

import json
import math
import struct
from typing import IO, Any
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from numpy.lib.format import write_array_header_1_0

from skgraph._io.atomic import replacing
from skgraph._io.mapped import Source

HEADER = "graph.json"

_ALIGNMENT = 64  # which NumPy's own header keeps
_CHUNK_BYTES = 2**22
_LOCAL_HEADER = struct.Struct("<26xHH")  # ends in the lengths of the name and the extra
_ZIP64_EXTRA = 20
_PADDING = struct.Struct("<HH")
_PADDING_ID = 0xD935


def write_archive(path: Any, header: Any, arrays: dict[str, np.ndarray]) -> None:
    """Write the file whole, or leave things as they were."""
    with replacing(path) as file, ZipFile(file, "w") as archive:
        archive.writestr(ZipInfo(HEADER), json.dumps(header))
        for name, array in arrays.items():
            info = ZipInfo(name)
            used = _LOCAL_HEADER.size + len(name) + _PADDING.size + _ZIP64_EXTRA
            gap = -(file.tell() + used) % _ALIGNMENT
            info.extra = _PADDING.pack(_PADDING_ID, gap) + bytes(gap)
            with archive.open(info, "w", force_zip64=True) as member:
                _write_array(member, array)


def _write_array(member: IO[bytes], array: np.ndarray) -> None:
    """Write rows one after the other, whatever their order in memory."""
    layout = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
    write_array_header_1_0(member, layout)
    step = max(_CHUNK_BYTES // max(array[:1].nbytes, 1), 1)
    for start in range(0, len(array), step):
        member.write(array[start : start + step].tobytes())


def _read_array(member: IO[bytes], shape: list[int], dtype: np.dtype) -> np.ndarray:
    array = np.empty(shape, dtype)  # SciPy would copy a view of bytes
    data = array.reshape(-1).view(np.uint8).data
    for start in range(0, array.nbytes, _CHUNK_BYTES):
        data[start : start + _CHUNK_BYTES] = member.read(_CHUNK_BYTES)
    return array


class Archive:
    """Reads what `write_archive` wrote. Damage raises whatever it runs into."""

    def __init__(self, source: Source) -> None:
        self._source, self._zip = source, ZipFile(source.file)
        self.header = json.loads(self._zip.read(HEADER))

    def array(
        self, name: str, dtype: str, shape: list[int], *, mmap: bool, verify: bool
    ) -> np.ndarray:
        """Read or map a member, whose layout the header has given."""
        info, file, kind = self._zip.getinfo(name), self._source.file, np.dtype(dtype)
        n_bytes = math.prod(shape) * kind.itemsize
        skipped = info.file_size - n_bytes
        if kind.hasobject or min(skipped, *shape) < 0 or skipped % _ALIGNMENT:
            raise ValueError(f"{name} is not what the header says")
        if info.compress_type != ZIP_STORED:
            raise ValueError(f"{name} has been compressed")
        with self._zip.open(info) as member:  # at its end, it compares the checksum
            if not (mmap and n_bytes):
                member.read(skipped)
                return _read_array(member, shape, kind)
            while verify and member.read(_CHUNK_BYTES):
                pass
        file.seek(info.header_offset)
        lengths = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
        offset = file.tell() + sum(lengths) + skipped
        if offset % _ALIGNMENT:
            raise ValueError(f"{name} is not aligned")
        return self._source.map(offset, tuple(shape), kind)
