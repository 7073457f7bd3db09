#pragma once

#include "common/error.h"

namespace ballast {

// A journal that is opened for reading has never had a commit.
class EmptyJournal : public Error {
 public:
  using Error::Error;
};

}  // namespace ballast
