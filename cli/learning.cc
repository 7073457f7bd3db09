#include "cli/learning.h"

#include <algorithm>

#include "cli/local_state.h"
#include "cli/place.h"
#include "client/console.h"
#include "client/run_reader.h"
#include "common/chain_run.h"
#include "planner/history.h"

namespace ballast {
namespace {

Path HistoryFile(const std::string& name, const Arguments& arguments) {
  return LocalState(StateFolder(arguments)).FileOfName(name, ".history");
}

// A damaged one is as good as none, and the next run replaces it.
pb::History ReadHistory(const Path& file) {
  pb::History history;
  if (exists(file) && !history.ParseFromString(ReadFile(file))) history.Clear();
  return history;
}

bool Teaches(const pb::Run& run) {
  const pb::RunDefinition& definition = run.definition();
  return !definition.name().empty() && !IsChain(definition) && AtRest(run.status().state()) &&
         run.status().packets_done() > 0 && definition.outbox().empty() &&
         std::ranges::count(definition.parameters(), "no-learn", &pb::Parameter::name) == 0;
}

pb::History WithRun(pb::History history, Client& client, const pb::Run& run) {
  RunReader reader(client, run);
  Timings timings(run.definition().plan().packets());
  reader.ForEachPage(false, [&](const pb::Page& page, std::string_view) { timings.Take(page); });
  return Learn(std::move(history), run.definition(), timings,
               [&](const auto& take) { reader.ForEachChunk(take); });
}

}  // namespace

std::optional<pb::History> HistoryOf(const pb::Job& job, const Arguments& arguments) {
  if (job.name().empty() || job.packing().no_learn()) return std::nullopt;
  try {
    pb::History history = ReadHistory(HistoryFile(job.name(), arguments));
    if (const std::optional<Access> fleet = FleetAccess(arguments)) {
      Client client(*fleet);
      pb::Request request;
      request.mutable_find()->set_name(job.name());
      const pb::Run latest = client.Call(std::move(request)).run();
      if (Teaches(latest) && latest.definition().token() != history.run()) {
        history = WithRun(std::move(history), client, latest);
      }
    }
    // `plan` needs no command, and then takes the job to be as before.
    const bool as_before = job.execution().ByteSizeLong() == 0 && history.program() != 0;
    if (as_before || IsHistoryOf(history, job.execution())) return history;
  } catch (const std::exception& error) {
    Console().Say(fmt::format("planning without the job's history: {}", error.what()));
  }
  return std::nullopt;
}

void LearnFrom(Client& client, const pb::Run& run, const Arguments& arguments) {
  if (!Teaches(run)) return;
  try {
    const Path file = HistoryFile(run.definition().name(), arguments);
    const pb::History history = WithRun(ReadHistory(file), client, run);
    LocalState(StateFolder(arguments)).MakeNamesFolder();
    WriteFileAtomically(file, history.SerializeAsString());
  } catch (const std::exception& error) {
    Console().Say(fmt::format("the job's history stays as it was: {}", error.what()));
  }
}

}  // namespace ballast
