#pragma once

#include <memory>
#include <string>

#include "common/access.h"
#include "common/ids.h"

namespace zmq {
class context_t;
}

namespace ballast {
namespace pb {
class FromBroker;
class ToBroker;
}  // namespace pb

// The one context of this process, so that inproc addresses meet.
zmq::context_t& ZmqContext();

// A worker's or client's connection to a broker. It reconnects by itself, and messages can be lost
// when it does. For one thread.
class Link {
 public:
  explicit Link(const Access& access);
  ~Link();

  // Stamps the version. Never blocks: a message that finds the queue full is dropped.
  void Send(pb::ToBroker& message);

  // Takes one message if there is one. Throws an Error when the broker refuses us for good: a wrong
  // key, role or version.
  bool Receive(pb::FromBroker& message);

  // Sleeps until there may be something to receive, `other` (a descriptor, or -1) is readable, a
  // signal arrives or `timeout` has passed.
  void Wait(Duration timeout, int other = -1);

  // Whether the connection was made anew since the last call. What was under way may be lost.
  bool TakeReconnected();

  // Why the broker may be silent, such as "nothing listens at tcp://...".
  std::string Diagnosis() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ballast
