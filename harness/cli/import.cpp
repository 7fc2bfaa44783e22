#include <filesystem>
#include <memory>

#include "harness/cli/command.hpp"
#include "harness/gate/rerun.hpp"
#include "harness/import/importer.hpp"
#include "harness/import/write_imported.hpp"
#include "support/error.hpp"
#include "support/files/files.hpp"
#include "support/text/tell.hpp"

namespace opgate {
namespace {

int import_and_write(const ImportRequest& request) {
  if (request.out.empty()) fail("--out: the folder's name is empty");
  const Imported imported = import_model(request);
  write_imported(imported, request);
  std::string report = imported.report;
  for (const CaseFile& file : imported.files) {
    report += fmt::format("wrote {}: {} case{}\n", (std::filesystem::path(request.out) / file.name).string(),
                          file.cases.size(), file.cases.size() == 1 ? "" : "s");
  }
  if (!imported.files.empty())
    report += fmt::format("to run them: {}\n", shell_command({"opgate", "run", request.out}));
  write_file("-", report);
  if (!imported.refusal.empty()) tell(imported.refusal);
  if (!imported.unsupported.empty()) {
    std::string lines;
    for (const std::string& line : imported.unsupported) lines += "\n  " + line;
    fail("{}: these parts are unsupported, so the cases cover only the rest:{}", request.model, lines);
  }
  if (imported.files.empty())
    fail("{}: the model has nothing to test, so no case was written", request.model);
  return imported.refusal.empty() ? kExitPassed : kExitFailed;
}

}  // namespace

Command import_command() {
  Command command{"import",
                  "Write the cases of a model",
                  {"opgate import model.pte --out cases --input x.npy --golden y.npy"}};
  const auto request = std::make_shared<ImportRequest>();
  command.text("MODEL", "MODEL", request->model, "The model's file; its content tells the format").required =
      true;
  command.text("--out", "DIR", request->out, "The folder for the case files").required = true;
  command.list("--input", "X.npy", request->inputs,
               "The values of the program's next input (default: random)");
  command.list("--golden", "Y.npy", request->goldens, "The expected values of the program's next output");
  command.text("--method", "NAME", request->method,
               "The method that --input and --golden are for (default: the only one, or forward)");
  command.list("--data", "FILE.ptd", request->data,
               "A file of the program's weights (default: the .ptd files beside the program)");
  command.flag("--require-delegated", request->require_delegated,
               "Exit with status 1 if the program leaves an op on the CPU");
  command.action = [request] { return import_and_write(*request); };
  return command;
}

}  // namespace opgate
