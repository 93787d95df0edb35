#include "engine/generate/packed_parent.h"

#include <bit>

namespace ulpfuzz {
namespace {

// Seven bits to a byte, with the sign in the lowest, since most of these numbers are near 0.
void pack_integer(std::string& bytes, std::int64_t value) {
  std::uint64_t bits = static_cast<std::uint64_t>(value) << 1U ^ (value < 0 ? ~std::uint64_t{0} : 0);
  for (; bits >= 0x80; bits >>= 7U) bytes += static_cast<char>(bits | 0x80U);
  bytes += static_cast<char>(bits);
}

void pack_text(std::string& bytes, std::string_view text) {
  pack_integer(bytes, std::ssize(text));
  bytes += text;
}

// The double's bytes are reversed, so that the zeros of a short mantissa cost nothing.
void pack_real(std::string& bytes, Extended value) {
  const auto bits = std::bit_cast<std::uint64_t>(static_cast<double>(value));
  pack_integer(bytes, static_cast<std::int64_t>(__builtin_bswap64(bits)));
}

class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  std::int64_t integer() {
    std::uint64_t bits = 0;
    for (unsigned shift = 0;; shift += 7) {
      require(!rest_.empty() && shift < 64);
      const auto byte = static_cast<std::uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      bits |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return static_cast<std::int64_t>(bits >> 1U ^ (0 - (bits & 1U)));
    }
  }

  std::int64_t up_to(std::int64_t most) {
    const std::int64_t value = integer();
    require(value >= 0 && value <= most);
    return value;
  }
  // Reads a count of items that take at least a byte each, which bounds the count.
  std::int64_t count() { return up_to(std::ssize(rest_) - 1); }

  std::string_view text() {
    const auto size = static_cast<std::size_t>(count());
    require(size <= rest_.size());
    const std::string_view text = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return text;
  }

  Extended real() { return std::bit_cast<double>(__builtin_bswap64(static_cast<std::uint64_t>(integer()))); }

  SharedTensor tensor() {
    const std::optional<DType> dtype = dtype_named(text());
    require(dtype.has_value());
    Shape shape;
    for (std::int64_t left = count(); left > 0; --left) shape.push_back(integer());
    const auto bytes = std::as_bytes(std::span(text()));
    require(is_addressable(shape) && bytes.size() == element_count(shape) * size_of(*dtype));
    return std::make_shared<const Tensor>(Tensor{*dtype, std::move(shape), {bytes.begin(), bytes.end()}});
  }

 private:
  static void require(bool holds) {
    if (!holds) throw SpecError("a case of the corpus is damaged");
  }

  std::string_view rest_;
};

}  // namespace

std::string packed(const Parent& parent) {
  std::string bytes;
  pack_integer(bytes, parent.choices.crops_front ? 1 : 0);
  pack_integer(bytes, std::ssize(parent.choices.values));
  for (const auto& [name, choice] : parent.choices.values) {
    pack_text(bytes, name);
    for (const std::int64_t each :
         {choice.value, choice.range.low, choice.range.high, static_cast<std::int64_t>(choice.role)})
      pack_integer(bytes, each);
  }
  pack_integer(bytes, std::ssize(parent.choices.data));
  for (const auto& [name, tensor] : parent.choices.data) {
    pack_text(bytes, name);
    pack_text(bytes, name_of(tensor->dtype));
    pack_integer(bytes, std::ssize(tensor->shape));
    for (const std::int64_t size : tensor->shape) pack_integer(bytes, size);
    pack_text(bytes, {reinterpret_cast<const char*>(tensor->bytes.data()), tensor->bytes.size()});
  }
  pack_integer(bytes, std::ssize(parent.focus));
  for (const auto& [name, value] : parent.focus) {
    pack_text(bytes, name);
    pack_real(bytes, value.re);
    pack_real(bytes, value.im);
  }
  bytes.shrink_to_fit();
  return bytes;
}

Parent unpacked_parent(std::string_view bytes) {
  Unpacker next(bytes);
  Parent parent;
  parent.choices.crops_front = next.up_to(1) == 1;
  for (std::int64_t left = next.count(); left > 0; --left) {
    Choice& choice = parent.choices.values[next.text()];
    choice = {next.integer(),
              {next.integer(), next.integer()},
              static_cast<Choice::Role>(next.up_to(static_cast<std::int64_t>(Choice::Role::kPlan)))};
  }
  for (std::int64_t left = next.count(); left > 0; --left) {
    SharedTensor& tensor = parent.choices.data[std::string(next.text())];
    tensor = next.tensor();
  }
  for (std::int64_t left = next.count(); left > 0; --left) {
    Number& value = parent.focus[std::string(next.text())];
    value = {next.real(), next.real()};
  }
  return parent;
}

}  // namespace ulpfuzz
