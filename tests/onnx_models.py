"""Small ONNX models, as other people's tools would write them."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

MIX = np.array([[1.6, 0.3, -0.2], [0, 0.8, 0.1], [0.1, 0, 0.7]], np.float32)
FREE = (1, 3, "h", "w")


def write_model(path, nodes, shape=FREE, dtype=np.float32, constants=None, inputs=("x",), opset=13, **saving):
    """`nodes` are (operator, inputs, attributes), each also taking the result before it as its first input."""
    kind, made, last = helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), [], inputs[0]
    for index, (operator, others, attributes) in enumerate(nodes):
        made.append(helper.make_node(operator, [last, *others], [f"t{index}"], **attributes))
        last = f"t{index}"
    ports = [helper.make_tensor_value_info(name, kind, shape) for name in inputs]
    stored = [numpy_helper.from_array(np.asarray(value), name) for name, value in (constants or {}).items()]
    graph = helper.make_graph(
        made, "theirs", ports, [helper.make_tensor_value_info(last, kind, [None] * len(shape))], stored
    )
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", opset)]), str(path), **saving
    )
    return path


def write_mixer(path, shape=FREE, dtype=np.float32, black=0, **saving):
    """Multiplies each colour by `MIX`, in any layout and type."""
    last = shape[1] != 3
    nodes = [("Cast", [], {"to": 1}), *[("Transpose", [], {"perm": [0, 3, 1, 2]})] * last, ("Conv", ["w", "b"], {})]
    nodes += [("Transpose", [], {"perm": [0, 2, 3, 1]})] * last + [("Add", ["half"], {})] * (dtype == np.uint8)
    nodes += [("Cast", [], {"to": helper.np_dtype_to_tensor_dtype(np.dtype(dtype))})]
    constants = {"w": MIX[..., None, None], "b": black * (1 - MIX.sum(1)), "half": np.float32(0.5)}
    return write_model(path, nodes, shape, dtype, constants, **saving)


def write_gamma(path, exponent, shape=FREE):
    return write_model(path, [("Pow", ["e"], {})], shape, constants={"e": np.float32(exponent)})


def write_overflowing(path):
    """It changes nothing in FP32, by way of values that FP16 cannot hold."""
    nodes = [("Mul", [name], {}) for name in ("up", "up", "down", "down")]
    return write_model(path, nodes, constants={"up": np.float32(500), "down": np.float32(0.002)})
