#include <cstdio>

#include "engine/app/commands.h"
#include "engine/call/error.h"
#include "engine/call/interrupt.h"
#include "engine/call/streams.h"
#include "engine/cli/command_line.h"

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
    return loss.empty() ? status : complain(loss.c_str(), kExitUnable);
  } catch (const UserError& error) {
    return complain(error.what(), kExitUsage);
  } catch (const Interrupted&) {
    return complain("interrupted", kExitUnable);
  } catch (const std::exception& error) {
    return complain(error.what(), kExitUnable);
  }
}
