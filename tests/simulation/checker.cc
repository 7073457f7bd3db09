#include "tests/simulation/checker.h"

#include "tests/support/folder.h"

namespace ballast::simulation {

void Checker::Require(bool holds, const std::string& violation) {
  if (!holds) violations_.push_back(violation);
}

void Checker::OnRun(uint32_t run, const std::vector<std::string>& keys, uint32_t retries) {
  runs_[run] = {.items = keys.size(), .retries = retries};
  for (const std::string& key : keys) keys_[key].run = run;
}

void Checker::OnUserRetry(uint32_t run) { ++runs_.at(run).rounds; }

void Checker::OnStart(const std::string& key) {
  Key& facts = keys_.at(key);
  const Run& run = runs_.at(facts.run);
  Require(++facts.starts <= (run.retries + 1) * run.rounds, key + " ran more often than allowed");
}

void Checker::OnEnd(const std::string& key, bool succeeded, uint64_t worker) {
  (succeeded ? keys_.at(key).succeeded : keys_.at(key).failed) = true;
  if (succeeded) unacknowledged_[worker].insert(key);
}

void Checker::OnAcknowledged(uint64_t worker) {
  for (const std::string& key : unacknowledged_[worker]) keys_.at(key).acknowledged = true;
  unacknowledged_.erase(worker);
}

void Checker::OnStatus(const pb::RunStatus& status) {
  Run& run = runs_.at(status.id());
  const pb::Counts& counts = status.counts();
  Require(counts.done() + counts.failed() + counts.in_doubt() + counts.not_started() == run.items,
          "the counts do not add up");
  Require(counts.done() >= run.done, "items that were done no longer are");
  run.done = counts.done();
}

void Checker::OnRest(uint32_t run, const std::map<std::string, pb::ItemState>& states,
                     const std::string& output) {
  std::map<std::string, int> printed;
  for (const std::string& line : test::Lines(output)) ++printed[line];
  uint64_t done = 0;
  for (const auto& [key, state] : states) {
    const Key& facts = keys_.at(key);
    done += state == pb::ITEM_DONE ? 1 : 0;
    Require(state != pb::ITEM_NOT_STARTED, key + " never ran");
    Require(state != pb::ITEM_DONE || facts.succeeded, key + " is done without a success");
    Require(state != pb::ITEM_FAILED || facts.failed, key + " has failed without a failure");
    Require(printed[key] == (state == pb::ITEM_DONE ? 1 : 0), key + " has the wrong output");
    // Where a key ran twice, a newer attempt may have taken the place of the one that succeeded.
    const bool ran_once = runs_.at(run).retries == 0 && runs_.at(run).rounds == 1;
    Require(!ran_once || !facts.acknowledged || state == pb::ITEM_DONE,
            key + " lost an acknowledged success");
  }
  Require(states.size() == runs_.at(run).items && done == runs_.at(run).done,
          "the log and the status disagree");
}

}  // namespace ballast::simulation
