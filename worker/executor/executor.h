#pragma once

// The seam between a slot and the kinds of work. An executor makes one *call* for some items of a
// packet. worker/attempt.h decides which, and keeps the state of each.

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/ids.h"
#include "schemas/wire.pb.h"
#include "worker/agent.h"
#include "worker/spool.h"

namespace ballast {

class Guardian;

// What a slot does for the attempt in it.
class Supervisor {
 public:
  virtual ~Supervisor() = default;
  virtual bool stopped() const = 0;
  virtual int stop_descriptor() const = 0;  // Readable once stopped.
  // Waits for the gate, and for GATE_CALL also out any hold. False if stopped meanwhile.
  virtual bool Enter(pb::Gate gate) = 0;
  virtual void Leave() = 0;
  virtual void Hold(Duration span) = 0;
};

struct Call {
  const pb::Grant& grant;
  const pb::Payload& payload;
  std::span<const uint32_t> items;  // Ascending.
  std::span<const uint32_t> rows;   // Those of the items, in source order.
  Instant& deadline;
  Supervisor& slot;
  Spool& output;
  Tail& errors;
  pb::Result& result;  // For the stage times.

  // Enters a gate. The wait, which is added to `waited`, does not count against --timeout.
  bool Enter(pb::Gate gate, Duration& waited) const;
  bool IsLate() const { return deadline != Instant::max() && Clock::now() >= deadline; }
  // Each appends a JSON array.
  void AppendJsonKeys(std::string& out) const;
  void AppendJsonRows(std::string& out) const;
};

struct Verdict {
  pb::Outcome outcome = pb::OUTCOME_DONE;
  std::string error;
  int exit_code = 0;
  int signal = 0;
  bool stops_run = false;
  bool too_large = false;          // Nothing happened, and fewer items may succeed.
  std::vector<uint32_t> rejected;  // With OUTCOME_DONE: the items that failed all the same.
};

Verdict Failed(std::string error);
Verdict TimedOut();
Verdict Stopped();

// How a packet is cut into calls.
enum class Batching {
  kPacket,
  kKey,
  kRange,  // A call covers every key between its first and its last.
  kBulk,
};

// Serves one run in one slot.
class Executor {
 public:
  virtual ~Executor() = default;
  virtual Batching batching() const { return Batching::kPacket; }
  // An Error that it throws leaves the call in doubt and stops the run: the disk is full, say.
  virtual Verdict Execute(const Call& call) = 0;
};

// All of it outlives the executor.
struct ExecutorSetting {
  RunId run;
  const pb::RunBrief& brief;
  uint32_t slot;
  const WorkerOptions& worker;
  Guardian* guardian;  // Null in a worker with handlers.
};

// These throw an Error if this worker cannot serve the run.
std::unique_ptr<Executor> MakeExecutor(const ExecutorSetting& setting);
std::unique_ptr<Executor> MakeCommandExecutor(const ExecutorSetting& setting);
std::unique_ptr<Executor> MakeCoprocessExecutor(const ExecutorSetting& setting);
std::unique_ptr<Executor> MakeHandlerExecutor(const ExecutorSetting& setting);
std::unique_ptr<Executor> MakeHttpExecutor(const ExecutorSetting& setting);

}  // namespace ballast
