su_module(su.core
  SOURCES engine.c json_decoder.c json_encoder.c json_string.c module.c relay.c requests.c stacks.c text.c
  LIBRARIES su_engine)
target_compile_definitions(su_core PRIVATE SU_VERSION="${PROJECT_VERSION}")
