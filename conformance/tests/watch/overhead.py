"""Times a training step, eager and replayed, with and without `graphcts watch`, on an NVIDIA GPU.

    python overhead.py GRAPHCTS

Three pairs of processes take turns at short rounds, so that all meet the same noise.
"""

import statistics
import subprocess
import sys
import time

PAIRS, ROUNDS, STEPS = 3, 40, 10


def serve():
    import torch

    block = torch.nn.TransformerEncoderLayer(128, 4, 512, batch_first=True)
    model = torch.nn.TransformerEncoder(block, 4).cuda()
    batch = torch.ones(8, 32, 128, device="cuda")

    def eager():
        model.zero_grad()
        model(batch).mean().backward()

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()):
        eager()
        with torch.cuda.graph(graph):
            eager()
    for line in sys.stdin:
        step = eager if line.strip() == "eager" else graph.replay
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(STEPS):
            step()
        torch.cuda.synchronize()
        print((time.perf_counter() - start) / STEPS, flush=True)


def compare(graphcts):
    def start(*prefix):
        command = [*prefix, sys.executable, __file__]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def ask(process, mode):
        print(mode, file=process.stdin, flush=True)
        return float(process.stdout.readline()) * 1e6

    pairs = [(start(), start(graphcts, "watch", f"--out=out-{n}", "--")) for n in range(PAIRS)]
    for mode in "eager", "replayed":
        rounds = [[[ask(it, mode) for it in pair] for pair in pairs] for _ in range(ROUNDS)]
        for n in range(PAIRS):
            bare, watched = (statistics.median(it[n][side] for it in rounds) for side in (0, 1))
            print(
                f"{mode}: {bare:.0f} µs bare, {watched:.0f} µs watched, {watched / bare - 1:+.1%}"
            )
    for pair in pairs:
        for process in pair:
            process.communicate()


if len(sys.argv) > 1:
    compare(sys.argv[1])
else:
    serve()
