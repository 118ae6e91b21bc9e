"""Small PyTorch programs for `graphcts watch`, with and without bugs. The argument names one."""

import sys

import torch


def record(step, pool=None):
    graph = torch.cuda.CUDAGraph()
    step()
    with torch.cuda.graph(graph, pool=pool):
        output = step()
    return graph, output


def weight_replaced():
    layer = torch.nn.Linear(64, 64, bias=False, device="cuda")
    batch = torch.ones(8, 64, device="cuda")
    with torch.no_grad():
        graph, _ = record(lambda: layer(batch))
    layer.weight = torch.nn.Parameter(torch.eye(64, device="cuda"))
    graph.replay()


def list_item_dropped():
    parts = [torch.ones(300, device="cuda") for _ in range(3)]
    graph, _ = record(lambda: torch.cat(parts))
    parts.pop()
    parts.append(torch.zeros(300, device="cuda"))
    graph.replay()


def staging_dropped():
    staging = [torch.zeros(32, pin_memory=True)]
    graph, _ = record(lambda: staging[0].to("cuda", non_blocking=True))
    staging.clear()
    graph.replay()


def stream_forgotten():
    counter, other = torch.zeros(8, device="cuda"), torch.cuda.Stream()

    def step():
        with torch.cuda.stream(other):
            counter.mul_(2)
        return counter + 1

    record(step)[0].replay()


def value_read():
    total = torch.ones(1, device="cuda")
    record(lambda: (total * 2).item())


def training():
    """Correct: gradients and activations live in the graph's pool, and batches come and go."""
    model = torch.nn.Sequential(torch.nn.Linear(32, 32), torch.nn.GELU()).cuda()
    batch = torch.zeros(4, 32, device="cuda")

    def step():
        model.zero_grad()
        model(batch).sum().backward()

    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        graph, _ = record(step)
    for _ in range(50):
        batch.copy_(torch.rand(4, 32, device="cuda"))
        graph.replay()


def shared_pool():
    """Correct, as long as each output is read before the other graph runs."""
    values = torch.ones(512, device="cuda")
    early, _ = record(lambda: values.exp().sum())
    late, output = record(values.neg, early.pool())
    early.replay()
    late.replay()
    assert output.sum() == -512


def compiled():
    """Correct: the compiler frees the inputs that it keeps in its pool."""
    step = torch.compile(lambda x: x.sin() + 1, mode="reduce-overhead")
    for _ in range(4):
        step(torch.ones(1 << 20, device="cuda"))


BUGGY = [weight_replaced, list_item_dropped, staging_dropped, stream_forgotten, value_read]
SCENARIOS = {it.__name__.replace("_", "-"): it for it in [*BUGGY, training, shared_pool, compiled]}
if len(sys.argv) == 2:
    SCENARIOS[sys.argv[1]]()
    torch.cuda.synchronize()
else:
    print(*SCENARIOS)
