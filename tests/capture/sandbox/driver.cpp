// Runs a command in the sandbox and writes the outcome to a file, one fact a line.
// Usage: sandbox_driver REPORT SCRATCH [OPTION...] -- COMMAND...
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <fstream>

#include "capture/sandbox/sandbox.hpp"
#include "core/error.hpp"

namespace {

using namespace mapsim::capture;

/// Refuses a system call, as a container's filter does.
void deny(unsigned call) {
  std::array<sock_filter, 4> steps{{{BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
                                    {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, call},
                                    {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | EPERM},
                                    {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW}}};
  const sock_fprog filter{steps.size(), steps.data()};
  ::prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL);
  if (::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) std::abort();
}

void run(const SandboxedJob& job, std::ostream& report) {
  std::filesystem::create_directory(job.scratch);
  try {
    const SandboxOutcome outcome = run_in_sandbox(job);
    report << "status " << outcome.ending.status << "\ninterruption " << outcome.interruption << '\n';
    for (const std::string& path : outcome.held_back.written) report << "written " << path << '\n';
    for (const std::string& path : outcome.held_back.deleted) report << "deleted " << path << '\n';
    for (const std::string& note : outcome.notes) report << "note " << note << '\n';
  } catch (const mapsim::InputError& error) {
    report << "error " << error.what() << '\n';
  }
  sigset_t mask{};
  ::sigprocmask(SIG_BLOCK, nullptr, &mask);
  if (::sigismember(&mask, SIGINT) == 1) report << "error SIGINT is still blocked\n";
  remove_scratch(job.scratch);
}

}  // namespace

int main(int count, char** words) {
  if (count < 5) return 2;
  SandboxedJob job;
  job.scratch = words[2];
  int runs = 1, at = 3;
  for (; std::string{words[at]} != "--"; ++at) {
    const std::string option = words[at];
    if (option == "no-namespaces") deny(SYS_unshare);
    if (option == "no-mounts") deny(SYS_mount);
    if (option == "no-landlock") deny(444);
    if (option == "allow-writes") job.holds_writes_back = false;
    if (option == "to-stderr") job.output = JobOutput::to_standard_error;
    if (option == "discard") job.output = JobOutput::discarded;
    if (option == "twice") runs = 2;
    if (option == "settings") job.settings = {{"ADDED", "yes"}, {"REMOVED", std::nullopt}};
    if (option.starts_with('/')) job.writable.emplace_back(option);
  }
  job.command.assign(words + at + 1, words + count);
  std::ofstream report{words[1]};
  for (; runs > 0; --runs) run(job, report);
}
