#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace opgate {

/// Makes text safe for a terminal and for XML. The result is valid UTF-8, and control characters become
/// escapes such as `\x1b`. Line breaks and tabs are kept.
std::string printable(std::string_view text);
/// Like `printable`, but line breaks and tabs are escaped too.
std::string printable_line(std::string_view text);

/// The number of characters in UTF-8 text.
size_t text_width(std::string_view text);
/// At most `width` characters of UTF-8 text, ending in an ellipsis if any were dropped.
std::string shortened(std::string_view text, size_t width);

/// Removes the numbers. Messages with the same cause usually differ only in their numbers.
std::string without_numbers(std::string text);

/// Three significant digits, or more if the integer part needs them: "0.0123", "12.3", "1234".
std::string format_figure(double value);
/// "12.3 us", "1.23 ms", "12.3 s".
std::string format_time(double microseconds);
/// A ratio as a signed percentage: 1.05 is "+5.0%".
std::string format_change(double ratio);
/// "1 case", "2 cases".
std::string counted(int64_t count, std::string_view noun);

}  // namespace opgate
