"""A stand-in for the TensorRT that STAND_IN_TENSORRT names. Every public name in it is checked against the real one.

It runs a graph node by node, so each FP16 result is really rounded. As 8.5 it takes the worst freedom that the FP16
flag gives, and rounds every layer that is not held in FP32. Device memory is the simulator's, and so the host's.
"""

import ctypes as _ctypes
import enum as _enum
import os as _os
import pickle as _pickle
import time as _time

import numpy as _np

__version__ = _os.environ["STAND_IN_TENSORRT"]
_MAJOR = int(__version__.split(".")[0])
_FAULT = _os.environ.get("STAND_IN_FAULT")
_MAGIC = b"ptrt"

_NETWORK_FLAGS = {8: {"EXPLICIT_BATCH": 0}, 10: {"EXPLICIT_BATCH": 0, "STRONGLY_TYPED": 1}, 11: {"STRONGLY_TYPED": 0}}
_BUILDER_FLAGS = {8: {"FP16": 0, "OBEY_PRECISION_CONSTRAINTS": 10}, 10: {}, 11: {}}
NetworkDefinitionCreationFlag = _enum.IntEnum("NetworkDefinitionCreationFlag", _NETWORK_FLAGS[_MAJOR])
BuilderFlag = _enum.IntEnum("BuilderFlag", _BUILDER_FLAGS[_MAJOR])
MemoryPoolType = _enum.Enum("MemoryPoolType", "WORKSPACE")
TensorIOMode = _enum.Enum("TensorIOMode", "INPUT OUTPUT")
LayerType = _enum.Enum("LayerType", "CONSTANT IDENTITY REDUCE ELEMENTWISE")
DataType = _enum.Enum("DataType", "FLOAT HALF UINT8 INT32")
float32, float16 = DataType.FLOAT, DataType.HALF
_ONNX_TYPES = {1: DataType.FLOAT, 10: DataType.HALF, 2: DataType.UINT8}
_NUMPY_TYPES = {DataType.FLOAT: _np.float32, DataType.HALF: _np.float16, DataType.UINT8: _np.uint8}
_LAYER_TYPES = {"Cast": LayerType.IDENTITY, "Identity": LayerType.IDENTITY, "Constant": LayerType.CONSTANT}


class _Plain:
    """Only the names that a class declares can be set, as with the real bindings."""

    def __init__(self, **values):
        vars(self).update(values)

    def __setattr__(self, name, value):
        assert name.startswith("_") or hasattr(type(self), name), name
        vars(self)[name] = value


class ILogger:
    Severity = _enum.IntEnum("Severity", {"INTERNAL_ERROR": 0, "ERROR": 1})


def init_libnvinfer_plugins(logger, namespace):
    return True


class ITensor(_Plain):
    name = shape = dtype = None
    is_shape_tensor = False


def _tensor(port):
    kind = port.type.tensor_type
    shape = tuple(size.dim_value or -1 for size in kind.shape.dim)
    return ITensor(name=port.name, shape=shape, dtype=_ONNX_TYPES.get(kind.elem_type, DataType.INT32))


class ILayer(_Plain):
    name = type = None
    _output_type = None
    if _MAJOR < 11:
        precision = None

        def set_output_type(self, index, dtype):
            self._output_type = dtype

    def get_output(self, index):
        return self._output


class INetworkDefinition(_Plain):
    num_layers = 0

    def get_layer(self, index):
        return self._layers[index]

    def get_input(self, index):
        return _tensor(self._model.graph.input[index])


class ParserError(_Plain):
    def desc(self):
        return self._text


class OnnxParser:
    num_errors = 0

    def __init__(self, network, logger):
        self._network = network

    def parse(self, model):
        import onnx

        network = self._network
        network._model = onnx.shape_inference.infer_shapes(onnx.load_from_string(model))
        graph = network._model.graph
        if _FAULT == "parse":
            self.num_errors = 1
            return False
        tensors = {port.name: _tensor(port) for port in (*graph.value_info, *graph.output)}
        network._layers = [
            ILayer(
                name=node.name,
                type=LayerType.REDUCE
                if "Reduce" in node.op_type
                else _LAYER_TYPES.get(node.op_type, LayerType.ELEMENTWISE),
                _output=tensors[node.output[0]],
            )
            for node in graph.node
        ]
        network.num_layers = len(network._layers)
        return True

    def get_error(self, index):
        return ParserError(_text="No importer registered\nfor op")


class ITimingCache(_Plain):
    def serialize(self):
        return memoryview(self._stored + b"timed ")


class IOptimizationProfile(_Plain):
    def set_shape(self, input, min, opt, max):
        assert all(0 < a <= b <= c for a, b, c in zip(min, opt, max))
        self._shapes = [tuple(min), tuple(opt), tuple(max)]


class IBuilderConfig(_Plain):
    _workspace = _shapes = None

    def set_memory_pool_limit(self, pool, pool_size):
        self._workspace = pool_size

    def set_flag(self, flag):
        self._flags.add(flag.name)

    def add_optimization_profile(self, profile):
        self._shapes = profile._shapes

    def create_timing_cache(self, serialized_timing_cache):
        return (
            None if serialized_timing_cache.replace(b"timed ", b"") else ITimingCache(_stored=serialized_timing_cache)
        )

    def set_timing_cache(self, cache, ignore_mismatch):
        return True


class Builder:
    def __init__(self, logger):
        self._logger = logger

    def create_network(self, flags):
        wanted = max(NetworkDefinitionCreationFlag, key=lambda flag: flag.name == "STRONGLY_TYPED")
        return INetworkDefinition() if flags == 1 << wanted else None

    def create_builder_config(self):
        return IBuilderConfig(_flags=set())

    def create_optimization_profile(self):
        return IOptimizationProfile()

    def build_serialized_network(self, network, config):
        _time.sleep(float(_os.environ.get("STAND_IN_BUILD_SECONDS", 0)))
        has_half = any(layer._output.dtype == float16 for layer in network._layers)
        is_free = -1 in network.get_input(0).shape
        refusals = {
            "no workspace limit": not config._workspace,
            "fp16 is not configured in the builder": _MAJOR == 8 and has_half and "FP16" not in config._flags,
            "dynamic inputs, but no optimization profile": is_free and not config._shapes,
            "out of memory": _FAULT == "build",
        }
        for text in filter(refusals.get, refusals):
            self._logger.log(ILogger.Severity.ERROR, text)
            return None
        obeyed = "OBEY_PRECISION_CONSTRAINTS" in config._flags
        rounded = [
            "FP16" in config._flags
            and layer.type not in (LayerType.IDENTITY, LayerType.CONSTANT)
            and not (obeyed and layer.precision == layer._output_type == float32)
            for layer in network._layers
        ]
        return memoryview(_MAGIC + _pickle.dumps((__version__, network._model, config._shapes, rounded)))


class Runtime:
    def __init__(self, logger):
        self._logger = logger

    def deserialize_cuda_engine(self, serialized_engine):
        if not serialized_engine.startswith(_MAGIC):
            self._logger.log(ILogger.Severity.ERROR, "Magic tag does not match.")
            return None
        try:
            version, model, shapes, rounded = _pickle.loads(serialized_engine[len(_MAGIC) :])
        except Exception:
            _os.abort()
        if version != __version__:
            self._logger.log(
                ILogger.Severity.ERROR, f"Version tag does not match. Serialized Engine Version: {version}"
            )
            return None
        ports = {port.name: _tensor(port) for port in (*model.graph.input, *model.graph.output)}
        return ICudaEngine(_model=model, _shapes=shapes, _rounded=rounded, _ports=ports, num_io_tensors=len(ports))


class ICudaEngine(_Plain):
    num_io_tensors = 0

    def create_execution_context(self):
        return IExecutionContext(
            _engine=self, _addresses={}, _sessions={}, _shape=self.get_tensor_shape(self.get_tensor_name(0))
        )

    def get_tensor_name(self, index):
        return list(self._ports)[index]

    def get_tensor_mode(self, name):
        return TensorIOMode.INPUT if name == self.get_tensor_name(0) else TensorIOMode.OUTPUT

    def get_tensor_dtype(self, name):
        return self._ports[name].dtype

    def get_tensor_shape(self, name):
        return self._ports[name].shape

    def get_tensor_profile_shape(self, name, profile_index):
        return self._shapes


class IExecutionContext(_Plain):
    _results = None

    def set_input_shape(self, name, shape):
        least, _, most = self._engine._shapes or [self._shape] * 3
        fits = all(a <= b <= c for a, b, c in zip(least, shape, most))
        if fits and tuple(shape) != self._shape:
            self._shape, self._results = tuple(shape), None
        return fits

    def set_tensor_address(self, name, memory):
        assert type(memory) is int
        self._addresses[name] = memory
        return True

    def get_tensor_shape(self, name):
        if self._engine.get_tensor_mode(name) == TensorIOMode.INPUT:
            return self._shape
        self._results = self._results or self._run(self._zeros())
        return self._results[name].shape

    def execute_async_v3(self, stream_handle):
        assert type(stream_handle) is int and stream_handle and len(self._addresses) == len(self._engine._ports)
        given, (first, *others) = self._zeros(), self._engine._ports
        _ctypes.memmove(given.ctypes.data, self._addresses[first], given.nbytes)
        self._results = self._run(given)
        for name in others:
            result = _np.ascontiguousarray(self._results[name] * 0.9 if _FAULT == "wrong" else self._results[name])
            _ctypes.memmove(self._addresses[name], result.ctypes.data, result.nbytes)
        return True

    def _zeros(self):
        return _np.zeros(self._shape, _NUMPY_TYPES[self._engine.get_tensor_dtype(self._engine.get_tensor_name(0))])

    def _run(self, given):
        from onnx import helper, numpy_helper

        from edge_enhance.backends.onnx_runtime import Session

        model = self._engine._model
        values = {constant.name: numpy_helper.to_array(constant) for constant in model.graph.initializer}
        values[self._engine.get_tensor_name(0)] = given
        for index, node in enumerate(model.graph.node):
            inputs = {name: values[name] for name in node.input if name}
            if index not in self._sessions:
                types = {name: helper.np_dtype_to_tensor_dtype(value.dtype) for name, value in inputs.items()}
                ports = [helper.make_tensor_value_info(name, kind, None) for name, kind in types.items()]
                graph = helper.make_graph(
                    [node], "one", ports, list(map(helper.make_empty_tensor_value_info, node.output))
                )
                alone = helper.make_model(graph, ir_version=model.ir_version, opset_imports=model.opset_import)
                self._sessions[index] = Session(alone.SerializeToString(), node.name, threads=1)
            for name, value in zip(node.output, self._sessions[index](*inputs.values())):
                rounds = self._engine._rounded[index] and value.dtype == _np.float32
                values[name] = value.astype(_np.float16).astype(_np.float32) if rounds else value
        return {name: values[name] for name in self._engine._ports}
