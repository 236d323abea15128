# su.native.idn.
su_library(idn2 idn2.h idn2 libidn2-dev)
su_module(su.native.idn FOR "international site names" SOURCES idn.c LIBRARIES idn2)
