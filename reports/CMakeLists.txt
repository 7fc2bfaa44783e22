opgate_add_layer(reports)
opgate_embed(opgate_reports reports/render/html/assets.hpp PageAsset page_assets *.html *.css *.js)
target_compile_definitions(opgate_reports PRIVATE OPGATE_VERSION="${PROJECT_VERSION}")
target_link_libraries(opgate_reports PUBLIC opgate_support PRIVATE pugixml::pugixml)
