#include "engine/trials/trial_inputs.h"

#include <fmt/format.h>

#include <numbers>

#include "core/cases/layout.h"
#include "core/cases/random.h"
#include "core/program/elements.h"
#include "engine/generate/fill.h"

namespace ulpfuzz::trials {
namespace {

struct ValuesRow {
  std::string_view text;
  // The standard deviation of a normal draw.
  double scale = 1;
};

// Row i describes the Values whose number is i. Small values show an epsilon, large ones a clamp or a tail,
// huge ones overflow an exponential, and an offset cancels in a variance.
constexpr auto kValuesRows = std::to_array<ValuesRow>({{"the problem's own values"},
                                                       {"normal values"},
                                                       {"values of about 0.001", 0.001},
                                                       {"values of about 5", 5},
                                                       {"values of about 100", 100},
                                                       {"values far from zero that vary by about 1"},
                                                       {"negative values", 2},
                                                       {"multiples of 0.5", 2},
                                                       {"rows of unequal sizes, with outliers"},
                                                       {"rows and indices that are nearly alike"},
                                                       {"quantized values from their whole range"},
                                                       {"values with rows of zeros"},
                                                       {"values with a few NaNs"},
                                                       {"values with a few infinities"}});

// Enough special values are planted for one to lie outside any mask.
constexpr int kPlantedCount = 8;
// A block of a quantizer is seldom longer than this.
constexpr std::int64_t kZeroRun = 128;
// A value that varies by 1 keeps a few of its digits beside these.
constexpr double kOffset = 1000;
constexpr double kNarrowOffset = 16;

using Numbers = std::vector<double>;

std::int64_t row_length(const Shape& shape) {
  return shape.empty() ? 1 : std::max<std::int64_t>(shape.back(), 1);
}

void shape_values(Numbers& numbers, Values values, std::int64_t row, bool is_chosen, Random& random) {
  double row_scale = 1;
  for (std::int64_t i = 0; i < std::ssize(numbers); ++i) {
    double& x = numbers[i] *= kValuesRows[static_cast<std::size_t>(values)].scale;
    if (i % row == 0) row_scale = std::exp2(random.uniform(-5, 3));
    if (values == Values::kNegative && is_chosen) x = -std::fabs(x);
    if (values == Values::kAlike && is_chosen && i >= row) x = numbers[i % row] + x / 16;
    if (values == Values::kCoarse) x = std::rint(2 * x) / 2;
    if (values == Values::kUneven) x *= row_scale * (random.chance(0.01) ? 20 : 1);
    if (values == Values::kZeroRows && is_chosen &&
        (i / row % 4 == 1 || (i / row % 4 == 2 && i % row < kZeroRun)))
      x = 0;
  }
}

// A value outside the range is drawn again inside it, evenly or, for a scale, by its logarithm.
void hold_to(Numbers& numbers, const NamedRange& range, DType dtype, Random& random) {
  const double low = std::max(range.low, static_cast<double>(format_of(dtype).lowest));
  const double high = std::min(range.high, static_cast<double>(format_of(dtype).max));
  const auto is_inside = [&](double x) {
    const Extended held = convert(dtype, {x}).re;
    return held >= range.low && held <= range.high;
  };
  const double nearest = std::clamp(0.0, low, high);
  // An open end must not make every value huge.
  const double reach = 16 * std::max(std::fabs(nearest), 16.0);
  const double from = std::max(low, nearest - reach);
  const double to = std::min(high, nearest + reach);
  for (double& x : numbers) {
    for (int tries = 0; !is_inside(x) && tries < 16; ++tries)
      x = from > 0 && random.chance(0.5) ? from * std::pow(to / from, random.unit())
                                         : random.uniform(from, to);
  }
}

Numbers float_values(const DrawnForm& form, std::int64_t count, Values values, bool is_chosen,
                     Random& random) {
  Numbers numbers(count);
  for (double& x : numbers)
    x = std::sqrt(-2 * std::log(1 - random.unit())) * std::cos(std::numbers::pi * random.unit());
  const Format& format = format_of(form.dtype);
  if (format.signs == Signs::kPositive) {
    for (double& x : numbers) x = std::exp2(std::rint(2 * x));
  } else {
    shape_values(numbers, values, row_length(form.shape), is_chosen, random);
  }
  if (values == Values::kOffset && is_chosen && !is_quantized(form.dtype)) {
    for (double& x : numbers) x += is_narrow(form.dtype) ? kNarrowOffset : kOffset;
  }
  for (std::int64_t i = 0; i < count && values == Values::kEveryCode && is_quantized(form.dtype); ++i) {
    const auto code = static_cast<std::byte>(random.next());
    const Number value = load(form.dtype, &code);
    if (is_finite(value)) numbers[i] = static_cast<double>(value.re);
  }
  for (int i = 0; i < kPlantedCount && is_chosen && planted_in(values) != Planted::kNothing; ++i)
    numbers[random.next() % numbers.size()] = static_cast<double>(values == Values::kNan ? kNan : kInfinity);
  const auto most = static_cast<double>(format.max);
  for (double& x : numbers) x = std::isfinite(x) ? std::clamp(x, -most, most) : x;
  return numbers;
}

// A byte may hold packed codes, and so takes every value. Large ones of one sign overflow a narrow
// accumulator.
Numbers whole_values(DType dtype, std::int64_t count, Values values, Random& random) {
  const Format& format = format_of(dtype);
  const auto high = static_cast<std::int64_t>(std::min(format.max, 255.0L));
  const auto low =
      values == Values::kAlike ? high / 2 : static_cast<std::int64_t>(std::max(format.lowest, -128.0L));
  Numbers numbers(count);
  for (double& x : numbers) x = static_cast<double>(random.between(low, high));
  return numbers;
}

// Returns `count` different numbers under `bound`, in a random order.
Numbers distinct_values(std::int64_t count, std::int64_t bound, Random& random) {
  std::map<std::int64_t, std::int64_t> moved;
  const auto at = [&](std::int64_t i) -> std::int64_t& { return moved.try_emplace(i, i).first->second; };
  Numbers numbers(count);
  for (std::int64_t i = 0; i < count; ++i) {
    std::swap(at(i), at(random.between(i, bound - 1)));
    numbers[i] = static_cast<double>(at(i));
  }
  return numbers;
}

// Each row starts at 0 and ends at the total.
std::optional<Numbers> cumulative_values(const Shape& shape, std::int64_t total, bool has_empties,
                                         Random& random) {
  const std::int64_t row = row_length(shape);
  if (row < 2 || row - 1 > total) return std::nullopt;
  Numbers numbers;
  while (std::ssize(numbers) < element_count(shape)) {
    Numbers cuts = distinct_values(row - 2, total - 1, random);
    std::ranges::sort(cuts);
    numbers.push_back(0);
    for (const double cut : cuts)
      numbers.push_back(has_empties && random.chance(0.4) ? numbers.back() : cut + 1);
    numbers.push_back(static_cast<double>(total));
  }
  return numbers;
}

std::optional<Numbers> index_values(const KernelArgument& tensor, const Shape& shape, std::int64_t bound,
                                    Values values, Random& random) {
  const std::int64_t count = element_count(shape);
  const std::int64_t least = tensor.pattern == Pattern::kNonzero ? 1 : 0;
  const bool is_skewed = values == Values::kAlike || values == Values::kZeroRows;
  if (tensor.pattern == Pattern::kCumulative || tensor.pattern == Pattern::kRising)
    return cumulative_values(shape, bound, is_skewed && tensor.pattern == Pattern::kCumulative, random);
  if (bound <= least || (tensor.pattern == Pattern::kUnique && count > bound)) return std::nullopt;
  Numbers numbers(count);
  // The ends of the range are where an index goes wrong.
  for (double& x : numbers)
    x = static_cast<double>(random.chance(0.125) ? random.one_of({least, bound - 1})
                                                 : random.between(least, bound - 1));
  for (double& x : numbers) x = is_skewed && random.chance(0.75) ? numbers.front() : x;
  if (tensor.pattern == Pattern::kUnique) numbers = distinct_values(count, bound, random);
  const std::int64_t row = row_length(shape);
  for (std::int64_t i = 0; i < count && tensor.pattern == Pattern::kSorted; i += row)
    std::ranges::sort(std::span(numbers).subspan(i, row));
  // The first index is real, so that a mean has a term.
  for (std::int64_t i = 1; i < count && tensor.sentinel; ++i) {
    if (random.chance(0.25)) numbers[i] = *tensor.sentinel;
  }
  return numbers;
}

// Every row keeps an element. A mask of floats is added to scores, and any other is true where it keeps.
Numbers mask_values(const KernelArgument& tensor, const DrawnForm& form, Random& random) {
  const std::int64_t row = row_length(form.shape);
  const bool is_added = is_inexact(form.dtype);
  const double hidden = tensor.sentinel.value_or(is_added ? -static_cast<double>(kInfinity) : 0);
  Numbers numbers(element_count(form.shape));
  std::int64_t last = 0;
  for (std::int64_t i = 0; i < std::ssize(numbers); ++i) {
    if (i % row == 0) last = random.between(0, row - 1);
    if (tensor.pattern == Pattern::kCausal) last = i / row % form.shape[form.shape.size() - 2];
    const bool keeps =
        tensor.pattern == Pattern::kMask ? i % row == last || random.chance(0.5) : i % row <= last;
    numbers[i] = !keeps ? hidden : is_added ? 0 : 1;
  }
  return numbers;
}

class InputMaker {
 public:
  InputMaker(const Subject& subject, const Trial& trial)
      : subject_(subject), trial_(trial), random_(trial.seed) {}

  std::optional<Program> run() {
    std::vector<std::pair<KernelArgument, DrawnForm>> tensors;
    for (const KernelArgument& each :
         subject_.arguments ? subject_.arguments->arguments : std::vector<KernelArgument>{}) {
      if (each.is_tensor)
        tensors.push_back(
            {each, {each.dtype ? *each.dtype : trial_.dtype.value(), shape_at(each, trial_.scale.sizes)}});
    }
    for (const DrawnForm& each :
         trial_.values == Values::kGiven ? std::vector<DrawnForm>{} : trial_.scale.draws)
      tensors.push_back({{.variable = fmt::format("draw{}", tensors.size())}, each});
    std::vector<const KernelArgument*> floats;
    for (const auto& [tensor, form] : tensors) {
      if (is_inexact(form.dtype) && !tensor.is_structured() && range_of(tensor, form.dtype) == nullptr)
        floats.push_back(&tensor);
    }
    // The first float is most often the data, and so the seeds that are even choose it.
    chosen_ = floats.empty() ? nullptr : floats[trial_.seed % 2 == 0 ? 0 : random_.next() % floats.size()];
    const auto has_codes = [](const auto& each) { return is_quantized(each.second.dtype); };
    if (trial_.values == Values::kEveryCode && std::ranges::none_of(tensors, has_codes)) return std::nullopt;
    Program program;
    for (const auto& [tensor, form] : tensors) {
      std::optional<Tensor> made = tensor_for(tensor, form);
      if (!made) return std::nullopt;
      using Form = LayoutChoice::Form;
      const Form layout = trial_.is_strided
                              ? random_.one_of({Form::kTransposed, Form::kStrided, Form::kOffset})
                              : Form::kContiguous;
      program.operands.push_back({tensor.variable, std::make_shared<const Tensor>(std::move(*made)),
                                  make_layout(form.shape, {layout, random_.between(0, 7)})});
    }
    return program;
  }

 private:
  [[nodiscard]] const NamedRange* range_of(const KernelArgument& tensor, DType dtype) const {
    const NamedRange* found = nullptr;
    for (const NamedRange& each : subject_.ranges) {
      if (each.name == tensor.name) return &each;
      if (!each.name && is_inexact(dtype)) found = &each;
    }
    return found;
  }

  std::optional<Tensor> tensor_for(const KernelArgument& tensor, const DrawnForm& form) {
    const std::int64_t whole = element_count(form.shape);
    if (whole == 0) return Tensor{form.dtype, form.shape};
    const bool is_plain = !tensor.bound && !tensor.is_structured();
    const std::int64_t count = is_plain && whole > kLargestUnrepeated ? kLongPeriod : whole;
    std::optional<Numbers> numbers;
    if (tensor.bound) {
      numbers =
          index_values(tensor, form.shape, tensor.bound->at(trial_.scale.sizes), trial_.values, random_);
    } else if (tensor.is_structured()) {
      numbers = mask_values(tensor, form, random_);
    } else {
      numbers = is_inexact(form.dtype) ? float_values(form, count, trial_.values, &tensor == chosen_, random_)
                                       : whole_values(form.dtype, count, trial_.values, random_);
      if (const NamedRange* range = range_of(tensor, form.dtype))
        hold_to(*numbers, *range, form.dtype, random_);
    }
    if (!numbers) return std::nullopt;
    Tensor made = zeroed(form.dtype, count == whole ? form.shape : Shape{count});
    store_values(form.dtype, std::span<const double>(*numbers), made.bytes.data());
    for (std::int64_t i = 0; i < count && kind_of(form.dtype) == Kind::kComplex; ++i)
      made.set(i, {(*numbers)[i], (*numbers)[(i + 1) % count]});
    return count == whole ? made : repeated(made, count, form.shape);
  }

  const Subject& subject_;
  const Trial& trial_;
  Random random_;
  // The one tensor that gets the zeros, the special values or the single sign.
  const KernelArgument* chosen_ = nullptr;
};

}  // namespace

std::optional<Program> inputs_of(const Subject& subject, const Trial& trial) {
  return InputMaker(subject, trial).run();
}

std::string_view text_of(Values values) { return kValuesRows[static_cast<std::size_t>(values)].text; }

Planted planted_in(Values values) {
  if (values == Values::kNan) return Planted::kNan;
  return values == Values::kInfinite ? Planted::kInfinity : Planted::kNothing;
}

bool is_extreme(Values values) {
  using enum Values;
  return values == kHuge || values == kOffset || values == kEveryCode ||
         planted_in(values) != Planted::kNothing;
}

bool suits_gradients(Values values) {
  return values < Values::kCoarse || values == Values::kUneven || values == Values::kAlike;
}

}  // namespace ulpfuzz::trials
