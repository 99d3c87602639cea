// Bilinear affine warps of planar bytes, in the CPU's fixed point. ops/warp.py describes a view.
#include "framewise.cuh"

struct View { float a, b, c, d, e, f, margin_x, margin_y, slope, curve; };

// Where an output pixel is read: found once, and used for every plane.
struct Sample {
    int at, right, down, share_x, share_y;
    u32 kept;  // of 255: less where a head is rounded off above the top

    __device__ __forceinline__ Sample(const View& view, const Pixel& p, const u8* __restrict__ alpha, int height,
                                      int width) {
        const float wanted = view.a * p.x + (view.b * p.y + view.c);
        const float x = clamp(wanted, view.margin_x, width - 1 - view.margin_x);
        const float past = fabsf(wanted - x);
        const float level = view.d * p.x + (view.e * p.y + view.f), above = view.margin_y - level;
        const float lifted = level - past * (view.slope + past * view.curve);
        const float y = clamp(lifted, view.margin_y, height - 1 - view.margin_y);
        const int fine_x = (int)(x * 256 + 0.5f), fine_y = (int)(y * 256 + 0.5f);
        const int column = fine_x >> 8, row = fine_y >> 8;
        at = row * width + column;
        right = column + 1 < width;
        down = row + 1 < height ? width : 0;
        share_x = fine_x & 255;
        share_y = fine_y & 255;
        kept = 255;
        if (view.slope != 0 && above > 0) {
            const float narrowing = above * (2 * view.slope + 6 * above * view.curve);
            const float before = max(x - narrowing, view.margin_x), after = min(x + narrowing, width - 1 - view.margin_x);
            kept = min(alpha[row * width + (int)(before + 0.5f)], alpha[row * width + (int)(after + 0.5f)]);
        }
    }

    // In 256ths of a level.
    __device__ __forceinline__ u32 of(const u8* __restrict__ plane) const {
        const int a = plane[at], b = plane[at + right], c = plane[at + down], d = plane[at + down + right];
        const int upper = (a << 8) + (b - a) * share_x, lower = (c << 8) + (d - c) * share_x;
        const u32 mixed = upper - (upper * share_y >> 8) + (lower * share_y >> 8);
        return kept == 255 ? mixed : mixed * kept / 255;
    }
};

extern "C" __global__ void warp_uint8(const u8* __restrict__ frames, const View* __restrict__ views,
                                      u8* __restrict__ out, int channels, int height, int width, int view_count) {
    const Pixel p(1);
    if (p.outside(height, width)) return;
    const int area = height * width, here = p.y * width + p.x;
    frames += (i64)p.frame * channels * area;
    out += (i64)p.frame * channels * area;
    const Sample first(views[p.frame * view_count], p, frames, height, width);
    if (view_count == 1) {
        for (int c = 0; c < channels; c++) out[c * area + here] = (first.of(frames + c * area) + 128) >> 8;
        return;
    }
    const Sample second(views[p.frame * view_count + 1], p, frames, height, width);
    for (int c = 0; c < channels; c++) {
        const u8* plane = frames + c * area;
        const u32 in_64ths = (first.of(plane) >> 2) + (second.of(plane) >> 2) + (plane[here] << 6);
        out[c * area + here] = (in_64ths + 96) * 0x5556u >> 22;
    }
}

// Warps and composites in one pass. The person is read only where there is one, and so is the background.
extern "C" __global__ void place_uint8(const u8* __restrict__ person, const u8* __restrict__ alpha,
                                       const u8* __restrict__ background, const View* __restrict__ views,
                                       u8* __restrict__ out, int, int height, int width, int) {
    const Pixel p(1);
    if (p.outside(height, width)) return;
    const int area = height * width, here = p.y * width + p.x;
    const i64 frame = (i64)p.frame * 3 * area;
    alpha += (i64)p.frame * area;
    const Sample sample(views[p.frame], p, alpha, height, width);
    const u32 cover = sample.of(alpha), seen = 0xffffu - cover - (cover >> 8);
    u32 in_128ths[3] = {64, 64, 64};
    if (seen) {
#pragma unroll
        for (int c = 0; c < 3; c++) in_128ths[c] += background[frame + c * area + here] * seen >> 9;
    }
    if (cover) {
#pragma unroll
        for (int c = 0; c < 3; c++) in_128ths[c] += sample.of(person + frame + c * area) >> 1;
    }
#pragma unroll
    for (int c = 0; c < 3; c++) out[frame + c * area + here] = min(in_128ths[c] >> 7, 255u);
}
