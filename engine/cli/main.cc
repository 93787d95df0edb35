#include <cstdio>

#include "core/base/error.h"
#include "core/base/interrupt.h"
#include "core/base/streams.h"
#include "engine/cli/command_line.h"
#include "engine/cli/commands.h"

namespace {

int complain(const char* message, int status) {
  std::fflush(stdout);
  std::fprintf(stderr, "ulpfuzz: %s\n", message);
  return status;
}

}  // namespace

int main(int count, char** arguments) {
  using namespace ulpfuzz;
  try {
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
