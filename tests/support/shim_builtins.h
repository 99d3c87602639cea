// CUDA's built-in types and functions, for a host compiler. Add here what a new kernel needs.
#pragma once
#include <math.h>

#include <type_traits>

#include "shim_threads.h"

#define __global__
#define __device__
#define __host__
#define __constant__
#define __shared__ static
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
constexpr int warpSize = 32;

#define VECTORS(name, T)                                                              \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                \
    struct name##3 { T x, y, z; };                                                    \
    struct alignas(sizeof(T) > 4 ? 16 : 4 * sizeof(T)) name##4 { T x, y, z, w; };     \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                        \
    inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
VECTORS(char, signed char) VECTORS(uchar, unsigned char) VECTORS(short, short) VECTORS(ushort, unsigned short)
VECTORS(int, int) VECTORS(uint, unsigned) VECTORS(longlong, long long) VECTORS(ulonglong, unsigned long long)
VECTORS(float, float) VECTORS(double, double)

namespace shim {
template <class To, class From> To bits(From from) {
    To to{};
    memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return to;
}
template <class T> T shuffle(unsigned mask, T value, int lane) {
    const unsigned lanes = exchange(mask, bits<Word>(value));
    return bits<T>(lanes >> lane & 1 ? threads[me].offers[lane] : POISON);
}
inline unsigned lanes_offering(unsigned mask, Word offer, Word wanted) {
    unsigned found = 0;
    for (unsigned rest = exchange(mask, offer); rest; rest &= rest - 1)
        if (threads[me].offers[__builtin_ctz(rest)] == wanted) found |= rest & -rest;
    return found;
}
inline int saturate(float whole) { return whole != whole ? 0 : (int)fmin(fmax(whole, -2147483648.0), 2147483647.0); }
template <class F> unsigned per_byte(unsigned a, unsigned b, F f) {
    unsigned result = 0;
    for (int s = 0; s < 32; s += 8) result |= (f(int(a >> s & 255), int(b >> s & 255)) & 255u) << s;
    return result;
}
}  // namespace shim

inline void __syncthreads() { shim::barrier(false); }
inline int __syncthreads_count(int vote) { return shim::barrier(vote); }
inline int __syncthreads_or(int vote) { return shim::barrier(vote) > 0; }
inline int __syncthreads_and(int vote) { return shim::barrier(!vote) == 0; }
inline void __syncwarp(unsigned mask = ~0u) { shim::exchange(mask, 0); }
inline void __threadfence() {}
inline void __threadfence_block() {}
inline unsigned __ballot_sync(unsigned mask, int vote) { return shim::lanes_offering(mask, vote != 0, 1); }
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
template <class T> unsigned __match_any_sync(unsigned mask, T value) {
    return shim::lanes_offering(mask, shim::bits<shim::Word>(value), shim::bits<shim::Word>(value));
}
template <class T> auto __shfl_sync(unsigned mask, T value, int from, int width = 32) {
    return shim::shuffle(mask, +value, (shim::me % 32 & -width) + (from & (width - 1)));
}
template <class T> auto __shfl_up_sync(unsigned mask, T value, int by, int width = 32) {
    return shim::shuffle(mask, +value, shim::me % 32 - (shim::me % width >= by ? by : 0));
}
template <class T> auto __shfl_down_sync(unsigned mask, T value, int by, int width = 32) {
    return shim::shuffle(mask, +value, shim::me % 32 + (shim::me % width + by < width ? by : 0));
}
template <class T> auto __shfl_xor_sync(unsigned mask, T value, int flip, int width = 32) {
    const int lane = shim::me % 32;
    return shim::shuffle(mask, +value, (lane ^ flip) / width > lane / width ? lane : lane ^ flip);
}

template <class A, class B> auto min(A a, B b) { return decltype(a + b)(b) < decltype(a + b)(a) || a != a ? +b : +a; }
template <class A, class B> auto max(A a, B b) { return decltype(a + b)(b) > decltype(a + b)(a) || a != a ? +b : +a; }

#define ATOMIC(name, result)                                     \
    template <class T> T name(T* at, std::common_type_t<T> v) {  \
        const T old = *at;                                       \
        *at = result;                                            \
        return old;                                              \
    }
ATOMIC(atomicAdd, old + v) ATOMIC(atomicSub, old - v) ATOMIC(atomicMin, min(old, v)) ATOMIC(atomicMax, max(old, v))
ATOMIC(atomicAnd, old & v) ATOMIC(atomicOr, old | v) ATOMIC(atomicXor, old ^ v) ATOMIC(atomicExch, v)
template <class T> T atomicCAS(T* at, std::common_type_t<T> expected, std::common_type_t<T> value) {
    return atomicExch(at, *at == expected ? value : *at);
}
template <class T> T __ldg(const T* at) { return *at; }

#define __expf expf
#define __logf logf
#define __log2f log2f
#define __powf powf
#define __sinf sinf
#define __cosf cosf
#define __sincosf sincosf
#define __fmaf_rn fmaf
#define __fsqrt_rn sqrtf
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __fdividef(float a, float b) { return a / b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
inline int __float2int_rn(float x) { return shim::saturate(rintf(x)); }
inline int __float2int_rd(float x) { return shim::saturate(floorf(x)); }
inline int __float2int_ru(float x) { return shim::saturate(ceilf(x)); }
inline int __float2int_rz(float x) { return shim::saturate(truncf(x)); }
inline unsigned __float2uint_rn(float x) { return (unsigned)fmin(fmax(rintf(x), 0.0), 4294967295.0); }
inline float __int2float_rn(int x) { return x; }
inline float __uint2float_rn(unsigned x) { return x; }
inline int __float_as_int(float x) { return shim::bits<int>(x); }
inline unsigned __float_as_uint(float x) { return shim::bits<unsigned>(x); }
inline float __int_as_float(int x) { return shim::bits<float>(x); }
inline float __uint_as_float(unsigned x) { return shim::bits<float>(x); }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (shim::Word)a * b >> 32; }
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) {
    return ((shim::Word)high << 32 | low) >> (by & 31);
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by) {
    return ((shim::Word)high << 32 | low) << (by & 31) >> 32;
}
inline unsigned __brev(unsigned x) {
    unsigned result = 0;
    for (int i = 0; i < 32; i++) result |= (x >> i & 1) << (31 - i);
    return result;
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    unsigned result = 0;
    const shim::Word both = (shim::Word)high << 32 | low;
    for (int i = 0; i < 4; i++) result |= (both >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
    return result;
}
inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
    for (int s = 0; s < 32; s += 8) sum += (a >> s & 255) * (b >> s & 255);
    return sum;
}
#define PER_BYTE(name, result) \
    inline unsigned name(unsigned x, unsigned y) { return shim::per_byte(x, y, [](int a, int b) { return result; }); }
PER_BYTE(__vabsdiffu4, abs(a - b)) PER_BYTE(__vmaxu4, max(a, b)) PER_BYTE(__vminu4, min(a, b))
PER_BYTE(__vcmpeq4, -(a == b)) PER_BYTE(__vcmpne4, -(a != b)) PER_BYTE(__vcmpgtu4, -(a > b))
