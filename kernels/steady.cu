// Damp flicker in soft alpha: see dxm2vts/ops/steady.py. A thread follows four pixels through all the frames.
#include "four.cuh"

extern "C" __global__ void steady(u8* alpha, int length, int pixels, int motion) {
    const int at = 4 * (blockIdx.x * blockDim.x + threadIdx.x), count = min(4, pixels - at);
    if (count <= 0 || length < 3) return;
    u8* levels = alpha + at;
    u32 before = load_four(levels, count), now = load_four(levels + pixels, count);
    for (int t = 1; t < length - 1; ++t) {
        levels += pixels;
        const u32 after = load_four(levels + pixels, count);
        u32 damped = 0;
        for (int shift = 0; shift < 32; shift += 8) {
            const int level = now >> shift & 255;
            const int back = (int)(before >> shift & 255) - level, ahead = (int)(after >> shift & 255) - level;
            const int trust = level % 255 ? max(0, motion * motion - max(back * back, ahead * ahead)) : 0;
            damped |= (u32)to_byte(level + (float)trust * (back + ahead) / (3.0f * motion * motion)) << shift;
        }
        if (damped != now) store_four(levels, count, damped);
        before = now, now = after;
    }
}
