#include <cstdio>

#if __has_include(<mimalloc.h>)
#include <mimalloc.h>
// The program may be linked without the library.
#pragma weak mi_option_enable
#endif

#include "core/base/error.h"
#include "core/base/interrupt.h"
#include "core/base/streams.h"
#include "engine/cli/command_line.h"
#include "engine/cli/commands.h"

namespace {

// Short cases touch scattered blocks, and a virtual machine pays dearly for each page that it must look up.
void use_huge_pages() {
#if __has_include(<mimalloc.h>)
  if (mi_option_enable != nullptr) mi_option_enable(mi_option_large_os_pages);
#endif
}

int complain(const char* message, int status) {
  std::fflush(stdout);
  std::fprintf(stderr, "ulpfuzz: %s\n", message);
  return status;
}

}  // namespace

int main(int count, char** arguments) {
  using namespace ulpfuzz;
  try {
    use_huge_pages();
    catch_interrupts();
    guard_streams();
    const int status = run_command({arguments, arguments + count});
    const std::string loss = lost_output();
    return loss.empty() ? status : complain(loss.c_str(), kExitIncomplete);
  } catch (const UserError& error) {
    return complain(error.what(), kExitUsage);
  } catch (const Interrupted&) {
    return complain("interrupted", kExitIncomplete);
  } catch (const std::exception& error) {
    return complain(error.what(), kExitIncomplete);
  }
}
