// A program that is linked with the mock driver, brings its own allocator, and launches a stale graph.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef uint64_t Word;
int cuMemAlloc_v2(Word *, Word), cuMemFree_v2(Word), cuGraphCreate(Word *, unsigned);
int cuGraphAddMemsetNode(Word *, Word, void *, Word, Word *, void *);
int cuGraphInstantiateWithFlags(Word *, Word, Word), cuGraphLaunch(Word, Word);

// glibc's `free` would abort on these blocks, and this one aborts on glibc's.
static _Alignas(16) char heap[64 << 20];
static size_t used;
void *malloc(size_t size) { return heap + (used += (size + 31) & ~15ul) - ((size + 15) & ~15ul); }
void *calloc(size_t count, size_t size) { return malloc(count * size); }
void *realloc(void *old, size_t size) { return old ? memmove(malloc(size), old, size) : malloc(size); }
void free(void *block) { if (block && (size_t)((char *)block - heap) > used) abort(); }

int main(void) {
  Word memset_params[5] = {0}, graph, node, exec;
  cuMemAlloc_v2(&memset_params[0], 64), cuGraphCreate(&graph, 0);
  cuGraphAddMemsetNode(&node, graph, 0, 0, memset_params, 0);
  cuGraphInstantiateWithFlags(&exec, graph, 0), cuMemFree_v2(memset_params[0]);
  return cuGraphLaunch(exec, 0);
}
