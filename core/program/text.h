// Writes numbers and programs as Python source, for workers, reproducers, logs and reports.
#pragma once

#include <string>
#include <string_view>

#include "core/program/program.h"

namespace ulpfuzz {

// The shortest digits that read back as the same value of `dtype`: "0.1", "-inf", "(1+2j)", "True".
std::string number_text(Number value, DType dtype);
// The same as a Python expression that keeps infinities, NaN and the sign of zero.
std::string python_number(Number value, DType dtype);
// A string literal, valid in Python and in JSON. It is ASCII, but for characters past 16 bits, which the two
// escape differently.
std::string quoted(std::string_view text);
// Whether the text is a name, or names with dots between, and so safe to write into Python source.
bool is_dotted_name(std::string_view text);
std::string tuple_text(const Integers& values);

// "returned", "raised ValueError: ...", "ended its worker with SIGSEGV".
std::string ending_text(const Observation& observation);

// The variable that holds the name of the target's device, in a worker and in a reproducer.
inline constexpr std::string_view kDeviceVariable = "device_";
// The variable that holds a slot.
std::string slot_name(const Program& program, int slot);
std::string argument_text(const Program& program, const Argument& argument, std::string_view dtype_prefix);
// "torch.sum(x, dim=(0, 1))". A dtype is written as `dtype_prefix` and its name.
std::string step_text(const Program& program, const Step& step, std::string_view dtype_prefix);
// The statement that sets the state, or nothing.
std::string state_text(const State& state);
// Defines a function for each of the program's bodies. A function leaves out the steps that neither write nor
// lead to its result.
std::string definitions_text(const Program& program, std::string_view dtype_prefix);
// One line: the definitions and steps, then each operand's dtype, shape and first values.
std::string call_text(const Program& program, std::string_view dtype_prefix);

// Hashes all that compiled code depends on: the source, and each operand's shape, strides and dtype.
std::size_t compile_key(const Program& program);

}  // namespace ulpfuzz
