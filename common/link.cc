#include "common/link.h"

#include <array>
#include <cstring>
#include <zmq.hpp>

#include "common/error.h"
#include "common/frame.h"
#include "common/limits.h"
#include "common/text.h"
#include "schemas/wire.pb.h"

namespace ballast {
namespace {

// A broker with another key hangs up without a word. So does one that is killed, but not this
// often.
constexpr int kHangUpsThatMeanWrongKey = 3;
constexpr int kMaxSockets = 4 * kMaxWorkers;

}  // namespace

zmq::context_t& ZmqContext() {
  // Never destroyed: that would wait for sockets which an exiting process has no need to close.
  static auto* const context = new zmq::context_t(1, kMaxSockets);
  return *context;
}

struct Link::State {
  Access access;
  zmq::socket_t socket{ZmqContext(), zmq::socket_type::dealer};
  zmq::socket_t monitor;
  bool connected = false;
  bool ever_admitted = false;
  bool reconnected = false;
  int hang_ups = 0;

  void Watch() {
    const std::string address = fmt::format("inproc://monitor-{:x}", RandomId());
    Check(zmq_socket_monitor(socket.handle(), address.c_str(), ZMQ_EVENT_ALL) == 0);
    monitor = zmq::socket_t(ZmqContext(), zmq::socket_type::pair);
    monitor.set(zmq::sockopt::linger, 0);
    monitor.set(zmq::sockopt::rcvhwm, 0);  // A full queue would block libzmq's I/O thread.
    monitor.connect(address);
  }

  void ReadEvents() {
    zmq::message_t frame;
    while (monitor && monitor.recv(frame, zmq::recv_flags::dontwait)) {
      if (!frame.more()) continue;  // The address that follows each event.
      uint16_t event = 0;
      std::memcpy(&event, frame.data(), sizeof event);
      OnEvent(event);
    }
  }

  void OnEvent(uint16_t event) {
    if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
      reconnected |= ever_admitted;
      connected = ever_admitted = true;
    } else if (event == ZMQ_EVENT_DISCONNECTED) {
      connected = false;
    } else if (event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH) {
      Fail("the broker at {} refused the key in {}", access.address, access.origin);
    } else if (event == ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL ||
               event == ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL) {
      if (++hang_ups >= kHangUpsThatMeanWrongKey && !ever_admitted && !access.origin.empty()) {
        Fail("the server at {} is not the broker that wrote {}: their keys differ", access.address,
             access.origin);
      }
    }
  }
};

Link::Link(const Access& access) : state_(std::make_unique<State>(access)) {
  zmq::socket_t& socket = state_->socket;
  socket.set(zmq::sockopt::linger, 0);
  socket.set(zmq::sockopt::rcvhwm, 0);  // The broker sends only what we asked or have room for.
  socket.set(zmq::sockopt::maxmsgsize, int64_t{kMaxFrameBytes});
  socket.set(zmq::sockopt::reconnect_ivl, 50);
  socket.set(zmq::sockopt::reconnect_ivl_max, 1000);
  // Keep-alive ends a connection whose far end vanished, so that we dial again.
  socket.set(zmq::sockopt::tcp_keepalive, 1);
  socket.set(zmq::sockopt::tcp_keepalive_idle, 10);
  socket.set(zmq::sockopt::tcp_keepalive_intvl, 5);
  socket.set(zmq::sockopt::tcp_maxrt, 20'000);
  socket.set(zmq::sockopt::connect_timeout, 5'000);
  socket.set(zmq::sockopt::ipv6, access.address.find('[') != std::string::npos);
  if (!access.broker_key.empty()) {
    socket.set(zmq::sockopt::curve_serverkey, access.broker_key);
    socket.set(zmq::sockopt::curve_publickey, KeyPair::FromSecret(access.secret_key).public_key);
    socket.set(zmq::sockopt::curve_secretkey, access.secret_key);
  }
  if (!access.address.starts_with("inproc://")) state_->Watch();
  if (zmq_connect(socket.handle(), access.address.c_str()) != 0) {
    Fail("cannot connect to {}: {}", Quoted(access.address), zmq_strerror(zmq_errno()));
  }
}

Link::~Link() {
  if (state_->monitor) zmq_socket_monitor(state_->socket.handle(), nullptr, 0);
}

void Link::Send(pb::ToBroker& message) {
  message.set_version(kWireVersion);
  zmq::message_t frame = ToFrame(message);
  (void)state_->socket.send(frame, zmq::send_flags::dontwait);
}

bool Link::Receive(pb::FromBroker& message) {
  zmq::message_t frame;
  if (!state_->socket.recv(frame, zmq::recv_flags::dontwait)) return false;
  const std::string& address = state_->access.address;
  const std::string_view bytes = ReceivedBytes(frame);
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    Fail("the broker at {} sent a malformed message", address);
  }
  if (message.has_refusal())
    Fail("the broker at {} refused: {}", address, Printable(message.refusal()));
  return true;
}

void Link::Wait(Duration timeout, int other) {
  std::array<zmq_pollitem_t, 3> items{};
  int count = 0;
  items[count++] = {.socket = state_->socket.handle(), .events = ZMQ_POLLIN};
  if (other >= 0) items[count++] = {.fd = other, .events = ZMQ_POLLIN};
  if (state_->monitor) items[count++] = {.socket = state_->monitor.handle(), .events = ZMQ_POLLIN};
  const auto millis = std::chrono::ceil<std::chrono::milliseconds>(timeout).count();
  zmq_poll(items.data(), count, std::max<int64_t>(millis, 0));
  if (state_->monitor && items[count - 1].revents != 0) state_->ReadEvents();
}

bool Link::TakeReconnected() { return std::exchange(state_->reconnected, false); }

std::string Link::Diagnosis() const {
  return fmt::format(fmt::runtime(state_->connected ? "the broker at {} does not answer"
                                                    : "no broker can be reached at {}"),
                     state_->access.address);
}

}  // namespace ballast
