"""Calls the mock driver in `./libcuda.so.1`. The arguments are a way to reach it and a scenario."""

import ctypes
import os
import resource
import signal
import sys
import threading
from ctypes import byref
from ctypes import c_uint64 as Word

route, scenario = sys.argv[1:]
driver = ctypes.CDLL("./libcuda.so.1", ctypes.RTLD_GLOBAL if route == "global" else 0)


def function(name):
    if route == "proc-address":
        address, bare = ctypes.c_void_p(), name.removesuffix("_v2").encode()
        assert driver.cuGetProcAddress_v2(bare, byref(address), 13000, Word(2), None) == 0
        return ctypes.CFUNCTYPE(ctypes.c_int)(address.value)
    # A linked program finds its functions in the global scope too, where the recorder comes first.
    return getattr(ctypes.CDLL(None) if route == "global" else driver, name)


def make(name, *arguments):
    made = Word()
    assert function(name)(byref(made), *arguments) == 0
    return made


def clearing(address):
    graph = make("cuGraphCreate", 0)
    make("cuGraphAddMemsetNode", graph, None, Word(0), (Word * 5)(address.value), None)
    return make("cuGraphInstantiateWithFlags", graph, Word(0))


def tensor(address, change):
    report = driver._ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE
    report(address, ctypes.c_int64(change), Word(0), Word(0), 1)


launch = function("cuGraphLaunch")


def stale():
    buffer = make("cuMemAlloc_v2", Word(4096))
    graph = clearing(buffer)
    launch(graph, None)
    function("cuMemFree_v2")(buffer)
    launch(graph, None)


def killed():
    stale()
    os.kill(os.getpid(), signal.SIGKILL)


def in_thread():
    thread = threading.Thread(target=stale)
    thread.start()
    thread.join()


def in_child():
    launch(clearing(make("cuMemAlloc_v2", Word(4096))), None)
    if os.fork() == 0:
        stale()
        os._exit(0)
    os.wait()


def stale_tensor():
    block = make("cuMemAlloc_v2", Word(4096))
    tensor(block, 512)
    graph = clearing(block)
    if "POOL" in os.environ:
        ctypes.CDLL(None).graphcts_pool_segment(block, Word(4096))
    tensor(block, -512)
    tensor(block, 512)
    launch(graph, None)


def mapped_again():
    start, size = Word(1 << 44), Word(1 << 21)
    driver.cuMemMap(start, size)
    graph = clearing(start)
    driver.cuMemUnmap(start, size)
    if "UNMAPPED" not in os.environ:
        driver.cuMemMap(start, size)
    launch(graph, None)


def high_water():
    """The most memory that this process has had, in KiB."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def steady():
    kept, scratch = (make("cuMemAlloc_v2", Word(4096)) for _ in range(2))
    graph = clearing(kept)
    for count in range(1_000_000):
        if count == 1000:
            early = high_water()
        launch(graph, None)
        if count % 10 == 0:
            tensor(scratch, 512)
            tensor(scratch, -512)
    assert high_water() - early < 1024


def endless():
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    for _ in range(60_000):
        launch(clearing(make("cuMemAlloc_v2", Word(4096))), None)


def passing():
    print(function("cuLaunchKernel")(*map(Word, range(1, 12))), function("cuMemFree_v2")(None))
    # The recorder exports both names, but no library that is loaded has the second.
    print(hasattr(driver, "cuMemAlloc_v2"), hasattr(ctypes.CDLL(None), "hipMalloc"))
    launch(clearing(make("cuMemAlloc_v2", Word(4096))), None)


globals()[scenario]()
print("launches", driver.count_launches())
