// Any text as a description file: it loads and its ops can be drawn, or it is refused in one line.
#include "core/base/error.h"
#include "core/base/file.h"
#include "core/spec/parser.h"
#include "engine/generate/prepare.h"
#include "tests/readers/harness.h"

namespace ulpfuzz {
namespace {

// The shipped prelude and dialect with no ops, which load quickly enough for each input to have its own.
const std::filesystem::path& bare_configs() {
  static const ScratchFolder folder;
  static const bool is_filled = [] {
    for (const char* name : {"prelude.ulp", "derivatives.ulp", "dialects"})
      create_symlink(shipped_configs() / name, folder.path() / name);
    create_directories(folder.path() / "ops");
    return create_directories(folder.path() / "bindings" / "torch");
  }();
  must(is_filled, "the configs can be made");
  return folder.path();
}

void load_and_draw(const std::string& text) {
  parse_descriptions(text, "input");
  Catalog catalog(bare_configs(), "torch");
  catalog.add_text(text, "input");
  const Generator generator{catalog, 16};
  Random random(1);
  for (const Binding& binding : catalog.bindings()) {
    if (std::optional<Case> drawn = generator.fresh(*binding.op, Length::kShort, random))
      prepare(std::move(*drawn), binding, catalog);
  }
}

}  // namespace
}  // namespace ulpfuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ulpfuzz;
  try {
    load_and_draw(text_of(data, size));
  } catch (const UserError& error) {
    must(is_one_line(error.what()), "a refusal is one line");
  }
  return 0;
}
