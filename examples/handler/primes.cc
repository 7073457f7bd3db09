// A worker with one handler, which prints the keys that are prime numbers.

#include <ballast/worker.h>

#include <charconv>

namespace {

bool IsPrime(uint32_t number) {
  for (uint64_t divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return number >= 2;
}

void PrintPrimes(ballast::Packet& packet) {
  for (size_t index = 0; index < packet.keys.size(); ++index) {
    const std::string_view key = packet.keys[index];
    uint32_t number = 0;
    const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), number);
    if (error != std::errc() || end != key.data() + key.size()) {
      packet.Fail(index, std::string(key) + " is not a 32-bit number");
    } else if (IsPrime(number)) {
      packet.Write(std::string(key) + "\n");
    }
  }
}

}  // namespace

int main() { return ballast::Serve({{"primes", PrintPrimes}}); }
