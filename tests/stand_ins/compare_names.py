"""Prints each name of the TensorRT stand-in that the real bindings, in the module named by the argument, lack."""

import enum
import importlib
import os
import runpy
import sys
from pathlib import Path

real = importlib.import_module(sys.argv[1])
os.environ["STAND_IN_TENSORRT"] = real.__version__
compared = 0


def compare(ours, theirs, path):
    global compared
    for name, value in ours.items():
        if name.startswith("_"):
            continue
        compared += 1
        if not hasattr(theirs, name):
            print(f"{path}{name} is missing")
        elif isinstance(value, enum.IntEnum) and int(getattr(theirs, name)) != value:
            print(f"{path}{name} is {int(getattr(theirs, name))}")
        elif isinstance(value, type):
            compare(getattr(value, "__members__", vars(value)), getattr(theirs, name), f"{path}{name}.")
        elif hasattr(value, "__code__"):
            signature = getattr(theirs, name).__doc__
            for argument in value.__code__.co_varnames[1 : value.__code__.co_argcount]:
                if f"{argument}:" not in signature:
                    print(f"{path}{name} takes no {argument}")


stand_in = runpy.run_path(str(Path(__file__).parent / "tensorrt_versions/tensorrt.py"))
compare(stand_in, real, "")
# The builder branches on this name being absent.
flags = (stand_in["NetworkDefinitionCreationFlag"], real.NetworkDefinitionCreationFlag)
assert len({hasattr(one, "STRONGLY_TYPED") for one in flags}) == 1
print(f"{real.__version__}: compared {compared}")
