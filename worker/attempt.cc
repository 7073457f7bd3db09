#include "worker/attempt.h"

#include <algorithm>
#include <numeric>

#include "common/error.h"
#include "common/limits.h"

namespace ballast {
namespace {

constexpr uint32_t kNoRow = UINT32_MAX;
constexpr uint32_t kNoItem = UINT32_MAX;

pb::ItemState StateAfter(pb::Outcome outcome) {
  switch (outcome) {
    case pb::OUTCOME_DONE:
      return pb::ITEM_DONE;
    case pb::OUTCOME_FAILED:
      return pb::ITEM_FAILED;
    case pb::OUTCOME_TIMED_OUT:
    case pb::OUTCOME_KILLED:
      return pb::ITEM_IN_DOUBT;
    default:
      return pb::ITEM_NOT_STARTED;
  }
}

// An attempt takes the outcome of its gravest call.
int Gravity(pb::Outcome outcome) {
  const pb::ItemState state = StateAfter(outcome);
  return state == pb::ITEM_DONE ? 0 : state == pb::ITEM_NOT_STARTED ? 1 : int{state};
}

}  // namespace

void Attempt::Run(Executor& executor, const pb::Execution& execution, const pb::Grant& grant,
                  Instant start, pb::Result& result) {
  executor_ = &executor;
  execution_ = &execution;
  grant_ = &grant;
  result_ = &result;
  const std::chrono::milliseconds timeout(execution.timeout_ms());
  deadline_ = timeout.count() == 0 ? Instant::max() : start + timeout;
  started_ = over_ = false;
  output_.Truncate(0);
  parts_.Clear();
  part_end_ = kNoItem;
  if (!Load()) {
    items_.clear();
    Record({}, Failed("the packet is damaged"));
  } else if (items_.size() <= 1) {
    RunHalving(items_);
  } else if (executor.batching() == Batching::kPacket) {
    execution.ordered_output() ? RunStretches(true) : RunHalving(items_);
  } else if (executor.batching() == Batching::kKey) {
    RunEachKey();
  } else if (executor.batching() == Batching::kRange) {
    RunRanges();
  } else {
    RunBulks();
  }
  Conclude();
}

bool Attempt::Load() {
  if (!payload_.ParseFromString(grant_->payload())) return false;
  const uint32_t count = payload_.keys_size();
  states_.assign(count, pb::ITEM_NOT_STARTED);
  units_.assign(payload_.units().begin(), payload_.units().end());
  items_.assign(grant_->items().begin(), grant_->items().end());
  if (items_.empty()) {
    items_.resize(count);
    std::iota(items_.begin(), items_.end(), 0);
  }
  first_rows_.clear();
  const auto in_range = [&](const auto& numbers) {
    return std::ranges::all_of(numbers, [&](uint32_t number) { return number < count; });
  };
  return in_range(items_) && in_range(units_) && in_range(payload_.row_items()) &&
         (units_.empty() || units_.size() == count) &&
         (payload_.rows().empty() || payload_.rows_size() == payload_.row_items_size());
}

std::span<const uint32_t> Attempt::RowsOf(Items items) {
  rows_.resize(payload_.rows_size());
  if (rows_.empty() || items.size() == states_.size()) {
    std::iota(rows_.begin(), rows_.end(), 0);
    return rows_;
  }
  if (first_rows_.empty()) {
    first_rows_.assign(states_.size(), kNoRow);
    next_rows_.resize(payload_.rows_size());
    for (int row = payload_.rows_size() - 1; row >= 0; --row) {
      next_rows_[row] = std::exchange(first_rows_[payload_.row_items(row)], row);
    }
  }
  rows_.clear();
  for (const uint32_t item : items) {
    for (uint32_t row = first_rows_[item]; row != kNoRow; row = next_rows_[row]) {
      rows_.push_back(row);
    }
  }
  std::ranges::sort(rows_);
  return rows_;
}

// In an ordered unit, the items behind one that did not succeed share its state. Were they not
// started, the broker would grant them again at once, and they would overtake it.
void Attempt::RunEachKey() {
  std::string unit_states(states_.size(), pb::ITEM_DONE);
  for (uint32_t& item : items_) {
    char& unit_state = unit_states[UnitOf(item)];
    if (unit_state == pb::ITEM_DONE) {
      RunHalving({&item, 1});
      if (execution_->ordered_units()) unit_state = states_[item];
    } else {
      states_[item] = unit_state;
    }
  }
}

void Attempt::RunRanges() {
  JoinInterleavedUnits();
  RunStretches(false);
}

// A call does not reach over an item that is not granted, such as one that is done already: a range
// would run it again, and ordered output would have no place for its own.
void Attempt::RunStretches(bool keep_units) {
  std::vector<uint32_t> last_places(keep_units ? states_.size() : 0);
  for (uint32_t place = 0; keep_units && place < items_.size(); ++place)
    last_places[UnitOf(items_[place])] = place;
  size_t reach = 0;
  for (size_t start = 0, end = 1; start < items_.size(); ++end) {
    if (keep_units) reach = std::max<size_t>(reach, last_places[UnitOf(items_[end - 1])]);
    if (end < items_.size() && (end <= reach || items_[end] == items_[end - 1] + 1)) continue;
    if (start > 0) RenewDeadline();
    RunHalving(Items(items_).subspan(start, end - start));
    start = end;
  }
}

// Afterwards each unit is contiguous, so halves of a range do not overlap.
void Attempt::JoinInterleavedUnits() {
  std::vector<uint32_t> last_items(units_.size());
  for (uint32_t item = 0; item < units_.size(); ++item) last_items[units_[item]] = item;
  uint32_t joined = 0;
  uint32_t reach = 0;
  for (uint32_t item = 0; item < units_.size(); ++item) {
    if (item > reach) ++joined;
    reach = std::max(reach, last_items[units_[item]]);
    units_[item] = joined;
  }
}

// The cuts are those of the whole packet, whichever items are granted: a call that is repeated has
// the same rows as before, and so the same idempotency key.
void Attempt::RunBulks() {
  const uint32_t most = execution_->http().bulk() != 0 ? execution_->http().bulk() : kDefaultBulk;
  std::vector<uint32_t> sizes(states_.size());
  for (uint32_t item = 0; item < states_.size(); ++item) ++sizes[UnitOf(item)];
  std::vector<uint32_t> bulk_of_unit;
  uint32_t bulks = 0;
  uint32_t filled = 0;
  for (const uint32_t size : sizes) {
    if (filled > 0 && filled + size > most) {
      ++bulks;
      filled = 0;
    }
    filled += size;
    bulk_of_unit.push_back(bulks);
  }
  std::vector<std::vector<uint32_t>> calls(bulks + 1);
  for (const uint32_t item : items_) calls[bulk_of_unit[UnitOf(item)]].push_back(item);
  for (std::vector<uint32_t>& call : calls) {
    if (!call.empty()) RunHalving(call);
  }
}

void Attempt::RunHalving(Items items) {
  if (over_) return;
  Verdict verdict = MakeCall(items);
  const bool isolate = execution_->isolate() && Gravity(verdict.outcome) > 1;
  if (items.size() < 2 || !(isolate || verdict.too_large) || verdict.stops_run || slot_.stopped()) {
    return Record(items, std::move(verdict));
  }
  std::vector<uint32_t> units;
  for (const uint32_t item : items) units.push_back(UnitOf(item));
  std::ranges::sort(units);
  units.erase(std::ranges::unique(units).begin(), units.end());
  if (units.size() == 1) return Record(items, std::move(verdict));

  // These items have run. That stands, should the attempt end before their half gets its turn.
  if (!verdict.too_large) {
    for (const uint32_t item : items) states_[item] = char(StateAfter(verdict.outcome));
    started_ = true;
  }
  const uint32_t middle = units[units.size() / 2];
  const auto second =
      std::ranges::stable_partition(items, [&](uint32_t item) { return UnitOf(item) < middle; });
  for (const Items half : {items.first(items.size() - second.size()), items.last(second.size())}) {
    errors_.Clear();
    if (isolate) RenewDeadline();
    RunHalving(half);
  }
}

void Attempt::RenewDeadline() {
  if (deadline_ == Instant::max()) return;
  deadline_ = Clock::now() + std::chrono::milliseconds(execution_->timeout_ms());
}

Verdict Attempt::MakeCall(Items items) {
  const bool late = started_ && deadline_ != Instant::max() && Clock::now() >= deadline_;
  if (slot_.stopped() || late) {
    return {.outcome = pb::OUTCOME_RETURNED, .error = late ? TimedOut().error : ""};
  }
  const uint64_t before = output_.size();
  Verdict verdict;
  try {
    verdict = executor_->Execute({.grant = *grant_,
                                  .payload = payload_,
                                  .items = items,
                                  .rows = RowsOf(items),
                                  .deadline = deadline_,
                                  .slot = slot_,
                                  .output = output_,
                                  .errors = errors_,
                                  .result = *result_});
  } catch (const Error& error) {
    verdict = {.outcome = pb::OUTCOME_KILLED, .error = error.what(), .stops_run = true};
  }
  if (verdict.outcome == pb::OUTCOME_DONE) {
    NoteOutput(items, output_.size() - before, verdict.rejected.empty());
  } else {
    output_.Truncate(before);
  }
  return verdict;
}

// Calls share a part for as long as no item between them is left to another attempt.
void Attempt::NoteOutput(Items items, uint64_t bytes, bool whole) {
  if (bytes == 0 || items.empty()) return;
  if (items.front() != part_end_) {
    parts_.add_first_items(items.front());
    parts_.add_sizes(0);
  }
  *parts_.mutable_sizes()->rbegin() += bytes;
  const bool gapless = whole && items.back() - items.front() + 1 == items.size();
  part_end_ = gapless ? items.back() + 1 : kNoItem;
}

void Attempt::Record(Items items, Verdict verdict) {
  const pb::ItemState state = StateAfter(verdict.outcome);
  if (state == pb::ITEM_NOT_STARTED) {
    over_ = true;
  } else {
    started_ = true;
    for (const uint32_t item : items) states_[item] = char(state);
  }
  for (const uint32_t item : verdict.rejected) states_[item] = pb::ITEM_FAILED;
  if (!verdict.rejected.empty()) verdict.outcome = pb::OUTCOME_FAILED;
  over_ |= verdict.stops_run;
  if (verdict.stops_run && Gravity(verdict.outcome) < Gravity(worst_.outcome)) {
    verdict.outcome = worst_.outcome;
  }
  if (verdict.stops_run || Gravity(verdict.outcome) > Gravity(worst_.outcome)) {
    worst_ = std::move(verdict);
    worst_errors_ = errors_.Text();
  }
}

void Attempt::Conclude() {
  if (!parts_.first_items().empty() && *parts_.first_items().rbegin() > 0) {
    *result_->mutable_parts() = parts_;
  }
  // What the gravest call wrote last says more than what the calls after it wrote.
  std::string errors = worst_errors_.empty() ? errors_.Text() : worst_errors_;
  if (!errors.empty()) result_->set_stderr_tail(std::move(errors));
  errors_.Clear();
  if (worst_.outcome == pb::OUTCOME_DONE) return;
  worst_errors_.clear();
  Verdict verdict = std::exchange(worst_, {});
  if (started_ && verdict.outcome == pb::OUTCOME_CANNOT_START) verdict.outcome = pb::OUTCOME_FAILED;
  if (started_ && verdict.outcome == pb::OUTCOME_RETURNED) {
    verdict = verdict.error.empty() ? Stopped() : TimedOut();
  }
  result_->set_outcome(verdict.outcome);
  if (verdict.outcome == pb::OUTCOME_RETURNED) return;
  pb::Trouble& trouble = *result_->mutable_trouble();
  trouble.set_error(std::move(verdict.error));
  trouble.set_exit_code(verdict.exit_code);
  trouble.set_signal(verdict.signal);
  trouble.set_stops_run(verdict.stops_run);
  const auto differs = [&](uint32_t item) { return states_[item] != StateAfter(verdict.outcome); };
  // Without the list, the outcome would also be read as that of the items that were not granted.
  const bool partial = started_ && !items_.empty() && items_.size() < states_.size();
  if (partial || std::ranges::any_of(items_, differs)) trouble.set_items(states_);
}

}  // namespace ballast
