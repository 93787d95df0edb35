// The text of calls, both ways. Any bytes as a string or a number are written so that they read back, and any
// text as a saved case is refused, or gives a call that prints, goes on the wire, and is saved as it was
// read.
#include <cmath>
#include <cstring>

#include "backends/wire.h"
#include "core/base/error.h"
#include "core/program/text.h"
#include "engine/store/json_text.h"
#include "engine/store/saved_case.h"
#include "tests/readers/harness.h"

namespace ulpfuzz {
namespace {

void write_as_string(const std::string& text) {
  std::string literal = ulpfuzz::quoted(text);
  // Python takes a lone surrogate, and this JSON library does not.
  for (std::size_t at = 0; (at = literal.find("\\udc")) != std::string::npos;) literal[at + 2] = '0';
  must(is_one_line(literal) && OrderedJson::accept(literal), "a literal is one JSON string");
  const std::string clean = one_line(text, text.size());
  must(OrderedJson::parse(ulpfuzz::quoted(clean)) == clean, "sound text reads back");
}

void write_as_number(const std::string& text) {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16, DType::kFloat32, DType::kFloat64}) {
    if (text.size() < size_of(dtype)) continue;
    const Number value = load(dtype, reinterpret_cast<const std::byte*>(text.data()));
    const Number back = convert(dtype, {std::strtod(number_text(value, dtype).c_str(), nullptr)});
    must(identical(value, back), "a number reads back");
  }
}

void read_as_case(const std::string& text) {
  static const Catalog catalog(shipped_configs(), "torch");
  static Arena arena(WorkerRole{}.arena_bytes);
  TestCase test;
  try {
    test = parse_case(text, "input", catalog);
  } catch (const UserError& error) {
    return must(is_one_line(error.what()), "a refusal is one line");
  }
  must(is_one_line(call_text(test.program, "torch.")), "a call prints as one line");
  arena.clear();
  must(is_one_line(encode_call(test.program, arena.place(test.program), "torch.")),
       "a call is sent as one line");
  const std::string saved = case_json(test);
  must(case_json(parse_case(saved, "saved", catalog)) == saved, "a saved case reads back");
}

}  // namespace
}  // namespace ulpfuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ulpfuzz;
  const std::string text = text_of(data, size);
  write_as_string(text.substr(0, 64));
  write_as_number(text);
  read_as_case(text);
  return 0;
}
