"""Build a small LiteRT model in memory, directly as a flatbuffer.

No library serves: the weights come from whichever language packs are installed, so the model is
built at run time in each worker process. LiteRT has no Python API for constructing a graph, only
the generated schema classes used here. TensorFlow's converter would add its import and many seconds
to the start of each worker, and would requantize weights that are already 8-bit.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from models.litert import load_interpreter
from models.ocr.tesseract.traineddata import DenseWeights

_TENSOR_TYPES = {"float32": "FLOAT32", "int32": "INT32", "int8": "INT8"}


class LiteRtGraphBuilder:
    """Tensors are identified by index. Each `add_*` method returns the index of its result."""

    def __init__(self) -> None:
        self._tensors: list[Any] = []
        self._buffers = [schema.BufferT()]
        self._operators: list[Any] = []
        self._opcodes: list[int] = []
        self._inputs: list[int] = []

    def get_shape(self, tensor: int) -> list[int]:
        return list(self._tensors[tensor].shape)

    def add_input(self, *shape: int) -> int:
        self._inputs.append(self._add_tensor(shape))
        return self._inputs[-1]

    def add_constant(self, values: NDArray[Any]) -> int:
        buffer = schema.BufferT()
        buffer.data = np.frombuffer(values.tobytes(), np.uint8)
        self._buffers.append(buffer)
        tensor = self._add_tensor(values.shape)
        self._tensors[tensor].type = getattr(schema.TensorType, _TENSOR_TYPES[values.dtype.name])
        self._tensors[tensor].buffer = len(self._buffers) - 1
        return tensor

    def add_quantized_weights(self, layer: DenseWeights) -> tuple[int, int]:
        """Add the weights and bias for `add_dense`. 8-bit weights give most of the speedup."""
        weights = self.add_constant(layer.weights)
        quantization = self._tensors[weights].quantization = schema.QuantizationParametersT()
        quantization.scale = layer.scales
        quantization.zeroPoint = np.zeros(len(layer.scales), np.int64)
        return weights, self.add_constant(layer.bias)

    def add_dense(self, tensor: int, layer: tuple[int, int]) -> int:
        shape = self.get_shape(tensor)[0], self.get_shape(layer[0])[0]
        return self.add_operation("FULLY_CONNECTED", [tensor, *layer], shape, "FullyConnected")

    def add_concatenation(self, tensors: Sequence[int], axis: int) -> int:
        shape = self.get_shape(tensors[0])
        shape[axis] = sum(self.get_shape(tensor)[axis] for tensor in tensors)
        return self.add_operation("CONCATENATION", tensors, shape, "Concatenation", {"axis": axis})

    def add_row_slice(self, tensor: int, index: int, count: int) -> int:
        """Add slice number `index` of `count` equal slices along the first axis."""
        rows, columns = self.get_shape(tensor)
        start, shape = (index * rows // count, 0), (rows // count, columns)
        bounds = [self.add_constant(np.array(values, np.int32)) for values in (start, shape)]
        return self.add_operation("SLICE", [tensor, *bounds], shape)

    def add_reshape(self, tensor: int, *shape: int) -> int:
        return self.add_operation(
            "RESHAPE", [tensor, self.add_constant(np.array(shape, np.int32))], shape
        )

    def add_operation(
        self,
        operation: str,
        inputs: Sequence[int],
        shape: Sequence[int] | None = None,
        options: str | None = None,
        settings: Mapping[str, float] | None = None,
    ) -> int:
        """Add a builtin operator of the LiteRT schema. `shape` defaults to the first input's."""
        opcode = getattr(schema.BuiltinOperator, operation)
        if opcode not in self._opcodes:
            self._opcodes.append(opcode)
        result = self._add_tensor(shape or self.get_shape(inputs[0]))
        operator = schema.OperatorT()
        operator.opcodeIndex = self._opcodes.index(opcode)
        operator.inputs, operator.outputs = list(inputs), [result]
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = getattr(schema, f"{options}OptionsT")(**settings or {})
        self._operators.append(operator)
        return result

    def _add_tensor(self, shape: Sequence[int]) -> int:
        self._tensors.append(schema.TensorT(shape=list(shape)))
        return len(self._tensors) - 1

    def compile_graph(self, *outputs: int) -> bytes:
        graph = schema.SubGraphT(self._tensors, self._inputs, list(outputs), self._operators)
        opcodes = [schema.OperatorCodeT(opcode, builtinCode=opcode) for opcode in self._opcodes]
        model = schema.ModelT(3, opcodes, [graph], buffers=self._buffers)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


class CompiledGraph:
    def __init__(self, model: bytes) -> None:
        self._interpreter = load_interpreter(model)
        self._inputs = [tensor["index"] for tensor in self._interpreter.get_input_details()]
        self._outputs = [tensor["index"] for tensor in self._interpreter.get_output_details()]

    def __call__(self, *values: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        for tensor, value in zip(self._inputs, values, strict=True):
            self._interpreter.set_tensor(tensor, value)
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(tensor) for tensor in self._outputs]
