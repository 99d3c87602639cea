// Soft alpha in the band along the outline. dxm2vts/ops/unmix.py explains the steps; unmix_cpu.py has the same ones.
#include "four.cuh"

enum Label { EMPTY, CLEAR, OUTER, VEIL, EDGE, INNER, DEEP, SOLID };

struct Expectation {
    float luma, chroma, spill, shading, folds;
};

struct Side {
    float ramp, prior, reach, margin, stretch, weight[8], limit[8];
};

struct Tuning {  // As in unmix_tuning.py.
    Expectation guess, fit;
    Side backdrop, person;
    float backdrop_spread, shadow, smooth_enough, overshoot, smoothing, luma_noise, bias[8];
};

struct Grid {
    int frame_height, frame_width, top, left, height, width, cell;
    __device__ int rows() const { return (height + cell - 1) / cell; }
    __device__ int columns() const { return (width + cell - 1) / cell; }
    __device__ i64 plane() const { return (i64)frame_height * frame_width; }
};

struct Colour {
    float r, g, b;
    __device__ Colour operator+(Colour o) const { return {r + o.r, g + o.g, b + o.b}; }
    __device__ Colour operator-(Colour o) const { return {r - o.r, g - o.g, b - o.b}; }
    __device__ Colour operator*(float k) const { return {r * k, g * k, b * k}; }
    __device__ float dot(Colour o) const { return r * o.r + g * o.g + b * o.b; }
};

struct Symmetric {
    float rr, gg, bb, rg, rb, gb;
    __device__ Symmetric plus(float k, Symmetric o) const {
        return {rr + k * o.rr, gg + k * o.gg, bb + k * o.bb, rg + k * o.rg, rb + k * o.rb, gb + k * o.gb};
    }
    __device__ Symmetric plus(float k, Colour v) const {
        return plus(k, Symmetric{v.r * v.r, v.g * v.g, v.b * v.b, v.r * v.g, v.r * v.b, v.g * v.b});
    }
};

struct Sums {
    float weight;
    Colour colour;
    Symmetric squares;
    __device__ void add(float k, const Sums& o) {
        weight += k * o.weight, colour = colour + o.colour * k, squares = squares.plus(k, o.squares);
    }
    __device__ void add(float k, Colour v) { weight += k, colour = colour + v * k, squares = squares.plus(k, v); }
    __device__ Colour mean() const { return colour * (1 / weight); }
    __device__ Symmetric covariance() const { return Symmetric{}.plus(1 / weight, squares).plus(-1, mean()); }
};

struct Guide {
    u8 label, colours[6], rough;
    __device__ bool is_sampled() const { return label != EMPTY && label != SOLID; }
    __device__ Colour person() const { return {(float)colours[0], (float)colours[1], (float)colours[2]}; }
    __device__ Colour backdrop() const { return {(float)colours[3], (float)colours[4], (float)colours[5]}; }
    __device__ float roughness() const { return rough * (1.0f / 255); }
};

__device__ Symmetric expected(Expectation e, Colour person, Colour backdrop, float roughness) {
    const float grey = luma_of(backdrop.r, backdrop.g, backdrop.b);
    return Symmetric{}
        .plus(e.luma, Colour{1, 1, 1})
        .plus(e.chroma, Colour{0, -0.344f, 1.772f})
        .plus(e.chroma, Colour{1.402f, -0.714f, 0})
        .plus(e.spill, backdrop - Colour{grey, grey, grey})
        .plus(e.shading, person)
        .plus(e.folds * roughness * roughness, backdrop);
}

__device__ Colour separator(Symmetric m, Colour step) {
    const float a = m.rg / m.rr, b = m.rb / m.rr, gg = m.gg - a * m.rg, gb = m.gb - a * m.rb, c = gb / gg;
    const float second = step.g - a * step.r;
    const float z = (step.b - b * step.r - c * second) / (m.bb - b * m.rb - c * gb), y = second / gg - c * z;
    const Colour w = {step.r / m.rr - a * y - b * z, y, z};
    return w * (1 / (w.dot(step) + 1e-3f));
}

__device__ float spread(Symmetric m, Colour w) {
    return sqrtf(fmaxf(0, w.r * (w.r * m.rr + 2 * (w.g * m.rg + w.b * m.rb)) + w.g * (w.g * m.gg + 2 * w.b * m.gb) +
                              w.b * w.b * m.bb));
}

__device__ Colour pixel(const u8* frames, Grid grid, int y, int x) {
    const u8* red = frames + 3 * blockIdx.y * grid.plane() + (i64)(grid.top + y) * grid.frame_width + grid.left + x;
    return {(float)red[0], (float)red[grid.plane()], (float)red[2 * grid.plane()]};
}

// A thread for each cell of frame blockIdx.y.
extern "C" __global__ void moments(const u8* frames, const Guide* guide, const Tuning* tuning, const Grid* shape,
                                   Sums* sums) {
    const Grid grid = *shape;
    const int columns = grid.columns(), cells = grid.rows() * columns, index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= cells) return;
    const i64 at = (i64)blockIdx.y * cells + index;
    const Guide cell = guide[at];
    if (!cell.is_sampled()) return;
    const Side &back = tuning->backdrop, &front = tuning->person;
    const Colour backdrop = cell.backdrop(), step = cell.person() - backdrop;
    const Colour w = separator(expected(tuning->guess, cell.person(), backdrop, cell.roughness()), step);
    const float low = back.limit[cell.label], high = front.limit[cell.label];
    const int top = index / columns * grid.cell, left = index % columns * grid.cell;
    Sums behind = {}, ahead = {};
    for (int y = top; y < min(top + grid.cell, grid.height); ++y)
        for (int x = left; x < min(left + grid.cell, grid.width); ++x) {
            const Colour offset = pixel(frames, grid, y, x) - backdrop;
            const float level = w.dot(offset);
            behind.add(clamp(back.ramp * (level - low), 0.0f, 1.0f), offset);
            ahead.add(clamp(front.ramp * (level - high), 0.0f, 1.0f), offset);
        }
    Sums first = {}, second = {};
    first.add(back.weight[cell.label] / (grid.cell * grid.cell), behind);
    first.add(back.prior, Colour{});
    second.add(front.weight[cell.label] / (grid.cell * grid.cell), ahead);
    second.add(front.prior, step);
    sums[2 * at] = first, sums[2 * at + 1] = second;
}

// A thread for each cell. `lines` gets the weights of r, g and b, and the constant.
extern "C" __global__ void solve(const Guide* guide, const Tuning* tuning, const Grid* shape, const Sums* sums,
                                 float4* lines) {
    const int rows = shape->rows(), columns = shape->columns(), index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= rows * columns) return;
    const i64 frame = (i64)blockIdx.y * rows * columns;
    const Guide cell = guide[frame + index];
    if (!cell.is_sampled()) return;
    const Side &back = tuning->backdrop, &front = tuning->person;
    const int y = index / columns, x = index % columns;
    Sums behind = {}, ahead = {};
    for (int row = max(0, y - 1); row < min(rows, y + 2); ++row)
        for (int column = max(0, x - 1); column < min(columns, x + 2); ++column) {
            const i64 at = frame + row * columns + column;
            if (!guide[at].is_sampled()) continue;
            behind.add((row == y ? 1 : back.reach) * (column == x ? 1 : back.reach), sums[2 * at]);
            ahead.add((row == y ? 1 : front.reach) * (column == x ? 1 : front.reach), sums[2 * at + 1]);
        }
    const Colour backdrop = cell.backdrop();
    const Symmetric scatter = behind.covariance(), texture = ahead.covariance();
    const Symmetric unseen = expected(tuning->fit, backdrop + ahead.mean(), backdrop, cell.roughness());
    const Colour w = separator(unseen.plus(1, texture).plus(tuning->backdrop_spread, scatter), ahead.mean() - behind.mean());
    const float shadow = tuning->shadow * fabsf(w.dot(backdrop)) * fmaxf(0, cell.roughness() - tuning->smooth_enough);
    const float low = fminf(back.stretch * spread(scatter, w) + back.margin + shadow, 0.5f);
    const float high = 1 - fminf(front.stretch * spread(texture, w) + front.margin, 0.4f), k = 1 / (high - low);
    const float constant = tuning->bias[cell.label] - (low + w.dot(backdrop + behind.mean())) * k;
    lines[frame + index] = make_float4(w.r * k, w.g * k, w.b * k, constant);
}

__device__ float applied(float4 line, Colour colour) { return line.w + colour.dot({line.x, line.y, line.z}); }

__device__ float raw_alpha(const Guide* guide, const float4* lines, Grid grid, float overshoot, int y, int x, Colour colour) {
    const int shift = __ffs(grid.cell) - 1, row = y >> shift, column = x >> shift, columns = grid.columns();
    const int label = guide[row * columns + column].label;
    if (label < OUTER) return -overshoot;
    if (label > INNER) return 1 + overshoot;
    const float down = (y + 0.5f) / grid.cell - row - 0.5f, across = (x + 0.5f) / grid.cell - column - 0.5f;
    const int other_row = clamp(row + (down > 0 ? 1 : -1), 0, grid.rows() - 1);
    const int other_column = clamp(column + (across > 0 ? 1 : -1), 0, columns - 1);
    float here = applied(lines[row * columns + column], colour), there = applied(lines[other_row * columns + column], colour);
    here += fabsf(across) * (applied(lines[row * columns + other_column], colour) - here);
    there += fabsf(across) * (applied(lines[other_row * columns + other_column], colour) - there);
    return clamp(here + fabsf(down) * (there - here), -overshoot, 1 + overshoot);
}

// A thread for four pixels of a row of the picture, which lie in one cell. `out` comes zeroed.
extern "C" __global__ void alpha(const u8* frames, const Guide* guide, const Tuning* tuning, const Grid* shape,
                                 const float4* lines, u8* out) {
    const Grid grid = *shape;
    const int per_row = (grid.width + 3) / 4, index = blockIdx.x * blockDim.x + threadIdx.x;
    const int y = index / per_row, x = index % per_row * 4;
    if (y >= grid.height) return;
    const i64 frame = (i64)blockIdx.y * grid.rows() * grid.columns();
    const int label = guide[frame + y / grid.cell * grid.columns() + x / grid.cell].label;
    if (label < OUTER) return;
    u32 four = 0xffffffffu;
    if (label <= INNER) {
        const float middle = 1 / (1 + 2 * tuning->smoothing), side = tuning->smoothing * middle;
        float4 column_sums[6];  // of alpha, luma, their product and luma squared
        float lumas[6];
#pragma unroll
        for (int i = 0; i < 6; ++i) {
            float4 sum = make_float4(0, 0, 0, 0);
            for (int j = -1; j <= 1; ++j) {
                const int row = clamp(y + j, 0, grid.height - 1), column = clamp(x + i - 1, 0, grid.width - 1);
                const Colour colour = pixel(frames, grid, row, column);
                const float level = raw_alpha(guide + frame, lines + frame, grid, tuning->overshoot, row, column, colour);
                const float luma = luma_of(colour.r, colour.g, colour.b), k = j ? side : middle;
                sum = make_float4(sum.x + k * level, sum.y + k * luma, sum.z + k * level * luma, sum.w + k * luma * luma);
                if (j == 0) lumas[i] = luma;
            }
            column_sums[i] = sum;
        }
        four = 0;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            const float4 a = column_sums[i], b = column_sums[i + 1], c = column_sums[i + 2];
            const float mean = (a.x + c.x) * side + b.x * middle, luma = (a.y + c.y) * side + b.y * middle;
            const float together = (a.z + c.z) * side + b.z * middle - mean * luma;
            const float variance = (a.w + c.w) * side + b.w * middle - luma * luma;
            four |= (u32)to_byte(255 * (mean + together / (variance + tuning->luma_noise) * (lumas[i + 1] - luma))) << 8 * i;
        }
    }
    u8* target = out + blockIdx.y * grid.plane() + (i64)(grid.top + y) * grid.frame_width + grid.left + x;
    store_four(target, min(4, grid.width - x), four);
}
