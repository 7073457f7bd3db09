#pragma once

// What `run` says about attempts while it goes: failures, losses and the programs' standard error.

#include <map>
#include <string>

#include "client/console.h"
#include "client/run_reader.h"

namespace ballast {

class Commentary {
 public:
  Commentary(Console& console, RunReader& reader) : console_(console), reader_(reader) {}

  // Pages that are not notable may be skipped.
  void Take(const pb::Page& page);
  void NameUnableWorkers();

 private:
  Console& console_;
  RunReader& reader_;
  std::map<std::string, std::string> unable_workers_;
};

}  // namespace ballast
