"""Writes a program as ONNX.

The operations on one case become the body of a Scan over the cases, so that the memory needed does
not grow with the size of a batch.
"""

import logging
import warnings
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from automl_ts.arrays import Array, Floats
from automl_ts.deploy.program import Export, Program, narrowest
from automl_ts.plugin.portable import Expression, NotPortable, concatenate, in_order

OPSET, IR_VERSION = 18, 8
"""Those of ONNX 1.13, which onnxruntime has read since version 1.14."""

_OPERATORS = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "maximum": "Max",
    "minimum": "Min",
    "absolute": "Abs",
    "sqrt": "Sqrt",
    "exp": "Exp",
    "log": "Log",
    "tanh": "Tanh",
    "matmul": "MatMul",
}
_REDUCTIONS = {"sum": "ReduceSum", "max": "ReduceMax", "min": "ReduceMin"}
_BLOCK_VALUES = 2**18  # A block's arrays then stay in the processor's cache.


def _declared(name: str, shape: tuple[int | str, ...]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


class Writer(Export):
    """Writes `model.onnx`. It collects the nodes and constants that compute one case."""

    def __init__(self, program: Program, double: bool = False) -> None:
        super().__init__(program, double)
        self.real = TensorProto.DOUBLE if double else TensorProto.FLOAT
        self.nodes: list[onnx.NodeProto] = []
        self.tensors: list[TensorProto] = []
        self.tensor_names: dict[tuple[Any, ...], str] = {}
        self.names: dict[Expression, str] = {}
        self.content: bytes = self.model().SerializeToString()
        self.size = len(self.content)

    def files(self) -> dict[str, bytes]:
        return {"model.onnx": self.content}

    def predict(self, case: Floats) -> Floats:
        given = self.program.given(case)
        feed = {name: given[one][None] for name, one in self.program.inputs.items()}
        return np.concatenate(self.session.run(None, feed), axis=None)

    @cached_property
    def session(self) -> Any:
        onnx.checker.check_model(self.content)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(self.content, options, ["CPUExecutionProvider"])

    def model(self) -> onnx.ModelProto:
        inputs, outputs = (
            [_declared(name, ("cases", *one.shape)) for name, one in side.items()]
            for side in (self.program.inputs, self.program.outputs)
        )
        names = [*self.program.inputs], [*self.program.outputs]
        scan = helper.make_node("Scan", *names, body=self.body(), num_scan_inputs=len(inputs))
        return helper.make_model(
            helper.make_graph([scan], "model", inputs, outputs),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="automl-ts",
        )

    def body(self) -> onnx.GraphProto:
        program = self.program
        inputs = [_declared(f"one_{name}", one.shape) for name, one in program.inputs.items()]
        for declared, one in zip(inputs, program.inputs.values(), strict=True):
            self.names[one] = self.node("Cast", declared.name, to=self.real)
        for one in in_order(program.outputs.values()):
            blocks = one.arguments[0].size // _BLOCK_VALUES if one.operation in _REDUCTIONS else 0
            if blocks > 4 and len(one.shape) == 1:
                # The runtime stores every operation's whole result, which for a bank of kernels
                # on a long series is many megabytes. So the rows are computed a block at a time.
                rows = np.array_split(np.arange(one.size), min(blocks, one.size))
                self.names[one] = self.compute(concatenate([one[block] for block in rows]))
        outputs = [
            _declared(self.node("Cast", self.compute(one), to=TensorProto.FLOAT), one.shape)
            for one in program.outputs.values()
        ]
        return helper.make_graph(self.nodes, "case", inputs, outputs, self.tensors)

    def compute(self, result: Expression) -> str:
        """Add the nodes that an expression still needs, and return the name of its value."""
        for one in in_order([result], known=self.names):
            if one.arguments:
                self.names[one] = self.operation(one)
        return self.name(result)

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def tensor(self, values: Any, kind: int = TensorProto.INT64) -> str:
        """Store a constant once, in its narrowest type. The runtime widens it when it loads."""
        narrow: Array = narrowest(np.asarray(values), self.double)
        key = narrow.shape, narrow.dtype, narrow.tobytes(), kind
        if key not in self.tensor_names:
            name = f"c{len(self.tensors)}"
            self.tensors.append(numpy_helper.from_array(narrow, name))
            is_ready = self.tensors[-1].data_type == kind
            self.tensor_names[key] = name if is_ready else self.node("Cast", name, to=kind)
        return self.tensor_names[key]

    def name(self, one: Expression) -> str:
        return self.tensor(one.value, self.real) if one.operation == "constant" else self.names[one]

    def operation(self, one: Expression) -> str:
        if one.operation in ("convolve", "torch"):
            # These work on a batch, and onnxruntime has them in single precision only.
            single = self.node("Cast", self.name(one.arguments[0]), to=TensorProto.FLOAT)
            batch = self.node("Unsqueeze", single, self.tensor([0]))
            result = (self.convolve if one.operation == "convolve" else self.module)(one, batch)
            return self.node("Cast", self.node("Squeeze", result, self.tensor([0])), to=self.real)
        names = [self.name(argument) for argument in one.arguments]
        match one.operation:
            case "greater":
                return self.node("Cast", self.node("Greater", *names), to=self.real)
            case "reshape":
                return self.node("Reshape", *names, self.tensor(one.shape))
            case "concatenate":
                return self.node("Concat", *names, axis=-1)
            case "take" if np.all(np.diff(one.value) == 1):
                bounds = one.value[:1], one.value[-1:] + 1, [-1]
                return self.node("Slice", *names, *map(self.tensor, bounds))
            case "take":
                return self.node("Gather", *names, self.tensor(one.value), axis=-1)
            case name if name in _REDUCTIONS:
                return self.node(_REDUCTIONS[name], *names, self.tensor([-1]), keepdims=0)
        return self.node(_OPERATORS[one.operation], *names)

    def convolve(self, one: Expression, batch: str) -> str:
        """Write a Conv for each run of kernels that have one dilation."""
        kernels, dilations, mixing = (table.value for table in one.arguments[1:])
        taps, parts = kernels.shape[1], []
        for rows in np.split(np.arange(len(kernels)), np.flatnonzero(np.diff(dilations)) + 1):
            weights = self.tensor(mixing[rows, :, None] * kernels[rows, None], TensorProto.FLOAT)
            step = int(dilations[rows[0]])
            pads = [taps // 2 * step, (taps - 1) // 2 * step]
            parts.append(self.node("Conv", batch, weights, dilations=[step], pads=pads))
        return self.node("Concat", *parts, axis=1) if len(parts) > 1 else parts[0]

    def module(self, one: Expression, batch: str) -> str:
        """Copy the graph of a torch module into this one."""
        weights = b"".join(each.numpy().tobytes() for each in one.value.state_dict().values())
        graph = _exported(_Network(one.value, str(one.value), weights, one.arguments[0].shape))
        graph = onnx.compose.add_prefix_graph(graph, f"m{len(self.nodes)}_")
        self.nodes.append(helper.make_node("Identity", [batch], [graph.input[0].name]))
        for node in graph.node:
            node.ClearField("metadata_props")  # They quote source code, with its local paths.
            self.nodes.append(node)
        self.tensors += graph.initializer
        return str(graph.output[0].name)


@dataclass(frozen=True)
class _Network:
    """A torch module for cases of one `shape`. It equals any with the same layers and weights."""

    module: Any = field(compare=False)
    layers: str
    weights: bytes
    shape: tuple[int, ...]


# An export takes seconds, and a search writes many candidates that share a network.
@lru_cache(maxsize=8)
def _exported(network: _Network) -> onnx.GraphProto:
    """Let torch export a network for one case."""
    import torch

    example = torch.zeros(1, *network.shape)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            exported: Any = torch.onnx.export(
                network.module, (example,), opset_version=OPSET, dynamo=True, verbose=False
            )
    except torch.onnx.OnnxExporterError as error:
        raise NotPortable(f"torch cannot export a network: {error.__cause__}") from error
    graph: onnx.GraphProto = exported.model_proto.graph
    return graph
