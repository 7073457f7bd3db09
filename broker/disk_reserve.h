#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "common/file.h"
#include "common/limits.h"

namespace ballast {

// Disk space that is given up when the disk is full, so that running attempts can still be
// recorded.
class DiskReserve {
 public:
  explicit DiskReserve(const Path& folder) : path_(folder / "reserve") { Take(); }
  DiskReserve(const DiskReserve&) = delete;
  DiskReserve& operator=(const DiskReserve&) = delete;
  ~DiskReserve() { Release(); }

  // Only where there is room to spare, or it would take back what it has just freed.
  void Take() {
    std::error_code unknown;
    if (held_ || space(path_.parent_path(), unknown).available < 2 * kDiskReserveBytes) return;
    const Descriptor file(open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    held_ = file && fallocate(file.get(), 0, 0, kDiskReserveBytes) == 0;
  }

  bool Release() {
    held_ = false;
    return unlink(path_.c_str()) == 0;
  }

 private:
  Path path_;
  bool held_ = false;
};

}  // namespace ballast
