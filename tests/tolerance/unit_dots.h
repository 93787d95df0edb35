// Runs and judges one dot product as a GPU's tensor cores take it.
#pragma once

#include "oracles/reference/along_axes.h"
#include "tolerance/arithmetic.h"
#include "tolerance/element.h"

namespace ulpfuzz {

struct UnitDot {
  std::vector<double> a;
  std::vector<double> b;
  float start = 0;
};

// Where terms cancel, the bound may be wider than the value, and the outcome is then undecided.
inline bool is_inside(const ElementOutcome& outcome) { return outcome.error <= outcome.allowed.tight; }

// The unit for factors of one dtype, where float32 stands for TF32. Its results are float32, whose own
// rounding hides least of a sum's error.
class UnitUnderTest {
 public:
  UnitUnderTest(int capability, DType dtype)
      : profile_(profile_with({"tensor-cores", "compute-capability-" + std::to_string(capability)})),
        dtype_(dtype) {
    profile_.rounds_to_tf32 = dtype == DType::kFloat32;
  }

  [[nodiscard]] const TensorCore& unit() const { return *tensor_core_for(precision()); }
  [[nodiscard]] const Format& format() const { return factor_format(precision(), 0); }

  [[nodiscard]] float run(const UnitDot& dot) const {
    const auto least = static_cast<double>(format().min_normal);
    return unit_dot(unit(), dot.a, dot.b, {least, least}, dot.start);
  }

  [[nodiscard]] ElementOutcome fit(const UnitDot& dot, Extended observed) const {
    ProductSum<Extended> sum(precision());
    if (dot.start != 0) sum.take(exactly<Extended>({dot.start}));
    for (std::size_t i = 0; i < dot.a.size(); ++i)
      sum.take(dot_term(exactly<Extended>({dot.a[i]}), exactly<Extended>({dot.b[i]}), precision()));
    return judge_element({observed}, sum.result(), DType::kFloat32, profile_);
  }

 private:
  [[nodiscard]] StepArithmetic precision() const {
    StepArithmetic made{profile_, format_of(DType::kFloat32)};
    if (dtype_ != DType::kFloat32) made.factors = std::array{dtype_, dtype_};
    return made;
  }

  Profile profile_;
  DType dtype_;
};

}  // namespace ulpfuzz
