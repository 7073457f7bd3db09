#include <fmt/format.h>

#include <algorithm>

#include "report/outline.h"
#include "report/views.h"

namespace ballast {
namespace {

size_t CharacterCount(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xc0) != 0x80; });
}

void WriteTextTable(const ReportOutline::Table& table, const ReportSink& sink) {
  std::vector<std::string> titles;
  std::vector<size_t> widths;
  for (const ReportOutline::Column& column : table.columns) {
    titles.emplace_back(column.title);
    widths.push_back(column.title.size());
  }
  for (const auto& row : table.rows) {
    for (size_t at = 0; at < row.size(); ++at) {
      widths[at] = std::max(widths[at], CharacterCount(row[at]));
    }
  }
  const auto write_row = [&](const std::vector<std::string>& row) {
    std::string line;
    for (size_t at = 0; at < row.size(); ++at) {
      const std::string padding(widths[at] - CharacterCount(row[at]), ' ');
      line += "  " + (table.columns[at].numeric ? padding + row[at] : row[at] + padding);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    sink(line + "\n");
  };
  sink(table.caption.empty() ? "\n" : fmt::format("\n  {}\n", table.caption));
  write_row(titles);
  for (const auto& row : table.rows) write_row(row);
}

}  // namespace

void WriteTextReport(const ReportModel& model, size_t most_rows, const ReportSink& sink) {
  const ReportOutline outline = OutlineOf(model, most_rows);
  sink(fmt::format("{}\n{}\n", outline.title, outline.counts));
  if (!model.failures.shown.empty()) sink("\nFailures\n" + FailureGroupsText(model.failures, "  "));
  for (const ReportOutline::Part& part : outline.parts) {
    sink(fmt::format("\n{}\n  {}\n", part.title, part.summary));
    for (const ReportOutline::Table& table : part.tables) WriteTextTable(table, sink);
  }
  sink(fmt::format("\nEfficiency\n  {}\n", outline.efficiency));
  if (!outline.advice.empty()) sink("\nAdvice\n");
  for (const std::string& sentence : outline.advice) sink(fmt::format("  - {}\n", sentence));
}

}  // namespace ballast
