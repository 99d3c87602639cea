// The refiner's rows: see dxm2vts/ops/blocks.py. A warp gathers one block, two pixels and one more value a lane.
#include "common.cuh"

constexpr int BLOCK = 4, HALO = 2, CONTEXT = 16, SPAN = BLOCK + 2 * HALO, AREA = SPAN * SPAN, ROW = 224;

struct Between {
    int first, second;
    float share;
};

__device__ Between between(int block, int cell, int pairs) {
    const float at = clamp((block + 0.5f) * (BLOCK / 2.0f / cell) - 0.5f, 0.0f, pairs - 1.0f);
    return {(int)at, min((int)at + 1, pairs - 1), at - (int)at};
}

// `values` points to one channel of a map whose channels lie together.
__device__ float sample(const float* values, int columns, int channels, Between y, Between x) {
    const float *above = values + y.first * columns * channels, *below = values + y.second * columns * channels;
    const int near = x.first * channels, far = x.second * channels;
    const float upper = above[near] + x.share * (above[far] - above[near]);
    return upper + y.share * (below[near] + x.share * (below[far] - below[near]) - upper);
}

extern "C" __global__ void block_rows(const u8* frames, const float* axes, const float* plate, const float* context,
                                      const float* alpha, const i64* places, float* rows, int count, int frame_height,
                                      int frame_width, int top, int left, int height, int width, int cell,
                                      int pair_rows, int pair_columns, int alpha_rows, int alpha_columns, float faint) {
    const i64 n = ((i64)blockIdx.x * blockDim.x + threadIdx.x) / WARP, plane = (i64)frame_height * frame_width;
    if (n >= count) return;
    const i64 t = places[3 * n];
    const int lane = threadIdx.x % WARP, row = places[3 * n + 1], column = places[3 * n + 2];
    const Between down = between(row, cell, pair_rows), across = between(column, cell, pair_columns);
    float values[2][3], squares = 0;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
        const int i = half * WARP + lane;
        const int y = clamp(row * BLOCK - HALO + i / SPAN, 0, height - 1);
        const int x = clamp(column * BLOCK - HALO + i % SPAN, 0, width - 1);
        const u8* red = frames + 3 * t * plane + (i64)(top + y) * frame_width + left + x;
#pragma unroll
        for (int c = 0; c < 3; ++c) {
            const float* axis = axes + 9 * t + 3 * c;
            const float behind = sample(plate + c, pair_columns, 3, down, across);
            values[half][c] = axis[0] * red[0] + axis[1] * red[plane] + axis[2] * red[2 * plane] - behind;
            squares += values[half][c] * values[half][c];
        }
    }
    const float contrast = sqrtf(warp_sum(squares) / AREA) + faint;
    float* out = rows + n * ROW;
#pragma unroll
    for (int half = 0; half < 2; ++half)
#pragma unroll
        for (int c = 0; c < 3; ++c) out[c * AREA + half * WARP + lane] = values[half][c] / contrast;
    const int i = lane - CONTEXT;
    float value = 0;
    if (i < 0) {
        value = sample(context + t * pair_rows * pair_columns * CONTEXT + lane, pair_columns, CONTEXT, down, across);
    } else if (i < 9) {
        const int y = clamp(row + i / 3 - 1, 0, alpha_rows - 1), x = clamp(column + i % 3 - 1, 0, alpha_columns - 1);
        value = alpha[(t * alpha_rows + y) * alpha_columns + x];
    } else if (i == 9) {
        value = logf(contrast) - 3;
    } else if (i == 10) {
        value = min(cell, 8) / 4.0f - 1;
    }
    out[3 * AREA + lane] = value;
}
