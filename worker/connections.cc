#include "worker/connections.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <set>
#include <sstream>

#include "common/file.h"
#include "common/limits.h"

namespace ballast {
namespace {

using SocketInodes = std::set<ino_t>;

SocketInodes SocketsIn(const Path& descriptors) {
  constexpr std::string_view kPrefix = "socket:[";
  SocketInodes sockets;
  std::error_code gone;
  for (std::filesystem::directory_iterator entry(descriptors, gone), end; !gone && entry != end;
       entry.increment(gone)) {
    std::error_code closed;
    const std::string target = read_symlink(entry->path(), closed);
    if (target.starts_with(kPrefix)) sockets.insert(std::stoull(target.substr(kPrefix.size())));
  }
  return sockets;
}

// One that has shut down its own half still awaits the reply. The peer's FIN counts as a byte.
bool MayBringMore(int state, uint64_t unread_bytes) {
  return state == TCP_ESTABLISHED || state == TCP_SYN_SENT || state == TCP_SYN_RECV ||
         state == TCP_FIN_WAIT1 || state == TCP_FIN_WAIT2 ||
         (state == TCP_CLOSE_WAIT && unread_bytes > 1);
}

// A row of the table is: number, both addresses, state, unsent:unread, four more and the inode.
bool ListsConnection(const Path& table, const SocketInodes& sockets) {
  std::ifstream rows(table);
  for (std::string row, skipped; std::getline(rows, row);) {
    std::istringstream fields(row);
    int state = 0;
    uint64_t unsent = 0;
    char colon = 0;
    uint64_t unread = 0;
    ino_t inode = 0;
    fields >> skipped >> skipped >> skipped >> std::hex >> state >> unsent >> colon >> unread;
    fields >> skipped >> skipped >> skipped >> skipped >> std::dec >> inode;
    if (sockets.contains(inode) && MayBringMore(state, unread)) return true;
  }
  return false;
}

struct UnixSocketFacts {
  bool is_open_stream = false;
  bool has_name = false;  // One that a listener has accepted has the listener's.
  uint32_t peer = 0;      // None until it has been accepted.
};

// /proc does not show a Unix socket's peer, so the kernel is asked through sock_diag.
UnixSocketFacts AskAboutUnixSocket(ino_t inode) {
  const struct {
    nlmsghdr header;
    unix_diag_req body;
  } request = {{.nlmsg_len = sizeof request,
                .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                .nlmsg_flags = NLM_F_REQUEST},
               {.sdiag_family = AF_UNIX,
                .udiag_ino = static_cast<uint32_t>(inode),
                .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER,
                .udiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
  struct {
    nlmsghdr header;
    unix_diag_msg body;
    std::array<char, kKiB> attributes;
  } reply{};
  const Descriptor kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (send(kernel.get(), &request, sizeof request, 0) < 0 ||
      recv(kernel.get(), &reply, sizeof reply, MSG_DONTWAIT) < 0 ||
      reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
    return {};
  }
  constexpr char kReadingShutDown = 1;
  UnixSocketFacts facts{.is_open_stream = reply.body.udiag_type != SOCK_DGRAM &&
                                          reply.body.udiag_state == TCP_ESTABLISHED};
  rtattr attribute{};
  for (size_t at = 0; at + 2 * sizeof attribute <= reply.attributes.size();
       at += RTA_ALIGN(attribute.rta_len)) {
    std::memcpy(&attribute, &reply.attributes[at], sizeof attribute);
    if (attribute.rta_len == 0) break;
    const char* value = &reply.attributes[at + sizeof attribute];
    if (attribute.rta_type == UNIX_DIAG_NAME) facts.has_name = true;
    if (attribute.rta_type == UNIX_DIAG_PEER) std::memcpy(&facts.peer, value, sizeof facts.peer);
    if (attribute.rta_type == UNIX_DIAG_SHUTDOWN && (*value & kReadingShutDown) != 0) return {};
  }
  return facts;
}

// Event loops wake themselves through a socket pair, of which neither end has a name.
bool IsUnixConnection(ino_t inode) {
  const UnixSocketFacts own = AskAboutUnixSocket(inode);
  return own.is_open_stream &&
         (own.has_name || own.peer == 0 || AskAboutUnixSocket(own.peer).has_name);
}

// As `sleep` and a waiting shell do, which hold whatever sockets they have inherited.
bool OnlyWaitsForTimeOrChild(const Path& facts) {
  std::string place;
  std::ifstream(facts / "wchan") >> place;
  std::error_code gone;
  const bool one_thread = hard_link_count(facts / "task", gone) == 3;
  return one_thread && (place.ends_with("nanosleep") || place == "do_wait");
}

}  // namespace

bool HasConnection(pid_t pid) {
  const Path facts = Path("/proc") / std::to_string(pid);
  const SocketInodes sockets = SocketsIn(facts / "fd");
  if (sockets.empty() || OnlyWaitsForTimeOrChild(facts)) return false;
  const auto lists_one = [&](const char* table) { return ListsConnection(facts / table, sockets); };
  return std::ranges::any_of(sockets, IsUnixConnection) ||
         std::ranges::any_of(std::array{"net/tcp", "net/tcp6", "net/udp", "net/udp6"}, lists_one);
}

}  // namespace ballast
