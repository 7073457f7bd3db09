#pragma once

// What programs have written, in any number of lines, for people and for JSON.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "schemas/plan.pb.h"

namespace ballast {

// Like Printable, but line breaks and tabs stay. Nothing in it can steer a terminal.
std::string PrintableLines(std::string_view bytes);

// Each line after `prefix` and with a line end. The bytes stay as they are.
std::string Indented(std::string_view text, std::string_view prefix);

// How many bytes at the end begin a UTF-8 character that they do not complete.
size_t OpenCharacterBytes(std::string_view bytes);

// key "a", or keys "a", "b" and 7 more. Empty for a plain command.
std::string KeysText(const pb::Payload& payload, std::span<const uint32_t> items);

// Or null.
std::string JsonNumber(std::optional<int64_t> number);

// 2027-01-04 18:15:33, in the local time zone.
std::string ClockText(uint64_t unix_us);

}  // namespace ballast
