#include "cli/capacity.h"

#include <algorithm>

#include "broker/load_factor.h"
#include "cli/place.h"
#include "client/client.h"
#include "common/limits.h"
#include "common/text.h"
#include "common/wait.h"
#include "worker/agent.h"

namespace ballast {
namespace {

uint32_t EmbeddedSlots(const pb::Dispatch& dispatch) {
  const double load = DefaultLoad();
  const LoadFactor factor = ComputeLoadFactor(dispatch, load);
  return std::min(dispatch.jobs() > 0 ? std::min(dispatch.jobs(), kMaxSlots) : factor.SlotsOf(load),
                  factor.most_attempts);
}

uint32_t SurveyedSlots(const pb::Job& job, const Access& fleet) {
  Client client(fleet);
  if (job.dispatch().has_wait_ms()) client.set_patience(PatienceOf(job.dispatch()));
  pb::Request request;
  *request.mutable_survey()->mutable_dispatch() = job.dispatch();
  *request.mutable_survey()->mutable_execution() = job.execution();
  return client.Call(std::move(request)).capacity().slots();
}

}  // namespace

uint32_t SlotsFor(const pb::Job& job, const Arguments& arguments) {
  const std::optional<Access> fleet = FleetAccess(arguments);
  const uint32_t surveyed = fleet ? SurveyedSlots(job, *fleet) : 0;
  return surveyed > 0 ? surveyed : EmbeddedSlots(job.dispatch());
}

std::string LoadAdvice(const pb::Job& job, const Arguments& arguments) {
  const pb::Dispatch& dispatch = job.dispatch();
  if (dispatch.auto_load_parameter() || dispatch.load_parameter() > 0) return "";
  if (dispatch.read_load() == 0 && dispatch.write_load() == 0) return "";
  pb::Job automatic = job;
  automatic.mutable_dispatch()->set_auto_load_parameter(true);
  const uint32_t now = SlotsFor(job, arguments);
  const uint32_t then = SlotsFor(automatic, arguments);
  if (then <= now) return "";
  return fmt::format(
      "--load-parameter auto would keep the weakest system fully loaded, with {} instead of {}",
      Counted(then, "slot"), now);
}

}  // namespace ballast
