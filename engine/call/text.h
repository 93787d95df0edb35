// The readable form of numbers and calls: Python source, as logs, reports and reproducers show it.
#pragma once

#include <string>
#include <string_view>

#include "engine/call/call.h"

namespace ulpfuzz {

// The shortest digits that read back as the same value of `dtype`: "0.1", "-inf", "(1+2j)", "True".
std::string number_text(Number value, DType dtype);
// The same as a Python expression that keeps infinities, NaN and the sign of zero.
std::string python_number(Number value, DType dtype);
// A string literal, valid in Python and in JSON. It is ASCII, but for characters past 16 bits, which the two
// escape differently.
std::string quoted(std::string_view text);
// Whether it is a name, or names with dots between, and so safe to write into Python source.
bool is_dotted_name(std::string_view text);
std::string tuple_text(const std::vector<std::int64_t>& values);

// "returned", "raised ValueError: ...", "ended its worker with SIGSEGV".
std::string ending_text(const Observation& observation);

// The variable that holds the name of the target's device, in a worker and in a reproducer.
inline constexpr std::string_view kDeviceVariable = "device_";
// The variable that holds a slot.
std::string slot_name(const Call& call, int slot);
std::string operand_text(const Call& call, const Operand& operand, std::string_view dtype_prefix);
// "torch.sum(x, dim=(0, 1))". Dtypes are spelled as `dtype_prefix` and their name.
std::string step_text(const Call& call, const Step& step, std::string_view dtype_prefix);
// The statements that compute `result` from the call's buffers, and return it. Steps that it does not need
// are left out, unless they write.
std::string body_text(const Call& call, const Operand& result, std::string_view dtype_prefix);
std::string function_text(std::string_view name, std::string_view parameters, std::string_view body);
// Adds the dotted paths that the call's steps and definitions use.
void add_callees(const Call& call, std::set<std::string>& callees);
// The same call as one step, of a function `run`, which a compiler can take.
Call as_function(const Call& call, std::string_view dtype_prefix);
// One line: the steps, then each buffer's dtype, shape and first values.
std::string call_text(const Call& call, std::string_view dtype_prefix);

}  // namespace ulpfuzz
