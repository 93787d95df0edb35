// The ways a tensor can lie in memory.
#pragma once

#include <string>
#include <string_view>

#include "core/cases/choices.h"
#include "core/program/tensor.h"

namespace ulpfuzz {

struct LayoutChoice {
  enum class Form : std::uint8_t {
    kContiguous,
    kTransposed,
    kStrided,
    kOffset,
    kChannelsLast,
    kPermuted,
    kExpanded
  };
  Form form = Form::kContiguous;
  // Picks the axis or the permutation.
  std::int64_t variant = 0;
};

// Under the names "NAME.layout" and "NAME.layout_variant".
LayoutChoice choose_layout(Chooser& chooser, const std::string& name, bool may_expand);

// A form that the rank does not allow is contiguous.
Layout make_layout(const Shape& shape, LayoutChoice choice);

// "transposed", "channels-last".
std::string_view name_of(LayoutChoice::Form form);

// The permutation of 0..count-1 with this rank in lexicographic order, which wraps around.
Integers nth_permutation(std::int64_t count, std::int64_t rank);

}  // namespace ulpfuzz
