#include <fmt/format.h>

#include <cmath>

#include "engine/call/error.h"
#include "engine/report/markup.h"
#include "engine/report/sweep_report.h"

namespace ulpfuzz {
namespace {

using Cell = ErrorMap::Cell;

constexpr int kLeft = 80;
constexpr int kTop = 56;
constexpr int kWidth = 896;
constexpr int kHeight = 384;
// The scale of errors runs from 2^-2 to 2^26 ULP. Larger ones, and the wrong class, are at its top.
constexpr int kLowestPower = -2;
constexpr int kHighestPower = 26;

// Told apart with any colour vision.
constexpr std::string_view kPassing = "#4477aa";
constexpr std::string_view kSuspect = "#ddaa33";
constexpr std::string_view kFailing = "#bb2233";

Fit fit_of(const Cell& cell) { return cell.range ? cell.range->worst.fit : Fit::kPass; }
std::string_view colour_of(Fit fit) {
  return fit == Fit::kFail ? kFailing : (fit == Fit::kSuspect ? kSuspect : kPassing);
}

double height_of(double ulps) {
  return std::clamp((std::log2(ulps) - kLowestPower) / (kHighestPower - kLowestPower), 0.005, 1.0);
}

std::string text_at(double x, double y, std::string_view anchor, std::string_view words,
                    std::string_view colour = "#222") {
  return fmt::format("<text x='{:.0f}' y='{:.0f}' text-anchor='{}' fill='{}'>{}</text>\n", x, y, anchor,
                     colour, escaped(one_line(words)));
}

std::string box_at(double x, double y, double width, double height, std::string_view colour,
                   double opacity = 1) {
  return fmt::format(
      "<rect x='{:.1f}' y='{:.1f}' width='{:.2f}' height='{:.1f}' fill='{}' opacity='{:.2f}'/>\n", x, y,
      width, height, colour, opacity);
}

// The value that lies this far along all of a dtype's places.
std::string label_at(DType dtype, double share) {
  const auto last = static_cast<Wide>(last_place(dtype));
  const Wide value = value_at_place(dtype, static_cast<std::uint64_t>(std::min(share * (last + 1), last)));
  return std::isnan(value) ? "NaN" : fmt::format("{:.3g}", static_cast<double>(value));
}

// `from` and `to` are shares of all places.
std::string input_axis(DType dtype, double from, double to) {
  constexpr int kTicks = 8;
  std::string svg;
  for (int tick = 0; tick <= kTicks; ++tick) {
    const double x = kLeft + static_cast<double>(kWidth) * tick / kTicks;
    svg += box_at(x, kTop, 1, kHeight + 4, "#000", 0.15) +
           text_at(x, kTop + kHeight + 18, "middle", label_at(dtype, from + (to - from) * tick / kTicks));
  }
  return svg;
}

std::string bars(const ErrorMap& map) {
  const std::vector<Cell>& cells = map.cells();
  const auto was_tried = [](const Cell& cell) { return cell.ulps >= 0; };
  const auto first = std::find_if(cells.begin(), cells.end(), was_tried) - cells.begin();
  const auto count = cells.rend() - std::find_if(cells.rbegin(), cells.rend(), was_tried) - first;
  if (count <= 0) return "";
  const auto all = static_cast<double>(cells.size());
  std::string svg = input_axis(map.axis_dtype(), static_cast<double>(first) / all,
                               static_cast<double>(first + count) / all);
  for (int power = 0; power <= kHighestPower; power += 4) {
    const double y = kTop + kHeight * (1 - height_of(std::exp2(power)));
    svg += box_at(kLeft - 4, y, kWidth + 4, 1, "#000", 0.15) +
           text_at(kLeft - 8, y + 4, "end", fmt::format("{}", 1 << power));
  }
  const std::int64_t columns = std::min<std::int64_t>(count, kWidth);
  const double width = static_cast<double>(kWidth) / static_cast<double>(columns);
  for (std::int64_t column = 0; column < columns; ++column) {
    double ulps = -1;
    Fit fit = Fit::kPass;
    for (auto i = first + count * column / columns; i < first + count * (column + 1) / columns; ++i) {
      ulps = std::max(ulps, cells[i].ulps);
      fit = std::max(fit, fit_of(cells[i]));
    }
    if (ulps < 0) continue;
    const double height = kHeight * height_of(ulps);
    svg += box_at(kLeft + width * static_cast<double>(column), kTop + kHeight - height, width, height,
                  colour_of(fit));
  }
  return svg;
}

std::string tiles(const ErrorMap& map) {
  constexpr int kSide = ErrorMap::kSide;
  constexpr double kTileWidth = static_cast<double>(kWidth) / kSide;
  constexpr double kTileHeight = static_cast<double>(kHeight) / kSide;
  std::string svg = input_axis(map.axis_dtype(), 0, 1);
  for (int tick = 0; tick <= 8; ++tick)
    svg += text_at(kLeft - 8, kTop + kHeight * (1 - tick / 8.0) + 4, "end",
                   label_at(map.axis_dtype(), tick / 8.0));
  for (int row = 0; row < kSide; ++row) {
    for (int column = 0; column < kSide; ++column) {
      const Cell& cell = map.cells()[row * kSide + column];
      if (cell.ulps < 0) continue;
      svg += box_at(kLeft + kTileWidth * column, kTop + kTileHeight * (kSide - 1 - row), kTileWidth,
                    kTileHeight, colour_of(fit_of(cell)), 0.25 + 0.75 * std::sqrt(height_of(cell.ulps)));
    }
  }
  return svg;
}

}  // namespace

std::string sweep_plot(const Subject& subject, const SweepResult& result) {
  const std::vector<std::string> axes = axis_names(subject);
  const TargetInfo& target = result.target;
  std::string svg = fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='1024' height='490' font-family='sans-serif' "
      "font-size='13' "
      "shape-rendering='crispEdges'>\n{}",
      box_at(0, 0, 1024, 490, "#fff"));
  svg += text_at(kLeft, 22, "start",
                 fmt::format("{} in {}, {} {} on {}", subject.model().binding().api, name_of(subject.dtype()),
                             target.library, target.version, target.device));
  svg += text_at(kLeft, kTop - 10, "start",
                 axes.size() == 1 ? "Worst error, in ULPs" : axes[1] + " (darker errs more)");
  svg += text_at(kLeft + kWidth - 110, 22, "end", "passes", kPassing) +
         text_at(kLeft + kWidth - 45, 22, "end", "suspect", kSuspect) +
         text_at(kLeft + kWidth, 22, "end", "fails", kFailing);
  svg += axes.size() == 1 ? bars(result.map) : tiles(result.map);
  return svg +
         text_at(kLeft + kWidth / 2.0, kTop + kHeight + 40, "middle",
                 axes[0] + ", with equal room for each float") +
         "</svg>\n";
}

}  // namespace ulpfuzz
