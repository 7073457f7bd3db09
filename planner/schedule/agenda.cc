#include "planner/schedule/agenda.h"

#include <fmt/core.h>

#include <algorithm>

namespace ballast {
namespace {

constexpr std::string_view kStartOfEventKey = "event ";

}  // namespace

void Agenda::SetTrigger(const pb::Trigger& trigger, Events events, absl::Time written,
                        absl::Time now) {
  schedule_.reset();
  if (!trigger.schedule().empty()) {
    schedule_.emplace(trigger.schedule(), TimeZoneNamed(trigger.time_zone()));
  }
  const std::string schedule = trigger.schedule() + " " + trigger.time_zone();
  FireUpTo(schedule == bookmark_.schedule() ? absl::FromUnixMicros(bookmark_.fired_us()) : now);
  bookmark_.set_schedule(schedule);

  if (trigger.on_event() == bookmark_.on_event()) return;
  bookmark_.set_on_event(trigger.on_event());
  bookmark_.clear_event();
  for (const HeardEvent& event : events) {
    if (event.time < written) bookmark_.set_event(event.number);
  }
}

void Agenda::FireUpTo(absl::Time time) {
  bookmark_.set_fired_us(absl::ToUnixMicros(time));
  next_time_ = schedule_ ? schedule_->Next(time) : absl::InfiniteFuture();
}

const HeardEvent* Agenda::NextEvent(Events events) const {
  const auto next = std::ranges::upper_bound(events, bookmark_.event(), {}, &HeardEvent::number);
  return next == events.end() ? nullptr : &*next;
}

absl::Time Agenda::NextDue(Events events) const {
  const HeardEvent* event = NextEvent(events);
  return event == nullptr ? next_time_ : std::min(next_time_, event->time);
}

bool Agenda::GivesWay(Events events, absl::Time now) const {
  if (bookmark_.open().starts_with(kStartOfEventKey)) return false;
  return NextEvent(events) != nullptr || next_time_ <= now;
}

void Agenda::OpenIfDue(Events events, absl::Time now) {
  if (is_open()) return;
  // An event is due whatever its time, which is by another host's clock.
  const HeardEvent* event = NextEvent(events);
  if (event != nullptr && (next_time_ > now || event->time < next_time_)) {
    bookmark_.set_open(fmt::format("{}{} of {}", kStartOfEventKey, event->number,
                                   absl::FormatTime(event->time, absl::UTCTimeZone())));
    bookmark_.set_open_due_us(absl::ToUnixMicros(event->time));
    bookmark_.set_event(event->number);
  } else if (next_time_ <= now) {
    bookmark_.set_open(absl::FormatTime(next_time_, absl::UTCTimeZone()));
    bookmark_.set_open_due_us(absl::ToUnixMicros(next_time_));
    FireUpTo(now);
  }
}

}  // namespace ballast
