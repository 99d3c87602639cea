// Bilinear affine warps of planar bytes. ops/warp.py describes a view.
#include "framewise.cuh"

struct View { float a, b, c, d, e, f, margin_x, margin_y, slope, curve; };

// Where an output pixel is read: found once, and used for every plane.
struct Sample {
    int at, right, down;
    float share_x, share_y;

    __device__ __forceinline__ Sample(const View& view, const Pixel& p, int height, int width) {
        const float wanted = view.a * p.x + (view.b * p.y + view.c);
        const float x = clamp(wanted, view.margin_x, width - 1 - view.margin_x);
        const float past = fabsf(wanted - x);
        const float lifted = view.d * p.x + (view.e * p.y + view.f) - past * (view.slope + past * view.curve);
        const float y = clamp(lifted, view.margin_y, height - 1 - view.margin_y);
        const int column = (int)x, row = (int)y;
        at = row * width + column;
        right = column + 1 < width;
        down = row + 1 < height ? width : 0;
        share_x = x - floorf(x);
        share_y = y - floorf(y);
    }

    __device__ __forceinline__ float of(const u8* __restrict__ plane) const {
        const float a = plane[at], b = plane[at + right], c = plane[at + down], d = plane[at + down + right];
        const float upper = a + (b - a) * share_x, lower = c + (d - c) * share_x;
        return upper + (lower - upper) * share_y;
    }
};

extern "C" __global__ void warp_uint8(const u8* __restrict__ frames, const View* __restrict__ views,
                                      u8* __restrict__ out, int channels, int height, int width, int view_count) {
    const Pixel p(1);
    if (p.outside(height, width)) return;
    const int area = height * width, here = p.y * width + p.x;
    frames += (i64)p.frame * channels * area;
    out += (i64)p.frame * channels * area;
    const bool with_own = view_count > 1;
    float total[3];
#pragma unroll
    for (int c = 0; c < 3; c++) total[c] = with_own && c < channels ? frames[c * area + here] : 0;
    for (int v = 0; v < view_count; v++) {
        const Sample sample(views[p.frame * view_count + v], p, height, width);
#pragma unroll
        for (int c = 0; c < 3; c++)
            if (c < channels) total[c] += sample.of(frames + c * area);
    }
    const float weight = 1.0f / (view_count + with_own);
#pragma unroll
    for (int c = 0; c < 3; c++)
        if (c < channels) out[c * area + here] = to_byte(total[c] * weight);
}

// Warps and composites in one pass. The person is read only where there is one, and so is the background.
extern "C" __global__ void place_uint8(const u8* __restrict__ person, const u8* __restrict__ alpha,
                                       const u8* __restrict__ background, const View* __restrict__ views,
                                       u8* __restrict__ out, int, int height, int width, int) {
    const Pixel p(1);
    if (p.outside(height, width)) return;
    const int area = height * width, here = p.y * width + p.x;
    const i64 frame = (i64)p.frame * 3 * area;
    const Sample sample(views[p.frame], p, height, width);
    const float cover = sample.of(alpha + (i64)p.frame * area);
    float values[3] = {0, 0, 0};
    if (cover < 255) {
#pragma unroll
        for (int c = 0; c < 3; c++) values[c] = background[frame + c * area + here] * (1 - cover * (1.0f / 255));
    }
    if (cover > 0) {
#pragma unroll
        for (int c = 0; c < 3; c++) values[c] += sample.of(person + frame + c * area);
    }
#pragma unroll
    for (int c = 0; c < 3; c++) out[frame + c * area + here] = to_byte(values[c]);
}
