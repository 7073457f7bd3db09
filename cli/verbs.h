#pragma once

#include <vector>

#include "cli/verb.h"

namespace ballast {

// Every verb, in the order of --help.
const std::vector<Verb>& Verbs();

// Throws an Error, with a suggestion, if there is no such verb.
const Verb& FindVerb(std::string_view name);

// The verb's own options, then those of a job if it takes one.
std::vector<Option> OptionsOf(const Verb& verb);

Verb HelpVerb();

}  // namespace ballast
