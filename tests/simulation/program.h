#pragma once

#include <random>

#include "tests/simulation/checker.h"
#include "worker/reporter.h"

namespace ballast::simulation {

class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(seed) {}
  uint32_t Between(uint32_t least, uint32_t most) {
    return least + uint32_t(random_() % (most - least + 1));
  }
  bool Chance(uint32_t percent) { return Between(0, 99) < percent; }
  uint64_t Token() { return random_() | 1; }

 private:
  std::mt19937_64 random_;
};

// One attempt in simulated time. Its program takes the keys of a call one after another, prints
// those that succeed and stops at one that fails. The tally, the claims and the reports are real.
class Program {
 public:
  // Takes the session's next task. No key takes longer than `longest_ms` gives for its run.
  Program(uint64_t worker, Session& session, Dice& dice, Checker& checker,
          const std::map<RunId, uint32_t>& longest_ms, Instant now);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  // True once its result is with the session.
  bool Advance(Instant now);
  Instant wake() const { return std::min(next_tick_, running_ ? key_end_ : Instant::max()); }

 private:
  const std::string& Key(uint32_t item) const { return plan_.payload().keys(int(item)); }
  void StartKey(Instant now);
  void EndKey(Instant now);
  void EndCall(pb::Outcome outcome);
  void Finish(Instant now);

  const uint64_t worker_;
  Session& session_;
  Dice& dice_;
  Checker& checker_;
  Task task_;
  CallPlan plan_;
  Tally tally_;
  Reporter reporter_{session_, task_, tally_, plan_, 1};

  uint32_t longest_ms_ = 0;
  bool has_receipts_ = false;
  Instant start_;
  Instant next_tick_;
  size_t call_ = 0;
  std::span<const uint32_t> items_;  // Of the call.
  size_t place_ = 0;
  bool running_ = false;
  Instant key_end_;
  pb::Outcome outcome_ = pb::OUTCOME_RETURNED;
  std::vector<std::string> untold_;  // Keys with a proof of success.
  std::vector<std::string> told_;
  uint32_t serial_ = 0;
};

}  // namespace ballast::simulation
