#include "engine/report/markup.h"

#include <fmt/format.h>

#include "engine/call/error.h"

namespace ulpfuzz {
namespace {

std::string fence_for(std::string_view text, std::size_t shortest) {
  std::string fence(shortest, '`');
  while (text.find(fence) != std::string_view::npos) fence += '`';
  return fence;
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string safe;
  for (std::size_t end = 0; end != std::string_view::npos;
       text.remove_prefix(std::min(end + 1, text.size()))) {
    end = text.find('\n');
    for (const char letter : one_line(text.substr(0, end), text.size())) {
      const bool is_markup = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
      safe += is_markup ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
    }
    if (end != std::string_view::npos) safe += '\n';
  }
  return safe;
}

std::string code_block(std::string_view text, std::string_view language) {
  return fmt::format("{0}{1}\n{2}{3}{0}\n", fence_for(text, 3), language, text,
                     text.ends_with('\n') ? "" : "\n");
}

std::string code_span(std::string_view text) {
  const std::string line = one_line(text, 600);
  const std::string fence = fence_for(line, 1);
  return fmt::format("{0}{1}{2}{1}{0}", fence, fence.size() > 1 ? " " : "", line);
}

}  // namespace ulpfuzz
