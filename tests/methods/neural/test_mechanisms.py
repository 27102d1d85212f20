"""Each network does what its paper says, by comparison with plain PyTorch."""

# ruff: noqa: E402
import numpy as np
import polars as pl
import pytest

torch = pytest.importorskip("torch", reason="needs the extra neural")

from torch import nn

from chronotext._features.dataset import Dataset
from chronotext._features.strings import StringArray
from chronotext._methods.neural import cnn, layers, propagation
from chronotext._methods.neural.data import Sequences
from chronotext._methods.neural.layers import Shape
from chronotext._methods.neural.training import SparseRmsprop
from chronotext._methods.registry import make_method

VOCABULARY = StringArray.of("abcdef")
TEXTS = ["a b c. d e f a b c d", "b", "c d. e. f z", "f e d c b a"]


def network_of(name, **settings):
    torch.manual_seed(0)
    method = make_method(name, {"dimensions": 6, "hidden": 8, **settings})
    network = method.build_network(Shape(len(VOCABULARY), labels=2, periods=3)).eval()
    for module in network.modules():
        if isinstance(module, layers.WordEmbedding):
            module.initialise(torch.randn(len(VOCABULARY), 6).numpy(), deviation=0.4)
    return network


def sequences_of(texts, max_tokens=60):
    return Sequences.encode(
        Dataset.from_texts(pl.Series(texts)), VOCABULARY, max_tokens, sentences=True
    )


def batch_of(texts):
    return sequences_of(texts).batch(np.arange(len(texts)), torch.device("cpu"))


def plain_bilstm(reader):
    plain = nn.LSTM(6, 4, bidirectional=True)
    for lstm, suffix in zip(reader.directions, ("", "_reverse"), strict=True):
        for name, weights in lstm.named_parameters():
            getattr(plain, name + suffix).data = weights[:, :6] if "weight_ih" in name else weights
    return plain


def test_ntam_is_a_chain_of_packed_bilstms_each_starting_from_the_state_before():
    network, batch, state = network_of("ntam"), batch_of(TEXTS), None
    assert len(network.readers) == 4
    for view, reader in zip(network.views, network.readers, strict=True):
        vectors = view.table[batch.words]
        packed = nn.utils.rnn.pack_padded_sequence(vectors, batch.lengths, enforce_sorted=False)
        _, state = plain_bilstm(reader)(packed, state)
    expected = network.head(torch.cat([*state[0]], 1))
    torch.testing.assert_close(network(batch), expected)

    # Only the state links the oldest view to the answer.
    oldest = network.views[0].table
    (gradient,) = torch.autograd.grad(network(batch).sum(), oldest)
    (expected_gradient,) = torch.autograd.grad(expected.sum(), oldest)
    assert gradient.to_dense().abs().max() > 1e-5
    torch.testing.assert_close(gradient.to_dense(), expected_gradient)


def test_dann_reverses_the_periods_gradient_below_its_head_only():
    network, batch, periods = network_of("dann"), batch_of(TEXTS), torch.tensor([0, 1, 2, 0])
    weights = network.features.filters[0].weight, network.period_head[0].weight
    straight = nn.functional.cross_entropy(network.period_head(network.features(batch)), periods)
    below, head = torch.autograd.grad(straight, weights)
    turned = torch.autograd.grad(network.training_step(batch, periods, 0.1)[1], weights)
    assert below.abs().max() > 1e-4
    torch.testing.assert_close(turned, (-np.tanh(0.5) * below, head))
    assert (cnn.adversary_weight(0), cnn.adversary_weight(1)) == pytest.approx((0, 1), abs=1e-3)


@pytest.mark.parametrize("name", ["rcnn", "han"])
def test_propagation_learns_one_period_on_top_of_the_frozen_one_before(name):
    network, batch = network_of(name, dropout=0), batch_of(TEXTS)
    assert network.start_stage(1, np.array([0, 1, 1, 2])).tolist() == [False, True, True, False]
    network.train()
    assert [each.training for each in network.encoders[:2]] == [False, True]
    logits = network(batch)
    earlier, own = (encoder(batch) for encoder in network.encoders[:2])
    torch.testing.assert_close(logits, network.output((earlier + own) / 2))
    logits.sum().backward()
    learning = {key[:10] for key, each in network.named_parameters() if each.grad is not None}
    assert learning == {"encoders.1", "shares.0", "output.wei", "output.bia"}


def test_hans_attention_is_a_softmax_over_pytorchs_own_gru():
    torch.manual_seed(0)
    attention, items, lengths = propagation.Attention(6, 8), torch.randn(12, 6), [3, 1, 5, 3]
    outputs = [attention.gru(run)[0] for run in items.split(lengths)]
    expected = torch.stack([(attention.relevance(o).softmax(0) * o).sum(0) for o in outputs])
    torch.testing.assert_close(attention(items, torch.tensor(lengths)), expected)


def test_han_reads_sentences():
    together, apart = network_of("han").logits(sequences_of(["a b c d", "a b. c d"]))
    assert np.abs(together - apart).max() > 1e-4


@pytest.mark.parametrize("name", ["cnn", "bilstm", "dann", "rcnn", "han", "ntam"])
def test_padding_and_batch_mates_change_nothing(name):
    network, texts = network_of(name), [*TEXTS, ""]
    alone = np.concatenate([network.logits(sequences_of([text])) for text in texts])
    np.testing.assert_allclose(network.logits(sequences_of(texts)), alone, atol=1e-5)


def test_documents_are_cut_and_batches_hold_each_once_with_little_padding():
    assert sequences_of(["a z b c", ""], 3).words.tolist() == [[2, 1, 3], [1, 0, 0]]
    random = np.random.default_rng(0)
    sequences = sequences_of(["a " * length for length in random.integers(1, 60, 1000)])
    batches = sequences.shuffled_batches(16, random)
    assert sorted(np.concatenate(batches)) == list(range(1000))
    padded = sum(len(rows) * sequences.lengths[rows].max() for rows in batches)
    assert padded < 1.1 * sequences.lengths.sum()


def test_rmsprop_by_rows_takes_the_steps_of_the_dense_one():
    torch.manual_seed(0)
    start = torch.randn(30, 4)
    lazy, dense = nn.Parameter(start.clone()), nn.Parameter(start.clone())
    optimisers = SparseRmsprop([lazy], 0.01), torch.optim.RMSprop([dense], 0.01, 0.9, 1e-7)
    for words in torch.randint(30, (40, 6)):
        for table, optimiser in zip((lazy, dense), optimisers, strict=True):
            optimiser.zero_grad()
            nn.functional.embedding(words, table, sparse=table is lazy).square().sum().backward()
            optimiser.step()
    torch.testing.assert_close(lazy, dense)


def test_by_default_a_network_reads_the_last_tokens_that_are_no_stop_words():
    words = StringArray.of(["one", "two", "not", "good", "the"])
    documents = Dataset.from_texts(pl.Series(["One two. The film is not good", "of the"]))

    def read(**settings):
        sequences = make_method("han", {"tokens": 4, **settings}).encode(documents, words)
        names = ["", "?", *words.to_list()]
        return [[names[i] for i in row] for row in sequences.words], sequences.sentence_starts

    rows, starts = read()
    assert rows == [["two", "?", "not", "good"], ["?", "", "", ""]]
    assert starts.tolist() == [[True, True, False, False], [True, False, False, False]]
    assert read(keep="first", drop_stop_words=False)[0][0] == ["one", "two", "the", "?"]
