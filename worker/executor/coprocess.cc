// Keeps one process for a slot, and trades a JSON line with it for each call.

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <iterator>
#include <optional>

#include "common/command_template.h"
#include "common/error.h"
#include "common/limits.h"
#include "common/text.h"
#include "worker/executor/program.h"
#include "worker/executor/reply_parser.h"

namespace ballast {
namespace {

class CoprocessExecutor : public Executor {
 public:
  explicit CoprocessExecutor(const ExecutorSetting& setting)
      : launcher_(MakeLauncher(setting)), with_rows_(setting.brief.execution().rows()) {
    CommandTemplate(setting.brief.execution().command())
        .Expand({.run = Raw(setting.run)}, arguments_);
    if (arguments_.empty()) Fail("the job has no command");
    file_ = launcher_.Find(arguments_.front());
  }

  // The end of its input tells the process to leave.
  ~CoprocessExecutor() override {
    if (!process_) return;
    input_.Close();
    Tail errors;
    const Process::Sink discard = [](std::string_view) {};
    Process::Watch watch{
        .output = discard, .errors = errors, .deadline = Clock::now() + kKillGrace};
    Process::Event event = process_->WaitForExit(watch);
    watch.deadline = Clock::now() + kKillGrace;
    if (event == Process::Event::kExit) event = process_->AwaitChildren(watch);
    if (event != Process::Event::kExit) process_->Terminate(errors);
  }

  Verdict Execute(const Call& call) override {
    WriteRequest(call);
    if (!received_.empty()) {
      call.errors.Append(fmt::format("ballast: restarted the coprocess after the stray line {}\n",
                                     Quoted(received_)));
      End(call);
    }
    if (process_) {
      // It may have left since its last reply. Unless it read some of this request, nothing ran.
      Verdict verdict = Exchange(call);
      if (!left_unread_) return verdict;
    }
    try {
      Start();
    } catch (const Error& error) {
      return {.outcome = pb::OUTCOME_CANNOT_START, .error = error.what()};
    }
    return Exchange(call);
  }

 private:
  void WriteRequest(const Call& call) {
    request_.clear();
    fmt::format_to(std::back_inserter(request_), R"({{"packet":{},"attempt":{},"keys":)",
                   call.grant.number(), call.grant.attempt());
    call.AppendJsonKeys(request_);
    if (with_rows_) call.AppendJsonRows(request_ += R"(,"rows":)");
    request_ += "}\n";
  }

  void Start() {
    Pipe pipe;
    fcntl(pipe.write.get(), F_SETFL, O_NONBLOCK);
    process_.emplace(launcher_, file_, arguments_, pipe.read.get());
    input_ = std::move(pipe.write);
  }

  void Forget() {
    process_.reset();
    input_.Close();
    received_.clear();
  }

  void End(const Call& call) {
    process_->Terminate(call.errors);
    Forget();
  }

  // Writes and reads by turns, since either pipe may fill.
  Verdict Exchange(const Call& call) {
    left_unread_ = false;
    size_t written = 0;
    bool writing = true;
    bool has_line = false;
    const Process::Sink sink = [&](std::string_view data) {
      if (received_.size() <= kMaxReplyBytes) received_ += data;
      has_line |= data.find('\n') != std::string_view::npos || received_.size() > kMaxReplyBytes;
    };
    while (!has_line) {
      if (writing) {
        const ssize_t count = write(input_.get(), &request_[written], request_.size() - written);
        written += std::max<ssize_t>(count, 0);
        writing = written < request_.size() && (count >= 0 || errno == EAGAIN);
      }
      const Process::Event event = process_->Wait({.output = sink,
                                                   .errors = call.errors,
                                                   .deadline = call.deadline,
                                                   .stop = call.slot.stop_descriptor(),
                                                   .writable = writing ? input_.get() : -1});
      if (event == Process::Event::kExit) {
        process_->AwaitChildren(
            {.output = sink, .errors = call.errors, .deadline = Clock::now() + kKillGrace});
        if (!has_line) return Exited(written);
      } else if (!has_line &&
                 (event == Process::Event::kDeadline || event == Process::Event::kStop)) {
        Verdict verdict = CutShort(*process_, event, call.errors);
        Forget();
        return verdict;
      }
    }
    return TakeReply(call, written == request_.size());
  }

  Verdict Exited(size_t written) {
    Verdict verdict = JudgeExit(process_->Reap(), arguments_.front());
    int unread = 0;
    left_unread_ = ioctl(input_.get(), FIONREAD, &unread) == 0 && size_t(unread) == written;
    Forget();
    if (verdict.outcome == pb::OUTCOME_DONE) verdict = Failed("exit status 0");
    if (verdict.outcome != pb::OUTCOME_CANNOT_START) {
      verdict.error = "the coprocess ended without a reply: " + verdict.error;
    }
    return verdict;
  }

  Verdict TakeReply(const Call& call, bool was_asked) {
    const std::string_view line = std::string_view(received_).substr(0, received_.find('\n'));
    const bool too_long = line.size() > kMaxReplyBytes;
    const std::optional<CoprocessReply> reply = too_long ? std::nullopt : parser_.Coprocess(line);
    if (!reply || reply->packet != call.grant.number() || !was_asked) {
      Verdict verdict = Failed(
          too_long ? fmt::format("the coprocess's reply is over {} MiB", kMaxReplyBytes / kMiB)
                   : fmt::format("the coprocess wrote {} instead of a reply for packet {}",
                                 Quoted(line), call.grant.number()));
      End(call);
      return verdict;
    }
    received_.erase(0, line.size() + 1);
    if (!reply->ok) {
      return Failed(reply->error.empty() ? "the coprocess replied \"ok\": false"
                                         : Printable(reply->error.substr(0, kStderrTailBytes)));
    }
    call.output.Append(reply->output);
    return {};
  }

  Launcher launcher_;
  const bool with_rows_;
  std::vector<std::string> arguments_;
  std::string file_;
  std::optional<Process> process_;
  Descriptor input_;
  std::string request_;
  std::string received_;
  bool left_unread_ = false;
  ReplyParser parser_;
};

}  // namespace

std::unique_ptr<Executor> MakeCoprocessExecutor(const ExecutorSetting& setting) {
  return std::make_unique<CoprocessExecutor>(setting);
}

}  // namespace ballast
