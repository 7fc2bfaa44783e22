opgate_add_layer(ops)
opgate_embed(opgate_ops ops/plan/embedded_shaders.hpp EmbeddedShader embedded_shaders *.comp *.glsl)
target_link_libraries(opgate_ops PUBLIC opgate_support PRIVATE openblas::openblas xxhash::xxhash)
