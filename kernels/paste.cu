// A sprite over frames, in place: see dxm2vts/ops/paste.py. A thread makes one pixel.
#include "common.cuh"

extern "C" __global__ void paste(u8* frames, const u8* sprite, const float* views, int channels, int height, int width,
                                 int rows, int columns) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x, t = blockIdx.y, y = index / width, x = index % width;
    if (y >= height) return;
    const float* view = views + 6 * t;
    const float u = view[0] * x + view[1] * y + view[2], v = view[3] * x + view[4] * y + view[5];
    if (!(u >= 0 && v >= 0 && u < columns - 1 && v < rows - 1)) return;
    const float right = u - (int)u, down = v - (int)v;
    const u8* corner = sprite + ((int)v * columns + (int)u) * 4;
    float sampled[4];
#pragma unroll
    for (int c = 0; c < 4; ++c) {
        const float upper = corner[c] + right * (corner[4 + c] - corner[c]);
        const float lower = corner[4 * columns + c] + right * (corner[4 * columns + 4 + c] - corner[4 * columns + c]);
        sampled[c] = upper + down * (lower - upper);
    }
#pragma unroll
    for (int c = 0; c < 3; ++c) {
        if (c >= channels) break;
        u8* pixel = frames + (i64)(t * channels + c) * height * width + index;
        *pixel = to_byte(sampled[c] + (1 - sampled[3] * (1.0f / 255)) * *pixel);
    }
}
