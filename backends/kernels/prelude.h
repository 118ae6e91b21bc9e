// The few names that `kernels.cu` takes from the vendors' headers, written in terms of clang's
// builtins, so that `build` needs neither a CUDA toolkit nor ROCm.

#define GRAPHCTS_PRELUDE

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))

struct dim3 {
  unsigned x, y, z;
};

#define BUILTIN_DIM3(name) (dim3{(unsigned)name##x(), (unsigned)name##y(), (unsigned)name##z()})

#ifdef __HIP__

#define threadIdx BUILTIN_DIM3(__builtin_amdgcn_workitem_id_)
#define blockIdx BUILTIN_DIM3(__builtin_amdgcn_workgroup_id_)
#define blockDim BUILTIN_DIM3(__builtin_amdgcn_workgroup_size_)
#define gridDim blocks_in_grid()

// AMD counts a grid in threads.
static __device__ inline dim3 blocks_in_grid() {
  dim3 threads = BUILTIN_DIM3(__builtin_amdgcn_grid_size_);
  return {threads.x / blockDim.x, threads.y / blockDim.y, threads.z / blockDim.z};
}

static __device__ inline void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

static __device__ inline long long wall_clock64() { return __builtin_amdgcn_s_memrealtime(); }

static __device__ inline unsigned atomicAdd(unsigned *word, unsigned term) {
  return __atomic_fetch_add(word, term, __ATOMIC_RELAXED);
}

#else

#define threadIdx BUILTIN_DIM3(__nvvm_read_ptx_sreg_tid_)
#define blockIdx BUILTIN_DIM3(__nvvm_read_ptx_sreg_ctaid_)
#define blockDim BUILTIN_DIM3(__nvvm_read_ptx_sreg_ntid_)
#define gridDim BUILTIN_DIM3(__nvvm_read_ptx_sreg_nctaid_)

static __device__ inline unsigned atomicAdd(unsigned *word, unsigned term) {
  return __nvvm_atom_add_gen_i((int *)word, term);
}

// The driver supplies this function when it loads the PTX.
extern "C" __device__ void cudaGraphSetConditional(unsigned long long handle, unsigned value);

#endif
