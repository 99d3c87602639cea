// The spill-free person over a background: see dxm2vts/ops/blend.py. A thread makes four pixels of a row.
#include "four.cuh"

struct Between {
    int first, second;
    float share;
};

__device__ Between between(int place, int pixels, int cells) {
    float at = clamp((place + 0.5f) * ((float)cells / pixels) - 0.5f, 0.0f, cells - 1.0f);
    return {(int)at, min((int)at + 1, cells - 1), at - (int)at};
}

__device__ float sample(const u8* plane, int width, Between rows, Between columns) {
    const u8 *above = plane + rows.first * width, *below = plane + rows.second * width;
    float upper = above[columns.first] + columns.share * (above[columns.second] - above[columns.first]);
    float lower = below[columns.first] + columns.share * (below[columns.second] - below[columns.first]);
    return upper + rows.share * (lower - upper);
}

extern "C" __global__ void blend(const u8* frames, const u8* alpha, const u8* background, const u8* plates,
                                 const int* scene, const float* gain, u8* out, int moving, int height, int width,
                                 int plate_height, int plate_width, float despill) {
    const int per_row = (width + 3) / 4, index = blockIdx.x * blockDim.x + threadIdx.x;
    const int t = blockIdx.y, y = index / per_row, x = index % per_row * 4, count = min(4, width - x);
    if (y >= height) return;
    const i64 plane = (i64)height * width, at = (i64)y * width + x;
    const u32 cover = load_four(alpha + t * plane + at, count);
    u32 front[3], rear[3], result[3];
#pragma unroll
    for (int c = 0; c < 3; ++c) {  // Most threads need only one of the two pictures.
        front[c] = cover ? load_four(frames + (3 * t + c) * plane + at, count) : 0;
        rear[c] = background && ~cover ? load_four(background + (3 * t * moving + c) * plane + at, count) : 0;
        result[c] = cover ? front[c] : rear[c];
    }
    if (cover && ~cover) {
        float plate[3] = {0, 0, 0};
        if (plates) {
            // As on the CPU, eight pixels share a sample of the plate.
            Between rows = between(y, height, plate_height), columns = between(x / 8 * 8 + 4, width, plate_width);
#pragma unroll
            for (int c = 0; c < 3; ++c) {
                const u8* source = plates + (i64)(3 * scene[t] + c) * plate_height * plate_width;
                plate[c] = fminf(255.0f, sample(source, plate_width, rows, columns) * gain[3 * t + c]);
            }
        }
        const float grey = (plate[0] + plate[1] + plate[2]) / 3, luma = luma_of(plate[0], plate[1], plate[2]);
        const float ur = plate[0] - grey, ug = plate[1] - grey, ub = plate[2] - grey;
        const float per_tint = 1 / (ur * ur + ug * ug + ub * ub + 50);
        result[0] = result[1] = result[2] = 0;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            const float level = byte_of(cover, i), clear = (255 - level) * (1.0f / 255);
            float person[3];
#pragma unroll
            for (int c = 0; c < 3; ++c) person[c] = byte_of(front[c], i) - clear * (plates ? plate[c] : byte_of(front[c], i));
            const float tint = clamp((person[0] * ur + person[1] * ug + person[2] * ub) * per_tint, 0.0f, clear * despill);
#pragma unroll
            for (int c = 0; c < 3; ++c) person[c] -= tint * (plate[c] - luma);
            const float own = luma_of(person[0], person[1], person[2]), fade = plates ? clear * clear : 0;
#pragma unroll
            for (int c = 0; c < 3; ++c) {
                const float pure = clamp(person[c] + fade * (own - person[c]), 0.0f, level);
                result[c] |= (u32)to_byte(pure + clear * byte_of(rear[c], i)) << 8 * i;
            }
        }
    }
#pragma unroll
    for (int c = 0; c < 3; ++c) store_four(out + (3 * t + c) * plane + at, count, result[c]);
}
