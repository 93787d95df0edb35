#include "backends/probe/block_finder.h"

#include <Zydis/Zydis.h>
#include <sys/mman.h>

#include <algorithm>

namespace ulpfuzz::probe {
namespace {

using Instruction = ZydisDecodedInstruction;

bool decode(const std::uint8_t* code, std::size_t size, Instruction& instruction) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, nullptr, code, size, &instruction));
}

bool is_direct(const Instruction& instruction) { return instruction.raw.imm[0].is_relative != 0; }

bool addresses_by_position(const Instruction& instruction) {
  return (instruction.attributes & ZYDIS_ATTRIB_HAS_MODRM) != 0 && instruction.raw.modrm.mod == 0 &&
         instruction.raw.modrm.rm == 5;
}

bool is_padding(const Instruction& instruction) {
  return instruction.mnemonic == ZYDIS_MNEMONIC_NOP || instruction.mnemonic == ZYDIS_MNEMONIC_INT3;
}

bool never_falls_through(const Instruction& instruction) {
  return instruction.mnemonic == ZYDIS_MNEMONIC_JMP || instruction.mnemonic == ZYDIS_MNEMONIC_RET ||
         instruction.mnemonic == ZYDIS_MNEMONIC_UD2;
}

bool is_comparison(const Instruction& instruction) {
  constexpr std::array kOfFloats = {ZYDIS_MNEMONIC_COMISS,   ZYDIS_MNEMONIC_COMISD,  ZYDIS_MNEMONIC_UCOMISS,
                                    ZYDIS_MNEMONIC_UCOMISD,  ZYDIS_MNEMONIC_VCOMISS, ZYDIS_MNEMONIC_VCOMISD,
                                    ZYDIS_MNEMONIC_VUCOMISS, ZYDIS_MNEMONIC_VUCOMISD};
  if (instruction.mnemonic == ZYDIS_MNEMONIC_CMP) return instruction.operand_width >= 32;
  return std::ranges::count(kOfFloats, instruction.mnemonic) > 0;
}

// The instruction's bytes before any distance to another place.
std::size_t fixed_bytes(const Instruction& instruction) {
  if (is_direct(instruction)) return instruction.raw.imm[0].offset;
  return addresses_by_position(instruction) ? instruction.raw.disp.offset : instruction.length;
}

}  // namespace

BlockFinder::BlockFinder(const Function& function, const std::uint8_t* code)
    : function_(function), code_(code) {
  if (function.size > short_marks_.size()) {
    void* mapped = mmap(nullptr, function.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return;
    marks_ = static_cast<std::uint8_t*>(mapped);
  }
  is_all_code_ = sweep();
}

BlockFinder::~BlockFinder() {
  if (marks_ != short_marks_.data()) munmap(marks_, function_.size);
}

// This is the step of FNV-1a.
void BlockFinder::hash(std::size_t first, std::size_t end) {
  for (std::size_t at = first; at < end; ++at) body_ = (body_ ^ code_[at]) * 16777619U;
}

bool BlockFinder::sweep() {
  const std::size_t size = function_.size;
  // After a jump or a return, the next instruction past any padding starts a block, even if only a switch
  // table leads to it.
  bool is_past_end_of_flow = true;
  Instruction instruction;
  for (std::size_t at = 0; at < size; at += instruction.length) {
    if (!decode(code_ + at, size - at, instruction)) return false;
    marks_[at] |= kStartsInstruction;
    if (is_padding(instruction)) continue;
    hash(at, at + fixed_bytes(instruction));
    if (is_comparison(instruction)) marks_[at] |= kCompares;
    if (is_past_end_of_flow) marks_[at] |= kStartsBlock;
    is_past_end_of_flow = never_falls_through(instruction);

    const std::size_t next = at + instruction.length;
    const auto is_past_entry = [&](std::size_t offset) { return offset > 0 && offset < size; };
    if (addresses_by_position(instruction) && is_past_entry(next + instruction.raw.disp.value)) return false;
    if (!is_direct(instruction)) continue;
    const std::size_t target = next + instruction.raw.imm[0].value.s;
    if (instruction.mnemonic == ZYDIS_MNEMONIC_CALL) {
      if (is_past_entry(target)) return false;
      continue;
    }
    marks_[target < size ? target : at] |= target < size ? kStartsBlock : kLeaves;
    if (!is_past_end_of_flow && next < size) marks_[next] |= kStartsBlock;
  }
  for (LandingPads pads(function_); const std::optional<std::size_t> pad = pads.next();) {
    if (*pad < size) marks_[*pad] |= kStartsBlock;
  }
  for (std::size_t at = 0; at < size; ++at) {
    if (has(at, kStartsBlock) && !has(at, kStartsInstruction)) return false;
  }
  return true;
}

std::uintptr_t BlockFinder::exit_at(std::size_t offset) const {
  if (!has(offset, kLeaves)) return 0;
  Instruction jump;
  decode(code_ + offset, function_.size - offset, jump);
  return function_.start + offset + jump.length + jump.raw.imm[0].value.s;
}

bool is_linkage_stub(const std::uint8_t* code, std::size_t size) {
  Instruction first;
  if (!decode(code, size, first)) return false;
  if (first.mnemonic == ZYDIS_MNEMONIC_ENDBR64)
    return is_linkage_stub(code + first.length, size - first.length);
  return first.mnemonic == ZYDIS_MNEMONIC_JMP && addresses_by_position(first);
}

}  // namespace ulpfuzz::probe
