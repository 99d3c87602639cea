// Shared by every kernel. NVRTC has no standard headers, so the integer types are named here.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

#define WARP 32
#define ALL_LANES 0xffffffffu

template <typename T>
__device__ __forceinline__ T clamp(T value, T low, T high) {
    return min(max(value, low), high);
}

// Rounds to the nearest grey level, halves upwards.
__device__ __forceinline__ u8 to_byte(float value) { return (u8)(clamp(value, 0.0f, 255.0f) + 0.5f); }

// Every lane of the warp must call this, and every lane gets the total.
template <typename T>
__device__ __forceinline__ T warp_sum(T value) {
    for (int step = WARP / 2; step > 0; step /= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
    return value;
}
