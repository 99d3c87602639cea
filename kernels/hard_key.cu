// Hard alpha, from labels or from colour bounds. Grid: (frames, any). Block: any.
#include "common.cuh"

extern "C" __global__ void look_up(const u8* __restrict__ labels, const u8* __restrict__ values, int length,
                                   u8* __restrict__ result) {
    const i64 frame = blockIdx.x;
    labels += frame * length, values += frame * 256, result += frame * length;
#pragma unroll 4
    for (int i = blockIdx.y * blockDim.x + threadIdx.x; i < length; i += gridDim.y * blockDim.x)
        result[i] = values[labels[i]];
}

extern "C" __global__ void outside_bounds(const u8* __restrict__ frames, int red_low, int green_low, int blue_low,
                                          int red_high, int green_high, int blue_high, int length,
                                          u8* __restrict__ result) {
    const i64 frame = blockIdx.x;
    frames += frame * 3 * length, result += frame * length;
#pragma unroll 4
    for (int i = blockIdx.y * blockDim.x + threadIdx.x; i < length; i += gridDim.y * blockDim.x) {
        const int red = frames[i], green = frames[length + i], blue = frames[2 * length + i];
        const bool below = red < red_low || green < green_low || blue < blue_low;
        result[i] = below || red > red_high || green > green_high || blue > blue_high ? 255 : 0;
    }
}
