"""An ONNX model under construction. Values are known by their names."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

import ensembles
from ensembles.model.file.errors import UnsupportedModelError

ML = "ai.onnx.ml"
MAX_BYTES = 2**31 - 1  # of a protobuf message
_OPSETS = {"": 21, ML: 5}  # the first pair with TreeEnsemble
_IR_VERSION = 10
_ROWS = "rows"


class Graph:
    """`taken` are the names of the inputs, which no other value may have."""

    def __init__(self, name: str, taken: Sequence[str]) -> None:
        self.model = onnx.ModelProto(
            ir_version=_IR_VERSION,
            producer_name="ensembles",
            producer_version=ensembles.__version__,
            opset_import=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        )
        self._graph, self._names, self._n_bytes = self.model.graph, set(taken), 0
        self._graph.name = name

    def add_input(self, name: str, dtype: Any, width: int, note: str = "") -> None:
        self._graph.input.append(_value(name, dtype, [width], note))

    def add_output(self, name: str, value: str, dtype: Any, shape: Sequence[int]) -> None:
        """`shape` is that of one row."""
        name = self.new_name(name)
        self._graph.node.add(op_type="Identity", input=[value], output=[name])
        self._graph.output.append(_value(name, dtype, shape))

    def new_name(self, wanted: str) -> str:
        while wanted in self._names:
            wanted += "_"
        self._names.add(wanted)
        return wanted

    def reserve(self, n_bytes: int) -> None:
        """Refuse a model that could not be written, before it is built."""
        self._n_bytes += n_bytes
        if self._n_bytes > MAX_BYTES:
            raise UnsupportedModelError(
                f"it would take {self._n_bytes / 1e9:.1f} GB or more, and an ONNX model holds "
                "2 GB. Fit fewer or smaller trees"
            )

    def __call__(self, operator: str, *inputs: Any, domain: str = "", **attributes: Any) -> str:
        """Add a node. An input that is not a name is a constant."""
        return self.add(operator, inputs, 1, domain, attributes)[0]

    def sort(self, values: str, width: int) -> list[str]:
        """Each row in rising order, and where its values were."""
        return self.add("TopK", [values, [width]], 2, "", {"axis": 1, "largest": 0})

    def look_up(self, value: str, keys: np.ndarray, values: np.ndarray, default: float) -> str:
        self.reserve(2 * values.nbytes)
        tables = {"keys_tensor": keys, "values_tensor": values, "default_tensor": np.r_[default]}
        return self("LabelEncoder", value, domain=ML, **tables)

    def as_double(self, value: str) -> str:
        return self("Cast", value, to=onnx.TensorProto.DOUBLE)

    def join(self, blocks: list[str]) -> str:
        """Side by side."""
        return blocks[0] if len(blocks) == 1 else self("Concat", *blocks, axis=1)

    def add(
        self,
        operator: str,
        inputs: Sequence[Any],
        n_outputs: int,
        domain: str,
        attributes: dict[str, Any],
    ) -> list[str]:
        """An array attribute is a tensor, and a list is of integers."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        outputs = [self.new_name(f"{operator}_{len(self._names)}") for _ in range(n_outputs)]
        node = self._graph.node.add(op_type=operator, input=names, output=outputs, domain=domain)
        for name, value in attributes.items():
            if isinstance(value, np.ndarray):
                kind, tensor = onnx.AttributeProto.TENSOR, numpy_helper.from_array(value)
                node.attribute.add(name=name, type=kind, t=tensor)
            elif isinstance(value, list):  # the helper would look at each item's type
                node.attribute.add(name=name, type=onnx.AttributeProto.INTS, ints=value)
            else:
                node.attribute.append(helper.make_attribute(name, value))
        return outputs

    def _constant(self, value: Any) -> str:
        name = self.new_name(f"constant_{len(self._names)}")
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def _value(name: str, dtype: Any, shape: Sequence[int], note: str = "") -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, [_ROWS, *shape], note)
