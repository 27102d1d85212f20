"""Many short strings in one UTF-8 buffer, and exact compiled look-ups among them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from chronotext._utils.arrays import Bytes, Ints, to_indptr
from chronotext._utils.compiled import compiled
from chronotext._utils.serialisation import State, check_stored, stored_array


@dataclass(frozen=True, eq=False)
class StringArray:
    """String `i` is `pool[begins[i]:ends[i]]`. Strings may overlap, repeat, or leave gaps."""

    pool: Bytes
    begins: Ints
    ends: Ints

    @classmethod
    def end_to_end(cls, pool: Bytes, lengths: Ints) -> Self:
        starts = to_indptr(lengths)
        return cls(pool, starts[:-1], starts[1:])

    @classmethod
    def of(cls, strings: Iterable[str]) -> Self:
        return cls.of_bytes([string.encode() for string in strings])

    @classmethod
    def of_bytes(cls, encoded: Sequence[bytes]) -> Self:
        lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
        return cls.end_to_end(np.frombuffer(bytearray().join(encoded), np.uint8), lengths)

    @classmethod
    def concatenate(cls, parts: Sequence["StringArray"]) -> Self:
        packed = [part.packed() for part in parts]
        lengths = np.concatenate([part.lengths for part in packed])
        return cls.end_to_end(np.concatenate([part.pool for part in packed]), lengths)

    def __len__(self) -> int:
        return len(self.begins)

    def __getitem__(self, index: int) -> str:
        return self.pool[self.begins[index] : self.ends[index]].tobytes().decode(errors="replace")

    @property
    def lengths(self) -> Ints:
        return self.ends - self.begins

    def to_list(self) -> list[str]:
        pool = self.pool.tobytes()
        spans = zip(self.begins.tolist(), self.ends.tolist(), strict=True)
        return [pool[begin:end].decode(errors="replace") for begin, end in spans]

    def take(self, indices: Ints) -> "StringArray":
        return StringArray(self.pool, self.begins[indices], self.ends[indices])

    def packed(self, before: int = 0, after: int = 0) -> "StringArray":
        """A copy that lies end to end, each string with that many spaces on either side."""
        lengths = self.lengths + before + after
        packed = StringArray.end_to_end(np.full(lengths.sum(), ord(" "), np.uint8), lengths)
        _copy(self.pool, self.begins, self.ends, packed.pool, packed.begins + before)
        return packed

    def joined_with(self, others: "StringArray") -> "StringArray":
        """Each string, a space, and the other of the same index."""
        lengths = self.lengths + 1 + others.lengths
        joined = StringArray.end_to_end(np.full(lengths.sum(), ord(" "), np.uint8), lengths)
        _copy(self.pool, self.begins, self.ends, joined.pool, joined.begins)
        _copy(others.pool, others.begins, others.ends, joined.pool, joined.ends - others.lengths)
        return joined

    def distinct(self) -> tuple["StringArray", Ints]:
        """The distinct strings in order of first appearance, and each string's index in them."""
        ids, firsts = np.empty(len(self), np.int32), np.empty(len(self), np.int32)
        count = _number(self.pool, self.begins, self.ends, _slots(len(self)), ids, firsts)
        return self.take(firsts[:count]), ids

    def find(self, wanted: "StringArray") -> Ints:
        """The index of each of `wanted` among these strings, which must be distinct, or -1."""
        found = np.empty(len(wanted), np.int32)
        own = self.pool, self.begins, self.ends
        _find(*own, self._index, wanted.pool, wanted.begins, wanted.ends, found)
        return found

    def argsort(self) -> Ints:
        """Sorted by the first eight bytes, and then by a hash: never by position."""
        keys, hashes = np.empty((2, len(self)), np.int64)
        _sort_keys(self.pool, self.begins, self.ends, keys, hashes)
        keyed = pl.DataFrame({"key": keys.view(np.uint64), "hash": hashes})
        return keyed.select(pl.arg_sort_by("key", "hash")).to_series().to_numpy().astype(np.int64)

    def state(self) -> State:
        return {"pool": self.packed().pool, "lengths": self.lengths.astype(np.int32)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        pool = stored_array(state, "pool", np.uint8, None)
        lengths = stored_array(state, "lengths", np.int32, None)
        check_stored((lengths >= 0).all() and lengths.sum() == len(pool), "terms")
        return cls.end_to_end(pool, lengths)

    @cached_property
    def _index(self) -> Ints:
        slots = _slots(len(self))
        ids, firsts = np.empty(len(self), np.int32), np.empty(len(self), np.int32)
        _number(self.pool, self.begins, self.ends, slots, ids, firsts)
        return slots


def _slots(count: int) -> Ints:
    """An open-addressing table, at most two thirds full. A slot holds an index plus one."""
    return np.zeros(2 << (count * 3 // 4).bit_length(), np.int32)


@compiled
def _copy(pool: Bytes, begins: Ints, ends: Ints, target: Bytes, places: Ints) -> None:
    for index in range(len(begins)):
        for offset in range(ends[index] - begins[index]):
            target[places[index] + offset] = pool[begins[index] + offset]


@compiled
def _hash(pool: Bytes, begin: int, end: int) -> int:
    value = 0
    for position in range(begin, end):
        value = (value + pool[position] + 1) * 0x5851F42D4C957F2D
    return value >> 32


@compiled
def _sort_keys(pool: Bytes, begins: Ints, ends: Ints, keys: Ints, hashes: Ints) -> None:
    for index in range(len(begins)):
        key = 0
        for position in range(begins[index], begins[index] + 8):
            key = key << 8 | (pool[position] if position < ends[index] else 0)
        keys[index], hashes[index] = key, _hash(pool, begins[index], ends[index])


@compiled
def _equal(pool: Bytes, begin: int, end: int, other: Bytes, start: int, stop: int) -> bool:
    if end - begin != stop - start:
        return False
    differences = 0
    for offset in range(end - begin):
        differences |= pool[begin + offset] ^ other[start + offset]
    return differences == 0


@compiled
def _number(pool: Bytes, begins: Ints, ends: Ints, slots: Ints, ids: Ints, firsts: Ints) -> int:
    mask, count = len(slots) - 1, 0
    for index in range(len(begins)):
        begin, end = begins[index], ends[index]
        slot = _hash(pool, begin, end) & mask
        while slots[slot]:
            seen = firsts[slots[slot] - 1]
            if _equal(pool, begin, end, pool, begins[seen], ends[seen]):
                break
            slot = (slot + 1) & mask
        if not slots[slot]:
            firsts[count] = index
            count += 1
            slots[slot] = count
        ids[index] = slots[slot] - 1
    return count


@compiled
def _find(
    pool: Bytes, begins: Ints, ends: Ints, slots: Ints,
    wanted: Bytes, starts: Ints, stops: Ints, found: Ints,
) -> None:  # fmt: skip
    mask = len(slots) - 1
    for index in range(len(starts)):
        start, stop = starts[index], stops[index]
        slot = _hash(wanted, start, stop) & mask
        while slots[slot]:
            seen = slots[slot] - 1
            if _equal(pool, begins[seen], ends[seen], wanted, start, stop):
                break
            slot = (slot + 1) & mask
        found[index] = slots[slot] - 1
