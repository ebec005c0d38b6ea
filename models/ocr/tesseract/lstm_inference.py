"""Run a language pack's LSTM network on batches of lines.

Tesseract processes one column of one line at a time. The same weights, batched through LiteRT, are
several times as fast, and give every label's probability instead of only the best text.
"""

import struct
from collections.abc import Sequence
from functools import lru_cache
from itertools import batched
from pathlib import Path

import numpy as np

from models.arrays import Floats
from models.ocr.tesseract import litert_builder, traineddata
from models.ocr.tesseract.language_packs import get_pack_path
from models.ocr.tesseract.litert_builder import CompiledGraph, LiteRtGraphBuilder
from models.ocr.tesseract.traineddata import (
    DenseWeights,
    LstmWeights,
    NetworkWeights,
    TrainedData,
    UnsupportedPackError,
)
from models.startup_cache import load_or_compute

FRAME_WIDTH = 3
"""The line image columns per output frame."""
_CHUNK_FRAMES = 120
_BATCH_LINES = 10
_BATCH_FRAMES = 12
_VALID_PADDING = 1


class LstmNetwork:
    def __init__(self, file: Path) -> None:
        weights = TrainedData(file).read_weights()
        self.height, self.alphabet = weights.height, weights.alphabet
        inputs = file, __file__, litert_builder.__file__, traineddata.__file__
        models = load_or_compute(file.stem, inputs, list[bytes], lambda: _build_graphs(weights))
        self._column_graph, *line_graphs = map(CompiledGraph, models)
        self._line_layers = [
            _BatchedLstm(graph, len(lstm[0].bias))
            for graph, lstm in zip(line_graphs, weights.line_lstms, strict=True)
        ]

    def predict_probabilities(self, lines: Sequence[Floats]) -> list[Floats]:
        """Return frames x labels for each line image (`height` rows, ink -1, background 1)."""
        order = sorted(range(len(lines)), key=lambda index: -lines[index].shape[1])
        results: dict[int, Floats] = {}
        for batch in batched(order, _BATCH_LINES, strict=False):
            frames = self._encode_columns([lines[index] for index in batch])
            for layer in self._line_layers:  # The middle layer runs from right to left.
                frames = [line[::-1] for line in layer(frames)]
            results.update(zip(batch, (line[::-1] for line in frames), strict=True))
        return [results[index] for index in range(len(lines))]

    def _encode_columns(self, lines: Sequence[Floats]) -> list[Floats]:
        counts = [line.shape[1] // FRAME_WIDTH for line in lines]
        joined = np.hstack(
            [line[:, : line.shape[1] // FRAME_WIDTH * FRAME_WIDTH] for line in lines]
        )
        width = _CHUNK_FRAMES * FRAME_WIDTH
        padded = np.pad(joined, ((1, 1), (1, 1 + -joined.shape[1] % width)), constant_values=1)
        frames = [
            self._column_graph(padded[None, :, left : left + width + 2, None])[0]
            for left in range(0, joined.shape[1], width)
        ]
        return np.split(np.vstack(frames), np.cumsum(counts))[:-1]


@lru_cache(maxsize=14)
def load_network(language: str) -> LstmNetwork:
    return LstmNetwork(get_pack_path(language))


def can_load_network(language: str) -> bool:
    try:
        load_network(language)
    # The `tesseract` command reports a damaged pack.
    except UnsupportedPackError, struct.error, ValueError:
        return False
    return True


class _BatchedLstm:
    """An LSTM over a batch of lines, unrolled for `_BATCH_FRAMES` frames per call."""

    def __init__(self, graph: CompiledGraph, unit_count: int) -> None:
        self._graph, self._units = graph, unit_count

    def __call__(self, lines: Sequence[Floats]) -> list[Floats]:
        chunk_count = -(-max(map(len, lines)) // _BATCH_FRAMES)
        batch = np.zeros((chunk_count * _BATCH_FRAMES, _BATCH_LINES, lines[0].shape[1]), np.float32)
        for line_index, line in enumerate(lines):
            batch[: len(line), line_index] = line
        recurrent_state = [np.zeros((_BATCH_LINES, self._units), np.float32)] * 2
        results = []
        for frames in batch.reshape(chunk_count, _BATCH_FRAMES * _BATCH_LINES, -1):
            result, *recurrent_state = self._graph(frames, *recurrent_state)
            results.append(result)
        joined = np.vstack(results).reshape(len(batch), _BATCH_LINES, -1)
        return [joined[: len(line), line_index] for line_index, line in enumerate(lines)]


def _build_graphs(weights: NetworkWeights) -> list[bytes]:
    first, second, third = weights.line_lstms
    return [
        _build_column_graph(weights),
        _build_line_graph(first),
        _build_line_graph(second),
        _build_line_graph(third, weights.output),
    ]


def _build_line_graph(lstm: LstmWeights, output: DenseWeights | None = None) -> bytes:
    unit_count, width = lstm[0].weights.shape
    graph = LiteRtGraphBuilder()
    frames = graph.add_input(_BATCH_FRAMES * _BATCH_LINES, width - unit_count)
    recurrent_state = (graph.add_input(_BATCH_LINES, unit_count) for _ in range(2))
    outputs, state = _unroll_lstm(graph, lstm, frames, *recurrent_state)
    result = graph.add_concatenation(outputs, 0)
    if output:
        scores = graph.add_dense(result, graph.add_quantized_weights(output))
        result = graph.add_operation("SOFTMAX", [scores], None, "Softmax", {"beta": 1.0})
    return graph.compile_graph(result, outputs[-1], state)


def _unroll_lstm(
    graph: LiteRtGraphBuilder, lstm: LstmWeights, frames: int, output: int, state: int
) -> tuple[list[int], int]:
    """Return each step's output and the final state, given the initial `output` and `state`."""
    outputs, step_count = [output], graph.get_shape(frames)[0] // graph.get_shape(state)[0]
    gates = [graph.add_quantized_weights(gate) for gate in lstm]
    for step in range(step_count):
        source = graph.add_concatenation(
            [graph.add_row_slice(frames, step, step_count), outputs[-1]], 1
        )
        candidate, input_gate, forget_gate, output_gate = (
            graph.add_operation(activation, [graph.add_dense(source, gate)])
            for gate, activation in zip(gates, ["TANH", *["LOGISTIC"] * 3], strict=True)
        )
        retained = graph.add_operation("MUL", [state, forget_gate])
        update = graph.add_operation("MUL", [candidate, input_gate])
        state = graph.add_operation("ADD", [retained, update])
        outputs.append(
            graph.add_operation("MUL", [graph.add_operation("TANH", [state]), output_gate])
        )
    return outputs[1:], state


def _build_column_graph(weights: NetworkWeights) -> bytes:
    """Build the graph that maps a chunk of pixels to one feature vector per frame."""
    graph, layer = LiteRtGraphBuilder(), weights.convolution
    height, width, depth = weights.height, _CHUNK_FRAMES * FRAME_WIDTH, len(layer.bias)
    # Tesseract stores kernels in column-major order.
    kernel = (layer.weights * layer.scales[:, None]).reshape(depth, 3, 3, 1).swapaxes(1, 2)
    pixels = graph.add_input(1, height + 2, width + 2, 1)
    inputs = [pixels, graph.add_constant(kernel), graph.add_constant(layer.bias)]
    convolution_options = {"padding": _VALID_PADDING, "strideW": 1, "strideH": 1}
    features = graph.add_operation(
        "CONV_2D", inputs, (1, height, width, depth), "Conv2D", convolution_options
    )
    pooling_options = dict.fromkeys(
        ("strideW", "strideH", "filterWidth", "filterHeight"), FRAME_WIDTH
    )
    rows = height // FRAME_WIDTH
    shape = 1, rows, _CHUNK_FRAMES, depth
    pooled = graph.add_operation(
        "MAX_POOL_2D", [features], shape, "Pool2D", convolution_options | pooling_options
    )
    frames = graph.add_reshape(graph.add_operation("TANH", [pooled]), rows * _CHUNK_FRAMES, depth)
    zeros = graph.add_constant(
        np.zeros((_CHUNK_FRAMES, len(weights.column_lstm[0].bias)), np.float32)
    )
    outputs, _ = _unroll_lstm(graph, weights.column_lstm, frames, zeros, zeros)
    return graph.compile_graph(outputs[-1])
