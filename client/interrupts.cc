#include "client/interrupts.h"

#include <csignal>
#include <cstdlib>

#include "client/client.h"

namespace ballast {

Interrupts::Interrupts(Console& console)
    : console_(console), watch_([this](int signal) { OnSignal(signal); }) {}

void Interrupts::Aim(const Access& access, uint32_t run) {
  const std::lock_guard lock(mutex_);
  access_ = access;
  run_ = run;
  if (signals_ > 0 && run != 0) TellBroker();
}

std::optional<ExitCode> Interrupts::exit_code() const {
  if (first_signal_ == 0) return std::nullopt;
  return first_signal_ == SIGINT ? ExitCode::kInterrupted : ExitCode::kTerminated;
}

void Interrupts::OnSignal(int signal) {
  if (first_signal_ == 0) first_signal_ = signal;
  const std::lock_guard lock(mutex_);
  if (++signals_ > 2) std::_Exit(static_cast<int>(*exit_code()));
  if (run_ != 0) TellBroker();
}

void Interrupts::TellBroker() {
  const bool gently = signals_ == 1;
  try {
    Client client(access_);
    client.set_waiting_hook([&](Duration) {
      if (closing_) throw Error("the run is no longer followed");
    });
    pb::Changed change;
    change.set_mode(gently ? pb::MODE_INTERRUPTED : pb::MODE_CANCELLED);
    if (client.Change(run_, change).status().packets_held() == 0) return;
    console_.Say(gently ? "letting running packets finish; interrupt again to stop them"
                        : "stopping running packets");
  } catch (const Error& error) {
    if (!closing_) console_.Say(fmt::format("cannot interrupt run {}: {}", run_, error.what()));
  }
}

}  // namespace ballast
