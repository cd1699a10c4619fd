"""The layers that transformer encoders share, as an 8-bit ONNX graph made from published weights.

The graph is written here instead of exported, because an export needs PyTorch, whose import alone costs
more time and memory than all of this. Nothing derived is stored.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from overread.search.vectors import Vector

CONTRIB = "com.microsoft"
_WEIGHT_RANGE = 63  # not 127: processors without VNNI saturate on full 8-bit products


class EncoderGraph:
    """Each method adds nodes and returns the name of their result."""

    def __init__(self, tensor: Callable[[str], Any], config: Mapping[str, Any]) -> None:
        self._tensor, self.config = tensor, config
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def session(self, inputs: Mapping[str, int], output: str) -> Any:
        """``inputs`` gives the ``TensorProto`` type of each."""
        given = [helper.make_tensor_value_info(name, kind, None) for name, kind in inputs.items()]
        result = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(CONTRIB, 1)]
        model = helper.make_model(
            helper.make_graph(self._nodes, "encoder", given, result), opset_imports=opsets, ir_version=8
        )
        while self._constants:  # one at a time, so that the weights are never held twice
            model.graph.initializer.append(numpy_helper.from_array(*self._constants.pop()))
        serialised = model.SerializeToString()
        del model
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # reviews run side by side; more threads would only contend
        options.log_severity_level = 3
        return onnxruntime.InferenceSession(serialised, options, providers=["CPUExecutionProvider"])

    def after_attention(self, state: str, attended: str, layer: str) -> str:
        state = self._residual(state, attended, f"{layer}.attention.output")
        widened = self.node("Gelu", [self.dense(state, f"{layer}.intermediate.dense")], domain=CONTRIB)
        return self._residual(state, widened, f"{layer}.output")

    def _residual(self, state: str, branch: str, name: str) -> str:
        return self.norm(self.node("Add", [state, self.dense(branch, f"{name}.dense")]), name)

    def norm(self, value: str, name: str) -> str:
        scale, shift = (self.constant(self.tensor(f"{name}.LayerNorm.{part}")) for part in ("weight", "bias"))
        return self.node("LayerNormalization", [value, scale, shift], epsilon=self.config["layer_norm_eps"])

    def dense(self, value: str, name: str) -> str:
        matrix = self.tensor(f"{name}.weight").T
        scales = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / _WEIGHT_RANGE
        rounded = np.round(matrix / scales).astype(np.int8)
        constants = rounded, scales, np.zeros(len(scales), np.int8), self.tensor(f"{name}.bias")
        return self.node("DynamicQuantizeMatMul", [value, *map(self.constant, constants)], domain=CONTRIB)

    def tensor(self, name: str) -> Vector:
        return np.asarray(self._tensor(name), np.float32)

    def constant(self, array: Any) -> str:
        self._constants.append((np.asarray(array), name := f"constant{len(self._constants)}"))
        return name

    def node(self, operator: str, inputs: list[str], **attributes: Any) -> str:
        self._nodes.append(
            helper.make_node(operator, inputs, [name := f"node{len(self._nodes)}"], **attributes)
        )
        return name
