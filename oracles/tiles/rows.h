// Reads a tile as a matrix: some of its axes number the rows, and the others run along them.
#pragma once

#include <functional>

#include "oracles/tiles/tile.h"

namespace ulpfuzz::tiles {

// Returns the view of only `axes`, in that order, with an offset of zero.
View along(const View& view, const std::vector<std::int64_t>& axes);
// Returns the positions of `count` elements of a view, from the row-major position `first`.
std::vector<std::int64_t> positions_in(const View& view, std::int64_t first, std::int64_t count);

// Copies from[row + column] to a row-major matrix.
void gather(const double* from, const std::vector<std::int64_t>& rows,
            const std::vector<std::int64_t>& columns, double* to);

// Calls `visit` for the runs of each line of elements along `axes`. The lines are numbered in
// the row-major order of the other axes, and the runs of each come in order.
void for_each_line(
    const Tile& tile, const std::vector<std::int64_t>& axes,
    const std::function<void(std::int64_t row, std::int64_t first, Run run, int count)>& visit);

}  // namespace ulpfuzz::tiles
