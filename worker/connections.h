#pragma once

#include <sys/types.h>

namespace ballast {

// Whether the process has a connection that is open or being made: TCP, connected UDP as for a name
// lookup, or a stream through a Unix socket that has a name. A listener, a socket pair and a
// connection from which nothing more can be read do not count. False if /proc does not tell.
bool HasConnection(pid_t pid);

}  // namespace ballast
