"""Many short strings in one UTF-8 buffer, with compiled hash tables to look them up."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from chronotext._utils.arrays import Bytes, Ints, to_indptr
from chronotext._utils.compiled import compiled
from chronotext._utils.serialisation import State, check_stored, stored_array

# How compiled code takes a `StringArray`: its `buffer`, `starts` and `ends`.
RawStrings = tuple[Bytes, Ints, Ints]


@dataclass(frozen=True, eq=False)
class StringArray:
    """String `i` is `buffer[starts[i]:ends[i]]`. Strings may overlap, repeat, or leave gaps."""

    buffer: Bytes
    starts: Ints
    ends: Ints

    @classmethod
    def from_lengths(cls, buffer: Bytes, lengths: Ints) -> Self:
        """Wrap strings that lie end to end in `buffer`."""
        offsets = to_indptr(lengths)
        return cls(buffer, offsets[:-1], offsets[1:])

    @classmethod
    def of(cls, strings: Iterable[str]) -> Self:
        return cls.of_bytes([string.encode() for string in strings])

    @classmethod
    def of_bytes(cls, encoded: Sequence[bytes]) -> Self:
        lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
        return cls.from_lengths(np.frombuffer(bytearray().join(encoded), np.uint8), lengths)

    @classmethod
    def concatenate(cls, parts: Sequence["StringArray"]) -> Self:
        packed = [part.packed() for part in parts]
        lengths = np.concatenate([part.lengths for part in packed])
        return cls.from_lengths(np.concatenate([part.buffer for part in packed]), lengths)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int) -> str:
        return self.buffer[self.starts[index] : self.ends[index]].tobytes().decode(errors="replace")

    @property
    def lengths(self) -> Ints:
        """The length of each string, in bytes."""
        return self.ends - self.starts

    @property
    def arrays(self) -> RawStrings:
        return self.buffer, self.starts, self.ends

    def to_list(self) -> list[str]:
        buffer = self.buffer.tobytes()
        spans = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [buffer[start:end].decode(errors="replace") for start, end in spans]

    def take(self, indices: Ints) -> "StringArray":
        """Return these strings, as a view of the same buffer."""
        return StringArray(self.buffer, self.starts[indices], self.ends[indices])

    def packed(self, padding: int = 0) -> "StringArray":
        """Return a copy without gaps, with `padding` spaces on both sides of each string."""
        packed = _filled(self.lengths + 2 * padding, " ")
        _copy(self.arrays, packed.buffer, packed.starts + padding)
        return packed

    def joined_with(self, others: "StringArray", separator: str) -> "StringArray":
        """Join string `i` to string `i` of `others`, with one ASCII `separator`."""
        joined = _filled(self.lengths + 1 + others.lengths, separator)
        _copy(self.arrays, joined.buffer, joined.starts)
        _copy(others.arrays, joined.buffer, joined.ends - others.lengths)
        return joined

    def distinct(self) -> tuple["StringArray", Ints]:
        """Return the distinct strings by first appearance, and each string's index among them."""
        ids, first_indices = self._factorise(_empty_table(len(self)))
        return self.take(first_indices), ids

    def find(self, queries: "StringArray") -> Ints:
        """Return the index of each query among these strings, which must be distinct, or -1."""
        indices = np.empty(len(queries), np.int32)
        _find(self.arrays, self._table, queries.arrays, indices)
        return indices

    def argsort(self) -> Ints:
        """Sort by the first eight bytes, and then by a hash, so that position breaks no tie."""
        prefixes, hashes = np.empty((2, len(self)), np.int64)
        _sort_keys(self.arrays, prefixes, hashes)
        keys = pl.DataFrame({"prefix": prefixes.view(np.uint64), "hash": hashes})
        return keys.select(pl.arg_sort_by("prefix", "hash")).to_series().to_numpy().astype(np.int64)

    def hashes(self) -> Ints:
        """Return a 64-bit hash of each string. Model files hold these, so it must not change."""
        hashes = np.empty(len(self), np.int64)
        _stable_hashes(self.arrays, hashes)
        return hashes

    def state(self) -> State:
        return {"pool": self.packed().buffer, "lengths": self.lengths.astype(np.int32)}

    @classmethod
    def from_state(cls, state: State, **_: object) -> Self:
        buffer = stored_array(state, "pool", np.uint8, None)
        lengths = stored_array(state, "lengths", np.int32, None)
        check_stored((lengths >= 0).all() and lengths.sum() == len(buffer), "terms")
        return cls.from_lengths(buffer, lengths)

    @cached_property
    def _table(self) -> Ints:
        table = _empty_table(len(self))
        self._factorise(table)
        return table

    def _factorise(self, table: Ints) -> tuple[Ints, Ints]:
        """Fill `table`. Return each string's id, and the first index at which each id occurs."""
        ids, first_indices = np.empty(len(self), np.int32), np.empty(len(self), np.int32)
        count = _insert(self.arrays, table, ids, first_indices)
        return ids, first_indices[:count]


def _filled(lengths: Ints, character: str) -> StringArray:
    return StringArray.from_lengths(np.full(lengths.sum(), ord(character), np.uint8), lengths)


def _empty_table(count: int) -> Ints:
    """Return an open-addressing table that is at most two thirds full with `count` keys.

    A slot holds an id plus one, or zero if it is free.
    """
    return np.zeros(2 << (count * 3 // 4).bit_length(), np.int32)


@compiled
def _copy(strings: RawStrings, target: Bytes, target_starts: Ints) -> None:
    buffer, starts, ends = strings
    for index in range(len(starts)):
        start, target_start = starts[index], target_starts[index]
        for offset in range(ends[index] - start):
            target[np.uint64(target_start + offset)] = buffer[np.uint64(start + offset)]


@compiled
def _hash(buffer: Bytes, start: int, end: int) -> int:
    value = 0
    # Unsigned positions spare Numba's check for negative ones.
    for position in range(np.uint64(start), np.uint64(end)):
        value = (value + buffer[position] + 1) * 0x5851F42D4C957F2D
    return value >> 32


@compiled
def mix(state: int, value: int) -> int:
    """Return the state of a hash after one more value."""
    state = (state ^ value) * 0x5851F42D4C957F2D
    return state ^ (state >> 29) & 0x7FFFFFFFF


@compiled
def _stable_hashes(strings: RawStrings, hashes: Ints) -> None:
    buffer, starts, ends = strings
    for index in range(len(starts)):
        state = 1 << 40
        for position in range(starts[index], ends[index]):
            state = mix(state, buffer[position])
        hashes[index] = state


@compiled
def _sort_keys(strings: RawStrings, prefixes: Ints, hashes: Ints) -> None:
    buffer, starts, ends = strings
    for index in range(len(starts)):
        prefix = 0
        for position in range(starts[index], starts[index] + 8):
            prefix = prefix << 8 | (buffer[position] if position < ends[index] else 0)
        prefixes[index] = prefix
        hashes[index] = _hash(buffer, starts[index], ends[index])


@compiled
def _equal(
    buffer: Bytes, start: int, end: int, other: Bytes, other_start: int, other_end: int
) -> bool:
    if end - start != other_end - other_start:
        return False
    differences = 0
    for offset in range(end - start):
        differences |= buffer[np.uint64(start + offset)] ^ other[np.uint64(other_start + offset)]
    return differences == 0


@compiled
def _insert(strings: RawStrings, table: Ints, ids: Ints, first_indices: Ints) -> int:
    """Insert the strings by linear probing, and return the number of distinct ones."""
    buffer, starts, ends = strings
    mask, count = len(table) - 1, 0
    for index in range(len(starts)):
        start, end = starts[index], ends[index]
        slot = _hash(buffer, start, end) & mask
        while table[slot]:
            occupant = first_indices[table[slot] - 1]
            if _equal(buffer, start, end, buffer, starts[occupant], ends[occupant]):
                break
            slot = (slot + 1) & mask
        if not table[slot]:
            first_indices[count] = index
            count += 1
            table[slot] = count
        ids[index] = table[slot] - 1
    return count


@compiled
def _find(strings: RawStrings, table: Ints, queries: RawStrings, indices: Ints) -> None:
    buffer, starts, ends = strings
    query_buffer, query_starts, query_ends = queries
    mask = len(table) - 1
    for query in range(len(query_starts)):
        start, end = query_starts[query], query_ends[query]
        slot = _hash(query_buffer, start, end) & mask
        while table[slot]:
            occupant = table[slot] - 1
            if _equal(buffer, starts[occupant], ends[occupant], query_buffer, start, end):
                break
            slot = (slot + 1) & mask
        indices[query] = table[slot] - 1
