#include "engine/generate/drawer.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/spec/interpreter.h"

namespace ulpfuzz {
namespace {

using Arguments = const Value::List&;
using Role = Choice::Role;

constexpr std::int64_t kHighestRank = 7;
constexpr std::size_t kUsualTensors = 3;

using DTypeList = SmallVector<DType, 16>;

// Returns a name such as "s[2]".
std::string indexed_name(std::string name, std::size_t index) {
  name += '[';
  name += fmt::format_int(index).c_str();
  name += ']';
  return name;
}

// A bare integer is the range of that one value.
Range range_in(const Value& value, Range otherwise) {
  if (value.is_none()) return otherwise;
  const Range range = value.is<std::int64_t>() ? Range{value.integer(), value.integer()} : value.as<Range>();
  if (range.low < -Range::kOpen || range.high > Range::kOpen)
    throw SpecError("a drawn integer stays within 2^40; narrow the range");
  return range;
}

void collect_dtypes(const Value& value, DTypeList& dtypes) {
  if (!value.is<Value::List>()) return dtypes.push_back(value.as<DType>());
  for (const Value& item : value.as<Value::List>()) collect_dtypes(item, dtypes);
}

// Floats are where most bugs are, and five integer types share most of their code.
double weight_of(DType dtype) {
  if (kind_of(dtype) == Kind::kReal) return 3;
  return kind_of(dtype) == Kind::kComplex ? 2 : 1;
}

class Drawer {
 public:
  Drawer(const Dialect& dialect, const std::vector<DType>& dtypes, const Swarm& swarm, Chooser& chooser)
      : context_{graph_, dialect, [this](Draw what, Arguments arguments) { return draw(what, arguments); }},
        dtypes_(dtypes),
        swarm_(swarm),
        chooser_(chooser) {}

  void follow(const Lead& lead, std::string suffix) {
    lead_ = &lead;
    suffix_ = std::move(suffix);
  }

  std::optional<Outline> run(const Op& op) {
    using Form = Statement::Form;
    outline_.step.op = &op;
    outline_.step.arguments.reserve(op.body.size());
    outline_.tensors.reserve(kUsualTensors);
    Frame frame(op.frame_size);
    for (const Statement& statement : op.body) {
      if (statement.form != Form::kParameter && statement.form != Form::kDraw && statement.form != Form::kArg)
        continue;
      variable_.assign(statement.name).append(suffix_);
      draws_in_line_ = 0;
      located(statement.where, [&] {
        frame[statement.slot] = evaluate(statement.value, frame, context_);
        if (graph_.size() != static_cast<int>(outline_.tensors.size())) {
          throw SpecError(
              "'draw' and 'arg' compute only with integers; do other arithmetic in 'let' or 'out'");
        }
      });
      if (!fits_) return std::nullopt;
      if (statement.form == Form::kArg) outline_.step.arguments.push_back(frame[statement.slot]);
    }
    return std::move(outline_);
  }

 private:
  // A line's first draw is named after the line.
  std::string next_name() {
    return draws_in_line_++ == 0 ? variable_ : variable_ + '#' + fmt::format_int(draws_in_line_ - 1).c_str();
  }

  // A tensor is named after the line even after a draw that decided whether it exists.
  std::string data_name() {
    const bool is_taken = chooser_.made().data.contains(variable_);
    std::string name = is_taken ? fmt::format("{}_{}", variable_, chooser_.made().data.size()) : variable_;
    chooser_.made().data[name] = nullptr;
    return name;
  }

  Value draw(Draw what, Arguments arguments) {
    switch (what) {
      case Draw::kDType:
        return {dtype(arguments)};
      case Draw::kShape:
        return shape(range_in(arguments[0], {}), range_in(arguments[1], {}));
      case Draw::kSize:
        return {size(next_name(), range_in(arguments[0], {}))};
      case Draw::kInt:
        return {chooser_.choose(next_name(), range_in(arguments[0], {}))};
      case Draw::kFlag:
        return {chooser_.flag(next_name(), 0.5)};
      case Draw::kOneOf:
        return arguments[chooser_.choose(next_name(), {0, static_cast<std::int64_t>(arguments.size()) - 1})];
      case Draw::kAxis:
        return {axis(rank_of(arguments[0]))};
      case Draw::kAxes:
        return axes(rank_of(arguments[0]));
      case Draw::kBroadcastable:
        return broadcastable(arguments[0].integers());
      case Draw::kPermutation:
        return permutation(arguments[0].integer());
      case Draw::kScalar:
        return scalar(arguments);
      case Draw::kTensor:
        break;
    }
    return tensor(arguments);
  }

  // Notes that the op cannot be drawn, and returns a value with which its line can still be finished. A chain
  // meets this in most tries, and an exception would cost more than the try.
  template <class T>
  T misfit(T stand_in) {
    fits_ = false;
    return stand_in;
  }

  [[nodiscard]] bool awaits_lead() const { return lead_ != nullptr && outline_.tensors.empty(); }

  // The dtype and shape are recorded as choices too, so that the step can be drawn again as a case of its
  // own.
  Value shape_of_lead(const std::string& name, Range ranks, Range sizes) {
    const Shape& shape = lead_->shape;
    const auto is_outside = [](std::int64_t value, Range range) {
      return value < range.low || value > range.high;
    };
    if (is_outside(std::ssize(shape), ranks) ||
        std::ranges::any_of(shape, [&](std::int64_t size) { return is_outside(size, sizes); }))
      return misfit(drawn_shape(name, ranks, sizes));
    chooser_.choose(name + ".rank", {std::ssize(shape), std::ssize(shape)}, Role::kRank);
    for (std::size_t i = 0; i < shape.size(); ++i)
      chooser_.choose(indexed_name(name, i), {shape[i], shape[i]}, Role::kSize);
    return list_of(lead_->shape);
  }

  DType dtype(Arguments arguments) {
    DTypeList listed;
    for (const Value& argument : arguments) collect_dtypes(argument, listed);
    if (listed.empty()) throw SpecError("there is no dtype to draw from; list at least one");
    const bool follows_lead = lead_ != nullptr && !has_dtype_;
    DTypeList offered;
    DTypeList options;
    for (const DType each : listed) {
      if ((follows_lead && each != lead_->dtype) || !context_.dialect.has(each)) continue;
      offered.push_back(each);
      if (dtypes_.empty() || std::ranges::find(dtypes_, each) != dtypes_.end()) options.push_back(each);
    }
    if (offered.empty() || (options.empty() && !has_dtype_)) return misfit(listed.front());
    if (options.empty()) options = offered;
    has_dtype_ = true;
    std::sort(options.begin(), options.end());
    const std::string name = next_name();
    const Range range{static_cast<std::int64_t>(options.front()), static_cast<std::int64_t>(options.back())};
    const auto chosen = static_cast<DType>(chooser_.choose(name, range, Role::kDType, [&](Random& random) {
      SmallVector<double, 16> weights(options.size());
      std::transform(options.begin(), options.end(), weights.begin(), weight_of);
      return static_cast<std::int64_t>(options[random.weighted(weights)]);
    }));
    const DType legal = *std::lower_bound(options.begin(), options.end(), chosen);
    chooser_.made().values[name].value = static_cast<std::int64_t>(legal);
    return legal;
  }

  // Fresh sizes are small. A long case stretches one of its sizes afterwards.
  std::int64_t size(const std::string& name, Range range) {
    range.low = std::max<std::int64_t>(range.low, 0);
    return chooser_.choose(name, range, Role::kSize, [&](Random& random) {
      return random.chance(0.012) ? 0
                                  : std::max<std::int64_t>(range.low, 1) + random.weighted({5, 6, 5, 2, 1});
    });
  }

  Value shape(Range ranks, Range sizes) {
    const std::string name = next_name();
    ranks = {std::max<std::int64_t>(ranks.low, 0), std::min(ranks.high, kHighestRank)};
    return awaits_lead() ? shape_of_lead(name, ranks, sizes) : drawn_shape(name, ranks, sizes);
  }

  Value drawn_shape(const std::string& name, Range ranks, Range sizes) {
    const std::int64_t rank = chooser_.choose(name + ".rank", ranks, Role::kRank, [&](Random& random) {
      static constexpr std::array<double, kHighestRank + 1> kWeights = {2, 12, 10, 6, 4, 1.5, 0.5, 0.3};
      return ranks.low + random.weighted(std::span(kWeights).subspan(ranks.low, ranks.high - ranks.low + 1));
    });
    Shape drawn;
    for (std::int64_t i = 0; i < rank; ++i) drawn.push_back(size(indexed_name(name, i), sizes));
    return list_of(drawn);
  }

  static std::int64_t rank_of(const Value& shape) {
    const auto rank = static_cast<std::int64_t>(shape.as<Value::List>().size());
    if (rank > 32) throw SpecError("this list is too long to be a shape; pass the shape of a tensor");
    // A library that takes an axis of a 0-d tensor takes those of a vector.
    return std::max<std::int64_t>(rank, 1);
  }

  std::int64_t axis(std::int64_t rank) {
    const std::string name = next_name();
    const std::int64_t drawn = chooser_.choose(name, {0, rank - 1}, Role::kAxis);
    return chooser_.flag(name + ".negative", 0.3) ? drawn - rank : drawn;
  }

  Value axes(std::int64_t rank) {
    const std::string name = next_name();
    const std::int64_t set = chooser_.choose(name, {1, (std::int64_t{1} << rank) - 1}, Role::kAxisSet);
    const bool from_end = chooser_.flag(name + ".negative", 0.3);
    Integers drawn;
    for (std::int64_t i = 0; i < rank; ++i) {
      if (((set >> i) & 1) != 0)
        drawn.insert(from_end ? drawn.begin() : drawn.end(), from_end ? i - rank : i);
    }
    return list_of(drawn);
  }

  Value broadcastable(Shape shape) {
    const std::string name = next_name();
    if (shape.empty() || awaits_lead() || !chooser_.flag(name + ".broadcast", 0.25)) return list_of(shape);
    for (std::size_t i = 0; i < shape.size(); ++i) {
      if (chooser_.flag(indexed_name(name + ".one", i), 0.35)) shape[i] = 1;
    }
    const std::int64_t dropped =
        chooser_.choose(name + ".dropped", {0, static_cast<std::int64_t>(shape.size())});
    return list_of({shape.begin() + dropped, shape.end()});
  }

  Value permutation(std::int64_t count) {
    if (count < 0 || count > 12) throw SpecError("a permutation has at most 12 items; pass a rank");
    std::int64_t all = 1;
    for (std::int64_t i = 2; i <= count; ++i) all *= i;
    return list_of(nth_permutation(count, chooser_.choose(next_name(), {0, all - 1})));
  }

  FillRequest request(Arguments arguments, Shape shape, std::size_t first_constraint) {
    FillRequest made{data_name(), arguments[0].as<DType>(), std::move(shape)};
    made.stored = made.dtype;
    for (std::size_t i = first_constraint; i < arguments.size(); ++i) {
      if (!arguments[i].is_none()) made.constraints.push_back(arguments[i].as<Constraint>());
    }
    return made;
  }

  // A Python number: a float keeps all its digits, whatever the dtype it will meet.
  Value scalar(Arguments arguments) {
    FillRequest wanted = request(arguments, {}, 1);
    wanted.dtype = real_dtype(wanted.dtype);
    const Kind kind = kind_of(wanted.dtype);
    if (kind != Kind::kBool) wanted.stored = kind == Kind::kReal ? DType::kFloat64 : DType::kInt64;
    const auto drawn = std::make_shared<const Tensor>(fill(wanted, swarm_, chooser_));
    chooser_.made().data[wanted.name] = drawn;
    const Extended value = drawn->at(0).re;
    if (kind == Kind::kBool) return {value != 0};
    return kind == Kind::kReal ? Value{static_cast<double>(value)} : Value{static_cast<std::int64_t>(value)};
  }

  Value tensor(Arguments arguments) {
    const FillRequest& made = outline_.tensors.emplace_back(request(arguments, arguments[1].integers(), 2));
    const bool is_lead = lead_ != nullptr && outline_.tensors.size() == 1;
    if (is_lead && (Lead{made.dtype, made.shape} != *lead_ || !made.constraints.empty())) fits_ = false;
    return {graph_.source(Primitive::kInput, graph_.size(), made.dtype, made.shape)};
  }

  Graph graph_;
  Context context_;
  const std::vector<DType>& dtypes_;
  const Swarm& swarm_;
  Chooser& chooser_;
  Outline outline_;
  std::string variable_;
  int draws_in_line_ = 0;
  bool has_dtype_ = false;
  bool fits_ = true;
  const Lead* lead_ = nullptr;
  std::string suffix_;
};

}  // namespace

std::optional<Outline> draw_outline(const Op& op, const Dialect& dialect, const std::vector<DType>& dtypes,
                                    const Swarm& swarm, Chooser& chooser) {
  return Drawer(dialect, dtypes, swarm, chooser).run(op);
}

std::optional<Outline> draw_follower(const Op& op, const Dialect& dialect, const Lead& lead,
                                     const std::string& suffix, const Swarm& swarm, Chooser& chooser) {
  const std::vector<DType> any;
  Drawer drawer(dialect, any, swarm, chooser);
  drawer.follow(lead, suffix);
  std::optional<Outline> outline = drawer.run(op);
  if (outline && outline->tensors.empty()) outline.reset();
  return outline;
}

}  // namespace ulpfuzz
