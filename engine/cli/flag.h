// Defines how an option is declared and read. A flag, a key of a campaign file and a stored setting of the
// same name all go through the same parser.
#pragma once

#include <algorithm>
#include <functional>

#include "engine/store/state.h"

namespace ulpfuzz {

// Says where an option may be given, and what a campaign's database does with it.
enum OptionScope : std::uint8_t {
  kPositional,   // A required argument. The database stores these together, as "subject".
  kCommandLine,  // A flag that is no key of campaign files.
  kOneRun,       // It says where one run happens, so the database does not store it.
  kChangeable,   // It is stored, and a resume may change it, since the campaign's state stays true.
  kFixed,        // It is stored, and a resume may not change it.
};

using FlagValues = std::vector<std::string>;

struct FlagInfo {
  std::string name;
  // Empty for a switch, which a campaign file sets to true or false.
  std::string value_name;
  OptionScope scope = kFixed;
  std::string help;
  bool repeats = false;
  std::function<void(const FlagValues&)> validate;

  [[nodiscard]] bool is_key() const { return scope >= kOneRun; }
  [[nodiscard]] bool is_path() const {
    return value_name.starts_with("FILE") || value_name.starts_with("DIR");
  }
};
using FlagList = std::vector<const FlagInfo*>;

// A parser throws UserError with a remedy, but without the option's name.
template <class Value>
struct Flag : FlagInfo {
  // This flag may be repeated, and its parser gets every value.
  Flag(const char* name, const char* value_name, OptionScope scope, Value (*parse_all)(const FlagValues&),
       const char* help)
      : FlagInfo{name, value_name, scope, help, true, parse_all}, parse(parse_all) {}
  // This flag has one value. Where it is repeated, the last one wins.
  Flag(const char* name, const char* value_name, OptionScope scope, Value (*parse_one)(const std::string&),
       const char* help)
      : FlagInfo{name, value_name, scope, help},
        parse([=](const FlagValues& values) { return parse_one(values.back()); }) {
    validate = parse;
  }

  std::function<Value(const FlagValues&)> parse;
};

// An options struct has a reader as its first member, and initialises each field from it. The flags that the
// struct reads are therefore exactly the flags that its command takes.
struct OptionReader {
  // Without settings, every option has its default.
  const Settings* settings = nullptr;
  // If set, this collects the flags that are read.
  FlagList* listed = nullptr;

  [[nodiscard]] bool has(const FlagInfo& flag) const {
    if (listed != nullptr && std::ranges::count(*listed, &flag) == 0) listed->push_back(&flag);
    return settings != nullptr && settings->contains(flag.name);
  }
  template <class Value>
  [[nodiscard]] std::optional<Value> find(const Flag<Value>& flag) const {
    return has(flag) ? std::optional(flag.parse(settings->at(flag.name))) : std::nullopt;
  }
  template <class Value>
  Value operator()(const Flag<Value>& flag, std::type_identity_t<Value> otherwise = {}) const {
    return find(flag).value_or(std::move(otherwise));
  }
};

}  // namespace ulpfuzz
