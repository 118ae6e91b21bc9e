// Keeps gcov's counters in the file $HIP_COUNTERS, which all workers share. gcov itself writes them
// only when a process exits in good order, and workers crash, are killed or leave through _exit.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

extern char counters_start[], counters_end[];

__attribute__((constructor(101))) static void share_counters(void) {
    const char *path = getenv("HIP_COUNTERS");
    if (!path) return;
    size_t size = counters_end - counters_start;
    int file = open(path, O_RDWR | O_CREAT, 0644);
    if (file < 0 || ftruncate(file, size) != 0 ||
        mmap(counters_start, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED) {
        perror(path);
        _exit(1);
    }
    close(file);
}
