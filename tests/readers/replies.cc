// Any text as a worker's greeting or replies: it is garbage, or gives whole tensors and words fit to show.
#include "backends/wire.h"
#include "core/program/text.h"
#include "tests/readers/harness.h"

namespace ulpfuzz {
namespace {

void check_observation(const Observation& observation) {
  must(is_one_line(ending_text(observation)), "an ending is one line");
  const auto* returned = std::get_if<Returned>(&observation);
  for (const Tensor& output : returned == nullptr ? std::vector<Tensor>{} : returned->outputs) {
    must(output.count() == element_count(output.shape), "an output fills its shape");
    must(contiguous_strides(output.shape).size() == output.shape.size(), "an output can be walked");
  }
}

}  // namespace
}  // namespace ulpfuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ulpfuzz;
  static const Arena arena(std::size_t{1} << 16U);
  const std::string line = text_of(data, size);
  const Greeting greeting = decode_greeting(line);
  must(is_one_line(greeting.version + greeting.error + greeting.hardware), "a greeting is one line");
  must(greeting.device_count >= 1, "there is a device");
  for (const Run& run : decode_replies(line, arena).value_or(Replies{}).runs)
    check_observation(run.observation);
  return 0;
}
