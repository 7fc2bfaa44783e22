// Calls for code that runs inside another program. They throw nothing, raise no signal in that program, and
// need only the C library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace opgate::os::guest {

int64_t process_id();

/// Creates a file that must not exist yet, and maps it for as long as the process lives. What is stored there
/// reaches the file even if the process is killed. Null, with errno set, on failure; an empty file may
/// remain.
char* map_new_file(const std::string& path, size_t size);

/// Writes a file under another name, and then renames it, so that a reader never sees a part of it. False,
/// with errno set, on failure; nothing remains then.
bool write_whole_file(const std::string& path, std::span<const std::string_view> pieces);

/// Starts a detached thread that receives none of the program's signals. False if it can't be started.
bool start_thread(const std::function<void()>& body);

/// Whether the text matches a shell glob, in which `*` also matches `/`, or is equal to it.
bool matches_glob(const std::string& glob, const std::string& text);

}  // namespace opgate::os::guest
