#pragma once

#include <optional>
#include <string>
#include <zmq.hpp>

#include "common/access.h"

namespace ballast {

// A broker's keys, and the ZAP handler that checks each client's key. CURVE without a handler
// admits anyone, so this must exist before the socket binds.
class Doorman {
 public:
  // Reads the keys from the folder, or makes them.
  explicit Doorman(Path folder);

  void Guard(zmq::socket_t& socket) const;
  void WriteAccessFiles(const std::string& address) const;

  // The port that the access files name, or 0.
  int LastPort() const;

  // When `socket()` is readable, Answer decides on whoever is knocking.
  zmq::socket_t& socket() { return socket_; }
  void Answer();

  // Of the key that sent this frame. Empty if no key was checked.
  static std::optional<Role> RoleOf(zmq::message_t& frame);

 private:
  Path folder_;
  KeyPair broker_;
  KeyPair worker_;
  KeyPair client_;
  zmq::socket_t socket_;
};

}  // namespace ballast
