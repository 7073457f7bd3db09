#pragma once

// Makes a C++ program a ballast worker whose functions `ballast run --handler NAME` reaches.
// Link the CMake target ballast::worker.

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>

namespace ballast {

// The work of one call. It and its views live until the handler returns.
class Packet {
 public:
  uint32_t run = 0;
  uint32_t number = 0;
  uint32_t attempt = 0;  // From 1.
  uint32_t slot = 0;     // From 1. No other call has this slot at the same time.
  std::span<const std::string_view> keys;
  std::span<const std::string_view> rows;  // Under --rows: one JSON value each, in source order.

  // Adds to the call's output, which counts once the handler returns or finishes a key.
  virtual void Write(std::string_view output) = 0;

  // Says that keys[key] is done, however the call ends. What was written since the last such call
  // is its output. Both are durable within a second.
  virtual void Finish(size_t key) = 0;
  // Says that keys[key] has failed. Under --sequential, return next: the rest come in a new call.
  virtual void Fail(size_t key, std::string_view error) = 0;
  // True after --timeout or a cancel. A thread cannot be killed, so a long handler should ask now
  // and then, and throw. The keys that are left are then in doubt.
  virtual bool StopRequested() const = 0;

 protected:
  ~Packet() = default;
};

// By name. A handler is called from several threads at once. Returning means that every key is
// done which has not failed. Throwing fails a single key, with the exception's text. Of several
// keys, it leaves in doubt those that were neither finished nor failed, unless the job is --atomic.
using Handlers = std::map<std::string, std::function<void(Packet&)>>;

// As the options of `ballast worker`. Empty or zero means the default.
struct WorkerSettings {
  std::string access;  // The broker's worker.access file. Default: $BALLAST_ACCESS.
  std::string name;
  double load = 0;
  uint32_t slots = 0;
  std::map<std::string, uint32_t> pools;  // With their quotas, or 0.
};

// Serves until it is drained, by SIGINT, SIGTERM or `ballast drain`, and returns the exit status
// for main. Call it before starting other threads, so that it is the one to get those signals.
int Serve(Handlers handlers, const WorkerSettings& settings = {});

}  // namespace ballast
