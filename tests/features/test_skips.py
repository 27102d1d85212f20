from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from chronotext._features.counts import count_skips
from chronotext._features.tokens import Tokens


@given(st.lists(st.lists(st.sampled_from(["a", "b", "é", "a_b", "b_a"]), max_size=9), max_size=5))
def test_counts_are_those_of_plain_python(documents):
    counts = count_skips(Tokens.from_lists(documents))
    for row, words in enumerate(documents):
        own = slice(counts.indptr[row], counts.indptr[row + 1])
        found = zip(counts.ids[own], counts.tf[own], strict=True)
        expected = (f"{a}_{b}" for i, a in enumerate(words) for b in words[i + 1 : i + 4])
        assert {counts.terms[term]: times for term, times in found} == Counter(expected)
