// Gain, gamma and side light in one pass. ops/colour.py gives the formula.
#include "framewise.cuh"

#define FALLOFF 0.15f

struct Grade { float gain[3], gamma, side; };

template <typename T>
__device__ __forceinline__ void grade(const T* __restrict__ frames, const Grade* __restrict__ grades,
                                      T* __restrict__ out, int channels, int height, int width) {
    const Pixel p(RUN);
    if (p.outside(height, width)) return;
    const Grade& own = grades[p.frame];
    const float gamma = own.gamma, side = own.side, top = white<T>();
    float shading[RUN], values[RUN];
#pragma unroll
    for (int i = 0; i < RUN; i++) {
        shading[i] = 1;
        if (side != 0) {
            const float across = __fdividef(p.x + i + 0.5f, width) - 0.5f;
            shading[i] += side * across * rsqrtf(across * across + FALLOFF * FALLOFF);
        }
    }
    for (int c = 0; c < channels; c++) {
        const i64 here = (((i64)p.frame * channels + c) * height + p.y) * width + p.x;
        const float gain = own.gain[channels == 3 ? c : 1];
        load_run(frames + here, width - p.x, values);
#pragma unroll
        for (int i = 0; i < RUN; i++) {
            values[i] = min(values[i] * gain * shading[i], top);
            if (gamma != 1) values[i] = top * __powf(max(values[i], 0.0f) * (1 / top), gamma);
        }
        store_run(out + here, width - p.x, values);
    }
}

#define GRADE(suffix, T)                                                                                      \
    extern "C" __global__ void grade_##suffix(const T* frames, const Grade* grades, T* out, int channels,     \
                                              int height, int width, int) {                                   \
        grade(frames, grades, out, channels, height, width);                                                  \
    }
FOR_BOTH_TYPES(GRADE)
