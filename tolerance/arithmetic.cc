#include "tolerance/arithmetic.h"

#include <charconv>

namespace ulpfuzz {

Profile profile_with(const std::vector<std::string>& words) {
  const auto has = [&](const std::string& word) {
    return std::find(words.begin(), words.end(), word) != words.end();
  };
  std::uint32_t saturating = 0;
  std::optional<DType> inference_precision;
  for (const DType dtype : all_dtypes()) {
    if (has("infers-in-" + std::string(name_of(dtype)))) inference_precision = dtype;
    if (has("saturates-" + std::string(name_of(dtype)))) saturating |= 1U << static_cast<unsigned>(dtype);
  }
  constexpr std::string_view kCapability = "compute-capability-";
  int capability = 0;
  for (const std::string& word : words) {
    if (word.starts_with(kCapability))
      std::from_chars(word.data() + kCapability.size(), word.data() + word.size(), capability);
  }
  return {.inference_precision = inference_precision,
          .narrows_integers = has("narrows-integers"),
          .rounds_to_tf32 = has("tf32"),
          .convolves_in_tf32 = has("tf32-convolutions"),
          .attends_in_3xtf32 = has("3xtf32-attention"),
          .accumulates_products_in_float16 = has("float16-accumulators"),
          .has_tensor_cores = has("tensor-cores"),
          .compute_capability = capability,
          .reduces_in_float16 = has("float16-reductions"),
          .reduces_in_bfloat16 = has("bfloat16-reductions"),
          .flushes_bfloat16_factors = has("flushes-bfloat16-factors"),
          .has_fast_convolutions = has("fast-convolutions"),
          .adds_atomically = has("atomics"),
          .uses_cuda_math = has("cuda-math"),
          .saturating_casts = saturating,
          .float32 = {has("flushes-float32-inputs"), has("flushes-float32-results")},
          .float64 = {has("flushes-float64-inputs"), has("flushes-float64-results")}};
}

}  // namespace ulpfuzz
