#include <unistd.h>

#include "cli/stored_run.h"
#include "cli/verb.h"
#include "client/run_reader.h"
#include "common/file.h"
#include "common/limits.h"
#include "report/views.h"

namespace ballast {
namespace {

// Gathers the pieces of a view into few writes.
void WriteView(int descriptor, std::string_view name,
               const std::function<void(const ReportSink&)>& view) {
  std::string buffer;
  view([&](std::string_view piece) {
    buffer += piece;
    if (buffer.size() < 64 * kKiB) return;
    WriteAll(descriptor, buffer, name);
    buffer.clear();
  });
  WriteAll(descriptor, buffer, name);
}

ExitCode ShowReport(const Arguments& arguments) {
  StoredRun stored(arguments, StoredRun::Use::kRead);
  RunReader reader(stored.client(), stored.run());
  const ReportModel model = ReadReport(reader);
  const auto rows = [&](size_t usual) { return arguments.Has("all") ? SIZE_MAX : usual; };

  if (arguments.Has("html")) {
    const std::string path = arguments.Text("html");
    AtomicFile page(path, 0666);
    WriteView(page.descriptor(), path,
              [&](const ReportSink& sink) { WriteHtmlReport(model, rows(kHtmlReportRows), sink); });
    page.Commit();
  }
  WriteView(STDOUT_FILENO, "standard output", [&](const ReportSink& sink) {
    if (arguments.Has("json")) return WriteJsonReport(model, sink);
    if (!arguments.Has("html")) WriteTextReport(model, rows(kTextReportRows), sink);
  });
  return ExitCode::kDone;
}

}  // namespace

Verb ReportVerb() {
  return {.name = "report",
          .operand = "[RUN]",
          .summary = "show what a run did, and why it took as long as it did",
          .options = {{"html", "FILE", "write one self-contained page, with a timeline per slot"},
                      {"all", "", "list every packet, attempt and group, however many there are"},
                      kJsonOption,
                      kAccessOption,
                      kStateDirOption},
          .run = ShowReport};
}

}  // namespace ballast
