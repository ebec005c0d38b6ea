"""Parse a Tesseract `.traineddata` file: network weights, alphabet and word list."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_NETWORK_SECTION, _DAWG_SECTION, _UNICHARSET_SECTION, _RECODER_SECTION = 17, 19, 21, 22
_CONTAINER_LAYERS = ("Series", "RTLReversed", "XYTranspose")
_HAS_LEARNING_RATES, _IS_INT8, _HAS_DOUBLES, _IN_TRAINING = 64, 1, 128, 1
_RIGHT_TO_LEFT = ("1", "13")
_SUPPORTED_LAYERS = (
    "Series Input Series Convolve Tanh Maxpool XYTranspose SummLSTM LSTM RTLReversed LSTM LSTM "
    "Softmax"
)


class UnsupportedPackError(Exception):
    """The pack's format is not supported in process; only the `tesseract` command can run it."""


@dataclass(frozen=True)
class DenseWeights:
    """`inputs @ (weights * scales[:, None]).T + bias`."""

    weights: NDArray[np.int8]
    scales: NDArray[np.float32]
    bias: NDArray[np.float32]


type LstmWeights = tuple[DenseWeights, ...]
"""The candidate, input, forget and output gates, each over the input and the last output."""


@dataclass(frozen=True)
class NetworkWeights:
    """A 3 x 3 convolution and pooling, an LSTM down each column, and three along the line."""

    height: int
    convolution: DenseWeights
    column_lstm: LstmWeights
    line_lstms: tuple[LstmWeights, ...]
    output: DenseWeights
    alphabet: tuple[str, ...]
    """The character of each output label. The CTC blank is the empty string."""


class TrainedData:
    def __init__(self, file: Path) -> None:
        self._data = np.memmap(file, mode="r").data
        (count,) = struct.unpack_from("<i", self._data)
        self._section_offsets = struct.unpack_from(f"<{count}q", self._data, 4)

    def _open_section(self, section: int) -> _BinaryReader:
        if section >= len(self._section_offsets) or self._section_offsets[section] < 0:
            raise UnsupportedPackError
        return _BinaryReader(self._data, self._section_offsets[section])

    def read_alphabet(self) -> list[str]:
        """Return the characters in the order in which the DAWG indexes them."""
        start = self._open_section(_UNICHARSET_SECTION).offset
        end = self._open_section(_RECODER_SECTION).offset
        count, *rows = bytes(self._data[start:end]).decode().split("\n")
        fields = [row.split(" ") for row in rows[1 : int(count)]]
        if sum(row[5:6] != [] and row[5] in _RIGHT_TO_LEFT for row in fields) > 5:
            raise UnsupportedPackError
        return [" ", *(row[0] for row in fields)]

    def read_dawg(self) -> tuple[int, NDArray[np.uint64]]:
        """Return the DAWG's alphabet size and its edges."""
        reader = self._open_section(_DAWG_SECTION)
        _, alphabet_size, edge_count = reader.read_values("hii")
        return alphabet_size, reader.read_array(np.uint64, edge_count)

    def read_weights(self) -> NetworkWeights:
        self._open_section(_DAWG_SECTION)
        reader = self._open_section(_NETWORK_SECTION)
        layer_types, parameters = zip(*reader.read_layers(), strict=True)
        if " ".join(layer_types) != _SUPPORTED_LAYERS:
            raise UnsupportedPackError
        shape, kernel_radius, convolution, pooling, column_lstm, *line_lstms, output = filter(
            None, parameters
        )
        if (shape[3], kernel_radius, pooling) != (1, (1, 1), (3, 3)):
            raise UnsupportedPackError
        reader.read_string()
        blank = reader.read_values("4i")[3]
        alphabet = self._read_output_alphabet(len(output.bias), blank)
        return NetworkWeights(
            shape[1], convolution, column_lstm, tuple(line_lstms), output, alphabet
        )

    def _read_output_alphabet(self, count: int, blank: int) -> tuple[str, ...]:
        reader, alphabet = self._open_section(_RECODER_SECTION), self.read_alphabet()
        label_characters = {blank: ""}
        for letter in alphabet[: reader.read_values("I")[0]]:
            codes = reader.read_array(np.int32, reader.read_values("bi")[1])
            if len(codes) == 1:
                label_characters.setdefault(int(codes[0]), letter)
        # Chinese, Korean and Indic packs encode one character as several labels.
        if len(label_characters) < count:
            raise UnsupportedPackError
        return tuple(label_characters[code] for code in range(count))


@dataclass
class _BinaryReader:
    data: memoryview
    offset: int

    def read_values(self, struct_format: str) -> tuple[Any, ...]:
        values = struct.unpack_from(f"<{struct_format}", self.data, self.offset)
        self.offset += struct.calcsize(f"<{struct_format}")
        return values

    def read_array(self, dtype: type, count: int) -> NDArray[Any]:
        values: NDArray[Any] = np.frombuffer(self.data, dtype, count, self.offset)
        self.offset += values.nbytes
        return values.copy()

    def read_string(self) -> str:
        return self.read_array(np.uint8, self.read_values("I")[0]).tobytes().decode()

    def read_layers(self) -> list[tuple[str, Any]]:
        """Read the next layer and its nested layers as (type, parameters) pairs."""
        self.read_values("b")
        layer_type = self.read_string()
        state, _, flags, *_ = self.read_values("bbiiii")
        if state == _IN_TRAINING:  # Optimizer state is interleaved with the weights.
            raise UnsupportedPackError
        self.read_string()
        if layer_type in _CONTAINER_LAYERS:
            nested_layers = [
                layer for _ in range(self.read_values("I")[0]) for layer in self.read_layers()
            ]
            if flags & _HAS_LEARNING_RATES:
                self.read_array(np.float32, self.read_values("I")[0])
            return [(layer_type, None), *nested_layers]
        match layer_type:
            case "Input":
                return [(layer_type, self.read_values("5i"))]
            case "Convolve" | "Maxpool":
                return [(layer_type, self.read_values("2i"))]
            case "Tanh" | "Softmax":
                return [(layer_type, self._read_dense_weights())]
            case "LSTM" | "SummLSTM":
                self.read_values("i")
                return [(layer_type, tuple(self._read_dense_weights() for _ in range(4)))]
        raise UnsupportedPackError

    def _read_dense_weights(self) -> DenseWeights:
        mode, outputs, inputs = self.read_values("BII")
        if not mode & _HAS_DOUBLES:
            raise UnsupportedPackError
        if mode & _IS_INT8:
            matrix = self.read_array(np.int8, 1 + outputs * inputs)[1:].reshape(outputs, inputs)
            (scale_count,) = self.read_values("I")
            scales = self.read_array(np.float64, scale_count).astype(np.float32)[:outputs]
        else:  # A tessdata_best pack: quantize it as Tesseract's `--convert_to_int` does.
            values = self.read_array(np.float64, 1 + outputs * inputs)
            float_weights = values[1:].reshape(outputs, inputs)
            scales = (np.abs(float_weights).max(1) / 127).clip(1e-12).astype(np.float32)
            matrix = np.rint(float_weights / scales[:, None]).astype(np.int8)
        return DenseWeights(matrix[:, :-1], scales, matrix[:, -1] * scales)
