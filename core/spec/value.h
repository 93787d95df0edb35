// The values of the description language.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "core/program/program.h"

namespace ulpfuzz {

// A description asks for something meaningless. `located` adds the file and line.
class SpecError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Function;

// A tensor, as a node of the formula graph. A case's tensors are the first nodes, in order.
struct NodeId {
  int index = -1;
  explicit operator bool() const { return index >= 0; }
  bool operator==(const NodeId&) const = default;
};

// An output of an earlier step of the same case.
struct Link {
  int step = 0;
  int output = 0;
  bool operator==(const Link&) const = default;
};

// Both ends are included.
struct Range {
  static constexpr std::int64_t kOpen = std::int64_t{1} << 40;
  std::int64_t low = 0;
  std::int64_t high = kOpen;
  bool operator==(const Range&) const = default;
};

// What an op requires of a drawn tensor's values.
struct Constraint {
  enum class Rule : std::uint8_t {
    kBetween,
    kNonzero,
    kFinite,
    kModerate,
    kConditioned,
    kHermitian,
    kAscending
  };
  Rule rule = Rule::kFinite;
  double low = 0;
  double high = 0;
  bool operator==(const Constraint&) const = default;
};

// A Named holds a key of the dialect's [given].
struct Value {
  using List = std::vector<Value>;
  std::variant<std::monostate, bool, std::int64_t, double, std::string, DType, Range, List, NodeId, Link,
               Constraint, const Function*, TargetDevice, Named>
      held;

  template <class T>
  [[nodiscard]] bool is() const {
    return std::holds_alternative<T>(held);
  }
  [[nodiscard]] bool is_none() const { return is<std::monostate>(); }
  [[nodiscard]] bool is_number() const { return is<bool>() || is<std::int64_t>() || is<double>(); }

  // Throws SpecError where the value is of another type.
  template <class T>
  [[nodiscard]] const T& as() const {
    if (!is<T>()) refuse(Value{T{}});
    return std::get<T>(held);
  }
  [[nodiscard]] std::int64_t integer() const { return as<std::int64_t>(); }
  [[nodiscard]] Extended number() const;
  [[nodiscard]] std::vector<std::int64_t> integers() const;
  // Returns a list's items, a closed range's integers or a string's letters.
  [[nodiscard]] List items() const;
  // Like items(), but does not copy a list. The items of a range or a string are stored in `made`.
  const List& items(List& made) const { return is<List>() ? as<List>() : made = items(); }

  bool operator==(const Value&) const = default;

 private:
  [[noreturn]] void refuse(const Value& wanted) const;
};

// Descriptions compute with shapes, never with data, so no list needs to be longer.
inline constexpr std::size_t kLongestList = 4096;

Value list_of(const std::vector<std::int64_t>& integers);
// Returns the value itself if it is a tensor, or else all tensors in its nested lists, in order.
std::vector<NodeId> tensors_within(const Value& value);
// Equal numbers of any type are alike, and so are a number and a list of only that number.
bool are_alike(const Value& a, const Value& b);
// Names the type for a message, such as "a list" or "an integer".
std::string_view type_name(const Value& value);
// Formats the value in the syntax of descriptions.
std::string value_text(const Value& value);

}  // namespace ulpfuzz
