#pragma once

#include <string>

#include "client/client.h"

namespace ballast {

// Sends a plan to a broker. Nothing of it runs until it is sealed.
class Publisher {
 public:
  explicit Publisher(Client& client) : client_(client) {}

  // Chunks come in publishing order.
  void Add(const pb::Chunk& chunk);

  // Fills in the token and the time that publishing took. With `id` 0 the broker numbers the run.
  pb::Run Seal(pb::RunDefinition definition, uint32_t id = 0);

 private:
  Client& client_;
  std::string token_ = RandomToken();
  Instant start_ = Clock::now();
};

}  // namespace ballast
