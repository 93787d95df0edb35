#include "backends/probe/comparison_site.h"

#include <Zydis/Zydis.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

namespace ulpfuzz::probe {
namespace {

// Fresh cases cover all sizes and options below this.
constexpr double kLeastThreshold = 6;
constexpr double kLeastAddress = 0x1p32;

std::optional<std::uint64_t> register_bits([[maybe_unused]] ZydisRegister name,
                                           [[maybe_unused]] const void* context) {
#if defined(__x86_64__)
  // The order is that of the registers' numbers in an instruction.
  constexpr std::array kSlots = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                 REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  const mcontext_t& machine = static_cast<const ucontext_t*>(context)->uc_mcontext;
  const ZydisRegisterClass kind = ZydisRegisterGetClass(name);
  const auto number = static_cast<std::uint8_t>(ZydisRegisterGetId(name));
  // The upper vector registers are saved elsewhere.
  if (number >= kSlots.size()) return std::nullopt;
  if (kind == ZYDIS_REGCLASS_GPR32 || kind == ZYDIS_REGCLASS_GPR64) return machine.gregs[kSlots[number]];
  if (kind == ZYDIS_REGCLASS_XMM && machine.fpregs != nullptr) {
    const auto& words = machine.fpregs->_xmm[number].element;
    return std::uint64_t{words[1]} << 32U | words[0];
  }
#endif
  return std::nullopt;
}

// `next` is the address of the next instruction. The read faults only where the comparison itself would.
std::optional<std::uint64_t> memory_bits(const ZydisDecodedOperand& operand, std::uintptr_t next,
                                         const void* context) {
  if (operand.mem.segment == ZYDIS_REGISTER_FS || operand.mem.segment == ZYDIS_REGISTER_GS)
    return std::nullopt;
  const auto part = [&](ZydisRegister name) -> std::optional<std::uint64_t> {
    if (name == ZYDIS_REGISTER_NONE) return 0;
    if (name == ZYDIS_REGISTER_RIP) return next;
    return ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_GPR64 ? register_bits(name, context) : std::nullopt;
  };
  const std::optional<std::uint64_t> base = part(operand.mem.base);
  const std::optional<std::uint64_t> index = part(operand.mem.index);
  if (!base || !index) return std::nullopt;
  std::uint64_t bits = 0;
  std::memcpy(&bits,
              reinterpret_cast<const void*>(*base + *index * operand.mem.scale + operand.mem.disp.value),
              std::min<std::size_t>(operand.size / 8, sizeof bits));
  return bits;
}

std::optional<std::uint64_t> bits_of(const ZydisDecodedOperand& operand, std::uintptr_t next,
                                     const void* context) {
  if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) return operand.imm.value.u;
  if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) return register_bits(operand.reg.value, context);
  return memory_bits(operand, next, context);
}

double number_in(std::uint64_t bits, bool is_wide, bool is_real) {
  const auto low = static_cast<std::uint32_t>(bits);
  if (is_real) return is_wide ? std::bit_cast<double>(bits) : std::bit_cast<float>(low);
  return static_cast<double>(is_wide ? static_cast<std::int64_t>(bits) : static_cast<std::int32_t>(low));
}

}  // namespace

std::optional<Operands> compared_operands(const std::uint8_t* code, std::size_t size, std::uintptr_t address,
                                          const void* context) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecodedInstruction instruction;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, &instruction, operands.data())))
    return std::nullopt;
  const std::optional<std::uint64_t> left = bits_of(operands[0], address + instruction.length, context);
  const std::optional<std::uint64_t> right = bits_of(operands[1], address + instruction.length, context);
  if (!left || !right) return std::nullopt;
  const bool is_real = instruction.mnemonic != ZYDIS_MNEMONIC_CMP;
  const bool is_wide = (is_real ? operands[0].element_size : instruction.operand_width) == 64;
  const Operands read{number_in(*left, is_wide, is_real), number_in(*right, is_wide, is_real), is_real};
  const double larger = std::max(std::fabs(read.left), std::fabs(read.right));
  if (read.left == read.right || (!is_real && (larger < kLeastThreshold || larger >= kLeastAddress)))
    return std::nullopt;
  return read;
}

}  // namespace ulpfuzz::probe
