// Lets the Python hook write its history before SIGTERM ends the process.
//
// A Python handler would not do: it runs only when the main thread does, and that may be stuck in a collective. This
// one wakes the hook's thread through a pipe, and sets a timer that ends the process even if that thread never runs.
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <ctime>

namespace {

constexpr std::time_t grace_seconds = 3;
constexpr useconds_t recorder_period = 300'000;  // The recorder writes its own records within this time.

std::atomic<pid_t> owner = 0;
std::atomic<int> alarm_pipe = -1;
std::atomic<bool> signalled = false;
timer_t deadline{};

void on_sigterm(int signal);

/// False if the program has put another handler in this one's place.
bool restore_default() {
  struct sigaction current {};
  return ::sigaction(SIGTERM, nullptr, &current) == 0 && current.sa_handler == on_sigterm &&
         std::signal(SIGTERM, SIG_DFL) != SIG_ERR;
}

void on_sigterm(int signal) {
  if (!restore_default()) return;  // That handler only passes the signal on.
  if (owner != ::getpid()) {       // A forked child has no history, and must not wake its parent.
    std::raise(signal);
    return;
  }
  const int errno_of_job = errno;
  const itimerspec once{{}, {grace_seconds, 0}};
  signalled = true;
  ::timer_settime(deadline, 0, &once, nullptr);
  [[maybe_unused]] const ssize_t written = ::write(alarm_pipe, "!", 1);
  errno = errno_of_job;
}

}  // namespace

/// Does nothing if the program handles or ignores SIGTERM itself.
extern "C" void mapsim_watch_sigterm(int pipe) {
  struct sigaction action {};
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGTERM;
  restore_default();
  if (::sigaction(SIGTERM, nullptr, &action) != 0 || action.sa_handler != SIG_DFL ||
      ::timer_create(CLOCK_MONOTONIC, &event, &deadline) != 0)
    return;
  owner = ::getpid();
  alarm_pipe = pipe;
  signalled = false;
  action.sa_handler = on_sigterm;
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGTERM, &action, nullptr);
}

/// If SIGTERM has come, it now takes effect.
extern "C" void mapsim_stop_watching() {
  restore_default();
  if (!signalled || owner != ::getpid()) return;
  ::usleep(recorder_period);
  ::kill(owner, SIGTERM);
}
