#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "common/link.h"
#include "schemas/wire.pb.h"

namespace ballast {

// Asks a broker. A request is repeated until it is answered, so it rides through a restart.
class Client {
 public:
  explicit Client(const Access& access);

  // Throws the broker's Error, or one with exit code 3 when the broker stays silent.
  pb::Reply Call(pb::Request request);

  // How long a silent broker is waited for. A few seconds, until this is called.
  void set_patience(Duration patience) { patience_ = patience; }

  // Called several times a second while a reply is awaited, with how long it has been. It may
  // throw.
  void set_waiting_hook(std::function<void(Duration)> hook) { waiting_hook_ = std::move(hook); }

  // By id, by name, or the latest if `run` is empty.
  std::optional<pb::Run> Find(std::string_view run);

  pb::Run Change(uint32_t run, pb::Changed change);

  std::string Diagnosis() const { return link_.Diagnosis(); }

 private:
  Link link_;
  Duration patience_;
  std::function<void(Duration)> waiting_hook_;
  uint64_t last_id_ = 0;
};

}  // namespace ballast
