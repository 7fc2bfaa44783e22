opgate_add_layer(support)
opgate_precompile_headers(opgate_support)
target_link_libraries(opgate_support PUBLIC fmt::fmt Threads::Threads PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
