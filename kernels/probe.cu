// The least that shows a GPU to be usable: it compiles, reads torch's memory and writes it.
#include "common.cuh"

extern "C" __global__ void add_index(int* values, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) values[i] += i;
}
