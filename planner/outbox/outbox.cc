#include "planner/outbox/outbox.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <filesystem>

#include "common/digest.h"
#include "common/error.h"
#include "common/text.h"
#include "common/url.h"
#include "planner/source/numbered_query.h"
#include "planner/source/sources.h"

namespace ballast {
namespace {

bool StatementUses(const std::string& sql, std::string_view parameter) {
  return std::ranges::count(NumberParameters(sql).names, parameter) != 0;
}

uint64_t DigestOfStatement(const std::string& database, std::string sql, const pb::Job& job) {
  std::string values;
  for (const pb::Parameter& parameter : job.parameters()) {
    if (StatementUses(sql, parameter.name())) values += '\0' + parameter.value();
  }
  absl::RemoveExtraAsciiWhitespace(&sql);
  std::ranges::replace_if(sql, absl::ascii_isspace, ' ');
  return Digest(database + '\0' + sql + values);
}

}  // namespace

Outbox::Outbox(pb::Job job) : job_(std::move(job)) {
  if (!StatementUses(job_.outbox().mark(), kIdParameter)) {
    Fail("--mark must use :id, or it would mark rows that were never sent");
  }
  Connect();
}

void Outbox::Connect() {
  const auto [is_sqlite, place] = AddressOfDatabase(job_.selection());
  auto database = is_sqlite ? OpenSqliteOutbox(place, job_) : OpenPostgresOutbox(place, job_);
  const std::string identity = database->Identity();
  if (!identity_.empty() && identity != identity_) {
    throw Error("--db now leads to another database, of which it is not known what has been sent",
                ExitCode::kUnfinished);
  }
  identity_ = identity;
  digests_ = {DigestOfStatement(identity, job_.outbox().mark(), job_),
              DigestOfStatement(identity, job_.selection().query(), job_)};
  for (const uint64_t digest : digests_) {
    if (database->TryLock(digest)) continue;
    throw Error("this outbox is already being drained, by a job with the same --mark or --query",
                ExitCode::kAlreadyRunning);
  }
  database_ = std::move(database);
}

bool Outbox::IsKnownBy(const pb::Marking& marking) const {
  return std::ranges::find_first_of(digests_, marking.outbox()) != digests_.end();
}

bool Outbox::HasQueryOf(const pb::Marking& marking) const {
  return std::ranges::count(marking.outbox(), digests_.back()) != 0;
}

Outbox::Pass Outbox::Select(PlanSetting setting, Hold hold) {
  const absl::flat_hash_set<std::string> marked = std::exchange(just_marked_, {});
  const absl::flat_hash_set<std::string> missed = std::exchange(just_missed_, {});
  while (true) {
    HoldFilter filter(hold);
    absl::flat_hash_set<std::string> unseen = marked;
    setting.admit = [&](const Row& row) {
      const absl::string_view id(row.values[kIdRole].data(), row.values[kIdRole].size());
      if (missed.contains(id)) {
        throw Error(
            fmt::format("--query still selects the id {}, for which --mark changed no row and "
                        "which --follow would send for ever: make the two agree",
                        Quoted(row.values[kIdRole])),
            ExitCode::kUnfinished);
      }
      unseen.erase(id);
      return filter.Admits(row);
    };
    auto plan = std::make_unique<Plan>(job_, setting);
    if (!marked.empty() && unseen.empty()) {
      throw Error(
          fmt::format("--query still selects the {} just marked, such as {}, which --follow "
                      "would send for ever: make it leave out what --mark has marked",
                      Counted(marked.size(), "id"), Quoted(*std::ranges::min_element(marked))),
          ExitCode::kUnfinished);
    }
    if (!filter.admitted_too_much()) return {std::move(plan), filter.held_rows()};
  }
}

size_t Outbox::Mark(std::vector<std::string> ids) {
  // A packet's rows lie all over the table. In the order of packets, each transaction would rewrite
  // a page for every row. Shorter ids go first, which is the order of numbers.
  std::ranges::stable_sort(ids, [](const std::string& left, const std::string& right) {
    return left.size() != right.size() ? left.size() < right.size() : left < right;
  });
  size_t missed = 0;
  for (size_t first = 0; first < ids.size(); first += kMarksPerTransaction) {
    const std::vector<std::string> unchanged = database_->Mark(
        std::span(ids).subspan(first, std::min(kMarksPerTransaction, ids.size() - first)));
    missed += unchanged.size();
    if (job_.outbox().follow()) just_missed_.insert(unchanged.begin(), unchanged.end());
  }
  // SQLite gives the id of a deleted row to the next new one.
  const bool deleted =
      missed < ids.size() &&
      absl::StartsWithIgnoreCase(absl::StripLeadingAsciiWhitespace(job_.outbox().mark()), "delete");
  if (job_.outbox().follow() && !deleted) just_marked_.insert(ids.begin(), ids.end());
  return missed;
}

pb::Job OutboxToKeep(const pb::Job& job) {
  pb::Job kept;
  const std::string& query = job.selection().query();
  const std::string& mark = job.outbox().mark();
  const auto [is_sqlite, place] = AddressOfDatabase(job.selection());
  kept.mutable_selection()->set_db(is_sqlite ? "sqlite:" + std::filesystem::absolute(place).native()
                                             : DatabaseUrlWithoutPassword(job.selection().db()));
  kept.mutable_selection()->set_query(query);
  kept.mutable_outbox()->set_mark(mark);
  for (const pb::Parameter& parameter : job.parameters()) {
    if (StatementUses(query, parameter.name()) || StatementUses(mark, parameter.name())) {
      *kept.add_parameters() = parameter;
    }
  }
  return kept;
}

}  // namespace ballast
