import random
import string
from collections import Counter
from itertools import pairwise

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chronotext._features.counts import count_spans, normalise_for_spans


def span_counts(texts, size):
    counts = count_spans(normalise_for_spans(pl.Series(texts, dtype=pl.String)), size)
    terms, indptr = counts.terms.to_list(), counts.indptr
    return [
        {terms[i]: n for i, n in zip(counts.ids[a:b], counts.tf[a:b], strict=True)}
        for a, b in pairwise(indptr)
    ]


@given(st.lists(st.text("ab!\0é好😀", max_size=30), max_size=4), st.sampled_from([4, 6, 7]))
def test_spans_are_the_whole_characters_that_fit(texts, size):
    expected = [
        Counter(text[i:].encode()[:size].decode(errors="ignore") for i in range(len(text)))
        for text in texts
    ]
    assert span_counts(texts, size) == expected


def test_case_spacing_and_unicode_forms_do_not_matter():
    first, second = span_counts([" Café\r\n\tOPEN ", "cafe\u0301 open"], 6)
    assert first == second


@pytest.mark.parametrize("one_in", [2, 4, 8])
def test_a_sample_of_spans_keeps_the_same_ones_in_every_text(one_in):
    letters = random.Random(0).choices(string.ascii_lowercase, k=4000)
    texts = normalise_for_spans(pl.Series(["".join(letters)]))
    every, kept = ({*count_spans(texts, 6, n).terms.to_list()} for n in (1, one_in))
    assert len(kept) == pytest.approx(len(every) / one_in, rel=0.15)
    part = normalise_for_spans(pl.Series(["".join(letters[1001:])]))
    expected = kept & {*count_spans(part, 6).terms.to_list()}
    assert {*count_spans(part, 6, one_in).terms.to_list()} == expected
