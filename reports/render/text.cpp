#include "reports/render/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "support/json/json.hpp"

namespace opgate {
namespace {

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) != 0x80; }

std::string escape_controls(std::string_view raw, std::string_view kept) {
  const std::string text = valid_utf8(raw);
  std::string out;
  for (std::string_view rest = text; !rest.empty();) {
    const auto byte = static_cast<unsigned char>(rest[0]);
    size_t length = 1;
    if (byte == 0xc2 && static_cast<unsigned char>(rest[1]) < 0xa0) {  // The C1 controls.
      out += fmt::format("\\x{:02x}", static_cast<unsigned char>(rest[1]));
      length = 2;
    } else if (rest.starts_with("\uFFFE") || rest.starts_with("\uFFFF")) {  // Not characters in XML.
      out += "\uFFFD";
      length = 3;
    } else if ((byte < 0x20 || byte == 0x7f) && kept.find(rest[0]) == std::string_view::npos) {
      out += fmt::format("\\x{:02x}", byte);
    } else {
      out += rest[0];
    }
    rest.remove_prefix(length);
  }
  return out;
}

}  // namespace

std::string printable(std::string_view text) { return escape_controls(text, "\n\t"); }
std::string printable_line(std::string_view text) { return escape_controls(text, ""); }

size_t text_width(std::string_view text) { return std::count_if(text.begin(), text.end(), starts_character); }

std::string shortened(std::string_view text, size_t width) {
  if (text_width(text) <= width) return std::string(text);
  size_t end = 0;
  for (size_t seen = 0; !starts_character(text[end]) || ++seen < width;) ++end;
  return std::string(text.substr(0, end)) + "…";
}

std::string without_numbers(std::string text) {
  std::erase_if(text,
                [](char c) { return std::string_view("0123456789.,+- ").find(c) != std::string_view::npos; });
  return text;
}

std::string format_figure(double value) {
  if (!(value > 0) || std::isinf(value)) return fmt::format("{}", value);
  const int decimals = std::clamp(2 - static_cast<int>(std::floor(std::log10(value))), 0, 6);
  return fmt::format("{:.{}f}", value, decimals);
}

std::string format_time(double microseconds) {
  if (microseconds < 1e3) return format_figure(microseconds) + " us";
  if (microseconds < 1e6) return format_figure(microseconds / 1e3) + " ms";
  return format_figure(microseconds / 1e6) + " s";
}

std::string format_change(double ratio) { return fmt::format("{:+.1f}%", (ratio - 1) * 100); }

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace opgate
