#pragma once

// Holds the guarantees against what really happened. It shares no logic with the broker: it counts
// starts and ends as the simulated programs make them, and compares what clients are told.

#include <map>
#include <set>
#include <string>
#include <vector>

#include "schemas/wire.pb.h"

namespace ballast::simulation {

class Checker {
 public:
  void OnRun(uint32_t run, const std::vector<std::string>& keys, uint32_t retries);
  void OnUserRetry(uint32_t run);

  void OnStart(const std::string& key);
  void OnEnd(const std::string& key, bool succeeded, uint64_t worker);
  // The worker has had every result so far acknowledged.
  void OnAcknowledged(uint64_t worker);

  void OnStatus(const pb::RunStatus& status);
  // When the faults have stopped and the run is at rest. `output` has a line for each success.
  void OnRest(uint32_t run, const std::map<std::string, pb::ItemState>& states,
              const std::string& output);

  void Require(bool holds, const std::string& violation);
  const std::vector<std::string>& violations() const { return violations_; }

 private:
  struct Key {
    uint32_t run = 0;
    uint32_t starts = 0;
    bool succeeded = false;
    bool failed = false;
    bool acknowledged = false;
  };
  struct Run {
    uint64_t items = 0;
    uint32_t retries = 0;
    uint32_t rounds = 1;
    uint64_t done = 0;
  };

  std::map<std::string, Key> keys_;
  std::map<uint32_t, Run> runs_;
  std::map<uint64_t, std::set<std::string>> unacknowledged_;
  std::vector<std::string> violations_;
};

}  // namespace ballast::simulation
