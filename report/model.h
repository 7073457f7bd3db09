#pragma once

// The facts of one run, from its plan and log. Every view of the report reads this one model.
// Times are Unix microseconds by the broker's clock; spans are seconds.

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client/failure_groups.h"
#include "client/item_history.h"
#include "schemas/wire.pb.h"

namespace ballast {

inline double SecondsOf(int64_t micros) { return static_cast<double>(micros) / 1e6; }

struct ReportModel {
  enum class Ending : uint8_t { kDone, kYielded, kFailed, kTimedOut, kInDoubt, kLost, kRunning };
  // A verb for this run, as the reader of the report has to type it.
  using CommandSpeller = std::function<std::string(std::string_view verb)>;

  struct Attempt {
    int64_t start;  // Without a result: when it was granted.
    int64_t end;    // Without a result: when it was lost, or the end of the log.
    uint32_t packet;
    uint32_t worker;
    uint32_t slot = 0;  // From 1, where there is a result.
    // The attempts that were running when this one started, and itself. Those without a result are
    // not counted for others, since they may never have started.
    uint32_t parallel = 0;
    int32_t exit = 0;    // 128 + N after signal N, and 1 for a failure that has no status.
    uint32_t error = 0;  // In `errors`.
    Ending ending = Ending::kRunning;
    bool counts = false;  // Its result stands for the packet, or for the part that it got through.
    bool any_done = false;

    bool HasResult() const { return ending != Ending::kLost && ending != Ending::kRunning; }
    bool EndedWell() const { return ending == Ending::kDone || ending == Ending::kYielded; }
    double Runtime() const { return SecondsOf(end - start); }
  };

  struct Packet {
    uint32_t number;
    uint32_t items;
    uint32_t units;
    double weight;
    std::string label;  // Its first key, or its group's name if that is all it holds. For people.
    pb::ItemState state = pb::ITEM_NOT_STARTED;
    uint32_t first_attempt = 0;
    uint32_t attempts = 0;
  };

  struct Group {
    std::string name;
    uint32_t packet;  // The number.
    uint32_t items = 0;
    uint32_t children = 0;  // Its items other than the parent.
    double weight = 0;
  };

  struct Worker {
    std::string name;
    uint32_t slots = 0;  // The highest that it used.
    uint32_t attempts = 0;
    uint32_t setbacks = 0;  // Attempts that failed, were killed or were lost.
    double busy = 0;
    double done_weight = 0;   // Of the items that it has done.
    double done_seconds = 0;  // Of its attempts that have done any.
  };

  struct Phase {
    std::string_view name;
    double seconds;
  };

  struct Stage {
    std::string_view name;
    double ran = 0;
    double waited = 0;  // For its turn under the load numbers.
  };

  struct Timing {
    double queued = 0;   // From publishing to the first grant.
    double elapsed = 0;  // From the first grant to the last result, less the time at rest.
    double work = 0;     // Of the attempts that count.
    double repeats = 0;  // Of the other attempts.
    double longest = 0;
    uint32_t longest_packet = 0;
    uint32_t slots = 0;  // The most attempts at once.

    // No schedule of these packets on these slots is shorter.
    double LowerBound() const;
    double Efficiency() const;
  };

  pb::RunStatus status;
  pb::RunDefinition definition;
  std::vector<Packet> packets;    // By number.
  std::vector<Attempt> attempts;  // By packet, then in the order of granting.
  std::vector<Group> groups;      // Heaviest first.
  std::vector<Worker> workers;    // By name.
  std::vector<std::string> errors = {""};
  std::vector<Stage> stages;  // Empty unless the job has stages.
  Timing timing;
  FailureGroups failures;
  CommandSpeller command_for;

  std::span<const Attempt> AttemptsOf(const Packet& packet) const {
    return std::span(attempts).subspan(packet.first_attempt, packet.attempts);
  }
  std::vector<Phase> Phases() const;
};

std::string_view EndingName(ReportModel::Ending ending);

// Takes the chunks in order, then the pages, and then reviews the chunks.
class ReportBuilder {
 public:
  explicit ReportBuilder(const pb::Run& run);

  void Add(const pb::Chunk& chunk);
  void Add(const pb::Page& page);
  void Review(const pb::Chunk& chunk);
  ReportModel Finish(size_t most_failure_groups) &&;

 private:
  struct Lease {
    ReportModel::Attempt attempt;  // Its `packet` is an index and its `worker` a process, for now.
    uint32_t stretch;
    bool returned = false;
  };
  // A time during which the run went on without coming to rest.
  struct Stretch {
    int64_t start;
    int64_t end;
  };
  // A worker process. What must be added to its clock lies between the two bounds.
  struct Process {
    std::string name;
    int64_t least_skew = INT64_MIN;
    int64_t most_skew = INT64_MAX;
  };

  void AddGroups(const pb::Packet& packet, const pb::Payload& payload);
  void AddDoneWeight(PacketIndex index, const pb::Packet& packet);
  void OnGranted(const pb::Granted& granted);
  void OnResult(const pb::Result& result);
  void AddStageTimes(const pb::StageTimes& times);
  std::vector<uint32_t> SortPackets();
  std::vector<uint32_t> NameWorkers();
  void CollectAttempts();
  void MeasureStretches();

  ReportModel model_;
  ItemHistory history_;
  FailureGrouper failures_;
  absl::flat_hash_map<const std::string*, double> done_weights_;  // By the history's worker.
  std::vector<Lease> leases_;
  std::vector<uint64_t> standing_;  // Per packet, the lease whose result counts, or 0.
  std::vector<Process> processes_;
  absl::flat_hash_map<WorkerId, uint32_t> process_numbers_;
  std::vector<Stretch> stretches_;
  bool resting_ = true;
  int64_t now_ = 0;
};

ReportModel ReadReport(RunReader& reader, size_t most_failure_groups,
                       ReportModel::CommandSpeller command_for);

}  // namespace ballast
