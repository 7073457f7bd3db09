#pragma once

// The tables of verbs and options, as text for people and for their shell.

#include <string>

#include "cli/verb.h"

namespace ballast {

std::string Overview();                  // ballast --help
std::string VerbHelp(const Verb& verb);  // ballast VERB --help
std::string MarkdownReference();         // docs/options.md
std::string ManPage();
std::string BashCompletion();

}  // namespace ballast
