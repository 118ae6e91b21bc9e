"""Introduces the recorder of `graphcts watch` to Python and PyTorch.

Every Python that the program starts imports this module, even an old one of the system, so the
annotations are quoted. Nothing here may raise into the program.
"""

import atexit
import contextlib
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


def words(*values: int) -> "Any":
    """A C array of 64-bit numbers."""
    import ctypes

    return (ctypes.c_uint64 * len(values))(*values)


def introduce_python(recorder: "Any") -> None:
    """Describes this frame and its caller's, against which the recorder checks what it reads."""
    import ctypes

    functions = ctypes.pythonapi.PyGILState_GetThisThreadState, ctypes.pythonapi.PyCode_Addr2Line
    code, caller = sys._getframe().f_code, sys._getframe(1)
    introduction = words(
        *(ctypes.cast(function, ctypes.c_void_p).value or 0 for function in functions),
        id(type(code)),
        type(code).__basicsize__,
        "".__sizeof__() - 1,
        id(code),
        id(code.co_filename),
        id(code.co_name),
        id(caller.f_code),
        caller.f_lasti,
    )
    atexit.register(recorder.graphcts_python_ends)
    recorder.graphcts_python_starts(introduction)


def show_an_operator(recorder: "Any", torch: "Any") -> None:
    """Calls one operator on known CPU tensors, so that the recorder can find operators' inputs."""
    first = torch.zeros(3, dtype=torch.uint8, device="cpu")
    second = torch.frombuffer(bytearray(1), dtype=torch.uint8)[0]
    recorder.graphcts_study_operator(words(first._cdata, first.data_ptr(), 3, second._cdata))
    try:
        torch._foreach_mul([first], second)
    finally:
        recorder.graphcts_study_operator(None)


def report_pools_after_captures(recorder: "Any", torch: "Any") -> None:
    """Names the segments of private pools, whose freed blocks a graph may go on using."""
    import ctypes
    import functools

    report = recorder.graphcts_pool_segment
    report.argtypes = [ctypes.c_uint64, ctypes.c_uint64]
    end = torch.cuda.CUDAGraph.capture_end

    @functools.wraps(end)
    def capture_end(*args: "Any", **kwargs: "Any") -> "Any":
        result = end(*args, **kwargs)
        try:
            if torch.cuda.get_allocator_backend() == "native":
                for segment in torch.cuda.memory_snapshot():
                    if any(segment["segment_pool_id"]):
                        report(segment["address"], segment["total_size"])
        except Exception:
            report(0, 0)
        return result

    torch.cuda.CUDAGraph.capture_end = capture_end


class TorchFinder:
    """Lets the other finders find PyTorch, and acts once it has been imported."""

    def __init__(self, recorder: "Any") -> None:
        self.recorder = recorder

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name != "torch":
            return None
        with contextlib.suppress(Exception):
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
                spec = finder.find_spec(name, path, target)
                if spec is not None:
                    self.follow(spec.loader)
                    return spec
        return None

    def follow(self, loader: "Any") -> None:
        execute = loader.exec_module

        def exec_module(module: "ModuleType") -> None:
            execute(module)
            if module.__name__ == "torch":
                for step in report_pools_after_captures, show_an_operator:
                    with contextlib.suppress(Exception):
                        step(self.recorder, module)

        loader.exec_module = exec_module


def start() -> None:
    import ctypes

    recorder = ctypes.PyDLL(None)
    introduce_python(recorder)
    sys.meta_path.insert(0, TorchFinder(recorder))


def hand_over() -> None:
    """Leaves the search path, and imports the `sitecustomize` that this one has hidden, if any."""
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


with contextlib.suppress(Exception):
    start()
hand_over()
