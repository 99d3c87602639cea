// CUDA's threads on one host thread. Blocks run in turn; a thread runs until it ends or has to wait for others,
// and only then takes a fiber of its own, so that kernels which never synchronise are plain loops.
#pragma once
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

struct dim3 { unsigned x, y, z; };
static dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace shim {

typedef unsigned long long Word;
constexpr int MAX_THREADS = 1024, STACK_BYTES = 1 << 17, SHARED_BYTES = 48 << 10;
constexpr Word POISON = 0x7fc0dead7fc0deadull;  // NaN as a float, huge as an integer

struct Region { Word start, size; };
struct Fiber { jmp_buf resume; ucontext_t start; bool started; };
struct Thread { dim3 index; Fiber* fiber; unsigned mask; Word offered; const Word* offers; int vote; };
struct Warp { unsigned alive, waiting, round; Word offers[32][32]; };  // some lanes may be many rounds ahead

static Fiber fibers[MAX_THREADS + 1], *idle[MAX_THREADS + 1], *running;
static Thread threads[MAX_THREADS];
static Warp warps[MAX_THREADS / 32];
static int ready[MAX_THREADS], at_barrier[MAX_THREADS];
static unsigned ready_head, ready_tail;
static int idle_count, thread_count, started, alive, barrier_count, barrier_votes, me;
static Region* regions;  // the tensors of this launch
static int region_count, shared_bytes;
static bool backwards;
static jmp_buf finished;
static const char* failure;
static void (*body)(void**);
static void** arguments;
alignas(16) static unsigned char dynamic_shared[SHARED_BYTES];
alignas(16) static char stacks[MAX_THREADS + 1][STACK_BYTES];

#define SHIM_OWN __attribute__((no_sanitize("kernel-address", "undefined")))
SHIM_OWN static void work();

[[noreturn]] SHIM_OWN static void fail(const char* why) {
    failure = why;
    _longjmp(finished, 1);
}

[[noreturn]] SHIM_OWN static void enter(Fiber* fiber) {
    running = fiber;
    if (fiber->started) _longjmp(fiber->resume, 1);
    fiber->started = true;
    getcontext(&fiber->start);
    fiber->start.uc_stack = {};
    fiber->start.uc_stack.ss_sp = stacks[fiber - fibers];
    fiber->start.uc_stack.ss_size = STACK_BYTES;
    makecontext(&fiber->start, work, 0);
    setcontext(&fiber->start);
    abort();
}

// Woken threads go first, so that one warp runs far ahead of the next and a missing barrier shows.
[[noreturn]] SHIM_OWN static void schedule() {
    if (ready_head != ready_tail) {
        me = ready[ready_head++ % MAX_THREADS];
        threadIdx = threads[me].index;
        enter(threads[me].fiber);
    }
    if (started < thread_count) enter(idle[--idle_count]);
    if (alive) fail("threads wait for each other at different barriers or warp operations");
    _longjmp(finished, 1);
}

__attribute__((noinline)) SHIM_OWN static void pause() {
    if (!_setjmp(running->resume)) schedule();
}

SHIM_OWN static void open_barrier() {
    if (barrier_count == 0 || barrier_count < alive) return;
    for (int i = 0; i < barrier_count; i++) {
        threads[at_barrier[i]].vote = barrier_votes;
        ready[ready_tail++ % MAX_THREADS] = at_barrier[i];
    }
    barrier_count = barrier_votes = 0;
}

SHIM_OWN static void open_warp(int first, unsigned mask) {
    Warp& warp = warps[first / 32];
    const unsigned lanes = mask & warp.alive;
    if (lanes & ~warp.waiting) return;
    for (unsigned rest = lanes; rest; rest &= rest - 1)
        if (threads[first + __builtin_ctz(rest)].mask != mask) return;
    Word* offers = warp.offers[warp.round++ % 32];
    for (int i = 0; i < 32; i++) {
        const int lane = backwards ? 31 - i : i;
        if (!(lanes >> lane & 1)) continue;
        offers[lane] = threads[first + lane].offered;
        threads[first + lane].offers = offers;
        threads[first + lane].vote = lanes;
        ready[ready_tail++ % MAX_THREADS] = first + lane;
    }
    warp.waiting &= ~lanes;
}

SHIM_OWN static void work() {
    for (;;) {
        while (started < thread_count && ready_head == ready_tail) {
            me = backwards ? thread_count - ++started : started++;
            threadIdx = threads[me].index;
            threads[me].fiber = running;
            body(arguments);
            alive--;
            Warp& warp = warps[me / 32];
            warp.alive &= ~(1u << me % 32);
            for (unsigned rest = warp.waiting; rest; rest &= (rest - 1) & warp.waiting)
                open_warp(me & ~31, threads[(me & ~31) + __builtin_ctz(rest)].mask);
            open_barrier();
        }
        idle[idle_count++] = running;
        pause();
    }
}

// Waits for the block, and returns how many threads voted.
SHIM_OWN static inline int barrier(bool vote) {
    at_barrier[barrier_count++] = me;
    barrier_votes += vote;
    open_barrier();
    pause();
    return threads[me].vote;
}

// Waits for the lanes of `mask`, and returns those that took part. Their offers are in `threads[me].offers`.
SHIM_OWN static inline unsigned exchange(unsigned mask, Word offer) {
    if (!(mask >> me % 32 & 1)) fail("a lane is missing from the mask of its own warp operation");
    threads[me].mask = mask;
    threads[me].offered = offer;
    warps[me / 32].waiting |= 1u << me % 32;
    open_warp(me & ~31, mask);
    pause();
    return threads[me].vote;
}

__attribute__((noinline)) SHIM_OWN static void run_block() {
    started = barrier_count = barrier_votes = ready_head = ready_tail = 0;
    alive = thread_count;
    for (int first = 0; first < thread_count; first += 32) {
        warps[first / 32].alive = thread_count - first >= 32 ? ~0u : (1u << (thread_count - first)) - 1;
        warps[first / 32].waiting = 0;
    }
    memset(dynamic_shared, 0xfd, shared_bytes);
    if (!_setjmp(finished)) schedule();
}

// Returns what went wrong, or null. Every other block runs its threads backwards: no kernel may count on an order.
SHIM_OWN static const char* run(void (*kernel)(void**), const unsigned* shape, int shared, void** values) {
    if (failure || !body)
        for (idle_count = 0; idle_count <= MAX_THREADS; idle_count++) {
            idle[idle_count] = &fibers[MAX_THREADS - idle_count];
            idle[idle_count]->started = false;
        }
    body = kernel, arguments = values, failure = nullptr, backwards = true, shared_bytes = shared;
    gridDim = {shape[0], shape[1], shape[2]}, blockDim = {shape[3], shape[4], shape[5]};
    thread_count = blockDim.x * blockDim.y * blockDim.z;
    for (unsigned i = 0; i < (unsigned)thread_count; i++)
        threads[i].index = {i % blockDim.x, i / blockDim.x % blockDim.y, i / blockDim.x / blockDim.y};
    for (Word i = 0; i < (Word)gridDim.x * gridDim.y * gridDim.z && !failure; i++) {
        blockIdx = {unsigned(i % gridDim.x), unsigned(i / gridDim.x % gridDim.y), unsigned(i / gridDim.x / gridDim.y)};
        backwards = !backwards;
        run_block();
    }
    return failure;
}

// The linker's bounds of this library, which holds the stacks and shared arrays.
extern "C" __attribute__((visibility("hidden"))) char __ehdr_start, _end;

SHIM_OWN static inline void check_access(Word address, Word size) {
    if (address - (Word)dynamic_shared < SHARED_BYTES && address + size > (Word)dynamic_shared + shared_bytes)
        fail("access past the dynamic shared memory");
    if (address >= (Word)&__ehdr_start && address < (Word)&_end) return;
    for (int i = 0; i < region_count; i++)
        if (address >= regions[i].start && address + size <= regions[i].start + regions[i].size) return;
    fail("access outside the tensors that were passed");
}

}  // namespace shim

// Called by the compiler's checks, on what a host forgives and a GPU does not.
extern "C" void __ubsan_handle_type_mismatch_v1(void*, void*) { shim::fail("misaligned address or null pointer"); }
extern "C" void __ubsan_handle_out_of_bounds(void*, void*) { shim::fail("index outside a local or shared array"); }
extern "C" void __asan_handle_no_return() {}
#define CHECK(name, size, ...)                                                                 \
    extern "C" SHIM_OWN void __asan_##name##_noabort(shim::Word address, ##__VA_ARGS__) {      \
        shim::check_access(address, size);                                                     \
    }
#define CHECKS(access)                                                                         \
    CHECK(access##1, 1) CHECK(access##2, 2) CHECK(access##4, 4) CHECK(access##8, 8) CHECK(access##16, 16) \
    CHECK(access##N, size, shim::Word size)
CHECKS(load) CHECKS(store)
#undef CHECK
