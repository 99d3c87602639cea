// Shared by the distortions. blockIdx.z is the frame; a thread makes a pixel of a row, or a run of four.
#pragma once
#include "common.cuh"

#define RUN 4

// One kernel for bytes and one for floats in 0..1, from a template that takes the same arguments.
#define FOR_BOTH_TYPES(DEFINE) DEFINE(uint8, u8) DEFINE(float32, float)

template <typename T>
__device__ __forceinline__ float white() { return sizeof(T) == 1 ? 255.0f : 1.0f; }

template <typename T>
struct __align__(RUN * sizeof(T)) Run { T at[RUN]; };

// A run is one wide access wherever it is whole and aligned. `left` is how many pixels remain in the row.
template <typename T>
__device__ __forceinline__ void load_run(const T* from, int left, float (&values)[RUN]) {
    if (left >= RUN && (u64)from % sizeof(Run<T>) == 0) {
        const Run<T> run = *(const Run<T>*)from;
#pragma unroll
        for (int i = 0; i < RUN; i++) values[i] = run.at[i];
    } else {
#pragma unroll
        for (int i = 0; i < RUN; i++) values[i] = from[min(i, left - 1)];
    }
}

template <typename T>
__device__ __forceinline__ void store_run(T* to, int left, const float (&values)[RUN]) {
    Run<T> run;
#pragma unroll
    for (int i = 0; i < RUN; i++) run.at[i] = sizeof(T) == 1 ? (T)to_byte(values[i]) : (T)values[i];
    if (left >= RUN && (u64)to % sizeof(Run<T>) == 0) {
        *(Run<T>*)to = run;
    } else {
#pragma unroll
        for (int i = 0; i < RUN; i++)
            if (i < left) to[i] = run.at[i];
    }
}

struct Pixel {
    int x, y, frame;
    __device__ __forceinline__ explicit Pixel(int per_thread)
        : x((blockIdx.x * blockDim.x + threadIdx.x) * per_thread),
          y(blockIdx.y * blockDim.y + threadIdx.y),
          frame(blockIdx.z) {}
    __device__ __forceinline__ bool outside(int height, int width) const { return x >= width || y >= height; }
};
