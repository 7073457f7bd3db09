#pragma once

// A program's standard input, filled as the program reads it. Unlike a file, a pipe shows whether
// any of it has been read.

#include <functional>
#include <string>

#include "common/file.h"

namespace ballast {

struct Pipe {
  Pipe();
  Descriptor read;
  Descriptor write;
};

class InputPipe {
 public:
  // Appends the next bytes, and none at the end.
  using Source = std::function<void(std::string& buffer)>;

  explicit InputPipe(Source source);

  // For the program.
  int read_end() const { return pipe_.read.get(); }
  // To wait for room in, before Fill. -1 once all is written.
  int write_end() const { return pipe_.write.get(); }
  void Fill();
  bool IsUntouched() const;

 private:
  Pipe pipe_;
  Source source_;
  std::string buffer_;
  size_t next_ = 0;  // In the buffer.
  uint64_t written_ = 0;
};

}  // namespace ballast
