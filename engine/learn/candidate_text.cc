// Writes a candidate in the description language.
#include <fmt/format.h>

#include <map>

#include "engine/learn/candidate.h"

namespace ulpfuzz {
namespace {

class CandidateText {
 public:
  explicit CandidateText(const Candidate& candidate) : candidate_(candidate) {}

  std::string write(const std::string& name, const Dialect& dialect) {
    std::string call = fmt::format("{}({})", candidate_.api, passed(candidate_.arguments));
    if (!candidate_.applied.empty()) {
      call += fmt::format("({})", passed(candidate_.applied));
      lines_ += "  arg  seed: 0\n";
    }
    if (!written_.empty()) call += fmt::format(" writing {}", fmt::join(written_, ", "));
    return fmt::format("op {0} {{\n{1}{2}  out  y: {3}{4}\n}}\nlibrary {5} {{ {0}: {6} }}\n", name, draws(),
                       lines_, candidate_.is_arbitrary ? "arbitrary" : "unknown",
                       candidate_.returns_tuple ? "[0]" : "", dialect.library, call);
  }

 private:
  [[nodiscard]] std::string draws() const {
    std::vector<std::string_view> dtypes;
    for (const DType dtype : candidate_.dtypes) dtypes.push_back(name_of(dtype));
    std::string text = uses_dtype_ ? fmt::format("  draw t: dtype({})\n", fmt::join(dtypes, ", ")) : "";
    if (candidate_.batch_rank > 0)
      text += fmt::format("  draw batch: shape(rank = ..{}, size = 1..64)\n", candidate_.batch_rank);
    for (const auto& [variable, number] : size_numbers_) {
      const Range sizes = candidate_.variables[variable].sizes.value_or(Range{});
      text += fmt::format("  draw n{}: size({}..{})\n", number, sizes.low, sizes.high);
    }
    return text;
  }

  std::string passed(const std::vector<CandidateArgument>& arguments) {
    std::vector<std::string> parts;
    for (const CandidateArgument& each : arguments) {
      std::string name = "device";
      if (!each.term.constant.is<TargetDevice>()) {
        // The numeric suffix avoids clashes with the names of the language and of reproducers.
        name = fmt::format("{}{}", each.keyword.empty() ? "x" : each.keyword + "_", ++count_);
        is_written_ = false;
        lines_ += fmt::format("  arg  {}: {}\n", name, argument_text(each));
        if (is_written_) written_.push_back(name);
      }
      parts.push_back(each.keyword.empty() ? name : fmt::format("{}={}", each.keyword, name));
    }
    return fmt::format("{}", fmt::join(parts, ", "));
  }

  std::string term_text(const Term& term) {
    if (term.variable < 0) return value_text(term.constant);
    const Variable& variable = candidate_.variables[term.variable];
    if (!variable.sizes) {
      std::vector<std::string> options;
      for (const Value& option : variable.options) options.push_back(value_text(option));
      return options.size() == 1 ? options.front() : fmt::format("one_of({})", fmt::join(options, ", "));
    }
    const std::int64_t offset = term.constant.integer();
    const std::size_t number =
        size_numbers_.try_emplace(term.variable, size_numbers_.size() + 1).first->second;
    return fmt::format("{}n{}{}", term.factor == 1 ? "" : fmt::format("{} * ", term.factor), number,
                       offset == 0 ? "" : fmt::format(" {} {}", offset < 0 ? '-' : '+', std::abs(offset)));
  }

  std::string argument_text(const CandidateArgument& argument) {
    std::vector<std::string> parts;
    if (argument.items) {
      for (const CandidateArgument& item : *argument.items) parts.push_back(argument_text(item));
      return fmt::format("[{}]", fmt::join(parts, ", "));
    }
    uses_dtype_ =
        uses_dtype_ || argument.follows_dtype || (argument.tensor && argument.tensor->follows_dtype);
    if (!argument.tensor) return argument.follows_dtype ? "t" : term_text(argument.term);
    const CandidateTensor& tensor = *argument.tensor;
    is_written_ = is_written_ || tensor.is_written;
    if (tensor.has_batch && candidate_.batch_rank > 0) parts.emplace_back("*batch");
    for (const Term& size : tensor.shape) parts.push_back(term_text(size));
    return fmt::format("tensor({}, [{}]{})", tensor.follows_dtype ? "t" : name_of(tensor.dtype),
                       fmt::join(parts, ", "), values_text(tensor));
  }

  // A matrix that was square in the example may since have been given two independent sizes.
  [[nodiscard]] bool is_always_square(const CandidateTensor& tensor) const {
    if (tensor.shape.size() < 2) return false;
    const Term& rows = tensor.shape.rbegin()[1];
    const Term& columns = tensor.shape.back();
    return rows.variable == columns.variable && rows.factor == columns.factor &&
           rows.constant == columns.constant &&
           (rows.variable < 0 || candidate_.variables[rows.variable].sizes);
  }

  [[nodiscard]] std::string values_text(const CandidateTensor& tensor) const {
    if (tensor.values == CandidateTensor::Values::kDefinite && is_always_square(tensor))
      return ", moderate, conditioned, hermitian";
    if (tensor.values == CandidateTensor::Values::kAny || tensor.dtype == DType::kBool) return "";
    return fmt::format(", between({:.6g}, {:.6g})", tensor.low, tensor.high);
  }

  const Candidate& candidate_;
  std::string lines_;
  std::vector<std::string> written_;
  std::map<int, std::size_t> size_numbers_;
  int count_ = 0;
  bool uses_dtype_ = false;
  bool is_written_ = false;
};

}  // namespace

std::string description_of(const Candidate& candidate, const std::string& name, const Dialect& dialect) {
  return CandidateText(candidate).write(name, dialect);
}

}  // namespace ulpfuzz
