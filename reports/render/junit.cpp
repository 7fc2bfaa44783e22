#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <pugixml.hpp>
#include <sstream>

#include "reports/render/bugs.hpp"
#include "reports/render/prose.hpp"
#include "reports/render/render.hpp"
#include "reports/render/summary.hpp"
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

/// The lines that each case prints for its findings. Only a bug's example prints the bug in full.
std::map<const Result*, std::vector<std::string>> finding_lines(const Results& results) {
  std::map<const Result*, std::vector<std::string>> lines;
  for (const Bug& bug : bugs_of(results)) {
    for (const Result* result : bug.cases) {
      if (result == bug.example) {
        std::ranges::move(bug_lines(bug), std::back_inserter(lines[result]));
      } else if (result->fails_run && bug.severity == Severity::error) {
        lines[result].push_back(fmt::format("the same bug ({}) as in the case {}",
                                            to_string(bug.finding->kind), printable_line(bug.example->id)));
      }
    }
  }
  return lines;
}

void set_text(pugi::xml_node node, const std::vector<std::string>& lines) {
  node.text().set(fmt::format("{}", fmt::join(lines, "\n")).c_str());
}

void add_result(pugi::xml_node suite, const Result& result, std::vector<std::string> lines) {
  pugi::xml_node test = add_testcase(suite, result.id, result.device_us.value_or(0));
  if (result.fails_run) {
    const Status status = result.status;
    const bool no_verdict = status == Status::crash || status == Status::timeout || status == Status::error;
    pugi::xml_node failure = test.append_child(no_verdict ? "error" : "failure");
    if (const Finding* finding = first_unallowed(result.findings)) {
      set_attribute(failure, "type", to_string(finding->kind));
      set_attribute(failure, "message", finding->message);
    } else {
      set_attribute(failure, "type", failure_kind(result));
      set_attribute(failure, "message", failure_headline(result));
      std::ranges::move(failure_lines(result), std::inserter(lines, lines.begin()));
    }
    set_text(failure, lines);
    return;
  }
  if (result.status != Status::pass) {
    set_attribute(test.append_child("skipped"), "message", to_string(result.status) + ": " + result.message);
  }
  if (result.flaky) lines.emplace_back("flaky: it passed only when retried");
  if (result.weak) lines.push_back(describe_weakness(result));
  for (const std::string& note : result.notes) lines.push_back("note: " + printable_line(note));
  if (!lines.empty()) set_text(test.append_child("system-out"), lines);
}

/// A CI server may read only this file, so it must show a failure whenever the exit status does.
void add_shortfalls(pugi::xml_node suite, const Decision& decision) {
  std::vector<std::string> reasons;
  std::ranges::transform(decision.shortfalls, std::back_inserter(reasons), describe_shortfall);
  const bool failed = decision.outcome == Decision::Outcome::failed;
  set_attribute(add_testcase(suite, "the whole run", 0).append_child(failed ? "error" : "skipped"), "message",
                fmt::format("{}{}", failed ? "" : "inconclusive: ", fmt::join(reasons, "; ")));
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
  const auto findings = finding_lines(results);
  for (const Result& result : results.results) {
    const auto own = findings.find(&result);
    add_result(suite_of(result.op.empty() ? "opgate" : "opgate." + result.op), result,
               own != findings.end() ? own->second : std::vector<std::string>());
  }
  if (!results.decision.shortfalls.empty()) add_shortfalls(suite_of("opgate"), results.decision);
  if (!suites.empty()) {  // The format has no place for text outside a suite.
    std::vector<std::string> summary = describe_checked(results);
    for (const std::string& note : results.context.notes) summary.push_back(printable_line(note));
    summary.push_back("in the whole run, " + describe_totals(results));
    set_text(root.first_child().append_child("system-out"), summary);
  }

  for (const auto& [name, suite] : suites) add_counts(suite, true);
  add_counts(root, false);  // Jenkins's schema has no `skipped` at the root.
  set_attribute(root, "time", fmt::format("{:.3f}", results.context.seconds));
  std::ostringstream text;
  document.save(text, "  ");
  return std::move(text).str();
}

}  // namespace opgate
