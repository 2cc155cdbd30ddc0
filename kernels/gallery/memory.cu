// Kernels that go wrong when they are given the wrong index, length or address.

#ifndef __CUDACC_RTC__
#include <assert.h>
#endif

extern "C" __global__ void write_at(unsigned* values, int index) {
    values[index] = 1;
}

extern "C" __global__ void read_at(const unsigned* values, int index, unsigned* out) {
    *out = values[index];
}

extern "C" __global__ void count_at(unsigned* bins, int bin) {
    atomicAdd(&bins[bin], 1);
}

extern "C" __global__ void read_four(const uint4* values, unsigned* out) {
    uint4 four = *values;
    *out = four.x + four.y + four.z + four.w;
}

extern "C" __global__ void shared_at(unsigned* out, int index) {
    __shared__ unsigned table[32];
    table[threadIdx.x] = 1;
    __syncthreads();
    if (threadIdx.x == 0) *out = table[index];
}

extern "C" __global__ void stage(unsigned* out) {
    extern __shared__ unsigned staged[];
    staged[threadIdx.x] = 1;
    __syncthreads();
    if (threadIdx.x == 0) *out = staged[1];
}

// A smaller table would live in registers, where a bad index makes no access for memcheck to see.
extern "C" __global__ void local_at(unsigned* out, int index) {
    volatile unsigned table[128];
#pragma unroll 1
    for (int i = 0; i < 128; ++i) table[i] = 1;
    *out = table[index];
}

template <class T>
__device__ __noinline__ void store(T* values, int index) {
    values[index] = T(1);
}

extern "C" __global__ void write_through_template(unsigned* values, int index) {
    store(values, index);
}

// Writes element `index` of 16 on the device heap, and frees them `frees` times.
extern "C" __global__ void use_heap(unsigned* out, int index, int frees) {
    volatile unsigned* values = (unsigned*)malloc(16 * sizeof(unsigned));
    values[index] = 1;
    *out = values[index];
    for (int i = 0; i < frees; ++i) free((void*)values);
}

// Writes `len` elements to a block of 30 on the device heap, and copies the 30 to `out`.
extern "C" __global__ void fill_heap(unsigned* out, unsigned len) {
    volatile unsigned* values = (unsigned*)malloc(30 * sizeof(unsigned));
    for (unsigned i = 0; i < len; ++i) values[i] = i;
    for (unsigned i = 0; i < 30; ++i) out[i] = values[i];
    free((void*)values);
}

extern "C" __global__ void assert_positive(unsigned* out, int value) {
    assert(value > 0);
    *out = 1;
}

extern "C" __global__ void trap_unless_positive(unsigned* out, int value) {
    if (value <= 0) __trap();
    *out = 1;
}
