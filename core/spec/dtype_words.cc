#include "core/spec/dtype_words.h"

#include <fmt/format.h>

#include <map>

#include "core/base/error.h"

namespace ulpfuzz {

DType dtype_typed(std::string_view text) {
  // Libraries disagree on the width of "float" and "int", so those are refused.
  static const std::map<std::string, std::string> short_names = {
      {"half", "float16"}, {"fp16", "float16"},   {"f16", "float16"},      {"bf16", "bfloat16"},
      {"fp32", "float32"}, {"f32", "float32"},    {"single", "float32"},   {"fp64", "float64"},
      {"f64", "float64"},  {"double", "float64"}, {"cfloat", "complex64"}, {"cdouble", "complex128"},
      {"long", "int64"}};
  std::string word = trimmed_lower(text.substr(text.rfind('.') + 1));
  if (const auto found = short_names.find(word); found != short_names.end()) word = found->second;
  if (const std::optional<DType> dtype = dtype_named(word)) return *dtype;
  std::vector<std::string> names;
  names.reserve(all_dtypes().size());
  for (const DType dtype : all_dtypes()) names.emplace_back(name_of(dtype));
  throw UserError(fmt::format("'{}' is unknown; {}", one_line(text, 40), suggestion(word, names)));
}

}  // namespace ulpfuzz
