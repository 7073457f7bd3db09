#pragma once

// Finds the processes that descend from a program, whichever group, session or parent they have.
//
// A program starts with a random *tag* as its soft limit on file locks. Linux does not enforce that
// limit, hands it down through fork and exec, and lets us read it. Unlike a process number, a tag
// is never reused; unlike a session or a cgroup, it costs a spawn next to nothing.

#include <sys/types.h>

#include <cstdint>
#include <span>

#include "common/file.h"

namespace ballast {

// A descriptor that turns readable when the process ends. Empty, with errno set, on failure.
Descriptor OpenProcess(pid_t pid);

enum class Tag : uint64_t { kNone = 0 };

// For any thread. kNone where a hard limit on file locks leaves no room for tags.
Tag NewTag();
// Of the calling process. These make only system calls, so they are safe after vfork.
void WearTag(Tag tag);
void ShedTag();

// Signals each process that has one of the tags, except those in the group `skipped`. For SIGKILL
// it goes on until no new one turns up. With a `session`, those that have left it are spared.
void SignalTagged(std::span<const Tag> tags, int signal, pid_t skipped = 0, pid_t session = 0);

// Tells whether any of a program's descendants still runs. It signals none of them.
class Descendants {
 public:
  // With a `session`, those that have left it do not count.
  Descendants(pid_t group, Tag tag, pid_t session = 0)
      : group_(group), tag_(tag), session_(session) {}

  bool AnyRuns();
  // Whether one is on a CPU or a disk just now, or has a pipe for its input, as >(gzip) does.
  bool AnyWorks();

 private:
  bool Counts(pid_t pid) const;
  bool Any(bool (*is_wanted)(pid_t));

  pid_t group_;
  Tag tag_;
  pid_t session_;
  pid_t witness_ = 0;  // While this one runs, there is no need to search.
};

}  // namespace ballast
