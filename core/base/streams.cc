#include "core/base/streams.h"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstring>

#include "core/base/interrupt.h"

namespace ulpfuzz {
namespace {

struct Stream {
  int descriptor;
  const char* name;
  // The errno of the first write that failed.
  std::atomic<int> failure{0};
};

Stream output_stream{STDOUT_FILENO, "standard output"};
Stream error_stream{STDERR_FILENO, "standard error"};

ssize_t write_or_drop(void* cookie, const char* bytes, std::size_t size) {
  Stream& stream = *static_cast<Stream*>(cookie);
  for (std::size_t done = 0; done < size && stream.failure == 0;) {
    const ssize_t count = write(stream.descriptor, bytes + done, size - done);
    if (count < 0) stream.failure = errno;
    done += count;
  }
  if (error_stream.failure != 0) ask_to_stop();
  return static_cast<ssize_t>(size);
}

FILE* guarded(Stream& stream, int buffering) {
  FILE* file = fopencookie(&stream, "w", {nullptr, write_or_drop, nullptr, nullptr});
  setvbuf(file, nullptr, buffering, BUFSIZ);
  return file;
}

}  // namespace

void guard_streams() {
  stdout = guarded(output_stream, isatty(STDOUT_FILENO) != 0 ? _IOLBF : _IOFBF);
  stderr = guarded(error_stream, _IONBF);
}

std::string lost_output() {
  std::fflush(stdout);
  const Stream& lost = output_stream.failure != 0 ? output_stream : error_stream;
  return lost.failure == 0 ? ""
                           : fmt::format("cannot write to {}: {}", lost.name, std::strerror(lost.failure));
}

bool is_output_closed() {
  pollfd output{STDOUT_FILENO, 0, 0};
  return poll(&output, 1, 0) > 0 && (output.revents & POLLERR) != 0;
}

}  // namespace ulpfuzz
