// Small programs for `graphcts watch`, with and without bugs. The argument names one.
// It compiles as CUDA and as HIP. The kernels have the names that the software device knows.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
#define allocate_pinned hipHostMalloc
#define free_pinned hipHostFree
#else
#include <cuda_runtime.h>
#define GPU(name) cuda##name
#define allocate_pinned cudaMallocHost
#define free_pinned cudaFreeHost
#endif

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <thread>

#define MUST(call) must(call, __LINE__)
using Graph = GPU(Graph_t);
using Exec = GPU(GraphExec_t);
using Node = GPU(GraphNode_t);

static void must(int status, int line) {
  if (status != 0) printf("line %d failed with %d\n", line, status), exit(4);
}

extern "C" __global__ void graphcts_add(unsigned *sum, const unsigned *term, unsigned constant, unsigned) {
  *sum += (term ? *term : 0) + constant;
}

struct Large {
  unsigned *sum, *term;
  unsigned sum_bytes, term_bytes, rest[502];
};
extern "C" __global__ void graphcts_mix_large(Large all) { *all.sum += *all.term; }

static GPU(Stream_t) main_stream, side_stream;
static unsigned *sum, *term;

static unsigned *on_device(unsigned value) {
  unsigned *buffer;
  MUST(GPU(Malloc)(&buffer, 1024));
  MUST(GPU(Memcpy)(buffer, &value, 4, GPU(MemcpyHostToDevice)));
  MUST(GPU(DeviceSynchronize)());
  return buffer;
}

static void add(GPU(Stream_t) stream = main_stream) { graphcts_add<<<1, 1, 0, stream>>>(sum, term, 0, 0); }

static void upload(const unsigned *host) {
  MUST(GPU(MemcpyAsync)(term, host, 4, GPU(MemcpyHostToDevice), main_stream));
}

static void begin() { MUST(GPU(StreamBeginCapture)(main_stream, GPU(StreamCaptureModeThreadLocal))); }

static Graph end() {
  Graph graph;
  MUST(GPU(StreamEndCapture)(main_stream, &graph));
  return graph;
}

static Graph adding() { return begin(), add(), end(); }

static Exec ready(Graph graph) {
  Exec exec;
  MUST(GPU(GraphInstantiateWithFlags)(&exec, graph, 0));
  return exec;
}

static void launch(Exec exec) {
  MUST(GPU(GraphLaunch)(exec, main_stream));
  MUST(GPU(StreamSynchronize)(main_stream));
}

static int update(Exec exec, Graph graph) {
#ifdef __HIP__
  Node node;
  hipGraphExecUpdateResult result;
  return hipGraphExecUpdate(exec, graph, &node, &result);
#else
  cudaGraphExecUpdateResultInfo result;
  return cudaGraphExecUpdate(exec, graph, &result);
#endif
}

static Node first_node(Graph graph) {
  Node node;
  size_t count = 1;
  MUST(GPU(GraphGetRootNodes)(graph, &node, &count));
  return node;
}

static Graph around(Graph child, Node *node) {
  Graph parent;
  MUST(GPU(GraphCreate)(&parent, 0));
  MUST(GPU(GraphAddChildGraphNode)(node, parent, nullptr, 0, child));
  return parent;
}

// On a GPU, `sum` keeps the page mapped, so that a stale pointer does not fault.
static void replace_term() {
  unsigned *fresh = on_device(5);
  MUST(GPU(Free)(term));
  term = fresh;
}

static void point_at_term(Exec exec, Node node, unsigned constant = 0) {
  unsigned zero = 0;
  void *arguments[] = {&sum, &term, &constant, &zero};
  GPU(KernelNodeParams) parameters = {};
  parameters.func = (void *)graphcts_add;
  parameters.gridDim = parameters.blockDim = dim3(1);
  parameters.kernelParams = arguments;
  MUST(GPU(GraphExecKernelNodeSetParams)(exec, node, &parameters));
}

__attribute__((noinline)) static void upload_a_local() {
  unsigned local = 3;
  upload(&local);
}

static const std::map<std::string, void (*)()> SCENARIOS = {
    {"correct", [] { launch(ready(adding())), replace_term(); }},
    {"freed", [] { Exec exec = ready(adding()); launch(exec), replace_term(), launch(exec); }},
    {"freed-before-instantiation", [] {
       Graph graph = adding();
       MUST(GPU(Free)(term));
       on_device(9), launch(ready(graph));
     }},
    {"freed-in-a-struct", [] {
       begin(), graphcts_mix_large<<<1, 1, 0, main_stream>>>(Large{sum, term, 4, 4, {}});
       Exec exec = ready(end());
       replace_term(), launch(exec);
     }},
    {"freed-in-a-cloned-child", [] {
       Node node;
       Graph child = adding(), parent = around(child, &node), clone;
       MUST(GPU(GraphClone)(&clone, parent));
       MUST(GPU(GraphDestroy)(child));
       Exec exec = ready(clone);
       replace_term(), launch(exec);
     }},
    {"freed-after-a-setter", [] {
       Graph graph = adding();
       Exec exec = ready(graph);
       replace_term(), point_at_term(exec, first_node(graph)), launch(exec);
       replace_term(), launch(exec);
     }},
    {"updated", [] {
       Graph graph = adding();
       Exec exec = ready(graph);
       replace_term(), MUST(update(exec, adding())), launch(exec);
       replace_term(), point_at_term(exec, first_node(graph)), launch(exec);
     }},
    {"child-replaced", [] {
       Node node;
       Exec exec = ready(around(adding(), &node));
       replace_term();
       MUST(GPU(GraphExecChildGraphNodeSetParams)(exec, node, adding()));
       launch(exec);
     }},
    {"disabled", [] {
       Graph graph = adding();
       Exec exec = ready(graph);
       MUST(GPU(GraphNodeSetEnabled)(exec, first_node(graph), 0));
       replace_term(), launch(exec);
     }},
    {"pinned-freed", [] {
       unsigned *host, *keeps_the_page;
       MUST(allocate_pinned(&host, 64)), MUST(allocate_pinned(&keeps_the_page, 64));
       Exec exec = ready((begin(), upload(host), add(), end()));
       MUST(free_pinned(host));
       launch(exec);
     }},
    {"heap-freed", [] {
       unsigned *host = new unsigned[64]();
       Exec exec = ready((begin(), upload(host + 8), add(), end()));
       delete[] host;
       launch(exec);
     }},
    {"local-gone", [] { launch(ready((begin(), upload_a_local(), add(), end()))); }},
    {"local-alive", [] {
       unsigned local = 3;
       launch(ready((begin(), upload(&local), add(), end())));
     }},
    {"escaped", [] {
       Graph graph = (begin(), add(), add(side_stream), end());
       MUST(GPU(DeviceSynchronize)());
       launch(ready(graph));
     }},
    {"all-escaped", [] {
       Graph graph = (begin(), add(side_stream), end());
       MUST(GPU(GraphDestroy)(graph));
     }},
    {"secret", [] {
       unsigned *host;
       Large all{sum, term, 4, 4, {}};
       MUST(allocate_pinned(&host, 64));
       strcpy((char *)host, "PASSWORD"), strcpy((char *)&all.rest[2], "PASSWORD");
       begin(), upload(host), graphcts_mix_large<<<1, 1, 0, main_stream>>>(all);
       launch(ready(end()));
     }},
    {"other-thread", [] {
       unsigned *own = on_device(0);
       begin(), add();
       std::thread([=] { graphcts_add<<<1, 1, 0, side_stream>>>(own, nullptr, 1, 0); }).join();
       launch(ready(end()));
     }},
    {"invalidated", [] {
       begin(), add();
       void *scratch;
       (void)GPU(Malloc)(&scratch, 64);
       add(), end();
     }},
    {"refused", [] {
       Exec exec = ready(adding());
       printf("update %d, ", update(exec, (begin(), add(), add(), end())));
       printf("last error %d, ", GPU(GetLastError)());
       launch(exec);
     }},
    {"forked", [] {
       GPU(Event_t) event;
       MUST(GPU(EventCreateWithFlags)(&event, GPU(EventDisableTiming)));
       auto wait = [&](GPU(Stream_t) waiter, GPU(Stream_t) other) {
         MUST(GPU(EventRecord)(event, other));
         MUST(GPU(StreamWaitEvent)(waiter, event, 0));
       };
       begin();
       MUST(GPU(Memset2DAsync)(sum, 64, 0, 16, 2, main_stream));
       wait(side_stream, main_stream), add(side_stream), wait(main_stream, side_stream), add();
       launch(ready(end()));
     }},
    {"loop", [] {
       Graph graph = adding();
       Exec exec = ready(graph);
       for (int left = 2000; left > 0; left--) {
         if (left % 100 == 0) MUST(GPU(Free)(on_device(0))), point_at_term(exec, first_node(graph), left);
         MUST(GPU(GraphLaunch)(exec, main_stream));
       }
     }},
};

int main(int count, char **arguments) {
  if (count != 2 || !SCENARIOS.count(arguments[1])) {
    for (auto &scenario : SCENARIOS) puts(scenario.first.c_str());
    return 2;
  }
  MUST(GPU(StreamCreateWithFlags)(&main_stream, GPU(StreamNonBlocking)));
  MUST(GPU(StreamCreateWithFlags)(&side_stream, GPU(StreamNonBlocking)));
  sum = on_device(0), term = on_device(1);
  SCENARIOS.at(arguments[1])();
  unsigned result;
  MUST(GPU(DeviceSynchronize)());
  MUST(GPU(Memcpy)(&result, sum, 4, GPU(MemcpyDeviceToHost)));
  printf("sum %u\n", result);
}
