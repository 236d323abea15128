# su.native.sim.
su_library(libevent event2/http.h event libevent-dev)
su_library(zlib zlib.h z zlib1g-dev)

su_module(su.native.sim FOR "the simulator" SOURCES module.c server.c responder.c
          LIBRARIES libevent zlib crypto)
