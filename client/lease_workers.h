#pragma once

#include <absl/container/node_hash_set.h>

#include <string>
#include <vector>

#include "client/client.h"
#include "common/ids.h"

namespace ballast {

// Who was granted a lease, for a client that skips the pages with the grants. It reads the log only
// when it is asked, and each page once.
class LeaseWorkers {
 public:
  LeaseWorkers(Client& client, uint32_t run) : client_(client), run_(run) {}

  // The lease is in the log.
  const std::string& NameOf(LeaseId lease);

 private:
  struct Stretch {
    uint64_t last_lease;
    const std::string* worker;
  };

  void ReadOn();

  Client& client_;
  const uint32_t run_;
  uint64_t pages_ = 0;
  uint64_t leases_ = 0;
  std::vector<Stretch> stretches_;
  absl::node_hash_set<std::string> names_;
};

}  // namespace ballast
