#include "client/lease_workers.h"

#include <algorithm>

#include "client/run_reader.h"

namespace ballast {

const std::string& LeaseWorkers::NameOf(LeaseId lease) {
  while (leases_ < Raw(lease)) ReadOn();
  return *std::ranges::lower_bound(stretches_, Raw(lease), {}, &Stretch::last_lease)->worker;
}

void LeaseWorkers::ReadOn() {
  pb::Request request;
  request.mutable_read_log()->set_run(run_);
  request.mutable_read_log()->set_after(pages_);
  const pb::Reply reply = client_.Call(std::move(request));
  if (reply.feed().pages().empty()) {
    throw Error("the run's stored log ends early", ExitCode::kUnfinished);
  }
  pages_ = reply.feed().next();
  ForEachPageOf(reply.feed(), [&](const pb::Page& page, std::string_view) {
    for (const pb::Record& record : page.records()) {
      if (!record.has_granted()) continue;
      const std::string* worker = &*names_.insert(record.granted().worker_name()).first;
      if (stretches_.empty() || stretches_.back().worker != worker)
        stretches_.push_back({0, worker});
      stretches_.back().last_lease = leases_ += record.granted().indexes_size();
    }
  });
}

}  // namespace ballast
