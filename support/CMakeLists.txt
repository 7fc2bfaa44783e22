opgate_add_layer(support)
target_link_libraries(opgate_support PUBLIC fmt::fmt PRIVATE nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
