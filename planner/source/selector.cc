#include <absl/strings/ascii.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "common/error.h"
#include "common/file.h"
#include "common/text.h"
#include "planner/source/sources.h"

namespace ballast {
namespace {

constexpr std::string_view kParameterPrefix = "BALLAST_PARAM_";

std::vector<std::string> SelectorEnvironment(const pb::Job& job) {
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const bool of_another_job = std::string_view(*variable).starts_with(kParameterPrefix);
    if (!of_another_job) variables.emplace_back(*variable);
  }
  for (const pb::Parameter& parameter : job.parameters()) {
    std::string name = absl::AsciiStrToUpper(parameter.name());
    std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
    variables.push_back(fmt::format("{}{}={}", kParameterPrefix, name, parameter.value()));
  }
  return variables;
}

std::vector<char*> NullTerminated(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

// Stays in our process group, so that Ctrl-C reaches it and it can ask for a password.
class SelectorProcess {
 public:
  SelectorProcess(const pb::Job& job, int output) : name_(Printable(job.selection().select(0))) {
    const pb::Selection& selection = job.selection();
    std::vector<std::string> words(selection.select().begin(), selection.select().end());
    std::vector<std::string> environment = SelectorEnvironment(job);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    if (!selection.folder().empty()) {
      posix_spawn_file_actions_addchdir_np(&actions, selection.folder().c_str());
    }
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    const int error =
        posix_spawnp(&pid_, words[0].c_str(), &actions, &attributes, NullTerminated(words).data(),
                     NullTerminated(environment).data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) Fail("selector {} cannot start: {}", name_, ErrnoText(error));
  }
  SelectorProcess(const SelectorProcess&) = delete;
  SelectorProcess& operator=(const SelectorProcess&) = delete;
  ~SelectorProcess() {
    if (pid_ == 0) return;
    kill(pid_, SIGKILL);
    Reap();
  }

  void ExpectSuccess() {
    if (pid_ == 0) return;
    const std::optional<int> status = Reap();
    if (!status) FailWithErrno("waiting for selector " + name_);
    if (WIFSIGNALED(*status)) {
      Fail("selector {} was killed by signal {}, so nothing runs", name_, WTERMSIG(*status));
    }
    if (WEXITSTATUS(*status) != 0) {
      Fail("selector {} ended with exit {}, so nothing runs", name_, WEXITSTATUS(*status));
    }
  }

 private:
  std::optional<int> Reap() {
    const pid_t pid = std::exchange(pid_, 0);
    int status = 0;
    while (waitpid(pid, &status, 0) < 0) {
      if (errno != EINTR) return std::nullopt;
    }
    return status;
  }

  std::string name_;
  pid_t pid_ = 0;
};

}  // namespace

void ReadSelector(RowFeed& feed) {
  feed.SetOrigin("the output of " + feed.job().selection().select(0), ", line ");
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) FailWithErrno("a pipe for the selector");
  const Descriptor output(ends[0]);
  Descriptor its_end(ends[1]);
  SelectorProcess process(feed.job(), its_end.get());
  its_end.Close();
  // A failure is told before the last block is parsed: it is the cause of a row cut short.
  const ReadBytes read = BytesOf(output.get(), feed.origin());
  const auto read_and_wait = [&](char* buffer, size_t size) {
    const size_t count = read(buffer, size);
    if (count == 0) process.ExpectSuccess();
    return count;
  };
  ReadText(read_and_wait, "", feed);
}

}  // namespace ballast
