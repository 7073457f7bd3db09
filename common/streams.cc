#include "common/streams.h"

#include <unistd.h>

#include "common/error.h"
#include "common/file.h"

namespace ballast {

void WriteStdout(std::string_view text) { WriteAll(STDOUT_FILENO, text, "standard output"); }

void WriteStderr(std::string_view text) {
  try {
    WriteAll(STDERR_FILENO, text, "standard error");
  } catch (const Error&) {
    return;
  }
}

}  // namespace ballast
