#include "capture/sandbox/mirror.hpp"

#include <sys/stat.h>

#include <deque>

namespace mapsim::capture {

FolderMirror::FolderMirror(const JobPlaces& places) : root_{places.scratch / "mirror"}, linked_{places.writable} {
  linked_.push_back(places.scratch);
}

fs::path FolderMirror::add(const fs::path& folder) {
  constexpr std::size_t most_at_top = 10'000, most_in_a_folder = 500;
  const std::vector<fs::path> top = entries_in(folder, most_at_top);
  if (top.size() == most_at_top || lies_in_any(folder, linked_)) return folder;
  fs::path way;
  for (const fs::path& name : folder) {
    way /= name;
    if (way != folder) open(way, entries_in(way, most_in_a_folder), false);
  }
  open(folder, top, true);

  std::size_t budget = 2000;
  for (std::deque<fs::path> queue{top.begin(), top.end()}; !queue.empty() && budget > 0; queue.pop_front()) {
    const fs::path& next = queue.front();
    if (!is_folder(next) || !may_write(next) || lies_in_any(next, linked_) || next.filename() == ".git") continue;
    if (is_there(next / "pyvenv.cfg") || is_there(next / "conda-meta")) continue;
    const std::size_t limit = std::min(budget, most_in_a_folder);
    const std::vector<fs::path> entries = entries_in(next, limit);
    if (entries.size() == limit) continue;
    budget -= entries.size();
    open(next, entries, true);
    queue.insert(queue.end(), entries.begin(), entries.end());
  }
  return image_of(folder);
}

/// Turns the symlink to `folder` into a folder. Its parent is one already, so nothing is written through a symlink.
void FolderMirror::open(const fs::path& folder, const std::vector<fs::path>& entries, bool copies) {
  if (!is_folder(image_of(folder))) {
    fs::remove(image_of(folder));
    fs::create_directory(image_of(folder));
    made_[folder] = stamp_of(image_of(folder));
  }
  for (const fs::path& entry : entries) {
    if (made_.contains(entry)) continue;
    const fs::path image = image_of(entry);
    std::error_code error;
    if (const fs::path target = fs::read_symlink(entry, error); !error) {
      fs::create_symlink(target, image);
    } else if (!copies || !copy_if_small(entry, image, copy_budget_)) {
      fs::create_symlink(entry, image);
    }
    made_[entry] = stamp_of(image);
  }
}

FolderMirror::Stamp FolderMirror::stamp_of(const fs::path& path) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0 || S_ISDIR(status.st_mode)) return {.type = type_at(path)};
  return {.type = type_at(path),
          .inode = status.st_ino,
          .size = status.st_size,
          .seconds = status.st_mtim.tv_sec,
          .nanoseconds = status.st_mtim.tv_nsec};
}

void FolderMirror::compare(const fs::path& folder, HeldBack& changes) const {
  for (const fs::path& image : entries_in(image_of(folder))) {
    const fs::path real = folder / image.filename();
    const auto made = made_.find(real);
    if (made == made_.end() || made->second != stamp_of(image)) {
      changes.written.push_back(real);
    } else if (is_folder(image)) {
      compare(real, changes);
    }
  }
}

HeldBack FolderMirror::changes() const {
  HeldBack changes;
  compare("/", changes);
  for (const auto& [real, stamp] : made_) {
    if (!is_there(image_of(real)) && is_folder(image_of(real.parent_path()))) changes.deleted.push_back(real);
  }
  return changes;
}

}  // namespace mapsim::capture
