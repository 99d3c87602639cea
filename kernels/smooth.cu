// A separable filter in whole numbers, as in dxm2vts/ops/smooth.py. Each block reads its tile once and writes it once.
#include "common.cuh"

constexpr int TILE_WIDTH = 128, TILE_HEIGHT = 32, MAX_SIZE = 31;

// Grid: (planes, tiles across, tiles down). Block: (TILE_WIDTH, any). Weights are in 65536ths.
extern "C" __global__ void smooth(const u8* __restrict__ planes, const int* __restrict__ weights, int size, int height,
                                  int width, u8* __restrict__ result) {
    __shared__ u8 tile[TILE_HEIGHT + MAX_SIZE - 1][TILE_WIDTH + MAX_SIZE + 1];
    __shared__ u16 down[TILE_HEIGHT][TILE_WIDTH + MAX_SIZE + 1];
    __shared__ u32 taps[MAX_SIZE];
    const int left = blockIdx.y * TILE_WIDTH, top = blockIdx.z * TILE_HEIGHT, x = threadIdx.x, radius = size / 2;
    const int rows = min(TILE_HEIGHT, height - top), columns_read = min(TILE_WIDTH, width - left) + size - 1;
    const i64 plane = (i64)blockIdx.x * height * width;

    if (threadIdx.y == 0 && x < size) taps[x] = weights[x];
    for (int column = x; column < columns_read; column += TILE_WIDTH) {
        const u8* source = planes + plane + clamp(left + column - radius, 0, width - 1);
#pragma unroll 4
        for (int y = threadIdx.y; y < rows + size - 1; y += blockDim.y)
            tile[y][column] = source[clamp(top + y - radius, 0, height - 1) * width];
    }
    __syncthreads();
    for (int column = x; column < columns_read; column += TILE_WIDTH)
        for (int y = threadIdx.y; y < rows; y += blockDim.y) {
            u32 total = radius;
            for (int tap = 0; tap < size; tap++) total += taps[tap] * tile[y + tap][column] >> 8;
            down[y][column] = total;
        }
    __syncthreads();
    if (left + x >= width) return;
    for (int y = threadIdx.y; y < rows; y += blockDim.y) {
        u32 total = radius + 128;
        for (int tap = 0; tap < size; tap++) total += taps[tap] * down[y][x + tap] >> 16;
        result[plane + (top + y) * width + left + x] = total >> 8;
    }
}
