// The yardstick for the suite's speed on CUDA: the driver calls of one case, and nothing else.
//
// A case builds a graph, instantiates and launches it, updates it from a second graph, launches it
// again, checks the memory and destroys all three. The graphs are those of `graphcts bench`.
//
//   g++ -O2 bare_loop.cpp -lcuda -o bare-loop
//   bare-loop KERNELS.ptx rate CASES           cases a second, with a sync after each launch
//   bare-loop KERNELS.ptx eager CASES          the same, with only the sync that reading needs
//   bare-loop KERNELS.ptx SHAPE NODES SAMPLES  median microseconds; SHAPE is chain, layers or wide

#include <cuda.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace {

constexpr size_t kSlotBytes = 64;
constexpr size_t kSlotWords = kSlotBytes / 4;
constexpr unsigned kLayerWidth = 4;
constexpr uint32_t kFirstWord = 0x1000;

[[noreturn]] void fail(const std::string &why) {
  std::fprintf(stderr, "error: %s\n", why.c_str());
  std::exit(1);
}

#define CHECK(call) \
  if (CUresult status = (call)) fail(#call " returned " + std::to_string(status))

template <typename Work>
double microseconds(Work work) {
  auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

enum class Shape { kChain, kLayers, kWide };

class Loop {
 public:
  Loop(const char *kernels, Shape shape, unsigned nodes)
      : shape_(shape), nodes_(nodes), bytes_(std::max<size_t>(4096, (nodes + 1) * kSlotBytes)) {
    CUdevice device;
    CUmodule module;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context_, device));
    CHECK(cuCtxSetCurrent(context_));
    CHECK(cuModuleLoad(&module, kernels));
    CHECK(cuModuleGetFunction(&add_, module, "graphcts_add"));
    CHECK(cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING));
    CHECK(cuMemAlloc(&data_, bytes_));
    CHECK(cuMemAllocHost(reinterpret_cast<void **>(&host_), bytes_));
  }

  void run_case(bool waits_for_launches) {
    fill();
    CUgraph graph = build(1);
    CUgraphExec exec = instantiate(graph);
    launch(exec, waits_for_launches);
    CUgraph twin = build(2);
    update(exec, twin);
    launch(exec, waits_for_launches);
    check(1 + 2, 2);
    destroy(exec, graph, twin);
  }

  void print_times(unsigned samples) {
    std::vector<double> instantiations, relaunches, updates;
    for (unsigned sample = 0; sample < samples; sample++) {
      fill();
      CUgraph graph = build(1);
      CUgraphExec exec;
      instantiations.push_back(microseconds([&] { exec = instantiate(graph); }));
      launch(exec, true);
      relaunches.push_back(microseconds([&] { launch(exec, true); }));
      CUgraph twin = build(2);
      updates.push_back(microseconds([&] { update(exec, twin); }));
      launch(exec, true);
      check(1 + 1 + 2, 2);
      destroy(exec, graph, twin);
    }
    std::printf("%.2f %.2f %.2f\n", median(instantiations), median(relaunches), median(updates));
  }

 private:
  void fill() { CHECK(cuMemsetD32Async(data_, kFirstWord, bytes_ / 4, stream_)); }

  CUgraph build(uint32_t salt) {
    CUgraph graph;
    CHECK(cuGraphCreate(&graph, 0));
    for (unsigned node = 0; node < nodes_.size(); node++) {
      CUgraphNode after[2] = {};
      size_t count = 0;
      if (shape_ == Shape::kChain && node > 0) after[count++] = nodes_[node - 1];
      if (shape_ == Shape::kLayers && node >= kLayerWidth) {
        after[count++] = nodes_[node - kLayerWidth];
        after[count++] = nodes_[(node / kLayerWidth - 1) * kLayerWidth + (node + 1) % kLayerWidth];
      }
      add_node(graph, node, after, count, salt);
    }
    return graph;
  }

  // Each node writes a slot of its own. Copies read the first slot.
  void add_node(CUgraph graph, unsigned node, CUgraphNode *after, size_t count, uint32_t salt) {
    CUdeviceptr slot = data_ + (node + 1) * kSlotBytes;
    if (node % 4 == 1) {
      CUDA_MEMSET_NODE_PARAMS memset = {slot, 0, salt, 4, kSlotWords, 1};
      CHECK(cuGraphAddMemsetNode(&nodes_[node], graph, after, count, &memset, context_));
    } else if (node % 4 == 3) {
      CUDA_MEMCPY3D copy = {};
      copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
      copy.srcDevice = data_;
      copy.dstDevice = slot;
      copy.WidthInBytes = kSlotBytes;
      copy.Height = copy.Depth = 1;
      CHECK(cuGraphAddMemcpyNode(&nodes_[node], graph, after, count, &copy, context_));
    } else {
      CUdeviceptr no_source = 0;
      uint32_t no_delay = 0;
      void *arguments[] = {&slot, &no_source, &salt, &no_delay};
      CUDA_KERNEL_NODE_PARAMS kernel = {add_, 1, 1, 1, 32, 1, 1, 0, arguments};
      CHECK(cuGraphAddKernelNode(&nodes_[node], graph, after, count, &kernel));
    }
  }

  static CUgraphExec instantiate(CUgraph graph) {
    CUgraphExec exec;
    CHECK(cuGraphInstantiate(&exec, graph, 0));
    return exec;
  }

  static void update(CUgraphExec exec, CUgraph graph) {
    CUgraphExecUpdateResultInfo info;
    CHECK(cuGraphExecUpdate(exec, graph, &info));
  }

  void launch(CUgraphExec exec, bool waits) {
    CHECK(cuGraphLaunch(exec, stream_));
    if (waits) CHECK(cuStreamSynchronize(stream_));
  }

  void check(uint32_t added, uint32_t set) {
    CHECK(cuMemcpyDtoHAsync(host_, data_, bytes_, stream_));
    CHECK(cuStreamSynchronize(stream_));
    const uint32_t expected[] = {kFirstWord + added, set, kFirstWord + added, kFirstWord};
    for (unsigned node = 0; node < nodes_.size(); node++) {
      if (host_[(node + 1) * kSlotWords] != expected[node % 4]) fail("a wrong result");
    }
  }

  static void destroy(CUgraphExec exec, CUgraph graph, CUgraph twin) {
    CHECK(cuGraphExecDestroy(exec));
    CHECK(cuGraphDestroy(graph));
    CHECK(cuGraphDestroy(twin));
  }

  Shape shape_;
  std::vector<CUgraphNode> nodes_;
  size_t bytes_;
  CUcontext context_;
  CUfunction add_;
  CUstream stream_;
  CUdeviceptr data_;
  uint32_t *host_;
};

unsigned count_from(const char *text) {
  int count = std::atoi(text);
  if (count < 1) fail(std::string(text) + " is no count");
  return count;
}

}  // namespace

int main(int argc, char **argv) {
  std::string mode = argc > 2 ? argv[2] : "";
  if (argc == 4 && (mode == "rate" || mode == "eager")) {
    Loop loop(argv[1], Shape::kLayers, 16);
    unsigned cases = count_from(argv[3]);
    auto run_cases = [&](unsigned count) {
      while (count--) loop.run_case(mode == "rate");
    };
    run_cases(20);
    std::printf("%.0f\n", cases * 1e6 / microseconds([&] { run_cases(cases); }));
  } else if (argc == 5 && (mode == "chain" || mode == "layers" || mode == "wide")) {
    Shape shape = mode == "chain" ? Shape::kChain : mode == "wide" ? Shape::kWide : Shape::kLayers;
    Loop(argv[1], shape, count_from(argv[3])).print_times(count_from(argv[4]));
  } else {
    fail("usage: bare-loop KERNELS.ptx (rate CASES | eager CASES | SHAPE NODES SAMPLES)");
  }
}
