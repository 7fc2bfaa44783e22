#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "backends/shader/module.hpp"

namespace opgate::shader {

struct SourceLine {
  std::string file;
  int line = 0;      ///< From 1.
  std::string text;  ///< Without its line ending. Empty if the source is not available.
};

/// Maps a module's instructions back to its source. It reads OpLine, which glslang's and DXC's `-g` and `-Zi`
/// write, and NonSemantic.Shader.DebugInfo.100, which Slang and `-gV` write. It keeps its own copy of the
/// module.
class SourceMap {
 public:
  /// If the module names a source file without holding its text, the text is read from `folder`.
  explicit SourceMap(const Spirv& spirv, std::string folder = {});

  /// The line that gave the instruction at this word offset. Nothing if the module does not say.
  std::optional<SourceLine> line_at(size_t offset) const;
  /// The same without the line's text, which takes long to find.
  std::optional<SourceLine> position_at(size_t offset) const;
  /// The name that the source gives a variable, a parameter or a value. For a block without an instance name,
  /// it is the block's name. Empty if the module does not say.
  std::string variable_name(uint32_t id) const;
  /// The instruction at this word offset, as spirv-dis prints it. Each call disassembles the whole module.
  std::string disassemble(size_t offset) const;

 private:
  struct Position {
    std::string file;
    int line = 0;  ///< Zero for no line.
  };

  void read_core(const Module& module, const Instruction& instruction);
  void read_debug_info(const Module& module, const Instruction& instruction);
  std::string text_of(const Position& position) const;

  std::vector<uint32_t> words_;
  std::string folder_;
  std::map<size_t, Position> positions_;  ///< Each applies from its word offset to the next entry's.
  std::vector<std::pair<std::string, std::string>> sources_;  ///< The name and text of each embedded file.
  std::map<uint32_t, std::string> names_;
};

}  // namespace opgate::shader
