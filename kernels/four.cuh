// Four neighbouring bytes as one word: a single access where they are aligned and all there.
#pragma once
#include "common.cuh"

__device__ __forceinline__ u32 load_four(const u8* pixels, int count) {
    if (count == 4 && (u64)pixels % 4 == 0) return *(const u32*)pixels;
    u32 four = 0;
    for (int i = 0; i < count; ++i) four |= (u32)pixels[i] << 8 * i;
    return four;
}

__device__ __forceinline__ void store_four(u8* pixels, int count, u32 four) {
    if (count == 4 && (u64)pixels % 4 == 0) *(u32*)pixels = four;
    else
        for (int i = 0; i < count; ++i) pixels[i] = four >> 8 * i;
}

__device__ __forceinline__ float byte_of(u32 four, int i) { return four >> 8 * i & 255; }

__device__ __forceinline__ float luma_of(float r, float g, float b) { return 0.299f * r + 0.587f * g + 0.114f * b; }
