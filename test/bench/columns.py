"""Column types, and their values in PostgreSQL's binary wire format."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

FLOAT4_OID = 700
TEXT_OID = 25


@dataclass(frozen=True)
class Column:
    type: str
    encode: Callable[[Any], bytes]
    sized: bool = False  # HNSW needs the dimension in the column's type


def pgvector(element: str) -> Callable[[NDArray[Any]], bytes]:
    return lambda row: struct.pack(">hh", len(row), 0) + row.astype(element).tobytes()


def array_header(element_oid: int, length: int) -> bytes:
    if length == 0:
        return struct.pack(">iii", 0, 0, element_oid)
    return struct.pack(">iiiii", 1, 0, element_oid, length, 1)


def real_array(row: NDArray[Any]) -> bytes:
    elements = np.empty(len(row), [("bytes", ">i4"), ("value", ">f4")])
    elements["bytes"], elements["value"] = 4, row
    return array_header(FLOAT4_OID, len(row)) + elements.tobytes()


def counted(value: bytes) -> bytes:
    return struct.pack(">i", len(value)) + value


def text_array(words: frozenset[str]) -> bytes:
    elements = (counted(word.encode()) for word in sorted(words))
    return array_header(TEXT_OID, len(words)) + b"".join(elements)


VECTOR = Column("vector", pgvector(">f4"), sized=True)
HALFVEC = Column("halfvec", pgvector(">f2"), sized=True)
REALS = Column("real[]", real_array)
TEXT = Column("text", str.encode)
TEXTS = Column("text[]", text_array)
BIGINT = Column("bigint", lambda value: struct.pack(">q", value))
BITS = Column("varbit", lambda row: struct.pack(">i", 8 * len(row)) + row.tobytes())
BYTEA = Column("bytea", lambda row: row.tobytes())
POINT = Column("point", lambda row: struct.pack(">dd", *row))
