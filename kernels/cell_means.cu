// The mean colour of each cell of a grid. A thread sums one cell, so a warp reads a run of each row.
#include "four.cuh"

extern "C" __global__ void cell_means(const u8* frames, u8* means, int frame_height, int frame_width, int top, int left,
                                      int height, int width, int cell) {
    const int rows = (height + cell - 1) / cell, columns = (width + cell - 1) / cell;
    const int index = blockIdx.x * blockDim.x + threadIdx.x, y = index / columns * cell, x = index % columns * cell;
    if (index >= rows * columns) return;
    const int tall = min(cell, height - y), wide = min(cell, width - x);
    const i64 t = blockIdx.y;
    for (int c = 0; c < 3; ++c) {
        const u8* pixels = frames + ((3 * t + c) * frame_height + top + y) * frame_width + left + x;
        u32 sum = 0;
        for (int row = 0; row < tall; ++row, pixels += frame_width)
            for (int across = 0; across < wide; across += 4) {
                const u32 four = load_four(pixels + across, min(4, wide - across));
                sum += ((four & 0x00ff00ff) + (four >> 8 & 0x00ff00ff)) * 0x00010001 >> 16;
            }
        means[(t * rows * columns + index) * 3 + c] = (sum + tall * wide / 2) / (tall * wide);
    }
}
