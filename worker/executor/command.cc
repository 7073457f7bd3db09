// Runs a command for each call, or the stages read, command and write one after another.

#include <fcntl.h>
#include <unistd.h>

#include <optional>

#include "common/command_template.h"
#include "common/error.h"
#include "common/limits.h"
#include "common/text.h"
#include "worker/executor/program.h"

namespace ballast {
namespace {

struct Stage {
  std::string_view name;
  std::optional<pb::Gate> gate;
  CommandTemplate command;
  std::string file;  // Of the program, unless that varies.
};

// What {file} names, for as long as the stage runs.
class InputFile {
 public:
  explicit InputFile(Path path) : path_(std::move(path)) {}
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile() { unlink(path_.c_str()); }

  const std::string& name() const { return path_.native(); }

  void Fill(const Spool& content) const {
    MakePrivateFolder(path_.parent_path());
    const Descriptor file = OpenFile(path_, O_WRONLY | O_CREAT | O_TRUNC);
    for (uint64_t offset = 0; offset < content.size(); offset += kPieceBytes) {
      WriteAll(file.get(), content.Piece(offset), name());
    }
  }

 private:
  Path path_;
};

void AddStageTimes(pb::StageTimes& times, const Stage& stage, Duration waited, Duration ran) {
  const auto micros = [](Duration span) { return span / std::chrono::microseconds(1); };
  if (!stage.gate) {
    times.set_command_us(times.command_us() + micros(ran));
  } else if (stage.gate == pb::GATE_READ) {
    times.set_read_us(times.read_us() + micros(ran));
    times.set_read_wait_us(times.read_wait_us() + micros(waited));
  } else {
    times.set_write_us(times.write_us() + micros(ran));
    times.set_write_wait_us(times.write_wait_us() + micros(waited));
  }
}

int NullDevice() {
  static const Descriptor device = OpenFile("/dev/null", O_RDONLY);
  return device.get();
}

// The program exited 0, but what its children had yet to do or write is missing.
Verdict ChildrenOutstayed(const Call& call) {
  const bool timed = call.deadline != Instant::max();
  return {.outcome = timed ? pb::OUTCOME_TIMED_OUT : pb::OUTCOME_KILLED,
          .error = fmt::format(
              "the program exited, but a process that it started ran past {} (give it longer with "
              "--timeout; start a daemon with setsid)",
              timed ? "--timeout" : fmt::format("{}s", kChildrenPatience.count()))};
}

class CommandExecutor : public Executor {
 public:
  explicit CommandExecutor(const ExecutorSetting& setting)
      : setting_(setting), execution_(setting.brief.execution()), launcher_(MakeLauncher(setting)) {
    AddStage("read", pb::GATE_READ, execution_.read());
    AddStage("command", std::nullopt, execution_.command());
    AddStage("write", pb::GATE_WRITE, execution_.write());
    if (stages_.empty()) Fail("the job has no command");
  }

  Batching batching() const override { return batching_; }

  Verdict Execute(const Call& call) override {
    keys_.clear();
    for (const uint32_t item : call.items) keys_.emplace_back(call.payload.keys(int(item)));
    launcher_.Set("BALLAST_PACKET", std::to_string(call.grant.number()));
    launcher_.Set("BALLAST_ATTEMPT", std::to_string(call.grant.attempt()));
    if (stages_.size() > 1 || stages_.front().gate) return RunStages(call);
    Spool input;
    return RunProgram(call, stages_.front(), input, call.output);
  }

 private:
  void AddStage(std::string_view name, std::optional<pb::Gate> gate,
                const google::protobuf::RepeatedPtrField<std::string>& words) {
    if (words.empty()) return;
    Stage& stage = stages_.emplace_back(Stage{name, gate, CommandTemplate(words)});
    if (stage.command.Uses(Placeholder::kKey)) batching_ = Batching::kKey;
    if (stage.command.UsesRange() && batching_ != Batching::kKey) batching_ = Batching::kRange;
    if (stage.command.ProgramVaries()) return;
    stage.command.Expand({}, arguments_);
    stage.file = launcher_.Find(arguments_.front());
  }

  Verdict RunStages(const Call& call) {
    Spool input;
    for (const Stage& stage : stages_) {
      const bool first = &stage == &stages_.front();
      Duration waited{};
      if (stage.gate ? !call.Enter(*stage.gate, waited) : call.slot.stopped()) {
        return first ? Verdict{.outcome = pb::OUTCOME_RETURNED} : Stopped();
      }
      Spool output;
      const Instant start = Clock::now();
      Verdict verdict =
          RunProgram(call, stage, input, &stage == &stages_.back() ? call.output : output);
      AddStageTimes(*call.result.mutable_stages(), stage, waited, Clock::now() - start);
      if (stage.gate) call.slot.Leave();
      if (verdict.outcome != pb::OUTCOME_DONE) {
        verdict.error = fmt::format("{} stage: {}", stage.name, verdict.error);
        // An earlier stage has run, so this was an attempt, and must not be repeated unasked.
        if (!first && verdict.outcome == pb::OUTCOME_CANNOT_START) {
          verdict.outcome = pb::OUTCOME_FAILED;
        }
        verdict.too_large &= first;
        return verdict;
      }
      input = std::move(output);
    }
    return {};
  }

  void WritePayload(const Call& call, Spool& input) const {
    if (execution_.rows()) {
      input.Append(setting_.brief.header());
      for (const uint32_t row : call.rows) input.Append(call.payload.rows(int(row)));
      return;
    }
    const char end = execution_.null_separated() ? '\0' : '\n';
    for (const std::string_view key : keys_) {
      input.Append(key);
      input.Append({&end, 1});
    }
  }

  // Hands the stage its input, as {file} or on standard input, and starts it.
  void Start(const Call& call, const Stage& stage, Spool& input, std::optional<InputFile>& file,
             std::optional<Process>& process) {
    const bool to_file = stage.command.Uses(Placeholder::kFile);
    const bool wants_payload = to_file || execution_.rows() || !stage.command.UsesKeys();
    if (&stage == &stages_.front() && wants_payload) WritePayload(call, input);
    if (to_file) {
      file.emplace(setting_.guardian->folder() / fmt::format("slot-{}", setting_.slot));
      file->Fill(input);
      input.Truncate(0);
    }
    const Descriptor stream = input.size() > 0 ? input.Release() : Descriptor();
    stage.command.Expand({.keys = keys_,
                          .file = file ? std::string_view(file->name()) : "",
                          .packet = call.grant.number(),
                          .run = Raw(setting_.run)},
                         arguments_);
    if (arguments_.empty()) Fail("the command is empty, since the packet has no keys");
    process.emplace(launcher_, stage.file.empty() ? launcher_.Find(arguments_.front()) : stage.file,
                    arguments_, stream ? stream.get() : NullDevice());
  }

  Verdict RunProgram(const Call& call, const Stage& stage, Spool& input, Spool& output) {
    std::optional<InputFile> file;
    std::optional<Process> process;
    Verdict verdict;
    try {
      Start(call, stage, input, file, process);
    } catch (const Error& error) {
      if (error.code() == ExitCode::kUnfinished) throw;
      verdict = {.outcome = pb::OUTCOME_CANNOT_START, .error = error.what()};
    }
    if (process) verdict = Follow(call, *process, output);
    // A missing program that a key names says nothing about this worker.
    if (verdict.outcome == pb::OUTCOME_CANNOT_START && stage.command.ProgramVaries()) {
      verdict.outcome = pb::OUTCOME_FAILED;
      verdict.exit_code = 127;
    }
    return verdict;
  }

  Verdict Follow(const Call& call, Process& process, Spool& output) const {
    const Process::Sink sink = [&](std::string_view data) { output.Append(data); };
    Process::Watch watch{.output = sink,
                         .errors = call.errors,
                         .deadline = call.deadline,
                         .stop = call.slot.stop_descriptor()};
    Process::Event event = process.WaitForExit(watch);
    if (event != Process::Event::kExit) return CutShort(process, event, call.errors);
    if (watch.deadline == Instant::max()) watch.deadline = Clock::now() + kChildrenPatience;
    event = process.AwaitChildren(watch);
    if (event != Process::Event::kExit) process.Terminate(call.errors);
    Verdict verdict = JudgeExit(process.Reap(), arguments_.front());
    if (event == Process::Event::kExit || verdict.outcome != pb::OUTCOME_DONE) return verdict;
    return event == Process::Event::kStop ? Stopped() : ChildrenOutstayed(call);
  }

  const ExecutorSetting setting_;
  const pb::Execution& execution_;
  Launcher launcher_;
  std::vector<Stage> stages_;
  Batching batching_ = Batching::kPacket;
  std::vector<std::string_view> keys_;
  std::vector<std::string> arguments_;
};

}  // namespace

std::unique_ptr<Executor> MakeCommandExecutor(const ExecutorSetting& setting) {
  return std::make_unique<CommandExecutor>(setting);
}

}  // namespace ballast
