// The rim takes its hue from further in: see dxm2vts/ops/rim.py. A thread mends one pixel of `out`.
#include "common.cuh"

extern "C" __global__ void unspill(const u8* frames, const u8* alpha, const u8* background, const float* screens,
                                   u8* out, int moving, int height, int width, int reach, float most) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x, t = blockIdx.y, y = index / width, x = index % width;
    if (y >= height || x >= width / 8 * 8) return;
    const i64 plane = (i64)height * width;
    const u8 *cover = alpha + t * plane, *frame = frames + 3 * t * plane;
    if (!cover[index]) return;
    // As on the CPU, eight pixels in a row look the same way.
    const int start = x / 8 * 8, stop = start + 8, slant = (reach * 7 + 5) / 10;
    int near[8], far[8];
    float solid = 0;
#pragma unroll
    for (int tap = 0; tap < 8; ++tap) {
        const int place = tap + (tap > 3), across = place % 3 - 1, down = place / 3 - 1;
        const int step = across && down ? slant : reach;
        near[tap] = clamp(y + down * step, 0, height - 1) * width + x + clamp(across * step, -start, width - stop);
        far[tap] = clamp(y + 2 * down * step, 0, height - 1) * width + x + clamp(2 * across * step, -start, width - stop);
        solid += cover[near[tap]];
    }
    if (solid == 8 * 255 && cover[index] == 255) return;
    const float share = cover[index] * (1.0f / 255), clear = 1 - share;
    float person[3], inner[3] = {0, 0, 0}, weights = 0;
#pragma unroll
    for (int c = 0; c < 3; ++c)
        person[c] = out[(3 * t + c) * plane + index] - (background ? clear * background[(3 * t * moving + c) * plane + index] : 0);
    const float grey = (person[0] + person[1] + person[2]) * (1.0f / 3);
#pragma unroll
    for (int tap = 0; tap < 8; ++tap) {
        const float r = frame[far[tap]], g = frame[plane + far[tap]], b = frame[2 * plane + far[tap]];
        const float own = (r + g + b) * (1.0f / 3), apart = own * share - grey;
        const float inward = (263.0f - cover[near[7 - tap]]) * (1.0f / 255);
        const float depth = fmaxf(fminf(cover[near[tap]], cover[far[tap]]) - 223.0f, 0.0f) * inward;
        const float weight = depth / (1 + apart * apart * (1.0f / 400)), scaled = weight / (own + 32);
        inner[0] += scaled * (r - own), inner[1] += scaled * (g - own), inner[2] += scaled * (b - own);
        weights += weight;
    }
    const float *screen = screens + 3 * t, scale = (grey + 32 * share) / (weights + 1e-3f), sure = weights / (weights + 1);
    float change[3], along = 0, power = 100;
#pragma unroll
    for (int c = 0; c < 3; ++c) {
        change[c] = inner[c] * scale - (person[c] - grey);
        along += change[c] * screen[c], power += screen[c] * screen[c];
    }
    const float soft = fminf(4 * clear, 1.0f), rim = fminf(4 * (1 - solid * (1.0f / 2040)) + 16 * clear, 1.0f);
    along = clamp(along / power, -most, most) * rim * (1 - soft);
#pragma unroll
    for (int c = 0; c < 3; ++c) {
        u8* pixel = out + (3 * t + c) * plane + index;
        *pixel = to_byte(*pixel + sure * (soft * change[c] + along * screen[c]));
    }
}
