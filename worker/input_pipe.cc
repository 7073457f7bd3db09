#include "worker/input_pipe.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>

#include "common/error.h"
#include "common/limits.h"

namespace ballast {
namespace {

// Linux gives a user 64 MiB for all pipes, and after that only tiny ones.
constexpr int kWideInputPipeBytes = 256 * kKiB;

}  // namespace

Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) FailWithErrno("cannot make a pipe");
  read = Descriptor(ends[0]);
  write = Descriptor(ends[1]);
}

InputPipe::InputPipe(Source source) : source_(std::move(source)) {
  fcntl(write_end(), F_SETFL, O_NONBLOCK);
  Fill();
  if (pipe_.write) fcntl(write_end(), F_SETPIPE_SZ, kWideInputPipeBytes);
}

// We hold the read end too, so a program that closes its own does not break the pipe.
void InputPipe::Fill() {
  while (pipe_.write) {
    if (next_ == buffer_.size()) {
      buffer_.clear();
      next_ = 0;
      source_(buffer_);
      if (buffer_.empty()) return pipe_.write.Close();
    }
    const ssize_t count = write(write_end(), &buffer_[next_], buffer_.size() - next_);
    if (count < 0 && errno != EAGAIN) FailWithErrno("cannot write the program's input");
    if (count < 0) return;
    next_ += count;
    written_ += count;
    if (next_ < buffer_.size()) return;
  }
}

bool InputPipe::IsUntouched() const {
  int unread = 0;
  return written_ > 0 && ioctl(read_end(), FIONREAD, &unread) == 0 && uint64_t(unread) == written_;
}

}  // namespace ballast
