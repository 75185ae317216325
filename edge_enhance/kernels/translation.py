"""Running the CPU kernels' arithmetic somewhere else: on a GPU, or on the tensors of an ONNX graph."""

from __future__ import annotations

from types import FunctionType
from typing import Any, Callable


def translator(compile_one: Callable[[Any], Any], **replacements: Any) -> Callable[[Any], Any]:
    """Returns a function that copies a helper, and every helper that it calls, through `compile_one`.

    In the copies, each name in `replacements` means that value instead.
    """
    copies: dict[Any, Any] = {}
    replacements["in_order"] = compile_one(lambda value: value)

    def translate(helper: Any) -> Any:
        if helper not in copies:
            names = {**helper.__globals__, **replacements}
            for name in set(helper.__code__.co_names) - replacements.keys():
                if isinstance(names.get(name), FunctionType):
                    names[name] = translate(names[name])
            copies[helper] = compile_one(FunctionType(helper.__code__, names))
        return copies[helper]

    return translate
