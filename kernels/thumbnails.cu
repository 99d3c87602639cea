// Each cell's mean colour and detail: see dxm2vts/ops/thumbnails.py. A thread sums one cell of frame blockIdx.y.
#include "common.cuh"

extern "C" __global__ void thumbnails(const u8* frames, float* out, int frame_height, int frame_width, int top,
                                      int left, int height, int width, int cell, int rows, int columns) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= rows * columns) return;
    const int y0 = min(index / columns, (height - 1) / cell) * cell, y1 = min(y0 + cell, height);
    const int x0 = min(index % columns, (width - 1) / cell) * cell, x1 = min(x0 + cell, width);
    const i64 t = blockIdx.y, plane = (i64)frame_height * frame_width;
    const u8* picture = frames + 3 * t * plane + (i64)top * frame_width + left;
    u32 sums[4] = {0, 0, 0, 0};
    for (int y = y0; y < y1; ++y)
        for (int x = x0; x < x1; ++x) {
            const u8 *red = picture + (i64)y * frame_width + x, *green = red + plane;
            const int level = *green, right = green[x + 1 < width], below = green[y + 1 < height ? frame_width : 0];
            sums[0] += *red, sums[1] += level, sums[2] += green[plane];
            sums[3] += abs(level - right) + abs(level - below);
        }
    const float share = 1.0f / ((y1 - y0) * (x1 - x0));
#pragma unroll
    for (int c = 0; c < 4; ++c) out[(4 * t + c) * rows * columns + index] = sums[c] * share;
}
