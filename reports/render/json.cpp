#include "reports/render/render.hpp"
#include "support/json/long_list.hpp"

namespace opgate {

std::string render_json(const Results& results, const Json& envelope) {
  Json frame = document_frame(results);
  if (!envelope.is_null()) frame = Json(envelope).set("opgate", frame);
  return json_with_long_list(frame, results.results.size(),
                             [&](size_t i) { return to_json(results.results[i]); });
}

}  // namespace opgate
