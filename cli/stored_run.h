#pragma once

#include <memory>

#include "cli/verb.h"
#include "client/client.h"

namespace ballast {

class LocalBroker;

// The run that a verb's operand names, on the fleet or in local state, and a client to ask about
// it.
class StoredRun {
 public:
  enum class Use {
    kRead,    // Never in the way of a process that runs it.
    kStatus,  // The same, but a live local run answers for itself.
    kChange,
  };

  // Throws an Error if there is no such run.
  StoredRun(const Arguments& arguments, Use use);
  ~StoredRun();

  Client& client() { return *client_; }
  const pb::Run& run() const { return run_; }

 private:
  std::unique_ptr<LocalBroker> broker_;
  std::unique_ptr<Client> client_;
  pb::Run run_;
};

}  // namespace ballast
