#include "cli/once.h"

#include "cli/attendant.h"
#include "cli/place.h"
#include "cli/site.h"
#include "client/run_text.h"
#include "common/text.h"

namespace ballast {
namespace {

uint32_t ChainGiven(const Arguments& arguments) {
  return static_cast<uint32_t>(arguments.Integer("chain", 1, INT32_MAX).value_or(0));
}

ExitCode ConcludePruned(const Arguments& arguments, const pb::RunStatus& run) {
  if (arguments.Has("json")) {
    Console().Pass(StatusJson(run));
  } else {
    Console().Say(fmt::format("{} had this key, ended {} and has been pruned: nothing to run",
                              RunLabel(run), StateWords(run.state())));
  }
  if (run.state() == pb::RUN_DONE) return ExitCode::kDone;
  return run.state() == pb::RUN_FAILED ? ExitCode::kFailed : ExitCode::kUnfinished;
}

}  // namespace

// Names are printable, so a line break parts them, and no key is the start of another.
std::string OnceKey(const std::string& job, const std::string& given) {
  return fmt::format("{}\n{}\n#", job, given);
}

std::string StepKey(uint32_t chain, const std::string& step) {
  return fmt::format("\n{}\n{}\n#", chain, step);
}

std::string OnceKey(const Arguments& arguments, const std::string& job) {
  if (arguments.Has("chain")) {
    if (!arguments.Has("step")) Fail("--chain needs --step");
    return StepKey(ChainGiven(arguments), arguments.Text("step"));
  }
  if (!arguments.Has("once")) return "";
  if (job.empty()) Fail("--once needs --name");
  CheckName(arguments.Text("once"), "--once");
  return OnceKey(job, arguments.Text("once"));
}

void MarkOnce(const Arguments& arguments, pb::RunDefinition& definition) {
  definition.set_token(OnceKey(arguments, definition.name()));
  definition.set_chain(ChainGiven(arguments));
}

std::optional<pb::RunStatus> StartedBefore(const Arguments& arguments, const pb::Job& job) {
  const std::string key = OnceKey(arguments, job.name());
  if (key.empty()) return std::nullopt;
  Site site(arguments);
  if (site.fleet() != nullptr) {
    site.fleet()->set_patience(PatienceOf(job.dispatch()));
  } else if (arguments.Has("detach")) {
    Fail("--once cannot go with --detach for a local run");
  }
  return site.FindOnce(key);
}

ExitCode SeeToItsEnd(const Arguments& arguments, const pb::RunStatus& run) {
  if (run.pruned()) return ConcludePruned(arguments, run);
  Arguments resume{.options = {{"once", {}}}, .operand = std::to_string(run.id())};
  for (const char* name : {"access", "state-dir", "json", "detach"}) {
    if (arguments.Has(name)) resume.options[name] = arguments.List(name);
  }
  return ResumeVerb().run(resume);
}

bool LeavesAlone(const Arguments& arguments, pb::Mode mode) {
  return arguments.Has("once") && mode != pb::MODE_GO && mode != pb::MODE_INTERRUPTED;
}

}  // namespace ballast
