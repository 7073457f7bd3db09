#pragma once

// The three forms of the report. docs/report.md describes them.

#include <functional>
#include <string>
#include <string_view>

#include "report/model.h"

namespace ballast {

// The rows of a table, unless all are asked for.
inline constexpr size_t kTextReportRows = 15;
inline constexpr size_t kHtmlReportRows = 200;

// Takes a view piece by piece, so that a large one is never whole in memory.
using ReportSink = std::function<void(std::string_view)>;

void WriteTextReport(const ReportModel& model, size_t most_rows, const ReportSink& sink);
void WriteJsonReport(const ReportModel& model, const ReportSink& sink);
// One page that loads nothing. Its timeline has every attempt, whatever `most_rows` is.
void WriteHtmlReport(const ReportModel& model, size_t most_rows, const ReportSink& sink);

}  // namespace ballast
