// Convolution with each frame's own sparse, symmetric kernel.
#include "framewise.cuh"

struct Tap { float dx, dy, weight; };

// Bytes are summed in the CPU's fixed point, bit for bit: compression later on would magnify any difference.
template <typename T>
struct Arithmetic {
    typedef u32 Number;
    static __device__ __forceinline__ u32 weight(float share) { return min((u32)(share * (1 << 17) + 0.5f), 0xffffu); }
    static __device__ __forceinline__ u32 weighed(u32 pair, u32 weight) { return pair * weight >> 9; }
    static __device__ __forceinline__ float result(u32 total, int taps) { return (total + 128 + min(taps / 2, 64)) >> 8; }
};

template <>
struct Arithmetic<float> {
    typedef float Number;
    static __device__ __forceinline__ float weight(float share) { return share; }
    static __device__ __forceinline__ float weighed(float pair, float weight) { return pair * weight; }
    static __device__ __forceinline__ float result(float total, int) { return total; }
};

template <typename T>
__device__ __forceinline__ void convolve(const T* __restrict__ frames, const Tap* __restrict__ taps,
                                         T* __restrict__ out, int channels, int height, int width, int tap_count) {
    const Pixel p(RUN);
    if (p.outside(height, width)) return;
    const int area = height * width;
    frames += (i64)p.frame * channels * area;
    out += (i64)p.frame * channels * area;
    taps += (i64)p.frame * tap_count;
    typedef Arithmetic<T> A;
    typename A::Number total[3][RUN] = {};
    int used = 0;
    for (int k = 0; k < tap_count && taps[k].weight > 0; k++) {
        const int dx = (int)taps[k].dx, dy = (int)taps[k].dy;
        const typename A::Number weight = A::weight(taps[k].weight);
        used += weight > 0;
        const T* ahead = frames + clamp(p.y + dy, 0, height - 1) * width;
        const T* behind = frames + clamp(p.y - dy, 0, height - 1) * width;
        if (p.x >= abs(dx) && p.x + RUN + abs(dx) <= width) {  // Away from the sides, one address serves the run.
#pragma unroll
            for (int c = 0; c < 3; c++) {
                if (c >= channels) break;
                const T *a = ahead + (c * area + p.x + dx), *b = behind + (c * area + p.x - dx);
#pragma unroll
                for (int i = 0; i < RUN; i++) total[c][i] += A::weighed(a[i] + b[i], weight);
            }
        } else {
#pragma unroll
            for (int i = 0; i < RUN; i++) {
                const int a = clamp(p.x + i + dx, 0, width - 1), b = clamp(p.x + i - dx, 0, width - 1);
#pragma unroll
                for (int c = 0; c < 3; c++)
                    if (c < channels) total[c][i] += A::weighed(ahead[c * area + a] + behind[c * area + b], weight);
            }
        }
    }
#pragma unroll
    for (int c = 0; c < 3; c++) {
        float values[RUN];
#pragma unroll
        for (int i = 0; i < RUN; i++) values[i] = A::result(total[c][i], used);
        if (c < channels) store_run(out + c * area + p.y * width + p.x, width - p.x, values);
    }
}

#define CONVOLVE(suffix, T)                                                                                   \
    extern "C" __global__ void convolve_##suffix(const T* frames, const Tap* taps, T* out, int channels,      \
                                                 int height, int width, int tap_count) {                      \
        convolve(frames, taps, out, channels, height, width, tap_count);                                      \
    }
FOR_BOTH_TYPES(CONVOLVE)
