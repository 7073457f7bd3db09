// noop_worker ACCESS_FILE: a worker whose handler does nothing, so that only dispatch is measured.

#include <ballast/worker.h>

int main(int argc, char** argv) {
  return ballast::Serve({{"noop", [](ballast::Packet&) {}}}, {.access = argc > 1 ? argv[1] : ""});
}
