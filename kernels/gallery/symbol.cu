// The array is alone in its module, so that a write past its end cannot land in another variable.

__device__ unsigned table[30];

// Writes the first `len` elements of the array, and copies each valid one to `out`.
extern "C" __global__ void fill_table(unsigned* out, unsigned len) {
    volatile unsigned* values = table;
    if (threadIdx.x >= len) return;
    values[threadIdx.x] = threadIdx.x;
    if (threadIdx.x < 30) out[threadIdx.x] = values[threadIdx.x];
}
