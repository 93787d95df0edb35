// The values of the description language.
#pragma once

#include <cstdint>
#include <memory>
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
  // A preference only guides most fresh draws. The op's formula holds without it too.
  bool is_preference = false;
  bool operator==(const Constraint&) const = default;
};

struct Value;

// One of the language's types. A value never changes, so copies share a string or a list, and copying any
// other value copies only its bytes.
class Held {
  // Says that the value is a T, which lies in `box_`.
  template <class T>
  struct Boxed {
    bool operator==(const Boxed&) const = default;
  };
  using Plain = std::variant<std::monostate, bool, std::int64_t, double, Boxed<std::string>, DType, Range,
                             Boxed<std::vector<Value>>, NodeId, Link, Boxed<Constraint>, const Function*,
                             TargetDevice, Boxed<Named>>;
  template <class T>
  static constexpr bool kIsBoxed = std::is_same_v<T, std::string> || std::is_same_v<T, std::vector<Value>> ||
                                   std::is_same_v<T, Constraint> || std::is_same_v<T, Named>;

 public:
  static constexpr std::size_t kTypeCount = std::variant_size_v<Plain>;

  Held() = default;
  template <class T>
  requires std::is_constructible_v<Plain, T> Held(T value) : plain_(value) {}
  template <class T>
  requires kIsBoxed<T> Held(T value)
      : plain_(Boxed<T>{}), box_(std::make_shared<const T>(std::move(value))) {}

  // Numbers the type.
  [[nodiscard]] std::size_t index() const { return plain_.index(); }

  // Null where the value is of another type.
  template <class T>
  [[nodiscard]] const T* get_if() const {
    if constexpr (kIsBoxed<T>) {
      return std::holds_alternative<Boxed<T>>(plain_) ? static_cast<const T*>(box_.get()) : nullptr;
    } else {
      return std::get_if<T>(&plain_);
    }
  }

  bool operator==(const Held& other) const;

 private:
  Plain plain_;
  std::shared_ptr<const void> box_;
};

// A Named holds a key of the dialect's [given].
struct Value {
  using List = std::vector<Value>;
  Held held;

  template <class T>
  [[nodiscard]] bool is() const {
    return held.get_if<T>() != nullptr;
  }
  [[nodiscard]] bool is_none() const { return is<std::monostate>(); }
  [[nodiscard]] bool is_number() const { return is<bool>() || is<std::int64_t>() || is<double>(); }

  // Throws SpecError where the value is of another type.
  template <class T>
  [[nodiscard]] const T& as() const {
    if (!is<T>()) refuse<T>();
    return *held.get_if<T>();
  }
  [[nodiscard]] std::int64_t integer() const { return as<std::int64_t>(); }
  [[nodiscard]] Extended number() const;
  [[nodiscard]] Integers integers() const;
  // Returns a list's items, a closed range's integers or a string's letters.
  [[nodiscard]] List items() const;
  // Like items(), but does not copy a list. The items of a range or a string are stored in `made`.
  const List& items(List& made) const { return is<List>() ? as<List>() : made = items(); }

  bool operator==(const Value&) const = default;

 private:
  template <class T>
  [[noreturn, gnu::noinline]] void refuse() const {
    refuse(Value{T{}});
  }
  [[noreturn]] void refuse(const Value& wanted) const;
};

// Descriptions compute with shapes, never with data, so no list needs to be longer.
inline constexpr std::size_t kLongestList = 4096;

Value list_of(const Integers& integers);
// Returns the value itself if it is a tensor, or else all tensors in its nested lists, in order.
std::vector<NodeId> tensors_within(const Value& value);
// Equal numbers of any type are alike, and so are a number and a list of only that number.
bool are_alike(const Value& a, const Value& b);
// Names the type for a message, such as "a list" or "an integer".
std::string_view type_name(const Value& value);
// Formats the value in the syntax of descriptions.
std::string value_text(const Value& value);

}  // namespace ulpfuzz
