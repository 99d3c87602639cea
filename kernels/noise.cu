// Noise from a hash of the frame's key and the pixel's place, bit for bit as in ops/noise.py.
#include "framewise.cuh"

#define FOUR_BYTES_MEAN 510
#define FOUR_BYTES_SIGMA 147.8005

struct Key { u32 first, second; };

__device__ __forceinline__ u32 hash(u32 place, Key key) {
    u32 bits = place + key.first;
    bits = (bits ^ bits >> 16) * 0x7feb352du;
    bits = (bits ^ bits >> 15 ^ key.second) * 0x846ca68bu;
    return bits ^ bits >> 16;
}

template <typename T>
__device__ __forceinline__ void add_noise(const T* __restrict__ frames, Key key, float sigma, T* __restrict__ out,
                                          const Pixel& p, int channels, int height, int width) {
    const float scale = sigma * white<T>() * (float)(1.0 / 255 / FOUR_BYTES_SIGMA);
    float values[RUN];
    for (int c = 0; c < channels; c++) {
        const int here = (c * height + p.y) * width + p.x;
        load_run(frames + here, width - p.x, values);
#pragma unroll
        for (int i = 0; i < RUN; i++) {
            const int draw = (int)__dp4a(hash(here + i, key), 0x01010101u, 0u) - FOUR_BYTES_MEAN;
            values[i] = clamp(values[i] + draw * scale, 0.0f, white<T>());
        }
        store_run(out + here, width - p.x, values);
    }
}

template <typename T>
__device__ __forceinline__ void salt_and_pepper(const T* __restrict__ frames, Key key, float share,
                                                T* __restrict__ out, const Pixel& p, int channels, int height,
                                                int width) {
    const u32 limit = (u32)(share * (1 << 24));
    u32 bits[RUN];
    float values[RUN];
#pragma unroll
    for (int i = 0; i < RUN; i++) bits[i] = hash(p.y * width + p.x + i, key);
    for (int c = 0; c < channels; c++) {
        const int here = (c * height + p.y) * width + p.x;
        load_run(frames + here, width - p.x, values);
#pragma unroll
        for (int i = 0; i < RUN; i++)
            if (bits[i] >> 8 < limit) values[i] = bits[i] & 1 ? white<T>() : 0;
        store_run(out + here, width - p.x, values);
    }
}

#define NOISE(name, suffix, T)                                                                                \
    extern "C" __global__ void name##_##suffix(const T* frames, const Key* keys, const float* amounts, T* out, \
                                               int channels, int height, int width, int) {                    \
        const Pixel p(RUN);                                                                                   \
        if (p.outside(height, width)) return;                                                                 \
        const i64 frame = (i64)p.frame * channels * height * width;                                           \
        name(frames + frame, keys[p.frame], amounts[p.frame], out + frame, p, channels, height, width);       \
    }
#define BOTH_NOISES(suffix, T) NOISE(add_noise, suffix, T) NOISE(salt_and_pepper, suffix, T)
FOR_BOTH_TYPES(BOTH_NOISES)
