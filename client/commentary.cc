#include "client/commentary.h"

#include "client/run_text.h"
#include "common/text.h"

namespace ballast {

void Commentary::Take(const pb::Page& page) {
  for (const pb::Record& record : page.records()) {
    if (record.has_lost()) {
      console_.Say(fmt::format("a worker was lost with {}: {}",
                               Counted(record.lost().leases_size(), "packet"),
                               record.lost().again() ? "will run again" : "in doubt"));
    }
    for (const pb::Result& result : record.finished().results()) {
      if (result.outcome() == pb::OUTCOME_CANNOT_START) {
        unable_workers_[result.worker_name()] = result.trouble().error();
      }
      if (!IsAttempt(result.outcome()) || result.superseded()) continue;
      if (result.outcome() == pb::OUTCOME_DONE) {
        console_.Pass(result.stderr_kept());
      } else {
        console_.Say(TroubleText(result, reader_.PacketAt(PacketIndex{result.index()})));
      }
    }
  }
}

void Commentary::NameUnableWorkers() {
  for (const auto& [worker, error] : unable_workers_) {
    console_.Say(fmt::format("worker {} was left out: {}", Printable(worker), Printable(error)));
  }
}

}  // namespace ballast
