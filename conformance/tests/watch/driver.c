// As much of libcuda and of PyTorch's c10 as it takes to launch graphs of one memset. Nothing runs.
#include <stdint.h>
#include <string.h>

typedef uint64_t Word;
static Word last_address = 1ul << 40, last_handle = 0x1000, launches;

int cuMemAlloc_v2(Word *address, Word size) { return *address = last_address, last_address += size, 0; }
int cuMemFree_v2(Word address) { return address == 0; }
int cuMemMap(Word address, Word size) { return 0; }
int cuMemUnmap(Word address, Word size) { return 0; }
int cuGraphCreate(Word *graph, unsigned flags) { return *graph = last_handle += 16, 0; }
int cuGraphAddMemsetNode(Word *node, Word graph) { return *node = graph + 1, 0; }
int cuGraphInstantiateWithFlags(Word *exec, Word graph) { return *exec = graph + 2, 0; }
int cuGraphNodeGetType(Word node, int *type) { return *type = 2, 0; }
int cuGraphLaunch(Word exec, Word stream) { return launches++, 0; }
Word count_launches(void) { return launches; }

int cuGraphGetNodes(Word graph, Word *nodes, Word *count) {
  if (nodes) *nodes = graph + 1;
  return *count = 1, 0;
}

// It returns a digest of its arguments, five of which come on the stack.
int cuLaunchKernel(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k) {
  return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k;
}

void _ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE(void) {}

int cuGetProcAddress_v2(const char *name, void **function, int version, Word flags, void *status) {
#define OFFER(base, ending) if (!strcmp(name, #base)) return *function = (void *)base##ending, 0;
  OFFER(cuMemAlloc, _v2) OFFER(cuMemFree, _v2) OFFER(cuGraphCreate, ) OFFER(cuGraphAddMemsetNode, )
  OFFER(cuGraphInstantiateWithFlags, ) OFFER(cuGraphLaunch, ) OFFER(cuLaunchKernel, )
  return 500;
}
