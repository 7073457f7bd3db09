#pragma once

// The report as people read it: what the text and the HTML page both say. Every string is printable
// text, with no markup.

#include <string>
#include <string_view>
#include <vector>

#include "report/model.h"

namespace ballast {

struct ReportOutline {
  struct Column {
    std::string_view title;
    bool numeric = true;
  };
  struct Table {
    std::string caption;  // Says which rows these are, if they are not all.
    std::vector<Column> columns;
    std::vector<std::vector<std::string>> rows;
  };
  struct Part {
    std::string_view title;
    std::string summary;
    std::vector<Table> tables;
  };

  std::string title;
  std::string counts;
  std::vector<Part> parts;
  std::string efficiency;
  std::vector<std::string> advice;
};

// A table with more than `most_rows` rows keeps those that matter most.
ReportOutline OutlineOf(const ReportModel& model, size_t most_rows);

}  // namespace ballast
