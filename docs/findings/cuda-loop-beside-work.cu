// A graph with conditional nodes beside other work now and then faults the device.
// This launches random graphs until one does. With an argument they are all chains, and none does.
//
//     nvcc cuda-branching-conditional.cu && ./a.out

#include <cstdio>
#include <cstdlib>
#include <random>

static int graphs;

#define CHECK(call)                                                         \
  if (cudaError_t status = (call)) {                                        \
    printf("graph %d: %s: %s\n", graphs, #call, cudaGetErrorName(status)); \
    exit(1);                                                                \
  }

__global__ void work(unsigned *sum) { atomicAdd(sum, 1); }

// Ends its loop after three rounds.
__global__ void count(unsigned *round, cudaGraphConditionalHandle handle) {
  *round = *round % 3 + 1;
  cudaGraphSetConditional(handle, *round < 3);
}

static std::mt19937 dice(1);
static bool branches;
static unsigned *memory, *unused;

// A node after `last` or, where graphs branch, half the time beside it.
static cudaGraphNode_t add(cudaGraph_t graph, cudaGraphNodeParams &params, cudaGraphNode_t last) {
  cudaGraphNode_t node;
  size_t dependencies = last && !(branches && dice() % 2);
  CHECK(cudaGraphAddNode(&node, graph, &last, nullptr, dependencies, &params));
  return node;
}

static cudaGraphNode_t add_kernel(cudaGraph_t graph, void *function, void **arguments,
                                  cudaGraphNode_t last) {
  cudaGraphNodeParams params{};
  params.type = cudaGraphNodeTypeKernel;
  params.kernel.func = function;
  params.kernel.gridDim = params.kernel.blockDim = 1;
  params.kernel.kernelParams = arguments;
  return add(graph, params, last);
}

// Fills a graph with kernels, memsets and conditionals. Only the kernels share memory, atomically.
static cudaGraphNode_t fill(cudaGraph_t graph, int depth) {
  cudaGraphNode_t last = nullptr;
  for (int left = 1 + dice() % 5; left > 0; left--) {
    cudaGraphNodeParams params{};
    unsigned *own = unused += 64;
    if (depth < 2 && dice() % 3 == 0) {
      bool loops = dice() % 2;
      params.type = cudaGraphNodeTypeConditional;
      params.conditional.type = loops ? cudaGraphCondTypeWhile : cudaGraphCondTypeIf;
      params.conditional.size = 1;
      CHECK(cudaGraphConditionalHandleCreate(&params.conditional.handle, graph, 1,
                                             cudaGraphCondAssignDefault));
      last = add(graph, params, last);
      cudaGraph_t body = params.conditional.phGraph_out[0];
      cudaGraphNode_t end = fill(body, depth + 1);
      void *arguments[] = {&own, &params.conditional.handle};
      if (loops) add_kernel(body, (void *)count, arguments, end);
    } else if (dice() % 3 == 0) {
      params.type = cudaGraphNodeTypeMemset;
      params.memset = {own, 0, 9, 1u << dice() % 3, 1 + dice() % 60, 1};
      last = add(graph, params, last);
    } else {
      void *arguments[] = {&memory};
      last = add_kernel(graph, (void *)work, arguments, last);
    }
  }
  return last;
}

int main(int arguments, char **) {
  branches = arguments == 1;
  cudaStream_t stream;
  CHECK(cudaMalloc(&memory, 1 << 16));
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  for (; graphs < 5000; graphs++) {
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    CHECK(cudaGraphCreate(&graph, 0));
    unused = memory;
    fill(graph, 0);
    CHECK(cudaGraphInstantiate(&exec, graph, 0));
    for (int launch = 0; launch < 3; launch++) CHECK(cudaGraphLaunch(exec, stream));
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaGraphExecDestroy(exec));
    CHECK(cudaGraphDestroy(graph));
  }
  puts("no fault");
}
