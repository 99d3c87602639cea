// Sequential clustering with running centres; dxm2vts/ops/cluster.py states the rule.
//
// A pixel's label depends on every pixel before it, but only through the centres, which are whole grey levels and
// seldom move. So a warp labels 32 pixels at once, finds the first of them that moves a centre or founds a cluster,
// keeps the labels up to that one, and goes on from the next. The result is that of one pixel at a time.
#include "common.cuh"

constexpr int NONE = 255;  // the label of a pixel not yet visited; also the most clusters a table can hold
constexpr int TOO_FAR = 1 << 17;  // in a match: TOO_FAR | distance << 8 | cluster, so that the least is the best
constexpr int NO_MATCH = 1 << 18;
constexpr int TILE = 512;  // pixels fetched at a time, to pay memory's latency seldom

struct Members { i64 red, green, blue, count; };
struct Table {
    Members members[NONE];
    int4 centres[NONE];  // w: NO_MATCH for an emptied cluster, or 0
};

__device__ Members operator+(Members a, Members b) {
    return {a.red + b.red, a.green + b.green, a.blue + b.blue, a.count + b.count};
}
__device__ Members operator-(Members a, Members b) {
    return {a.red - b.red, a.green - b.green, a.blue - b.blue, a.count - b.count};
}

// Whether sum / count rounds to `level`; never for an empty cluster.
__device__ bool rounds_to(i64 sum, i64 count, int level) {
    return (u64)(2 * (sum - count * level) + count) < (u64)(2 * count);
}

__device__ bool has_centre(Members m, int4 centre) {
    return rounds_to(m.red, m.count, centre.x) & rounds_to(m.green, m.count, centre.y) &
           rounds_to(m.blue, m.count, centre.z);
}

// A float quotient is at most one level off, and far quicker than a division in 64 bits.
__device__ int rounded_mean(i64 sum, i64 count) {
    const int below = (int)__fdividef((float)sum, (float)count);
    return below + !rounds_to(sum, count, below);
}

__device__ int4 centre_of(Members m) {
    if (m.count == 0) return make_int4(0, 0, 0, NO_MATCH);
    return make_int4(rounded_mean(m.red, m.count), rounded_mean(m.green, m.count), rounded_mean(m.blue, m.count), 0);
}

__device__ void store(Table& table, int cluster, Members members) {
    table.members[cluster] = members;
    table.centres[cluster] = centre_of(members);
}

__device__ int match(int red, int green, int blue, int4 centre, int cluster, int rgb_limit, int hue_limit) {
    const int r = red - centre.x, g = green - centre.y, b = blue - centre.z;
    const int high = max(r, max(g, b)), low = min(r, min(g, b));
    const int rgb = max(high, -low), hue = high - low;
    return centre.w | (rgb > rgb_limit || hue > hue_limit ? TOO_FAR : 0) | max(rgb, hue) << 8 | cluster;
}

// What the lanes up to this one do to one cluster.
struct Change {
    int cluster;
    u32 lanes;  // all that join or leave it
    Members members;
};

// Adds up the pixels that join (sign 1) and leave (sign -1), as four 16-bit fields of one number.
__device__ Members running_total(uchar4 pixel, int sign, int lane) {
    i64 total = sign * (i64)(pixel.x | (u64)pixel.y << 16 | (u64)pixel.z << 32 | 1ull << 48);
#pragma unroll
    for (int step = 1; step < WARP; step *= 2) {
        const i64 earlier = __shfl_up_sync(ALL_LANES, total, step);
        if (lane >= step) total += earlier;
    }
    const u64 fields = (u64)total + 0x8000800080008000ull;
    return {(int)(fields & 0xffff) - 0x8000, (int)(fields >> 16 & 0xffff) - 0x8000,
            (int)(fields >> 32 & 0xffff) - 0x8000, (int)(fields >> 48) - 0x8000};
}

__device__ void commit(Table& table, const Change& change, u32 kept, int lane, bool shifted) {
    if (31 - __clz(change.lanes & kept) != lane) return;
    table.members[change.cluster] = change.members;
    if (shifted) table.centres[change.cluster] = centre_of(change.members);
}

// Labels up to `count` pixels, one a lane, and returns how many are final. A pixel's `w` is its label.
__device__ int step(Table& table, int& used, uchar4* pixels, int count, int capacity, int rgb_limit, int hue_limit) {
    const int lane = threadIdx.x;
    const uchar4 pixel = pixels[min(lane, count - 1)];
    int best = NO_MATCH;
#pragma unroll 4
    for (int k = 0; k < used; k++)
        best = min(best, match(pixel.x, pixel.y, pixel.z, table.centres[k], k, rgb_limit, hue_limit));
    const bool founds = best >= TOO_FAR && used < capacity;
    const int label = founds ? used : best & 255;
    const bool moves = lane < count && label != pixel.w;

    u32 joining = __ballot_sync(ALL_LANES, moves);
    if (!joining) return count;
    u32 leaving = __ballot_sync(ALL_LANES, moves && pixel.w != NONE);
    Change joined = {}, left = {};
    bool shifts = false;
    while (joining | leaving) {
        const int leader = __ffs(joining ? joining : leaving) - 1;
        const int cluster = __shfl_sync(ALL_LANES, joining ? label : (int)pixel.w, leader);
        const int sign = moves ? (label == cluster) - (pixel.w == cluster) : 0;
        const u32 in = __ballot_sync(ALL_LANES, sign > 0), out = __ballot_sync(ALL_LANES, sign < 0);
        joining &= ~in, leaving &= ~out;
        Change change = {cluster, in | out, running_total(pixel, sign, lane)};
        if (cluster < used) change.members = change.members + table.members[cluster];
        if (sign) shifts |= cluster == used || !has_centre(change.members, table.centres[cluster]);
        if (sign > 0) joined = change;
        if (sign < 0) left = change;
    }

    const u32 shifting = __ballot_sync(ALL_LANES, shifts);
    if (shifting) count = __ffs(shifting);
    const u32 kept = ALL_LANES >> (WARP - count);
    used += __shfl_sync(ALL_LANES, (int)founds, count - 1);
    __syncwarp();
    commit(table, joined, kept, lane, shifts);
    commit(table, left, kept, lane, shifts);
    if (lane < count) pixels[lane].w = label;
    __syncwarp();
    return count;
}

// One pass over each stretch of each frame, from the frame's table to the stretch's own.
// Grid: (frames, stretches). Block: one warp. `starts` is null where the frame is one stretch.
extern "C" __global__ void __launch_bounds__(WARP)
    walk(const u8* __restrict__ frames, int length, const int* __restrict__ starts, const Members* tables,
         const int* sizes, int capacity, int rgb_limit, int hue_limit, u8* __restrict__ labels, Members* own_tables,
         int* own_sizes) {
    __shared__ Table table;
    __shared__ uchar4 tile[TILE];
    const int lane = threadIdx.x;
    const i64 frame = blockIdx.x, own = frame * gridDim.y + blockIdx.y;
    const int begin = starts ? starts[blockIdx.y] : 0, end = starts ? starts[blockIdx.y + 1] : length;
    const u8 *red = frames + frame * 3 * length, *green = red + length, *blue = green + length;
    labels += frame * length;

    int used = sizes[frame];
    for (int k = lane; k < used; k += WARP) store(table, k, tables[frame * capacity + k]);
    for (int first = begin; first < end; first += TILE) {
        const int count = min(TILE, end - first);
#pragma unroll
        for (int i = 0; i < TILE; i += WARP) {
            const int at = min(first + i + lane, end - 1);
            tile[i + lane] = make_uchar4(red[at], green[at], blue[at], labels[at]);
        }
        __syncwarp();
        for (int done = 0; done < count;)
            done += step(table, used, tile + done, min(WARP, count - done), capacity, rgb_limit, hue_limit);
        for (int i = lane; i < count; i += WARP) labels[first + i] = tile[i].w;
        __syncwarp();
    }
    __syncwarp();
    for (int k = lane; k < used; k += WARP) own_tables[own * capacity + k] = table.members[k];
    if (lane == 0) own_sizes[own] = used;
}

// Folds the stretches' tables into the frame's, and notes what each stretch's labels become.
// Grid: frames. Block: one warp, whose lanes compare the clusters.
extern "C" __global__ void __launch_bounds__(WARP)
    merge(const Members* __restrict__ own_tables, const int* __restrict__ own_sizes, int stretches, int capacity,
          int rgb_limit, int hue_limit, Members* tables, int* sizes, u8* __restrict__ renamed) {
    __shared__ Table table;
    const int lane = threadIdx.x, inherited = sizes[blockIdx.x];
    const i64 first = (i64)blockIdx.x * stretches;
    tables += (i64)blockIdx.x * capacity;

    for (int k = lane; k < inherited; k += WARP) {
        const Members before = tables[k];
        Members after = before;
#pragma unroll 4
        for (i64 own = first; own < first + stretches; own++) {
            after = after + (own_tables[own * capacity + k] - before);
            renamed[own * capacity + k] = k;
        }
        store(table, k, after);
    }
    __syncwarp();
    int used = inherited;
    for (i64 own = first; own < first + stretches; own++)
        for (int founded = inherited; founded < own_sizes[own]; founded++) {
            const Members members = own_tables[own * capacity + founded];
            const int4 centre = centre_of(members);
            int best = NO_MATCH;
            for (int k = lane; k < used; k += WARP)
                best = min(best, match(centre.x, centre.y, centre.z, table.centres[k], k, rgb_limit, hue_limit));
            for (int flip = WARP / 2; flip > 0; flip /= 2) best = min(best, __shfl_xor_sync(ALL_LANES, best, flip));
            const bool founds = best >= TOO_FAR && used < capacity;
            const int label = founds ? used++ : best & 255;
            if (lane == 0) {
                store(table, label, founds ? members : members + table.members[label]);
                renamed[own * capacity + founded] = label;
            }
            __syncwarp();
        }
    for (int k = lane; k < used; k += WARP) tables[k] = table.members[k];
    if (lane == 0) sizes[blockIdx.x] = used;
}

// Grid: (frames, stretches). Block: any.
extern "C" __global__ void rename_labels(const u8* __restrict__ renamed, const int* __restrict__ starts, int capacity,
                                         int length, u8* __restrict__ labels) {
    renamed += ((i64)blockIdx.x * gridDim.y + blockIdx.y) * capacity;
    labels += (i64)blockIdx.x * length;
    for (int i = starts[blockIdx.y] + threadIdx.x; i < starts[blockIdx.y + 1]; i += blockDim.x)
        labels[i] = renamed[labels[i]];
}
