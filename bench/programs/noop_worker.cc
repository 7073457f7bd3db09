// noop_worker ACCESS_FILE: a worker whose handlers do nothing, so that only dispatch is measured.
// `nap` takes a second over it, give or take half.

#include <ballast/worker.h>

#include <thread>

int main(int argc, char** argv) {
  const auto noop = [](ballast::Packet&) {};
  const auto nap = [](ballast::Packet& packet) {
    std::this_thread::sleep_for(std::chrono::milliseconds(500 + packet.number * 617 % 1000));
  };
  return ballast::Serve({{"noop", noop}, {"nap", nap}}, {.access = argc > 1 ? argv[1] : ""});
}
