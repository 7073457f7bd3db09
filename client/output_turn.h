#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cstdint>

namespace ballast {

// The steps of a chain share one standard output. They write only while they hold one of these, so
// that the output of a packet stays whole. What cannot be locked is written to all the same.
class OutputTurn {
 public:
  OutputTurn() { Lock(F_WRLCK); }
  OutputTurn(const OutputTurn&) = delete;
  OutputTurn& operator=(const OutputTurn&) = delete;
  ~OutputTurn() { Lock(F_UNLCK); }

 private:
  // This kind of lock belongs to a process, so it works on a descriptor that all have inherited.
  static void Lock(int16_t type) {
    const struct flock whole{.l_type = type, .l_whence = SEEK_SET};
    fcntl(STDOUT_FILENO, F_SETLKW, &whole);
  }
};

}  // namespace ballast
