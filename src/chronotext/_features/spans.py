"""Short spans of the text itself, across words and punctuation: what tokens cannot show.

A span is measured in bytes of UTF-8, which suits any script: six bytes are six Latin letters,
three Cyrillic ones, or two Chinese characters.
"""

import numpy as np
import polars as pl

from chronotext._features.counts import TermCounts, count_words, distinct_keys
from chronotext._features.strings import StringArray
from chronotext._features.tokens import Tokens
from chronotext._utils.arrays import Bytes, Ints, to_indptr
from chronotext._utils.compiled import compiled


def count_spans(texts: pl.Series, size: int) -> TermCounts:
    """From each character on, the whole characters that fit in `size` bytes, which is 4 to 7.

    >>> count_spans(pl.Series(["No,  好看!"]), 6).terms.to_list()
    ['no, ', 'o, 好', ', 好', ' 好', '好看', '看!', '!']
    """
    texts = texts.str.normalize("NFKC").str.to_lowercase()
    texts = texts.str.replace_all(r"\s{2,}|[^\S ]", " ").str.strip_chars()
    column = StringArray.of_bytes(texts.cast(pl.Binary).to_list())
    starts = to_indptr(texts.str.len_chars().to_numpy().astype(np.int64))
    keys = np.empty(starts[-1], np.int64)
    _span_keys(column.pool, column.begins, column.ends, size, keys)
    keys, ids = distinct_keys(keys)
    begins = 8 * np.arange(len(keys))
    spans = StringArray(keys.astype("<i8").view(np.uint8), begins, begins + (keys >> 56))
    return count_words(Tokens(spans, starts, ids))


@compiled
def _span_keys(text: Bytes, begins: Ints, ends: Ints, size: int, keys: Ints) -> None:
    """A key holds the span's bytes, lowest first, and their number in its top byte."""
    count = 0
    for row in range(len(begins)):
        for begin in range(begins[row], ends[row]):
            if text[begin] & 0xC0 == 0x80:
                continue
            end = min(begin + size, ends[row])
            while end < ends[row] and text[end] & 0xC0 == 0x80:
                end -= 1
            key = (end - begin) << 56
            for offset in range(end - begin):
                key |= np.int64(text[begin + offset]) << 8 * offset
            keys[count] = key
            count += 1
