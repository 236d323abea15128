# Run by CPack: a Debian package holds every part, or is not made.
if(CPACK_SU_LEFT_OUT)
  message(FATAL_ERROR "The package would be incomplete:${CPACK_SU_LEFT_OUT}")
endif()
