#include <fmt/format.h>

#include <cmath>
#include <pugixml.hpp>
#include <sstream>

#include "core/base/error.h"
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

// People with any kind of colour vision can tell these colours apart.
constexpr std::string_view kPassing = "#4477aa";
constexpr std::string_view kSuspect = "#ddaa33";
constexpr std::string_view kFailing = "#bb2233";

Outcome worst_outcome(const Cell& cell) { return cell.range ? cell.range->worst.outcome : Outcome::kPass; }
std::string_view colour_of(Outcome outcome) {
  return outcome == Outcome::kFail ? kFailing : (outcome == Outcome::kSuspect ? kSuspect : kPassing);
}

double height_of(double ulps) {
  return std::clamp((std::log2(ulps) - kLowestPower) / (kHighestPower - kLowestPower), 0.005, 1.0);
}

std::string escaped(std::string_view words) {
  pugi::xml_document xml;
  xml.append_child(pugi::node_pcdata).set_value(one_line(words).c_str());
  std::ostringstream text;
  xml.print(text, "", pugi::format_raw);
  return text.str();
}

std::string svg_text(double x, double y, std::string_view anchor, std::string_view words,
                     std::string_view colour = "#222") {
  return fmt::format("<text x='{:.0f}' y='{:.0f}' text-anchor='{}' fill='{}'>{}</text>\n", x, y, anchor,
                     colour, escaped(words));
}

std::string svg_box(double x, double y, double width, double height, std::string_view colour,
                    double opacity = 1) {
  return fmt::format(
      "<rect x='{:.1f}' y='{:.1f}' width='{:.2f}' height='{:.1f}' fill='{}' opacity='{:.2f}'/>\n", x, y,
      width, height, colour, opacity);
}

// Names the value that lies `share` of the way through a dtype's values, in order.
std::string label_at(DType dtype, double share) {
  const auto last = static_cast<Extended>(last_place(dtype));
  const Extended value =
      value_at_place(dtype, static_cast<std::uint64_t>(std::min(share * (last + 1), last)));
  return std::isnan(value) ? "NaN" : fmt::format("{:.3g}", static_cast<double>(value));
}

// `from` and `to` are shares of the way through the dtype's values.
std::string input_axis(DType dtype, double from, double to) {
  constexpr int kTicks = 8;
  std::string svg;
  for (int tick = 0; tick <= kTicks; ++tick) {
    const double x = kLeft + static_cast<double>(kWidth) * tick / kTicks;
    svg += svg_box(x, kTop, 1, kHeight + 4, "#000", 0.15) +
           svg_text(x, kTop + kHeight + 18, "middle", label_at(dtype, from + (to - from) * tick / kTicks));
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
    svg += svg_box(kLeft - 4, y, kWidth + 4, 1, "#000", 0.15) +
           svg_text(kLeft - 8, y + 4, "end", fmt::format("{}", 1 << power));
  }
  const std::int64_t columns = std::min<std::int64_t>(count, kWidth);
  const double width = static_cast<double>(kWidth) / static_cast<double>(columns);
  for (std::int64_t column = 0; column < columns; ++column) {
    double ulps = -1;
    Outcome outcome = Outcome::kPass;
    for (auto i = first + count * column / columns; i < first + count * (column + 1) / columns; ++i) {
      ulps = std::max(ulps, cells[i].ulps);
      outcome = std::max(outcome, worst_outcome(cells[i]));
    }
    if (ulps < 0) continue;
    const double height = kHeight * height_of(ulps);
    svg += svg_box(kLeft + width * static_cast<double>(column), kTop + kHeight - height, width, height,
                   colour_of(outcome));
  }
  return svg;
}

std::string summary_tiles(const ErrorMap& map) {
  constexpr int kSide = ErrorMap::kSide;
  constexpr double kTileWidth = static_cast<double>(kWidth) / kSide;
  constexpr double kTileHeight = static_cast<double>(kHeight) / kSide;
  std::string svg = input_axis(map.axis_dtype(), 0, 1);
  for (int tick = 0; tick <= 8; ++tick)
    svg += svg_text(kLeft - 8, kTop + kHeight * (1 - tick / 8.0) + 4, "end",
                    label_at(map.axis_dtype(), tick / 8.0));
  for (int row = 0; row < kSide; ++row) {
    for (int column = 0; column < kSide; ++column) {
      const Cell& cell = map.cells()[row * kSide + column];
      if (cell.ulps < 0) continue;
      svg +=
          svg_box(kLeft + kTileWidth * column, kTop + kTileHeight * (kSide - 1 - row), kTileWidth,
                  kTileHeight, colour_of(worst_outcome(cell)), 0.25 + 0.75 * std::sqrt(height_of(cell.ulps)));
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
      svg_box(0, 0, 1024, 490, "#fff"));
  svg += svg_text(kLeft, 22, "start",
                  fmt::format("{} in {}, {} {} on {}", subject.model().binding().api,
                              name_of(subject.dtype()), target.library, target.version, target.device));
  svg += svg_text(kLeft, kTop - 10, "start",
                  axes.size() == 1 ? "Worst error, in ULPs" : axes[1] + " (darker errs more)");
  svg += svg_text(kLeft + kWidth - 110, 22, "end", "passes", kPassing) +
         svg_text(kLeft + kWidth - 45, 22, "end", "suspect", kSuspect) +
         svg_text(kLeft + kWidth, 22, "end", "fails", kFailing);
  svg += axes.size() == 1 ? bars(result.map) : summary_tiles(result.map);
  return svg +
         svg_text(kLeft + kWidth / 2.0, kTop + kHeight + 40, "middle",
                  axes[0] + ", with equal room for each float") +
         "</svg>\n";
}

}  // namespace ulpfuzz
