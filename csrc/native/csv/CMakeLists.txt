# su.native.csv.
su_library(libcsv csv.h csv libcsv-dev)
su_module(su.native.csv FOR "URL lists and CSV" SOURCES csv.c writer.c LIBRARIES libcsv)
