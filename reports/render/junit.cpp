#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <pugixml.hpp>
#include <sstream>

#include "reports/render/prose.hpp"
#include "reports/render/render.hpp"
#include "reports/render/text.hpp"

namespace opgate {
namespace {

void set_attribute(pugi::xml_node node, const char* name, std::string_view value) {
  node.append_attribute(name).set_value(printable_line(value).c_str());
}

pugi::xml_node add_testcase(pugi::xml_node suite, std::string_view name, double microseconds) {
  pugi::xml_node test = suite.append_child("testcase");
  set_attribute(test, "classname", suite.attribute("name").value());
  set_attribute(test, "name", name);
  set_attribute(test, "time", fmt::format("{:.6f}", microseconds / 1e6));
  return test;
}

void add_result(pugi::xml_node suite, const Result& result, const Context& context) {
  pugi::xml_node test = add_testcase(suite, result.id, result.device_us.value_or(0));
  if (fails_gate(result, context)) {
    const Status status = result.status;
    const bool no_verdict = status == Status::crash || status == Status::timeout || status == Status::error;
    pugi::xml_node failure = test.append_child(no_verdict ? "error" : "failure");
    set_attribute(failure, "type", failure_kind(result));
    set_attribute(failure, "message", failure_headline(result));
    failure.text().set(fmt::format("{}", fmt::join(failure_lines(result), "\n")).c_str());
  } else if (result.status != Status::pass) {
    set_attribute(test.append_child("skipped"), "message", to_string(result.status) + ": " + result.message);
  } else if (result.flaky) {
    test.append_child("system-out").text().set("flaky: it passed only when retried");
  }
}

/// Sets the attributes of `node` that count the test cases below it.
void add_counts(pugi::xml_node node, bool with_skipped) {
  const auto count = [&](const char* name, const char* path) {
    set_attribute(node, name, std::to_string(node.select_nodes(path).size()));
  };
  count("tests", "descendant::testcase");
  count("failures", "descendant::failure");
  count("errors", "descendant::error");
  if (with_skipped) count("skipped", "descendant::skipped");
}

}  // namespace

std::string render_junit(const Results& results) {
  pugi::xml_document document;
  pugi::xml_node declaration = document.append_child(pugi::node_declaration);
  set_attribute(declaration, "version", "1.0");
  set_attribute(declaration, "encoding", "UTF-8");
  pugi::xml_node root = document.append_child("testsuites");
  set_attribute(root, "name", "opgate on " + results.context.device);

  std::map<std::string, pugi::xml_node> suites;
  const auto suite_of = [&](const std::string& name) {
    const auto [entry, is_new] = suites.try_emplace(name);
    if (is_new) {
      entry->second = root.append_child("testsuite");
      set_attribute(entry->second, "name", name);
    }
    return entry->second;
  };
  for (const Result& result : results.results) {
    add_result(suite_of(result.op.empty() ? "opgate" : "opgate." + result.op), result, results.context);
  }
  // A CI server may read only this file, so it must show a failure whenever the exit status does.
  if (const std::string reason = shortfall(results); !reason.empty()) {
    set_attribute(add_testcase(suite_of("opgate"), "the whole run", 0).append_child("error"), "message",
                  reason);
  }

  for (const auto& [name, suite] : suites) add_counts(suite, true);
  add_counts(root, false);  // Jenkins's schema has no `skipped` at the root.
  set_attribute(root, "time", fmt::format("{:.3f}", results.context.seconds));
  std::ostringstream text;
  document.save(text, "  ");
  return std::move(text).str();
}

}  // namespace opgate
